#include "project/repository.h"

#include "base/fs.h"
#include "base/path.h"

bool repository_starts_at(struct arena *a, const char *dir) {
    return os_stat_link(path_join(a, dir, ".git")).kind != OS_ABSENT;
}

const char *repository_top(struct arena *a, const char *dir) {
    struct strlist ceilings = path_list_split(a, os_env("GIT_CEILING_DIRECTORIES"));
    while (!repository_starts_at(a, dir)) {
        const char *parent = path_dir(a, dir);
        for (size_t i = 0; i < ceilings.count; i++)
            if (fs_is_same_file(ceilings.items[i], parent))
                return NULL;
        if (str_eq(parent, dir))
            return NULL;
        dir = parent;
    }
    return dir;
}

/* The folder that a one-line file names, or NULL. */
static const char *follow(struct arena *a, const char *file, const char *prefix) {
    const char *text = fs_is_file(file) ? fs_try_read(a, file) : NULL;
    const char *target = text ? str_after(text, prefix) : NULL;
    return target ? os_real_path(a, path_join(a, path_dir(a, file), str_trim(a, target))) : NULL;
}

bool repository_git_dirs(struct arena *a, const char *dot_git, struct git_dirs *out) {
    out->own = fs_is_dir(dot_git) ? dot_git : follow(a, dot_git, "gitdir:");
    if (!out->own || !fs_is_file(path_join(a, out->own, "HEAD")))
        return false;
    const char *common = follow(a, path_join(a, out->own, "commondir"), "");
    out->common = common ? common : out->own;
    return true;
}
