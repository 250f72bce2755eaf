/* devclock: the clock and the span recorder, for CUDA C++, NVRTC, SYCL, OpenCL C and host C or C++.
 *
 * This is one file so that it can be copied into a project, or handed to a run-time compiler as one
 * string. Its parts, in order: the dialect, the buffer's layout, the clocks, lanes, names, the
 * recorder, the recorder for C++, and the host's functions. docs/c-family.md is the manual.
 *
 * Names that end in an underscore, and the fields of devclock_recorder and devclock_span, are private.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef DEVCLOCK_H
#define DEVCLOCK_H

/* ---- The dialect ------------------------------------------------------------------------------ */

#if defined(__OPENCL_C_VERSION__) || defined(__OPENCL_VERSION__)
#define DEVCLOCK_OPENCL_ 1
#define DEVCLOCK_GLOBAL_ __global
typedef ulong devclock_u64;
#else
#define DEVCLOCK_GLOBAL_
typedef unsigned long long devclock_u64;
#endif
typedef unsigned int devclock_u32;

#if !defined(DEVCLOCK_OPENCL_) && !defined(__CUDACC_RTC__) && (__STDC_HOSTED__ || defined(_MSC_VER))
#define DEVCLOCK_HOSTED_ 1
#include <stdio.h>
#include <string.h>
#include <time.h>
#if defined(__cplusplus) && !defined(CLOCK_MONOTONIC)
#include <chrono>
#endif
#ifdef _MSC_VER
#include <intrin.h>
#endif
#endif

/* Everything is inlined, which turns a recorder's mode into a constant and its state into registers. */
#if defined(__CUDACC_RTC__)
#define DEVCLOCK_INLINE_ __device__ __forceinline__
#elif defined(__CUDACC__)
#define DEVCLOCK_INLINE_ __host__ __device__ __forceinline__
#elif defined(_MSC_VER)
#define DEVCLOCK_INLINE_ __forceinline
#else
#define DEVCLOCK_INLINE_ inline __attribute__((always_inline))
#endif
#define DEVCLOCK_FN_ static DEVCLOCK_INLINE_

/* Strict C knows only the second spelling, and NVRTC only the first. */
#ifdef __cplusplus
#define DEVCLOCK_ASM_ asm volatile
#else
#define DEVCLOCK_ASM_ __asm__ __volatile__
#endif

/* ---- The buffer's layout, which kernels/src/wire.rs defines and explains ---------------------- */

#define DEVCLOCK_WIRE_VERSION 1u
#define DEVCLOCK_WIRE_MAGIC 0x42534344u
#define DEVCLOCK_WIRE_GUARD 0xD3C10C4Bu
#define DEVCLOCK_WIRE_SLOT_WORDS 4u
#define DEVCLOCK_WIRE_HEADER_WORDS 16u
#define DEVCLOCK_WIRE_TRAILER_WORDS 4u
#define DEVCLOCK_WIRE_HEADER_MAGIC 4u
#define DEVCLOCK_WIRE_HEADER_VERSION 5u
#define DEVCLOCK_WIRE_HEADER_STRAY 6u
#define DEVCLOCK_WIRE_HEADER_CYCLE_BITS 7u
#define DEVCLOCK_WIRE_HEADER_LAYOUT 8u
#define DEVCLOCK_WIRE_STRAY 0x53545259u
#define DEVCLOCK_WIRE_LANE_WORDS 16u
#define DEVCLOCK_WIRE_LANE_OPENED 0u
#define DEVCLOCK_WIRE_LANE_MODE 1u
#define DEVCLOCK_WIRE_LANE_UNIT 2u
#define DEVCLOCK_WIRE_LANE_UNCLOSED 3u
#define DEVCLOCK_WIRE_LANE_FIRST_ANCHOR 4u
#define DEVCLOCK_WIRE_LANE_LAST_ANCHOR 8u
#define DEVCLOCK_WIRE_LANE_COUNT 12u
#define DEVCLOCK_WIRE_LANE_ANCHORS 13u
#define DEVCLOCK_WIRE_LANE_LAST_UNIT 14u
#define DEVCLOCK_WIRE_LANE_CLOSED 15u
#define DEVCLOCK_WIRE_OPENED 0xA5000000u
#define DEVCLOCK_WIRE_CLOSED 0xC3000000u
#define DEVCLOCK_WIRE_NO_UNIT 0xFFFFFFFFu
#define DEVCLOCK_WIRE_COUNT_LIMIT 0xFFFFFFFEu
#define DEVCLOCK_WIRE_MODE_KEEP_LAST 1u
#define DEVCLOCK_WIRE_MODE_EAGER 2u
#define DEVCLOCK_WIRE_MODE_TOTALS 4u
#define DEVCLOCK_WIRE_MODE_NO_DEVICE_CLOCK 8u
#define DEVCLOCK_WIRE_NAME_BITS 13u
#define DEVCLOCK_WIRE_KIND_SPAN 2u
#define DEVCLOCK_WIRE_KIND_MARK 4u
#define DEVCLOCK_WIRE_KIND_OPEN 6u
#define DEVCLOCK_WIRE_KIND_PAYLOAD 1u
#define DEVCLOCK_WIRE_MAX_NAMES 0x2000u
#define DEVCLOCK_WIRE_MAX_LANES 0x1000000u
#define DEVCLOCK_WIRE_MAX_CAPACITY 0x4000000u
#define DEVCLOCK_WIRE_MAX_ANCHORS 0x10000u
#define DEVCLOCK_WIRE_ANCHOR_GAP 0x2000000u
#define DEVCLOCK_WIRE_ANCHOR_SPREAD 512u
#define DEVCLOCK_WIRE_LAYOUT_SEED 0x9E377901u

DEVCLOCK_FN_ devclock_u32 devclock_layout_check_(devclock_u32 lanes, devclock_u32 capacity, devclock_u32 anchors) {
  return DEVCLOCK_WIRE_LAYOUT_SEED ^ lanes ^ capacity * 0x00010003u ^ anchors * 0x01000193u;
}

DEVCLOCK_FN_ devclock_u32 devclock_stride_(devclock_u32 capacity, devclock_u32 anchors) {
  return DEVCLOCK_WIRE_LANE_WORDS + (capacity + anchors) * DEVCLOCK_WIRE_SLOT_WORDS;
}

/* Stops at the largest word, so that a number past 32 bits never aliases a small one. */
DEVCLOCK_FN_ devclock_u32 devclock_saturate_(devclock_u64 number) {
  return number >> 32 ? 0xFFFFFFFFu : (devclock_u32)number;
}

/* ---- The clocks ------------------------------------------------------------------------------- */

