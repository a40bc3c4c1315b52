/* The compilers of a build for a manylinux policy: see `sdk.manylinux`. */
#ifndef WARPWHEEL_TOOLCHAIN_MANYLINUX_H
#define WARPWHEEL_TOOLCHAIN_MANYLINUX_H

#include "toolchain/store/store.h"
#include "toolchain/toolchain.h"

/* From the store, which fetches it if need be. Back ends must be chosen, as it has to suit nvcc. */
struct error *sdk_manylinux(struct sdk *sdk, const struct toolkit **out);
struct error *manylinux_compiler(struct sdk *sdk, enum language language, struct compiler *out);
struct error *manylinux_host_compiler(struct sdk *sdk, struct compiler *out); /* nvcc's */

#endif
