#include "file.h"
#include "replay.h"

__global__ void cases(unsigned *file) {
  __shared__ __align__(16) unsigned stages[64][STAGE_WORDS];
  unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < file[0]) replay(file, index, stages[threadIdx.x]);
}

__global__ void lanes(unsigned *file) {
  note_lanes(file, devclock_lane_per_thread(), devclock_lane_per_warp(), devclock_lane_per_block());
}

int main(int argc, char **argv) {
  size_t size = load(argv[argc - 1]);
  unsigned *file;
  MUST(!cudaMalloc(&file, size) && !cudaMemcpy(file, file_words, size, cudaMemcpyHostToDevice));
  cases<<<file_words[0] / 64 + 1, 64>>>(file);
  lanes<<<dim3(2, 3, 2), dim3(5, 4, 2)>>>(file);
  MUST(!cudaGetLastError() && !cudaMemcpy(file_words, file, size, cudaMemcpyDeviceToHost));
  return save(argv[argc - 1], size);
}
