/* What a build is for: Python, torch, GPU toolkits, compilers and architectures. It needs no
 * project. Each part is looked for at its first use and then kept, so asking again is free.
 *
 *     struct sdk sdk = {.arena = a, .asked.python = flag};
 *     TRY(target_resolve(&sdk, &uses, true));
 *     TRY(usage_resolve(&sdk, &uses, &usage));         to compile by itself, or
 *     TRY(target_export(&sdk, NULL, &command.env));    to let another program compile
 */
#ifndef WARPWHEEL_TOOLCHAIN_SDK_H
#define WARPWHEEL_TOOLCHAIN_SDK_H

#include "base/str.h"
#include "format/version.h"

/* In the order of `backend_names`. */
enum backend {
    BACKEND_CUDA,
    BACKEND_ROCM,
    BACKEND_METAL,
    BACKEND_ASCEND,
    BACKEND_NONE,
    BACKEND_COUNT,
};

/* Zero it, set `arena` and whatever else is known, and do not change those fields later. */
struct sdk {
    struct arena *arena; /* owns all results and errors */

    struct {
        const char
            *python; /* a program; NULL for the active environment's, else the one on `PATH` */
        const char *torch; /* a version, which the one that is found must have */
        const char *cuda;  /* a version or a root; NULL to search */
        const char *arch;  /* beats the variables */
    } asked;               /* by flags or config settings */
    /* `asked.python` runs a PEP 517 hook: if it is isolated, look for the environment behind it. */
    bool in_build_hook;
    const char *file_arch; /* from pyproject.toml: the variables beat it */
    /* The output is a program or a plain library, so only `torch:python` brings Python. */
    bool without_python;
    const struct libtorch_search *libtorch_search; /* NULL to take torch from Python */
    const char *manylinux; /* "2.28": the compilers come from the store, and build for that glibc */
    bool offline;          /* `--offline`: what would be fetched is an error that says so */
    bool never_fetch;      /* the caller has no downloads, so errors do not speak of them */

    /* Set by `target_resolve`, and NULL unless the build uses them. */
    const struct python *python;
    const struct torch *torch;
    const struct cuda *cuda;
    const struct compiler *host_compiler; /* nvcc's */
    const struct arch_list *archs;

    /* Set by `target_choose_vendors`. */
    const char *libtorch;              /* the root that `libtorch_search` led to, or NULL */
    bool match_torch;                  /* the toolkit must suit torch's */
    const char *ranges[BACKEND_COUNT]; /* see format/version.h */
    bool backends_chosen;
    bool enabled[BACKEND_COUNT];

    struct sdk_found *found; /* private */
};

#endif
