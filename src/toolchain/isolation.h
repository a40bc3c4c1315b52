/* Build isolation hides the environment that a package is being installed into. An extension is
 * tied to the torch that it was compiled against, so that environment has to be found. */
#ifndef WARPWHEEL_TOOLCHAIN_ISOLATION_H
#define WARPWHEEL_TOOLCHAIN_ISOLATION_H

#include "toolchain/python.h"

/* If `python` is an isolated one, sets `isolated`, and where the environment behind it can be
 * told, `target_executable` and the start of `site_dirs`. */
struct error *isolation_look_behind(struct arena *a, struct python *python);

#endif
