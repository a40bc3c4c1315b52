/* Finding a CPython by its version, or installing one in `WARPWHEEL_HOME/pythons/VERSION/`. */
#include "toolchain/python.h"

#include "base/dirs.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "toolchain/installer.h"
#include "toolchain/search.h"
#include "toolchain/store/source.h"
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

/* Where an installation at `prefix` would have its interpreter. */
static const char *interpreter_in(struct arena *a, const char *prefix,
                                  struct python_version version) {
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

/* Runs one candidate, or the interpreter behind it. The error says why it is not that version. */
static struct error *interpreter_open(struct arena *a, const char *program,
                                      struct python_version version, struct python *out) {
    TRY(describe(a, program, out));
    if (!str_eq(out->prefix, out->base_prefix))
        TRY(describe(a, interpreter_in(a, out->base_prefix, version), out));
    const char *reason = misfit(a, out, version);
    return reason ? error_new(a, "`%s` cannot be used as Python %s: %s", program,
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

/* An installed Python cannot be moved, so an entry is made in its place, and counts only once its
 * mark is written. The mark holds the interpreter's path within the entry. */

#define MARK "warpwheel-python-1"

static const char *store_dir(struct arena *a) {
    return fs_absolute(a, path_join(a, dirs_home(a), "pythons"));
}

static const char *marked_program(struct arena *a, const char *entry) {
    const char *relative = fs_try_read(a, path_join(a, entry, MARK));
    return relative && path_stays_inside(relative) ? path_join(a, entry, relative) : NULL;
}

/* The programs of the complete entries that may be this version. */
static struct strlist pythons_stored(struct arena *a, struct python_version version) {
    const char *pattern = str_printf(a, "%s*", release_minor_text(a, version.release));
    struct strlist entries = newest_first(a, store_dir(a), pattern), programs = {0};
    for (size_t i = 0; i < entries.count; i++) {
        const char *program = marked_program(a, entries.items[i]);
        if (program && str_ends(entries.items[i], "t") == version.free_threaded)
            strlist_add(a, &programs, program);
    }
    return programs;
}

static struct error *install_with_uv(struct arena *a, struct python_version version,
                                     const char *entry, const char **prefix) {
    const char *uv = uv_program(a);
    if (!uv)
        return error_new(a, "`uv` is not on `PATH`");
    struct os_command command = {.cwd = store_dir(a), .output = OS_OUTPUT_MERGE};
    STRLIST_ADD(a, &command.argv, uv, "python", "install", python_version_text(a, version));
    /* Variables, which a uv from before these options passes over. */
    STRLIST_ADD(a, &command.env, str_printf(a, "UV_PYTHON_INSTALL_DIR=%s", entry),
                "UV_PYTHON_INSTALL_BIN=0", "UV_PYTHON_INSTALL_REGISTRY=0", "NO_COLOR=1");
    TRY(fetch_run_client(a, &command, NULL));
    struct strlist made = newest_first(a, entry, "cpython-3.*.*");
    if (!made.count)
        return error_new(a, "`uv` left no CPython in `%s`", entry);
    *prefix = made.items[0];
    return NULL;
}

static struct error *install_with_conda(struct arena *a, struct python_version version,
                                        const char *entry, const char **prefix) {
    struct strlist packages = {0};
    strlist_addf(a, &packages, "python=%s", release_text(a, version.release));
    if (release_at_least(version.release, 3, 13))
        strlist_add(a, &packages, version.free_threaded ? "python-freethreading" : "python-gil");
    *prefix = entry;
    return conda_create(a, NULL, entry, &packages);
}

static const struct python_source {
    const char *name;
    struct error *(*install)(struct arena *a, struct python_version version, const char *entry,
                             const char **prefix);
} sources[] = {{"uv", install_with_uv}, {"conda-forge", install_with_conda}};

static struct error *install_from(struct arena *a, const struct python_source *source,
                                  struct python_version version, const char *entry,
                                  struct python *out) {
    const char *prefix = NULL;
    os_remove(path_join(a, entry, MARK));
    TRY(fs_remove_tree(a, entry));
    TRY(source->install(a, version, entry, &prefix));
    const char *program = interpreter_in(a, prefix, version);
    TRY(interpreter_open(a, program, version, out));
    return fs_write_text(a, path_join(a, entry, MARK), path_relative(a, entry, program));
}

static struct error *install(struct arena *a, struct python_version version, const char *entry,
                             struct python *out) {
    const char *name = python_version_text(a, version), *program = marked_program(a, entry);
    if (program && succeeded(interpreter_open(a, program, version, out)))
        return NULL;
    report_status("Fetching", "Python %s, because it is not installed", name);
    struct strbuf faults = {0};
    for (size_t i = 0; i < ARRAY_LEN(sources); i++) {
        struct error *err = install_from(a, &sources[i], version, entry, out);
        if (!err) {
            report_status("Installed", "Python %s from %s", release_text(a, out->version),
                          sources[i].name);
            return NULL;
        }
        const char *fault = str_replace(a, error_text(a, err), "\n", "\n    ");
        report_detail("%s: %s", sources[i].name, fault);
        strbuf_addf(a, &faults, "\n  %s: %s", sources[i].name, fault);
    }
    (void)fs_remove_tree(a, entry);
    return error_hint(a, error_new(a, "cannot install Python %s%s", name, faults.data),
                      "install uv (`pip install uv`) or micromamba, or put that Python on `PATH`");
}

/* Waits for another install of this version and takes its result, or else installs it. */
static struct error *pythons_install(struct arena *a, struct python_version version,
                                     struct python *out) {
    const char *name = python_version_text(a, version), *entry = path_join(a, store_dir(a), name);
    struct os_file lock = {0};
    struct error *err =
        lock_take(a, str_printf(a, "%s.lock", entry), str_printf(a, "Python %s", name), &lock);
    if (!err)
        err = install(a, version, entry, out);
    os_close(&lock);
    return err;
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
