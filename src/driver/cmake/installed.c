/* What a step's `install` rules may read, so that a build that changed none of it copies nothing.
 */
#include "driver/cmake/run.h"

#include "base/fs.h"
#include "base/path.h"
#include "driver/stamp.h"

#include <string.h>

static void add_files(struct arena *a, struct hasher *stamp, const char *dir,
                      const struct strlist *names) {
    for (size_t i = 0; i < names->count; i++)
        stamp_add_file(stamp, path_join(a, dir, names->items[i]));
}

/* CMake's scripts have each source, and each other script, as a whole path in quotes. */
static void add_script(struct arena *a, struct hasher *stamp, const char *script,
                       struct map *seen) {
    const char *text = map_add(a, seen, script) ? fs_try_read(a, script) : NULL;
    struct strlist pieces = str_split(a, text ? text : "", "\"");
    bool names_folders = false;
    for (size_t i = 0; i < pieces.count; i++) {
        const char *piece = pieces.items[i];
        struct strlist names = {0};
        names_folders = strstr(piece, "TYPE DIRECTORY") || strstr(piece, "FILES_FROM_DIR") ||
                        (names_folders && !strstr(piece, ")\n"));
        if (!path_is_absolute(piece) || path_matches("install_*manifest*", path_base(piece)))
            continue;
        if (fs_is_file(piece))
            stamp_add_file(stamp, piece);
        else if (names_folders)
            (void)fs_walk(a, piece, NULL, NULL, &names);
        add_files(a, stamp, piece, &names);
        if (str_ends(piece, ".cmake"))
            add_script(a, stamp, piece, seen);
    }
}

const char *installed_stamp_sources(struct arena *a, const struct step_run *run) {
    const char *script = path_join(a, run->dir, "cmake_install.cmake");
    struct hasher stamp;
    stamp_start(&stamp);
    stamp_add_file(&stamp, script);
    add_script(a, &stamp, script, &(struct map){0});
    /* An `install(CODE)` may read any of these. */
    for (size_t i = 0; i < run->edges.count; i++)
        add_files(a, &stamp, run->dir, &run->edges.items[i].outputs);
    struct strlist names = step_sources(a, run, run->cell->project->dir);
    add_files(a, &stamp, run->cell->project->dir, &names);
    return stamp_finish(a, &stamp);
}
