/* The fresh copy of the sources. In the user's own folder, a backend would trust what earlier
 * builds left there, and would leave more. */
#include "build/foreign/job.h"

#include "base/dirs.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "project/file_rules.h"
#include "project/repository.h"

#include <string.h>

/* `build` and `dist` are not here whole, because some projects keep sources under those names. */
static const char *const leftover_dirs[] = {
    "build/warpwheel",
    "build/lib",
    "build/lib.*",
    "build/temp.*",
    "build/bdist.*",
    "build/scripts-*",
    "_skbuild",
    ".mesonpy-*",
    ".eggs",
    ".tox",
    ".nox",
    "**/__pycache__",
    "**/CMakeFiles",
    NULL,
};
static const char *const leftover_files[] = {
    "**/*.cpython-*.so", "**/*.abi3.so", "**/CMakeCache.txt", "dist/*.whl", "dist/*.tar.gz", NULL,
};

struct copy {
    const struct cell *cell; /* NULL to take everything */
    const char *from, *to;
};

bool foreign_is_leftover(struct arena *a, const struct cell *cell, const char *relative,
                         bool is_dir) {
    if (path_matches_any(is_dir ? leftover_dirs : leftover_files, relative))
        return true;
    if (!is_dir)
        return false;
    const char *dir = cell->project->dir, *path = path_join(a, dir, relative);
    /* An sdist's list of files is all that some builds know of its package data. */
    if (str_ends(relative, ".egg-info"))
        return !fs_exists(path_join(a, dir, "PKG-INFO"));
    /* Our own folders may have been put inside the project. */
    return folder_is_generated(a, path) || str_eq(path, cell->dir) || str_eq(path, dirs_cache(a)) ||
           strlist_has(&cell->request->outputs, path) || str_eq(path, dirs_home(a)) ||
           str_starts(path_base(path), "warpwheel-builds-");
}

static struct error *copy_link(struct arena *a, const struct copy *copy, const char *relative) {
    const char *from = path_join(a, copy->from, relative), *to = path_join(a, copy->to, relative);
    const char *target = os_read_link(a, from);
    if (!target)
        return error_new(a, "cannot read the link `%s`", from);
    const char *reached = path_join(a, path_dir(a, from), target);
    const char *inside = path_below(path_normalize(a, reached), copy->from);
    if (!inside)
        target = reached;
    else if (path_is_absolute(target))
        target = path_join(a, copy->to, inside);
    TRY(fs_make_dirs(a, path_dir(a, to)));
    return os_make_link(a, target, to);
}

static struct error *copy_dir(struct arena *a, const struct copy *copy, const char *relative);

static struct error *copy_item(struct arena *a, const struct copy *copy, const char *relative) {
    const char *from = path_join(a, copy->from, relative), *to = path_join(a, copy->to, relative);
    struct os_stat info = os_stat_link(from);
    /* `build` may be a link to a roomier disk. Kept as one, it would bring the old builds along. */
    if (copy->cell && str_eq(relative, "build") && fs_is_dir(from))
        info.kind = OS_DIR;
    if (str_eq(path_base(relative), ".git"))
        return foreign_copy_git(a, from, to);
    if (copy->cell && foreign_is_leftover(a, copy->cell, relative, info.kind == OS_DIR))
        return NULL;
    if (info.kind == OS_DIR)
        return copy_dir(a, copy, relative);
    if (info.kind == OS_LINK)
        return copy_link(a, copy, relative);
    if (info.kind != OS_FILE)
        return NULL;
    TRY(fs_copy_unflushed(a, from, to));
    /* Cython and make tell generated sources from stale ones by time. */
    os_set_modified(to, info.modified_ns);
    return NULL;
}

static struct error *copy_dir(struct arena *a, const struct copy *copy, const char *relative) {
    struct strlist names = {0};
    TRY(os_list_dir(a, path_join(a, copy->from, relative), &names));
    TRY(fs_make_dirs(a, path_join(a, copy->to, relative)));
    for (size_t i = 0; i < names.count; i++)
        TRY(copy_item(a, copy, path_join(a, relative, names.items[i])));
    return NULL;
}

struct error *foreign_copy_tree(struct arena *a, const char *from, const char *to) {
    return copy_dir(a, &(struct copy){NULL, from, to}, "");
}

static const char *copy_top(struct arena *a, const struct foreign_job *job) {
    return path_join(a, job->work_dir, "source");
}

/* Outside the project only tracked files are taken: the rest of a repository may hold anything. */
static struct error *copy_rest_of_repository(struct arena *a, const struct foreign_job *job) {
    const struct copy copy = {NULL, job->repository, copy_top(a, job)};
    const char *project = path_below(job->cell->project->dir, job->repository);
    struct os_command command = {.cwd = job->repository};
    STRLIST_ADD(a, &command.argv, "git", "ls-files", "-z", "--recurse-submodules");
    struct os_result listed;
    TRY(os_run(a, &command, &listed));
    if (listed.status != 0)
        return error_new(a, "git cannot list `%s`: %s", job->repository,
                         str_trim(a, strbuf_text(&listed.err)));
    const char *previous = NULL; /* a file with a merge conflict is listed for each side */
    for (size_t at = 0; at < listed.out.size; at += strlen(previous) + 1) {
        const char *file = listed.out.data + at;
        if (!path_below(file, project) && !str_eq(file, previous))
            TRY(copy_item(a, &copy, file));
        previous = file;
    }
    return copy_item(a, &copy, ".git");
}

/* A project that merely lies in somebody's repository, as an unpacked sdist may, is no part of it.
 */
static bool is_tracked(struct arena *a, const char *dir) {
    const char *listed = "";
    return !run_argv(a, ARGV("git", "-C", dir, "ls-files", "pyproject.toml", "setup.py"),
                     &listed) &&
           *listed;
}

void foreign_place_sources(struct arena *a, struct foreign_job *job) {
    const char *dir = job->cell->project->dir, *top = copy_top(a, job);
    const char *repository = job->found.reads_repository ? repository_top(a, dir) : NULL;
    job->source_dir = top;
    if (repository && !str_eq(repository, dir) && is_tracked(a, dir)) {
        job->repository = repository;
        job->source_dir = path_join(a, top, path_below(dir, repository));
        session_add_root(a, &job->cell->session, top, path_relative(a, dir, repository));
    }
    session_add_root(a, &job->cell->session, job->source_dir, ".");
}

struct error *foreign_copy_sources(struct arena *a, struct foreign_job *job) {
    if (job->repository)
        TRY(copy_rest_of_repository(a, job));
    return copy_dir(a, &(struct copy){job->cell, job->cell->project->dir, job->source_dir}, "");
}
