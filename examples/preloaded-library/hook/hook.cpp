#include "hook.h"

#include <cuda.h>
#include <dlfcn.h>

#include <mutex>

namespace {

std::mutex mutex;
std::vector<int64_t> sizes;

// RTLD_NEXT would miss a driver that a Python module brought in, since those load privately.
void *driver_function(const char *name) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    return driver ? dlsym(driver, name) : nullptr;
}

} // namespace

std::vector<int64_t> allocwatch::recorded_sizes() {
    const std::lock_guard lock(mutex);
    return sizes;
}

CUresult cuMemAlloc_v2(CUdeviceptr *pointer, size_t size) {
    static const auto original = (decltype(&cuMemAlloc_v2))driver_function("cuMemAlloc_v2");
    if (!original)
        return CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND;
    const CUresult result = original(pointer, size);
    if (result == CUDA_SUCCESS) {
        const std::lock_guard lock(mutex);
        sizes.push_back(size);
    }
    return result;
}
