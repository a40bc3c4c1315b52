/* What a link by gcc, clang or nvcc may read, going by its command line. */
#ifndef WARPWHEEL_COMPILE_LINK_INPUTS_H
#define WARPWHEEL_COMPILE_LINK_INPUTS_H

#include "base/str.h"

/* The files that the words name, and each place where a library of theirs could be, whether or not
 * one is there now. The paths are joined to `cwd`; `..` stays, as it may follow a link. */
struct strlist link_inputs(struct arena *a, const char *cwd, const struct strlist *argv);
/* The folders of its `-L` flags. */
struct strlist link_library_dirs(struct arena *a, const char *cwd, const struct strlist *argv);

#endif
