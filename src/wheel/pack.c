#include "wheel/pack.h"

#include "base/fs.h"
#include "base/path.h"
#include "wheel/edit.h"
#include "wheel/wheel.h"

#include <string.h>

static struct error *find_dist_info(struct arena *a, const char *dir, const char **out) {
    struct strlist names = {0}, found = {0};
    TRY(os_list_dir(a, dir, &names));
    for (size_t i = 0; i < names.count; i++)
        if (str_ends(names.items[i], ".dist-info") && fs_is_dir(path_join(a, dir, names.items[i])))
            strlist_add(a, &found, names.items[i]);
    if (found.count > 1)
        return error_new(a, "it has both `%s` and `%s`", found.items[0], found.items[1]);
    if (!found.count)
        return error_hint(a, error_new(a, "it has no `.dist-info` folder"),
                          "give the folder that holds `NAME-VERSION.dist-info`");
    *out = found.items[0];
    if (!fs_is_file(str_printf(a, "%s/%s/METADATA", dir, *out)))
        return error_new(a, "it has no `%s/METADATA`", *out);
    return NULL;
}

static struct error *name_from(struct arena *a, const char *dist_info, const char *info_text,
                               struct wheel_name *name) {
    char *stem = path_stem(a, dist_info), *dash = strchr(stem, '-');
    if (!dash)
        return error_new(a, "`%s` is not named `NAME-VERSION.dist-info`", dist_info);
    *dash = '\0';
    struct wheel_info info = wheel_info_parse(a, info_text);
    *name = (struct wheel_name){.distribution = stem, .version = dash + 1, .build = info.build};
    return error_wrap(a, wheel_name_set_tags(a, name, &info.tags),
                      "`%s` and its WHEEL file do not name a wheel", dist_info);
}

static struct error *pack(struct arena *a, const char *dir, const char *build, const char *out_dir,
                          const char **path) {
    const char *dist_info = NULL;
    TRY(find_dist_info(a, dir, &dist_info));
    const char *info_name = path_join(a, dist_info, "WHEEL");
    char *info_text = NULL;
    TRY(fs_read(a, path_join(a, dir, info_name), &info_text, NULL));
    struct wheel_name name;
    TRY(name_from(a, dist_info, info_text, &name));
    if (build) {
        name.build = *build ? build : NULL;
        struct error *err = wheel_name_validate(a, &name);
        if (err)
            return error_usage(a, "%s", err->message);
        struct headers info = headers_parse(a, info_text);
        wheel_info_follow(a, &info, &name);
        info_text = headers_text(a, &info);
    }

    /* The result of an earlier run, when the output folder is in the tree. */
    const char *earlier = path_below(
        fs_absolute(a, path_join(a, out_dir, wheel_file_name(a, &name))), fs_absolute(a, dir));
    struct strlist files = {0};
    TRY(fs_walk(a, dir, NULL, NULL, &files));
    struct zip_members members = {0};
    zip_add_text(a, &members, info_name, info_text);
    for (size_t i = 0; i < files.count; i++) {
        const char *file = files.items[i];
        if (!str_eq(file, info_name) && !path_eq(file, earlier) &&
            !wheel_is_record(dist_info, file))
            zip_add_file(a, &members, file, path_join(a, dir, file));
    }
    return wheel_write(a, &name, &members, out_dir, path);
}

struct error *wheel_pack(struct arena *a, const char *dir, const char *build, const char *out_dir,
                         const char **path) {
    return error_wrap(a, pack(a, dir, build, out_dir, path), "cannot pack `%s`", dir);
}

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

static const char *changed_set(struct arena *a, const char *current, const char *change) {
    if (!change)
        return current;
    bool adds = *change == '+', removes = *change == '-';
    struct strlist given = str_split(a, change + (adds || removes), "."), result = {0};
    struct strlist before = str_split(a, adds || removes ? current : "", ".");
    for (size_t i = 0; i < before.count; i++)
        if (!strlist_has(&given, before.items[i]))
            strlist_add_unique(a, &result, before.items[i]);
    for (size_t i = 0; i < given.count && !removes; i++)
        strlist_add_unique(a, &result, given.items[i]);
    strlist_sort(&result);
    return strlist_join(a, &result, ".");
}

static struct error *expect_free_name(struct arena *a, const struct wheel_edit *edit,
                                      const char *out_dir, const struct strlist *kept) {
    const char *input = edit->wheel.zip.path;
    const char *output =
        path_join(a, out_dir ? out_dir : path_dir(a, input), wheel_file_name(a, &edit->name));
    if (fs_is_same_file(output, input))
        return NULL;
    for (size_t i = 0; i < kept->count; i++)
        if (fs_is_same_file(output, kept->items[i]))
            return error_hint(a,
                              error_new(a, "`%s` would replace `%s`, another wheel of this command",
                                        input, output),
                              "retag them one by one, with different values or folders");
    return NULL;
}

static struct error *retag(struct arena *a, struct wheel_edit *edit,
                           const struct retag_options *options, const struct strlist *kept,
                           const char **path) {
    struct wheel_name *name = &edit->name;
    name->python = changed_set(a, name->python, options->python);
    name->abi = changed_set(a, name->abi, options->abi);
    name->platform = changed_set(a, name->platform, options->platform);
    if (!*name->python || !*name->abi || !*name->platform)
        return error_usage(a, "a wheel needs at least one Python, ABI and platform tag");
    if (options->build)
        name->build = *options->build ? options->build : NULL;
    if (options->local_version)
        TRY(wheel_edit_local_version(a, edit, options->local_version));
    struct error *err = wheel_name_validate(a, name);
    if (err)
        return error_usage(a, "%s", err->message);
    TRY(expect_free_name(a, edit, options->out_dir, kept));
    TRY(wheel_edit_verify(a, edit));
    return wheel_edit_write(a, edit, options->out_dir, path);
}

struct error *wheel_retag(struct arena *a, const char *wheel_path,
                          const struct retag_options *options, const struct strlist *kept,
                          const char **path) {
    struct wheel_edit edit;
    struct error *err = wheel_edit_open(a, wheel_path, &edit);
    if (!err)
        err = retag(a, &edit, options, kept, path);
    wheel_close(&edit.wheel);
    if (!err && options->remove_input && !fs_is_same_file(wheel_path, *path) &&
        !os_remove(wheel_path))
        return error_new(a, "wrote `%s`, but cannot remove `%s`", *path, wheel_path);
    return err;
}
