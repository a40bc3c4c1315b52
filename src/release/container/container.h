/* Moves a run of warpwheel itself into a container. */
#ifndef WARPWHEEL_RELEASE_CONTAINER_CONTAINER_H
#define WARPWHEEL_RELEASE_CONTAINER_CONTAINER_H

#include "base/os/os.h"
#include "project/matrix_settings.h"
#include "release/container/engine.h"
#include "release/container/mounts.h"

/* Holds the image's name, inside. */
#define CONTAINER_VARIABLE "WARPWHEEL_CONTAINER"

struct container_job {
    struct container_settings settings; /* with the image's placeholders filled in */
    struct engine engine;
    const char *project_dir;  /* the repository around it is mounted */
    const char *work_dir;     /* for the program's copy and a home folder; kept between runs */
    struct strlist dirs;      /* other folders that the run reads or writes */
    struct strlist variables; /* names or patterns to pass on, beside the user's */
    unsigned jobs;            /* 0 for all CPUs */
    uint64_t memory;          /* for compiles; 0 for most of the machine's */

    /* From `container_prepare`. */
    struct mounts mounts;
    struct strlist env; /* `NAME=VALUE`, for inside */
    const char *program;
};

/* Settles the mounts, and makes what they need. It does not look at `engine`. */
struct error *container_prepare(struct arena *a, struct container_job *job);
/* `command` starts warpwheel; afterwards it starts the engine, which runs the same inside. The
 * variables that it sets are passed on by name, as are the chosen ones. */
void container_wrap(struct arena *a, const struct container_job *job, struct os_command *command);

/* The engine's flags for who runs the job, and with how much. */
void container_add_limits(struct arena *a, const struct container_job *job, struct strlist *argv);

#endif
