#include "build/tools.h"

#include "base/fs.h"
#include "base/path.h"

struct error *tool_find(struct arena *a, const struct cell *cell, const char *name,
                        const char **path) {
    const char *candidates[] = {
        path_join(a, path_dir(a, cell->program), name),
        path_join(a, path_dir(a, cell->python->executable), name),
        name,
    };
    for (size_t i = 0; i < ARRAY_LEN(candidates); i++) {
        /* pip's build isolation hides the package that a launcher script beside Python imports. */
        if (i == 1 && cell->python->isolated)
            continue;
        *path = fs_which(a, candidates[i]);
        if (*path)
            return NULL;
    }
    struct error *err = error_new(a, "this build needs `%s`, which is not on `PATH`", name);
    return error_hint(a, err, "install it with `pip install %s` or `apt install %s`", name,
                      str_eq(name, "ninja") ? "ninja-build" : name);
}
