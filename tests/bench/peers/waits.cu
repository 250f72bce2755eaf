// Spans around each kind of wait. Every kernel leaves a raw dump for ../src/waits.rs, with the spans
// `wait`, `after` and, where one warp waits for another, `work`.
#include <devclock.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "hopper.cuh"

#define SPANS(X) X(WORK, "work") X(WAIT, "wait") X(AFTER, "after")
DEVCLOCK_NAMES(names, SPANS);

#define MUST(ok) ((ok) ? (void)0 : (fprintf(stderr, "failed in line %d: %s\n", __LINE__, #ok), exit(1)))
#define KERNEL(name) __global__ void name(unsigned *spans, size_t count, unsigned *data, unsigned cycles)
#define RECORDER devclock::Recorder recorder(spans, count, devclock_lane_per_warp())

constexpr unsigned ROUNDS = 201, ROUND_WORDS = 1 << 16;

// The first warp works for `cycles`, and the second then runs `wait` in a span.
template <class Release, class Wait> INLINE void one_waits(devclock::Recorder<> &recorder, unsigned cycles, Release release, Wait wait) {
  for (unsigned round = 0; round < ROUNDS; round++) {
    __syncthreads();
    if (threadIdx.x < 32) {
      auto work = recorder.scope(WORK);
      for (auto start = get_cycle_counter(); get_cycle_counter() - start < cycles;) {}
      release(round);
    } else {
      wait(round, recorder.begin(WAIT));
    }
  }
}

INLINE void barrier_one() { asm volatile("barrier.sync 1, 64;" ::: "memory"); }

KERNEL(barrier) {
  RECORDER;
  auto aligned = [](unsigned) { asm volatile("bar.sync 1, 64;" ::: "memory"); };
  one_waits(recorder, cycles, aligned, [&](unsigned round, devclock_span wait) {
    aligned(round);
    recorder.end(wait);
    recorder.end(recorder.begin(AFTER));
  });
}

// The writer's part of the warp reaches the barrier on a path of its own.
KERNEL(divergent_barrier) {
  RECORDER;
  one_waits(recorder, cycles, [](unsigned) { barrier_one(); }, [&](unsigned, devclock_span wait) {
    if (threadIdx.x % 32 < 7) {
      barrier_one();
      recorder.end(wait);
      recorder.end(recorder.begin(AFTER));
    } else {
      data[threadIdx.x] += 1;
      barrier_one();
      data[threadIdx.x] *= 3;
    }
  });
}

KERNEL(mbarrier) {
  RECORDER;
  __shared__ uint64_t state;
  const uint32_t at = shared_address(&state);
  if (threadIdx.x == 0) mbarrier_init(at, 32);
  one_waits(recorder, cycles, [=](unsigned) { mbarrier_arrive(at); }, [&](unsigned round, devclock_span wait) {
    mbarrier_wait(at, round % 2);
    recorder.end(wait);
    recorder.end(recorder.begin(AFTER));
  });
}

// Runs `wait` in a span, and then in another `use`, which needs what was waited for. Each round has
// memory that no cache holds.
template <class Wait, class Use> INLINE void then_uses(devclock::Recorder<> &recorder, unsigned *data, Wait wait, Use use) {
  for (unsigned round = 0; round < ROUNDS; round++) {
    recorder.lap(WAIT);
    auto value = wait(data + round * ROUND_WORDS + threadIdx.x);
    recorder.lap(AFTER);
    recorder.wait_for(use(value));
  }
}

INLINE unsigned same(unsigned value) { return value; }

KERNEL(load) {
  RECORDER;
  then_uses(recorder, data, [](unsigned *at) { return *(volatile unsigned *)at; }, same);
}

KERNEL(load_with_wait_for) {
  RECORDER;
  then_uses(recorder, data, [&](unsigned *at) {
    const unsigned value = *(volatile unsigned *)at;
    return recorder.wait_for(value), value;
  }, same);
}

KERNEL(atomic) {
  RECORDER;
  then_uses(recorder, data, [](unsigned *at) { return atomicAdd(at, 1); }, same);
}

KERNEL(atomic_with_wait_for) {
  RECORDER;
  then_uses(recorder, data, [&](unsigned *at) {
    const unsigned value = atomicAdd(at, 1);
    return recorder.wait_for(value), value;
  }, same);
}

KERNEL(cp_async) {
  RECORDER;
  __shared__ unsigned copy[128];
  then_uses(recorder, data, [&](unsigned *at) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4; cp.async.commit_group; cp.async.wait_group 0;"
                 ::"r"(shared_address(copy + threadIdx.x)), "l"(at) : "memory");
    return threadIdx.x;
  }, [&](unsigned at) { return ((volatile unsigned *)copy)[at]; });
}

KERNEL(wgmma_group) {
  RECORDER;
  __shared__ __align__(1024) uint4 tile[2048];
  for (unsigned i = threadIdx.x; i < 2048; i += blockDim.x) tile[i] = {};
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
  float sums[128] = {};
  then_uses(recorder, data, [&](unsigned *) {
    wgmma_begin();
#pragma unroll
    for (int part = 0; part < 8; part++) wgmma(sums, describe(shared_address(tile)), describe(shared_address(tile)), 1);
    wgmma_commit();
    wgmma_wait<0>();
    return wgmma_take(sums), 0;
  }, [&](int) { return sums[127]; });
}

int main() {
  int khz;
  MUST(!cudaDeviceGetAttribute(&khz, cudaDevAttrClockRate, 0));
  devclock_device gpu = devclock_device_nvidia("GPU");
  gpu.cycle_hz = khz * 1000ull;
  const devclock_layout layout = devclock_layout_of(4, 2 * ROUNDS);
  const size_t data_bytes = 256 << 20;
  std::vector<unsigned> words(devclock_word_count(layout));
  unsigned *spans, *data;
  MUST(!cudaMalloc(&spans, words.size() * 4) && !cudaMalloc(&data, data_bytes));
  auto run = [&](std::string name, decltype(barrier) kernel, unsigned threads) {
    MUST(!devclock_init(words.data(), words.size(), layout) && !cudaMemset(data, 0, data_bytes));
    MUST(!cudaMemcpy(spans, words.data(), words.size() * 4, cudaMemcpyHostToDevice));
    kernel<<<1, threads>>>(spans, words.size(), data, khz / 100);
    MUST(!cudaGetLastError() && !cudaMemcpy(words.data(), spans, words.size() * 4, cudaMemcpyDeviceToHost));
    FILE *file = fopen((name + ".dump").c_str(), "wb");
    MUST(!devclock_dump(file, gpu, {"", names(), layout, 0, 0}, words.data(), words.size()));
    MUST(!fclose(file) && puts(name.c_str()) >= 0);
  };
#define RUN(kernel, threads) run(#kernel, kernel, threads)
  RUN(barrier, 64), RUN(divergent_barrier, 64), RUN(mbarrier, 64), RUN(cp_async, 32), RUN(wgmma_group, 128);
  RUN(load, 32), RUN(load_with_wait_for, 32), RUN(atomic, 32), RUN(atomic_with_wait_for, 32);
}
