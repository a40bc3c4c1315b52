#include "toolchain/python.h"

#include "base/embedded.h"
#include "base/fs.h"
#include "base/json.h"
#include "base/outcome.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "toolchain/found.h"
#include "toolchain/isolation.h"
#include "toolchain/probe.h"

#include <string.h>

static const char *text_field(struct arena *a, json_t *object, const char *key) {
    const char *text = json_text_at(a, object, key);
    return text ? text : "";
}

static void add_list_field(struct arena *a, json_t *object, const char *key, struct strlist *out) {
    struct strlist texts = json_strings(a, json_object_get(object, key));
    strlist_extend_unique(a, out, &texts);
}

static bool read_description(struct arena *a, const char *text, struct python *out,
                             struct strlist *watched) {
    json_t *json = json_loads(text, 0, NULL);
    *out = (struct python){
        .executable = text_field(a, json, "executable"),
        .implementation = text_field(a, json, "implementation"),
        .free_threaded = json_is_true(json_object_get(json, "free_threaded")),
        .python_tag = text_field(a, json, "python_tag"),
        .abi_tag = text_field(a, json, "abi_tag"),
        .platform_tag = text_field(a, json, "platform_tag"),
        .extension_suffix = text_field(a, json, "extension_suffix"),
        .prefix = text_field(a, json, "prefix"),
        .base_prefix = text_field(a, json, "base_prefix"),
        .library_dir = text_field(a, json, "library_dir"),
        .library = text_field(a, json, "library"),
        .platlib = text_field(a, json, "platlib"),
    };
    add_list_field(a, json, "include_dirs", &out->include_dirs);
    add_list_field(a, json, "site_dirs", &out->site_dirs);
    add_list_field(a, json, "watched", watched);
    strlist_extend(a, &out->own_site_dirs, &out->site_dirs);
    bool valid = release_parse(text_field(a, json, "version"), &out->version);
    json_decref(json);
    return valid && out->include_dirs.count > 0;
}

/* A pyenv shim is slow to start, and what it selects depends only on these. */
static void watch_pyenv(struct arena *a, const char *pyenv_root, struct probe *probe) {
    probe_add_variables(a, probe, ARGV("PYENV_VERSION", "PYENV_DIR", "PATH"));
    strlist_add(a, &probe->watched, path_join(a, pyenv_root, "version"));
    strlist_add(a, &probe->watched, path_join(a, pyenv_root, "versions"));
    const char *dir = os_cwd(a);
    strlist_add(a, &probe->key, dir);
    for (const char *below = NULL; !str_eq(dir, below); below = dir, dir = path_dir(a, dir))
        strlist_add(a, &probe->watched, path_join(a, dir, ".python-version"));
}

/* False if the answer cannot be remembered. */
static bool plan_probe(struct arena *a, const struct os_command *command, struct probe *probe) {
    const char *program = command->argv.items[0];
    const char *prefix = path_dir(a, path_dir(a, program));
    strlist_extend(a, &probe->key, &command->argv);
    strlist_extend(a, &probe->key, &command->env);
    probe_add_variables(a, probe,
                        ARGV("PYTHONHOME", "PYTHONNOUSERSITE", "PYTHONUSERBASE", "HOME",
                             "_PYTHON_HOST_PLATFORM", "MACOSX_DEPLOYMENT_TARGET"));
    if (os_env("PYTHONPATH") && !strlist_has(&command->env, "PYTHONPATH"))
        STRLIST_ADD(a, &probe->key, os_env("PYTHONPATH"), os_cwd(a));
    STRLIST_ADD(a, &probe->watched, program, path_join(a, prefix, "pyvenv.cfg"));
    if (!fs_starts_with(program, "#!"))
        return true;
    bool is_pyenv = str_eq(path_base(path_dir(a, program)), "shims") &&
                    fs_is_dir(path_join(a, prefix, "versions"));
    if (is_pyenv)
        watch_pyenv(a, prefix, probe);
    return is_pyenv;
}

struct error *python_describe(struct arena *a, const char *program, const struct strlist *env,
                              struct python *out) {
    const char *path = python_locate(a, program);
    if (!path)
        return error_new(a, "there is no program `%s`", program);
    struct os_command command = {.env = *env};
    STRLIST_ADD(a, &command.argv, fs_absolute(a, path), "-c", embedded_text("describe_python.py"));
    struct probe probe = {0};
    bool can_remember = plan_probe(a, &command, &probe);
    const char *answer = can_remember ? probe_recall(a, &probe) : NULL;
    if (answer && read_description(a, answer, out, &probe.watched))
        return NULL;

    struct os_result result = {0};
    TRY(os_run(a, &command, &result));
    answer = str_last_line(a, strbuf_text(&result.out));
    if (result.status != 0 || !read_description(a, answer, out, &probe.watched)) {
        const char *complaint = str_last_line(a, strbuf_text(&result.err));
        return error_new(a, "`%s` does not work as a Python 3 interpreter%s%s", path,
                         *complaint ? ": " : "", complaint);
    }
    if (can_remember)
        probe_store(a, &probe, answer);
    return NULL;
}

