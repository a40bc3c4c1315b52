/* Which builds of PyTorch are published. A table: nothing here touches the network or the disk. */
#ifndef WARPWHEEL_TOOLCHAIN_TORCH_BUILDS_H
#define WARPWHEEL_TOOLCHAIN_TORCH_BUILDS_H

#include "base/str.h"

/* What is NULL is not judged. */
struct torch_target {
    const char *torch;   /* "2.11" or "2.11.0" */
    const char *python;  /* "3.12" or "3.14t"; a program's name is not judged */
    const char *backend; /* "cuda", "rocm" or "none"; NULL means "cuda" if `cuda` is set */
    const char *cuda;    /* "12" or "12.9"; a toolkit's root is not judged */
    const char *rocm;    /* "7.1" */
    const char *system;  /* as `os_name`; NULL for this machine's */
    const char *machine; /* as `os_machine`; NULL for this machine's */
};

enum torch_verdict {
    TORCH_PUBLISHED,
    TORCH_UNKNOWN,     /* outside the table: keep the cell, and show `reason` as a note */
    TORCH_OTHER_MINOR, /* only for another minor of that CUDA: a matrix leaves the cell out */
    TORCH_UNPUBLISHED, /* leave the cell out */
};

struct torch_build {
    enum torch_verdict verdict;
    /* Unless published: "torch 2.8 is published for CUDA 12.6, 12.8 and 12.9, not 13.0". */
    const char *reason;
    /* "cu130", "rocm7.1" or "cpu", the nearest one for TORCH_OTHER_MINOR. NULL if the target leaves
     * it open or it cannot be told. */
    const char *variant;
    bool on_pypi; /* a plain `pip install torch` gives this build */
};

struct torch_build torch_build_for(struct arena *a, const struct torch_target *target);

/* The releases in the table, such as "2.11", newest first. */
struct strlist torch_known_releases(struct arena *a);

#endif
