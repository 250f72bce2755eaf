# The same target, for add_subdirectory and FetchContent.
cmake_minimum_required(VERSION 3.18)
project(devclock LANGUAGES NONE)
include("${CMAKE_CURRENT_LIST_DIR}/devclock-config.cmake")
