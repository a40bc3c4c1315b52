#include "project/checkout.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "project/file_rules.h"

#include <string.h>

/* Finding the repository. */

bool repository_starts_at(struct arena *a, const char *dir) {
    return os_stat_link(path_join(a, dir, ".git")).kind != OS_ABSENT;
}

const char *repository_top(struct arena *a, const char *dir) {
    struct strlist ceilings = path_list_split(a, os_env("GIT_CEILING_DIRECTORIES"));
    while (!repository_starts_at(a, dir)) {
        const char *parent = path_dir(a, dir);
        for (size_t i = 0; i < ceilings.count; i++)
            if (fs_is_same_file(ceilings.items[i], parent))
                return NULL;
        if (str_eq(parent, dir))
            return NULL;
        dir = parent;
    }
    return dir;
}

/* The folder that a one-line file names, or NULL. */
static const char *follow(struct arena *a, const char *file, const char *prefix) {
    const char *text = fs_is_file(file) ? fs_try_read(a, file) : NULL;
    const char *target = text ? str_after(text, prefix) : NULL;
    return target ? os_real_path(a, path_join(a, path_dir(a, file), str_trim(a, target))) : NULL;
}

bool repository_git_dirs(struct arena *a, const char *dot_git, struct git_dirs *out) {
    out->own = fs_is_dir(dot_git) ? dot_git : follow(a, dot_git, "gitdir:");
    if (!out->own || !fs_is_file(path_join(a, out->own, "HEAD")))
        return false;
    const char *common = follow(a, path_join(a, out->own, "commondir"), "");
    out->common = common ? common : out->own;
    return true;
}

/* Asking git about files. */

struct entry {
    const char *path;
    enum standing standing;
    bool is_leaf; /* listed by itself: a file, a link, or the folder of another repository */
};

/* What git, or an sdist, lists of the files below `root`. */
struct listing {
    const char *root;
    enum { BY_GIT, BY_GITIGNORE, NOTHING_IGNORED } kind;
    struct map entries;    /* git leaves out only what it ignores */
    struct map gitignores; /* their lines, by folder */
};

/* Where the disk ignores case, git may know a file by an older spelling. */
static const char *key_of(struct arena *a, const char *path) {
    return str_eq(os_name(), "linux") ? path : str_lower(a, path);
}

static void add_entry(struct arena *a, struct listing *listing, const char *path,
                      enum standing standing, bool is_leaf) {
    struct entry *entry = map_get(&listing->entries, key_of(a, path));
    if (entry && entry->standing >= standing)
        return;
    entry = ARENA_NEW(a, struct entry);
    *entry = (struct entry){path, standing, is_leaf};
    map_put(a, &listing->entries, key_of(a, path), entry);
    if (strchr(path, '/'))
        add_entry(a, listing, path_dir(a, path), standing, false);
}

/* A hook of git's hands down variables that would hold for every repository that we ask. */
static struct error *run_git(struct arena *a, const char *dir, struct os_result *result) {
    struct os_command command = {.cwd = dir};
    STRLIST_ADD(a, &command.argv, "git", "ls-files", "-z", "-t", "--cached", "--others",
                "--exclude-standard");
    STRLIST_ADD(a, &command.env, "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR",
                "GIT_DISCOVERY_ACROSS_FILESYSTEM=1");
    TRY(os_run(a, &command, result));
    /* git only warns of rules that it cannot read. */
    const char *words = str_trim(a, strbuf_text(&result->err));
    if (result->status || strstr(words, ".gitignore") || strstr(words, "info/exclude"))
        return error_new(a, "%s", *words ? words : "git failed, and gave no reason");
    return NULL;
}

static struct error *ask_git(struct arena *a, struct listing *listing) {
    struct os_result result;
    struct error *err = error_wrap(a, run_git(a, listing->root, &result),
                                   "cannot learn which files git ignores in `%s`", listing->root);
    if (err)
        return error_hint(a, err,
                          "ignored files may be private, so make `git status` work there, or "
                          "build from an sdist or a `git archive`");
    for (size_t at = 0; at < result.out.size; at += strlen(result.out.data + at) + 1) {
        const char *line = result.out.data + at, *gap = strchr(line, ' ');
        if (gap)
            add_entry(a, listing, path_normalize(a, gap + 1),
                      *line == '?' ? FILE_UNTRACKED : FILE_TRACKED, true);
    }
    return NULL;
}

/* The files of an unpacked sdist were chosen when it was made, whatever the repository around it
 * would ignore. It counts as a part of that repository only if it was committed there. */
