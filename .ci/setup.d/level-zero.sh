# shellcheck shell=bash
# The real loader and headers, Intel's GPU compiler (ocloc), and the runtime behind the test driver.
level_zero_packages=(libze1 libze-dev intel-opencl-icd libigc-dev)
dpkg -s "${level_zero_packages[@]}" >/dev/null 2>&1 ||
    { apt-get update -qq && apt-get install -y -qq --no-install-recommends "${level_zero_packages[@]}"; }

opencl=${DEVCLOCK_CACHE:-$HOME/.cache/devclock}/opencl
[ -f "$opencl/etc/OpenCL/vendors/intel-ocl-cpu.icd" ] ||
    micromamba create -y -q -p "$opencl" -c conda-forge intel-opencl-rt
export DEVCLOCK_REQUIRE=${DEVCLOCK_REQUIRE:-},level-zero-driver,ocloc
