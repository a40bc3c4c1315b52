/* Where data files go, so that Python code still finds them by their paths. */
#include "base/path.h"
#include "base/report.h"
#include "wheel/merge/internal.h"

#include <ctype.h>
#include <string.h>

/* Which of a package's files its Python code seems to reach by their paths. It goes by the text
 * alone, and looks into no binary. */

/* A folder whose files the code finds without spelling their names. */
struct folder_search {
    const char *dir;
    unsigned finds;
};

struct reading {
    struct map words;         /* parts of paths in strings: `configs`, `libx.so`, `.json` */
    struct map located;       /* `_C`, where the code has `_C.__file__` */
    struct strlist uses_file; /* the modules that read `__file__`, relative to the package */
    VEC(struct folder_search) searches;
    bool loads_libraries;
};

enum { FINDS_SOURCES = 1, FINDS_EXTENSIONS = 2, FINDS_DATA = 4, FINDS_AT_ANY_DEPTH = 8 };

static const char *const loading_signs[] = {"DLL(",       "load_library", "LoadLibrary",
                                            "dlopen",     "load_module",  "spec_from_file_location",
                                            "FileFinder", "PathFinder",   "ExtensionFileLoader",
                                            NULL};
static const char *const listing_signs[] = {"listdir(", "scandir(", "iterdir(", "glob(", NULL};
static const char *const walking_signs[] = {"os.walk(", ".walk()", "rglob(", "**/",
                                            "\"**\"",   "'**'",    NULL};
static const char *const discovery_signs[] = {"iter_modules(", "walk_packages(", NULL};

/* What the words of a module can refer to. */
struct package_names {
    struct map dirs;  /* below the package's own */
    struct map names; /* of files and folders, and the files' endings */
};

static bool has_any(const char *text, const char *const *signs) {
    while (*signs && !strstr(text, *signs))
        signs++;
    return *signs != NULL;
}

static bool is_in_identifier(char c) {
    return isalnum((unsigned char)c) || (unsigned char)c > 127 || c == '_';
}

static bool is_in_name(char c) {
    return is_in_identifier(c) || (c && strchr(".+-", c));
}

static void add_words(struct arena *a, const char *text, struct map *words) {
    for (const char *at = text; *(at += strcspn(at, "\"'/\\*}"));) {
        const char *start = ++at;
        while (is_in_name(*at))
            at++;
        size_t size = (size_t)(at - start);
        if (size && *at && strchr("\"'/\\*{%", *at) && !map_find(words, start, size))
            map_add(a, words, str_slice(a, start, size));
    }
}

static const char *identifier_before(struct arena *a, const char *text, const char *end) {
    const char *start = end;
    while (start > text && is_in_identifier(start[-1]))
        start--;
    return str_slice(a, start, (size_t)(end - start));
}

/* Adds each module whose `__file__` the text reads, and its real name if it was imported `as`
 * another. */
static void add_located(struct arena *a, const char *text, struct map *located) {
    for (const char *use = text; (use = strstr(use, ".__file__")); use++) {
        const char *name = identifier_before(a, text, use);
        const char *alias = str_printf(a, " as %s", name);
        map_add(a, located, name);
        for (const char *at = text; *name && (at = strstr(at, alias)); at++)
            if (!is_in_identifier(at[strlen(alias)]))
                map_add(a, located, identifier_before(a, text, at));
    }
}

static unsigned modules_sought(const char *text, const struct map *words) {
    unsigned finds = has_any(text, walking_signs) ? FINDS_AT_ANY_DEPTH : 0;
    /* Given `__path__`, `pkgutil` sees both trees. */
    if (has_any(text, discovery_signs) && !strstr(text, "__path__"))
        return finds | FINDS_SOURCES | FINDS_EXTENSIONS;
    return map_has(words, ".py") || map_has(words, "__init__.py") ? finds | FINDS_SOURCES : 0;
}

static bool spells_any(const struct map *words, const struct map *names) {
    for (size_t i = 0; i < words->count; i++)
        if (map_has(names, words->items[i].key))
            return true;
    return false;
}

/* A module searches the folders that it spells. It searches its own if it looks for modules, or
 * lists a folder and spells nothing that would tell which. */
