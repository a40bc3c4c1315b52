/* The governor's rules: given who runs and who waits, who may start now.
 *
 * A running step counts as its prediction or its present size, whichever is larger. Page cache
 * counts as free memory, and swap does not. A step always starts when no other runs, and no build
 * waits for one that is suspended. */
#ifndef WARPWHEEL_ENGINE_ADMISSION_H
#define WARPWHEEL_ENGINE_ADMISSION_H

#include "base/arena.h"

enum queue_state {
    QUEUE_WAITING,
    QUEUE_RUNNING,
    QUEUE_JUMPED, /* running, admitted ahead of a larger step that did not fit */
};

/* Stored as it is, so there is no padding. */
struct queued_step {
    uint64_t id, process;
    uint64_t group; /* one for each build; job slots and a budget are counted within it */
    uint64_t bytes;
    double priority;
    uint32_t state, alone;
};

/* All of one user's steps on a machine, in order of arrival. */
struct step_queue {
    VEC_FIELDS(struct queued_step);
};

struct admission_limits {
    uint64_t group;
    unsigned jobs;
    uint64_t budget; /* 0 to go by what is available */
};

/* What the rules need to know about the machine. */
struct admission_probes {
    uint64_t (*available)(struct arena *a);
    uint64_t (*held_by_steps_of)(struct arena *a, uint64_t process);
    bool (*is_stopped)(struct arena *a, uint64_t process);
};

/* The waiting step of `limits->group` to start next, already marked as running, or NULL. */
struct queued_step *admission_next(struct arena *a, struct step_queue *queue,
                                   const struct admission_limits *limits,
                                   const struct admission_probes *probes);

#endif
