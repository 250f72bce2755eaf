/* The host's functions, from the command line:
 *
 *     host init LANES CAPACITY    prints a fresh buffer
 *     host laps LANES LAPS        the same, by devclock_layout_of_laps
 *     host dump FILE DEVICE NAME  adds a launch to FILE, with one span of that name
 */
#include <devclock.h>
#include <stdlib.h>

static void check(const char *error) {
  if (error) fprintf(stderr, "%s\n", error), exit(1);
}

static unsigned words[1 << 22];

int main(int argc, char **argv) {
  int dump = argc == 5;
  devclock_layout layout = devclock_layout_of(1, 2);
  if (!dump) {
    devclock_u64 lanes = strtoull(argv[2], NULL, 10), room = strtoull(argv[3], NULL, 10);
    layout = strcmp(argv[1], "laps") ? devclock_layout_of(lanes, room) : devclock_layout_of_laps(lanes, room);
  }
  size_t count = devclock_word_count(layout);
  memset(words, 7, sizeof words);
  check(devclock_init(words, count, layout));
  check(devclock_init(words, count * 4, layout) && devclock_init(NULL, count, layout) ? NULL : "a bad buffer passed");
  if (!dump) return fwrite(words, 4, count, stdout) != count;

  const char *names[] = {"unused", argv[4], NULL};
  devclock_launch launch = {"launch", names, layout, devclock_host_ns(), 0};
  devclock_recorder recorder = devclock_open(words, count, devclock_lane_at(0, 1), DEVCLOCK_KEEP_FIRST);
  devclock_end(&recorder, devclock_begin_with(&recorder, 1, 42));
  devclock_close(&recorder);
  launch.after_ns = devclock_host_ns();
  devclock_device device = devclock_device_at(argv[3], 100000000000u);
  device.compute_units = 7;
  check(devclock_dump(fopen(argv[2], "ab"), device, launch, words, count));
  return 0;
}
