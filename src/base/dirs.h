/* Where warpwheel keeps things between runs. The folders may not exist yet. */
#ifndef WARPWHEEL_BASE_DIRS_H
#define WARPWHEEL_BASE_DIRS_H

#include "base/arena.h"

/* `WARPWHEEL_CACHE_DIR`, else `warpwheel` in the user's cache folder: safe to delete. */
const char *dirs_cache(struct arena *a);
/* `WARPWHEEL_HOME`, else `warpwheel` in the user's data folder: toolkits and environments. */
const char *dirs_home(struct arena *a);

#endif