static void list_sdist(struct arena *a, struct listing *listing) {
    const char *root = listing->root;
    const struct entry *entry = repository_top(a, root) && succeeded(ask_git(a, listing))
                                    ? map_get(&listing->entries, "pyproject.toml")
                                    : NULL;
    if (entry && entry->standing == FILE_TRACKED)
        return;
    *listing = (struct listing){root, NOTHING_IGNORED};
    const char *text = fs_try_read(a, path_join(a, root, SDIST_TRACKED_LIST));
    struct strlist names = str_lines(a, text ? text : "");
    for (size_t i = 0; i < names.count; i++)
        if (path_stays_inside(names.items[i]))
            add_entry(a, listing, names.items[i], FILE_TRACKED, true);
}

static struct error *list_folder(struct arena *a, struct listing *listing) {
    const char *top = repository_top(a, listing->root);
    bool is_top = str_eq(top, listing->root);
    if (!is_top && fs_is_file(path_join(a, listing->root, "PKG-INFO"))) {
        list_sdist(a, listing);
        return NULL;
    }
    if (top)
        TRY(ask_git(a, listing));
    if (!is_top && !listing->entries.count)
        listing->kind = BY_GITIGNORE;
    return NULL;
}

static const struct entry *entry_at(struct arena *a, const struct listing *listing,
                                    const char *path) {
    return map_get(&listing->entries, key_of(a, path_below(path, listing->root)));
}

static struct listing *listing_for(struct checkout *checkout, const char *dir) {
    struct arena *a = checkout->arena;
    struct listing *listing = map_get(&checkout->listings, dir);
    if (listing)
        return listing;
    listing = ARENA_NEW(a, struct listing);
    listing->root = dir;
    if (str_eq(dir, checkout->dir) || repository_starts_at(a, dir)) {
        struct error *err = list_folder(a, listing);
        checkout->error = checkout->error ? checkout->error : err;
    } else if (!dir[path_root_size(dir)]) {
        listing->kind = NOTHING_IGNORED;
    } else {
        struct listing *outer = listing_for(checkout, path_dir(a, dir));
        const struct entry *entry = entry_at(a, outer, dir);
        listing->kind = BY_GITIGNORE; /* for a submodule's files, copied without their `.git` */
        listing = entry && entry->is_leaf ? listing : outer;
    }
    map_put(a, &checkout->listings, dir, listing);
    return listing;
}

static const struct strlist *gitignore_in(struct arena *a, struct listing *listing,
                                          const char *dir) {
    struct strlist *lines = map_get(&listing->gitignores, dir);
    if (!lines) {
        lines = ARENA_NEW(a, struct strlist);
        const char *text = fs_try_read(a, path_join(a, dir, ".gitignore"));
        *lines = str_lines(a, text ? str_after_bom(text) : "");
        map_put(a, &listing->gitignores, dir, lines);
    }
    return lines;
}

/* The nearest file with a matching line decides, unless a folder on the way is ignored. */
static bool gitignore_names(struct arena *a, struct listing *listing, const char *path,
                            bool is_dir) {
    const char *parent = path_dir(a, path);
    if (!str_eq(parent, listing->root) && gitignore_names(a, listing, parent, true))
        return true;
    bool ignored = false;
    for (const char *dir = parent;; dir = path_dir(a, dir))
        if (gitignore_decides(gitignore_in(a, listing, dir), path_below(path, dir), is_dir,
                              &ignored) ||
            str_eq(dir, listing->root))
            return ignored;
}

struct checkout checkout_open(struct arena *a, const char *project_dir) {
    const char *real = os_real_path(a, project_dir);
    return (struct checkout){a, real ? real : project_dir};
}

enum standing checkout_standing(struct checkout *checkout, const char *path) {
    struct arena *a = checkout->arena;
    path = path_join(a, checkout->dir, path);
    const char *parent = os_real_path(a, path_dir(a, path));
    if (!parent || str_eq(path_base(path), "..") || path_below(checkout->dir, path))
        return FILE_UNTRACKED;
    path = path_join(a, parent, path_base(path));
    struct listing *listing = listing_for(checkout, parent);
    const struct entry *entry = entry_at(a, listing, path);
    if (entry)
        return entry->standing;
    if (listing->kind == BY_GITIGNORE)
        return gitignore_names(a, listing, path, fs_is_dir(path)) ? FILE_IGNORED : FILE_UNTRACKED;
    return listing->kind == BY_GIT ? FILE_IGNORED : FILE_UNTRACKED;
}

bool checkout_is_in_repository(struct checkout *checkout) {
    return listing_for(checkout, checkout->dir)->kind == BY_GIT && !checkout->error;
}

struct strlist checkout_tracked(struct checkout *checkout, const char *top) {
    const struct map *entries = &listing_for(checkout, top)->entries;
    struct strlist paths = {0};
    for (size_t i = 0; i < entries->count; i++) {
        const struct entry *entry = entries->items[i].value;
        if (entry->is_leaf && entry->standing == FILE_TRACKED)
            strlist_add(checkout->arena, &paths, entry->path);
    }
    return paths;
}