#if defined(DEVCLOCK_HOSTED_) && (defined(CLOCK_MONOTONIC) || defined(__cplusplus))
#define DEVCLOCK_HAS_HOST_NS_ 1
/* The host's monotonic clock in nanoseconds, for the times around a launch. */
static inline devclock_u64 devclock_host_ns(void) {
#ifdef CLOCK_MONOTONIC
  struct timespec now;
#ifdef CLOCK_MONOTONIC_RAW
  clock_gettime(CLOCK_MONOTONIC_RAW, &now);
#else
  clock_gettime(CLOCK_MONOTONIC, &now);
#endif
  return (devclock_u64)now.tv_sec * 1000000000u + (devclock_u64)now.tv_nsec;
#else
  using namespace std::chrono;
  return (devclock_u64)duration_cast<nanoseconds>(steady_clock::now().time_since_epoch()).count();
#endif
}
#endif

/* The only ladder of targets. A rung defines how to read the cycle counter, and the device-wide
 * clock if there is one. A GPU's compiler also defines its host's macros, so the GPUs come first.
 * Clang's host pass for CUDA and HIP defines the GPU's too. */
#if defined(__CUDA_ARCH__) || defined(__NV_CL_C_VERSION) || (defined(__NVPTX__) && !defined(__CUDA__))
#define DEVCLOCK_PTX_ 1
#define DEVCLOCK_DEVICE_(ticks) DEVCLOCK_ASM_("mov.u64 %0, %%globaltimer;" : "=l"(ticks) : : "memory")
#define DEVCLOCK_CYCLES_(ticks) DEVCLOCK_ASM_("mov.u64 %0, %%clock64;" : "=l"(ticks) : : "memory")

#elif defined(DEVCLOCK_OPENCL_)
#if defined(cl_khr_kernel_clock) && __OPENCL_C_VERSION__ >= 300
#define DEVCLOCK_SPIRV_ 1
#define DEVCLOCK_CYCLES_(ticks) ticks = clock_read_sub_group()
#if defined(__opencl_c_kernel_clock_scope_device) || defined(DEVCLOCK_DEVICE_SCOPE)
#define DEVCLOCK_DEVICE_(ticks) ticks = clock_read_device()
#endif
#endif

#elif defined(__SYCL_DEVICE_ONLY__) && (defined(__SPIR__) || defined(__SPIRV__))
/* Intel's GPUs ignore the scope and read the subgroup's counter (IGC, clock.cl), and one module may
 * run on any device. So only the program can vouch for device scope. */
#define DEVCLOCK_SPIRV_ 1
extern __attribute__((sycl_device)) unsigned long __spirv_ReadClockKHR(int scope);
#define DEVCLOCK_CYCLES_(ticks) ticks = __spirv_ReadClockKHR(3)
#ifdef DEVCLOCK_DEVICE_SCOPE
#define DEVCLOCK_DEVICE_(ticks) ticks = __spirv_ReadClockKHR(1)
#endif

#elif defined(__SYCL_DEVICE_ONLY__) || defined(__HIP_DEVICE_COMPILE__) || \
    (!defined(__HIP__) && (defined(__AMDGCN__) || defined(__SPIR__) || defined(__SPIRV__)))
/* Some other device, which must not be taken for its host. */

#elif defined(_MSC_VER) && defined(_M_X64)
#define DEVCLOCK_CYCLES_(ticks) ticks = __rdtsc()
#define DEVCLOCK_DEVICE_ DEVCLOCK_CYCLES_

#elif defined(__x86_64__)
#define DEVCLOCK_CYCLES_(ticks) \
  DEVCLOCK_ASM_("rdtsc\n\t{shlq $32, %%rdx|shl rdx, 32}\n\t{orq %%rdx, %%rax|or rax, rdx}" \
                : "=a"(ticks) : : "rdx", "cc", "memory")
#define DEVCLOCK_DEVICE_ DEVCLOCK_CYCLES_

#elif defined(__aarch64__)
#define DEVCLOCK_CYCLES_(ticks) DEVCLOCK_ASM_("isb\n\tmrs %0, cntvct_el0" : "=r"(ticks) : : "memory")
#define DEVCLOCK_DEVICE_ DEVCLOCK_CYCLES_

#elif defined(DEVCLOCK_HAS_HOST_NS_)
#define DEVCLOCK_CYCLES_(ticks) ticks = devclock_host_ns()
#define DEVCLOCK_DEVICE_ DEVCLOCK_CYCLES_
#endif

/* DEVCLOCK_HAS_DEVICE_WIDE_CLOCK: whether get_device_clock() compares between compute units. */
#ifdef DEVCLOCK_DEVICE_
#define DEVCLOCK_HAS_DEVICE_WIDE_CLOCK 1
#else
#define DEVCLOCK_HAS_DEVICE_WIDE_CLOCK 0
#define DEVCLOCK_DEVICE_ DEVCLOCK_CYCLES_
#endif

#define DEVCLOCK_NO_CLOCK_                                                                          \
  "devclock has no clock on this target. OpenCL C needs -cl-std=CL3.0 and cl_khr_kernel_clock. "    \
  "Put reads under #if DEVCLOCK_HAS_CLOCK, and define DEVCLOCK_SPANS_OFF to compile recorders away"

/* DEVCLOCK_HAS_CLOCK: whether this target has a clock. Where it has none, a read does not compile. */
#ifdef DEVCLOCK_CYCLES_
#define DEVCLOCK_HAS_CLOCK 1

/* Reads the device's clock, in raw ticks. */
DEVCLOCK_FN_ devclock_u64 get_device_clock(void) {
  devclock_u64 ticks;
  DEVCLOCK_DEVICE_(ticks);
  return ticks;
}

/* Reads the finest counter there is. On a GPU, readings compare only within one subgroup. */
DEVCLOCK_FN_ devclock_u64 get_cycle_counter(void) {
  devclock_u64 ticks;
  DEVCLOCK_CYCLES_(ticks);
  return ticks;
}

#else
#define DEVCLOCK_HAS_CLOCK 0
/* Defined nowhere: were a read ever compiled, it would not link rather than invent a time. */
devclock_u64 devclock_has_no_clock_on_this_target_(void);
#define DEVCLOCK_CYCLES_(ticks) ticks = devclock_has_no_clock_on_this_target_()
#if defined(__clang__) || __GNUC__ >= 12
#define DEVCLOCK_UNAVAILABLE_ __attribute__((unavailable(DEVCLOCK_NO_CLOCK_)))
#elif defined(__GNUC__)
#define DEVCLOCK_UNAVAILABLE_ __attribute__((error(DEVCLOCK_NO_CLOCK_)))
#else
#define DEVCLOCK_UNAVAILABLE_
#endif
DEVCLOCK_UNAVAILABLE_ devclock_u64 get_device_clock(void);
DEVCLOCK_UNAVAILABLE_ devclock_u64 get_cycle_counter(void);
#endif

#define DEVCLOCK_NO_UNIT DEVCLOCK_WIRE_NO_UNIT

/* The id of the SM that runs this thread, or DEVCLOCK_NO_UNIT where the target does not tell. */
DEVCLOCK_FN_ devclock_u32 devclock_compute_unit(void) {
  devclock_u32 unit = DEVCLOCK_NO_UNIT;
#ifdef DEVCLOCK_PTX_
  DEVCLOCK_ASM_("mov.u32 %0, %%smid;" : "=r"(unit));
#endif
  return unit;
}

