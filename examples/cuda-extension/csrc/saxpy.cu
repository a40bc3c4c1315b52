#include "saxpy.h"

#include <cuda_runtime.h>

#define TRY(call)                              \
    do {                                       \
        cudaError_t status = (call);           \
        if (status != cudaSuccess)             \
            return cudaGetErrorString(status); \
    } while (0)

namespace {

constexpr unsigned kThreads = 256;

__global__ void saxpy_kernel(float a, const float *x, float *y, size_t count) {
    size_t i = size_t(blockIdx.x) * kThreads + threadIdx.x;
    if (i < count)
        y[i] = a * x[i] + y[i];
}

struct DeviceArray {
    float *data = nullptr;
    ~DeviceArray() {
        cudaFree(data);
    }
};

} // namespace

int saxpy_device_count(void) {
    int count = 0;
    return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

const char *saxpy_run(float a, const float *x, float *y, size_t count) {
    if (count == 0)
        return nullptr;
    const size_t bytes = count * sizeof(float);
    DeviceArray device_x, device_y;
    TRY(cudaMalloc(&device_x.data, bytes));
    TRY(cudaMalloc(&device_y.data, bytes));
    TRY(cudaMemcpy(device_x.data, x, bytes, cudaMemcpyHostToDevice));
    TRY(cudaMemcpy(device_y.data, y, bytes, cudaMemcpyHostToDevice));

    const unsigned blocks = (count + kThreads - 1) / kThreads;
    saxpy_kernel<<<blocks, kThreads>>>(a, device_x.data, device_y.data, count);
    TRY(cudaGetLastError());
    TRY(cudaMemcpy(y, device_y.data, bytes, cudaMemcpyDeviceToHost));
    return nullptr;
}
