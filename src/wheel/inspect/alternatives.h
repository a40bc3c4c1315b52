/* Binaries of which a package loads the one that fits the machine: `libx_cuda129.so` beside
 * `libx_cuda130.so` and `libx_rocm70.so`, or `sm90/ops.so` beside `sm100/ops.so`. */
#ifndef WARPWHEEL_WHEEL_INSPECT_ALTERNATIVES_H
#define WARPWHEEL_WHEEL_INSPECT_ALTERNATIVES_H

#include "wheel/inspect/survey.h"

/* Sets each binary's `family`. */
void alternatives_assign(struct arena *a, struct survey *survey);
bool binary_is_alternative(const struct surveyed_binary *binary,
                           const struct surveyed_binary *other);

#endif
