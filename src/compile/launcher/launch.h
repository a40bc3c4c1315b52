/* One step of a compile, through the launcher.
 *
 * The launcher gets the step in a folder of its own, with disguised copies of the inputs, and with
 * a key of ours added to its own: one over the programs, the flags and those inputs. So it can miss
 * where we would hit, but never hit where we would miss. Outputs are taken only after a success. */
#ifndef WARPWHEEL_COMPILE_LAUNCHER_LAUNCH_H
#define WARPWHEEL_COMPILE_LAUNCHER_LAUNCH_H

#include "compile/job.h"
#include "engine/runner.h"

/* For the two functions below. */
struct launch {
    const struct job *job;
    const struct plan_step *step;
    const struct run_request *run;
    const char *dir;
    bool names_working_folder; /* in its input, as gcc does */
    struct hasher key;
    struct os_command command; /* without the launcher; empty if the step is not one for it */
    struct strlist outputs;    /* in `dir`, and due in the scratch folder under the same names */
};

/* Its row among the runners. */
bool launch_accepts(struct arena *a, const struct job *job, const struct plan_step *step);
struct error *launch_run(struct arena *a, struct attempt *attempt);

/* cudafe++, cicc and ptxas. */
struct error *launch_prepare_tool(struct arena *a, struct launch *launch);
/* gcc and clang. */
struct error *launch_prepare_host(struct arena *a, struct launch *launch);
/* Puts a copy of `path` in the launch's folder, and adds it to the key. Gives the copy's text, or
 * NULL if the file cannot be disguised. */
struct error *launch_add_input(struct arena *a, struct launch *launch, const char *path,
                               const char *name, const char **copy);

#endif
