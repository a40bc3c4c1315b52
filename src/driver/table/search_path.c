/* Where a module looks for its libraries at run time. A wheel gets only entries that are relative
 * to the module; an in-place build gets this machine's folders as well. */
#include "driver/table/module.h"

#include "base/path.h"
#include "project/files.h"

#include <string.h>

const char *search_path_entry(struct arena *a, const char *folder, const char *to) {
    const char *origin = str_eq(os_name(), "macos") ? "@loader_path" : "$ORIGIN";
    /* Anchored deep enough for a `to` that leaves site-packages, as conda's `lib` does. */
    const char *root = "/prefix/lib/python/site-packages";
    const char *way = path_relative(a, path_normalize(a, path_join(a, root, folder)),
                                    path_normalize(a, path_join(a, root, to)));
    return *way && !str_eq(way, ".") ? str_printf(a, "%s/%s", origin, way) : origin;
}

static void add_local_dir(struct arena *a, struct cell *cell, const char *dir,
                          struct strlist *out) {
    strlist_add_unique(a, &cell->library_dirs, dir);
    if (cell_is_local(cell) && !strchr(dir, ':'))
        strlist_add_unique(a, out, dir);
}

void search_path_for_usage(struct arena *a, struct cell *cell, const struct usage *usage,
                           const char *folder, struct strlist *out) {
    const struct python *python = cell->python;
    /* An isolated build's own packages are deleted afterwards, and the target's come first. */
    const char *site =
        python->isolated && python->site_dirs.count ? python->site_dirs.items[0] : python->platlib;
    for (size_t i = 0; i < usage->runtime_dirs.count; i++) {
        const char *dir = usage->runtime_dirs.items[i];
        strlist_add_unique(a, out,
                           cell_is_local(cell) ? path_normalize(a, path_join(a, site, dir))
                                               : search_path_entry(a, folder, dir));
    }
    for (size_t i = 0; i < usage->local_runtime_dirs.count; i++)
        add_local_dir(a, cell, usage->local_runtime_dirs.items[i], out);
}

/* Where a folder of this machine is once the wheel is installed, relative to site-packages; NULL
 * if it is neither in the wheel nor in another package. */
static const char *installed_place(struct arena *a, const struct cell *cell,
                                   const struct package_files *packages, const char *dir) {
    const char *below = path_below(dir, cell_stage(a, cell));
    if (below)
        return below;
    for (size_t i = 0; i < packages->count; i++) {
        const char *source = path_join(a, cell->project->dir, packages->items[i].source);
        below = path_below(dir, path_normalize(a, source));
        if (below)
            return path_join(a, packages->items[i].target, below);
    }
    const struct strlist *sites = &cell->python->site_dirs;
    for (size_t i = 0; !cell_is_local(cell) && !below && i < sites->count; i++)
        if (str_ends(sites->items[i], "-packages"))
            below = path_below(dir, sites->items[i]);
    return below;
}

struct error *module_search_path(struct arena *a, struct cell *cell, const struct module *module,
                                 struct strlist *out) {
    const char *folder = path_dir(a, module->target);
    struct strlist dirs = {0};
    strlist_extend(a, &dirs, &module->extension->library_dirs);
    for (size_t i = 0; i < module->step_libraries.count; i++)
        if (!str_ends(module->step_libraries.items[i], ".a"))
            strlist_add(a, &dirs, path_dir(a, module->step_libraries.items[i]));

    struct package_files packages = {0};
    if (dirs.count)
        TRY(files_packages(a, cell->project, &cell->settings, &packages));
    for (size_t i = 0; i < dirs.count; i++) {
        const char *dir = path_normalize(a, path_join(a, cell->project->dir, dirs.items[i]));
        const char *place = installed_place(a, cell, &packages, dir);
        if (place) {
            strlist_add_unique(a, out, search_path_entry(a, folder, place));
            strlist_add_unique(a, &cell->library_dirs, dir);
        } else if (!str_eq(path_base(dir), "stubs")) {
            add_local_dir(a, cell, dir, out);
        }
    }
    search_path_for_usage(a, cell, &module->usage, folder, out);
    return NULL;
}
