/* CUDA sources for a ROCm torch, translated by torch's own hipify. The project is never written. */
#ifndef WARPWHEEL_TOOLCHAIN_HIPIFY_H
#define WARPWHEEL_TOOLCHAIN_HIPIFY_H

#include "toolchain/sdk.h"

struct hipify_job {
    const char *project_dir;
    const char *out_dir; /* in the build folder; one for each extension */
    /* Absolute, or relative to the project. Replaced by absolute paths, in the same order: `.cu`
     * files become `.hip` files, and what lies outside the project stays as it is. */
    struct strlist sources, include_dirs;
};

/* Does nothing, quickly, if no input changed; rewrites only the outputs that differ. */
struct error *hipify_run(struct sdk *sdk, struct hipify_job *job);

#endif
