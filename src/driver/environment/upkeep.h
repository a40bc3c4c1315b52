/* The space that kept environments take, and getting it back. */
#ifndef WARPWHEEL_DRIVER_ENVIRONMENT_UPKEEP_H
#define WARPWHEEL_DRIVER_ENVIRONMENT_UPKEEP_H

#include "engine/cache.h"

/* The folder that holds the environments of cells and tests. */
const char *envs_dir(struct arena *a);

/* Keeps `envs_prune` away until this process ends. Call it before looking at any environment. */
void envs_hold(struct arena *a);
/* The same, and records that the one at `root`, which need not exist yet, was used now. */
void env_note_use(struct arena *a, const char *root);

struct cache_usage envs_measure(struct arena *a);
/* Removes what killed builds left, the environments that were last used before `used_before_ns`,
 * and then the least recently used until at most `keep_bytes` are left. Fails if a build runs. */
struct error *envs_prune(struct arena *a, int64_t used_before_ns, uint64_t keep_bytes,
                         struct cache_usage *removed, struct cache_usage *kept);

#endif
