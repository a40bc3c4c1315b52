#include "project/file_choice.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "project/file_rules.h"

#include <string.h>

struct walk {
    struct file_choice *choice;
    const struct file_search *search;
    const char *dir; /* relative to the project */
    bool takes_ignored;
    struct map tracked_only; /* folders that were entered only for their tracked files */
};

static void add_with_folders(struct arena *a, struct map *paths, const char *path) {
    if (map_add(a, paths, path) && strchr(path, '/'))
        add_with_folders(a, paths, path_dir(a, path));
}

void file_choice_allow(struct file_choice *choice, const char *path) {
    struct arena *a = choice->checkout.arena;
    const char *real = path_is_absolute(path) ? os_real_path(a, path_dir(a, path)) : NULL;
    if (real)
        path = path_below(path_join(a, real, path_base(path)), choice->checkout.dir);
    if (path)
        add_with_folders(a, &choice->allowed, path);
}

/* The real path of what a link leads to; NULL for anything else. */
static const char *link_target(const struct checkout *checkout, const char *path) {
    const char *whole = path_join(checkout->arena, checkout->dir, path);
    return os_stat_link(whole).kind == OS_LINK ? os_real_path(checkout->arena, whole) : NULL;
}

/* A link does not make public what is ignored where it lies. */
static enum standing standing_of(struct checkout *checkout, const char *path) {
    const char *target = link_target(checkout, path);
    if (target && checkout_standing(checkout, target) == FILE_IGNORED)
        return FILE_IGNORED;
    return checkout_standing(checkout, path);
}

/* Untracked, and leading out of the project and of the folder that it lies in. */
static bool is_stray_link(struct file_choice *choice, const char *path) {
    struct checkout *checkout = &choice->checkout;
    struct arena *a = checkout->arena;
    const char *target = link_target(checkout, path);
    if (!target || path_below(target, checkout->dir) || choice->holds_nothing_back ||
        map_has(&choice->allowed, path) || checkout_standing(checkout, path) == FILE_TRACKED)
        return false;
    const char *home = os_real_path(a, path_dir(a, path_join(a, checkout->dir, path)));
    return !home || !path_below(target, home);
}

static bool is_of_no_use(const struct walk *walk, const char *path, bool is_dir) {
    const struct checkout *checkout = &walk->choice->checkout;
    const struct file_search *search = walk->search;
    return map_has(&walk->tracked_only, path_dir(checkout->arena, path)) ||
           file_is_clutter(checkout->arena, checkout->dir, path, is_dir) ||
           (search->is_unwanted && search->is_unwanted(search->context, path, is_dir));
}

static bool is_left_out(struct walk *walk, const char *path, bool is_dir) {
    struct file_choice *choice = walk->choice;
    struct arena *a = choice->checkout.arena;
    enum standing standing = standing_of(&choice->checkout, path);
    if (is_of_no_use(walk, path, is_dir)) {
        if (is_dir)
            map_add(a, &walk->tracked_only, path);
        return standing != FILE_TRACKED;
    }
    if (standing == FILE_IGNORED && !walk->takes_ignored && !map_has(&choice->allowed, path)) {
        if (*walk->search->pattern)
            map_add(a, &choice->ignored, path);
        if (!choice->holds_nothing_back)
            return true;
    }
    if (!is_stray_link(choice, path))
        return false;
    map_add(a, &choice->stray_links, path);
    return true;
}

static bool skip(void *context, const char *relative, bool is_dir) {
    struct walk *walk = context;
    return is_left_out(walk, path_join(walk->choice->checkout.arena, walk->dir, relative), is_dir);
}

static void choose(struct file_choice *choice, const char *path, struct strlist *files) {
    add_with_folders(choice->checkout.arena, &choice->chosen, path);
    strlist_add(choice->checkout.arena, files, path);
}

static struct error *choose_below(struct walk *walk, struct strlist *files) {
    struct checkout *checkout = &walk->choice->checkout;
    struct arena *a = checkout->arena;
    struct strlist below = {0};
    TRY(fs_walk(a, path_join(a, checkout->dir, walk->dir), skip, walk, &below));
    for (size_t i = 0; i < below.count; i++)
        choose(walk->choice, path_normalize(a, path_join(a, walk->dir, below.items[i])), files);
    return NULL;
}

/* Looks at `path` and the folders above it, as far as they are longer than `named` characters. */
static bool lies_behind_stray_link(struct file_choice *choice, const char *path, size_t named) {
    struct arena *a = choice->checkout.arena;
    if (strlen(path) <= named || str_eq(path, ".") || !path[path_root_size(path)])
        return false;
    if (lies_behind_stray_link(choice, path_dir(a, path), named))
        return true;
    if (!is_stray_link(choice, path))
        return false;
    map_add(a, &choice->stray_links, path);
    return true;
}

/* A pattern that ends in a bare wildcard names its folder, and no file in particular. */
static bool ends_in_any_name(const char *pattern) {
    return !path_base(pattern)[strspn(path_base(pattern), "*")];
}

