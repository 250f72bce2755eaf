# shellcheck shell=bash
# The tests of devclock-build. It installs its own compiler for PTX and Level Zero. rust-gpu takes
# twenty minutes to build, so the Vulkan test runs only where it is cached.
dpkg -s llvm-22 >/dev/null 2>&1 ||
    { apt-get update -qq && apt-get install -y -qq --no-install-recommends llvm-22; }
export DEVCLOCK_REQUIRE=${DEVCLOCK_REQUIRE:-},kernel-compiler
