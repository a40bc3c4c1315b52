/* A manifest is the memo of a compile or a link, and its answer is the key of the result in the
 * cache. One lies in the build folder for each output. The cache holds them too, by the facts and
 * files that are known beforehand, for other builds to use. */
#ifndef WARPWHEEL_COMPILE_MANIFEST_H
#define WARPWHEEL_COMPILE_MANIFEST_H

#include "compile/session.h"
#include "engine/memo.h"

struct manifest {
    struct memo memo;
    const struct session *session;
    const char *output;
    struct digest key; /* of the manifests in the cache; set by `manifest_find` */
};

struct manifest manifest_begin(const struct session *session, const char *output);
/* Whether an earlier build left one, without which the output cannot be fresh. */
bool manifest_exists(struct arena *a, const struct session *session, const char *output);
/* Why the output is not what this work would write. NULL if it is, and then the memo is whole. */
const char *manifest_why_stale(struct arena *a, struct manifest *manifest);
/* Looks in the cache for one whose inputs are all as they are now, and gives its result's key. */
bool manifest_find(struct arena *a, struct manifest *manifest, struct digest *result);
/* Puts a finished memo into the cache, after `manifest_find` has missed. */
void manifest_share(struct arena *a, struct manifest *manifest, const struct digest *result);
/* Puts a finished memo into the build folder, once the output has these bytes. */
void manifest_keep(struct arena *a, struct manifest *manifest, const void *bytes, size_t size);
/* For an output that nothing vouches for. */
void manifest_drop(struct arena *a, const struct manifest *manifest);

#endif
