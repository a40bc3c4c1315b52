/* The fresh copy of the sources. In the user's own folder, a backend would trust what earlier
 * builds left there, and would leave more. What links lead to is copied too, so that the backend
 * cannot write through them. */
#include "driver/pep517/job.h"

#include "base/dirs.h"
#include "base/fs.h"
#include "base/path.h"
#include "project/checkout.h"
#include "project/file_rules.h"

#include <string.h>

/* Build scripts ask git for versions and file lists, and some fetch their submodules. */

/* A linked work tree has its own of the first, and shares the second with the main one. */
static const char *const own_files[] = {"HEAD", "index", "sharedindex.*", NULL};
static const char *const common_files[] = {"packed-refs", "shallow", "refs",
                                           "reftable",    "info",    NULL};

static struct error *copy_tree(struct arena *a, const char *from, const char *to) {
    struct strlist files = {0};
    TRY(fs_walk(a, from, NULL, NULL, &files));
    for (size_t i = 0; i < files.count; i++)
        TRY(fs_copy(a, path_join(a, from, files.items[i]), path_join(a, to, files.items[i])));
    return fs_make_dirs(a, to);
}

static struct error *copy_matches(struct arena *a, const char *from, const char *to,
                                  const char *const *patterns) {
    for (; *patterns; patterns++) {
        struct strlist names = fs_glob(a, from, *patterns);
        for (size_t i = 0; i < names.count; i++) {
            const char *source = path_join(a, from, names.items[i]);
            const char *target = path_join(a, to, names.items[i]);
            TRY(fs_is_dir(source) ? copy_tree(a, source, target)
                                  : fs_copy_unflushed(a, source, target));
        }
    }
    return NULL;
}

/* Less the settings that would point git away from the copy. */
static struct error *copy_config(struct arena *a, const char *from, const char *to) {
    const char *text = fs_try_read(a, path_join(a, from, "config"));
    struct strlist lines = str_lines(a, text ? text : "");
    struct strbuf kept = {0};
    for (size_t i = 0; i < lines.count; i++) {
        const char *setting = str_lower(a, str_replace(a, str_trim(a, lines.items[i]), " ", ""));
        if (!str_starts(setting, "worktree=") && !str_starts(setting, "bare="))
            strbuf_addf(a, &kept, "%s\n", lines.items[i]);
    }
    return fs_write_text(a, path_join(a, to, "config"), strbuf_text(&kept));
}

/* Makes `to` a `.git` folder that borrows the objects behind `from` and shares nothing else, so
 * that no git command in the copy can change the user's repository. */
static struct error *pep517_copy_git(struct arena *a, const char *from, const char *to) {
    struct git_dirs dirs;
    if (!repository_git_dirs(a, from, &dirs))
        return NULL;
    TRY(copy_matches(a, dirs.own, to, own_files));
    TRY(copy_matches(a, dirs.common, to, common_files));
    TRY(copy_config(a, dirs.common, to));
    return fs_write_text(a, path_join(a, to, "objects/info/alternates"),
                         str_printf(a, "%s/objects\n", dirs.common));
}

/* Which of the large files that git ignores a build may read or pack. Data sets can be larger than
 * the room for a copy, and a link in a file's place would let the build write to the user's own. */

struct need {
    struct arena *a;
    struct pep517_job *job;
    struct strlist patterns; /* that the build spells, and that are more than wildcards */
    struct map reached;      /* what the links that it needs lead to */
    struct map folders;      /* those that were judged; the value is NULL unless one is needed */
};

static bool is_named(const struct need *need, const char *name) {
    const struct map *names = &need->job->neighbours.names;
    const char *extension = path_extension(name);
    return map_has(names, name) || (*extension && map_has(names, extension)) ||
           (need->patterns.count && path_matches_any(need->patterns.items, name));
}

/* Backends find packages by themselves. Downloaded models come with scripts, and are none. */
static bool may_be_package(const struct need *need, const char *dir) {
    return str_eq(path_base(dir), "src") || fs_exists(path_join(need->a, dir, "__init__.py")) ||
           (checkout_standing(&need->job->checkout, dir) > FILE_IGNORED &&
            fs_glob(need->a, dir, "*.py").count);
}

static bool is_needed(struct need *need, const char *path);

