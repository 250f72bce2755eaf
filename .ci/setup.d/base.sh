# shellcheck shell=bash
# lavapipe with the validation layer, and enough of CUDA to link cust and assemble PTX without a GPU.
apt_install libvulkan1 mesa-vulkan-drivers vulkan-validationlayers
conda_install cuda cuda-version=13.0 cuda-driver-dev cuda-cudart-dev cuda-nvcc-tools cuda-nvcc-impl \
    cuda-cuobjdump cuda-nvdisasm cuda-nvrtc-dev
export CUDA_LIBRARY_PATH=$DEVCLOCK_CACHE/cuda
export PATH=$PATH:$DEVCLOCK_CACHE/cuda/bin
export DEVCLOCK_REQUIRE=${DEVCLOCK_REQUIRE:-},vulkan,vulkan-validation,ptxas
