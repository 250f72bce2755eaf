# shellcheck shell=bash
# The compilers that test kernels/include. nvcc and NVRTC come from base.sh, and Intel's OpenCL runtime
# from level-zero.sh.
apt_install g++ cmake make glslang-tools
conda_install sycl dpcpp_linux-64=2025.3
export DEVCLOCK_REQUIRE=${DEVCLOCK_REQUIRE:-},checkout,cc,c++,cmake,nvcc,opencl,sycl,glslang
