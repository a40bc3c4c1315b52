/* After a move, every ELF file must still find the libraries of its own variant. */
#include "base/path.h"
#include "base/report.h"
#include "wheel/inspect/needs.h"
#include "wheel/merge/job.h"

#include <string.h>

static bool is_elf(const struct copy *copy) {
    return copy && copy->facts && copy->facts->format == BINARY_ELF &&
           binary_is_loadable(copy->facts);
}

static struct merge_files elf_files(struct arena *a, const struct merge_job *job) {
    struct merge_files binaries = {0};
    for (size_t i = 0; i < job->files.count; i++)
        if (is_elf(file_at(job, i)->newest))
            *VEC_ADD(a, &binaries) = file_at(job, i);
    return binaries;
}

static const char *dir_named(struct arena *a, const char *installed, const char *after) {
    return path_normalize(a, str_printf(a, "%s%s", path_dir(a, installed), after));
}

static bool calls_dlopen(const struct binary_facts *facts) {
    for (size_t i = 0; i < facts->imports.count; i++)
        if (str_eq(facts->imports.items[i].name, "dlopen"))
            return true;
    return false;
}

static bool is_plain_library(const struct binary_facts *facts) {
    return facts->role == BINARY_LIBRARY && !facts->python_modules.count;
}

static bool may_load(struct arena *a, const struct merge_file *user,
                     const struct merge_file *library) {
    const struct binary_facts *facts = user->newest->facts;
    if (strlist_has(&facts->needed, path_base(library->installed)))
        return true;
    if (!user->root || !is_plain_library(library->newest->facts) || !calls_dlopen(facts))
        return false;
    struct strlist dirs =
        origin_dirs(a, &(struct surveyed_binary){.installed = user->installed, .facts = *facts});
    return user->root == library->root && !user->is_kept &&
           strlist_has(&dirs, path_dir(a, library->installed));
}

static struct error *follow(struct arena *a, struct merge_file *user,
                            const struct merge_file *library) {
    user->moves = user->root && !user->is_kept;
    if (user->moves)
        return NULL;
    return error_hint(a,
                      error_new(a, "`%s` is stored once, but needs `%s`, which differs by major",
                                user->member, library->member),
                      user->is_kept ? "leave it out of `keep`"
                                    : "put it into the package, or into the `cuN` folders");
}

struct error *merge_move_dependents(struct arena *a, struct merge_job *job) {
    struct merge_files all = elf_files(a, job), moved = {0};
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i]->moves)
            *VEC_ADD(a, &moved) = all.items[i];
    for (size_t next = 0; next < moved.count; next++)
        for (size_t i = 0; i < all.count; i++) {
            struct merge_file *user = all.items[i];
            if (user->moves || !user->is_everywhere || !may_load(a, user, moved.items[next]))
                continue;
            TRY(follow(a, user, moved.items[next]));
            *VEC_ADD(a, &moved) = user;
        }
    return NULL;
}

/* One input's copy of a binary. */
struct user {
    const struct merge_file *file;
    size_t input;
    unsigned major;
};

/* Where the libraries that lay in `dir` are now; the variant's own folder comes first. */
static struct strlist successors_of(struct arena *a, const struct merge_files *all,
                                    const struct user *user, const char *dir) {
    const struct binary_facts *facts = user->file->copies[user->input]->facts;
    struct strlist dirs = {0};
    bool some_stay = false;
    for (size_t i = 0; i < all->count; i++) {
        const struct merge_file *other = all->items[i];
        const char *name = str_eq(dir, ".") ? other->installed : path_below(other->installed, dir);
        if (!name || strchr(name, '/') || other == user->file ||
            !is_elf(other->copies[user->input]))
            continue;
        if (!is_plain_library(other->copies[user->input]->facts) &&
            !strlist_has(&facts->needed, name))
            continue;
        if (other->moves)
            strlist_add_unique(a, &dirs, path_dir(a, file_place(a, other, user->major)));
        else
            some_stay = true;
    }
    const struct root *root = user->file->moves ? user->file->root : NULL;
    const char *inside = root && root->kind != ROOT_MODULE ? path_below(dir, root->dir) : NULL;
    if (some_stay || (!dirs.count && !inside))
        strlist_add(a, &dirs, dir);
    else if (!dirs.count)
        strlist_add(a, &dirs,
                    path_normalize(a, str_printf(a, "%s/cu%u/%s", root->dir, user->major, inside)));
    return dirs;
}

