/* Private to this folder: the steps of planning, one run of a plan, and the `before` commands. */
#ifndef WARPWHEEL_RELEASE_MATRIX_INTERNAL_H
#define WARPWHEEL_RELEASE_MATRIX_INTERNAL_H

#include "base/os/file.h"
#include "base/os/sync.h"
#include "engine/memo.h"
#include "project/condition.h"
#include "project/matrix_settings.h"
#include "release/container.h"
#include "release/matrix/plan.h"
#include "release/matrix/run.h"
#include "toolchain/target.h"

/* Fills in placeholders for one cell. It points into itself, so it must not be copied. */
struct cell_values {
    const struct planned_cell *cell;
    bool may_search; /* for what the axes do not tell, such as a toolkit's root */
    struct target target;
    struct facts facts;
    struct scope scope;
};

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

struct before_state {
    const struct matrix_plan *plan;
    const struct planned_cell *cell;
    const struct build_request *shared; /* its `build_dir` holds the folders of the cells */
    const struct scope *scope;
    struct strlist link_dirs; /* of `find-links`, whether or not they exist */

    struct os_file lock, checkout_lock;
    struct memo generated;  /* the contents of the files that the commands wrote */
    struct memo identities; /* of those files, when the work began */
};

/* members.c */
/* Whether any of them is for the project `name`. */
bool requirements_name(struct arena *a, const struct strlist *requirements, const char *name);
/* How far a member's wheel is shared, as far as that is the same for all its cells. */
enum sharing member_sharing(struct arena *a, const struct member *member);
/* Whether the version or the requirements of its wheel may depend on the toolkit or on torch. */
bool member_metadata_may_follow_gpu(struct arena *a, const struct member *member);
/* False if the member's files show that this axis, torch's or a toolkit's, changes nothing. */
bool member_may_use(struct arena *a, const struct member *member, enum axis axis);
/* How far a native member's wheel is shared, from the settings as they are for one cell. */
enum sharing native_sharing(const struct settings *resolved);
bool cells_share_gpu(const struct planned_cell *left, const struct planned_cell *right);
/* Whether the wheel of `first` is worth waiting for, as it may make building `cell` needless, and
 * more likely so than that of an earlier `leader`, which may be NULL. */
bool cell_leads_better(const struct planned_cell *first, const struct planned_cell *leader,
                       const struct planned_cell *cell);
/* Whether this wheel, which `first` made, is all that `cell` would make. */
bool wheel_serves(struct arena *a, const char *wheel, const struct planned_cell *first,
                  const struct planned_cell *cell);

/* cells.c */
unsigned cell_cuda_major(const struct planned_cell *cell); /* 0 if it has none */
/* Adds a member's cells to the plan, or to those that it leaves out. */
struct error *member_expand(struct arena *a, const struct matrix_request *request,
                            const struct member *member, struct matrix_plan *plan);
/* "torch2.11-cu13.0"; empty for a cell with none of these axes. */
const char *gpu_axes_name(struct arena *a, const struct planned_cell *cell);
/* Splits a flag's comma list, unless it is one path. */
struct strlist axis_flag_values(struct arena *a, const char *text);
void cell_values_start(struct arena *a, const char *platform, const struct planned_cell *cell,
                       struct cell_values *out);
/* The request for the cell's build: the matrix's, with the cell's axes and `config-settings`. */
struct error *cell_values_request(struct arena *a, const struct cell_values *values,
                                  const struct build_request *shared, struct build_request *out);
const char *platform_machine(const char *platform); /* as `os_machine` */

/* plan.c */
/* Whether the wheel of `offered` could be installed beside that of `cell`, by their axes. */
bool cells_go_together(const struct planned_cell *offered, const struct planned_cell *cell);
/* For two cells whose wheels have one name. `file_name` may be NULL. */
struct error *cells_clash(struct arena *a, const struct planned_cell *first,
                          const struct planned_cell *second, const char *file_name);

/* launch.c */
/* Does `work` for each cell that is waiting, several at once. With `in_order`, a cell starts only
 * when its leader and those that it sees are done. */
void stage_run(struct run *run, const char *verb, bool in_order,
               void (*work)(struct run *run, struct cell_run *cell));
/* True the first time that it is asked about this text. */
bool run_is_first_report(struct run *run, const char *text);
/* Runs the cell's process for `task`, which is its build or its test, and fills that in. */
void cell_launch(struct run *run, struct cell_run *cell, struct task_result *task);
/* Sets `container` where a cell needs one, having seen that its engine answers. */
struct error *cells_prepare_containers(struct arena *a, struct run *run);
void task_fail(struct arena *a, struct task_result *task, const struct error *err);

/* combine.c */
/* Sets each `final`: merges what is to be merged, and settles wheels that have one name. */
void cells_combine(struct arena *a, struct run *run);
/* Lets the cell use the wheel of `first`. */
void cell_share(struct arena *a, struct cell_run *cell, const struct cell_run *first);
/* The version in a wheel's name, less its local part; "" if it has no such name. */
const char *wheel_release(struct arena *a, const char *path);

/* publish.c */
/* In place of building: takes the wanted cells' wheels from `cells_from`. */
struct error *cells_gather(struct arena *a, struct run *run);
/* A cell that this one sees and cannot do that task without, but which has no wheel; or NULL. */
const struct cell_run *cell_missing_need(struct arena *a, const struct run *run,
                                         const struct cell_run *cell, enum task_kind kind);
/* Sets `output` for each wheel that needs a member's wheel which is missing or held back. */
void cells_hold_back(struct arena *a, struct run *run);
/* Copies the final wheels to the output folder, and takes out those that they outdate. */
struct error *cells_publish(struct arena *a, struct run *run, struct strlist *wheels);
/* Copies each chosen cell's own wheel to `cells_to`. */
struct error *cells_hand_over(struct arena *a, struct run *run, struct strlist *wheels);

/* before.c */
/* Runs the commands, unless they `have_run` and their files are still as they left them. */
struct error *before_begin(struct arena *a, struct before_state *state, bool have_run);
/* Whether the work since then may have read what another cell's `before` wrote. */
bool before_was_overwritten(struct arena *a, struct before_state *state);
/* Restores the cell's files, and keeps all other cells' commands waiting until `before_end`. */
struct error *before_begin_alone(struct arena *a, struct before_state *state);
void before_end(struct before_state *state);

#endif
