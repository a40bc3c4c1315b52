/* Python code finds files through `__file__`, which can name only one of a package's two trees.
 * It names the shared tree, unless the code seems to open a file that moved. Then it names the
 * variant's, and the shared data that the code names is stored there. */
#include "base/path.h"
#include "base/report.h"
#include "wheel/merge/job.h"

#include <ctype.h>
#include <string.h>

struct reading {
    struct map words; /* parts of paths in strings: `configs`, `libx.so`, `.json` */
    bool loads_libraries;
};

static bool is_in_name(char c) {
    return isalnum((unsigned char)c) || (unsigned char)c > 127 || (c && strchr("_.+-", c));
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

static bool loads_libraries(const char *text) {
    static const char *const signs[] = {"DLL(",       "load_library", "LoadLibrary",
                                        "dlopen",     "load_module",  "spec_from_file_location",
                                        "FileFinder", "PathFinder",   "ExtensionFileLoader"};
    for (size_t i = 0; i < ARRAY_LEN(signs); i++)
        if (strstr(text, signs[i]))
            return true;
    return false;
}

static bool is_python(const struct merge_file *file) {
    return str_ends(file->installed, ".py");
}

static struct error *read_module(struct arena *a, const struct merge_file *file,
                                 const struct copy *copy, struct reading *reading) {
    struct arena scratch = {0};
    const char *text = NULL;
    struct error *err = error_copy(a, copy_text(&scratch, copy, &text));
    if (!err) {
        add_words(a, text, &reading->words);
        reading->loads_libraries |= loads_libraries(text);
        if (strstr(text, "__file__") || strstr(text, "__path__"))
            strlist_add_unique(a, &file->root->uses_file, file_in_root(a, file));
    }
    arena_free(&scratch);
    return err;
}

static struct error *read_modules(struct arena *a, const struct merge_job *job,
                                  const struct root *root, struct reading *reading) {
    for (size_t i = 0; i < job->files.count; i++) {
        const struct merge_file *file = file_at(job, i);
        for (size_t k = 0; file->root == root && is_python(file) && k < job->inputs.count; k++)
            if (file->copies[k] && (file->conflicts || file->copies[k] == file->newest))
                TRY(read_module(a, file, file->copies[k], reading));
    }
    return NULL;
}

/* By its own name, its ending, or a folder that is no package. */
static bool is_named(struct arena *a, const struct merge_job *job, const struct merge_file *file,
                     const struct reading *reading) {
    const char *name = path_base(file->installed);
    if (map_has(&reading->words, name) || map_has(&reading->words, path_extension(name)) ||
        (file->newest->facts && map_find(&reading->words, name, strcspn(name, "."))))
        return true;
    for (const char *dir = path_dir(a, file->installed); !str_eq(dir, file->root->dir);
         dir = path_dir(a, dir))
        if (map_has(&reading->words, path_base(dir)) &&
            !map_has(&job->files, path_join(a, dir, "__init__.py")))
            return true;
    return false;
}

static bool opens_moved_file(struct arena *a, const struct merge_job *job, const struct root *root,
                             const struct reading *reading) {
    for (size_t i = 0; i < job->files.count; i++) {
        const struct merge_file *file = file_at(job, i);
        if (file->root != root || !file->moves || is_python(file))
            continue;
        const struct binary_facts *facts = file->newest->facts;
        bool is_imported = facts && facts->python_modules.count;
        if ((facts && reading->loads_libraries) ||
            (!is_imported && is_named(a, job, file, reading)))
            return true;
    }
    return false;
}

static struct map folders_of_variants(struct arena *a, const struct merge_job *job,
                                      const struct root *root) {
    struct map dirs = {0};
    map_add(a, &dirs, root->dir);
    for (size_t i = 0; i < job->files.count; i++) {
        const struct merge_file *file = file_at(job, i);
        if (file->root != root || !file->moves || !file->is_everywhere)
            continue;
        for (const char *dir = path_dir(a, file->installed); map_add(a, &dirs, dir);)
            dir = path_dir(a, dir);
    }
    return dirs;
}

static void move_what_is_opened(struct arena *a, const struct merge_job *job,
                                const struct root *root, const struct reading *reading) {
    struct map dirs = folders_of_variants(a, job, root);
    const char *example = NULL;
    size_t count = 0;
    for (size_t i = 0; i < job->files.count; i++) {
        struct merge_file *file = file_at(job, i);
        if (file->root != root || file->moves || file->is_kept)
            continue;
        const struct binary_facts *facts = file->newest->facts;
        if (is_python(file)) /* a path through `..` needs the module's folder to exist */
            file->moves = strlist_has(&root->uses_file, file_in_root(a, file)) &&
                          !map_has(&dirs, path_dir(a, file->installed));
        else
            file->moves = !(facts && facts->python_modules.count && !reading->loads_libraries) &&
                          is_named(a, job, file, reading);
        if (file->moves && !count++)
            example = file->installed;
    }
    if (count)
        report_note("`%s` opens files by their paths, so each variant has its own copy of `%s`%s",
                    root->dir, example, count > 1 ? str_printf(a, " and %zu more", count - 1) : "");
}

struct error *merge_follow_paths(struct arena *a, struct merge_job *job, struct root *root) {
    struct reading reading = {0};
    if (root->kind != ROOT_PACKAGE)
        return NULL;
    TRY(read_modules(a, job, root, &reading));
    root->file_in_variant = root->uses_file.count && opens_moved_file(a, job, root, &reading);
    if (root->file_in_variant)
        move_what_is_opened(a, job, root, &reading);
    /* Other code, too, finds a package's data through its `__file__`. */
    strlist_add_unique(a, &root->uses_file, "__init__.py");
    strlist_sort(&root->uses_file);
    return NULL;
}
