/* In-place and editable builds: the binaries go beside the Python sources. */
#include "driver/table/package.h"

#include "base/fs.h"
#include "base/hash.h"
#include "base/outcome.h"
#include "base/path.h"
#include "base/report.h"
#include "format/facts.h"
#include "project/files.h"

#include <string.h>

/* Lists what the last build placed, one `SHA256 PATH` a line, so that we replace and remove only
 * what is still ours. */
#define PLACED_HEADER "warpwheel placed 1"

bool package_is_data(const char *target) {
    const char *slash = strchr(target, '/');
    size_t ending = strlen(".data");
    return slash && (size_t)(slash - target) > ending && str_starts(slash - ending, ".data/");
}

/* The folder that holds a package, and so must be on `sys.path`. */
static const char *import_dir(struct arena *a, const struct cell *cell,
                              const struct package_file *package) {
    const char *dir = path_normalize(a, path_join(a, cell->project->dir, package->source));
    for (size_t depth = str_split(a, package->target, "/").count; depth > 0; depth--)
        dir = path_dir(a, dir);
    return dir;
}

/* A file that belongs to no package goes beside the first. */
static const char *import_dir_for(struct arena *a, const struct cell *cell,
                                  const struct package_files *packages, const char *target) {
    for (size_t i = 0; i < packages->count; i++)
        if (path_below(target, packages->items[i].target))
            return import_dir(a, cell, &packages->items[i]);
    return packages->count ? import_dir(a, cell, &packages->items[0]) : cell->project->dir;
}

struct strlist package_places(struct arena *a, const struct cell *cell,
                              const struct built_files *files) {
    struct package_files packages = {0};
    struct strlist places = {0};
    if (failed(files_packages(a, cell->project, &cell->settings, &packages)))
        return places;
    for (size_t i = 0; i < files->count; i++) {
        const char *target = files->items[i].target;
        strlist_add(a, &places, path_join(a, import_dir_for(a, cell, &packages, target), target));
    }
    return places;
}

/* NULL if the file cannot be read. */
static const char *record_line(struct arena *a, const char *content, const char *place) {
    struct digest digest;
    return failed(hash_file(a, content, &digest))
               ? NULL
               : str_printf(a, "%s %s", digest_hex(a, &digest), place);
}

static bool is_binary(struct arena *a, const char *path) {
    struct binary_facts facts = {0};
    return failed(binary_read_file(a, path, BINARY_WITHOUT_GPU_CODE, &facts)) ||
           facts.format != BINARY_NONE;
}

/* A binary that we have no record of is most often another configuration's, and must give way.
 * It may be the user's only copy, though, so the first of each name is saved. */
static struct error *save_replaced(struct arena *a, const struct cell *cell,
                                   const struct built_file *file, const char *to) {
    const char *copy = str_printf(a, "%s/replaced/%s", cell->dir, file->target);
    if (fs_exists(copy))
        return NULL;
    TRY(fs_copy(a, to, copy));
    report_note("the `%s` that was there is saved as `%s`", cell_short_path(a, cell, to),
                cell_short_path(a, cell, copy));
    return NULL;
}

static struct error *place_file(struct arena *a, const struct cell *cell,
                                const struct built_file *file, const char *to,
                                const struct strlist *before, struct strlist *placed) {
    const char *wanted = record_line(a, file->path, to), *present = record_line(a, to, to);
    bool is_ours = !fs_exists(to) || (present && strlist_has(before, present));
    if (present && str_eq(present, wanted)) {
        /* One that we did not place may be the user's own, which a step only copies. */
        if (is_ours)
            strlist_add(a, placed, present);
        return NULL;
    }
    if (!is_ours && !(present && is_binary(a, to))) {
        report_warning("`%s` was kept, though the build made a different file of that name",
                       cell_short_path(a, cell, to));
        return NULL;
    }
    if (!is_ours)
        TRY(save_replaced(a, cell, file, to));
    TRY(fs_copy(a, file->path, to));
    if (wanted)
        strlist_add(a, placed, wanted);
    report_status("Placed", "%s", cell_short_path(a, cell, to));
    return NULL;
}

/* A module that was renamed, or became abi3, would otherwise still be imported. */
static void remove_leftovers(struct arena *a, const struct strlist *before,
                             const struct strlist *placed) {
    for (size_t i = 1; i < before->count; i++) {
        const char *line = before->items[i], *space = strchr(line, ' ');
        if (space && !strlist_has(placed, line) &&
            str_eq(record_line(a, space + 1, space + 1), line))
            os_remove(space + 1);
    }
}

struct error *package_in_place(struct arena *a, const struct cell *cell,
                               const struct built_files *files, struct strlist *import_dirs) {
    struct package_files packages = {0};
    TRY(files_packages(a, cell->project, &cell->settings, &packages));
    for (size_t i = 0; i < packages.count; i++)
        strlist_add_unique(a, import_dirs, import_dir(a, cell, &packages.items[i]));

    const char *record_path = path_join(a, cell->dir, "placed");
    const char *record = fs_try_read(a, record_path);
    /* A build folder that was copied with its project lists the other copy's files. */
    const char *header = str_printf(a, PLACED_HEADER " %s", cell->project->dir);
    struct strlist before = str_lines(a, record ? record : ""), placed = {0};
    if (before.count && !str_eq(before.items[0], header))
        before = (struct strlist){0};
    strlist_add(a, &placed, header);
    for (size_t i = 0; i < files->count; i++) {
        const struct built_file *file = &files->items[i];
        if (package_is_data(file->target))
            continue;
        const char *dir = import_dir_for(a, cell, &packages, file->target);
        strlist_add_unique(a, import_dirs, dir);
        TRY(place_file(a, cell, file, path_join(a, dir, file->target), &before, &placed));
    }
    remove_leftovers(a, &before, &placed);
    return fs_write_text(a, record_path, strlist_join(a, &placed, "\n"));
}
