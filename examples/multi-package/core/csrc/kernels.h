#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Of the nvcc that compiled the kernels. */
int kernels_cuda_major(void);
/* Multiplies device memory in place, and gives a `cudaError_t`. */
int kernels_scale(float *values, size_t count, float factor);

#ifdef __cplusplus
}
#endif
