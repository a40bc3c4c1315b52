/* Programs that write files for a build: the project's generators, Cython, and the makers of type
 * stubs. Each is a step with a memo, and runs in the project's folder. */
#ifndef WARPWHEEL_DRIVER_TABLE_GENERATION_H
#define WARPWHEEL_DRIVER_TABLE_GENERATION_H

#include "driver/cell.h"

struct generation {
    const char *subject; /* for people: the object of "cannot generate" */
    struct strlist argv;
    struct strlist env;
    /* Absolute paths and patterns. An input may be a folder, or an earlier generation's output. */
    struct strlist inputs, outputs;
    /* If its Python lists a folder, the names there that matter to it; NULL for none. */
    const char *listed_names;
    bool may_read_anything; /* and so is traced */
    const char *hint;       /* for when it fails; may be NULL */
};
struct generations {
    VEC_FIELDS(struct generation);
};

/* The files that such paths and patterns stand for. */
struct strlist generation_files(struct arena *a, const struct strlist *patterns);
/* Whether two of them can be seen to stand for a common file. */
bool generation_paths_overlap(const struct strlist *left, const struct strlist *right);

/* Where a script of python/helpers/ is while generations run. */
const char *generation_helper(struct arena *a, const struct cell *cell, const char *name);

/* Runs those that are stale, each after it has removed its old outputs. */
struct error *generations_run(struct arena *a, struct cell *cell, const struct generations *all);

/* Runs the project's generators, and leaves nothing in `{generated}` but their outputs. */
struct error *generators_run(struct arena *a, struct cell *cell);

#endif
