/* Runs one program of a compile when there is room for it. */
#ifndef WARPWHEEL_COMPILE_ADMIT_H
#define WARPWHEEL_COMPILE_ADMIT_H

#include "base/os/process.h"
#include "compile/session.h"

struct admitted_run {
    const char *source;
    const char *label;    /* tells this run from the source's others */
    uint64_t first_guess; /* of its peak, for when it has never run */
    /* Work of ours that follows a success, and needs the room as well. May be NULL. */
    void (*then)(void *context);
    void *context;
    /* A server may do the work, so the child's peak and its death tell nothing. */
    bool is_launched;
};

/* A run that the kernel kills is made again, alone. */
struct error *admit_and_run(struct arena *a, const struct session *session,
                            const struct admitted_run *run, const struct os_command *command,
                            struct os_result *result);
void admit_remember_seconds(struct arena *a, const struct session *session, const char *source,
                            double seconds);

#endif
