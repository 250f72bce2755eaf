#include <sycl/sycl.hpp>

#include "file.h"
#include "replay.h"

int main(int argc, char **argv) {
  size_t size = load(argv[argc - 1]);
  sycl::queue queue(sycl::property::queue::in_order{});
  unsigned *file = sycl::malloc_device<unsigned>(size / 4, queue);
  queue.memcpy(file, file_words, size);
  queue.parallel_for(sycl::range<1>(file_words[0]), [=](sycl::id<1> index) { replay(file, (unsigned)index[0]); });
  queue.parallel_for(sycl::nd_range<3>({4, 12, 10}, {2, 4, 5}), [=](sycl::nd_item<3> item) {
    note_lanes(file, devclock_lane_per_thread(item), devclock_lane_per_warp(item), devclock_lane_per_block(item));
  });
  queue.memcpy(file_words, file, size).wait();
  return save(argv[argc - 1], size);
}