struct error *python_open(struct arena *a, const char *program, struct python *out) {
    if (fs_is_dir(program) && !python_locate(a, program))
        program = python_in_prefix(a, program);
    return python_describe(a, program, &(struct strlist){0}, out);
}

static const char *default_program(struct arena *a, const char **origin) {
    static const char *const variables[] = {"VIRTUAL_ENV", "CONDA_PREFIX"};
    for (size_t i = 0; i < ARRAY_LEN(variables); i++) {
        const char *prefix = os_env(variables[i]);
        if (prefix && fs_is_file(python_in_prefix(a, prefix))) {
            *origin = str_printf(a, "`%s`", variables[i]);
            return python_in_prefix(a, prefix);
        }
    }
    *origin = "`PATH`";
    if (os_is_windows())
        return "python";
    return fs_which(a, "python3") || !fs_which(a, "python") ? "python3" : "python";
}

static struct error *find_python(struct sdk *sdk, struct python *python) {
    struct arena *a = sdk->arena;
    const char *origin = sdk->in_build_hook ? "the build front end" : "`--python`";
    const char *program = sdk->asked.python ? sdk->asked.python : default_program(a, &origin);
    struct error *err = python_open(a, program, python);
    if (err)
        return error_hint(a, error_wrap(a, err, "cannot use the Python from %s", origin),
                          "activate an environment, or name an interpreter with `--python`");
    python->origin = origin;
    return sdk->in_build_hook ? isolation_look_behind(a, python) : NULL;
}

struct error *sdk_python(struct sdk *sdk, const struct python **out) {
    struct sdk_found *found = sdk_found(sdk);
    if (!found->python && !found->python_error) {
        struct python *python = ARENA_NEW(sdk->arena, struct python);
        found->python_error = find_python(sdk, python);
        found->python = found->python_error ? NULL : python;
    }
    *out = found->python;
    return found->python_error;
}

const char *python_find(struct arena *a, const struct python *python, const char *relative,
                        const char **site) {
    for (size_t i = 0; i < python->site_dirs.count; i++) {
        const char *path = path_join(a, python->site_dirs.items[i], relative);
        if (!fs_exists(path))
            continue;
        if (site)
            *site = python->site_dirs.items[i];
        return path;
    }
    return NULL;
}

const char *site_package_version(struct arena *a, const char *site_dir, const char *name) {
    const char *prefix = str_printf(a, "%s-", str_replace(a, str_lower(a, name), "-", "_"));
    struct strlist names = {0};
    if (failed(os_list_dir(a, site_dir, &names)))
        return NULL;
    for (size_t i = 0; i < names.count; i++) {
        if (!str_ends(names.items[i], ".dist-info"))
            continue;
        const char *version = str_after(str_lower(a, names.items[i]), prefix);
        if (version)
            return path_stem(a, version);
    }
    return NULL;
}

const char *python_package_version(struct arena *a, const struct python *python, const char *name) {
    const char *version = NULL;
    for (size_t i = 0; !version && i < python->site_dirs.count; i++)
        version = site_package_version(a, python->site_dirs.items[i], name);
    return version;
}

struct error *python_abi(struct arena *a, const struct python *python, const char *abi3,
                         struct python_abi *out) {
    *out = (struct python_abi){python->python_tag, python->abi_tag, python->extension_suffix, NULL};
    if (!abi3)
        return NULL;
    struct release floor;
    if (!release_parse(abi3, &floor) || floor.major != 3 || floor.minor < 2 ||
        !str_eq(abi3, release_minor_text(a, floor)))
        return error_usage(a, "`abi3` must be a Python version such as \"3.10\", not `%s`", abi3);
    if (python->free_threaded || !str_eq(python->implementation, "cpython")) {
        report_detail("%s has no stable ABI, so `abi3` does not apply", python->abi_tag);
        return NULL;
    }
    if (release_compare(python->version, floor) < 0)
        return error_hint(a,
                          error_usage(a, "`abi3 = \"%s\"` cannot be built with Python %s", abi3,
                                      release_text(a, python->version)),
                          "build with Python %s or later", abi3);
    *out = (struct python_abi){str_printf(a, "cp3%u", floor.minor), "abi3",
                               os_is_windows() ? ".pyd" : ".abi3.so",
                               str_printf(a, "Py_LIMITED_API=0x03%02X0000", floor.minor)};
    return NULL;
}
