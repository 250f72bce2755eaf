# find_package(devclock) with devclock_DIR set to this folder gives the target devclock::devclock.
if(NOT TARGET devclock::devclock)
  add_library(devclock::devclock INTERFACE IMPORTED GLOBAL)
  set_target_properties(devclock::devclock PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_CURRENT_LIST_DIR}")
endif()
