# shellcheck shell=bash
# The tests of devclock-build, which installs its own compiler for PTX and Level Zero. rust-gpu takes
# twenty minutes to build, so the Vulkan test runs only where it is cached.
apt_install llvm-22
export DEVCLOCK_REQUIRE=${DEVCLOCK_REQUIRE:-},kernel-compiler
