#include "toolchain/isolation.h"

#include "base/fs.h"
#include "base/os/system.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "toolchain/found.h"

#include <string.h>

#define TARGET_VARIABLE "WARPWHEEL_TARGET_PYTHON"

/* Between us and the front end there is the hook's interpreter, and perhaps a launcher. */
enum { MAX_GENERATIONS = 4 };

/* pip's older isolation runs the target's own interpreter, with its packages hidden. */
static bool has_hidden_packages(void) {
    return os_env("PYTHONPATH") &&
           strstr(os_env("PYTHONPATH"), os_is_windows() ? "\\pip-build-env-" : "/pip-build-env-");
}

/* Every other front end makes a throw-away virtual environment. */
static bool is_throwaway(const char *prefix) {
    return strstr(path_base(prefix), "build-env-") || strstr(prefix, "/builds-v");
}

/* The value of `--name VALUE`, `--name=VALUE` or `-n VALUE`, or NULL. */
static const char *option_value(const struct strlist *argv, const char *name, const char *letter) {
    for (size_t i = 1; i < argv->count; i++) {
        const char *rest = str_after(argv->items[i], name);
        if (rest && *rest == '=')
            return rest + 1;
        if (str_eq(rest, "") || str_eq(argv->items[i], letter))
            return argv->items[i + 1];
    }
    return NULL;
}

/* The first program of that name on `PATH` that the front end did not put there. */
static const char *outer_program(struct arena *a, const struct python *python, const char *name) {
    struct strlist programs = programs_on_path(a, name);
    for (size_t i = 0; i < programs.count; i++)
        if (!path_below(programs.items[i], python->prefix))
            return programs.items[i];
    return NULL;
}

static const char *nearest_dot_venv(struct arena *a, const char *dir) {
    for (const char *below = NULL; !str_eq(dir, below); below = dir, dir = path_dir(a, dir))
        if (fs_is_file(path_join(a, dir, ".venv/pyvenv.cfg")))
            return path_join(a, dir, ".venv");
    return NULL;
}

/* Follows the order in which uv itself picks an environment. */
static const char *uv_target(struct arena *a, const struct python *python,
                             const struct os_ancestor *uv) {
    const struct strlist *argv = &uv->argv;
    const char *active = os_ancestor_variable(a, uv, "VIRTUAL_ENV");
    bool is_project_command = !strlist_has(argv, "pip") && !strlist_has(argv, "build");
    if (is_project_command && !(active && strlist_has(argv, "--active"))) {
        const char *project = option_value(argv, "--project", NULL);
        const char *dir = project ? path_join(a, uv->cwd, project) : uv->cwd;
        const char *chosen = os_env("UV_PROJECT_ENVIRONMENT");
        return chosen ? path_join(a, dir, chosen) : nearest_dot_venv(a, dir);
    }
    const char *request = option_value(argv, "--python", "-p");
    request = request ? request : os_env("UV_PYTHON");
    if (request && fs_exists(path_join(a, uv->cwd, request)))
        return path_join(a, uv->cwd, request);
    if (os_env("UV_INTERNAL__PARENT_INTERPRETER"))
        return os_env("UV_INTERNAL__PARENT_INTERPRETER");
    if (strlist_has(argv, "--system") || os_env("UV_SYSTEM_PYTHON"))
        return outer_program(a, python, "python3");
    if (active)
        return path_join(a, uv->cwd, active);
    if (os_env("CONDA_PREFIX") && !str_eq(os_env("CONDA_DEFAULT_ENV"), "base"))
        return os_env("CONDA_PREFIX");
    const char *venv = nearest_dot_venv(a, uv->cwd);
    return venv ? venv : outer_program(a, python, "python3");
}

/* The interpreter or environment that the front end works for, or NULL. */
static const char *front_end_target(struct arena *a, const struct python *python) {
    struct os_ancestor process = {.id = os_process_id()};
    for (int i = 0; i < MAX_GENERATIONS && os_parent_of(a, process.id, &process); i++) {
        const char *program = path_from_native(a, process.argv.items[0]);
        if (str_in(path_base(program), ARGV("uv", "uv.exe")))
            return uv_target(a, python, &process);
        if (!str_starts(path_base(program), "python"))
            continue;
        /* pip and build run in the environment that they serve. */
        program = strchr(program, '/') ? path_normalize(a, path_join(a, process.cwd, program))
                                       : outer_program(a, python, program);
        if (program && !path_below(program, python->prefix))
            return program;
    }
    return NULL;
}

static struct error *open_target(struct arena *a, const struct python *python, const char *program,
                                 struct python *target) {
    struct strlist env = {0};
    if (has_hidden_packages())
        STRLIST_ADD(a, &env, "PYTHONPATH", "PYTHONNOUSERSITE");
    if (fs_is_dir(program))
        program = python_in_prefix(a, program);
    TRY(python_describe(a, program, &env, target));
    if (!str_eq(target->abi_tag, python->abi_tag))
        return error_new(a, "`%s` is %s, but the build is for %s", program, target->abi_tag,
                         python->abi_tag);
    return NULL;
}

struct error *isolation_look_behind(struct arena *a, struct python *python) {
    python->isolated = has_hidden_packages() || is_throwaway(python->prefix);
    const char *named = os_env(TARGET_VARIABLE);
    if (str_eq(named, "none") || (!named && !python->isolated))
        return NULL;
    const char *program = named;
    if (!program)
        program = is_throwaway(python->prefix) ? front_end_target(a, python) : python->executable;
    if (!program)
        return NULL;

    struct python target;
    struct error *err = open_target(a, python, program, &target);
    if (err && named)
        return error_wrap(a, err, "cannot use the Python from `" TARGET_VARIABLE "`");
    if (err) {
        report_detail("not using the front end's environment: %s", error_text(a, err));
        return NULL;
    }
    python->target_executable = target.executable;
    strlist_extend_unique(a, &target.site_dirs, &python->site_dirs);
    python->site_dirs = target.site_dirs;
    return NULL;
}
