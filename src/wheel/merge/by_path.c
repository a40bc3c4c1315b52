/* Python code finds files through `__file__`, which can name only one of a package's two trees.
 * It names the shared tree, unless the code seems to open a file that moved. Then it names the
 * variant's, and the shared files that the code reaches are stored there. */
#include "base/path.h"
#include "base/report.h"
#include "wheel/merge/reading.h"

static bool is_moved_whole(const struct merge_job *job, const struct root *root) {
    for (size_t i = 0; i < job->files.count; i++)
        if (file_at(job, i)->root == root && !file_at(job, i)->moves)
            return false;
    return job->options->move.count > 0;
}

static bool opens_moved_file(struct arena *a, const struct merge_job *job, const struct root *root,
                             const struct reading *reading) {
    for (size_t i = 0; reading->uses_file.count && i < job->files.count; i++) {
        const struct merge_file *file = file_at(job, i);
        if (file->root == root && file->moves &&
            ((file->newest->facts && reading->loads_libraries) ||
             reading_reaches(a, job, reading, file)))
            return true;
    }
    return false;
}

/* As with `_C.__file__`, which is where that module really is. */
static bool starts_from_moved_module(struct arena *a, const struct merge_job *job,
                                     const struct root *root, const struct reading *reading) {
    for (size_t i = 0; i < job->files.count; i++) {
        const struct merge_file *file = file_at(job, i);
        if (file->root == root && file->moves && reading_locates(a, reading, file) &&
            !strlist_has(&root->uses_file, file_in_root(a, file)))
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

/* So that paths from its `__file__` lead into the variant's tree. One through `..` needs the
 * module's folder to exist there. */
static bool must_start_in_variant(struct arena *a, const struct merge_file *file,
                                  const struct reading *reading, const struct map *variant_dirs) {
    if (strlist_has(&file->root->uses_file, file_in_root(a, file)))
        return !map_has(variant_dirs, path_dir(a, file->installed));
    return reading_locates(a, reading, file);
}

static void copy_what_is_opened(struct arena *a, const struct merge_job *job,
                                const struct root *root, const struct reading *reading) {
    struct map dirs = folders_of_variants(a, job, root);
    const char *example = NULL;
    size_t count = 0;
    for (size_t i = 0; i < job->files.count; i++) {
        struct merge_file *file = file_at(job, i);
        if (file->root != root || file->moves || file->is_kept)
            continue;
        bool is_needed = reading_reaches(a, job, reading, file) ||
                         (root->file_in_variant && must_start_in_variant(a, file, reading, &dirs));
        if (is_needed && file_give_to_variants(file) && !count++)
            example = file->installed;
    }
    if (count)
        report_note("`%s` opens files by their paths, so each variant has its own copy of `%s`%s",
                    root->dir, example, count > 1 ? str_printf(a, " and %zu more", count - 1) : "");
}

bool file_give_to_variants(struct merge_file *file) {
    /* A library cannot have two search paths, and a package's `__init__.py` would run twice. */
    if (file->root->file_in_variant)
        file->moves = true;
    else if (!file_is_loadable(file) && !file_is_init(file))
        file->is_mirrored = true;
    return file->moves || file->is_mirrored;
}

struct error *merge_follow_paths(struct arena *a, struct merge_job *job, struct root *root) {
    struct reading reading;
    if (root->kind != ROOT_PACKAGE)
        return NULL;
    TRY(reading_make(a, job, root, &reading));
    root->file_in_variant = is_moved_whole(job, root) || opens_moved_file(a, job, root, &reading);
    strlist_extend(a, &root->uses_file, &reading.uses_file);
    /* Other code, too, finds a package's data through its `__file__`. */
    strlist_add_unique(a, &root->uses_file, "__init__.py");
    if (root->file_in_variant || starts_from_moved_module(a, job, root, &reading))
        copy_what_is_opened(a, job, root, &reading);
    merge_complete_folders(a, job, root);
    return NULL;
}
