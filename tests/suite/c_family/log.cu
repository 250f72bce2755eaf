// devclock_log.h on a GPU. The argument names what the program does; log.rs checks the dump.
#include <csignal>

#include <devclock_log.h>

#define MUST(ok) ((ok) ? (void)0 : (fprintf(stderr, "failed in line %d: %s\n", __LINE__, #ok), exit(1)))
#define SPANS(X) X(WAIT, "wait") X(DONE, "done")
DEVCLOCK_NAMES(names, SPANS);

template <class Recorder> __device__ __forceinline__ void wait(Recorder &recorder, unsigned ns) {
  recorder.lap(WAIT);
  for (devclock_u64 start = get_device_clock(); get_device_clock() - start < ns;) {}
  recorder.lap(DONE);
}

// A lane for each of two warps.
__global__ void staged(devclock_log log, unsigned ns) {
  __shared__ devclock::Stage<2, 2> stage;
  devclock::Recorder<> recorder(log, devclock_place_of(32), stage);
  wait(recorder, ns);
}

__global__ void direct(devclock_log log, unsigned ns) {
  devclock::Recorder<> recorder(log, devclock_place_of(32));
  wait(recorder, ns);
}

__global__ void totals(devclock_log log) {
  devclock_tally tallies[names_count];
  devclock::Recorder<> recorder(log, devclock_one_block_in(devclock_place_of(32), 2), tallies);
  wait(recorder, 1000);
}

// Fills every SM until the host lets it go.
__global__ void hog(volatile unsigned *stop) {
  while (!*stop) {}
}

int main(int, char **arguments) {
  const std::string what = arguments[1];
  devclock::Log log("log.dump", what == "overflow" ? 1 << 16 : 64 << 20);
  const devclock_log a = log.kernel("staged", names(), devclock_layout_of_laps(1, 2));
  const devclock_log b = log.kernel("direct", names(), devclock_layout_of(1, 4));
  if (what == "sample") MUST(!log.one_launch_in(10));

  cudaStream_t streams[2];
  cudaEvent_t events[2];
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  for (int i = 0; i < 2; i++) MUST(!cudaStreamCreate(streams + i) && !cudaEventCreate(events + i));
  MUST(!cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
  MUST(!cudaEventRecord(events[0], streams[0]) && !cudaStreamWaitEvent(streams[1], events[0]));
  staged<<<dim3(4, 4, 3), 64, 0, streams[0]>>>(a, 20000);
  // The log's calls, and its thread's, must not disturb a capture.
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  MUST(!log.flush() && !log.sync());
  direct<<<33, 64, 0, streams[1]>>>(b, 20000);
  MUST(!cudaEventRecord(events[1], streams[1]) && !cudaStreamWaitEvent(streams[0], events[1]));
  MUST(!cudaStreamEndCapture(streams[0], &graph) && !cudaGraphInstantiateWithFlags(&replay, graph, 0));

  if (what == "switch") MUST(!log.one_launch_in(0));
  for (int i = 0; i < 1000; i++) {
    if (what == "switch" && i % 100 == 0) MUST(!cudaDeviceSynchronize() && !log.one_launch_in(i / 100 % 2));
    MUST(!cudaGraphLaunch(replay, streams[0]));
  }
  if (what == "totals") totals<<<5, 64>>>(log.kernel("totals", names(), devclock_layout_of(1, 2 * names_count)));
  if (what == "hog") {
    unsigned *stop;
    int sms;
    MUST(!cudaMallocHost(&stop, 4) && !cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
    *stop = 0;
    hog<<<1, 1>>>((*stop = 1, stop));
    // This fills a page, which the log must empty while no SM is free.
    MUST(!cudaDeviceSynchronize());
    staged<<<100000, 64, 0, streams[0]>>>(a, 0);
    hog<<<4 * sms, 1024, 0, streams[0]>>>((*stop = 0, stop));
    while (log.lanes() < 1000 * (96 + 66) + 200000) MUST(!log.flush());
    *stop = 1;
  }
  if (what == "die") {
    MUST(!cudaDeviceSynchronize() && !log.flush());
    raise(SIGKILL);
  }
  MUST(!log.finish());
  printf("%llu %llu\n", log.lanes(), log.lost());
}
