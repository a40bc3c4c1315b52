/* Runs Ninja on a folder, and turns what it prints into events. */
#ifndef WARPWHEEL_DRIVER_CMAKE_NINJA_H
#define WARPWHEEL_DRIVER_CMAKE_NINJA_H

#include "base/map.h"
#include "driver/cell.h"

struct ninja_job {
    const char *dir;
    const char *file;            /* NULL for `build.ninja` */
    struct strlist targets, env; /* `env` is added to the cell's */
    size_t edge_count;           /* for the progress until Ninja tells; may be 0 */
    void (*on_finished)(void *context, const char *description, uint64_t done, uint64_t total);
    /* For the progress line; NULL to show the edge that ended last. */
    const char *(*running_now)(void *context);
    void *context;
};

struct ninja_outcome {
    struct strlist failed; /* the descriptions of the edges that failed */
    struct strbuf output;  /* what they printed, which has been shown */
};

/* A failed edge is an outcome, so that the caller can word the error. */
struct error *ninja_run(struct arena *a, struct cell *cell, const struct ninja_job *job,
                        struct ninja_outcome *outcome);

/* Ninja goes by times, and takes whatever it finds for an output. So `stamps` maps an output of
 * each edge to a stamp of that file and of others that it depends on. This has the edge run unless
 * the last `ninja_remember` had the same stamp; with a NULL stamp it always runs. */
struct error *ninja_forget_changed(struct arena *a, const char *dir, const struct map *stamps);
struct error *ninja_remember(struct arena *a, const char *dir, const struct map *stamps);

#endif
