#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>

#include "../backend.h"

static const Backend backend("rocm", [] {
    int count = 0;
    return hipGetDeviceCount(&count) == hipSuccess ? count : 0;
});