static struct error *choose_match(struct file_choice *choice, const struct file_search *search,
                                  const char *match, struct strlist *files) {
    struct checkout *checkout = &choice->checkout;
    struct arena *a = checkout->arena;
    const char *pattern = search->pattern, *whole = path_join(a, checkout->dir, match);
    const char *fixed = path_dir(a, str_slice(a, pattern, strcspn(pattern, "*?[") + 1));
    bool is_exact = str_eq(match, path_normalize(a, pattern));
    bool is_named = !search->is_guess && (is_exact || !ends_in_any_name(pattern));
    if (!is_exact && (strstr(match, "__pycache__") ||
                      lies_behind_stray_link(choice, is_named ? path_dir(a, match) : match,
                                             str_eq(fixed, ".") ? 0 : strlen(fixed))))
        return NULL;
    struct walk walk = {choice, search, match};
    walk.takes_ignored =
        !search->is_guess && standing_of(checkout, is_named ? match : fixed) == FILE_IGNORED;
    if (!walk.takes_ignored && !choice->holds_nothing_back && !map_has(&choice->allowed, match) &&
        standing_of(checkout, match) == FILE_IGNORED)
        map_add(a, &choice->ignored, match);
    else if (fs_is_dir(whole))
        return choose_below(&walk, files);
    else if (fs_is_file(whole))
        choose(choice, match, files);
    return NULL;
}

struct error *file_choice_search(struct file_choice *choice, const struct file_search *search,
                                 struct strlist *files) {
    struct checkout *checkout = &choice->checkout;
    struct strlist matches = {0};
    if (*search->pattern)
        matches = files_glob(checkout->arena, checkout->dir, search->pattern);
    else
        TRY(choose_below(&(struct walk){choice, search, ""}, files));
    for (size_t i = 0; i < matches.count; i++)
        TRY(choose_match(choice, search, matches.items[i], files));
    return checkout->error;
}

/* A deleted subpackage leaves a folder with only `__pycache__` in it. */
static bool holds_files(const struct checkout *checkout, const char *dir) {
    struct arena *a = checkout->arena;
    struct strlist names = fs_glob(a, path_join(a, checkout->dir, dir), "*");
    return names.count > (size_t)strlist_has(&names, "__pycache__");
}

/* The paths whose absence may surprise the user. */
static struct strlist worth_telling(const struct file_choice *choice, const struct map *paths) {
    const struct checkout *checkout = &choice->checkout;
    struct strlist told = {0};
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i].key;
        bool is_dir = fs_is_dir(path_join(checkout->arena, checkout->dir, path));
        if ((!is_dir || holds_files(checkout, path)) &&
            map_has(&choice->chosen, path) == choice->holds_nothing_back &&
            !file_patterns_match(checkout->arena, choice->exclude, path, is_dir))
            strlist_add(checkout->arena, &told, path);
    }
    return told;
}

static const char *first_few(struct arena *a, const struct strlist *paths) {
    enum { MOST = 5 };
    if (paths->count <= MOST)
        return quoted_list(a, paths);
    struct strlist first = {.items = paths->items, .count = MOST};
    return str_printf(a, "%s and %zu more", quoted_list(a, &first), paths->count - MOST);
}

/* An archive of a commit gives all files one time, and unpacking it gives them nearly one. */
static bool came_with(const struct checkout *checkout, const char *path, const char *other) {
    const int64_t most_apart_ns = INT64_C(10000000000);
    struct os_stat file = os_stat(path_join(checkout->arena, checkout->dir, path));
    int64_t apart_ns =
        file.modified_ns - os_stat(path_join(checkout->arena, checkout->dir, other)).modified_ns;
    return file.kind != OS_FILE || (apart_ns < most_apart_ns && -apart_ns < most_apart_ns);
}

struct error *file_choice_check_download(const struct file_choice *choice,
                                         const struct file_choice *strict) {
    const struct checkout *checkout = &choice->checkout;
    struct arena *a = checkout->arena;
    if (fs_exists(path_join(a, checkout->dir, "PKG-INFO")))
        return NULL;
    struct strlist ignored = worth_telling(choice, &choice->ignored), added = {0};
    for (size_t i = 0; i < ignored.count; i++)
        if (!map_has(&strict->chosen, ignored.items[i]) &&
            !came_with(checkout, ignored.items[i], ".gitignore") &&
            !came_with(checkout, ignored.items[i], "pyproject.toml"))
            strlist_add(a, &added, ignored.items[i]);
    if (!added.count)
        return NULL;
    return error_hint(a,
                      error_usage(a,
                                  "`.gitignore` names %s, which may be private, and there is no "
                                  "repository to say what is tracked",
                                  first_few(a, &added)),
                      "name each in `include` to pack it, or in `exclude` to leave it out");
}

void file_choice_report(const struct file_choice *choice, const char *archive, const char *key) {
    struct arena *a = choice->checkout.arena;
    struct strlist ignored = worth_telling(choice, &choice->ignored);
    struct strlist links = worth_telling(choice, &choice->stray_links);
    if (ignored.count && choice->holds_nothing_back)
        report_warning("the %s holds what `.gitignore` names, as no repository says whether it is "
                       "tracked: %s; `exclude` leaves a file out",
                       archive, first_few(a, &ignored));
    else if (ignored.count)
        report_warning("the %s leaves out what git ignores: %s; name a file in `%s` to pack it, or "
                       "in `exclude` to silence this warning",
                       archive, first_few(a, &ignored), key);
    if (links.count)
        report_warning("the %s follows no untracked link out of the project: %s; commit the link, "
                       "or name it in `%s` or `exclude`",
                       archive, first_few(a, &links), key);
}
