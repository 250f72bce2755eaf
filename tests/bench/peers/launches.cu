// What a log costs a program that only launches, through devclock_log.h. For each run it prints a line of
// JSON for ../src/launches.rs, whose Rust kernel does the same work.
#include <sys/resource.h>
#include <sys/stat.h>

#include <devclock_log.h>

#define MUST(ok) ((ok) ? (void)0 : (fprintf(stderr, "failed in line %d: %s\n", __LINE__, #ok), exit(1)))
#define SPANS(X) X(LOAD, "load") X(WORK, "work") X(STORE, "store")
DEVCLOCK_NAMES(names, SPANS);
constexpr unsigned THREADS = 256, LAPS = 3;

template <class Recorder> __device__ __forceinline__ void phases(Recorder &recorder, float *data, unsigned rounds) {
  float *mine = data + blockIdx.x * THREADS + threadIdx.x;
  recorder.lap(LOAD);
  float x = *mine;
  recorder.wait_for(x);
  recorder.lap(WORK);
#pragma unroll 1
  for (unsigned round = 0; round < rounds; round++)
#pragma unroll
    for (int i = 0; i < 32; i++) asm volatile("fma.rn.f32 %0, %0, %1, %1;" : "+f"(x) : "f"(0.5f));
  recorder.lap(STORE);
  *mine = x;
}

extern "C" __global__ void bare(float *data, unsigned rounds, devclock_log log) {
  devclock::Recorder<DEVCLOCK_OFF> recorder(log, devclock_place_of(THREADS));
  phases(recorder, data, rounds);
}

extern "C" __global__ void staged(float *data, unsigned rounds, devclock_log log) {
  __shared__ devclock::Stage<LAPS, 1> stage;
  devclock::Recorder<> recorder(log, devclock_place_of(THREADS), stage);
  phases(recorder, data, rounds);
}

extern "C" __global__ void direct(float *data, unsigned rounds, devclock_log log) {
  devclock::Recorder<> recorder(log, devclock_place_of(THREADS));
  phases(recorder, data, rounds);
}

// Each argument is a run: KERNEL,BLOCKS,ROUNDS,LAUNCHES,ONE_LAUNCH_IN.
int main(int count, char **runs) {
  float *data;
  cudaStream_t stream;
  MUST(!cudaMalloc(&data, 16 << 20) && !cudaMemset(data, 0, 16 << 20) && !cudaStreamCreate(&stream));
  for (int run = 1; run < count; run++) {
    char name[16];
    unsigned blocks, rounds, launches, every;
    MUST(sscanf(runs[run], "%15[a-z],%u,%u,%u,%u", name, &blocks, &rounds, &launches, &every) == 5);
    auto kernel = *name == 'b' ? bare : *name == 's' ? staged : direct;
    remove("run.dump"); // Replacing a file would make ext4 write the new one to the disk at once.
    devclock::Log log("run.dump");
    devclock_log handle = log.kernel(name, names(), devclock_layout_of_laps(1, LAPS));
    // The bare run has no draining thread beside it.
    MUST(kernel == bare ? !log.finish() : !log.one_launch_in(every));
    for (int i = 0; i < 100; i++) kernel<<<blocks, THREADS, 0, stream>>>(data, rounds, {0});
    MUST(!cudaStreamSynchronize(stream));

    devclock_u64 began = devclock_host_ns();
    for (unsigned i = 0; i < launches; i++) kernel<<<blocks, THREADS, 0, stream>>>(data, rounds, handle);
    MUST(!cudaStreamSynchronize(stream) && (kernel == bare || !log.flush()));
    double seconds = (devclock_host_ns() - began) / 1e9;

    struct rusage usage;
    struct stat file;
    MUST(!log.finish() && !getrusage(RUSAGE_SELF, &usage) && !stat("run.dump", &file));
    printf(R"({"seconds": %f, "lanes": %llu, "lost": %llu, "file_bytes": %lld, "memory_bytes": %ld})" "\n", seconds,
           log.lanes(), log.lost(), (long long)file.st_size, usage.ru_maxrss * 1024);
  }
}
