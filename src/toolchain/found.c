#include "toolchain/found.h"

#include "base/fs.h"
#include "base/outcome.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "toolchain/python.h"
#include "toolchain/torch.h"

struct sdk_found *sdk_found(struct sdk *sdk) {
    if (!sdk->found)
        sdk->found = ARENA_NEW(sdk->arena, struct sdk_found);
    return sdk->found;
}

void sdk_note(struct sdk *sdk, const char *format, ...) {
    va_list args;
    va_start(args, format);
    if (!sdk_found(sdk)->silent)
        report_note("%s", str_vprintf(sdk->arena, format, args));
    va_end(args);
}

void sdk_warn_once(struct sdk *sdk, const char *text) {
    struct strlist *warned = &sdk_found(sdk)->warned;
    if (strlist_has(warned, text))
        return;
    strlist_add(sdk->arena, warned, text);
    if (!sdk_found(sdk)->silent)
        report_warning("%s", text);
}

const struct python *sdk_optional_python(struct sdk *sdk) {
    const struct python *python = NULL;
    return failed(sdk_python(sdk, &python)) ? NULL : python;
}

const struct torch *sdk_torch_to_match(struct sdk *sdk) {
    const struct torch *torch = NULL;
    return !sdk->match_torch || failed(sdk_torch(sdk, &torch)) ? NULL : torch;
}

void sdk_add_range(struct sdk *sdk, enum backend backend, const char *range) {
    if (!range)
        return;
    struct arena *a = sdk->arena;
    struct strlist clauses = str_split(a, sdk->ranges[backend] ? sdk->ranges[backend] : "", ",");
    struct strlist more = str_split(a, range, ",");
    for (size_t i = 0; i < more.count; i++)
        strlist_add_unique(a, &clauses, str_trim(a, more.items[i]));
    sdk->ranges[backend] = strlist_join(a, &clauses, ",");
}

struct strlist sdk_prefixes(struct sdk *sdk) {
    struct arena *a = sdk->arena;
    struct strlist prefixes = {0};
    const struct python *python = sdk_optional_python(sdk);
    if (python && python->target_executable)
        strlist_add(a, &prefixes, path_dir(a, path_dir(a, python->target_executable)));
    else if (python)
        strlist_add(a, &prefixes, python->prefix);
    if (python && fs_is_dir(path_join(a, python->base_prefix, "conda-meta")))
        strlist_add_unique(a, &prefixes, python->base_prefix);
    if (os_env("CONDA_PREFIX"))
        strlist_add_unique(a, &prefixes, path_from_native(a, os_env("CONDA_PREFIX")));
    /* On Windows, conda keeps them one folder down. */
    for (size_t i = 0; os_is_windows() && i < prefixes.count; i++)
        if (fs_is_dir(path_join(a, prefixes.items[i], "conda-meta")))
            prefixes.items[i] = path_join(a, prefixes.items[i], "Library");
    return prefixes;
}

const char *sdk_tool(struct sdk *sdk, const char *name) {
    struct arena *a = sdk->arena;
    const struct python *python = sdk_optional_python(sdk);
    /* pip's build isolation hides the package that a launcher script beside Python imports. */
    const char *const owners[] = {os_own_path(a),
                                  python && !python->isolated ? python->executable : NULL};
    for (size_t i = 0; i < ARRAY_LEN(owners); i++) {
        const char *path = owners[i] ? program_in(a, path_dir(a, owners[i]), name) : NULL;
        if (path && fs_is_file(path))
            return path;
    }
    /* An installation for Windows has its interpreter above its other programs. */
    for (const char *const *dir = ARGV("Scripts", "Library/bin");
         os_is_windows() && owners[1] && *dir; dir++) {
        const char *path = program_in(a, path_join(a, python->prefix, *dir), name);
        if (fs_is_file(path))
            return path;
    }
    return fs_which(a, name);
}