static bool is_needed_folder(struct need *need, const char *dir) {
    if (path_below(need->job->cell->project->dir, dir) || !dir[path_root_size(dir)])
        return false;
    if (!map_has(&need->folders, dir)) {
        bool is_in_project = path_below(dir, need->job->cell->project->dir);
        bool needed = is_needed(need, dir) || (is_in_project && may_be_package(need, dir));
        map_put(need->a, &need->folders, dir, needed ? need : NULL);
    }
    return map_get(&need->folders, dir);
}

static bool is_needed(struct need *need, const char *path) {
    return map_has(&need->reached, path) || is_named(need, path_base(path)) ||
           is_needed_folder(need, path_dir(need->a, path));
}

/* True if one was new, since it may hold links in turn. */
static bool follow_links(struct need *need, const struct strlist *links) {
    size_t known = need->reached.count;
    for (size_t i = 0; i < links->count; i++) {
        const char *link = links->items[i], *target = os_real_path(need->a, link);
        if (target && (is_needed(need, link) || (fs_is_dir(link) && may_be_package(need, link))))
            map_add(need->a, &need->reached, target);
    }
    need->folders = (struct map){0};
    return need->reached.count > known;
}

/* Those of the large `files` that the build may need, also through one of the `links`. */
static struct strlist pep517_needed_data(struct arena *a, struct pep517_job *job,
                                         const struct strlist *files, const struct strlist *links) {
    struct need need = {a, job};
    struct strlist needed = {0};
    for (size_t i = 0; i < job->neighbours.names.count; i++) {
        const char *name = job->neighbours.names.items[i].key;
        if (path_is_pattern(name) && name[strspn(name, "*?._-")])
            strlist_add(a, &need.patterns, name);
    }
    while (files->count && follow_links(&need, links))
        continue;
    for (size_t i = 0; i < files->count; i++)
        if (is_needed(&need, files->items[i]))
            strlist_add(a, &needed, files->items[i]);
    return needed;
}

/* Data is copied only if the build may need it, when a file or its folder is larger. */
#define LARGE_FILE ((uint64_t)1 << 20)
#define LARGE_FOLDER ((uint64_t)8 << 20)
/* 1980-01-03: older than any source, and a time that a zip file can hold in any time zone. */
#define LONG_AGO_NS ((int64_t)315705600 * 1000000000)

static const char *const modules[] = {"*.cpython-*.so", "*.abi3.so", NULL};

struct copy {
    struct arena *a;
    struct pep517_job *job;
    struct map done;
    uint64_t folder_size; /* so far, of the project's or neighbour's folder that is being copied */
    struct strlist large_data; /* not copied so far */
    struct strlist links;
};

static const char *place_of(struct arena *a, const struct pep517_job *job, const char *path) {
    const char *below = path_below(path, job->top);
    if (!below && os_is_windows())
        path = str_replace(a, path, ":", "");
    return path_normalize(a, str_printf(a, "%s/%s/%s", job->work_dir, below ? "source" : "outside",
                                        below ? below : path));
}

static bool is_in_project(const struct copy *copy, const char *path) {
    return path_below(path, copy->job->cell->project->dir) != NULL;
}

/* Where git fails, all is copied. Nothing leaks by that, since the backend chooses what to pack. */
static enum standing standing_of(const struct copy *copy, const char *path) {
    enum standing standing = checkout_standing(&copy->job->checkout, path);
    return copy->job->checkout.error ? FILE_UNTRACKED : standing;
}

static bool is_no_source(const struct copy *copy, const char *path) {
    return standing_of(copy, path) <= (is_in_project(copy, path) ? FILE_IGNORED : FILE_UNTRACKED);
}

static bool is_large_data(const struct copy *copy, const char *path, uint64_t size) {
    bool is_code = file_is_build_input(path) || str_ends(path, ".py") ||
                   (file_is_binary(path) && !str_ends(path, ".whl") && is_in_project(copy, path));
    return (size > LARGE_FILE || copy->folder_size > LARGE_FOLDER) && !is_code &&
           is_no_source(copy, path);
}

static struct error *make_link(struct arena *a, const char *target, const char *path) {
    TRY(fs_make_dirs(a, path_dir(a, path)));
    return os_make_link(a, target, path);
}

static struct error *copy_bytes(struct copy *copy, const char *from, int64_t modified_ns) {
    const char *to = place_of(copy->a, copy->job, from);
    struct os_file file;
    if (failed(os_open(copy->a, from, OS_READ, &file)) && is_no_source(copy, from))
        return NULL;
    os_close(&file);
    TRY(fs_copy_unflushed(copy->a, from, to));
    /* Cython and make tell generated sources from stale ones by time. */
    os_set_modified(to, modified_ns);
    return NULL;
}

