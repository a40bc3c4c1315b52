/* Private to this folder: one run of a plan, and its stages. */
#ifndef WARPWHEEL_RELEASE_MATRIX_RUNNING_H
#define WARPWHEEL_RELEASE_MATRIX_RUNNING_H

#include "base/os/sync.h"
#include "release/container/container.h"
#include "release/matrix/run.h"

/* Beside a wheel in `cells_to`: the torch that it was built with, which its test must get too. */
#define TORCH_NOTE "torch-version.txt"

struct cell_run {
    const struct planned_cell *cell;
    const char *dir;
    bool is_chosen; /* its wheel goes to the output folder */
    bool is_wanted; /* it is chosen, or a chosen cell sees it */
    const struct cell_run *leader;
    const struct container_job *container; /* NULL to run on this machine */
    /* `merge` and `output` are those of the first of the cells that have one wheel. */
    struct task_result build, merge, test, output;
    const char *torch; /* that its wheel was built with, or NULL */
    bool has_run_before;
    const char *final;      /* the wheel that users get; NULL if there is none */
    const char *final_name; /* its name in the output folder */
    enum { STAGE_IDLE, STAGE_WAITING, STAGE_RUNNING } state;
    struct arena arena; /* for the thread that has the cell in hand */
};

struct run {
    const struct matrix_request *request;
    const struct matrix_plan *plan;
    struct build_request limits; /* settled: `jobs`, `memory` and `offline` hold for all cells */
    const char *dir, *out_dir;
    bool is_for_here;       /* the plan is for this machine's platform */
    struct cell_run *cells; /* as in the plan */
    size_t count;

    /* Of the stage that is under way; guarded by the monitor. */
    struct os_monitor *monitor;
    const char *verb;
    size_t stage_size, stage_done;
    struct map said; /* warnings and errors, which many cells may share */
    struct arena arena;
};

static inline bool task_succeeded(const struct task_result *task) {
    return task->outcome != TASK_PENDING && task->outcome < TASK_FAILED;
}

/* schedule.c */
/* Does `work` for each cell that is waiting, several at once. With `in_order`, a cell starts only
 * when its leader and those that it sees are done. */
void stage_run(struct run *run, const char *verb, bool in_order,
               void (*work)(struct run *run, struct cell_run *cell));
void stage_show_progress(struct run *run);
/* True the first time that it is asked about this text. */
bool run_is_news(struct run *run, const char *text);

/* launch.c */
/* Runs the cell's process for `task`, which is its build or its test, and fills that in. */
void cell_launch(struct run *run, struct cell_run *cell, struct task_result *task);

/* contain.c */
/* Sets `container` where a cell needs one, having seen that its engine answers. */
struct error *cells_prepare_containers(struct arena *a, struct run *run);

/* gather.c */
/* In place of building: takes the wanted cells' wheels from `cells_from`. */
struct error *cells_gather(struct arena *a, struct run *run);

/* combine.c */
/* Sets each `final`: merges what is to be merged, and settles wheels that have one name. */
void cells_combine(struct arena *a, struct run *run);
/* Lets the cell use the wheel of `first`. */
void cell_share(struct arena *a, struct cell_run *cell, const struct cell_run *first);
void task_fail(struct arena *a, struct task_result *task, const struct error *err);

/* needs.c */
/* A cell that this one sees and cannot do that task without, but which has no wheel; or NULL. */
const struct cell_run *cell_missing_need(struct arena *a, const struct run *run,
                                         const struct cell_run *cell, enum task_kind kind);
/* Sets `output` for each wheel that needs a member's wheel which is missing or held back. */
void cells_hold_back(struct arena *a, struct run *run);
/* Whether this final wheel must stay out of the output folder. */
bool wheel_is_held_back(const struct run *run, const char *wheel);

/* publish.c */
/* The version in a wheel's name, less its local part; "" if it has no such name. */
const char *wheel_release(struct arena *a, const char *path);
/* Copies the final wheels to the output folder, and takes out those that they outdate. */
struct error *cells_publish(struct arena *a, struct run *run, struct strlist *wheels);
/* Copies each chosen cell's own wheel to `cells_to`. */
struct error *cells_hand_over(struct arena *a, struct run *run, struct strlist *wheels);

#endif
