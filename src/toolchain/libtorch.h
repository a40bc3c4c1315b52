/* libtorch for a program that Python does not load, found the way that tch-rs users expect. */
#ifndef WARPWHEEL_TOOLCHAIN_LIBTORCH_H
#define WARPWHEEL_TOOLCHAIN_LIBTORCH_H

#include "toolchain/sdk.h"

struct libtorch_search {
    const char *version;  /* "2.11.0" or "2.11"; NULL for any */
    const char *platform; /* as the store names it; NULL for this machine's */
    bool prefers_python;  /* take Python's torch, unless `LIBTORCH` names another or it has none */
    bool may_download;
    const char *how_to_allow_download; /* for the error; may be NULL */
};

/* On unless it is unset, empty or spells false. */
bool libtorch_switch(const char *variable);

/* Tries `LIBTORCH_USE_PYTORCH`, `LIBTORCH`, `/usr/lib`, the store, and then a download. Checks
 * the version, and makes the result the torch of `sdk`. */
struct error *libtorch_choose(struct sdk *sdk, const struct libtorch_search *search);

#endif
