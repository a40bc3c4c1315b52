/* What a search has found so far, and what its finders ask of each other. */
#ifndef WARPWHEEL_TOOLCHAIN_FOUND_H
#define WARPWHEEL_TOOLCHAIN_FOUND_H

#include "toolchain/places.h"
#include "toolchain/sdk.h"

struct sdk_found {
    const struct python *python;
    struct error *python_error;
    const struct torch *torch;
    const struct cuda *cuda;
    const struct rocm *rocm;
    const struct metal *metal;
    const struct ascend *ascend;
    const struct compiler *c_compiler, *cxx_compiler, *cuda_host_compiler, *msvc;
    const struct toolkit *manylinux;
    const struct arch_list *cuda_archs;
    const struct strlist *hip_archs;
    bool has_named_hip_archs;
    bool expected[BACKEND_COUNT];            /* named by some `uses` */
    const struct error *torch_headers_error; /* a build only warns of it */
    struct strlist warned;
    bool silent; /* the caller presents the choices and `warned` itself */
};

struct sdk_found *sdk_found(struct sdk *sdk);
/* Tells the user of a choice that was made for them. */
void sdk_note(struct sdk *sdk, const char *format, ...) PRINTF_LIKE(2, 3);
/* Several extensions may run into the same thing; the user hears of it once. */
void sdk_warn_once(struct sdk *sdk, const char *text);
/* The interpreter, or NULL for a search that can do without one. */
const struct python *sdk_optional_python(struct sdk *sdk);
/* The torch that a GPU toolkit has to suit, or NULL. */
const struct torch *sdk_torch_to_match(struct sdk *sdk);
/* Narrows the versions of a back end that will do. */
void sdk_add_range(struct sdk *sdk, enum backend backend, const char *range);
/* The prefixes in which a user installs C libraries beside Python: its own, and conda's. */
struct strlist sdk_prefixes(struct sdk *sdk);
/* A program such as `cmake`: beside us or beside Python, where pip puts it, else on `PATH`. */
const char *sdk_tool(struct sdk *sdk, const char *name);

#endif
