/* Which of the large files that git ignores a build may read or pack. Data sets can be larger than
 * the room for a copy, and a link in a file's place would let the build write to the user's own. */
#include "driver/pep517/job.h"

#include "base/fs.h"
#include "base/path.h"

#include <string.h>

struct need {
    struct arena *a;
    struct foreign_job *job;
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

struct strlist foreign_needed_data(struct arena *a, struct foreign_job *job,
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
