// The kernels of machine_code.rs. They are compiled and never run.
#include <devclock.h>

__device__ __forceinline__ unsigned churn(unsigned x) {
#pragma unroll
  for (int round = 0; round < 100; round++) x = (x * 1664525u) ^ (x >> 13);
  return x;
}

// An empty statement hides the seed from the first compiler, and leaves it to ptxas to fold the work.
extern "C" __global__ void untied(unsigned *out) {
  unsigned seed = 1;
  asm volatile("" : "+r"(seed));
  *out = churn(seed);
}
extern "C" __global__ void tied(unsigned *out) { *out = churn(devclock_tie(1)); }
extern "C" __global__ void tied_array(unsigned *out) {
  unsigned seeds[] = {1, 2};
  *out = churn(devclock::tie_each(seeds)[1]);
}

template <devclock_mode MODE, class... Memory>
__device__ __forceinline__ void record(unsigned *spans, size_t count, Memory &...memory) {
  devclock::Recorder<MODE> recorder(spans, count, devclock_place_of(32), memory...);
  recorder.lap(0);
  recorder.end(recorder.begin(1));
}

extern "C" __global__ void keep_first(unsigned *spans, size_t count) { record<DEVCLOCK_KEEP_FIRST>(spans, count); }
extern "C" __global__ void keep_last(unsigned *spans, size_t count) { record<DEVCLOCK_KEEP_LAST>(spans, count); }
extern "C" __global__ void eager(unsigned *spans, size_t count) { record<DEVCLOCK_EAGER>(spans, count); }
extern "C" __global__ void totals(unsigned *spans, size_t count) { record<DEVCLOCK_TOTALS>(spans, count); }

extern "C" __global__ void tallies(unsigned *spans, size_t count) {
  devclock_tally tallies[2];
  record<DEVCLOCK_TOTALS>(spans, count, tallies);
}

extern "C" __global__ void staged(unsigned *spans, size_t count) {
  __shared__ devclock::Stage<7, 2> stage;
  record<DEVCLOCK_KEEP_FIRST>(spans, count, stage);
}