static void add_searches(struct arena *a, const char *text, const char *own_dir,
                         const struct package_names *names, struct reading *reading) {
    struct map words = {0};
    add_words(a, text, &words);
    unsigned modules = modules_sought(text, &words), finds = modules;
    if (has_any(text, listing_signs) || has_any(text, walking_signs))
        finds |= FINDS_SOURCES | FINDS_DATA | FINDS_AT_ANY_DEPTH;
    for (size_t i = 0; finds && i < names->dirs.count; i++)
        if (map_has(&words, path_base(names->dirs.items[i].key)))
            *VEC_ADD(a, &reading->searches) =
                (struct folder_search){names->dirs.items[i].key, finds};
    unsigned own = spells_any(&words, &names->names) ? modules : finds;
    if (own)
        *VEC_ADD(a, &reading->searches) = (struct folder_search){own_dir, own};
}

static struct error *read_module(struct arena *a, const struct merge_file *file,
                                 const struct copy *copy, const struct package_names *names,
                                 struct reading *reading) {
    struct arena scratch = {0};
    const char *text = NULL;
    struct error *err = error_copy(a, copy_text(&scratch, copy, &text));
    if (!err) {
        add_words(a, text, &reading->words);
        add_located(a, text, &reading->located);
        reading->loads_libraries |= has_any(text, loading_signs);
        if (strstr(text, "__file__") || strstr(text, "__path__"))
            strlist_add_unique(a, &reading->uses_file, file_in_root(a, file));
        if (strstr(text, "__file__") || strstr(text, "__path__["))
            add_searches(a, text, path_dir(a, file->installed), names, reading);
    }
    arena_free(&scratch);
    return err;
}

static struct package_names package_names_of(struct arena *a, const struct merge *merge,
                                             const struct root *root) {
    struct package_names names = {0};
    for (size_t i = 0; i < merge->files.count; i++) {
        const struct merge_file *file = file_at(merge, i);
        if (file->root != root)
            continue;
        map_add(a, &names.names, path_base(file->installed));
        map_add(a, &names.names, path_extension(file->installed));
        for (const char *dir = path_dir(a, file->installed);
             !str_eq(dir, root->dir) && map_add(a, &names.dirs, dir); dir = path_dir(a, dir))
            map_add(a, &names.names, path_base(dir));
    }
    return names;
}

static struct error *reading_make(struct arena *a, const struct merge *merge,
                                  const struct root *root, struct reading *out) {
    struct package_names names = package_names_of(a, merge, root);
    *out = (struct reading){0};
    for (size_t i = 0; i < merge->files.count; i++) {
        const struct merge_file *file = file_at(merge, i);
        for (size_t k = 0; file->root == root && file_is_source(file) && k < merge->inputs.count;
             k++)
            if (file->copies[k] && (file->conflicts || file->copies[k] == file->newest))
                TRY(read_module(a, file, file->copies[k], &names, out));
    }
    return NULL;
}

/* Code spells `.py` and `__init__.py` for many reasons, so those count only in a search. */
static bool is_named_itself(const struct merge_file *file, const struct map *words) {
    const char *name = path_base(file->installed);
    if (file_is_source(file))
        return !file_is_init(file) && map_has(words, name);
    return map_has(words, name) || map_has(words, path_extension(name)) ||
           (file->newest->facts && map_find(words, name, strcspn(name, ".")));
}

/* Whether the file lies below a folder that the code names and that is not a package. */
static bool is_in_named_folder(struct arena *a, const struct merge *merge,
                               const struct merge_file *file, const struct map *words) {
    for (const char *dir = path_dir(a, file->installed); !str_eq(dir, file->root->dir);
         dir = path_dir(a, dir))
        if (map_has(words, path_base(dir)) &&
            !map_has(&merge->files, path_join(a, dir, "__init__.py")))
            return true;
    return false;
}

static bool is_found(const struct folder_search *search, const struct merge_file *file) {
    unsigned kind = file_is_source(file)      ? FINDS_SOURCES
                    : file_is_extension(file) ? FINDS_EXTENSIONS
                    : file_is_loadable(file)  ? 0
                                              : FINDS_DATA;
    const char *below = path_below(file->installed, search->dir);
    if (!below || !(search->finds & kind))
        return false;
    const char *deeper = strchr(below, '/');
    return !deeper || str_eq(deeper, "/__init__.py") || (search->finds & FINDS_AT_ANY_DEPTH);
}

