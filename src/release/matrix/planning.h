/* Private to this folder: the steps of planning, and what a cell's axes mean to its build. */
#ifndef WARPWHEEL_RELEASE_MATRIX_PLANNING_H
#define WARPWHEEL_RELEASE_MATRIX_PLANNING_H

#include "project/matrix_settings.h"
#include "release/matrix/plan.h"
#include "toolchain/target.h"

/* members.c */
/* Whether any of them is for the project `name`. */
bool requirements_name(struct arena *a, const struct strlist *requirements, const char *name);

/* reach.c */
/* The most that can be said of all of a member's cells. */
enum reach member_reach(struct arena *a, const struct member *member);
/* Whether the version or the requirements of its wheel may depend on the toolkit or on torch. */
bool member_metadata_may_follow_gpu(struct arena *a, const struct member *member);
/* False if the member's files show that this axis, torch's or CUDA's, changes nothing. */
bool member_may_use(struct arena *a, const struct member *member, enum axis axis);
/* The reach of one cell of a native member, from the settings as they are for that cell. */
enum reach native_reach(const struct settings *resolved);
bool cells_share_gpu(const struct planned_cell *left, const struct planned_cell *right);
/* Whether the wheel of `first` is worth waiting for, as it may make building `cell` needless, and
 * more likely so than that of an earlier `leader`, which may be NULL. */
bool cell_leads_better(const struct planned_cell *first, const struct planned_cell *leader,
                       const struct planned_cell *cell);
/* Whether this wheel, which `first` made, is all that `cell` would make. */
bool wheel_serves(struct arena *a, const char *wheel, const struct planned_cell *first,
                  const struct planned_cell *cell);

/* expand.c */
/* Adds a member's cells to the plan, or to those that it leaves out. */
struct error *member_expand(struct arena *a, const struct matrix_request *request,
                            const struct member *member, struct matrix_plan *plan);
/* "torch2.11-cu13.0"; empty for a cell with none of these axes. */
const char *gpu_axes_name(struct arena *a, const struct planned_cell *cell);
/* Splits a flag's comma list, unless it is one path. */
struct strlist axis_flag_values(struct arena *a, const char *text);

/* relate.c */
/* Sets `leader`, `merged_with`, `sees` and the groups, and refuses cells that would clash. */
struct error *cells_relate(struct arena *a, const struct matrix_request *request,
                           struct matrix_plan *plan);
unsigned cell_cuda_major(const struct planned_cell *cell); /* 0 if it has none */
/* Whether the wheel of `offered` could be installed beside that of `cell`, by their axes. */
bool cells_go_together(const struct planned_cell *offered, const struct planned_cell *cell);
/* For two cells whose wheels have one name. `file_name` may be NULL. */
struct error *cells_clash(struct arena *a, const struct planned_cell *first,
                          const struct planned_cell *second, const char *file_name);

/* contain.c */
/* What `container` says for this cell. It has no image if that names something the cell lacks. */
struct error *cell_container_settings(struct arena *a, const struct matrix_plan *plan,
                                      const struct planned_cell *cell,
                                      struct container_settings *out);

/* values.c */
/* Fills in placeholders for one cell. It points into itself, so it must not be copied. */
struct cell_values {
    const struct planned_cell *cell;
    bool may_search; /* for what the axes do not tell, such as a toolkit's root */
    struct sdk sdk;
    struct facts facts;
    struct scope scope;
};
void cell_values_start(struct arena *a, const char *platform, const struct planned_cell *cell,
                       struct cell_values *out);
/* The request for the cell's build: the matrix's, with the cell's axes and `config-settings`. */
struct error *cell_values_request(struct arena *a, const struct cell_values *values,
                                  const struct build_request *shared, struct build_request *out);
const char *platform_system(const char *platform);  /* as `os_name` */
const char *platform_machine(const char *platform); /* as `os_machine` */

#endif
