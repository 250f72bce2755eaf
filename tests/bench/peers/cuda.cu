// Hand-written CUDA beside the Rust kernels of ../kernels: the same work, parameters and unrolling.
#include <devclock.h>

typedef unsigned long long u64;
typedef unsigned u32;

#define INLINE __device__ __forceinline__

INLINE u64 cycles() {
  u64 ticks;
  asm volatile("mov.u64 %0, %%clock64;" : "=l"(ticks)::"memory");
  return ticks;
}

INLINE void work(float &x, float factor) {
#pragma unroll
  for (int i = 0; i < 32; i++) asm volatile("fma.rn.f32 %0, %0, %1, %1;" : "+f"(x) : "f"(factor));
}

INLINE u32 warp() { return (blockIdx.x * blockDim.x + threadIdx.x) / 32; }

template <int UNROLL, class Step> INLINE void time_steps(u64 *out, u32 count, float factor, Step step) {
  float x = threadIdx.x;
  factor += x * 1.1920929e-7f;
  __syncthreads();
  u64 start = cycles();
#pragma unroll 1
  for (int left = count; left > 0;) {
#pragma unroll
    for (int i = 0; i < UNROLL; i++) step(x, factor);
    left -= UNROLL;
    asm volatile("" : "+r"(left));
  }
  u64 spent = cycles() - start;
  if (threadIdx.x % 32 == 0) out[warp()] = spent ^ (u64)__float_as_uint(x) << 32;
}

// The recorder that one would write first: read, work, read, check, store 16 bytes.
template <int UNROLL> INLINE void plain(uint4 *spans, u64 *out, u32 count, float factor) {
  u32 stored = 0, capacity = threadIdx.x % 32 == 0 ? count : 0;
  spans += (u64)warp() * count;
  time_steps<UNROLL>(out, count, factor, [&](float &x, float factor) {
    u64 start = cycles();
    work(x, factor);
    u64 end = cycles();
    if (stored < capacity) spans[stored] = make_uint4(start, start >> 32, end, (end >> 32 & 0xFFFF) | 1 << 16);
    stored++;
  });
}

// The recorder of devclock.h, with a lane for each warp.
template <int UNROLL, devclock_mode MODE> INLINE void header(u32 *spans, u64 len, u64 *out, u32 count, float factor) {
  devclock::Recorder<MODE> recorder(spans, len, devclock_lane_per_warp());
  time_steps<UNROLL>(out, count, factor, [&](float &x, float factor) {
    auto span = recorder.scope(0);
    work(x, factor);
  });
}

template <int UNROLL> INLINE void laps(u32 *spans, u64 len, u64 *out, u32 count, float factor) {
  devclock::Recorder<> recorder(spans, len, devclock_lane_per_warp());
  time_steps<UNROLL>(out, count, factor, [&](float &x, float factor) {
    recorder.lap(0);
    work(x, factor);
  });
}

template <int UNROLL> INLINE void tallies(u32 *spans, u64 len, u64 *out, u32 count, float factor) {
  devclock_tally totals[2];
  devclock::Recorder<> recorder(spans, len, devclock_lane_per_warp(), totals);
  time_steps<UNROLL>(out, count, factor, [&](float &x, float factor) {
    auto span = recorder.scope(0);
    work(x, factor);
  });
}

#define KERNEL(name) extern "C" __global__ void name(u32 *spans, u64 len, u64 *out, u32 count, float factor)

KERNEL(off_8) { time_steps<8>(out, count, factor, [](float &x, float factor) { work(x, factor); }); }
KERNEL(off_1) { time_steps<1>(out, count, factor, [](float &x, float factor) { work(x, factor); }); }
KERNEL(plain_8) { plain<8>((uint4 *)spans, out, count, factor); }
KERNEL(plain_1) { plain<1>((uint4 *)spans, out, count, factor); }
KERNEL(lap_8) { laps<8>(spans, len, out, count, factor); }
KERNEL(lap_1) { laps<1>(spans, len, out, count, factor); }
KERNEL(tallies_8) { tallies<8>(spans, len, out, count, factor); }
KERNEL(tallies_1) { tallies<1>(spans, len, out, count, factor); }
KERNEL(first_8) { header<8, DEVCLOCK_KEEP_FIRST>(spans, len, out, count, factor); }
KERNEL(first_1) { header<1, DEVCLOCK_KEEP_FIRST>(spans, len, out, count, factor); }
KERNEL(last_8) { header<8, DEVCLOCK_KEEP_LAST>(spans, len, out, count, factor); }
KERNEL(eager_8) { header<8, DEVCLOCK_EAGER>(spans, len, out, count, factor); }
KERNEL(totals_8) { header<8, DEVCLOCK_TOTALS>(spans, len, out, count, factor); }

extern "C" __global__ void reads(u64 *out) {
  u64 readings[32], start = cycles();
#pragma unroll
  for (int i = 0; i < 32; i++) asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(readings[i])::"memory");
  out[0] = cycles() - start;
#pragma unroll
  for (int i = 0; i < 32; i++) out[1 + i] = readings[i];
}
