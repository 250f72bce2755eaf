// The header's C++ part, for the host or as CUDA. Checks waits and ties, and prints a dump of three launches.
#include <devclock.h>
#include <stdlib.h>

#define MUST(ok) ((ok) ? (void)0 : (fprintf(stderr, "failed: %s\n", #ok), exit(1)))
#define SPANS(X) X(LOAD, "load") X(SUM, "sum") X(WORKER, "worker")
DEVCLOCK_NAMES(names, SPANS);

enum Way { STAGED, SAMPLED, TALLIED };
enum { BLOCKS = 3, THREADS = 64, WARPS = THREADS / 32, LAPS = 6, WORDS = 1024 };
typedef devclock::Stage<LAPS, WARPS> Stage;

struct Memory {
  alignas(16) unsigned spans[WORDS];
  unsigned seed;
  int wrong_line;
};

#ifdef __CUDACC__
#define KERNEL_FN static __device__
#else
#define KERNEL_FN static
struct float4 {
  float x, y, z, w;
};
#endif

struct Padded {
  char small;
  double large;
};

#define SAME(ok) if (!(ok)) return __LINE__

// Returns the line of a value that changed, or 0. `seed` is 1, which the compiler does not know.
KERNEL_FN int wrong_line(unsigned seed) {
  bool flag = seed == 1;
  short half = (short)(-7 * (int)seed);
  size_t size = ~(size_t)0 - seed;
  double real = 0.1 * seed;
  unsigned rare = 0x7FB5A5A4u + seed;
  float4 quad = {1.5f * seed, -2, 3, 4};
  unsigned char bytes[5] = {1, 2, 3, 4, (unsigned char)(254 + seed)};
  float4 quads[2] = {quad, {5, 6, 7, 8.0f * seed}};
  int grid[2][2] = {{1, 2}, {3, -(int)seed}};
  Padded padded = {(char)seed, real};
  const unsigned constants[2] = {seed, 2};

  devclock_wait_for(rare);
  devclock_wait_for(quad);
  devclock_wait_for(bytes);
  devclock_wait_for(padded);
  devclock::wait_for(flag);
  devclock::wait_for(rare);
  devclock::wait_for(quads);
  devclock::wait_for(half, size, real, quad, bytes, grid, padded, constants, seed + 1);

  SAME(devclock::tie(flag) && !devclock::tie(!flag));
  SAME(devclock::tie(half) == -7);
  SAME(devclock::tie(size) == ~(size_t)1);
  SAME(devclock::tie(real) == 0.1);
  SAME(devclock::tie(rare) == 0x7FB5A5A5u);
  SAME(devclock::tie(quad).x == 1.5f && devclock::tie(quad).w == 4);
  SAME(devclock::tie(padded).small == 1 && devclock::tie(padded).large == 0.1);
  SAME(&devclock::tie_each(bytes) == &bytes && bytes[0] == 1 && bytes[3] == 4 && bytes[4] == 255);
  SAME(devclock::tie_each(quads)[1].w == 8 && quads[0].y == -2);
  SAME(devclock::tie_each(grid)[1][1] == -1 && grid[0][1] == 2);
  SAME(devclock::tie(bytes) + 1 == &bytes[1] && sizeof devclock::tie(bytes) == sizeof(void *));
  SAME(devclock::tie(constants) == &constants[0] && constants[0] == 1);
  return 0;
}

template <class Recorder> KERNEL_FN void work(Recorder &recorder, Memory *memory) {
  recorder.role(WORKER);
  for (unsigned turn = 0; turn < 2; turn++) {
    recorder.lap(LOAD);
    unsigned seed = memory->seed;
    recorder.wait_for(seed, turn);
    recorder.lap(SUM, turn);
    if (int line = wrong_line(seed)) memory->wrong_line = line;
  }
}

KERNEL_FN void one_thread(Memory *memory, size_t count, Way way, devclock_place place, Stage &stage) {
  if (way == STAGED) {
    devclock::Recorder<> recorder(memory->spans, count, place, stage);
    work(recorder, memory);
  } else if (way == SAMPLED) {
    devclock::Recorder<> recorder(memory->spans, count, devclock_only_warps(devclock_one_block_in(place, 2), 2));
    work(recorder, memory);
  } else {
    devclock_tally tallies[names_count];
    devclock::Recorder<DEVCLOCK_TOTALS> recorder(memory->spans, count, place, tallies);
    work(recorder, memory);
  }
}

#ifdef __CUDACC__
__global__ void kernel(Memory *memory, size_t count, Way way) {
  __shared__ Stage stage;
  one_thread(memory, count, way, devclock_place_of(32), stage);
}

static devclock_device launch(Memory *memory, size_t count, Way way) {
  Memory *copy;
  MUST(!cudaMalloc(&copy, sizeof *copy) && !cudaMemcpy(copy, memory, sizeof *copy, cudaMemcpyHostToDevice));
  kernel<<<BLOCKS, THREADS>>>(copy, count, way);
  MUST(!cudaGetLastError() && !cudaMemcpy(memory, copy, sizeof *copy, cudaMemcpyDeviceToHost));
  devclock_device gpu = devclock_device_nvidia("gpu");
  gpu.cycle_hz = 1500000000;
  return gpu;
}
#else
static devclock_device launch(Memory *memory, size_t count, Way way) {
  Stage stage;
  for (unsigned block = 0; block < BLOCKS; block++)
    for (unsigned thread = 0; thread < THREADS; thread++)
      one_thread(memory, count, way, devclock_place_at(block, THREADS, thread, 32), stage);
  return devclock_device_at("host", 1000000000);
}
#endif

int main() {
  const devclock_launch launches[] = {
      {"staged", names(), devclock_layout_of_laps(BLOCKS * WARPS, LAPS), 0, 0},
      {"sampled", names(), devclock_layout_of_laps(2, LAPS), 0, 0},
      {"tallied", names(), devclock_layout_of(BLOCKS * WARPS, 2 * names_count), 0, 0},
  };
  for (int way = STAGED; way <= TALLIED; way++) {
    Memory memory = {{0}, 1, 0};
    size_t count = devclock_word_count(launches[way].layout);
    MUST(count <= WORDS && !devclock_init(memory.spans, count, launches[way].layout));
    devclock_device device = launch(&memory, count, (Way)way);
    if (memory.wrong_line) return fprintf(stderr, "a value changed at line %d\n", memory.wrong_line), 1;
    MUST(!devclock_dump(stdout, device, launches[way], memory.spans, count));
  }
}
