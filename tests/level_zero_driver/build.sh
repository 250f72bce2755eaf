#!/usr/bin/env bash
# build.sh OPENCL OUT: compiles the test driver against the conda prefix OPENCL into OUT/driver.so.
set -euo pipefail
opencl=$1 out=$2

# The loader wants every table in its headers. Those that the driver leaves empty get a stand-in.
echo '#include <level_zero/ze_ddi.h>
#include <level_zero/zes_ddi.h>
#include <level_zero/zet_ddi.h>' | cc -E - | grep -oE '\bze[a-z]?Get[A-Za-z]*ProcAddrTable\b' | sort -u |
    sed 's/.*/__attribute__((weak, visibility("default"))) int &(void) { return 0; }/' >"$out/tables.c"

cc -shared -fPIC -O1 -Wall -Werror -fvisibility=hidden -pthread -I"$opencl/include" \
    "$(dirname "$0")"/*.c "$out/tables.c" -o "$out/driver.so" \
    -L"$opencl/lib" -lOpenCL -Wl,-rpath,"$opencl/lib" -Wl,-z,nodelete
