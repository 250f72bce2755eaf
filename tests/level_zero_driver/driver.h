/* A Level Zero driver for tests. It runs kernels on Intel's OpenCL CPU runtime, simulates the timers
 * of the profile that DEVCLOCK_TEST_PROFILE names, and counts handles. tests/suite builds it. */
#pragma once
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <level_zero/ze_ddi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INTEL = 0x8086 };
enum age { CURRENT, ANSWERS_IN_NS, REFUSES_1_2 };
enum fault { SOUND, NO_DEVICE, LOST, BUILD_FAILS, HANGS };

struct profile {
    const char *name;
    uint32_t vendor;
    uint64_t hz;
    uint32_t global_bits, kernel_bits;
    uint64_t first_tick;
    enum age age;
    enum fault fault;
};

enum kind { CONTEXT, MEMORY, MODULE, BUILD_LOG, KERNEL, POOL, EVENT, LIST };

/* What every handle points at. */
struct object {
    enum kind kind;
    struct object *parent, *next;
    void *inner;       /* the OpenCL object, the allocation, or the log's text */
    size_t size;       /* of an allocation */
    cl_event last_use; /* the newest command that needs this object */
    /* A kernel */
    size_t group[3];
    void *buffers[64];
    /* An event: the host's time just before its command was queued */
    uint64_t queued_ns;
    /* A list: whether a barrier follows its newest command */
    bool fenced;
};

extern const struct profile *profile;
extern cl_context opencl;
extern cl_device_id processor;

uint64_t now_ns(void);
/* The timer at a host time, with rubbish above its valid bits, as real drivers leave. */
uint64_t ticks_at(uint64_t ns, uint32_t bits);

struct object *create(enum kind kind, void *parent, void *inner);
/* Takes the object off the books, and complains if it has children or a command is using it. */
void retire(struct object *object);
struct object *allocation_at(const void *address);
void mark_used(struct object *object, cl_event command);
bool is_running(cl_event command);
void complain(const char *what);
bool fails_now(void);

#define MAY_FAIL() \
    if (fails_now()) return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY
#define TABLE(name, type) \
    ZE_DLLEXPORT ze_result_t zeGet##name##ProcAddrTable(ze_api_version_t version, ze_##type##_dditable_t *table)
