#include "scale.h"

#include <cuda_runtime.h>

__global__ void scale_kernel(double *values, size_t count, double factor) {
    size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (i < count)
        values[i] *= factor;
}

static bool has_gpu() {
    int count = 0;
    return cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
}

static cudaError_t scale_on_gpu(double *values, size_t count, double factor) {
    constexpr unsigned threads = 256;
    size_t bytes = count * sizeof(double);
    double *copy = nullptr;
    cudaError_t status = cudaMalloc(&copy, bytes);
    if (status == cudaSuccess)
        status = cudaMemcpy(copy, values, bytes, cudaMemcpyHostToDevice);
    if (status == cudaSuccess) {
        scale_kernel<<<(count + threads - 1) / threads, threads>>>(copy, count, factor);
        status = cudaGetLastError();
    }
    if (status == cudaSuccess)
        status = cudaMemcpy(values, copy, bytes, cudaMemcpyDeviceToHost);
    cudaFree(copy);
    return status;
}

const char *scale_device() {
    return has_gpu() ? "cuda" : "cpu";
}

const char *scale(double *values, size_t count, double factor) {
    if (count > 0 && has_gpu()) {
        cudaError_t status = scale_on_gpu(values, count, factor);
        return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
    }
    for (size_t i = 0; i < count; i++)
        values[i] *= factor;
    return nullptr;
}
