/* The last step of `warpwheel build`, for a wheel from any backend. */
#ifndef WARPWHEEL_WHEEL_FINISH_H
#define WARPWHEEL_WHEEL_FINISH_H

#include "wheel/check/check.h"
#include "wheel/repair.h"

/* Repairs, pins and checks the wheel at `path`, which is left alone, and reports the findings and
 * a last line on where the wheel runs. A wheel with an error does not reach `out_dir`, which is
 * required. */
struct error *wheel_finish(struct arena *a, const char *path, const struct repair_options *options,
                           const struct check_options *check, struct repair_result *result);

#endif
