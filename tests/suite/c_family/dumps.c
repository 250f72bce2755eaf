/* Writes raw dumps to standard output. It is both C and C++, and the first two suit the released header.
 *
 *     dumps threads      4 threads dump 2,000 launches each, whose payloads count them
 *     dumps names A B    a launch of each name
 *     dumps sparse       a launch that uses 300 of 50,000 lanes of 64 bytes, with three laps each
 *     dumps gpus         two GPUs of one model take turns, on streams 7 and 8
 */
#include <devclock.h>
#include <pthread.h>

/* The released header left these names to the program, as it did not include <stdlib.h>. */
static const int div = 4, random = 2000;

static const char *const names[] = {"load", "sum", NULL};
static int failed;

static void check(const char *error) {
  if (error) fprintf(stderr, "%s\n", error), failed = 1;
}

static devclock_u64 now(void) {
#ifdef CLOCK_MONOTONIC
  return devclock_host_ns();
#else
  return 0;
#endif
}

/* Records a span with this `payload`, into a buffer of 64 words. */
static devclock_launch record(const char *name, unsigned *words, unsigned payload) {
  devclock_launch launch = {name, names, {1, 4, 3}, now(), 0};
  check(devclock_init(words, 64, launch.layout));
  devclock_recorder recorder = devclock_open(words, 64, devclock_lane_at(0, 1), DEVCLOCK_KEEP_FIRST);
  devclock_end(&recorder, devclock_begin_with(&recorder, 1, payload));
  devclock_close(&recorder);
  launch.after_ns = now();
  return launch;
}

static void dump(const char *name, unsigned payload) {
  unsigned words[64];
  devclock_launch launch = record(name, words, payload);
  check(devclock_dump(stdout, devclock_device_at("CPU", 1000000000), launch, words, 64));
}

static void *dump_many(void *first) {
  for (int turn = 0; turn < random; turn++) dump("kernel", *(unsigned *)first + turn);
  return NULL;
}

static void threads(void) {
  pthread_t thread[4];
  unsigned first[4];
  for (int i = 0; i < div; i++) first[i] = i * random, pthread_create(thread + i, NULL, dump_many, first + i);
  for (int i = 0; i < div; i++) pthread_join(thread[i], NULL);
}

#ifdef DEVCLOCK_NO_STREAM
static void sparse(void) {
  static unsigned words[20 + 50000 * 16];
  devclock_launch launch = {"sparse", names, devclock_layout_of_laps(50000, 3), 0, 0};
  size_t count = sizeof words / sizeof *words;
  check(devclock_init(words, count, launch.layout));
  for (unsigned i = 0; i < 300; i++) {
    devclock_recorder recorder = devclock_open(words, count, devclock_lane_at(i * i / 2 + i, 1), DEVCLOCK_KEEP_FIRST);
    for (unsigned lap = 0; lap < 3; lap++) devclock_lap(&recorder, lap % 2);
    devclock_close(&recorder);
  }
  check(devclock_dump(stdout, devclock_device_at("CPU", 1000000000), launch, words, count));
}

static void gpus(void) {
  for (unsigned turn = 0; turn < 4; turn++) {
    unsigned words[64];
    devclock_launch launch = record("kernel", words, turn);
    devclock_device device = devclock_device_at("H100", 100000000000u);
    memset(device.uuid, 0xA0 + turn % 2, sizeof device.uuid);
    check(devclock_dump_on(stdout, device, 7 + turn / 2, launch, words, 64));
  }
}
#endif

int main(int argc, char **argv) {
  if (!strcmp(argv[1], "threads")) threads();
  for (int i = 2; i < argc; i++) dump(argv[i], i - 2);
#ifdef DEVCLOCK_NO_STREAM
  if (!strcmp(argv[1], "sparse")) sparse();
  if (!strcmp(argv[1], "gpus")) gpus();
#endif
  return failed;
}
