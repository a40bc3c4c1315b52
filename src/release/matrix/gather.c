/* Takes the cells' wheels from where `--cells-to` left them, on this or other machines. */
#include "release/matrix/running.h"

#include "base/fs.h"
#include "base/hash.h"
#include "base/path.h"
#include "format/version.h"
#include "release/matrix/planning.h"
#include "wheel/check/check.h"
#include "wheel/wheel.h"

#include <string.h>

/* Cells have the same names on every platform. */
static bool is_for_platform(const struct wheel_name *name, const char *platform) {
    if (str_eq(name->platform, "any"))
        return true;
    if (str_eq(platform_system(platform), "linux"))
        return strstr(name->platform, "linux") &&
               strstr(name->platform, platform_machine(platform));
    return str_starts(name->platform, str_starts(platform, "win") ? "win" : "macos");
}

/* Only a version that the file states is sure to be the same wherever the wheel was built. */
static struct error *check_version(struct arena *a, const struct project *project, const char *path,
                                   const struct wheel_name *name) {
    const char *version = project->metadata.version;
    if (!version || !toml_find(project->document, "project.version") ||
        str_eq(version_public(a, name->version), version_public(a, version)))
        return NULL;
    return error_new(a, "`%s` is not of version %s", path, version);
}

static struct error *find_wheel(struct arena *a, const struct run *run, const struct strlist *files,
                                const struct planned_cell *cell, const char **out) {
    for (size_t i = 0; i < files->count; i++) {
        const char *path = files->items[i];
        struct wheel_name name;
        if (!str_eq(path_base(path_dir(a, path)), cell->name) || wheel_name_parse(a, path, &name) ||
            !is_for_platform(&name, run->plan->platform))
            continue;
        if (*out && !files_are_equal(a, *out, path) && !str_eq(name.platform, "any"))
            return error_new(a, "it has two wheels, `%s` and `%s`", *out, path);
        TRY(check_version(a, &cell->member->project, path, &name));
        *out = *out ? *out : path;
    }
    return NULL;
}

/* The axis alone tells neither the patch release nor the build. */
static struct error *find_torch(struct arena *a, const char *wheel, struct cell_run *cell) {
    const char *note = path_join(a, path_dir(a, wheel), TORCH_NOTE), *text = fs_try_read(a, note);
    cell->torch = text ? str_trim(a, text) : cell->cell->torch;
    if (text && !version_normalize(a, cell->torch))
        return error_new(a, "`%s` does not hold a version of torch", note);
    return NULL;
}

static struct error *gather_one(struct arena *a, struct run *run, const struct strlist *files,
                                struct cell_run *cell) {
    const char *wheel = NULL;
    TRY(find_wheel(a, run, files, cell->cell, &wheel));
    for (const struct cell_run *first = run->cells; !wheel && first < cell; first++)
        if (first->build.wheel && wheel_serves(a, first->build.wheel, first->cell, cell->cell)) {
            cell_share(a, cell, first);
            return NULL;
        }
    if (!wheel)
        return error_new(a, "there is no wheel for %s in a folder `%s` below `%s`",
                         run->plan->platform, cell->cell->name, run->request->cells_from);
    /* A merged wheel is checked as a whole. */
    if (cell->is_chosen && !cell->cell->merged_with)
        TRY(check_built_wheel(
            a, wheel,
            &(struct check_options){.repair = &cell->cell->member->project.settings.repair}));
    TRY(find_torch(a, wheel, cell));
    cell->build.outcome = TASK_FETCHED;
    cell->build.wheel = wheel;
    return NULL;
}

struct error *cells_gather(struct arena *a, struct run *run) {
    const char *dir = fs_absolute(a, run->request->cells_from);
    struct strlist files = {0};
    if (!fs_is_dir(dir))
        return error_hint(a, error_usage(a, "`%s` is not a folder", run->request->cells_from),
                          "`--cells-from` takes what `--cells-to` wrote");
    TRY(fs_walk(a, dir, NULL, NULL, &files));
    for (size_t i = 0; i < files.count; i++)
        files.items[i] = path_join(a, dir, files.items[i]);
    for (size_t i = 0; i < run->count; i++) {
        struct error *err =
            run->cells[i].is_wanted ? gather_one(a, run, &files, &run->cells[i]) : NULL;
        if (err)
            task_fail(a, &run->cells[i].build, err);
    }
    return NULL;
}
