# shellcheck shell=bash
# The real loader and headers, Intel's GPU compiler (ocloc), and the runtime behind the test driver.
apt_install libze1 libze-dev intel-opencl-icd libigc-dev
conda_install opencl intel-opencl-rt
export DEVCLOCK_REQUIRE=${DEVCLOCK_REQUIRE:-},level-zero-driver,ocloc
