/* A project's own programs may read anything. `warpwheel trace` runs one, and leaves a memo of the
 * files that it really used. There is none if that cannot be known, so the work is done again. */
#ifndef WARPWHEEL_DRIVER_TRACE_H
#define WARPWHEEL_DRIVER_TRACE_H

#include "base/error.h"
#include "base/str.h"

struct trace_settings {
    /* With `commands`, a folder that gets a memo for each. */
    const char *memo;
    /* A file with a shell command on each line. Only those are traced. */
    const char *commands;
    /* Leaves out the program itself, what CMake starts for its own ends, and warpwheel. */
    bool only_children;
    struct strlist ignored_dirs;
};

/* The command that runs `argv` so. */
struct strlist trace_command(struct arena *a, const struct trace_settings *settings,
                             const struct strlist *argv);
/* The memo of one of the `commands`. */
const char *trace_memo_path(struct arena *a, const char *dir, const char *command);
/* Why the traced program might now do otherwise, or NULL. */
const char *trace_why_stale(struct arena *a, const char *memo_path);

struct error *trace_run(struct arena *a, const struct trace_settings *settings,
                        const struct strlist *argv, int *status);

#endif
