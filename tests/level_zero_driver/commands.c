/* Immediate command lists and events. */
#include "driver.h"
#include <stdatomic.h>
#include <unistd.h>

static atomic_bool hung, lost;

/* For tests: what a GPU's watchdog does to a kernel that never ends. */
ZE_DLLEXPORT int devclock_test_reset_device(int unused) {
    lost = true;
    hung = false;
    return 0;
}

static bool is_executing(cl_event command) {
    cl_int status = CL_COMPLETE;
    clGetEventInfo(command, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    return status > CL_COMPLETE;
}

bool is_running(cl_event command) { return command && (hung || is_executing(command)); }

static ze_result_t create_list(ze_context_handle_t context, ze_device_handle_t device,
                               const ze_command_queue_desc_t *desc, ze_command_list_handle_t *made) {
    MAY_FAIL();
    if (desc->ordinal != 1) complain("the queue group cannot run kernels");
    cl_queue_properties timed[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    *made = (void *)create(LIST, context, clCreateCommandQueueWithProperties(opencl, processor, timed, NULL));
    return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_list(ze_command_list_handle_t list) {
    retire((void *)list);
    clReleaseCommandQueue(((struct object *)list)->inner);
    free(list);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t append_barrier(ze_command_list_handle_t list, ze_event_handle_t signal, uint32_t count,
                                  ze_event_handle_t *waits) {
    MAY_FAIL();
    ((struct object *)list)->fenced = true;
    return ZE_RESULT_SUCCESS;
}

/* OpenCL's queue keeps order by itself. A real list does not, so ask for the barrier all the same. */
static void begin_command(struct object *list, struct object *event) {
    if (is_running(list->last_use) && !list->fenced) complain("two commands may overlap");
    if (event->last_use) complain("an event was used again without a reset");
    list->fenced = false;
    event->queued_ns = now_ns();
}

static ze_result_t end_command(struct object *list, struct object *event, cl_event command) {
    mark_used(list, command);
    mark_used(event, command);
    clFlush(list->inner);
    /* A faulty profile only pretends, so the real command must not outlive what it uses. */
    if (profile->fault != SOUND) clFinish(list->inner);
    clReleaseEvent(command);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t append_copy(ze_command_list_handle_t handle, void *to, const void *from, size_t size,
                               ze_event_handle_t signal, uint32_t count, ze_event_handle_t *waits) {
    MAY_FAIL();
    if (lost) return ZE_RESULT_ERROR_DEVICE_LOST;
    struct object *list = (void *)handle, *target = allocation_at(to), *source = allocation_at(from);
    if (!target || !source || size > target->size || size > source->size) return ZE_RESULT_ERROR_INVALID_SIZE;
    cl_event command;
    begin_command(list, (void *)signal);
    if (clEnqueueSVMMemcpy(list->inner, CL_FALSE, to, from, size, 0, NULL, &command)) return ZE_RESULT_ERROR_UNKNOWN;
    mark_used(target, command);
    mark_used(source, command);
    return end_command(list, (void *)signal, command);
}

static ze_result_t append_launch(ze_command_list_handle_t handle, ze_kernel_handle_t program, const ze_group_count_t *groups,
                                 ze_event_handle_t signal, uint32_t count, ze_event_handle_t *waits) {
    MAY_FAIL();
    if (lost) return ZE_RESULT_ERROR_DEVICE_LOST;
    struct object *list = (void *)handle, *kernel = (void *)program;
    size_t *group = kernel->group;
    size_t threads[] = {group[0] * groups->groupCountX, group[1] * groups->groupCountY, group[2] * groups->groupCountZ};
    cl_event command;
    begin_command(list, (void *)signal);
    if (clEnqueueNDRangeKernel(list->inner, kernel->inner, 3, NULL, threads, group, 0, NULL, &command))
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    mark_used(kernel, command);
    for (int i = 0; i < 64; i++)
        if (kernel->buffers[i]) mark_used(allocation_at(kernel->buffers[i]), command);
    if (profile->fault == LOST) lost = true;
    if (profile->fault == HANGS) hung = true;
    return end_command(list, (void *)signal, command);
}

static ze_result_t create_pool(ze_context_handle_t context, const ze_event_pool_desc_t *desc, uint32_t count,
                               ze_device_handle_t *devices, ze_event_pool_handle_t *made) {
    MAY_FAIL();
    ze_event_pool_flags_t needed = ZE_EVENT_POOL_FLAG_HOST_VISIBLE | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP;
    if ((desc->flags & needed) != needed) complain("the host cannot see the pool's timestamps");
    *made = (void *)create(POOL, context, NULL);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_pool(ze_event_pool_handle_t pool) {
    retire((void *)pool);
    free(pool);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t create_event(ze_event_pool_handle_t pool, const ze_event_desc_t *desc, ze_event_handle_t *made) {
    MAY_FAIL();
    if (!(desc->signal & ZE_EVENT_SCOPE_FLAG_HOST)) complain("the event would not flush memory to the host");
    *made = (void *)create(EVENT, pool, NULL);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_event(ze_event_handle_t event) {
    retire((void *)event);
    free(event);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t reset_event(ze_event_handle_t handle) {
    MAY_FAIL();
    struct object *event = (void *)handle;
    if (is_running(event->last_use)) complain("an event was reset before its command ended");
    mark_used(event, NULL);
    return ZE_RESULT_SUCCESS;
}

/* A hung device times out at once, to keep the tests short. */
static ze_result_t wait_for_event(ze_event_handle_t handle, uint64_t limit) {
    struct object *event = (void *)handle;
    if (limit == UINT64_MAX) complain("a wait has no limit");
    if (hung || !event->last_use) return ZE_RESULT_NOT_READY;
    if (lost) return ZE_RESULT_ERROR_DEVICE_LOST;
    for (uint64_t began = now_ns(); is_executing(event->last_use); usleep(20))
        if (now_ns() - began >= limit) return ZE_RESULT_NOT_READY;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t kernel_timestamp(ze_event_handle_t handle, ze_kernel_timestamp_result_t *result) {
    MAY_FAIL();
    struct object *event = (void *)handle;
    cl_profiling_info moments[] = {CL_PROFILING_COMMAND_QUEUED, CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END};
    cl_ulong ns[3];
    for (int i = 0; i < 3; i++)
        if (clGetEventProfilingInfo(event->last_use, moments[i], sizeof *ns, &ns[i], NULL)) return ZE_RESULT_NOT_READY;
    result->global.kernelStart = ticks_at(event->queued_ns + (ns[1] - ns[0]), profile->kernel_bits);
    result->global.kernelEnd = ticks_at(event->queued_ns + (ns[2] - ns[0]), profile->kernel_bits);
    /* The context's timer has an epoch of its own. */
    result->context = (ze_kernel_timestamp_data_t){0, result->global.kernelEnd - result->global.kernelStart};
    return ZE_RESULT_SUCCESS;
}

TABLE(CommandList, command_list) {
    table->pfnCreateImmediate = create_list;
    table->pfnDestroy = destroy_list;
    table->pfnAppendBarrier = append_barrier;
    table->pfnAppendMemoryCopy = append_copy;
    table->pfnAppendLaunchKernel = append_launch;
    return ZE_RESULT_SUCCESS;
}

TABLE(EventPool, event_pool) {
    table->pfnCreate = create_pool;
    table->pfnDestroy = destroy_pool;
    return ZE_RESULT_SUCCESS;
}

TABLE(Event, event) {
    table->pfnCreate = create_event;
    table->pfnDestroy = destroy_event;
    table->pfnHostReset = reset_event;
    table->pfnHostSynchronize = wait_for_event;
    table->pfnQueryKernelTimestamp = kernel_timestamp;
    return ZE_RESULT_SUCCESS;
}
