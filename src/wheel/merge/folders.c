/* A folder of headers or data is often handed to another program, which takes one path for it. So
 * where one of its files differs, each variant gets all of them. */
#include "base/path.h"
#include "base/report.h"
#include "wheel/merge/job.h"

#include <string.h>

enum { MOST_BYTES_TO_REPEAT = 4 << 20 }; /* of one folder, compressed */

/* The packages, and the folders that lead to one. */
static struct map package_folders(struct arena *a, const struct merge_job *job,
                                  const struct root *root) {
    struct map dirs = {0};
    map_add(a, &dirs, root->dir);
    for (size_t i = 0; i < job->files.count; i++) {
        const struct merge_file *file = file_at(job, i);
        if (file->root != root || !file_is_init(file))
            continue;
        for (const char *dir = path_dir(a, file->installed); map_add(a, &dirs, dir);)
            dir = path_dir(a, dir);
    }
    return dirs;
}

/* The outermost one; NULL for a file that lies right in a package. */
static const char *data_folder_of(struct arena *a, const struct map *packages,
                                  const struct merge_file *file) {
    const char *path = file->installed;
    for (const char *slash = path + strlen(file->root->dir); (slash = strchr(slash, '/')); slash++)
        if (!map_find(packages, path, (size_t)(slash - path)))
            return str_slice(a, path, (size_t)(slash - path));
    return NULL;
}

static struct merge_files shared_files_in(struct arena *a, const struct merge_job *job,
                                          const char *dir) {
    struct merge_files shared = {0};
    for (size_t i = 0; i < job->files.count; i++)
        if (!file_at(job, i)->moves && path_below(file_at(job, i)->installed, dir))
            *VEC_ADD(a, &shared) = file_at(job, i);
    return shared;
}

static void complete(struct arena *a, const struct merge_job *job, struct root *root,
                     const char *dir) {
    struct merge_files shared = shared_files_in(a, job, dir);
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

void merge_complete_folders(struct arena *a, const struct merge_job *job, struct root *root) {
    struct map packages = package_folders(a, job, root), seen = {0};
    for (size_t i = 0; i < job->files.count; i++) {
        const struct merge_file *file = file_at(job, i);
        if (file->root != root || !file->moves || !file_differs(file) || file_is_source(file) ||
            file_is_extension(file))
            continue;
        const char *dir = data_folder_of(a, &packages, file);
        if (dir && map_add(a, &seen, dir))
            complete(a, job, root, dir);
    }
}
