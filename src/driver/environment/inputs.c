#include "driver/environment/inputs.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "driver/stamp.h"
#include "project/file_rules.h"
#include "project/requirement.h"

#include <string.h>

/* Each holds the names of files, with spaces between them. */
static const char *const file_variables[] = {
    "PIP_CONSTRAINT",      "PIP_BUILD_CONSTRAINT", "PIP_REQUIREMENT", "UV_CONSTRAINT",
    "UV_BUILD_CONSTRAINT", "UV_OVERRIDE",          "UV_EXCLUDE",      NULL};
/* These narrow the choice of versions too. Indexes are left out, as their passwords change. */
static const char *const choice_variables[] = {
    "PIP_PRE",       "PIP_NO_BINARY", "PIP_ONLY_BINARY",  "PIP_UPLOADED_PRIOR_TO",
    "UV_PRERELEASE", "UV_RESOLUTION", "UV_EXCLUDE_NEWER", NULL};

const char *requirement_source(struct arena *a, const char *requirement) {
    struct requirement parsed;
    if (requirement_parse(a, requirement, &parsed) || !parsed.url)
        return NULL;
    const char *in_git = str_after(parsed.url, "git+");
    const char *path =
        file_url_path(a, in_git ? str_slice(a, in_git, strcspn(in_git, "@")) : parsed.url);
    return path && !str_ends(path, ".whl") ? path_normalize(a, path) : NULL;
}

/* A relative name starts from the user's folder, or else from `dir`, where the installer runs. */
static const char *constraint_path(struct arena *a, const char *name, const char *dir) {
    if (is_url(name))
        return file_url_path(a, name);
    return fs_absolute(a, dir && !fs_exists(name) ? path_join(a, dir, name) : name);
}

static struct strlist names_in(struct arena *a, const char *variable) {
    return str_split(a, os_env(variable) ? os_env(variable) : "", " \t\n");
}

struct strlist constraint_settings(struct arena *a, const char *dir) {
    struct strlist settings = {0};
    for (const char *const *variable = file_variables; *variable; variable++) {
        struct strlist names = names_in(a, *variable);
        for (size_t i = 0; i < names.count; i++)
            if (!is_url(names.items[i]) && !path_is_absolute(names.items[i]))
                names.items[i] = file_url(a, constraint_path(a, names.items[i], dir));
        if (names.count)
            strlist_addf(a, &settings, "%s=%s", *variable, strlist_join(a, &names, " "));
    }
    return settings;
}

/* Adds the file, and those that it takes in. */
static void add_constraint_file(struct arena *a, const char *path, struct strlist *files) {
    if (!path || strlist_has(files, path))
        return;
    strlist_add(a, files, path);
    const char *text = fs_try_read(a, path);
    struct strlist words = str_split(a, text ? text : "", " =\t\r\n");
    for (size_t i = 0; i + 1 < words.count; i++) {
        const char *name = words.items[i + 1];
        if (str_in(words.items[i], ARGV("-c", "-r", "--constraint", "--requirement")))
            add_constraint_file(a,
                                is_url(name)
                                    ? file_url_path(a, name)
                                    : path_normalize(a, path_join(a, path_dir(a, path), name)),
                                files);
    }
}

static struct strlist constraint_files(struct arena *a, const char *dir) {
    struct strlist files = {0};
    for (const char *const *variable = file_variables; *variable; variable++) {
        struct strlist names = names_in(a, *variable);
        for (size_t i = 0; i < names.count; i++)
            add_constraint_file(a, constraint_path(a, names.items[i], dir), &files);
    }
    return files;
}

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

static void stamp_set_variables(struct hasher *stamp, const char *const *names) {
    for (; *names; names++)
        if (os_env(*names)) {
            hasher_add_field(stamp, *names);
            hasher_add_field(stamp, os_env(*names));
        }
}

void install_stamp_inputs(struct arena *a, struct hasher *stamp, const struct install *install) {
    struct strlist constraints = constraint_files(a, install->dir);
    struct strlist sources = source_files(a, &install->requirements);
    stamp_set_variables(stamp, file_variables);
    stamp_set_variables(stamp, choice_variables);
    for (size_t i = 0; i < constraints.count; i++)
        stamp_add_contents(a, stamp, constraints.items[i]);
    for (size_t i = 0; i < sources.count; i++) {
        hasher_add_field(stamp, sources.items[i]);
        stamp_add_contents(a, stamp, sources.items[i]);
    }
    if (install->no_cache && sources.count) {
        uint64_t doubt = os_random();
        hasher_add(stamp, &doubt, sizeof doubt);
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
