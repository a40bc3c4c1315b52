/* One search for what a build needs. Each thing is looked for at its first use and then kept, so
 * asking again is free. What a child process told us is also remembered between runs.
 *
 *     struct sdk sdk = {.arena = a, .python = flag};
 *     TRY(sdk_expect(&sdk, &uses));                toolchain/usage.h, for every extension
 *     TRY(backends_choose(&sdk, &request));        toolchain/backend.h
 *     TRY(usage_resolve(&sdk, &uses, &usage));
 *     TRY(toolchain_command(&sdk, language, &argv));   toolchain/toolchain.h
 *     usage_compile_args(a, &usage, language, &argv);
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

enum torch_source {
    TORCH_FROM_PYTHON,   /* the interpreter's environment */
    TORCH_FROM_LIBTORCH, /* the folder in `libtorch` */
};

/* Zero it, set `arena` and whatever else is known, and do not change those fields later. */
struct sdk {
    struct arena *arena; /* owns all results and errors */

    const char *python; /* a program; NULL for the active environment's, else the one on `PATH` */
    /* `python` runs a PEP 517 hook: if it is isolated, look for the environment behind it. */
    bool in_build_hook;
    const char *cuda;      /* `--cuda`: a version or a root; NULL to search */
    const char *arch;      /* from a flag or config settings: beats the variables */
    const char *file_arch; /* from pyproject.toml: the variables beat it */
    /* The output is a program or a plain library, so only `torch:python` brings Python. */
    bool without_python;
    enum torch_source torch_source;
    const char *libtorch;  /* a root, with `TORCH_FROM_LIBTORCH` */
    const char *manylinux; /* "2.28": the compilers come from the store, and build for that glibc */
    bool offline;          /* `--offline`: what would be fetched is an error that says so */
    bool never_fetch;      /* the caller has no downloads, so errors do not speak of them */

    /* Set by `sdk_expect` and `backends_choose`; a caller that uses neither may set them. */
    bool match_torch;                  /* the toolkit must suit torch's */
    const char *ranges[BACKEND_COUNT]; /* see format/version.h */
    bool backends_chosen;
    bool enabled[BACKEND_COUNT];

    struct sdk_found *found; /* private */
};

#endif
