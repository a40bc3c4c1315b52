/* Where this machine's dynamic loader looks last. */
#ifndef WARPWHEEL_WHEEL_LOADER_DIRS_H
#define WARPWHEEL_WHEEL_LOADER_DIRS_H

#include "base/str.h"

/* The folders behind the loader's cache, and then those that it knows by itself. */
struct strlist loader_system_dirs(struct arena *a, const char *machine);

#endif