static struct error *copy_file(struct copy *copy, const char *from, struct os_stat info) {
    /* A module may be prebuilt, or left from a build in place. With an old time it is packed as
     * the first and built again as the second. Another Python's is of no use either way. */
    if (path_matches_any(modules, path_base(from)) && standing_of(copy, from) != FILE_TRACKED) {
        if (!str_ends(from, ".abi3.so") &&
            !str_ends(from, copy->job->cell->target.python->extension_suffix))
            return NULL;
        info.modified_ns = LONG_AGO_NS;
    } else if (is_large_data(copy, from, info.size)) {
        strlist_add(copy->a, &copy->large_data, from);
        return NULL;
    }
    copy->folder_size += info.size;
    return copy_bytes(copy, from, info.modified_ns);
}

static struct error *copy_path(struct copy *copy, const char *from, bool only_tracked);

static struct error *copy_neighbours(struct copy *copy, size_t first) {
    const struct strlist *paths = &copy->job->neighbours.paths;
    for (size_t i = first; i < paths->count; i++) {
        copy->folder_size = 0;
        TRY(copy_path(copy, paths->items[i], false));
    }
    return NULL;
}

static struct error *copy_link_target(struct copy *copy, const char *target) {
    struct arena *a = copy->a;
    struct neighbours *neighbours = &copy->job->neighbours;
    size_t known = neighbours->paths.count;
    if (is_in_project(copy, target) || map_has(&copy->done, target) ||
        !target[path_root_size(target)])
        return NULL;
    if (!fs_exists(target))
        return fs_make_dirs(a, path_dir(a, place_of(a, copy->job, target)));
    pep517_find_neighbours(a, copy->job->cell, target, neighbours);
    return copy_neighbours(copy, known);
}

/* It stays a link, as backends treat links in their own ways, but leads to the copy. */
static struct error *copy_link(struct copy *copy, const char *from) {
    struct arena *a = copy->a;
    const char *text = os_read_link(a, from), *dir = os_real_path(a, path_dir(a, from));
    if (!text || !dir)
        return error_new(a, "cannot read the link `%s`", from);
    const char *to = place_of(a, copy->job, from), *target = os_real_path(a, from);
    const char *reached = path_normalize(a, path_join(a, dir, text));
    target = target ? target : reached;
    if (pep517_is_ours(a, copy->job->cell, from) || pep517_is_ours(a, copy->job->cell, target))
        return NULL;
    if (folder_is_environment(a, target))
        return make_link(a, target, to);
    strlist_add(a, &copy->links, from);
    TRY(copy_link_target(copy, target));
    /* git would take a link with another text for a changed file. */
    const char *place = place_of(a, copy->job, is_in_project(copy, reached) ? reached : target);
    if (!str_eq(path_normalize(a, path_join(a, path_dir(a, to), text)), place))
        text = path_relative(a, path_dir(a, to), place);
    return make_link(a, text, to);
}

static struct error *copy_item(struct copy *copy, const char *from, bool only_tracked) {
    struct arena *a = copy->a;
    const struct cell *cell = copy->job->cell;
    if (str_eq(path_base(from), ".git"))
        return copy_path(copy, from, false);
    bool is_dir = os_stat_link(from).kind == OS_DIR;
    only_tracked = only_tracked || pep517_is_leftover(a, cell, from, is_dir);
    if (only_tracked && (pep517_is_ours(a, cell, from) || standing_of(copy, from) != FILE_TRACKED))
        return NULL;
    return copy_path(copy, from, only_tracked);
}

static struct error *copy_dir(struct copy *copy, const char *from, bool only_tracked) {
    struct arena *a = copy->a;
    struct strlist names = {0};
    struct error *err = os_list_dir(a, from, &names);
    if (err)
        return is_no_source(copy, from) ? NULL : err;
    TRY(fs_make_dirs(a, place_of(a, copy->job, from)));
    for (size_t i = 0; i < names.count; i++) {
        if (str_eq(from, copy->job->cell->project->dir))
            copy->folder_size = 0;
        TRY(copy_item(copy, path_join(a, from, names.items[i]), only_tracked));
    }
    return NULL;
}

