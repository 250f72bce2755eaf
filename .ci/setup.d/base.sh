# shellcheck shell=bash
# lavapipe with the validation layer, and enough of CUDA to link cust and assemble PTX without a GPU.
apt_install libvulkan1 mesa-vulkan-drivers vulkan-validationlayers
conda_install cuda cuda-version=13.0 cuda-driver-dev cuda-cudart-dev cuda-nvcc-tools cuda-nvcc-impl \
    cuda-cuobjdump cuda-nvdisasm cuda-nvrtc-dev
# CUDA 13 no longer assembles for Maxwell and Pascal.
conda_install cuda-12 cuda-version=12.9 cuda-nvcc-tools
export DEVCLOCK_PTXAS_12=$DEVCLOCK_CACHE/cuda-12/bin/ptxas
export CUDA_LIBRARY_PATH=$DEVCLOCK_CACHE/cuda
export PATH=$PATH:$DEVCLOCK_CACHE/cuda/bin
export DEVCLOCK_REQUIRE=${DEVCLOCK_REQUIRE:-},vulkan,vulkan-validation,ptxas,ptxas-12,cuda.h
