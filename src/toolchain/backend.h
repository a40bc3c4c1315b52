/* Choosing which GPU vendors a build is for. */
#ifndef WARPWHEEL_TOOLCHAIN_BACKEND_H
#define WARPWHEEL_TOOLCHAIN_BACKEND_H

#include "toolchain/sdk.h"

struct backend_request {
    /* `backends`, in order of preference: "cuda>=12,<13", "rocm", "none". If empty, the back ends
     * are those that the lists given to `sdk_expect` name, and they are required. */
    struct strlist order;
    const char *env_prefix; /* `PREFIX_CUDA` and the like force one on or off; may be NULL */
    /* From options that have a `backend` key: names of back ends to force on. */
    struct strlist forced_on;
};

/* For `target_choose_vendors`. `torch` is NULL for a build without it. */
struct error *backends_choose(struct sdk *sdk, const struct torch *torch,
                              const struct backend_request *request);

const char *backend_name(enum backend backend);
bool backend_by_name(const char *name, enum backend *out);

/* For conditions and placeholders. */
struct backend_sdk {
    const char *root;
    struct release version;
};
/* Finds the SDK of any back end but `none`. */
struct error *backend_sdk(struct sdk *sdk, enum backend backend, struct backend_sdk *out);

#endif
