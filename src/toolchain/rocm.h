/* AMD's ROCm. */
#ifndef WARPWHEEL_TOOLCHAIN_ROCM_H
#define WARPWHEEL_TOOLCHAIN_ROCM_H

#include "toolchain/sdk.h"

struct rocm {
    const char *root, *hipcc, *origin;
    struct release version;
    const char *include_dir, *library_dir;
    const char *runtime; /* the HIP runtime, as an item of `usage.libraries` */
};

struct error *sdk_rocm(struct sdk *sdk, const struct rocm **out);

#endif
