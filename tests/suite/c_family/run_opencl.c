/* run_opencl OPTIONS FILE */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

#include "file.h"

int main(int argc, char **argv) {
  const char *source =
      "#include \"replay.h\"\n"
      "kernel void cases(global uint *file) {\n"
      "  local uint stage[STAGE_WORDS];\n"
      "  replay(file, get_global_id(0), stage);\n"
      "}\n"
      "kernel void lanes(global uint *file) {\n"
      "  note_lanes(file, devclock_lane_per_thread(), devclock_lane_per_warp(), devclock_lane_per_block());\n"
      "}";
  size_t size = load(argv[argc - 1]), count = file_words[0], one = 1, all[] = {10, 12, 4}, group[] = {5, 4, 2};
  cl_platform_id platform;
  cl_device_id device;
  MUST(!clGetPlatformIDs(1, &platform, NULL) && !clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  if (clBuildProgram(program, 1, &device, argv[1], NULL, NULL)) {
    static char log[1 << 16];
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
    fputs(log, stderr);
    return 1;
  }
  cl_mem file = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, file_words, NULL);
  cl_kernel cases = clCreateKernel(program, "cases", NULL), lanes = clCreateKernel(program, "lanes", NULL);
  MUST(!clSetKernelArg(cases, 0, sizeof file, &file) && !clSetKernelArg(lanes, 0, sizeof file, &file));
  MUST(!clEnqueueNDRangeKernel(queue, cases, 1, NULL, &count, &one, 0, NULL, NULL));
  MUST(!clEnqueueNDRangeKernel(queue, lanes, 3, NULL, all, group, 0, NULL, NULL));
  MUST(!clEnqueueReadBuffer(queue, file, CL_TRUE, 0, size, file_words, 0, NULL, NULL));
  return save(argv[argc - 1], size);
}
