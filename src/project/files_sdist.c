/* An sdist holds what git tracks, what is neither ignored nor left by a build, and all that the
 * settings name under any condition. */
#include "project/files.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "project/file_rules.h"
#include "project/requirement.h"

#include <string.h>

struct collection {
    struct arena *a;
    const struct project *project;
    struct map files;
    bool obey_gitignore;
    struct strlist ignored;
    const char *walked; /* the folder that `fs_walk` is in */
};

static void collect(struct collection *c, const char *path) {
    const struct settings *settings = &c->project->settings;
    if (file_patterns_match(c->a, &settings->sdist_exclude, path, false))
        return;
    if (file_is_build_input(path) || !file_patterns_match(c->a, &settings->exclude, path, false))
        map_add(c->a, &c->files, path);
}

static bool is_leftover(const struct collection *c, const char *path, bool is_dir) {
    static const char *const outputs[] = {"build", "dist", "wheelhouse", NULL};
    const char *own_sdists =
        str_printf(c->a, "%s-*.tar.gz", name_for_file(c->a, c->project->metadata.name));
    return str_in(path, outputs) || file_is_clutter(c->a, c->project->dir, path, is_dir) ||
           (!is_dir && (file_is_binary(path) || path_matches(own_sdists, path_base(path))));
}

static bool skip_unwanted(void *context, const char *relative, bool is_dir) {
    struct collection *c = context;
    const char *path = path_join(c->a, c->walked, relative);
    struct arena scratch = {0};
    bool ignored = file_patterns_match(&scratch, &c->ignored, path, is_dir);
    arena_free(&scratch);
    if (ignored || is_leftover(c, path, is_dir))
        return true;
    if (is_dir && c->obey_gitignore)
        file_patterns_add_gitignore(c->a, c->project->dir, path, &c->ignored);
    return false;
}

static struct error *collect_by_walking(struct collection *c, const char *dir) {
    struct strlist files = {0};
    c->walked = dir;
    if (c->obey_gitignore)
        file_patterns_add_gitignore(c->a, c->project->dir, dir, &c->ignored);
    TRY(fs_walk(c->a, path_join(c->a, c->project->dir, dir), skip_unwanted, c, &files));
    for (size_t i = 0; i < files.count; i++)
        collect(c, path_join(c->a, dir, files.items[i]));
    return NULL;
}

/* Nothing where git, or a repository, is missing. */
static struct strlist git_files(struct arena *a, const char *dir, const char *which) {
    struct os_command command = {.cwd = dir};
    struct os_result result = {0};
    struct strlist files = {0};
    STRLIST_ADD(a, &command.argv, "git", "ls-files", "-z", "--exclude-standard", which);
    if (os_run(a, &command, &result) || result.status != 0)
        return files;
    for (size_t at = 0; at < result.out.size; at += strlen(result.out.data + at) + 1)
        strlist_add(a, &files, path_normalize(a, result.out.data + at));
    return files;
}

static bool lies_in_leftover(const struct collection *c, const char *path, bool is_dir) {
    if (strchr(path, '/') && lies_in_leftover(c, path_dir(c->a, path), true))
        return true;
    return is_leftover(c, path, is_dir);
}

static struct error *collect_from_git(struct collection *c, const char *dir, bool *answered);

/* git lists a submodule, another repository or a link to a folder as one entry. */
static struct error *collect_folder(struct collection *c, const char *dir) {
    const char *path = path_join(c->a, c->project->dir, dir);
    struct strlist names = {0};
    bool answered = false;
    TRY(os_list_dir(c->a, path, &names));
    if (!names.count)
        report_warning("`%s` is empty; if it is a submodule, run `git submodule update --init`",
                       dir);
    if (strlist_has(&names, ".git") && os_stat_link(path).kind == OS_DIR)
        TRY(collect_from_git(c, dir, &answered));
    return answered ? NULL : collect_by_walking(c, dir);
}

