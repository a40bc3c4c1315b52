/* Which GPUs and drivers a whole wheel reaches. */
#ifndef WARPWHEEL_WHEEL_INSPECT_REACH_H
#define WARPWHEEL_WHEEL_INSPECT_REACH_H

#include "format/gpu_rules.h"
#include "wheel/inspect/survey.h"

struct gpu_reach {
    struct gpu gpu;
    enum gpu_fit fit;
    struct gpu_verdict verdict;
    const struct surveyed_binary *lacking; /* the first with code that does not run, or NULL */
    /* A wheel may hold the same binaries for several CUDA majors, of which one is loaded. This is
     * the major that was judged, or 0 for an ordinary wheel. */
    unsigned variant;
    struct map
        chosen; /* from each family to the `struct surveyed_binary` that suits the GPU best */
};
struct gpu_reach_list {
    VEC_FIELDS(struct gpu_reach);
};

/* `driver` may be NULL; it only helps to choose among variants and alternatives. */
struct gpu_reach reach_of(struct arena *a, const struct survey *survey, const struct gpu *gpu,
                          const char *driver);
/* Whether the binary is loaded there, or another variant or alternative is. */
bool reach_loads(const struct gpu_reach *reach, const struct surveyed_binary *binary);
/* The share of one binary that is loaded. */
struct gpu_verdict reach_of_binary(struct arena *a, const struct surveyed_binary *binary,
                                   const struct gpu *gpu);
/* A row for each GPU in common use, and for each that the code names; none without device code. */
struct gpu_reach_list reach_table(struct arena *a, const struct survey *survey);
/* The oldest driver under which it runs on any GPU at all. */
struct driver_need reach_lowest_driver(struct arena *a, const struct survey *survey,
                                       const struct gpu_reach_list *table);

/* NVIDIA's libraries, and loose cubins, hold kernels for one GPU each and choose among them. */
bool binary_picks_kernels(const struct surveyed_binary *binary);
bool binary_has_gpu_code(const struct binary_facts *facts);
/* The GPU that a target was compiled for. */
struct gpu gpu_of_target(const struct gpu_target *target);
const char *gpu_fit_name(enum gpu_fit fit); /* "native", "jit", "partly", "no" */
/* "sm_80, sm_90, compute_90" */
const char *binary_targets_text(struct arena *a, const struct binary_facts *facts);

/* "Python 3.12 on x86_64 Linux with glibc 2.28+; GPUs 8.0-9.0 natively, ...; driver 580+" */
const char *reach_summary(struct arena *a, const struct survey *survey);
/* Its part on GPUs and the driver. */
const char *reach_gpu_summary(struct arena *a, const struct survey *survey);
/* Two parts of that: "Python 3.10+" or "any Python", and "x86_64 Linux, glibc 2.28+". */
const char *reach_python_text(struct arena *a, const struct wheel_name *name);
const char *reach_system_text(struct arena *a, const struct survey *survey);

#endif
