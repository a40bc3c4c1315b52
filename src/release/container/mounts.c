#include "release/container/mounts.h"

#include "base/fs.h"
#include "base/path.h"

#include <string.h>

static const char *resolved(struct arena *a, const char *dir) {
    const char *real = os_real_path(a, dir);
    return real ? real : fs_absolute(a, dir);
}

struct error *mounts_open(struct arena *a, struct mounts *out) {
    const char *host = os_env("HOST_WORKSPACE"), *own = os_env("CONTAINER_WORKSPACE");
    *out = (struct mounts){0};
    if (!host && !own)
        return NULL;
    if (!host || !own)
        return error_hint(
            a, error_usage(a, "`%s` is not set", host ? "CONTAINER_WORKSPACE" : "HOST_WORKSPACE"),
            "inside a container, `HOST_WORKSPACE` and `CONTAINER_WORKSPACE` name one folder, as "
            "the host sees it and as it is seen here");
    out->host_workspace = path_from_native(a, host);
    out->own_workspace = resolved(a, path_from_native(a, own));
    return NULL;
}

/* NULL if the engine's machine does not have the folder. */
static const char *source_of(struct arena *a, const struct mounts *mounts, const char *dir) {
    const char *real = resolved(a, dir);
    if (!mounts->own_workspace)
        return real;
    const char *below = path_below(real, mounts->own_workspace);
    if (!below)
        return NULL;
    return *below ? path_join(a, mounts->host_workspace, below) : mounts->host_workspace;
}

bool mounts_can_reach(struct arena *a, const struct mounts *mounts, const char *dir) {
    return source_of(a, mounts, dir) != NULL;
}

struct error *mounts_add(struct arena *a, struct mounts *mounts, const char *dir) {
    if (!fs_is_dir(dir))
        return error_usage(a, "cannot mount `%s`: it is not a folder", dir);
    if (!mounts_can_reach(a, mounts, dir))
        return error_hint(a, error_usage(a, "cannot mount `%s`: the host does not have it", dir),
                          "move it into `CONTAINER_WORKSPACE`, which is `%s`",
                          mounts->own_workspace);
    /* A path through a link may be met in either spelling. */
    strlist_add_unique(a, &mounts->dirs, resolved(a, dir));
    strlist_add_unique(a, &mounts->dirs, fs_absolute(a, dir));
    return NULL;
}

bool mounts_cover(const struct mounts *mounts, const char *path) {
    for (size_t i = 0; i < mounts->dirs.count; i++)
        if (path_below(path, mounts->dirs.items[i]))
            return true;
    return false;
}

static bool is_within_another(const struct mounts *mounts, const char *dir) {
    for (size_t i = 0; i < mounts->dirs.count; i++) {
        const char *below = path_below(dir, mounts->dirs.items[i]);
        if (below && *below)
            return true;
    }
    return false;
}

/* The engines read the value of `--mount` as a line of CSV. */
static const char *field(struct arena *a, const char *key, const char *path) {
    const char *text = str_printf(a, "%s=%s", key, path_to_native(a, path));
    return strpbrk(text, ",\"\r\n") ? str_printf(a, "\"%s\"", str_replace(a, text, "\"", "\"\""))
                                    : text;
}

void mounts_add_arguments(struct arena *a, const struct mounts *mounts, struct strlist *argv) {
    for (size_t i = 0; i < mounts->dirs.count; i++) {
        const char *dir = mounts->dirs.items[i];
        if (is_within_another(mounts, dir))
            continue;
        strlist_add(a, argv, "--mount");
        strlist_addf(a, argv, "type=bind,%s,%s", field(a, "source", source_of(a, mounts, dir)),
                     field(a, "target", dir));
    }
}
