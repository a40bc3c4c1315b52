#include "kernels.h"

constexpr unsigned kThreads = 256;

__global__ void scale_kernel(float *values, size_t count, float factor) {
    size_t i = size_t(blockIdx.x) * kThreads + threadIdx.x;
    if (i < count)
        values[i] *= factor;
}

int kernels_cuda_major(void) {
    return __CUDACC_VER_MAJOR__;
}

int kernels_scale(float *values, size_t count, float factor) {
    if (count == 0)
        return cudaSuccess;
    scale_kernel<<<(count + kThreads - 1) / kThreads, kThreads>>>(values, count, factor);
    cudaError_t launched = cudaGetLastError();
    return launched != cudaSuccess ? launched : cudaDeviceSynchronize();
}
