/* Kernels that every dialect compiles. They work in place on one file of words; replay.rs has its layout. */
#include <devclock.h>

#ifdef __CUDACC__
#define KERNEL_FN static __device__
#else
#define KERNEL_FN static
#endif
typedef DEVCLOCK_GLOBAL_ unsigned *words;

enum { LANES_AT = 4, CASES_AT = 2048, CASE_WORDS = 256, SCRIPT_AT = 8, BUFFER_AT = 96 };
enum { CLOSE, ABANDON, BEGIN, END, MARK, ANCHOR_DUE, NEAR_LIMIT };

DEVCLOCK_FN_ void follow(words item, devclock_mode mode) {
  devclock_recorder r = devclock_open(item + BUFFER_AT + item[4], item[3], devclock_lane_at(item[1], (int)item[2]), mode);
  devclock_span open[4];
  for (unsigned at = SCRIPT_AT; item[at] >> 28 != CLOSE; at++) {
    unsigned payload = item[at] >> 27 & 1, handle = item[at] >> 24 & 3, name = item[at] & 0xFFFFFF;
    switch (item[at] >> 28) {
    case ABANDON:
      return;
    case BEGIN:
      open[handle] = payload ? devclock_begin_with(&r, name, ~at) : devclock_begin(&r, name);
      break;
    case END:
      devclock_end(&r, open[handle]);
      break;
    case MARK:
      if (payload) devclock_mark_with(&r, name, ~at);
      else devclock_mark(&r, name);
      break;
    case ANCHOR_DUE:
      r.anchored_at -= DEVCLOCK_WIRE_ANCHOR_GAP;
      devclock_anchor(&r);
      break;
    case NEAR_LIMIT:
      r.newest = DEVCLOCK_WIRE_COUNT_LIMIT - 3;
      r.steps += DEVCLOCK_WIRE_COUNT_LIMIT - 5;
      r.next += (devclock_u64)(DEVCLOCK_WIRE_COUNT_LIMIT - 5) * 16;
      break;
    }
  }
  devclock_close(&r);
  /* A closed recorder does nothing. */
  devclock_mark(&r, 0);
  devclock_close(&r);
}

/* The default mode is a constant here, as in a real kernel, and the others are known only at run time. */
KERNEL_FN void replay(words file, unsigned index) {
  words item = file + CASES_AT + index * CASE_WORDS;
  if (item[0] == DEVCLOCK_KEEP_FIRST) follow(item, DEVCLOCK_KEEP_FIRST);
  else follow(item, (devclock_mode)item[0]);
}

#ifndef NO_GRID
/* For a grid of 2 by 3 by 2 blocks, each of 5 by 4 by 2 threads. */
KERNEL_FN void note_lanes(words file, devclock_lane thread, devclock_lane warp, devclock_lane block) {
  if (!thread.writer || thread.index >= 480) return;
  words row = file + LANES_AT + 4 * thread.index;
  row[0] = warp.index, row[1] = (unsigned)warp.writer, row[2] = block.index, row[3] = (unsigned)block.writer;
}
#endif
