/* One step of a compile, through sccache or ccache. */
#ifndef WARPWHEEL_COMPILE_LAUNCHER_LAUNCH_H
#define WARPWHEEL_COMPILE_LAUNCHER_LAUNCH_H

#include "compile/job.h"
#include "engine/runner.h"

/* The launcher's row among the runners. */
bool launch_accepts(struct arena *a, const struct job *job, const struct plan_step *step);
struct error *launch_run(struct arena *a, struct attempt *attempt);

#endif
