#include "wheel/merge/reading.h"

#include "base/path.h"

#include <ctype.h>
#include <string.h>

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
struct contents {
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

/* With the real name, if the module was imported `as` another. */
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
                         const struct contents *contents, struct reading *reading) {
    struct map words = {0};
    add_words(a, text, &words);
    unsigned modules = modules_sought(text, &words), finds = modules;
    if (has_any(text, listing_signs) || has_any(text, walking_signs))
        finds |= FINDS_SOURCES | FINDS_DATA | FINDS_AT_ANY_DEPTH;
    for (size_t i = 0; finds && i < contents->dirs.count; i++)
        if (map_has(&words, path_base(contents->dirs.items[i].key)))
            *VEC_ADD(a, &reading->searches) =
                (struct folder_search){contents->dirs.items[i].key, finds};
    unsigned own = spells_any(&words, &contents->names) ? modules : finds;
    if (own)
        *VEC_ADD(a, &reading->searches) = (struct folder_search){own_dir, own};
}

static struct error *read_module(struct arena *a, const struct merge_file *file,
                                 const struct copy *copy, const struct contents *contents,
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
            add_searches(a, text, path_dir(a, file->installed), contents, reading);
    }
    arena_free(&scratch);
    return err;
}

static struct contents contents_of(struct arena *a, const struct merge_job *job,
                                   const struct root *root) {
    struct contents contents = {0};
    for (size_t i = 0; i < job->files.count; i++) {
        const struct merge_file *file = file_at(job, i);
        if (file->root != root)
            continue;
        map_add(a, &contents.names, path_base(file->installed));
        map_add(a, &contents.names, path_extension(file->installed));
        for (const char *dir = path_dir(a, file->installed);
             !str_eq(dir, root->dir) && map_add(a, &contents.dirs, dir); dir = path_dir(a, dir))
            map_add(a, &contents.names, path_base(dir));
    }
    return contents;
}

struct error *reading_make(struct arena *a, const struct merge_job *job, const struct root *root,
                           struct reading *out) {
    struct contents contents = contents_of(a, job, root);
    *out = (struct reading){0};
    for (size_t i = 0; i < job->files.count; i++) {
        const struct merge_file *file = file_at(job, i);
        for (size_t k = 0; file->root == root && file_is_source(file) && k < job->inputs.count; k++)
            if (file->copies[k] && (file->conflicts || file->copies[k] == file->newest))
                TRY(read_module(a, file, file->copies[k], &contents, out));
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

/* One that is no package. */
static bool is_in_named_folder(struct arena *a, const struct merge_job *job,
                               const struct merge_file *file, const struct map *words) {
    for (const char *dir = path_dir(a, file->installed); !str_eq(dir, file->root->dir);
         dir = path_dir(a, dir))
        if (map_has(words, path_base(dir)) &&
            !map_has(&job->files, path_join(a, dir, "__init__.py")))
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

bool reading_reaches(struct arena *a, const struct merge_job *job, const struct reading *reading,
                     const struct merge_file *file) {
    for (size_t i = 0; i < reading->searches.count; i++)
        if (is_found(&reading->searches.items[i], file))
            return true;
    if (file_is_extension(file) && !reading->loads_libraries)
        return false;
    return is_named_itself(file, &reading->words) ||
           is_in_named_folder(a, job, file, &reading->words);
}

bool reading_locates(struct arena *a, const struct reading *reading,
                     const struct merge_file *file) {
    const char *name =
        path_base(file_is_init(file) ? path_dir(a, file->installed) : file->installed);
    return (file_is_source(file) || file_is_extension(file)) &&
           map_find(&reading->located, name, strcspn(name, "."));
}
