#include "../backend.h"

static __global__ void do_nothing() {
}

// Counts only the devices that can run this build's code.
static const Backend backend("cuda", [] {
    int present = 0, usable = 0;
    if (cudaGetDeviceCount(&present) != cudaSuccess)
        return 0;
    for (int device = 0; device < present; device++) {
        cudaSetDevice(device);
        do_nothing<<<1, 1>>>();
        usable += cudaGetLastError() == cudaSuccess && cudaDeviceSynchronize() == cudaSuccess;
    }
    return usable;
});