static bool reading_reaches(struct arena *a, const struct merge *merge,
                            const struct reading *reading, const struct merge_file *file) {
    for (size_t i = 0; i < reading->searches.count; i++)
        if (is_found(&reading->searches.items[i], file))
            return true;
    if (file_is_extension(file) && !reading->loads_libraries)
        return false;
    return is_named_itself(file, &reading->words) ||
           is_in_named_folder(a, merge, file, &reading->words);
}

/* Whether it is a module whose `__file__` other code asks for. */
static bool reading_locates(struct arena *a, const struct reading *reading,
                            const struct merge_file *file) {
    const char *name =
        path_base(file_is_init(file) ? path_dir(a, file->installed) : file->installed);
    return (file_is_source(file) || file_is_extension(file)) &&
           map_find(&reading->located, name, strcspn(name, "."));
}

/* Moves an identical file, or mirrors it if `__file__` names the shared tree. False if it cannot.
 */
static bool file_give_to_variants(struct merge_file *file) {
    /* A library cannot have two search paths, and a package's `__init__.py` would run twice. */
    if (file->root->file_in_variant)
        file->moves = true;
    else if (!file_is_loadable(file) && !file_is_init(file))
        file->is_mirrored = true;
    return file->moves || file->is_mirrored;
}

/* A folder of headers or data is often handed to another program, which takes one path for it. So
 * where one of its files differs, each variant gets all of them. */

enum { MOST_BYTES_TO_REPEAT = 4 << 20 }; /* of one folder, compressed */

/* The packages, and the folders that lead to one. */
static struct map package_folders(struct arena *a, const struct merge *merge,
                                  const struct root *root) {
    struct map dirs = {0};
    map_add(a, &dirs, root->dir);
    for (size_t i = 0; i < merge->files.count; i++) {
        const struct merge_file *file = file_at(merge, i);
        if (file->root != root || !file_is_init(file))
            continue;
        for (const char *dir = path_dir(a, file->installed); map_add(a, &dirs, dir);)
            dir = path_dir(a, dir);
    }
    return dirs;
}

/* Returns the outermost folder above the file that is not a package, or NULL if there is none. */
static const char *data_folder_of(struct arena *a, const struct map *packages,
                                  const struct merge_file *file) {
    const char *path = file->installed;
    for (const char *slash = path + strlen(file->root->dir); (slash = strchr(slash, '/')); slash++)
        if (!map_find(packages, path, (size_t)(slash - path)))
            return str_slice(a, path, (size_t)(slash - path));
    return NULL;
}

static struct merge_files shared_files_in(struct arena *a, const struct merge *merge,
                                          const char *dir) {
    struct merge_files shared = {0};
    for (size_t i = 0; i < merge->files.count; i++)
        if (!file_at(merge, i)->moves && path_below(file_at(merge, i)->installed, dir))
            *VEC_ADD(a, &shared) = file_at(merge, i);
    return shared;
}

static void complete(struct arena *a, const struct merge *merge, struct root *root,
                     const char *dir) {
    struct merge_files shared = shared_files_in(a, merge, dir);
    const char *name = path_below(dir, root->dir);
    uint64_t size = 0;
    for (size_t i = 0; i < shared.count; i++) {
        if (shared.items[i]->is_kept || file_is_loadable(shared.items[i]))
            return;
        size += shared.items[i]->newest->entry->compressed_size;
    }
    if (size > MOST_BYTES_TO_REPEAT) {
        report_note("what differs in `%s` lies apart from the other %s; if a program needs them in "
                    "one folder, add `--move %s`",
                    dir, str_from_size(a, size), name);
    } else if (shared.count) {
        for (size_t i = 0; i < shared.count; i++)
            file_give_to_variants(shared.items[i]);
        strlist_add(a, &root->whole_folders, name);
        report_note("a file in `%s` differs, so each variant has all of that folder", dir);
    }
}

/* Gives each variant the whole of a data folder in which a file differs. */
static void merge_complete_folders(struct arena *a, const struct merge *merge, struct root *root) {
    struct map packages = package_folders(a, merge, root), seen = {0};
    for (size_t i = 0; i < merge->files.count; i++) {
        const struct merge_file *file = file_at(merge, i);
        if (file->root != root || !file->moves || !file_differs(file) || file_is_source(file) ||
            file_is_extension(file))
            continue;
        const char *dir = data_folder_of(a, &packages, file);
        if (dir && map_add(a, &seen, dir))
            complete(a, merge, root, dir);
    }
}

