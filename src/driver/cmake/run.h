/* One step while it is brought up to date. File times decide nothing: `cc` judges each object,
 * `configured.c` the configuration, and `commands.c` each link and custom command. */
#ifndef WARPWHEEL_DRIVER_CMAKE_RUN_H
#define WARPWHEEL_DRIVER_CMAKE_RUN_H

#include "driver/cmake/edges.h"
#include "driver/cmake/handover.h"

struct step_run {
    struct cell *cell;
    const struct cmake_step *step;
    const char *source, *dir;
    struct handover handover;
    struct strlist configure; /* the command; it starts with `cmake` */
    struct cmake_edges edges;
    struct strlist watches; /* what configuring read: see `watches.c` */
};

/* The letter before the path of a watch. */
enum trace_kind {
    TRACE_CONTENT = 'F',  /* a file, or all that a folder holds */
    TRACE_MATCHES = 'G',  /* the names that a pattern matches */
    TRACE_SOURCES = 'S',  /* the names of all files in a folder of sources */
    TRACE_COMPILER = 'C', /* with the programs behind it */
    TRACE_DOWNLOAD = 'A', /* an archive or a patch that a dependency is made from */
    TRACE_DOUBT = 'D',    /* content that may have been read; configuring again will tell */
};

/* watches.c */
/* From the trace of a first configuring, CMake's cache and the edges. */
struct error *watches_collect(struct arena *a, struct step_run *run, const char *trace_path);

/* configured.c */
/* The files below a folder, less what builds write. */
struct strlist step_sources(struct arena *a, const struct step_run *run, const char *dir);
/* Whether the path lies in the project or in the step's `source`, and outside the build folder. */
bool step_owns(const struct step_run *run, const char *path);
/* Reads the edges and the watches. True if all that configuring is known to have read is as it was,
 * and so is what it wrote. */
bool configured_holds(struct arena *a, struct step_run *run);
/* Whether something changed that configuring may have read, without its being known. */
bool configured_is_in_doubt(struct arena *a, const struct step_run *run);
/* False if what FetchContent or ExternalProject unpacked came from a file that has changed. They
 * would not notice. The record is in the step's folder, and has to outlast a failed configuring. */
#define DOWNLOADS_RECORD "warpwheel-downloads"
bool configured_downloads_hold(struct arena *a, const struct step_run *run);
/* After a first configuring, which began at `started_ns`. */
struct error *configured_begin(struct arena *a, struct step_run *run, const char *trace_path,
                               int64_t started_ns);
/* After one that was run because of a doubt, and that changed nothing. */
struct error *configured_settle_doubt(struct arena *a, const struct step_run *run);

/* commands.c */
/* For `ninja_job`. `known` keeps what was learnt of files outside the build folder, so that after
 * the build they still count as they were before it. */
struct map commands_stamp(struct arena *a, const struct step_run *run, struct map *known);
/* Where the libraries are that the links name by their paths. */
void commands_add_library_dirs(struct arena *a, const struct step_run *run, struct strlist *dirs);

/* installed.c */
const char *installed_stamp_sources(struct arena *a, const struct step_run *run);

#endif
