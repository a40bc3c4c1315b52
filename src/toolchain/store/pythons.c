/* An installed Python cannot be moved, so an entry is made in its place, and counts only once its
 * mark is written. The mark holds the interpreter's path within the entry. */
#include "toolchain/store/pythons.h"

#include "base/dirs.h"
#include "base/fs.h"
#include "base/outcome.h"
#include "base/path.h"
#include "base/report.h"
#include "toolchain/installer.h"
#include "toolchain/places.h"
#include "toolchain/store/source.h"

#define MARK "warpwheel-python-1"

static const char *store_dir(struct arena *a) {
    return fs_absolute(a, path_join(a, dirs_home(a), "pythons"));
}

static const char *marked_program(struct arena *a, const char *entry) {
    const char *relative = fs_try_read(a, path_join(a, entry, MARK));
    return relative && path_stays_inside(relative) ? path_join(a, entry, relative) : NULL;
}

struct strlist pythons_stored(struct arena *a, struct python_version version) {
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

struct error *pythons_install(struct arena *a, struct python_version version, struct python *out) {
    const char *name = python_version_text(a, version), *entry = path_join(a, store_dir(a), name);
    struct os_file lock = {0};
    struct error *err =
        lock_take(a, str_printf(a, "%s.lock", entry), str_printf(a, "Python %s", name), &lock);
    if (!err)
        err = install(a, version, entry, out);
    os_close(&lock);
    return err;
}
