#include "release/matrix/turn.h"

#include "base/dirs.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "driver/watch.h"
#include "release/matrix/before.h"

/* File times move in ticks, and two writes within one would look like the same. */
#define TICK_SECONDS 0.02

static const char *record_of(struct arena *a, const struct turn *turn,
                             const struct planned_cell *cell) {
    return str_printf(a, "%s/%s/before.memo", turn->shared->build_dir, cell->name);
}

static void watch(struct arena *a, struct strlist *dirs, const char *dir) {
    if (!dirs->count || !path_below(dir, dirs->items[0]))
        strlist_add_unique(a, dirs, dir);
}

static struct memo survey(struct arena *a, const struct turn *turn) {
    struct strlist dirs = {0}, ignored = {0};
    watch(a, &dirs, turn->plan->root->dir);
    watch(a, &dirs, turn->cell->member->project.dir);
    /* Even those in the project, as they may lie in a folder that is ignored. */
    strlist_extend_unique(a, &dirs, &turn->link_dirs);
    strlist_extend(a, &ignored, &turn->shared->outputs);
    STRLIST_ADD(a, &ignored, fs_absolute(a, dirs_home(a)), fs_absolute(a, dirs_cache(a)),
                fs_absolute(a, os_temp_dir()));
    return generated_survey(a, &dirs, &ignored);
}

static struct error *run_and_record(struct arena *a, struct turn *turn) {
    const struct matrix_settings *matrix = &turn->cell->member->matrix;
    struct memo before = survey(a, turn);
    os_sleep(TICK_SECONDS);
    struct error *err = before_run(a, turn->scope, &matrix->before, matrix->before_dir);
    struct memo after = survey(a, turn);
    turn->generated = generated_between(a, &before, &after, &turn->generated);
    struct error *unsaved = generated_save(a, &turn->generated, record_of(a, turn, turn->cell));
    return err ? err : unsaved;
}

static bool has_changed(struct arena *a, struct memo *files) {
    const char *why = memo_compare(a, &(struct memo){0}, files);
    if (why)
        report_detail("since `before` ran, %s", why);
    return why != NULL;
}

static struct error *lock_and_provide(struct arena *a, struct turn *turn, bool have_run) {
    TRY(lock_take(a, path_join(a, turn->shared->build_dir, "before.lock"), "the `before` commands",
                  &turn->lock));
    memo_load(a, record_of(a, turn, turn->cell), &turn->generated);
    if (!have_run || has_changed(a, &turn->generated))
        TRY(run_and_record(a, turn));
    turn->identities = memo_begin();
    for (size_t i = 0; i < turn->generated.count; i++)
        memo_watch(a, &turn->identities, WATCH_IDENTITY, turn->generated.items[i].name);
    memo_observe(a, &turn->identities);
    return NULL;
}

/* A file that another cell's commands write with other contents, or NULL. The records outlast a
 * run, so the next one knows from its start. */
static const char *find_contested_file(struct arena *a, const struct turn *turn) {
    for (size_t i = 0; i < turn->plan->cells.count; i++) {
        struct memo theirs = {0};
        memo_load(a, record_of(a, turn, turn->plan->cells.items[i]), &theirs);
        for (size_t j = 0; j < theirs.count; j++) {
            const struct watch *ours =
                memo_find(&turn->generated, WATCH_FILE, theirs.items[j].name);
            if (ours && !str_eq(ours->state, theirs.items[j].state))
                return ours->name;
        }
    }
    return NULL;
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

bool turn_was_disturbed(struct arena *a, struct turn *turn) {
    return !turn->lock.is_open &&
           (has_changed(a, &turn->identities) || has_changed(a, &turn->generated));
}

struct error *turn_begin_alone(struct arena *a, struct turn *turn) {
    report_status("Repeating", "the work, as a file that `before` wrote was written to meanwhile");
    return lock_and_provide(a, turn, true);
}

void turn_end(struct turn *turn) {
    os_close(&turn->lock);
}
