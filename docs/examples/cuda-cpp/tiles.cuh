#include "names.h"

// Each thread works through 8 tiles of `data`. The first thread of each block records.
extern "C" __global__ void tiles(float *data, unsigned *spans, size_t words) {
  devclock::Recorder recorder(spans, words, devclock_lane_per_block());
  for (unsigned tile = 0; tile < 8; tile++) {
    auto whole = recorder.scope(TILE, tile);
    float *mine = data + (blockIdx.x * 8 + tile) * blockDim.x + threadIdx.x;

    devclock_span load = recorder.begin(LOAD);
    float x = *mine;
    __syncthreads();
    recorder.end(load);

    auto compute = recorder.scope(COMPUTE);
    x = devclock::tie(x);
    for (int i = 0; i < 20000; i++) x = x * x + 0.2f;
    *mine = devclock::tie(x);
  }
  recorder.mark(DONE);
}
