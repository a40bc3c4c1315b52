/* Keeps what one cell's `before` wrote out of another cell's build and test.
 *
 * Cells run `before` in turn, under one lock. A cell keeps that lock to its end if it wrote a file
 * that another cell wants with other content. The first of two such cells cannot know that yet, so
 * each looks at its files again afterwards, and does its work anew if they were written to. */
#ifndef WARPWHEEL_RELEASE_MATRIX_TURN_H
#define WARPWHEEL_RELEASE_MATRIX_TURN_H

#include "base/os/file.h"
#include "engine/memo.h"
#include "release/matrix/plan.h"

struct turn {
    const struct matrix_plan *plan;
    const struct planned_cell *cell;
    const struct build_request *shared; /* its `build_dir` holds the folders of the cells */
    const struct scope *scope;
    struct strlist link_dirs; /* of `find-links`, whether or not they exist */

    struct os_file lock;
    struct memo generated;  /* the contents of the files that the commands wrote */
    struct memo identities; /* of those files, when the work began */
};

/* Runs the commands, unless they `have_run` and their files are still as they left them. */
struct error *turn_begin(struct arena *a, struct turn *turn, bool have_run);
/* Whether the work since then may have read what another cell's `before` wrote. */
bool turn_was_disturbed(struct arena *a, struct turn *turn);
/* Restores the cell's files, and keeps all other cells' commands waiting until `turn_end`. */
struct error *turn_begin_alone(struct arena *a, struct turn *turn);
void turn_end(struct turn *turn);

#endif
