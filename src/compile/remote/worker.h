/* The far end of a remote step. The worker is a copy of this program under another name, which the
 * cluster starts for one parcel: `warpwheel-step -c PARCEL -o REPLY`. */
#ifndef WARPWHEEL_COMPILE_REMOTE_WORKER_H
#define WARPWHEEL_COMPILE_REMOTE_WORKER_H

#include "compile/remote/cluster.h"

#define WORKER_NAME "warpwheel-step"
/* sccache asks gcc for this many helper programs. */
enum { WORKER_MOST_PROGRAMS = 4 };

/* Gives the exit status. `words` starts with the program's own path. */
int worker_main(struct arena *a, const struct strlist *words);

/* Has the worker at `path` name these tools when sccache asks it for its toolchain. */
struct error *worker_name_toolchain(struct arena *a, const char *path,
                                    const struct step_tools *tools);
/* Has a worker that is started on this machine refuse the parcel. */
struct error *worker_mark_sender(struct arena *a, const char *parcel);

#endif
