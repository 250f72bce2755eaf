// devclock_log.h with the recorder on the CPU's threads, through the stand-in for CUDA's runtime.
#define DEVCLOCK_LOG_ON_CPU_
#define DEVCLOCK_LARGEST_FILE_ (getenv("SMALL_FILE") ? 2000000 : ~0ull)
#include <devclock_log.h>

#define SPANS(X) X(A, "a") X(B, "b") X(C, "c")
DEVCLOCK_NAMES(names, SPANS);

static void lane(devclock_log log, unsigned grid, unsigned blocks, unsigned block, bool staged) {
  unsigned stage[DEVCLOCK_STAGE_WORDS(3, 1)];
  devclock_recorder r = devclock_prepare_log_(log, devclock_place_at(block, 1, 0, 1), DEVCLOCK_KEEP_FIRST);
  r.grid = grid, r.blocks = blocks;
  r = devclock_open_(staged ? devclock_with_stage_(r, stage, 3, 1) : r);
  for (unsigned name = A; name <= C; name++) devclock_lap(&r, name);
  devclock_close(&r);
}

// Runs the lanes on standard input in a log with no host, and prints the log's words.
static int replay(unsigned share) {
  alignas(DEVCLOCK_LOG_ALIGNMENT_) static unsigned words[DEVCLOCK_LOG_FIRST_PAGE_ + 4 * 1024];
  const unsigned slots[] = {0, 0, share, 1024, 5, 1, share, 1024};
  memcpy(words + DEVCLOCK_LOG_KERNELS_, slots, sizeof slots);
  for (unsigned kernel, grid, blocks, block, staged; scanf("%u %u %u %u %u", &kernel, &grid, &blocks, &block, &staged) == 5;)
    lane({(devclock_u64)(words + DEVCLOCK_LOG_KERNELS_ + 4 * kernel)}, grid, blocks, block, staged);
  return fwrite(words, sizeof words, 1, stdout) != 1;
}

// log replay SHARE, or log PATH BYTES LAUNCHES [die]
int main(int count, char **arguments) {
  if (!strcmp(arguments[1], "replay")) return replay((unsigned)atoll(arguments[2]));
  devclock::Log log(arguments[1], (size_t)atol(arguments[2]));
  const unsigned launches = (unsigned)atoi(arguments[3]);
  const devclock_log node = log.kernel("node", names(), devclock_layout_of_laps(1, 3));
  const devclock_log plain = log.kernel("plain", names(), devclock_layout_of(1, 9));
  std::thread graph([&] {
    for (unsigned at = 0; at < 20 * launches; at++) lane(node, 1, 20, at % 20, true);
  });
  for (unsigned at = 0; at < 7 * launches; at++) lane(plain, 2 + at / 7, 7, at % 7, false);
  graph.join();
  if (count > 4 && !log.flush()) std::_Exit(0);
  const char *error = log.finish();
  printf("%llu %llu\n", log.lanes(), log.lost());
  if (error) fprintf(stderr, "%s\n", error);
  return error != NULL;
}