static struct error *collect_from_git(struct collection *c, const char *dir, bool *answered) {
    const char *root = path_join(c->a, c->project->dir, dir);
    struct strlist files = git_files(c->a, root, "--cached");
    size_t tracked = files.count;
    struct strlist others = git_files(c->a, root, "--others");
    strlist_extend(c->a, &files, &others);
    /* A project that an outer repository ignores is no part of that repository. */
    *answered = *dir ? tracked > 0 : strlist_has(&files, "pyproject.toml");
    for (size_t i = 0; *answered && i < files.count; i++) {
        const char *path = path_join(c->a, dir, files.items[i]);
        enum os_kind kind = os_stat(path_join(c->a, c->project->dir, path)).kind;
        if (str_eq(files.items[i], ".") ||
            (i >= tracked && lies_in_leftover(c, path, kind == OS_DIR)))
            continue;
        if (kind == OS_DIR)
            TRY(collect_folder(c, path));
        else if (kind == OS_FILE)
            collect(c, path);
    }
    return NULL;
}

static struct error *check_place(struct arena *a, const char *path) {
    TRY(file_check_name(a, path));
    if (path_stays_inside(path))
        return NULL;
    return error_hint(
        a, error_usage(a, "an sdist cannot hold `%s`, which is outside the project", path),
        "link to it from inside the project and name the link; an sdist holds what "
        "a link leads to");
}

/* Adds what a setting names, ignored or not. A placeholder that is still open may be anything. */
static struct error *collect_named(struct collection *c, const char *item,
                                   bool (*wanted)(const char *path)) {
    char *pattern = project_relative(c->a, c->project->dir, item);
    if (*item == '!' || *pattern == '{' || path_is_absolute(pattern))
        return NULL;
    for (char *open, *close; (open = strchr(pattern, '{')) && (close = strchr(open, '}'));) {
        *open = '*';
        memmove(open + 1, close + 1, strlen(close + 1) + 1);
    }
    struct strlist files = {0};
    if (!str_eq(pattern, "."))
        TRY(files_matching(c->a, c->project->dir, pattern, &files));
    for (size_t i = 0; i < files.count; i++) {
        if (wanted && !wanted(files.items[i]))
            continue;
        TRY(check_place(c->a, files.items[i]));
        collect(c, files.items[i]);
    }
    return NULL;
}

static struct error *collect_all_named(struct collection *c, const struct strlist *items,
                                       bool (*wanted)(const char *path)) {
    for (size_t i = 0; i < items->count; i++)
        TRY(collect_named(c, items->items[i], wanted));
    return NULL;
}

static bool is_no_binary(const char *path) {
    return !file_is_binary(path);
}

static struct error *collect_from_settings(struct collection *c) {
    const struct settings *settings = &c->project->settings;
    struct package_files packages;
    TRY(files_packages(c->a, c->project, settings, &packages));
    for (size_t i = 0; i < packages.count; i++)
        TRY(collect_named(c, packages.items[i].source, is_no_binary));
    TRY(collect_all_named(c, &settings->possible_packages, is_no_binary));
    for (size_t i = 0; i < settings->possible_include.count; i++)
        TRY(collect_named(c, settings->possible_include.items[i].from, NULL));
    TRY(collect_all_named(c, &settings->possible_sources, NULL));
    TRY(collect_all_named(c, &settings->possible_include_dirs, file_is_build_input));
    return collect_all_named(c, &settings->sdist_include, NULL);
}

struct error *files_for_sdist(struct arena *a, const struct project *project, struct strlist *out) {
    /* An unpacked sdist was chosen once already, and may hold files that git would ignore. */
    bool in_sdist = fs_is_file(path_join(a, project->dir, "PKG-INFO")) &&
                    !fs_exists(path_join(a, project->dir, ".git"));
    struct collection c = {a, project, .obey_gitignore = !in_sdist};
    bool answered = false;
    if (!in_sdist)
        TRY(collect_from_git(&c, "", &answered));
    if (!answered)
        TRY(collect_by_walking(&c, ""));
    TRY(collect_from_settings(&c));
    map_add(a, &c.files, "pyproject.toml");
    const struct strlist *read = &project->metadata.files_read;
    for (size_t i = 0; i < read->count; i++) {
        TRY(check_place(a, read->items[i]));
        map_add(a, &c.files, read->items[i]);
    }
    *out = (struct strlist){0};
    for (size_t i = 0; i < c.files.count; i++)
        if (!str_eq(c.files.items[i].key, "PKG-INFO"))
            strlist_add(a, out, c.files.items[i].key);
    strlist_sort(out);
    return NULL;
}
