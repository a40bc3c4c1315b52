/* Apple's Metal, found through `xcrun`. */
#ifndef WARPWHEEL_TOOLCHAIN_METAL_H
#define WARPWHEEL_TOOLCHAIN_METAL_H

#include "toolchain/sdk.h"

struct metal {
    const char *xcrun;
    const char *root;       /* the macOS SDK */
    struct release version; /* of that SDK */
};

struct error *sdk_metal(struct sdk *sdk, const struct metal **out);
/* Adds the shader compiler's command; an error if only the host side of Metal is installed. */
struct error *metal_compile_command(struct sdk *sdk, struct strlist *argv);
/* Adds the command that joins `.air` files; the caller adds them and `-o NAME.metallib`. */
struct error *metal_library_command(struct sdk *sdk, struct strlist *argv);

#endif
