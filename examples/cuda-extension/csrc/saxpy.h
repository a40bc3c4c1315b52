#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* 0 on a machine without a GPU or a driver. */
int saxpy_device_count(void);
/* y = a * x + y, for arrays in host memory. Gives NULL, or CUDA's words for what failed. */
const char *saxpy_run(float a, const float *x, float *y, size_t count);

#ifdef __cplusplus
}
#endif
