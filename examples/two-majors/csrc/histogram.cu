#include "histogram.h"

__global__ void histogram_kernel(const unsigned char *bytes, size_t size,
                                 unsigned long long *counts) {
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < size; i += gridDim.x * blockDim.x)
        atomicAdd(&counts[bytes[i]], 1);
}

int histogram_cuda_major(void) {
    return __CUDACC_VER_MAJOR__;
}

int histogram_device_count(void) {
    int devices;
    return cudaGetDeviceCount(&devices) ? 0 : devices;
}

const char *histogram_run(const void *bytes, size_t size, unsigned long long *counts) {
    // One allocation: the counts, then the bytes.
    constexpr size_t counts_size = HISTOGRAM_BINS * sizeof *counts;
    unsigned long long *device = nullptr;
    cudaError_t status = cudaMalloc(&device, counts_size + size);
    if (status)
        return cudaGetErrorString(status);
    auto *device_bytes = reinterpret_cast<unsigned char *>(device + HISTOGRAM_BINS);
    status = cudaMemset(device, 0, counts_size);
    if (!status)
        status = cudaMemcpy(device_bytes, bytes, size, cudaMemcpyHostToDevice);
    if (!status) {
        histogram_kernel<<<128, 256>>>(device_bytes, size, device);
        status = cudaGetLastError();
    }
    if (!status)
        status = cudaMemcpy(counts, device, counts_size, cudaMemcpyDeviceToHost);
    cudaFree(device);
    return status ? cudaGetErrorString(status) : nullptr;
}
