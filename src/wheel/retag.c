#include "base/fs.h"
#include "base/path.h"
#include "wheel/edit.h"
#include "wheel/pack.h"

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
