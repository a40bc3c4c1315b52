#include "base/fs.h"
#include "base/path.h"

/* The folders being walked, innermost first: a link to one of them would never end. */
struct trail {
    struct os_stat dir;
    const struct trail *outer;
};

static bool trail_has(const struct trail *trail, const struct os_stat *dir) {
    for (; trail; trail = trail->outer)
        if (trail->dir.inode == dir->inode && trail->dir.device == dir->device)
            return true;
    return false;
}

struct walk {
    const char *root;
    fs_skip_fn *skip;
    void *context;
    struct strlist *files;
};

static struct error *walk_dir(struct arena *a, const struct walk *walk, const char *dir,
                              const struct trail *trail) {
    struct strlist names = {0};
    TRY(os_list_dir(a, path_join(a, walk->root, dir), &names));
    for (size_t i = 0; i < names.count; i++) {
        const char *relative = path_join(a, dir, names.items[i]);
        struct os_stat entry = os_stat(path_join(a, walk->root, relative));
        if (walk->skip && walk->skip(walk->context, relative, entry.kind == OS_DIR))
            continue;
        if (entry.kind == OS_FILE)
            strlist_add(a, walk->files, relative);
        else if (entry.kind == OS_DIR && !trail_has(trail, &entry))
            TRY(walk_dir(a, walk, relative, &(struct trail){entry, trail}));
    }
    return NULL;
}

struct error *fs_walk(struct arena *a, const char *root, fs_skip_fn *skip, void *context,
                      struct strlist *files) {
    struct strlist found = {0};
    struct walk walk = {root, skip, context, &found};
    TRY(walk_dir(a, &walk, "", &(struct trail){os_stat(root), NULL}));
    strlist_sort(&found);
    strlist_extend(a, files, &found);
    return NULL;
}

struct glob {
    const char *root;
    struct strlist parts, found;
};

static void glob_from(struct arena *a, struct glob *glob, const char *at, size_t index,
                      const struct trail *trail) {
    const char *path = path_join(a, glob->root, at);
    struct os_stat here = os_stat(*path ? path : ".");
    if (index == glob->parts.count) {
        if (*at && here.kind != OS_ABSENT)
            strlist_add(a, &glob->found, at);
        return;
    }
    const char *part = glob->parts.items[index];
    struct strlist names = {0};
    /* A folder's real name may look like a pattern, as `build[1]` does. */
    if (!path_is_pattern(part) || fs_exists(path_join(a, path, part))) {
        glob_from(a, glob, path_join(a, at, part), index + 1, trail);
        return;
    }
    bool any_depth = str_eq(part, "**");
    if (any_depth && trail_has(trail, &here))
        return;
    if (any_depth)
        glob_from(a, glob, at, index + 1, NULL);
    if (here.kind != OS_DIR || os_list_dir(a, *path ? path : ".", &names))
        return;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if ((name[0] != '.' || part[0] == '.') && path_matches(part, name))
            glob_from(a, glob, path_join(a, at, name), index + !any_depth,
                      any_depth ? &(struct trail){here, trail} : NULL);
    }
}

struct strlist fs_glob(struct arena *a, const char *root, const char *pattern) {
    const char *normal = path_normalize(a, pattern);
    size_t root_size = path_root_size(normal);
    struct glob glob = {root, str_split(a, normal + root_size, "/")};
    struct strlist unique = {0};
    glob_from(a, &glob, str_slice(a, normal, root_size), 0, NULL);
    strlist_sort(&glob.found);
    for (size_t i = 0; i < glob.found.count; i++)
        if (!i || !str_eq(glob.found.items[i], glob.found.items[i - 1]))
            strlist_add(a, &unique, glob.found.items[i]);
    return unique;
}
