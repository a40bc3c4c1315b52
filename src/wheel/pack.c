#include "wheel/pack.h"

#include "base/fs.h"
#include "base/path.h"
#include "wheel/verify.h"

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