static struct error *copy_path(struct copy *copy, const char *from, bool only_tracked) {
    struct arena *a = copy->a;
    struct os_stat info = os_stat_link(from);
    if (!map_add(a, &copy->done, from))
        return NULL;
    if (str_eq(path_base(from), ".git"))
        return pep517_copy_git(a, from, place_of(a, copy->job, from));
    /* `build` may be a link to a roomier disk, and has leftovers that are known by their paths. */
    if (info.kind == OS_DIR ||
        (str_eq(path_below(from, copy->job->cell->project->dir), "build") && fs_is_dir(from)))
        return copy_dir(copy, from, only_tracked);
    if (info.kind == OS_LINK)
        return copy_link(copy, from);
    return info.kind == OS_FILE ? copy_file(copy, from, info) : NULL;
}

/* Of a submodule too, only the tracked files. */
static struct error *copy_tracked(struct copy *copy, const char *top) {
    struct arena *a = copy->a;
    struct strlist tracked = checkout_tracked(&copy->job->checkout, top);
    for (size_t i = 0; i < tracked.count; i++) {
        const char *path = path_join(a, top, tracked.items[i]);
        if (os_stat_link(path).kind != OS_DIR)
            TRY(copy_path(copy, path, true));
        else if (repository_starts_at(a, path))
            TRY(copy_tracked(copy, path));
        else
            TRY(fs_make_dirs(a, place_of(a, copy->job, path)));
    }
    return copy_path(copy, path_join(a, top, ".git"), false);
}

/* Backends choose files by git's index and rules, also where no script speaks of git. */
static struct error *copy_repository(struct copy *copy) {
    struct arena *a = copy->a;
    const struct pep517_job *job = copy->job;
    for (const char *dir = job->cell->project->dir; !str_eq(dir, job->repository);) {
        dir = path_dir(a, dir);
        TRY(copy_path(copy, path_join(a, dir, ".gitignore"), false));
        TRY(copy_path(copy, path_join(a, dir, ".gitattributes"), false));
    }
    if (job->found.reads_repository)
        return copy_tracked(copy, job->repository);
    return copy_path(copy, path_join(a, job->repository, ".git"), false);
}

void pep517_place_sources(struct arena *a, struct pep517_job *job) {
    const char *dir = job->cell->project->dir, *repository = repository_top(a, dir);
    struct session *session = &job->cell->session;
    job->checkout = checkout_open(a, dir);
    job->top = dir;
    if (repository && !str_eq(repository, dir) && checkout_is_in_repository(&job->checkout))
        job->top = job->repository = repository;
    pep517_find_neighbours(a, job->cell, dir, &job->neighbours);
    for (size_t i = 0; i < job->neighbours.paths.count; i++)
        while (!path_below(job->neighbours.paths.items[i], job->top))
            job->top = path_dir(a, job->top);
    job->source_dir = place_of(a, job, dir);
    if (!str_eq(job->top, dir))
        path_map_add(a, &session->paths, place_of(a, job, job->top),
                     path_relative(a, dir, job->top));
    path_map_add(a, &session->paths, job->source_dir, ".");
    path_map_add(a, &session->paths, path_join(a, job->work_dir, "outside"), "outside");
}

const char *pep517_left_out_path(struct arena *a, const struct pep517_job *job) {
    return path_join(a, job->work_dir, "left-out");
}

static struct error *list_left_out(const struct copy *copy) {
    struct arena *a = copy->a;
    struct strbuf list = {0};
    for (size_t i = 0; i < copy->large_data.count; i++) {
        const char *path = copy->large_data.items[i], *place = place_of(a, copy->job, path);
        if (fs_exists(place))
            continue;
        strlist_add(a, &copy->job->left_out, path);
        strbuf_add_bytes(a, &list, place, strlen(place) + 1);
        strbuf_add_bytes(a, &list, path, strlen(path) + 1);
    }
    return list.size
               ? fs_write_unflushed(a, pep517_left_out_path(a, copy->job), list.data, list.size)
               : NULL;
}

struct error *pep517_copy_sources(struct arena *a, struct pep517_job *job) {
    struct copy copy = {a, job};
    TRY(copy_neighbours(&copy, 0));
    if (job->repository)
        TRY(copy_repository(&copy));
    struct strlist needed = pep517_needed_data(a, job, &copy.large_data, &copy.links);
    for (size_t i = 0; i < needed.count; i++)
        TRY(copy_bytes(&copy, needed.items[i], os_stat(needed.items[i]).modified_ns));
    return list_left_out(&copy);
}
