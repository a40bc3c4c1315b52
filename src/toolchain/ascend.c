#include "toolchain/ascend.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "toolchain/found.h"

#include <string.h>

#define MARKER "include/acl/acl.h"

static const char *const variables[] = {"ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME", "ASCEND_HOME",
                                        "ASCEND_INSTALL_PATH"};
/* Where a toolkit lies below the folder that CANN was installed into. */
static const char *const layouts[] = {"cann", "ascend-toolkit/latest", "latest", "cann-*"};

static struct release read_version(struct arena *a, const char *root) {
    const char *install_info = str_printf(a, "%s-linux/ascend_toolkit_install.info", os_machine());
    struct release version = {0};
    for (const char *const *name = ARGV(install_info, "version.info", "version.cfg");
         *name && !version.parts; name++) {
        const char *text = fs_try_read(a, path_join(a, root, *name));
        const char *value = text ? strstr(str_lower(a, text), "version=") : NULL;
        if (value)
            release_parse(value + strcspn(value, "0123456789\n"), &version);
    }
    return version;
}

static void open_ascend(struct arena *a, const char *root, const char *origin, struct ascend *out) {
    const char *library_dir = first_existing(a, root, ARGV("lib64", "lib"));
    *out = (struct ascend){
        .root = root,
        .origin = origin,
        .version = read_version(a, root),
        .include_dir = path_join(a, root, "include"),
        .library_dir = library_dir ? library_dir : path_join(a, root, "lib64"),
        .compiler = first_existing(a, root,
                                   ARGV("bin/bisheng", "compiler/ccec_compiler/bin/bisheng",
                                        "tools/ccec_compiler/bin/bisheng")),
    };
}

/* The toolkits in `dir` or below it. */
static struct strlist roots_at(struct arena *a, const char *dir) {
    struct strlist candidates = {0}, roots = {0};
    dir = fs_absolute(a, dir);
    for (size_t i = 0; i < ARRAY_LEN(layouts); i++) {
        struct strlist below = newest_first(a, dir, layouts[i]);
        strlist_extend(a, &candidates, &below);
    }
    strlist_add(a, &candidates, dir);
    for (size_t i = 0; i < candidates.count; i++)
        if (fs_is_file(path_join(a, candidates.items[i], MARKER)))
            strlist_add(a, &roots, candidates.items[i]);
    return roots;
}

static bool pick(struct sdk *sdk, const struct strlist *roots, const char *origin,
                 struct strbuf *refusals, struct ascend *out) {
    struct arena *a = sdk->arena;
    for (size_t i = 0; i < roots->count; i++) {
        open_ascend(a, roots->items[i], origin, out);
        if (release_in_range(out->version, sdk->ranges[BACKEND_ASCEND]))
            return true;
        strbuf_addf(a, refusals, "\n  `%s`: it is CANN %s, and the project needs `ascend%s`",
                    out->root, release_text(a, out->version), sdk->ranges[BACKEND_ASCEND]);
    }
    return false;
}

static struct error *find_ascend(struct sdk *sdk, struct ascend *out) {
    struct arena *a = sdk->arena;
    struct strbuf refusals = {0};
    struct strlist looked_in = {0};
    for (size_t i = 0; i < ARRAY_LEN(variables); i++) {
        const char *dir = os_env(variables[i]);
        strlist_add(a, &looked_in, variables[i]);
        if (!dir)
            continue;
        struct strlist roots = roots_at(a, dir);
        if (roots.count == 0)
            return error_hint(
                a, error_usage(a, "`%s` is `%s`, which has no `" MARKER "`", variables[i], dir),
                "point `%s` at a CANN toolkit, or unset it", variables[i]);
        if (pick(sdk, &roots, str_printf(a, "`%s`", variables[i]), &refusals, out))
            return NULL;
    }
    const char *home = os_env("HOME") ? path_join(a, os_env("HOME"), "Ascend") : NULL;
    for (const char *const *dir = ARGV(system_path(a, "/usr/local/Ascend"), home); *dir; dir++) {
        strlist_add(a, &looked_in, *dir);
        struct strlist roots = roots_at(a, *dir);
        if (pick(sdk, &roots, str_printf(a, "`%s`", *dir), &refusals, out))
            return NULL;
    }
    struct error *err = error_new(a, "no %sAscend toolkit was found%s\n  looked in: %s",
                                  refusals.size ? "suitable " : "", strbuf_text(&refusals),
                                  quoted_list(a, &looked_in));
    return error_hint(a, err,
                      "install CANN and source its `set_env.sh`, or set `ASCEND_HOME_PATH`");
}

struct error *sdk_ascend(struct sdk *sdk, const struct ascend **out) {
    struct sdk_found *found = sdk_found(sdk);
    if (!found->ascend) {
        struct ascend *ascend = ARENA_NEW(sdk->arena, struct ascend);
        TRY(find_ascend(sdk, ascend));
        found->ascend = ascend;
    }
    *out = found->ascend;
    return NULL;
}
