/* The last step of `warpwheel build`, for a wheel from any backend. */
#ifndef WARPWHEEL_WHEEL_FINISH_H
#define WARPWHEEL_WHEEL_FINISH_H

#include "wheel/repair.h"

struct finish_options {
    struct repair_options repair; /* `out_dir` is required */
    struct strlist ignore;        /* codes of findings that are not reported */
};

/* Repairs, pins and checks the wheel at `path`, which is left alone, and reports the findings and
 * a last line on where the wheel runs. A wheel with an error does not reach `out_dir`. */
struct error *wheel_finish(struct arena *a, const char *path, const struct finish_options *options,
                           struct repair_result *result);

#endif