/* NULL if the one that it has will do. */
static const char *new_search_path(struct arena *a, const struct merge_files *all,
                                   const struct user *user) {
    struct strlist old = binary_search_path(a, user->file->copies[user->input]->facts), new = {0};
    const char *place = file_place(a, user->file, user->major);
    bool changes = false;
    for (size_t i = 0; i < old.count; i++) {
        const char *after = after_origin(old.items[i]);
        if (!after) {
            strlist_add(a, &new, old.items[i]);
            continue;
        }
        struct strlist dirs =
            successors_of(a, all, user, dir_named(a, user->file->installed, after));
        for (size_t k = 0; k < dirs.count; k++) {
            bool is_reached = str_eq(dir_named(a, place, after), dirs.items[k]);
            const char *way = path_relative(a, path_dir(a, place), dirs.items[k]);
            strlist_add_unique(a, &new, is_reached ? old.items[i] : path_join(a, "$ORIGIN", way));
            changes |= !is_reached;
        }
    }
    return changes ? strlist_join(a, &new, ":") : NULL;
}

/* A needed name may itself start with `$ORIGIN`; that is not rewritten. */
static struct error *expect_needs_hold(struct arena *a, const struct merge_job *job,
                                       const struct user *user) {
    const struct strlist *needed = &user->file->copies[user->input]->facts->needed;
    for (size_t i = 0; i < needed->count; i++) {
        const char *after = after_origin(needed->items[i]);
        if (!after)
            continue;
        const char *was = dir_named(a, user->file->installed, after);
        const struct merge_file *library = map_get(&job->files, was);
        if (!str_eq(dir_named(a, file_place(a, user->file, user->major), after),
                    library ? file_place(a, library, user->major) : was))
            return error_hint(a,
                              error_new(a, "`%s` needs `%s` by its path, which the merge changes",
                                        user->file->member, needed->items[i]),
                              "run `warpwheel repair` on the inputs first");
    }
    return NULL;
}

static struct error *plan_edit(struct arena *a, struct merge_job *job,
                               const struct merge_files *all, const struct user *user) {
    struct copy *copy = user->file->copies[user->input];
    TRY(expect_needs_hold(a, job, user));
    const char *path = copy->layout ? new_search_path(a, all, user) : NULL;
    if (!path)
        return NULL;
    report_detail("`%s` now searches `%s`", file_place(a, user->file, user->major), path);
    copy->edit = ARENA_NEW(a, struct merge_edit);
    *copy->edit = (struct merge_edit){elf_edit_search_path(a, copy->layout, path), copy};
    return NULL;
}

/* A library that nothing in its own wheel loads is there for other wheels. */
static bool moves_away_from_others(struct arena *a, const struct merge_files *all,
                                   const struct merge_file *library) {
    if (!library->moves || library->root->kind != ROOT_PACKAGE || library->root->loads_libraries ||
        !is_plain_library(library->newest->facts))
        return false;
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i] != library && may_load(a, all->items[i], library))
            return false;
    return true;
}

static void note_library_for_others(struct arena *a, const struct merge_files *all) {
    for (size_t i = 0; i < all->count; i++) {
        const struct merge_file *library = all->items[i];
        if (!moves_away_from_others(a, all, library))
            continue;
        report_note("`%s` moves to `%s/cuN/`, where another wheel's search path does not lead; if "
                    "one links it, load it with `ctypes.CDLL` in `%s/__init__.py`",
                    library->installed, library->root->dir, library->root->dir);
        return;
    }
}

struct error *merge_plan_search_paths(struct arena *a, struct merge_job *job) {
    struct merge_files all = elf_files(a, job);
    note_library_for_others(a, &all);
    for (size_t i = 0; i < all.count; i++) {
        const struct merge_file *file = all.items[i];
        /* One that all variants share loads nothing that moved. */
        for (size_t k = 0; k < job->inputs.count && (file->moves || !file->is_everywhere); k++)
            if (is_elf(file->copies[k]) && (file->moves || file->copies[k] == file->newest))
                TRY(plan_edit(a, job, &all, &(struct user){file, k, job->inputs.items[k]->major}));
    }
    return NULL;
}
