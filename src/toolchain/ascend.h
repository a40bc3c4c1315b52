/* Huawei's Ascend toolkit, CANN. */
#ifndef WARPWHEEL_TOOLCHAIN_ASCEND_H
#define WARPWHEEL_TOOLCHAIN_ASCEND_H

#include "toolchain/sdk.h"

struct ascend {
    const char *root, *origin;
    struct release version;
    const char *include_dir, *library_dir;
    const char *compiler; /* bisheng; NULL if only the runtime is installed */
};

struct error *sdk_ascend(struct sdk *sdk, const struct ascend **out);
/* What `--npu-arch` gets: "dav-2201". */
const char *sdk_ascend_arch(struct sdk *sdk);

#endif
