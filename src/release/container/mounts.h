/* Which folders a container gets. Each keeps its path, so the paths in arguments, logs and results
 * mean the same on both sides.
 *
 * When warpwheel is itself in a container, the engine is the host's and needs the host's name for
 * each folder: `HOST_WORKSPACE` is its name for what we see as `CONTAINER_WORKSPACE`. */
#ifndef WARPWHEEL_RELEASE_CONTAINER_MOUNTS_H
#define WARPWHEEL_RELEASE_CONTAINER_MOUNTS_H

#include "base/error.h"
#include "base/str.h"

struct mounts {
    const char *host_workspace, *own_workspace; /* both NULL unless we are in a container */
    struct strlist dirs;
};

struct error *mounts_open(struct arena *a, struct mounts *out);
bool mounts_can_reach(struct arena *a, const struct mounts *mounts, const char *dir);
/* `dir` must exist. */
struct error *mounts_add(struct arena *a, struct mounts *mounts, const char *dir);
bool mounts_cover(const struct mounts *mounts, const char *path);
/* Adds a `--mount` for each folder that is not within another. */
void mounts_add_arguments(struct arena *a, const struct mounts *mounts, struct strlist *argv);

#endif