/* Returns `word`, and ties it to this point among the clock reads. Compilers move arithmetic freely
 * across a read: tie the input after the first read and the result before the second. */
DEVCLOCK_FN_ devclock_u32 devclock_tie(devclock_u32 word) {
#if defined(DEVCLOCK_SPIRV_)
  /* A driver sees through every copy. Here one more read depends on the word, and the result on that
   * read. No square leaves 2 when divided by 3, so the word never changes. */
  if (word == 0x7FB5A5A5u) {
    devclock_u32 byte = (devclock_u32)get_cycle_counter() & 0xFF;
    word ^= byte * byte % 3 >> 1;
  }
#elif defined(DEVCLOCK_PTX_) || (DEVCLOCK_HAS_CLOCK && defined(__GNUC__))
  DEVCLOCK_ASM_("" : "+r"(word));
#else
  volatile devclock_u32 kept = word;
  word = kept;
#endif
  return word;
}

DEVCLOCK_FN_ float devclock_tie_float(float value) {
  union { float value; devclock_u32 word; } both;
  both.value = value;
  both.word = devclock_tie(both.word);
  return both.value;
}

/* ---- Lanes ------------------------------------------------------------------------------------ */

/* A part of the span buffer, and whether this thread is its one writer. The others write nothing. */
typedef struct devclock_lane {
  devclock_u32 index;
  int writer;
} devclock_lane;

/* Lane `index`. Exactly one thread of a launch may be its `writer`. */
DEVCLOCK_FN_ devclock_lane devclock_lane_at(devclock_u64 index, int writer) {
  devclock_lane lane;
  lane.index = devclock_saturate_(index);
  lane.writer = writer;
  return lane;
}

DEVCLOCK_FN_ devclock_lane devclock_lane_in_(devclock_u64 block, devclock_u32 threads, devclock_u32 thread,
                                             devclock_u32 size) {
  if (size == 0) size = 1;
  devclock_u64 groups = (threads - 1) / size + 1;
  return devclock_lane_at(devclock_saturate_(block) * groups + thread / size, thread % size == 0);
}

/* devclock_lane_per_group: a lane for each `size` threads of a block, written by the first. A block
 * has ceil(threads / size) lanes. In SYCL these four functions take the nd_item first. */
