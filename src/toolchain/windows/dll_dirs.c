#include "toolchain/windows/dll_dirs.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"

struct strlist dll_dirs_near(struct arena *a, const struct strlist *library_dirs) {
    struct strlist dirs = {0};
    for (size_t i = 0; i < library_dirs->count; i++) {
        const char *dir = fs_absolute(a, library_dirs->items[i]);
        const char *const *way = str_eq(path_base(dir), "x64")
                                     ? ARGV(".", "../../bin/x64", "../../bin/x86_64", "../../bin")
                                     : ARGV(".", "../bin");
        for (; *way; way++)
            if (fs_is_dir(path_join(a, dir, *way)))
                strlist_add_unique(a, &dirs, path_normalize(a, path_join(a, dir, *way)));
    }
    return dirs;
}
