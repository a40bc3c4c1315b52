/* Whether what a build made runs on the GPUs that it was asked for. */
#ifndef WARPWHEEL_DRIVER_COVERAGE_H
#define WARPWHEEL_DRIVER_COVERAGE_H

#include "driver/cell.h"
#include "format/facts.h"

struct built_binary {
    const char *name;
    struct binary_facts facts;
};

struct built_binaries {
    VEC_FIELDS(struct built_binary);
};

/* An error if none of their kernels would run on a GPU that the user named. Warns if only some
 * would, since a project may choose among files by GPU, and of a list that is only a default. */
struct error *coverage_check(struct arena *a, struct cell *cell,
                             const struct built_binaries *binaries);

#endif