/* Python code finds files through `__file__`, which can name only one of a package's two trees.
 * It names the shared tree, unless the code seems to open a file that moved. Then it names the
 * variant's, and the shared files that the code reaches are stored there. */

static bool is_moved_whole(const struct merge *merge, const struct root *root) {
    for (size_t i = 0; i < merge->files.count; i++)
        if (file_at(merge, i)->root == root && !file_at(merge, i)->moves)
            return false;
    return merge->options->move.count > 0;
}

static bool opens_moved_file(struct arena *a, const struct merge *merge, const struct root *root,
                             const struct reading *reading) {
    for (size_t i = 0; reading->uses_file.count && i < merge->files.count; i++) {
        const struct merge_file *file = file_at(merge, i);
        if (file->root == root && file->moves &&
            ((file->newest->facts && reading->loads_libraries) ||
             reading_reaches(a, merge, reading, file)))
            return true;
    }
    return false;
}

/* Whether code builds paths from another module that moves, as with `_C.__file__`. */
static bool starts_from_moved_module(struct arena *a, const struct merge *merge,
                                     const struct root *root, const struct reading *reading) {
    for (size_t i = 0; i < merge->files.count; i++) {
        const struct merge_file *file = file_at(merge, i);
        if (file->root == root && file->moves && reading_locates(a, reading, file) &&
            !strlist_has(&root->uses_file, file_in_root(a, file)))
            return true;
    }
    return false;
}

static struct map folders_of_variants(struct arena *a, const struct merge *merge,
                                      const struct root *root) {
    struct map dirs = {0};
    map_add(a, &dirs, root->dir);
    for (size_t i = 0; i < merge->files.count; i++) {
        const struct merge_file *file = file_at(merge, i);
        if (file->root != root || !file->moves || !file->is_everywhere)
            continue;
        for (const char *dir = path_dir(a, file->installed); map_add(a, &dirs, dir);)
            dir = path_dir(a, dir);
    }
    return dirs;
}

/* So that paths from its `__file__` lead into the variant's tree. One through `..` needs the
 * module's folder to exist there. */
static bool must_start_in_variant(struct arena *a, const struct merge_file *file,
                                  const struct reading *reading, const struct map *variant_dirs) {
    if (strlist_has(&file->root->uses_file, file_in_root(a, file)))
        return !map_has(variant_dirs, path_dir(a, file->installed));
    return reading_locates(a, reading, file);
}

static void copy_what_is_opened(struct arena *a, const struct merge *merge, const struct root *root,
                                const struct reading *reading) {
    struct map dirs = folders_of_variants(a, merge, root);
    const char *example = NULL;
    size_t count = 0;
    for (size_t i = 0; i < merge->files.count; i++) {
        struct merge_file *file = file_at(merge, i);
        if (file->root != root || file->moves || file->is_kept)
            continue;
        bool is_needed = reading_reaches(a, merge, reading, file) ||
                         (root->file_in_variant && must_start_in_variant(a, file, reading, &dirs));
        if (is_needed && file_give_to_variants(file) && !count++)
            example = file->installed;
    }
    if (count)
        report_note("`%s` opens files by their paths, so each variant has its own copy of `%s`%s",
                    root->dir, example, count > 1 ? str_printf(a, " and %zu more", count - 1) : "");
}

struct error *merge_follow_paths(struct arena *a, struct merge *merge, struct root *root) {
    struct reading reading;
    if (root->kind != ROOT_PACKAGE)
        return NULL;
    TRY(reading_make(a, merge, root, &reading));
    root->file_in_variant =
        is_moved_whole(merge, root) || opens_moved_file(a, merge, root, &reading);
    strlist_extend(a, &root->uses_file, &reading.uses_file);
    /* Other code, too, finds a package's data through its `__file__`. */
    strlist_add_unique(a, &root->uses_file, "__init__.py");
    if (root->file_in_variant || starts_from_moved_module(a, merge, root, &reading))
        copy_what_is_opened(a, merge, root, &reading);
    merge_complete_folders(a, merge, root);
    return NULL;
}
