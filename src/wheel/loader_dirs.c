#include "wheel/loader_dirs.h"

#include "base/fs.h"
#include "base/path.h"

#include <string.h>

static void add_configured(struct arena *a, const char *file, int depth, struct strlist *dirs) {
    enum { MAX_DEPTH = 4 };
    const char *text = depth < MAX_DEPTH ? fs_try_read(a, file) : NULL;
    struct strlist lines = str_split(a, text ? text : "", "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = str_trim(a, str_slice(a, lines.items[i], strcspn(lines.items[i], "#")));
        const char *pattern = str_after(line, "include ");
        if (path_is_absolute(line))
            strlist_add(a, dirs, line);
        if (!pattern)
            continue;
        struct strlist files =
            fs_glob(a, "/", path_join(a, path_dir(a, file), str_trim(a, pattern)));
        for (size_t j = 0; j < files.count; j++)
            add_configured(a, files.items[j], depth + 1, dirs);
    }
}

struct strlist loader_system_dirs(struct arena *a, const char *machine) {
    struct strlist dirs = {0};
    add_configured(a, "/etc/ld.so.conf", 0, &dirs);
    strlist_addf(a, &dirs, "/usr/lib/%s-linux-gnu", machine);
    STRLIST_ADD(a, &dirs, "/lib64", "/usr/lib64", "/lib", "/usr/lib");
    return dirs;
}
