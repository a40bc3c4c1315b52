/* The whole of a Cargo build script. What Cargo wants comes from the variables that it sets. */
#ifndef WARPWHEEL_DRIVER_CARGO_CARGO_H
#define WARPWHEEL_DRIVER_CARGO_CARGO_H

#include "toolchain/usage.h"

/* Reads `[package.metadata.warpwheel]`, finds or fetches what it uses, compiles its sources into a
 * static library in `OUT_DIR`, and adds the lines that a build script prints. */
struct error *cargo_build(struct arena *a, struct strlist *directives);

/* The lines that link a Rust binary for `triple` against `usage`. */
struct error *cargo_link_directives(struct target *target, const struct usage *usage,
                                    const char *triple, struct strlist *directives);

#endif
