/* The interpreters that warpwheel has installed, in `WARPWHEEL_HOME/pythons/VERSION/`. */
#ifndef WARPWHEEL_TOOLCHAIN_STORE_PYTHONS_H
#define WARPWHEEL_TOOLCHAIN_STORE_PYTHONS_H

#include "toolchain/interpreters.h"

/* The programs of the complete entries that may be this version. */
struct strlist pythons_stored(struct arena *a, struct python_version version);
/* Waits for another install of this version and takes its result, or else installs it. */
struct error *pythons_install(struct arena *a, struct python_version version, struct python *out);

#endif
