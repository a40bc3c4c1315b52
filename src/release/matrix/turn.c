#include "release/matrix/turn.h"

#include "base/dirs.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "driver/written.h"
#include "release/matrix/before.h"

/* File times move in ticks, and two writes within one would look like the same. */
#define TICK_SECONDS 0.02

static const char *record_of(struct arena *a, const struct turn *turn,
                             const struct planned_cell *cell) {
    return str_printf(a, "%s/%s/before.written", turn->shared->build_dir, cell->name);
}

static void watch(struct arena *a, struct strlist *dirs, const char *dir) {
    if (!dirs->count || !path_below(dir, dirs->items[0]))
        strlist_add_unique(a, dirs, dir);
}

static struct map survey(struct arena *a, const struct turn *turn) {
    struct strlist dirs = {0}, ignored = {0};
    watch(a, &dirs, turn->plan->root->dir);
    watch(a, &dirs, turn->cell->member->project.dir);
    /* Even those in the project, as they may lie in a folder that is ignored. */
    strlist_extend_unique(a, &dirs, &turn->link_dirs);
    strlist_extend(a, &ignored, &turn->shared->outputs);
    STRLIST_ADD(a, &ignored, fs_absolute(a, dirs_home(a)), fs_absolute(a, dirs_cache(a)),
                fs_absolute(a, os_temp_dir()));
    return written_survey(a, &dirs, &ignored);
}

static struct error *run_and_record(struct arena *a, struct turn *turn) {
    const struct matrix_settings *matrix = &turn->cell->member->matrix;
    struct map before = survey(a, turn);
    os_sleep(TICK_SECONDS);
    struct error *err = before_run(a, turn->scope, &matrix->before, matrix->before_dir);
    struct map after = survey(a, turn);
    turn->written = written_between(a, &before, &after, &turn->written);
    struct error *unsaved = written_save(a, record_of(a, turn, turn->cell), &turn->written);
    return err ? err : unsaved;
}

static struct error *lock_and_provide(struct arena *a, struct turn *turn, bool have_run) {
    TRY(lock_take(a, path_join(a, turn->shared->build_dir, "before.lock"), "the `before` commands",
                  &turn->lock));
    turn->written = written_load(a, record_of(a, turn, turn->cell));
    if (!have_run || written_find_changed(a, &turn->written))
        TRY(run_and_record(a, turn));
    turn->stamp = written_stamp(a, &turn->written);
    return NULL;
}

/* The records outlast a run, so the next one knows from its start. */
static const char *find_contested_file(struct arena *a, const struct turn *turn) {
    const char *path = NULL;
    for (size_t i = 0; !path && i < turn->plan->cells.count; i++) {
        struct map theirs = written_load(a, record_of(a, turn, turn->plan->cells.items[i]));
        path = written_find_clash(&turn->written, &theirs);
    }
    return path;
}

struct error *turn_begin(struct arena *a, struct turn *turn, bool have_run) {
    if (!turn->cell->member->matrix.before.count)
        return NULL;
    TRY(lock_and_provide(a, turn, have_run));
    const char *contested = find_contested_file(a, turn);
    if (contested)
        report_warning("cells run one at a time, as `before` writes `%s` differently for each; "
                       "a path with a placeholder such as `{cuda.major}` lets them run together",
                       contested);
    else
        os_close(&turn->lock);
    return NULL;
}

bool turn_was_disturbed(struct arena *a, const struct turn *turn) {
    return turn->written.count && !turn->lock.is_open &&
           (!str_eq(turn->stamp, written_stamp(a, &turn->written)) ||
            written_find_changed(a, &turn->written));
}

struct error *turn_begin_alone(struct arena *a, struct turn *turn) {
    report_status("Repeating", "the work, as a file that `before` wrote was written to meanwhile");
    return lock_and_provide(a, turn, true);
}

void turn_end(struct turn *turn) {
    os_close(&turn->lock);
}
