/* What the two halves of the store share: where things lie, and the running total of its size. */
#ifndef WARPWHEEL_ENGINE_CACHE_LAYOUT_H
#define WARPWHEEL_ENGINE_CACHE_LAYOUT_H

#include "engine/cache.h"

/* Holds `XX/KEY` for each entry. Versions of the format share it, and so share the cap. */
char *cache_entries_dir(struct arena *a);

/* Notes that the entries grew or shrank, and evicts some if they are now over `cap`. */
void cache_account(struct arena *a, int64_t change, uint64_t cap);
/* Removes the lock files whose holders were killed. */
void cache_sweep_locks(struct arena *a);

#endif
