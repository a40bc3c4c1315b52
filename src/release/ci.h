/* A matrix as a script for a scheduler. The groups are built apart, each with `build --group`, and
 * `build --cells-from` then merges, checks and tests what they made. */
#ifndef WARPWHEEL_RELEASE_CI_H
#define WARPWHEEL_RELEASE_CI_H

#include "release/matrix/plan.h"

/* What flags say, which beats the table. */
struct github_options {
    const char *install_from;
    bool publish, no_upload;
};

/* Neither text ends with a newline. */
struct error *ci_github_workflow(struct arena *a, const struct matrix_request *request,
                                 const struct matrix_plans *plans,
                                 const struct github_options *options, const char **out);
/* For this machine's platform, unless `plans` has only another. */
struct error *ci_slurm_script(struct arena *a, const struct matrix_request *request,
                              const struct matrix_plans *plans, const char **out);

#endif
