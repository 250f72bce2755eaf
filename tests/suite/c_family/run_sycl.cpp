#include <sycl/sycl.hpp>

#include "file.h"
#include "replay.h"

int main(int argc, char **argv) {
  size_t size = load(argv[argc - 1]);
  sycl::queue queue(sycl::property::queue::in_order{});
  unsigned *file = sycl::malloc_device<unsigned>(size / 4, queue);
  queue.memcpy(file, file_words, size);
  queue.submit([&](sycl::handler &handler) {
    sycl::local_accessor<unsigned> stage(sycl::range<1>(STAGE_WORDS), handler);
    handler.parallel_for(sycl::nd_range<1>(file_words[0], 1),
                         [=](sycl::nd_item<1> item) { replay(file, (unsigned)item.get_global_id(0), &stage[0]); });
  });
  queue.parallel_for(sycl::nd_range<3>({4, 12, 10}, {2, 4, 5}), [=](sycl::nd_item<3> item) {
    note_lanes(file, devclock_lane_per_thread(item), devclock_lane_per_warp(item), devclock_lane_per_block(item));
  });
  queue.memcpy(file_words, file, size).wait();
  return save(argv[argc - 1], size);
}