#if defined(DEVCLOCK_OPENCL_)
#define DEVCLOCK_LANE_FN_ DEVCLOCK_FN_
DEVCLOCK_LANE_FN_ devclock_lane devclock_lane_per_group(devclock_u32 size) {
  ulong row = (ulong)get_group_id(2) * get_num_groups(1) + get_group_id(1);
  size_t thread = (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
#if __OPENCL_C_VERSION__ >= 200
  /* A group at the edge may be smaller, and must still step by a whole group's lanes. */
  size_t threads = get_enqueued_local_size(0) * get_enqueued_local_size(1) * get_enqueued_local_size(2);
#else
  size_t threads = get_local_size(0) * get_local_size(1) * get_local_size(2);
#endif
  return devclock_lane_in_(row * get_num_groups(0) + get_group_id(0), (uint)threads, (uint)thread, size);
}
#elif defined(__CUDACC__)
#define DEVCLOCK_LANE_FN_ static __device__ __forceinline__
DEVCLOCK_LANE_FN_ devclock_lane devclock_lane_per_group(devclock_u32 size) {
  devclock_u64 row = blockIdx.z * gridDim.y + blockIdx.y;
  devclock_u32 thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  return devclock_lane_in_(row * gridDim.x + blockIdx.x, blockDim.x * blockDim.y * blockDim.z, thread, size);
}
#endif

#ifdef DEVCLOCK_LANE_FN_
DEVCLOCK_LANE_FN_ devclock_lane devclock_lane_per_thread(void) { return devclock_lane_per_group(1); }
DEVCLOCK_LANE_FN_ devclock_lane devclock_lane_per_warp(void) { return devclock_lane_per_group(32); }
DEVCLOCK_LANE_FN_ devclock_lane devclock_lane_per_block(void) { return devclock_lane_per_group(0xFFFFFFFFu); }
#endif

#if defined(SYCL_LANGUAGE_VERSION) || defined(CL_SYCL_LANGUAGE_VERSION)
template <class Item> DEVCLOCK_FN_ devclock_lane devclock_lane_per_group(const Item &item, devclock_u32 size) {
  return devclock_lane_in_(item.get_group_linear_id(), (devclock_u32)item.get_local_range().size(),
                           (devclock_u32)item.get_local_linear_id(), size);
}
template <class Item> DEVCLOCK_FN_ devclock_lane devclock_lane_per_thread(const Item &item) {
  return devclock_lane_per_group(item, 1);
}
template <class Item> DEVCLOCK_FN_ devclock_lane devclock_lane_per_warp(const Item &item) {
  return devclock_lane_per_group(item, 32);
}
template <class Item> DEVCLOCK_FN_ devclock_lane devclock_lane_per_block(const Item &item) {
  return devclock_lane_per_group(item, 0xFFFFFFFFu);
}
#endif

/* ---- Names ------------------------------------------------------------------------------------ */

/* C cannot refuse an id that is too large, so the last id stands for all such, and has no text. */
#define DEVCLOCK_BAD_NAME_ (DEVCLOCK_WIRE_MAX_NAMES - 1)

/* Declares span names once, for the kernel and the host:
 *
 *     #define SPANS(X) X(LOAD, "load") X(COMPUTE, "compute")
 *     DEVCLOCK_NAMES(names, SPANS);
 *
 * That gives the ids LOAD and COMPUTE, their number names_count, and on the host names(), their texts. */
#define DEVCLOCK_NAMES(texts, LIST) \
  DEVCLOCK_TEXTS_(texts, LIST)      \
  enum { LIST(DEVCLOCK_ID_) texts##_count }
#define DEVCLOCK_ID_(id, text) id,
#define DEVCLOCK_TEXT_(id, text) text,
#ifdef DEVCLOCK_HOSTED_
#ifdef __GNUC__
#define DEVCLOCK_MAYBE_UNUSED_ __attribute__((unused))
#else
#define DEVCLOCK_MAYBE_UNUSED_
#endif
#define DEVCLOCK_TEXTS_(texts, LIST)                                     \
  DEVCLOCK_MAYBE_UNUSED_ static inline const char *const *texts(void) { \
    static const char *const all[] = {LIST(DEVCLOCK_TEXT_) NULL};        \
    return all;                                                          \
  }
#else
#define DEVCLOCK_TEXTS_(texts, LIST)
#endif

/* ---- The recorder -----------------------------------------------------------------------------
 *
 * It follows kernels/src/recorder.rs step for step, and the tests compare the two word by word.
 *
 * The fast modes do nothing between a span's closing read and the next one's opening read, where
 * instructions are paid in full. An end only notes the span, and the next begin stores it after its
 * own read. That store is repeated if nothing has ended since, which is harmless and saves a branch. */

typedef enum devclock_mode {
  /* The fastest. A span is stored once the next one has begun, and a full lane drops new spans. */
  DEVCLOCK_KEEP_FIRST = 0,
  /* The same, but a full lane drops its oldest spans. */
  DEVCLOCK_KEEP_LAST = DEVCLOCK_WIRE_MODE_KEEP_LAST,
  /* Store each edge at once, so a kernel that traps shows the span it was in. */
  DEVCLOCK_EAGER = DEVCLOCK_WIRE_MODE_EAGER,
  DEVCLOCK_EAGER_KEEP_LAST = DEVCLOCK_WIRE_MODE_EAGER | DEVCLOCK_WIRE_MODE_KEEP_LAST,
  /* A count, sum, minimum and maximum for each name, in two slots. */
  DEVCLOCK_TOTALS = DEVCLOCK_WIRE_MODE_TOTALS,
  /* Leaves no instruction. Defining DEVCLOCK_SPANS_OFF makes every mode act so. */
  DEVCLOCK_OFF = 0x100
} devclock_mode;

#if defined(DEVCLOCK_SPANS_OFF) || !DEVCLOCK_HAS_CLOCK
#define DEVCLOCK_ON_(r) 0
#else
#define DEVCLOCK_ON_(r) ((r)->mode <= DEVCLOCK_WIRE_MODE_TOTALS)
#endif
#define DEVCLOCK_IS_(r, BIT) (((r)->mode & DEVCLOCK_WIRE_MODE_##BIT) != 0)
#define DEVCLOCK_FAST_(r) (!DEVCLOCK_IS_(r, EAGER) && !DEVCLOCK_IS_(r, TOTALS))

/* An index costs four instructions a record. A cursor costs one in an unrolled loop, where its steps
 * become offsets of the stores. It is an address kept as a number, as it runs on past a full lane. */
#if defined(DEVCLOCK_OPENCL_) || defined(DEVCLOCK_SPIRV_)
#define DEVCLOCK_CURSOR_(r) 0
#else
#define DEVCLOCK_CURSOR_(r) (sizeof(void *) == 8 && (r)->mode == DEVCLOCK_KEEP_FIRST)
#endif
#define DEVCLOCK_SLOT_BYTES_ (4 * DEVCLOCK_WIRE_SLOT_WORDS)

typedef DEVCLOCK_GLOBAL_ devclock_u32 *devclock_words_;
#ifdef __UINTPTR_TYPE__
typedef __UINTPTR_TYPE__ devclock_address_;
#else
typedef devclock_u64 devclock_address_;
#endif

/* Four words, as two halves so that clock reads land straight in the registers of a store. */
typedef struct devclock_slot_ {
  devclock_u64 first, second;
} devclock_slot_;

/* A record whose last word is not yet put together, so that this too can wait for the next span. */
typedef struct devclock_record_ {
  devclock_u64 first, end;
  devclock_u32 end_mask, rest;
} devclock_record_;

/* A span that has begun. Give it to devclock_end; spans may end in any order. */
typedef struct devclock_span {
  devclock_u64 start;
  devclock_u32 name, has_payload, payload;
  devclock_u32 number, slot; /* Its record's, in the eager modes. */
} devclock_span;

/* One lane's writer. A thread that is no writer, or whose lane has no place, has no slots. */
typedef struct devclock_recorder {
  devclock_words_ header, records;
  devclock_u32 mode, lane, live, capacity, anchor_slots, cycle_bits;
  /* 0xFFFF. An NVIDIA instruction takes one constant, so masking a reading and adding a tag is one
   * instruction only if the mask is in a register. */
  devclock_u32 half_mask;

  /* The cursor: the address after the newest record, and whether that record is within the lane.
   * `steps` is all ones when the lane is full. It wraps, but `room` stays false from then on.
   * nvcc keeps a bool in a byte, which costs instructions, so these are words. */
  devclock_address_ next;
  devclock_u32 steps, room, inside;
  /* Without a cursor: the newest record's number, which is all ones at first, and its slot. */
  devclock_u32 newest, slot;

  devclock_record_ held;
  devclock_u32 holding, unclosed, anchors, anchor_slot;
  devclock_u64 anchored_at;
} devclock_recorder;

DEVCLOCK_FN_ devclock_u64 devclock_pair_(devclock_u32 low, devclock_u32 high) { return (devclock_u64)high << 32 | low; }

DEVCLOCK_FN_ devclock_slot_ devclock_halves_(devclock_u64 first, devclock_u64 second) {
  devclock_slot_ slot;
  slot.first = first;
  slot.second = second;
  return slot;
}

DEVCLOCK_FN_ devclock_slot_ devclock_load_(devclock_words_ at) {
  return devclock_halves_(devclock_pair_(at[0], at[1]), devclock_pair_(at[2], at[3]));
}

/* Writes slot `index` from `base` if it is `wanted`. Only then is its address formed as a pointer. */
DEVCLOCK_FN_ void devclock_store_(devclock_words_ base, devclock_u32 index, devclock_u32 wanted, devclock_slot_ slot) {
#if defined(DEVCLOCK_PTX_) && !defined(DEVCLOCK_OPENCL_)
  /* Predicated, because ptxas overlaps no instructions across a branch. */
  DEVCLOCK_ASM_("{ .reg .pred wanted; .reg .u64 at; setp.ne.u32 wanted, %1, 0; cvta.to.global.u64 at, %0;"
                " @wanted st.global.v2.u64 [at], {%2, %3}; }"
                :
                : "l"((devclock_u64)base + (devclock_u64)index * DEVCLOCK_SLOT_BYTES_), "r"(wanted),
                  "l"(slot.first), "l"(slot.second)
                : "memory");
#else
  if (wanted) {
    /* Volatile, or a compiler could put off an eager store until after the trap that it should show. */
    volatile DEVCLOCK_GLOBAL_ devclock_u32 *at = base + index * DEVCLOCK_WIRE_SLOT_WORDS;
    at[0] = (devclock_u32)slot.first;
    at[1] = (devclock_u32)(slot.first >> 32);
    at[2] = (devclock_u32)slot.second;
    at[3] = (devclock_u32)(slot.second >> 32);
  }
#endif
}

DEVCLOCK_FN_ void devclock_set_word_(devclock_recorder *r, devclock_u32 word, devclock_u32 value) {
  if (r->live) ((volatile DEVCLOCK_GLOBAL_ devclock_u32 *)r->header)[word] = value;
}

DEVCLOCK_FN_ void devclock_set_header_(devclock_recorder *r, devclock_u32 word, devclock_slot_ slot) {
  devclock_store_(r->header, word / DEVCLOCK_WIRE_SLOT_WORDS, r->live, slot);
}

DEVCLOCK_FN_ void devclock_set_record_(devclock_recorder *r, devclock_u32 index, devclock_slot_ slot) {
  devclock_store_(r->records, index, index < r->capacity, slot);
}

/* Finds the lane's place. The header may be anything at all, so the lane is held to the buffer's real
 * length. A header that fails its check could put one lane on another, so then nothing is written. */
DEVCLOCK_FN_ void devclock_claim_(devclock_recorder *r, devclock_words_ words, devclock_u64 count, devclock_lane lane) {
  const devclock_u32 frame = DEVCLOCK_WIRE_HEADER_WORDS + DEVCLOCK_WIRE_TRAILER_WORDS;
  if (!lane.writer || !words || count < frame) return;
#ifdef DEVCLOCK_PTX_
  if ((devclock_address_)words % DEVCLOCK_SLOT_BYTES_ != 0) return;
#endif
  devclock_words_ layout = words + DEVCLOCK_WIRE_HEADER_LAYOUT;
  devclock_u32 lanes = layout[0], capacity = layout[1], anchors = layout[2];
  if (layout[3] != devclock_layout_check_(lanes, capacity, anchors) || capacity > DEVCLOCK_WIRE_MAX_CAPACITY ||
      anchors > DEVCLOCK_WIRE_MAX_ANCHORS)
    return;
  devclock_u32 stride = devclock_stride_(capacity, anchors);
  devclock_u64 start = (devclock_u64)lane.index * stride;
  if (lane.index >= lanes || start + stride > devclock_saturate_(count) - frame) {
    /* Any number of threads may store this same word. */
#if defined(__GNUC__) && !defined(DEVCLOCK_PTX_) && !defined(DEVCLOCK_SPIRV_) && !defined(DEVCLOCK_OPENCL_)
    __atomic_store_n(words + DEVCLOCK_WIRE_HEADER_STRAY, DEVCLOCK_WIRE_STRAY, __ATOMIC_RELAXED);
#else
    words[DEVCLOCK_WIRE_HEADER_STRAY] = DEVCLOCK_WIRE_STRAY;
#endif
    return;
  }
  r->header = words + DEVCLOCK_WIRE_HEADER_WORDS + start;
  r->records = r->header + devclock_stride_(0, anchors);
  r->live = 1;
  r->capacity = capacity;
  r->anchor_slots = anchors;
  r->cycle_bits = words[DEVCLOCK_WIRE_HEADER_CYCLE_BITS];
  r->half_mask = 0xFFFF;
}

DEVCLOCK_FN_ devclock_u64 devclock_cycles_(void) {
  devclock_u64 ticks;
  DEVCLOCK_CYCLES_(ticks);
  return ticks;
}

DEVCLOCK_FN_ devclock_u64 devclock_elapsed_(const devclock_recorder *r, devclock_u64 start, devclock_u64 end) {
  return r->cycle_bits < 64 ? (end - start) & (((devclock_u64)1 << r->cycle_bits) - 1) : end - start;
}

/* Reads both clocks together, and once more if something came between them. */
DEVCLOCK_FN_ devclock_slot_ devclock_take_anchor_(devclock_recorder *r) {
  devclock_u64 before = devclock_cycles_(), now;
  DEVCLOCK_DEVICE_(now);
  r->anchored_at = devclock_cycles_();
  if ((devclock_u32)(r->anchored_at - before) > DEVCLOCK_WIRE_ANCHOR_SPREAD) {
    DEVCLOCK_DEVICE_(now);
    r->anchored_at = devclock_cycles_();
  }
  return devclock_halves_(r->anchored_at, now);
}

DEVCLOCK_FN_ devclock_span devclock_named_(devclock_u32 name, devclock_u32 has_payload, devclock_u32 payload) {
  devclock_span span;
  span.name = name < DEVCLOCK_BAD_NAME_ ? name : DEVCLOCK_BAD_NAME_;
  span.has_payload = has_payload;
  span.payload = payload;
  span.start = span.number = span.slot = 0;
  return span;
}

DEVCLOCK_FN_ devclock_record_ devclock_record_of_(const devclock_recorder *r, devclock_span span, devclock_u32 kind,
                                                  devclock_u64 end) {
  devclock_record_ record;
  record.first = span.start;
  record.end = end;
  record.end_mask = r->half_mask;
  record.rest = (kind << DEVCLOCK_WIRE_NAME_BITS | span.name) << 16;
  if (span.has_payload) {
    record.first = devclock_pair_((devclock_u32)span.start, span.payload);
    record.end_mask = 0xFF;
    record.rest |= DEVCLOCK_WIRE_KIND_PAYLOAD << DEVCLOCK_WIRE_NAME_BITS << 16;
    record.rest |= ((devclock_u32)(span.start >> 32) & 0xFF) << 8;
  }
  return record;
}

/* Both readings keep some high bits: ptxas makes a read that loses them eight times slower. */
DEVCLOCK_FN_ devclock_slot_ devclock_pack_(devclock_record_ record) {
  devclock_u32 last = ((devclock_u32)(record.end >> 32) & record.end_mask) | record.rest;
  return devclock_halves_(record.first, devclock_pair_((devclock_u32)record.end, last));
}

DEVCLOCK_FN_ devclock_u32 devclock_next_in_ring_(devclock_u32 slot, devclock_u32 size) {
  return slot + 1 < size ? slot + 1 : 0;
}

/* Counts a record and moves to its slot. The count stops rather than wraps onto a kept slot. */
DEVCLOCK_FN_ void devclock_advance_(devclock_recorder *r) {
  if (DEVCLOCK_CURSOR_(r)) {
    r->room = r->room && r->steps != 0xFFFFFFFFu;
    r->inside = r->room;
    r->steps += 1;
    r->next += DEVCLOCK_SLOT_BYTES_;
  } else {
    r->newest = r->newest + 1 < DEVCLOCK_WIRE_COUNT_LIMIT ? r->newest + 1 : DEVCLOCK_WIRE_COUNT_LIMIT - 1;
    r->slot = DEVCLOCK_IS_(r, KEEP_LAST) ? devclock_next_in_ring_(r->slot, r->capacity) : r->newest;
  }
}

DEVCLOCK_FN_ void devclock_store_held_(devclock_recorder *r) {
  if (DEVCLOCK_CURSOR_(r)) {
    devclock_store_((devclock_words_)(r->next - DEVCLOCK_SLOT_BYTES_), 0, r->inside, devclock_pack_(r->held));
  } else {
    devclock_set_record_(r, r->slot, devclock_pack_(r->held));
  }
  r->holding = 0;
}

/* Frees `held` for a new record. Inlining turns `holding` into a constant. */
DEVCLOCK_FN_ void devclock_make_room_(devclock_recorder *r) {
  if (r->holding) devclock_store_held_(r);
  devclock_advance_(r);
  r->holding = 1;
}

DEVCLOCK_FN_ void devclock_store_now_(devclock_recorder *r, devclock_record_ record) {
  devclock_advance_(r);
  devclock_set_record_(r, r->slot, devclock_pack_(record));
  devclock_set_word_(r, DEVCLOCK_WIRE_LANE_COUNT, r->newest + 1);
}

DEVCLOCK_FN_ void devclock_add_to_totals_(devclock_recorder *r, devclock_u32 name, devclock_u64 duration) {
  if (2 * name + 1 >= r->capacity) {
    devclock_advance_(r);
    return;
  }
  devclock_words_ at = r->records + 2 * name * DEVCLOCK_WIRE_SLOT_WORDS;
  devclock_slot_ sums = devclock_load_(at), extremes = devclock_load_(at + DEVCLOCK_WIRE_SLOT_WORDS);
  if (sums.first == 0 || duration < extremes.first) extremes.first = duration;
  if (duration > extremes.second) extremes.second = duration;
  devclock_store_(at, 0, 1, devclock_halves_(sums.first + 1, sums.second + duration));
  devclock_store_(at, 1, 1, extremes);
}

DEVCLOCK_FN_ devclock_recorder devclock_open_(devclock_words_ words, devclock_u64 count, devclock_lane lane,
                                              devclock_mode mode) {
  devclock_recorder r;
  r.header = r.records = words;
  r.mode = (devclock_u32)mode;
  r.lane = lane.index;
  r.live = r.capacity = r.anchor_slots = r.cycle_bits = r.half_mask = 0;
  if (DEVCLOCK_ON_(&r)) devclock_claim_(&r, words, count, lane);
  r.next = DEVCLOCK_CURSOR_(&r) ? (devclock_address_)r.records : 0;
  r.steps = ~r.capacity;
  r.room = r.holding = 1;
  r.anchored_at = r.inside = r.unclosed = r.anchors = 0;
  r.newest = r.slot = r.anchor_slot = 0xFFFFFFFFu;
  r.held = devclock_record_of_(&r, devclock_named_(0, 0, 0), DEVCLOCK_WIRE_KIND_SPAN, 0);
  if (DEVCLOCK_ON_(&r)) {
    devclock_u32 clocks = DEVCLOCK_HAS_DEVICE_WIDE_CLOCK ? 0 : DEVCLOCK_WIRE_MODE_NO_DEVICE_CLOCK;
    devclock_u64 opened = devclock_pair_(DEVCLOCK_WIRE_OPENED ^ r.lane, r.mode | clocks);
    devclock_u32 unit = devclock_compute_unit();
    /* Or a buffer that is launched with twice would show both launches' totals as the last's. */
    if (DEVCLOCK_IS_(&r, TOTALS) && r.live && (devclock_u32)devclock_load_(r.header).first != 0)
      for (devclock_u32 slot = 0; slot < r.capacity; slot++) devclock_set_record_(&r, slot, devclock_halves_(0, 0));
    devclock_set_header_(&r, DEVCLOCK_WIRE_LANE_FIRST_ANCHOR, devclock_take_anchor_(&r));
    devclock_set_header_(&r, DEVCLOCK_WIRE_LANE_OPENED, devclock_halves_(opened, unit));
  }
  return r;
}

/* Opens a lane of the `count` words at `words`: global memory that devclock_init prepared, and on
 * NVIDIA at a multiple of 16 bytes. End with devclock_close on every path.
 *
 * Whatever the lane's index and the buffer's size and contents, nothing outside the lane's part is
 * written. A lane with no place records nothing, and sets one header word that tells the host. */
#if DEVCLOCK_HAS_CLOCK || defined(DEVCLOCK_SPANS_OFF)
#define DEVCLOCK_CAN_OPEN_ 1
DEVCLOCK_FN_ devclock_recorder devclock_open(DEVCLOCK_GLOBAL_ devclock_u32 *words, devclock_u64 count,
                                             devclock_lane lane, devclock_mode mode) {
  return devclock_open_(words, count, lane, mode);
}
#else
#define DEVCLOCK_CAN_OPEN_ 0
DEVCLOCK_UNAVAILABLE_ devclock_recorder devclock_open(devclock_words_, devclock_u64, devclock_lane, devclock_mode);
#endif

/* Ties the cycle counter to the device clock again, if that is due. The core clock wanders, so a lane
 * that lasts over about 20 ms should call this in an outer loop. The eager modes do so themselves. */
DEVCLOCK_FN_ void devclock_anchor(devclock_recorder *r) {
  if (!DEVCLOCK_ON_(r) || DEVCLOCK_IS_(r, TOTALS) || r->anchor_slots == 0) return;
  if (!DEVCLOCK_IS_(r, KEEP_LAST) && r->anchors >= r->anchor_slots) return;
  if (devclock_elapsed_(r, r->anchored_at, devclock_cycles_()) < DEVCLOCK_WIRE_ANCHOR_GAP) return;
  devclock_slot_ anchor = devclock_take_anchor_(r);
  r->anchor_slot = devclock_next_in_ring_(r->anchor_slot, r->anchor_slots);
  r->anchors += 1;
  devclock_set_header_(r, devclock_stride_(0, r->anchor_slot), anchor);
  devclock_set_word_(r, DEVCLOCK_WIRE_LANE_ANCHORS, r->anchors);
}

DEVCLOCK_FN_ devclock_span devclock_begin_(devclock_recorder *r, devclock_span span) {
  if (!DEVCLOCK_ON_(r)) return span;
  if (DEVCLOCK_IS_(r, EAGER)) devclock_anchor(r);
  span.start = devclock_cycles_();
  r->unclosed += 1;
  if (DEVCLOCK_IS_(r, EAGER)) {
    devclock_store_now_(r, devclock_record_of_(r, span, DEVCLOCK_WIRE_KIND_OPEN, span.start));
    span.number = r->newest;
    span.slot = r->slot;
  } else if (DEVCLOCK_FAST_(r)) {
    devclock_store_held_(r);
  }
  return span;
}

/* Begins a span, without or with a payload such as a tile's number. */
DEVCLOCK_FN_ devclock_span devclock_begin(devclock_recorder *r, devclock_u32 name) {
  return devclock_begin_(r, devclock_named_(name, 0, 0));
}
DEVCLOCK_FN_ devclock_span devclock_begin_with(devclock_recorder *r, devclock_u32 name, devclock_u32 payload) {
  return devclock_begin_(r, devclock_named_(name, 1, payload));
}

/* Ends a span that this recorder began, once. */
DEVCLOCK_FN_ void devclock_end(devclock_recorder *r, devclock_span span) {
  if (!DEVCLOCK_ON_(r)) return;
  r->unclosed -= 1;
  if (DEVCLOCK_FAST_(r)) devclock_make_room_(r);
  devclock_u64 end = devclock_cycles_();
  devclock_record_ record = devclock_record_of_(r, span, DEVCLOCK_WIRE_KIND_SPAN, end);
  if (DEVCLOCK_FAST_(r)) {
    r->held = record;
  } else if (DEVCLOCK_IS_(r, TOTALS)) {
    devclock_add_to_totals_(r, span.name, devclock_elapsed_(r, span.start, end));
  } else if (!DEVCLOCK_IS_(r, KEEP_LAST) || r->newest - span.number < r->capacity) {
    /* In a ring, a newer span may have taken the slot meanwhile. */
    devclock_set_record_(r, span.slot, devclock_pack_(record));
  }
}

DEVCLOCK_FN_ void devclock_mark_(devclock_recorder *r, devclock_span mark) {
  if (!DEVCLOCK_ON_(r)) return;
  if (DEVCLOCK_IS_(r, EAGER)) devclock_anchor(r);
  mark.start = devclock_cycles_();
  devclock_record_ record = devclock_record_of_(r, mark, DEVCLOCK_WIRE_KIND_MARK, mark.start);
  if (DEVCLOCK_FAST_(r)) {
    devclock_make_room_(r);
    r->held = record;
  } else if (DEVCLOCK_IS_(r, TOTALS)) {
    devclock_add_to_totals_(r, mark.name, 0);
  } else {
    devclock_store_now_(r, record);
  }
}

/* Records an instant, without or with a payload. */
DEVCLOCK_FN_ void devclock_mark(devclock_recorder *r, devclock_u32 name) {
  devclock_mark_(r, devclock_named_(name, 0, 0));
}
DEVCLOCK_FN_ void devclock_mark_with(devclock_recorder *r, devclock_u32 name, devclock_u32 payload) {
  devclock_mark_(r, devclock_named_(name, 1, payload));
}

/* Stores what is still held and closes the lane. Later calls with this recorder do nothing. */
DEVCLOCK_FN_ void devclock_close(devclock_recorder *r) {
  if (!DEVCLOCK_ON_(r)) return;
  devclock_slot_ anchor = devclock_take_anchor_(r);
  if (DEVCLOCK_FAST_(r)) devclock_store_held_(r);
  devclock_u32 count = r->newest + 1;
  if (DEVCLOCK_CURSOR_(r)) {
    devclock_u64 made = (r->next - (devclock_address_)r->records) / DEVCLOCK_SLOT_BYTES_;
    count = made < DEVCLOCK_WIRE_COUNT_LIMIT ? (devclock_u32)made : DEVCLOCK_WIRE_COUNT_LIMIT;
  }
  devclock_u64 closed = devclock_pair_(devclock_compute_unit(), DEVCLOCK_WIRE_CLOSED ^ r->lane);
  if (r->unclosed != 0) devclock_set_word_(r, DEVCLOCK_WIRE_LANE_UNCLOSED, r->unclosed);
  devclock_set_header_(r, DEVCLOCK_WIRE_LANE_LAST_ANCHOR, anchor);
  devclock_set_header_(r, DEVCLOCK_WIRE_LANE_COUNT, devclock_halves_(devclock_pair_(count, r->anchors), closed));
  r->mode = DEVCLOCK_OFF;
}

/* ---- The recorder for C++ --------------------------------------------------------------------- */

#if defined(__cplusplus) && !defined(DEVCLOCK_OPENCL_)
namespace devclock {

/* devclock_tie for any plain value made of whole words. */
template <class T> DEVCLOCK_INLINE_ T tie(T value) {
  static_assert(sizeof(T) % 4 == 0, "devclock::tie takes values of 4, 8, 12... bytes: widen this one first");
  union { T value; devclock_u32 words[sizeof(T) / 4]; } both = {value};
  for (devclock_u32 &word : both.words) word = devclock_tie(word);
  return both.value;
}

/* A span that ends when this goes out of scope. */
class Scope {
public:
  DEVCLOCK_INLINE_ Scope(devclock_recorder *recorder, devclock_span span) : recorder_(recorder), span_(span) {}
  DEVCLOCK_INLINE_ ~Scope() { devclock_end(recorder_, span_); }
  Scope(const Scope &) = delete;
  Scope &operator=(const Scope &) = delete;

private:
  devclock_recorder *recorder_;
  devclock_span span_;
};

#if __cplusplus >= 201703L
#define DEVCLOCK_MUST_USE_ [[nodiscard]]
#else
#define DEVCLOCK_MUST_USE_
#endif

/* Opens a lane as devclock_open does, and closes it when it goes out of scope, so an early return
 * loses nothing. */
template <devclock_mode MODE = DEVCLOCK_KEEP_FIRST> class Recorder {
  static_assert(DEVCLOCK_CAN_OPEN_ || MODE == DEVCLOCK_OFF, DEVCLOCK_NO_CLOCK_);
  typedef devclock_u32 u32;

public:
  DEVCLOCK_INLINE_ Recorder(u32 *words, devclock_u64 count, devclock_lane lane)
      : r_(devclock_open_(words, count, lane, MODE)) {}
  DEVCLOCK_INLINE_ ~Recorder() { devclock_close(&r_); }
  Recorder(const Recorder &) = delete;
  Recorder &operator=(const Recorder &) = delete;

  DEVCLOCK_MUST_USE_ DEVCLOCK_INLINE_ devclock_span begin(u32 name) { return devclock_begin(&r_, name); }
  DEVCLOCK_MUST_USE_ DEVCLOCK_INLINE_ devclock_span begin(u32 name, u32 payload) {
    return devclock_begin_with(&r_, name, payload);
  }
  DEVCLOCK_INLINE_ void end(devclock_span span) { devclock_end(&r_, span); }
  DEVCLOCK_MUST_USE_ DEVCLOCK_INLINE_ Scope scope(u32 name) { return {&r_, begin(name)}; }
  DEVCLOCK_MUST_USE_ DEVCLOCK_INLINE_ Scope scope(u32 name, u32 payload) { return {&r_, begin(name, payload)}; }
  DEVCLOCK_INLINE_ void mark(u32 name) { devclock_mark(&r_, name); }
  DEVCLOCK_INLINE_ void mark(u32 name, u32 payload) { devclock_mark_with(&r_, name, payload); }
  DEVCLOCK_INLINE_ void anchor() { devclock_anchor(&r_); }

private:
  devclock_recorder r_;
};

} /* namespace devclock */
#endif

/* ---- The host's functions. Those that can fail return NULL, or a sentence that says why ------- */

#ifdef DEVCLOCK_HOSTED_

/* The shape of a span buffer. A lane has `capacity` slots for records and `anchors` for anchors. */
typedef struct devclock_layout {
  devclock_u32 lanes, capacity, anchors;
} devclock_layout;

/* `lanes` writers that each keep `capacity` spans and marks. Totals need twice the number of names.
 * The anchor slots of all lanes share 1 MiB, with 1 to 256 each. */
static inline devclock_layout devclock_layout_of(devclock_u64 lanes, devclock_u64 capacity) {
  devclock_layout layout;
  layout.lanes = devclock_saturate_(lanes);
  layout.capacity = devclock_saturate_(capacity);
  layout.anchors = lanes <= 256 ? 256 : lanes >= 65536 ? 1 : 65536 / layout.lanes;
  return layout;
}

/* The buffer's length in words, or 0 for a layout past the limits, which devclock_init then names. */
static inline size_t devclock_word_count(devclock_layout layout) {
  if (layout.lanes == 0 || layout.lanes > DEVCLOCK_WIRE_MAX_LANES || layout.capacity > DEVCLOCK_WIRE_MAX_CAPACITY ||
      layout.anchors > DEVCLOCK_WIRE_MAX_ANCHORS)
    return 0;
  devclock_u64 count = (devclock_u64)layout.lanes * devclock_stride_(layout.capacity, layout.anchors) +
                       DEVCLOCK_WIRE_HEADER_WORDS + DEVCLOCK_WIRE_TRAILER_WORDS;
  return count >> 32 || count > (size_t)-1 / 8 ? 0 : (size_t)count;
}

static inline const char *devclock_check_buffer_(const devclock_u32 *words, size_t count, devclock_layout layout) {
  if (devclock_word_count(layout) == 0)
    return "a span buffer has 1 to 2^24 lanes, each of up to 2^26 spans and 2^16 anchors, and is under 16 GiB; "
           "use fewer lanes, a smaller capacity, or totals mode";
  if (!words) return "the span buffer is a null pointer; allocate devclock_word_count(layout) words";
  if (count != devclock_word_count(layout))
    return "the span buffer's length is not its layout's; pass devclock_word_count(layout), in words and not bytes";
  return NULL;
}

/* Makes a fresh span buffer of `count` words of host memory. Each launch needs one. */
static inline const char *devclock_init(devclock_u32 *words, size_t count, devclock_layout layout) {
  const char *error = devclock_check_buffer_(words, count, layout);
  if (error) return error;
  memset(words, 0, count * sizeof *words);
  for (size_t i = 0; i < DEVCLOCK_WIRE_HEADER_WORDS; i++) words[i] = DEVCLOCK_WIRE_GUARD;
  for (size_t i = count - DEVCLOCK_WIRE_TRAILER_WORDS; i < count; i++) words[i] = DEVCLOCK_WIRE_GUARD;
  words[DEVCLOCK_WIRE_HEADER_MAGIC] = DEVCLOCK_WIRE_MAGIC;
  words[DEVCLOCK_WIRE_HEADER_VERSION] = DEVCLOCK_WIRE_VERSION;
  words[DEVCLOCK_WIRE_HEADER_STRAY] = 0;
  words[DEVCLOCK_WIRE_HEADER_CYCLE_BITS] = 64;
  words[DEVCLOCK_WIRE_HEADER_LAYOUT] = layout.lanes;
  words[DEVCLOCK_WIRE_HEADER_LAYOUT + 1] = layout.capacity;
  words[DEVCLOCK_WIRE_HEADER_LAYOUT + 2] = layout.anchors;
  words[DEVCLOCK_WIRE_HEADER_LAYOUT + 3] = devclock_layout_check_(layout.lanes, layout.capacity, layout.anchors);
  return NULL;
}

/* A device and its clock. Make one with a function below, then set the last two fields if known. */
typedef struct devclock_device {
  const char *name;
  devclock_u32 clock_kind_;
  devclock_u64 hz_;
  devclock_u32 compute_units;
  devclock_u64 cycle_hz; /* The cycle counter's nominal rate, for lanes too short to show their own. */
} devclock_device;

/* A device whose get_device_clock() ticks at `hz`. With 0, the report estimates the rate from the
 * host's times around the launch, and says that it did. */
static inline devclock_device devclock_device_at(const char *name, devclock_u64 hz) {
  devclock_device device = {name, hz ? 2u : 0u, hz, 0, 0};
  return device;
}

/* An NVIDIA GPU. Its clock counts nanoseconds. */
static inline devclock_device devclock_device_nvidia(const char *name) {
  devclock_device device = {name, 1, 0, 0, 0};
  return device;
}

typedef struct devclock_launch {
  const char *name;
  const char *const *span_names; /* In the order of their ids, then NULL, as DEVCLOCK_NAMES gives them. */
  devclock_layout layout;
  devclock_u64 before_ns, after_ns; /* devclock_host_ns() before submitting and after waiting, or zeros. */
} devclock_launch;

/* Copies as many whole UTF-8 characters as fit in a zeroed field of 64 bytes. */
static inline void devclock_copy_text_(char *field, const char *text) {
  size_t length = text ? strlen(text) : 0;
  if (length > 64)
    for (length = 64; length > 0 && (text[length] & 0xC0) == 0x80;) length--;
  if (length) memcpy(field, text, length);
}

/* Adds a launch to a raw dump, which `devclock report` opens. `file` is open in binary mode, and
 * `words` is the whole span buffer as the kernel left it. docs/formats.md specifies the bytes. */
static inline const char *devclock_dump(FILE *file, devclock_device device, devclock_launch launch,
                                        const devclock_u32 *words, size_t count) {
  struct {
    char magic[8];
    devclock_u32 version, clock_kind, device_bits, cycle_bits;
    devclock_layout layout;
    devclock_u32 name_count, name_bytes, compute_units;
    devclock_u64 device_hz, cycle_hz, before_ns, after_ns;
    char device[64], launch[64];
  } header;
  const devclock_u32 zero = 0, one = 1;
  const char *error = devclock_check_buffer_(words, count, launch.layout);
  if (error) return error;
  if (!file) return "the dump's file is not open; check its folder and the result of fopen";
  if (!*(const char *)&one) return "a raw dump is little-endian, and this host is not";

  memset(&header, 0, sizeof header);
  for (const char *const *name = launch.span_names; name && *name; name++) {
    if (++header.name_count > DEVCLOCK_BAD_NAME_) return "a kernel has at most 8,191 span names; end the list with NULL";
    if (strlen(*name) > 1024) return "a span's name has at most 1,024 bytes";
    header.name_bytes += (devclock_u32)strlen(*name) + 1;
  }
  devclock_u32 padding = (4 - header.name_bytes % 4) % 4;
  memcpy(header.magic, "DCLKDUMP", sizeof header.magic);
  header.version = 1;
  header.clock_kind = device.clock_kind_;
  header.layout = launch.layout;
  header.name_bytes += padding;
  header.compute_units = device.compute_units;
  header.device_hz = device.hz_;
  header.cycle_hz = device.cycle_hz;
  header.before_ns = launch.before_ns;
  header.after_ns = launch.after_ns;
  devclock_copy_text_(header.device, device.name);
  devclock_copy_text_(header.launch, launch.name);

  int whole = fwrite(&header, sizeof header, 1, file) == 1;
  for (devclock_u32 i = 0; whole && i < header.name_count; i++)
    whole = fwrite(launch.span_names[i], strlen(launch.span_names[i]) + 1, 1, file) == 1;
  whole = whole && fwrite(&zero, 1, padding, file) == padding && fwrite(words, sizeof *words, count, file) == count;
  return whole && fflush(file) == 0 ? NULL : "the dump could not be written in full; errno says why";
}

#endif /* DEVCLOCK_HOSTED_ */
#endif /* DEVCLOCK_H */
