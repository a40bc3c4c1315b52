/* The shared libraries that a tool loads, which may do all of its work, as libLLVM does for clang.
 * The C and C++ runtimes do not count, since they differ between most machines. */
#ifndef WARPWHEEL_TOOLCHAIN_LOADED_H
#define WARPWHEEL_TOOLCHAIN_LOADED_H

#include "engine/memo.h"

/* A word for each library, `NAME:STATE`, after a space. Empty for a file that is no ELF program.
 * `library_path` is the tool's `LD_LIBRARY_PATH`, and may be NULL. `kind` is `WATCH_FILE`, or
 * `WATCH_IDENTITY` where the libraries are not worth reading. */
const char *loaded_libraries(struct arena *a, const char *program, const char *library_path,
                             enum watch_kind kind);

#endif
