/* After a move, every ELF file must still find the libraries of its own variant. */
#include "base/path.h"
#include "base/report.h"
#include "wheel/inspect/inspect.h"
#include "wheel/merge/internal.h"

#include <string.h>

static bool is_elf(const struct copy *copy) {
    return copy && copy->facts && copy->facts->format == BINARY_ELF &&
           binary_is_loadable(copy->facts);
}

static struct merge_files elf_files(struct arena *a, const struct merge *merge) {
    struct merge_files binaries = {0};
    for (size_t i = 0; i < merge->files.count; i++)
        if (is_elf(file_at(merge, i)->newest))
            *VEC_ADD(a, &binaries) = file_at(merge, i);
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
    struct strlist dirs = origin_dirs(a, facts, user->installed);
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

struct error *merge_move_dependents(struct arena *a, struct merge *merge) {
    struct merge_files all = elf_files(a, merge), moved = {0};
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

/* Returns the search path that a binary needs in its new place, or NULL if its present one will do.
 */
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
static struct error *expect_needs_hold(struct arena *a, const struct merge *merge,
                                       const struct user *user) {
    const struct strlist *needed = &user->file->copies[user->input]->facts->needed;
    for (size_t i = 0; i < needed->count; i++) {
        const char *after = after_origin(needed->items[i]);
        if (!after)
            continue;
        const char *was = dir_named(a, user->file->installed, after);
        const struct merge_file *library = map_get(&merge->files, was);
        if (!str_eq(dir_named(a, file_place(a, user->file, user->major), after),
                    library ? file_place(a, library, user->major) : was))
            return error_hint(a,
                              error_new(a, "`%s` needs `%s` by its path, which the merge changes",
                                        user->file->member, needed->items[i]),
                              "run `warpwheel repair` on the inputs first");
    }
    return NULL;
}

static struct error *plan_edit(struct arena *a, struct merge *merge, const struct merge_files *all,
                               const struct user *user) {
    struct copy *copy = user->file->copies[user->input];
    TRY(expect_needs_hold(a, merge, user));
    const char *path = copy->layout ? new_search_path(a, all, user) : NULL;
    if (!path)
        return NULL;
    report_detail("`%s` now searches `%s`", file_place(a, user->file, user->major), path);
    copy->edit = ARENA_NEW(a, struct merge_edit);
    *copy->edit = (struct merge_edit){elf_edit_search_path(a, copy->layout, path), copy};
    return NULL;
}

static bool is_moved_library(const struct merge_file *file, size_t input) {
    const struct copy *copy = file->copies[input];
    return file->moves && is_elf(copy) && is_plain_library(copy->facts);
}

/* The loader takes a loaded library for a needed name only if that is its soname. A file with
 * another soname is never needed by its own name. `lost` gets those that cannot be stood in for. */
static void list_moved_libraries(struct arena *a, const struct merge *merge, size_t index,
                                 struct strlist *kept, struct strlist *lost) {
    struct merge_input *input = merge->inputs.items[index];
    struct map names = {0}, repeated = {0};
    for (size_t i = 0; i < merge->files.count; i++) {
        const char *name = path_base(file_at(merge, i)->installed);
        if (is_moved_library(file_at(merge, i), index) && !map_add(a, &names, name))
            map_add(a, &repeated, name);
    }
    for (size_t i = 0; i < merge->files.count; i++) {
        const struct merge_file *file = file_at(merge, i);
        if (!is_moved_library(file, index))
            continue;
        const char *name = path_base(file->installed), *soname = file->copies[index]->facts->soname;
        if (soname ? !str_eq(soname, name) : !str_starts(name, "lib"))
            continue;
        bool is_kept =
            soname && !map_has(&repeated, name) && merge->result->layout == MERGE_RELOCATING;
        strlist_add_unique(a, is_kept ? kept : lost, file->installed);
        if (is_kept)
            strlist_add(a, &input->moved_libraries, file_place(a, file, input->major));
    }
}

static const char *first_and_count(struct arena *a, const struct strlist *paths) {
    return str_printf(a, "`%s`%s", paths->items[0],
                      paths->count > 1 ? str_printf(a, " and %zu more", paths->count - 1) : "");
}

void merge_list_moved_libraries(struct arena *a, struct merge *merge) {
    struct strlist kept = {0}, lost = {0};
    for (size_t i = 0; i < merge->inputs.count; i++)
        list_moved_libraries(a, merge, i, &kept, &lost);
    if (kept.count)
        report_note("%s moved into `cuN/`; another wheel that links such a library must import "
                    "this package first",
                    first_and_count(a, &kept));
    if (lost.count)
        report_warning("%s moved into `cuN/`, where another wheel cannot link it; only a library "
                       "with a soname of its own, in a relocated package, stays within reach",
                       first_and_count(a, &lost));
}

struct error *merge_plan_search_paths(struct arena *a, struct merge *merge) {
    struct merge_files all = elf_files(a, merge);
    for (size_t i = 0; i < all.count; i++) {
        const struct merge_file *file = all.items[i];
        /* One that all variants share loads nothing that moved. */
        for (size_t k = 0; k < merge->inputs.count && (file->moves || !file->is_everywhere); k++)
            if (is_elf(file->copies[k]) && (file->moves || file->copies[k] == file->newest))
                TRY(plan_edit(a, merge, &all,
                              &(struct user){file, k, merge->inputs.items[k]->major}));
    }
    return NULL;
}
