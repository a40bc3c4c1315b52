/* Private to this folder. CMake and Ninja go by file times, which prove nothing. So memos decide
 * whether a step is configured, whether each edge of its Ninja file runs, and whether it installs.
 */
#ifndef WARPWHEEL_DRIVER_CMAKE_INTERNAL_H
#define WARPWHEEL_DRIVER_CMAKE_INTERNAL_H

#include "compile/progress.h"
#include "driver/cmake/edges.h"
#include "driver/cmake/steps.h"
#include "driver/watch.h"

/* The toolchain, under the names that CMake and its modules read. */
struct handover {
    /* For `cmake -C`. Unlike with `-D`, CMake does not warn of entries that a project ignores, so
     * such a warning is left for the user's own defines. */
    struct strbuf script;
    struct strlist env;
};

/* One step while it is brought up to date. */
struct step_run {
    struct cell *cell;
    const struct cmake_step *step;
    const char *source, *dir;
    struct handover handover;
    struct strlist configure; /* the command; it starts with `cmake` */
    struct cmake_edges edges;
};

/* step.c */
/* A step's build folder, and the folder of the stage that it installs to. */
const char *step_prefix(struct arena *a, const struct cell *cell, const struct cmake_step *step);
const char *step_path(struct arena *a, const struct step_run *run, const char *name);
/* The files below a folder, less what builds write; see `watch_list_sources`. */
struct strlist step_sources(struct arena *a, const struct step_run *run, struct memo *memo,
                            const char *dir);
/* Whether the path lies in the project or in the step's `source`, and outside the build folder. */
bool step_owns(const struct step_run *run, const char *path);
struct os_command step_command(struct arena *a, const struct step_run *run,
                               const struct strlist *argv);
struct error *step_run_cmake(struct arena *a, const struct step_run *run,
                             const struct os_command *command);

/* handover.c */
struct error *handover_make(struct arena *a, struct cell *cell, const struct cmake_step *step,
                            struct handover *out);

/* configure.c */
/* Empties the step's folder, but for the downloads that are still right. */
struct error *configure_clear(struct arena *a, const struct step_run *run);
/* Runs CMake in the emptied folder, and reads the edges. */
struct error *configure_afresh(struct arena *a, struct step_run *run);
/* Reads the edges. True if all that configuring is known to have read and written is unchanged. */
bool configure_is_fresh(struct arena *a, struct step_run *run);
/* Runs CMake again if something changed that it may have read. True if the result is the same. */
bool configure_confirm(struct arena *a, struct step_run *run);
/* Whether the install rules have code of the project's, or paths that are found as they run. */
bool configure_has_install_code(struct arena *a, const struct step_run *run);

/* build.c */
/* False if a command that could not be traced has to run again, and may need a clean folder. */
bool step_can_resume(struct arena *a, const struct step_run *run);
/* Runs the edges that are stale. */
struct error *step_build(struct arena *a, const struct step_run *run);
/* Adds the folders of the libraries that the links name by their paths. */
void step_add_library_dirs(struct arena *a, const struct step_run *run, struct strlist *dirs);

/* ninja.c */
/* Writes the file that `ninja_run` builds from. */
struct error *ninja_prepare(struct arena *a, const struct step_run *run, bool with_compiles);
/* Adds the last word of the description of each edge that succeeded to `finished`. That is the
 * object of a compile, which is logged only if its time differs from the one in `object_times`.
 * The words of `tracer` go in front of Ninja's. */
struct error *ninja_run(struct arena *a, const struct step_run *run, const struct strlist *tracer,
                        const struct map *object_times, struct map *finished,
                        struct progress *progress);
/* A key of `outputs` that Ninja has made and would not make again, or NULL. */
const char *ninja_find_made(struct arena *a, const struct step_run *run, const struct map *outputs);
/* Has Ninja run the edges whose outputs are the keys of `stale`. A value is a line for `-v`, or
 * NULL. */
struct error *ninja_forget(struct arena *a, const struct step_run *run, const struct map *stale);
/* Maps the first output of each edge to its command line. */
struct error *ninja_commands(struct arena *a, const struct step_run *run, struct map *commands);

#endif
