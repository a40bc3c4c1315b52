/* The docker or podman that runs containers, and what it says about itself. */
#ifndef WARPWHEEL_RELEASE_CONTAINER_ENGINE_H
#define WARPWHEEL_RELEASE_CONTAINER_ENGINE_H

#include "base/error.h"

#define ENGINE_VARIABLE "WARPWHEEL_CONTAINER_ENGINE"

struct engine {
    const char *program;
    const char *system; /* of its containers, as `os_name` */
    bool is_podman;     /* also when it is installed under the name `docker` */
    bool is_rootless;
    unsigned cpus;
    uint64_t memory;
};

/* The first that answers of: the one in `ENGINE_VARIABLE`, else `wanted` (may be NULL), else
 * docker and podman. */
struct error *engine_find(struct arena *a, const char *wanted, struct engine *out);
/* Reads what `info` prints as JSON. */
struct error *engine_read_info(struct arena *a, const char *text, struct engine *out);

#endif
