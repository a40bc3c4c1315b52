/* The output folder. It gets only wheels that passed, and keeps none that a cell has outdated. */
#include "release/matrix/running.h"

#include "base/fs.h"
#include "base/hash.h"
#include "base/path.h"
#include "base/report.h"
#include "format/version.h"
#include "wheel/wheel.h"

/* Then the paths that a cell's wheels were copied to, a line each. */
#define RECORD_HEADING "warpwheel published 1\n"

static void mark_output(struct run *run, const char *wheel, const char *path) {
    for (size_t i = 0; i < run->count; i++) {
        struct cell_run *cell = &run->cells[i];
        struct task_result *const tasks[] = {&cell->build, &cell->merge, &cell->test};
        for (size_t j = 0; j < ARRAY_LEN(tasks); j++)
            if (str_eq(tasks[j]->wheel, wheel)) {
                tasks[j]->wheel = path;
                tasks[j]->is_output = true;
            }
    }
}

static struct error *give_out(struct arena *a, struct run *run, const char *wheel, const char *path,
                              struct strlist *wheels) {
    if (!strlist_has(wheels, path) && !files_are_equal(a, wheel, path))
        TRY(fs_copy(a, wheel, path));
    strlist_add_unique(a, wheels, path);
    mark_output(run, wheel, path);
    return NULL;
}

const char *wheel_release(struct arena *a, const char *path) {
    struct wheel_name name;
    return wheel_name_parse(a, path, &name) ? "" : version_public(a, name.version);
}

/* The wheels of other releases are the user's to remove. So is a merged wheel, when one of its
 * cells is built alone and has not changed. */
static bool is_outdated(struct arena *a, const struct cell_run *cell, const char *path) {
    const char *stated = cell->cell->member->project.metadata.version;
    const char *release = cell->final ? wheel_release(a, cell->final)
                          : stated    ? version_public(a, stated)
                                      : NULL;
    bool is_apart = cell->final && !str_eq(cell->final_name, path_base(cell->final));
    if (is_apart && cell->build.outcome == TASK_FRESH && cell->test.outcome < TASK_FAILED)
        return false;
    return !release || str_eq(release, wheel_release(a, path));
}

static struct error *withdraw(struct arena *a, const struct cell_run *cell, const char *path) {
    const char *dir = path_join(a, cell->dir, "outdated");
    TRY(fs_copy(a, path, path_join(a, dir, path_base(path))));
    report_note("moved the outdated `%s` to `%s`", path_base(path), dir);
    return fs_remove_tree(a, path);
}

static struct error *renew_record(struct arena *a, const struct run *run,
                                  const struct cell_run *cell, const struct strlist *wheels) {
    const char *record = path_join(a, cell->dir, "published"), *text = fs_try_read(a, record);
    const char *listed = text ? str_after(text, RECORD_HEADING) : NULL;
    struct strlist before = str_split(a, listed ? listed : "", "\n"), now = {0};
    for (size_t i = 0; i < before.count; i++) {
        const char *path = before.items[i];
        if (!fs_is_file(path))
            continue;
        if (str_eq(path_dir(a, path), run->out_dir) && !strlist_has(wheels, path) &&
            is_outdated(a, cell, path))
            TRY(withdraw(a, cell, path));
        else
            strlist_add_unique(a, &now, path);
    }
    const char *own = cell->final ? path_join(a, run->out_dir, cell->final_name) : NULL;
    if (own && strlist_has(wheels, own))
        strlist_add_unique(a, &now, own);
    return fs_write_text(a, record,
                         str_printf(a, RECORD_HEADING "%s\n", strlist_join(a, &now, "\n")));
}

struct error *cells_publish(struct arena *a, struct run *run, struct strlist *wheels) {
    for (size_t i = 0; i < run->count; i++) {
        const struct cell_run *cell = &run->cells[i];
        if (cell->is_chosen && cell->final && !wheel_is_held_back(run, cell->final))
            TRY(give_out(a, run, cell->final, path_join(a, run->out_dir, cell->final_name),
                         wheels));
    }
    for (size_t i = 0; i < run->count; i++)
        if (run->cells[i].is_chosen)
            TRY(renew_record(a, run, &run->cells[i], wheels));
    return NULL;
}

static struct error *hand_over(struct arena *a, struct run *run, const struct cell_run *cell,
                               struct strlist *wheels) {
    const char *dir = path_join(a, run->out_dir, cell->cell->name), *wheel = cell->build.wheel;
    const char *torch_note = path_join(a, dir, TORCH_NOTE);
    TRY(fs_remove_tree(a, torch_note));
    if (wheel && !cell->build.is_output) {
        if (cell->torch)
            TRY(fs_write_text(a, torch_note, str_printf(a, "%s\n", cell->torch)));
        TRY(give_out(a, run, wheel, path_join(a, dir, path_base(wheel)), wheels));
    }
    struct strlist names = fs_glob(a, dir, "*.whl");
    for (size_t i = 0; i < names.count; i++)
        if (!strlist_has(wheels, path_join(a, dir, names.items[i])))
            TRY(withdraw(a, cell, path_join(a, dir, names.items[i])));
    return NULL;
}

struct error *cells_hand_over(struct arena *a, struct run *run, struct strlist *wheels) {
    for (size_t i = 0; i < run->count; i++)
        if (run->cells[i].is_chosen)
            TRY(hand_over(a, run, &run->cells[i], wheels));
    return NULL;
}
