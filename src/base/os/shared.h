/* The parts of running a child that are alike on every system. */
#ifndef WARPWHEEL_BASE_OS_SHARED_H
#define WARPWHEEL_BASE_OS_SHARED_H

#include "base/os/os.h"

#define TICK_SECONDS 0.2

/* The environment `ours` after `changes`, which are as in `struct os_command`. */
struct strlist shared_environment_with(struct arena *a, struct strlist ours,
                                       const struct strlist *changes);
/* Tells `os_record_env` of a read. */
void shared_note_read(const char *name);
/* A value among `NAME=VALUE` entries; NULL when it is unset or empty. */
const char *shared_variable(const struct strlist *entries, const char *name);

/* Follows a child's captured output, for the command's callbacks and its time limit. */
struct watch {
    const struct os_command *command;
    struct os_result *result;
    double started, last_tick;
    size_t line_start;
};
struct watch watch_begin(const struct os_command *command, struct os_result *result);
/* Call after each read or wait. Sets `timed_out`. */
void watch_update(struct watch *watch);
void watch_end(struct watch *watch);

#endif
