/* What each source calls the platforms and the parts of a CUDA toolkit. */
#ifndef WARPWHEEL_TOOLCHAIN_STORE_CATALOG_H
#define WARPWHEEL_TOOLCHAIN_STORE_CATALOG_H

#include "base/error.h"
#include "base/str.h"

struct store_platform {
    const char *name, *alias;
    const char *system, *machine; /* as `os_name` and `os_machine` */
    const char *conda;            /* NULL where there is no CUDA */
    const char *uv;
    const char *wheel_tags; /* separated by spaces */
};

const struct store_platform *store_host_platform(void);
/* A NULL name gives this machine's. */
struct error *store_platform_named(struct arena *a, const char *name,
                                   const struct store_platform **out);

struct cuda_part {
    const char *name;
    const char *nvidia;  /* its keys in NVIDIA's manifests, separated by spaces */
    const char *conda;   /* packages, separated by spaces */
    const char *pypi;    /* an extra of `cuda-toolkit`, or a package if it starts with `nvidia-` */
    const char *witness; /* a pattern for a file that shows it arrived */
    const char *needs;   /* other parts, separated by spaces; may be NULL */
    unsigned since;      /* the first release that has it, as 1204; 0 for all */
    bool linux_only;
    bool basic;        /* in every toolkit */
    bool headers_only; /* its libraries are left out */
};

struct cuda_parts {
    VEC_FIELDS(const struct cuda_part *);
};

/* Turns what a user asked for into the names of parts: the basic ones, those named, and all that
 * they need. An unknown name is a usage error. */
struct error *cuda_parts_expand(struct arena *a, const struct strlist *names, struct strlist *out);
/* The parts in `wanted`, an expanded list, that `present` does not cover. */
struct cuda_parts cuda_parts_missing(struct arena *a, const struct strlist *wanted,
                                     const struct strlist *present);

#endif
