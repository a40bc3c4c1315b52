#include "base/fs.h"
#include "base/path.h"
#include "wheel/pack.h"
#include "wheel/verify.h"

#include <string.h>

struct unpacking {
    struct wheel wheel;
    struct strlist folders; /* each after its parent */
    const char *staging;
    struct digest *digests;
};

static struct strlist folders_of(struct arena *a, const struct zip *zip) {
    struct strlist folders = {0};
    struct map seen = {0};
    for (size_t i = 0; i < zip->count; i++) {
        const char *name = zip->entries[i].name;
        for (const char *slash = name; (slash = strchr(slash, '/')); slash++) {
            struct map_entry *entry = map_insert(a, &seen, name, (size_t)(slash - name));
            if (!entry->value)
                strlist_add(a, &folders, entry->value = str_slice(a, name, entry->key_size));
        }
    }
    return folders;
}

static struct error *make_folders(struct arena *a, const char *root,
                                  const struct strlist *folders) {
    TRY(os_make_dir(a, root));
    for (size_t i = 0; i < folders->count; i++)
        TRY(os_make_dir(a, path_join(a, root, folders->items[i])));
    return NULL;
}

/* A link in the archive becomes a plain file that holds its target, as installers have it. */
static struct error *extract_member(struct arena *a, struct arena *lasting, void *context,
                                    size_t index) {
    (void)lasting;
    struct unpacking *job = context;
    const struct zip_entry *entry = &job->wheel.zip.entries[index];
    return zip_extract(a, &job->wheel.zip, entry, path_join(a, job->staging, entry->name),
                       &job->digests[index]);
}

static struct error *expect_folder_or_nothing(struct arena *a, const char *path) {
    enum os_kind kind = os_stat_link(path).kind;
    if (kind == OS_DIR || kind == OS_ABSENT)
        return NULL;
    struct error *err = error_new(a, "`%s` is a %s where the wheel has a folder", path,
                                  kind == OS_LINK ? "link" : "file");
    return error_hint(a, err, "remove it, or choose another folder with `-o`");
}

/* Writing through a link would leave the folder. */
static struct error *check_existing_tree(struct arena *a, const struct unpacking *job,
                                         const char *root) {
    TRY(expect_folder_or_nothing(a, root));
    for (size_t i = 0; i < job->folders.count; i++)
        TRY(expect_folder_or_nothing(a, path_join(a, root, job->folders.items[i])));
    for (size_t i = 0; i < job->wheel.zip.count; i++) {
        const struct zip_entry *entry = &job->wheel.zip.entries[i];
        const char *path = path_join(a, root, entry->name);
        if (!entry->is_dir && os_stat_link(path).kind == OS_DIR)
            return error_new(a, "`%s` is a folder where the wheel has a file", path);
    }
    return NULL;
}

static struct error *move_into_place(struct arena *a, const struct unpacking *job,
                                     const char *root) {
    if (os_stat_link(root).kind == OS_ABSENT)
        return os_rename(a, job->staging, root);
    TRY(check_existing_tree(a, job, root));
    TRY(make_folders(a, root, &job->folders));
    for (size_t i = 0; i < job->wheel.zip.count; i++) {
        const struct zip_entry *entry = &job->wheel.zip.entries[i];
        if (!entry->is_dir)
            TRY(os_rename(a, path_join(a, job->staging, entry->name),
                          path_join(a, root, entry->name)));
    }
    return NULL;
}

static struct error *unpack_through(struct arena *a, struct unpacking *job, const char *scratch,
                                    const char *root) {
    job->staging = path_join(a, scratch, "tree");
    job->folders = folders_of(a, &job->wheel.zip);
    job->digests = arena_array(a, job->wheel.zip.count, sizeof *job->digests);
    TRY(make_folders(a, job->staging, &job->folders));
    TRY(zip_visit(a, &job->wheel.zip, extract_member, job));
    TRY(wheel_compare_record(a, &job->wheel, job->digests));
    return move_into_place(a, job, root);
}

struct error *wheel_unpack(struct arena *a, const char *wheel_path, const char *out_dir,
                           const char **path) {
    struct unpacking job = {0};
    TRY(wheel_open(a, wheel_path, &job.wheel));
    const struct wheel_name *name = &job.wheel.name;
    *path = path_join(a, out_dir, str_printf(a, "%s-%s", name->distribution, name->version));

    struct scratch_dir scratch = {0};
    struct error *err = scratch_dir_begin(a, out_dir, &scratch);
    if (!err)
        err = unpack_through(a, &job, scratch.path, *path);
    scratch_dir_end(&scratch);
    wheel_close(&job.wheel);
    return error_wrap(a, err, "cannot unpack `%s`", wheel_path);
}
