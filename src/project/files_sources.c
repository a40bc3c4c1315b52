/* The files that an extension's `sources` name. */
#include "project/settings.h"

#include "base/fs.h"
#include "base/path.h"
#include "project/file_rules.h"

#include <string.h>

static struct error *missing_source(struct arena *a, const char *project_dir,
                                    const struct extension *extension, const char *path) {
    if (fs_is_dir(path_join(a, project_dir, path)))
        return error_hint(a, toml_error(a, extension->place, "the source `%s` is a folder", path),
                          "name its files with a pattern such as `%s`", path_join(a, path, "*.cu"));
    struct error *err = toml_error(a, extension->place, "the source `%s` does not exist", path);
    struct strlist siblings = fs_glob(a, project_dir, path_join(a, path_dir(a, path), "*"));
    const char *nearest = str_nearest(path, &siblings);
    if (strpbrk(path, " ,;"))
        return error_hint(a, err, "several sources make a list: `[\"a.cpp\", \"b.cu\"]`");
    return nearest ? error_hint(a, err, "did you mean `%s`?", nearest) : err;
}

static struct strlist without_matches(struct arena *a, const struct strlist *files,
                                      const char *pattern) {
    struct strlist kept = {0};
    for (size_t i = 0; i < files->count; i++)
        if (!path_matches(pattern, files->items[i]))
            strlist_add(a, &kept, files->items[i]);
    return kept;
}

char *project_relative(struct arena *a, const char *project_dir, const char *path) {
    char *normal = path_normalize(a, path);
    const char *below = path_is_absolute(normal) ? path_below(normal, project_dir) : NULL;
    return below ? path_normalize(a, below) : normal;
}

struct error *extension_sources(struct arena *a, const char *project_dir,
                                const struct extension *extension, struct strlist *out) {
    struct strlist files = {0};
    for (size_t i = 0; i < extension->sources.count; i++) {
        const char *item = extension->sources.items[i];
        const char *pattern = project_relative(a, project_dir, item + (*item == '!'));
        if (*item == '!') {
            files = without_matches(a, &files, pattern);
            continue;
        }
        if (!path_is_pattern(pattern) && !fs_is_file(path_join(a, project_dir, pattern)))
            return missing_source(a, project_dir, extension, pattern);
        struct strlist matches = files_glob(a, project_dir, pattern);
        for (size_t j = 0; j < matches.count; j++)
            if (fs_is_file(path_join(a, project_dir, matches.items[j])))
                strlist_add_unique(a, &files, matches.items[j]);
    }
    if (!files.count)
        return toml_error(a, extension->place, "no file matches `sources = [%s]`",
                          strlist_join(a, &extension->sources, ", "));
    strlist_extend(a, out, &files);
    return NULL;
}
