// Follows 1,000 replays of a CUDA graph with two streams, and writes graph.dump for `devclock report`.
#include <devclock_log.h>

#define SPANS(X) X(LOAD, "load") X(WORK, "work") X(STORE, "store")
DEVCLOCK_NAMES(names, SPANS);
constexpr unsigned BLOCKS = 66, THREADS = 256, LAPS = 3;

// A lane for each block, kept in shared memory until it closes.
__global__ void iterate(float *data, unsigned rounds, devclock_log log) {
  __shared__ devclock::Stage<LAPS, 1> stage;
  devclock::Recorder<> recorder(log, devclock_place_of(THREADS), stage);
  float *mine = data + blockIdx.x * THREADS + threadIdx.x;
  recorder.lap(LOAD);
  float x = *mine;
  recorder.wait_for(x);
  recorder.lap(WORK);
  for (unsigned round = 0; round < rounds; round++) x = x * x * 0.25f + 0.5f;
  x = devclock::tie(x);
  recorder.lap(STORE);
  *mine = x;
}

static void check(const char *error) {
  if (error) fprintf(stderr, "error: %s\n", error), exit(1);
}
static void check(cudaError_t status) { check(status ? cudaGetErrorString(status) : nullptr); }

int main() {
  devclock::Log log("graph.dump");
  const devclock_log slow = log.kernel("slow", names(), devclock_layout_of_laps(1, LAPS));
  const devclock_log fast = log.kernel("fast", names(), devclock_layout_of_laps(1, LAPS));

  float *data;
  check(cudaMalloc(&data, 2 * BLOCKS * THREADS * sizeof *data));
  check(cudaMemset(data, 0, 2 * BLOCKS * THREADS * sizeof *data));
  cudaStream_t first, second;
  cudaEvent_t fork, join;
  check(cudaStreamCreate(&first)), check(cudaStreamCreate(&second));
  check(cudaEventCreate(&fork)), check(cudaEventCreate(&join));

  cudaGraph_t graph;
  cudaGraphExec_t replay;
  check(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
  check(cudaEventRecord(fork, first)), check(cudaStreamWaitEvent(second, fork));
  iterate<<<BLOCKS, THREADS, 0, first>>>(data, 4000, slow);
  iterate<<<BLOCKS, THREADS, 0, second>>>(data + BLOCKS * THREADS, 2000, fast);
  check(cudaEventRecord(join, second)), check(cudaStreamWaitEvent(first, join));
  check(cudaStreamEndCapture(first, &graph));
  check(cudaGraphInstantiateWithFlags(&replay, graph, 0));

  for (int i = 0; i < 1000; i++) check(cudaGraphLaunch(replay, first));
  check(log.finish());
  printf("%llu lanes recorded, %llu lost\n", log.lanes(), log.lost());
  return 0;
}
