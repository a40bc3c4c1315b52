#include "driver/environment/inputs.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "driver/watch.h"
#include "project/file_rules.h"

#include <string.h>

/* These narrow the choice of versions too. Indexes are left out, as their passwords change. */
static const char *const choice_variables[] = {
    "PIP_PRE",       "PIP_NO_BINARY", "PIP_ONLY_BINARY",  "PIP_UPLOADED_PRIOR_TO",
    "UV_PRERELEASE", "UV_RESOLUTION", "UV_EXCLUDE_NEWER", NULL};

struct source_walk {
    struct arena *arena;
    const char *dir;
};

/* Installers build in the folder itself, and what they leave there is no change to it. Of `.git`,
 * only the commits that its names stand for count. */
static bool is_no_input(void *context, const char *relative, bool is_dir) {
    const struct source_walk *walk = context;
    if (str_starts(relative, ".git/"))
        return !path_matches_any(ARGV(".git/HEAD", ".git/packed-refs", ".git/refs", ".git/refs/**"),
                                 relative);
    return str_in(relative, ARGV("build", "dist")) ||
           path_matches_any(ARGV("__pycache__", "*.egg-info", ".*_cache"), path_base(relative)) ||
           (is_dir &&
            folder_is_generated(walk->arena, path_join(walk->arena, walk->dir, relative)));
}

static struct strlist source_files(struct arena *a, const struct strlist *requirements) {
    struct strlist files = {0};
    for (size_t i = 0; i < requirements->count; i++) {
        const char *source = requirement_source(a, requirements->items[i]);
        struct strlist below = {0};
        if (source && fs_is_dir(source)) /* the installer reports what cannot be read */
            (void)fs_walk(a, source, is_no_input, &(struct source_walk){a, source}, &below);
        else if (source)
            strlist_add(a, &files, source);
        for (size_t k = 0; k < below.count; k++)
            strlist_add(a, &files, path_join(a, source, below.items[k]));
    }
    return files;
}

static void note_set_variables(struct arena *a, struct memo *memo, const char *const *names) {
    for (; *names; names++)
        if (os_env(*names))
            memo_note(a, memo, str_printf(a, "`%s`", *names), os_env(*names));
}

void install_note_inputs(struct arena *a, struct memo *memo, const struct install *install) {
    struct strlist constraints = constraint_files(a, install->dir);
    struct strlist sources = source_files(a, &install->requirements);
    note_set_variables(a, memo, constraint_variables);
    note_set_variables(a, memo, choice_variables);
    for (size_t i = 0; i < constraints.count; i++)
        watch_contents(a, memo, constraints.items[i]);
    for (size_t i = 0; i < sources.count; i++)
        memo_note_file(a, memo, sources.items[i], sources.items[i]);
    if (install->no_cache && sources.count) {
        uint64_t unique = os_random();
        memo_note_bytes(a, memo, "`--no-cache`", &unique, sizeof unique);
    }
}

struct strlist install_input_paths(struct arena *a, const struct install *install) {
    struct strlist paths = constraint_files(a, install->dir);
    struct strlist sources = source_files(a, &install->requirements);
    struct map dirs = {0};
    strlist_extend(a, &paths, &sources);
    /* A folder's time tells of a new file in it. */
    for (size_t i = 0; i < sources.count; i++)
        if (map_add(a, &dirs, path_dir(a, sources.items[i])))
            strlist_add(a, &paths, path_dir(a, sources.items[i]));
    return paths;
}
