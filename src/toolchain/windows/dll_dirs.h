#ifndef WARPWHEEL_TOOLCHAIN_WINDOWS_DLL_DIRS_H
#define WARPWHEEL_TOOLCHAIN_WINDOWS_DLL_DIRS_H

#include "base/str.h"

/* The folders, of those that exist, where the DLLs behind the import libraries in `library_dirs`
 * may be: each folder itself, and the `bin` beside it. */
struct strlist dll_dirs_near(struct arena *a, const struct strlist *library_dirs);

#endif
