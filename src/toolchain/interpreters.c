#include "toolchain/interpreters.h"

#include "base/fs.h"
#include "base/outcome.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "toolchain/found.h"
#include "toolchain/store/pythons.h"
#include "toolchain/store/store.h"

#include <string.h>

bool python_version_parse(const char *text, struct python_version *out) {
    *out = (struct python_version){0};
    if (!text || !release_parse(text, &out->release) || out->release.parts < 2)
        return false;
    out->free_threaded = str_ends(text, "t");
    struct arena scratch = {0};
    bool is_whole = str_eq(text, python_version_text(&scratch, *out));
    arena_free(&scratch);
    return is_whole && out->release.major == 3;
}

char *python_version_text(struct arena *a, struct python_version version) {
    return str_printf(a, "%s%s", release_text(a, version.release),
                      version.free_threaded ? "t" : "");
}

static const char *program_name(struct arena *a, struct python_version version) {
    if (os_is_windows() && !version.free_threaded)
        return "python";
    version.release.parts = 2;
    return str_printf(a, "python%s", python_version_text(a, version));
}

const char *interpreter_in(struct arena *a, const char *prefix, struct python_version version) {
    const char *name = program_name(a, version);
    return os_is_windows() ? str_printf(a, "%s/%s.exe", prefix, name)
                           : str_printf(a, "%s/bin/%s", prefix, name);
}

static const char *misfit(struct arena *a, const struct python *python,
                          struct python_version version) {
    if (!str_eq(python->implementation, "cpython"))
        return str_printf(a, "it is %s, not CPython", python->implementation);
    if (!release_starts(python->version, version.release))
        return str_printf(a, "it is Python %s", release_text(a, python->version));
    if (python->free_threaded != version.free_threaded)
        return python->free_threaded ? "it is free-threaded" : "it is not free-threaded";
    if (str_ends(python->abi_tag, "d"))
        return "it is a debug build";
    if (!fs_is_file(path_join(a, python->include_dirs.items[0], "Python.h")))
        return "its headers are not installed";
    return NULL;
}

static struct error *describe(struct arena *a, const char *program, struct python *out) {
    struct strlist env = {0};
    STRLIST_ADD(a, &env, "PYTHONPATH", "PYTHONHOME");
    const char *real = os_real_path(a, program);
    return python_describe(a, real ? real : program, &env, out);
}

struct error *interpreter_open(struct arena *a, const char *program, struct python_version version,
                               struct python *out) {
    TRY(describe(a, program, out));
    if (!str_eq(out->prefix, out->base_prefix))
        TRY(describe(a, interpreter_in(a, out->base_prefix, version), out));
    const char *reason = misfit(a, out, version);
    return reason ? error_new(a, "`%s` will not do as Python %s: %s", program,
                              python_version_text(a, version), reason)
                  : NULL;
}

static const char *folder_from(struct arena *a, const char *variable, const char *parent,
                               const char *name) {
    if (os_env(variable))
        return path_from_native(a, os_env(variable));
    return parent ? path_join(a, parent, name) : NULL;
}

static void add_installs(struct arena *a, const char *dir, const char *stem,
                         struct python_version version, struct strlist *programs) {
    if (!dir)
        return;
    const char *pattern = str_printf(a, "%s%s*", stem, release_minor_text(a, version.release));
    struct strlist prefixes = newest_first(a, dir, pattern);
    for (size_t i = 0; i < prefixes.count; i++)
        strlist_add(a, programs, interpreter_in(a, prefixes.items[i], version));
}

static struct strlist candidates(struct arena *a, struct python_version version) {
    const char *name = str_printf(a, "%s%s", program_name(a, version), os_program_suffix());
    struct strlist programs = {0}, on_path = programs_on_path(a, name);
    /* A shim is slow, and fails for any version that is not the selected one. */
    for (size_t i = 0; i < on_path.count; i++)
        if (!str_eq(path_base(path_dir(a, on_path.items[i])), "shims"))
            strlist_add(a, &programs, on_path.items[i]);

    const char *home = os_env("HOME"), *pyenv = folder_from(a, "PYENV_ROOT", home, ".pyenv");
    add_installs(a, pyenv ? path_join(a, pyenv, "versions") : NULL, "", version, &programs);
    const char *data =
        os_is_windows() ? os_env("APPDATA") : folder_from(a, "XDG_DATA_HOME", home, ".local/share");
    add_installs(a, folder_from(a, "UV_PYTHON_INSTALL_DIR", data, "uv/python"), "cpython-", version,
                 &programs);
    struct strlist stored = pythons_stored(a, version);
    strlist_extend(a, &programs, &stored);
    /* Those of other version managers are left as the last resort. */
    strlist_extend_unique(a, &programs, &on_path);
    return programs;
}

static bool search(struct arena *a, struct python_version version, struct strlist *passed_over,
                   struct python *out) {
    struct strlist programs = candidates(a, version);
    for (size_t i = 0; i < programs.count; i++) {
        if (!fs_is_file(programs.items[i]))
            continue;
        struct error *err = interpreter_open(a, programs.items[i], version, out);
        if (!err)
            return true;
        strlist_add_unique(a, passed_over, error_text(a, err));
    }
    return false;
}

struct error *interpreter_provide(struct arena *a, struct python_version version, bool offline,
                                  struct python *out) {
    struct strlist passed_over = {0};
    if (search(a, version, &passed_over, out))
        return NULL;
    for (size_t i = 0; i < passed_over.count; i++)
        report_note("%s", passed_over.items[i]);
    const char *name = python_version_text(a, version);
    if (version.free_threaded && !release_at_least(version.release, 3, 13))
        return error_hint(a, error_usage(a, "there is no Python %s", name),
                          "free-threaded builds begin with `3.13t`");
    if (offline || toolkit_fetch_forbidden())
        return error_hint(
            a,
            error_new(a, "Python %s is not installed, and `--offline` forbids fetching it", name),
            "install it, or build once without `--offline` or `WARPWHEEL_OFFLINE`");
    return pythons_install(a, version, out);
}
