/* What a build reaches above its own folder, as in `../../src/a.c`. A download has no repository
 * to bound it, and the folders above may hold anything. So a neighbour is taken only if a script
 * or a source climbs to its folder, and one spells its name. */
#include "driver/pep517/job.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "project/file_rules.h"
#include "project/mentions.h"

#include <string.h>

static void add_height(struct arena *a, struct neighbours *found, const char *dir, unsigned steps) {
    for (; steps; steps--) {
        dir = path_dir(a, dir);
        if (dir[path_root_size(dir)])
            strlist_add_unique(a, &found->heights, dir);
    }
}

static void add_names(struct arena *a, struct neighbours *found, const char *word) {
    struct arena scratch = {0};
    struct strlist parts = str_split(&scratch, word, "/");
    for (size_t i = 0; i < parts.count; i++) {
        const char *name = parts.items[i];
        if (map_has(&found->names, name))
            continue;
        map_add(a, &found->names, str_dup(a, name));
        if (str_starts(name, "*.") && str_starts(word, ".."))
            strlist_add(a, &found->patterns, str_dup(a, name));
    }
    arena_free(&scratch);
}

/* Past the string or list that `at` assigns, if it assigns a literal one. */
static const char *skip_value(const char *at) {
    const char *value = at + strspn(at, " ");
    if (*value != '=')
        return at;
    value += 1 + strspn(value + 1, " ");
    const char *openers = "\"'[(", *opener = *value ? strchr(openers, *value) : NULL;
    const char *end = opener ? strchr(value + 1, "\"'])"[opener - openers]) : NULL;
    return end ? end + 1 : at;
}

/* A "fast data loader" does not read `data`, nor does a build that excludes it. */
static const char *without_asides(struct arena *a, const char *text) {
    for (const char *const *key = ARGV("description", "keywords", "exclude"); *key; key++) {
        struct strbuf kept = {0};
        for (const char *at; (at = strstr(text, *key)); text = skip_value(at + strlen(*key)))
            strbuf_add_bytes(a, &kept, text, (size_t)(at - text) + strlen(*key));
        strbuf_add(a, &kept, text);
        text = strbuf_text(&kept);
    }
    return text;
}

static void read_file(struct arena *a, struct neighbours *found, const char *path) {
    struct arena scratch = {0};
    const char *text = fs_try_read(&scratch, path);
    struct strlist words = mentions_in(&scratch, path, without_asides(&scratch, text ? text : ""));
    for (size_t i = 0; i < words.count; i++)
        add_names(a, found, words.items[i]);
    add_height(a, found, path_dir(a, path), mentions_height(&scratch, path, text ? text : ""));
    arena_free(&scratch);
}

/* A folder is named for its CMakeLists.txt, and a module without its `.py`. */
static bool is_named(struct arena *a, const struct neighbours *found, const char *name) {
    return map_has(&found->names, name) || str_eq(name, "CMakeLists.txt") ||
           (str_ends(name, ".py") && !str_eq(name, "setup.py") &&
            map_has(&found->names, path_stem(a, name))) ||
           (found->patterns.count && path_matches_any(found->patterns.items, name));
}

/* A `train.py` or a shell script is a part of the build only if the build names it. */
static bool must_be_named(const char *file) {
    return str_ends(file, ".sh") ||
           (str_ends(file, ".py") && !strstr(file, "setup") && !strstr(file, "build"));
}

static void read_tree(struct arena *a, const struct cell *cell, struct neighbours *found,
                      const char *root) {
    if (!fs_is_dir(root)) {
        if (foreign_is_script(path_base(root)) || file_is_build_input(root))
            read_file(a, found, root);
        return;
    }
    struct strlist files = foreign_list_files(a, cell, root), later = {0};
    for (size_t i = 0; i < files.count; i++) {
        const char *file = files.items[i];
        if (!foreign_is_script(file) && !file_is_build_input(file) && !str_ends(file, ".sh") &&
            !str_eq(file, "MANIFEST.in"))
            continue;
        if (must_be_named(file))
            strlist_add(a, &later, file);
        else
            read_file(a, found, path_join(a, root, file));
    }
    for (size_t i = 0; i < later.count; i++)
        if (is_named(a, found, path_base(later.items[i])))
            read_file(a, found, path_join(a, root, later.items[i]));
}

static bool is_known(const struct neighbours *found, const char *path) {
    for (size_t i = 0; i < found->paths.count; i++)
        if (path_below(path, found->paths.items[i]) || path_below(found->paths.items[i], path))
            return true;
    return false;
}

static void add_named(struct arena *a, const struct cell *cell, struct neighbours *found,
                      const char *dir) {
    struct strlist names = {0};
    (void)os_list_dir(a, dir, &names); /* a build could not look there either */
    for (size_t i = 0; i < names.count; i++) {
        const char *path = path_join(a, dir, names.items[i]);
        if (is_named(a, found, names.items[i]) && !is_known(found, path) &&
            !str_eq(names.items[i], ".git") && !foreign_is_ours(a, cell, path) &&
            !folder_is_environment(a, path))
            strlist_add(a, &found->paths, path);
    }
}

void foreign_find_neighbours(struct arena *a, const struct cell *cell, const char *root,
                             struct neighbours *found) {
    size_t read = found->paths.count;
    strlist_add(a, &found->paths, root);
    while (read < found->paths.count) {
        while (read < found->paths.count)
            read_tree(a, cell, found, found->paths.items[read++]);
        for (size_t i = 0; i < found->heights.count; i++)
            add_named(a, cell, found, found->heights.items[i]);
    }
}
