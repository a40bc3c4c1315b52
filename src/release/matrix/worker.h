/* The process that builds or tests one cell, and what it and the run tell each other. All that it
 * reports is in files below the build folder, so that it can as well run in a container. */
#ifndef WARPWHEEL_RELEASE_MATRIX_WORKER_H
#define WARPWHEEL_RELEASE_MATRIX_WORKER_H

#include "release/matrix/plan.h"

/* In the request, `only` is the cell, and `build_dir` holds the folders of the cells. */
struct cell_order {
    const char *test_wheel; /* NULL to build */
    const char *torch;      /* that `test_wheel` was built with, or NULL */
    bool skip_before;
};

/* What does not apply is NULL. */
struct cell_result {
    const char *wheel, *torch, *error;
    bool was_fresh;
    struct strlist artifacts;
};

/* Leaves its result in the cell's folder, also when it fails. */
struct error *cell_work(struct arena *a, const struct matrix_request *request,
                        const struct cell_order *order);

const char *cell_result_path(struct arena *a, const char *cell_dir, bool of_test);
/* False if there is no sound result. */
bool cell_result_read(struct arena *a, const char *path, struct cell_result *out);
struct error *cell_result_write(struct arena *a, const char *path,
                                const struct cell_result *result);

#endif
