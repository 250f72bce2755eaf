/* A stand-in for libcuda. It runs no kernel, and aborts on a call that would harm a real program.
 * -DOLD leaves out all that came after CUDA 10.0, and -DTOO_OLD what came with it as well. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What a test sets. While `hold` is set, no launch finishes. */
int init_status, launch_status, fault, hold, device_count = 1, major = 9, own_context_id = 2;
/* What a test reads. */
int primary_references, allocations, events, modules, lookups, launches, shared_bytes, shared_limit = 48128;
void *launch_stream;
char *ptx;
_Thread_local int capture_mode;

#define PRIMARY ((void *)0x100)
#define OWN ((void *)0x200)
#define REFUSE(condition) \
    if (condition) fprintf(stderr, "%s was called while %s\n", __func__, #condition), abort()

typedef struct { int busy, capturing, destroyed; void *context; } Stream;
typedef struct { int busy; } Event;

static _Thread_local void *current;
static int captures, busy;

/* The real driver invalidates every capture on such a call, unless the thread's mode is relaxed. */
#define UNSAFE_IN_CAPTURE() REFUSE(!current); REFUSE(captures && capture_mode != 2)
/* The real driver waits for every kernel in such a call. */
#define WAITS() REFUSE(busy && hold)

int cuGetErrorName(int status, const char **text) {
    *text = status == 46    ? "CUDA_ERROR_DEVICE_UNAVAILABLE"
            : status == 218 ? "CUDA_ERROR_INVALID_PTX"
            : status == 226 ? "CUDA_ERROR_CONTAINED"
            : status == 810 ? "CUDA_ERROR_MPS_CLIENT_TERMINATED"
                            : NULL;
    return !*text;
}
int cuGetErrorString(int status, const char **text) {
    *text = status == 46 ? "busy or unavailable" : NULL;
    return !*text;
}

int cuInit(unsigned flags) { return init_status; }
int cuDriverGetVersion(int *version) { return *version = 12040, 0; }
int cuDeviceGetCount(int *count) { return *count = device_count, 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceGetName(char *name, int size, int device) { return snprintf(name, size, "Stand-in"), 0; }
int cuDeviceGetUuid(char *uuid, int device) { return memset(uuid, 1, 16), 0; }
int cuDeviceGetAttribute(int *value, int which, int device) {
    *value = which == 75 ? major : which == 76 ? 2 : which == 8 ? 49152 : which == 97 ? 101376 : 4;
    return 0;
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) { return *active = primary_references > 0, 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return *context = PRIMARY, primary_references++, 0; }
int cuDevicePrimaryCtxRelease(int device) { WAITS(); return primary_references--, 0; }
int cuCtxGetCurrent(void **context) { return *context = current, 0; }
int cuCtxSetCurrent(void *context) { REFUSE(context == OWN && !own_context_id); return current = context, 0; }
int cuCtxGetDevice(int *device) { return *device = device_count - 1, 0; }
int cuCtxSynchronize(void) { WAITS(); return 0; }

int cuModuleLoadDataEx(void **module, const char *text, unsigned count, int *options, void **values) {
    REFUSE(!current);
    if (!strstr(text, ".entry")) return snprintf(values[0], (size_t)values[1], "line 1: no kernel"), 218;
    return *module = ptx = strdup(text), modules++, 0;
}
int cuModuleUnload(void *module) { WAITS(); return modules--, 0; }
int cuModuleGetFunction(void **function, char *module, const char *name) {
    return lookups++, (*function = strstr(module, name)) ? 0 : 500;
}
/* Every kernel has 1,024 bytes of static shared memory. */
int cuFuncGetAttribute(int *value, int which, void *function) { return *value = which == 8 ? shared_limit : 1024, 0; }
int cuFuncSetAttribute(void *function, int which, int value) { REFUSE(which != 8); return shared_limit = value, 0; }
int cuLaunchKernel(void *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared, Stream *stream, void **parameters, void **extra) {
    REFUSE(stream->destroyed || stream->context != current);
    if (launch_status || shared > (unsigned)shared_limit) return launch_status ? launch_status : 1;
    if (!stream->capturing) busy = stream->busy = 1;
    return launches++, launch_stream = stream, shared_bytes = shared, 0;
}

int cuMemAlloc_v2(void **at, size_t size) { UNSAFE_IN_CAPTURE(); return *at = malloc(size), allocations++, 0; }
int cuMemFree_v2(void *at) { UNSAFE_IN_CAPTURE(); WAITS(); return free(at), allocations--, 0; }
int cuMemHostAlloc(void **at, size_t size, unsigned flags) { return cuMemAlloc_v2(at, size); }
int cuMemHostGetDevicePointer_v2(void **at, void *host, unsigned flags) { return *at = host, 0; }
int cuMemFreeHost(void *at) { return cuMemFree_v2(at); }
int cuMemcpyHtoDAsync_v2(void *to, void *from, size_t size, Stream *stream) { return memcpy(to, from, size), 0; }
int cuMemcpyDtoHAsync_v2(void *to, void *from, size_t size, Stream *stream) { return memcpy(to, from, size), 0; }

int cuStreamCreate(Stream **stream, unsigned flags) {
    *stream = calloc(1, sizeof(Stream));
    return (*stream)->context = current, 0;
}
int cuStreamDestroy_v2(Stream *stream) { return stream->destroyed = 1, 0; }
int cuStreamGetCtx(Stream *stream, void **context) { return *context = stream->context, 0; }
int cuStreamQuery(Stream *stream) {
    UNSAFE_IN_CAPTURE();
    REFUSE(stream->destroyed || stream->capturing);
    return fault ? fault : stream->busy && hold ? 600 : 0;
}
int cuStreamSynchronize(Stream *stream) { REFUSE(stream->busy && hold); return cuStreamQuery(stream); }
void begin_capture(Stream *stream) { stream->capturing = 1, captures++; }

int cuEventCreate(Event **event, unsigned flags) { return *event = calloc(1, sizeof(Event)), events++, 0; }
int cuEventDestroy_v2(Event *event) { return free(event), events--, 0; }
int cuEventRecord(Event *event, Stream *stream) {
    REFUSE(stream->destroyed || stream->capturing);
    return event->busy = stream->busy, 0;
}
int cuEventQuery(Event *event) { UNSAFE_IN_CAPTURE(); return fault ? fault : event->busy && hold ? 600 : 0; }
/* Only events on the launch's own stream lie either side of it. */
int cuEventElapsedTime(float *ms, Event *start, Event *end) { return *ms = 0.5f * (end->busy - start->busy), 0; }

#ifndef TOO_OLD
int cuStreamIsCapturing(Stream *stream, int *status) { return *status = stream->capturing, 0; }
#endif
#ifndef OLD
int cuThreadExchangeStreamCaptureMode(int *mode) {
    int former = capture_mode;
    return capture_mode = *mode, *mode = former, 0;
}
int cuDevicePrimaryCtxRelease_v2(int device) { return cuDevicePrimaryCtxRelease(device); }
int cuDeviceGetUuid_v2(char *uuid, int device) { return memset(uuid, 2 + device, 16), 0; }
int cuCtxGetId(void *context, unsigned long long *id) { return (*id = context == OWN ? own_context_id : 1) ? 0 : 709; }
int cuFuncGetParamInfo(void *function, size_t index, size_t *offset, size_t *size) { return *size = 8, index >= 2; }
#endif
