/* Is a wheel valid, and will it run? Judged from its bytes; none of its code is run. */
#ifndef WARPWHEEL_WHEEL_CHECK_CHECK_H
#define WARPWHEEL_WHEEL_CHECK_CHECK_H

#include "project/project.h"
#include "toolchain/python.h"

enum severity {
    SEVERITY_NOTE,    /* worth knowing; never fails */
    SEVERITY_WARNING, /* fails with `strict` */
    SEVERITY_ERROR,
};

struct finding {
    const char *code; /* stable: `record-hash` */
    enum severity severity;
    const char *file; /* the member that it is about, or NULL */
    const char *cause, *fix;
};

/* Where a build has just run, which is where its symbols are resolved. */
struct check_build {
    const struct python *python;
    struct strlist library_dirs;
    const char *work_dir; /* whose object files help to explain a fault */
};

/* Zeroed, it asks only whether the wheel is valid. */
struct check_options {
    struct strlist gpus;   /* `9.0`, `H100`, `gfx942` */
    const char *driver;    /* `550` or `550.54.14` */
    const char *glibc;     /* `2.28` */
    const char *python;    /* an interpreter whose environment must satisfy the binaries */
    struct strlist ignore; /* codes to silence */
    bool pypi, strict;
    const struct repair_settings *repair; /* of the wheel's project, or NULL */
    const struct check_build *build;      /* or NULL */
};

struct check_verdict {
    const char *gpu;    /* "9.0" */
    const char *runs;   /* "native", "jit", "partly" or "no" */
    const char *driver; /* the oldest that will do, or NULL */
    const char *text;   /* "runs natively on 9.0 (H100, H200)" */
};

struct check_verdicts {
    VEC_FIELDS(struct check_verdict);
};

/* What holds for a merged wheel once this CUDA major is selected. */
struct check_variant {
    unsigned cuda_major;
    const char *runs_on;
    struct check_verdicts verdicts;
};

struct check_result {
    const char *path;
    VEC(struct finding) findings;
    size_t errors, warnings, silenced;
    bool failed;
    struct check_verdicts verdicts; /* one for each of `gpus`, if the wheel has GPU code */
    const char *runs_on; /* one line: system, Python, GPUs and driver; NULL if unreadable */
    VEC(struct check_variant) variants;
};

/* Faults of the wheel are findings; an error means that it could not be judged. */
struct error *check_wheel(struct arena *a, const char *path, const struct check_options *options,
                          struct check_result *out);

/* For `build`: checks the wheel, reports its warnings and then the line on where it runs, and
 * gives an error that lists the faults, if there are any. `options` may be NULL. */
struct error *check_built_wheel(struct arena *a, const char *path,
                                const struct check_options *options);

/* What a build has made for a front end or in place, before it is packed or placed. */
struct built_tree {
    const struct project *project;
    const struct settings *settings;
    struct strlist paths, names; /* each file, and its place in a wheel */
};
/* Checks only the symbols. `options` has `build`. */
struct error *check_built_tree(struct arena *a, const struct built_tree *tree,
                               const struct check_options *options);

#endif
