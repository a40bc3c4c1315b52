/* Windows finds a DLL in the folders that Python code has registered. Those that serve every
 * variant are registered when the package is imported; a variant's own, only once it is chosen. */
#include "base/path.h"
#include "wheel/dll_hook.h"
#include "wheel/merge/job.h"

#include <string.h>

static bool is_pe(const struct copy *copy) {
    return copy && copy->facts && copy->facts->format == BINARY_PE &&
           copy->facts->role == BINARY_LIBRARY;
}

static bool is_dll(struct arena *a, const struct merge_file *file) {
    return str_ends(str_lower(a, file->installed), ".dll") && !str_starts(file->installed, "../");
}

static bool is_in_variant(const struct merge_file *file) {
    return file->moves || variant_of_path(file->installed);
}

struct strlist variant_dll_dirs(struct arena *a, const struct merge_job *job, size_t input) {
    struct strlist dirs = {0};
    for (size_t i = 0; i < job->files.count; i++) {
        const struct merge_file *file = file_at(job, i);
        if (is_pe(file->copies[input]) && is_dll(a, file) && is_in_variant(file))
            strlist_add_unique(a, &dirs,
                               path_dir(a, file_place(a, file, job->inputs.items[input]->major)));
    }
    return dirs;
}

static bool held_dlls(struct arena *a, const struct merge_job *job, const char *dir) {
    for (size_t i = 0; i < job->files.count; i++)
        if (is_dll(a, file_at(job, i)) && str_eq(path_dir(a, file_at(job, i)->installed), dir))
            return true;
    return false;
}

static struct strlist shared_dll_dirs(struct arena *a, const struct merge_job *job) {
    struct strlist dirs = {0};
    for (size_t i = 0; i < job->files.count; i++) {
        const struct merge_file *file = file_at(job, i);
        if (is_pe(file->newest) && is_dll(a, file) && !is_in_variant(file))
            strlist_add_unique(a, &dirs, path_dir(a, file->installed));
        for (size_t k = 0; k < job->inputs.count; k++)
            if (is_pe(file->copies[k]))
                dll_hook_add_providers(a, &file->copies[k]->facts->needed, &dirs);
    }
    for (size_t i = 0; i < job->dll_dirs.count; i++)
        if (!held_dlls(a, job, job->dll_dirs.items[i]))
            strlist_add_unique(a, &dirs, job->dll_dirs.items[i]);
    return dirs;
}

static struct error *hook(struct arena *a, struct merge_job *job, const char *package,
                          const struct strlist *dirs) {
    const char *init = path_join(a, package, "__init__.py"), *text = NULL;
    if (!dirs->count)
        return NULL;
    TRY(merge_source(a, job, init, &text));
    map_put(a, &job->sources, init, (void *)dll_hook_insert(a, text, dirs));
    return NULL;
}

/* In an overlay, importing `cuN` is the choice. */
static struct error *hook_variant(struct arena *a, struct merge_job *job, size_t input,
                                  const struct strlist *shared) {
    struct strlist dirs = variant_dll_dirs(a, job, input);
    struct map hooked = {0};
    strlist_extend(a, &dirs, shared);
    for (size_t i = 0; i < job->files.count; i++) {
        const struct merge_file *file = file_at(job, i);
        size_t size = variant_folder_size(file->installed);
        if (!size || !is_pe(file->copies[input]) || memchr(file->installed, '.', size))
            continue;
        const char *package = str_slice(a, file->installed, size);
        if (map_add(a, &hooked, package))
            TRY(hook(a, job, package, &dirs));
    }
    return NULL;
}

/* The outermost package above a library that has an `__init__.py` in the output, or NULL. */
static const char *package_above(struct arena *a, const struct merge_job *job, const char *path) {
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        const char *dir = str_slice(a, path, (size_t)(slash - path));
        const char *init = path_join(a, dir, "__init__.py");
        const struct merge_file *file = map_get(&job->files, init);
        if (map_has(&job->sources, init) ||
            (file && !file->moves && !file_declares_namespace(a, file)))
            return dir;
    }
    return NULL;
}

struct error *merge_add_dll_hooks(struct arena *a, struct merge_job *job) {
    if (!str_starts(job->name.platform, "win"))
        return NULL;
    struct strlist shared = shared_dll_dirs(a, job), packages = {0};
    for (size_t i = 0; job->result->layout == MERGE_OVERLAY && i < job->inputs.count; i++)
        TRY(hook_variant(a, job, i, &shared));
    for (size_t i = 0; i < job->files.count; i++) {
        const struct merge_file *file = file_at(job, i);
        const char *place = file_place(a, file, file->newest->input->major);
        const char *package = is_pe(file->newest) ? package_above(a, job, place) : NULL;
        if (file->newest->had_dll_hook && !file->moves && !file->is_dropped)
            package = path_dir(a, file->installed);
        if (package)
            strlist_add_unique(a, &packages, package);
    }
    for (size_t i = 0; i < packages.count; i++)
        TRY(hook(a, job, packages.items[i], &shared));
    return NULL;
}
