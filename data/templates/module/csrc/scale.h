#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Where `scale` does its work: "cpu" or "cuda". */
const char *scale_device(void);
/* Multiplies the values in place. Gives NULL, or what went wrong. */
const char *scale(double *values, size_t count, double factor);

#ifdef __cplusplus
}
#endif
