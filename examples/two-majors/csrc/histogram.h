#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { HISTOGRAM_BINS = 256 };

/* Of the nvcc that compiled the kernel. */
int histogram_cuda_major(void);
/* 0 on a machine without a GPU or a driver. */
int histogram_device_count(void);
/* Counts each value among `size` bytes. Gives NULL, or CUDA's words for what failed. */
const char *histogram_run(const void *bytes, size_t size, unsigned long long *counts);

#ifdef __cplusplus
}
#endif
