/* The backend runs in the user's environment, which is never changed. What that lacks goes into a
 * kept virtual environment that sees the user's packages, so that pip takes them as installed, and
 * that comes first on the backend's path. */
#include "build/foreign/job.h"

#include "base/dirs.h"
#include "base/fs.h"
#include "base/hash.h"
#include "base/lock.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "build/env/prepare.h"
#include "build/env/upkeep.h"
#include "project/requirement.h"

#define COMPLETE_MARK "warpwheel-complete-1"

struct needs {
    struct strlist all, missing;
};

static bool is_met(struct arena *a, const struct requirement *requirement, const char *version) {
    return version && !requirement->url && specifiers_allow(a, &requirement->specifiers, version);
}

static struct error *find_needs(struct arena *a, const struct cell *cell,
                                const struct strlist *requirements, struct needs *needs) {
    struct map markers = marker_environment(a, release_text(a, cell->python->version));
    for (size_t i = 0; i < requirements->count; i++) {
        const char *text = requirements->items[i];
        struct requirement requirement;
        TRY(error_wrap(a, requirement_parse(a, text, &requirement), "bad build requirement"));
        if (!marker_holds(a, requirement.marker, &markers))
            continue;
        const char *version = python_package_version(a, cell->python, requirement.name);
        bool met = is_met(a, &requirement, version);
        if (requirement_names(a, text, "torch")) {
            if (!met && version)
                report_warning("the project asks for `%s`; building for torch %s, which `%s` has",
                               text, version, cell->python->executable);
            continue;
        }
        strlist_add_unique(a, &needs->all, text);
        /* Only the installer knows whether all that an extra brings is there. */
        if (!met || (requirement.extras.count && !cell->request->offline))
            strlist_add_unique(a, &needs->missing, text);
    }
    return NULL;
}

static char *side_dir(struct arena *a, const struct python *python, const struct needs *needs) {
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add_field(&hasher, python->executable);
    hasher_add_field(&hasher, python->abi_tag);
    hasher_add_field(&hasher, strlist_join(a, &python->site_dirs, "\n"));
    hasher_add_field(&hasher, strlist_join(a, &needs->all, "\n"));
    hasher_add_field(&hasher, strlist_join(a, &needs->missing, "\n"));
    struct digest digest = hasher_finish(&hasher);
    return str_printf(a, "%s/build-requirements/%s-%.16s", dirs_home(a), python->abi_tag,
                      digest_hex(a, &digest));
}

char *foreign_side_packages(struct arena *a, const struct foreign_job *job) {
    struct strlist found = fs_glob(a, job->side_env, "lib/*/site-packages");
    return path_join(a, job->side_env, found.count ? found.items[0] : "Lib/site-packages");
}

/* pip sees the user's torch, and the constraint stops it from taking another. uv does not see it,
 * so for uv torch is overridden by a requirement that never applies. */
static struct error *installer_command(struct arena *a, const struct foreign_job *job,
                                       struct strlist *argv) {
    const struct python *python = job->cell->python;
    const char *side_python = python_in_prefix(a, job->side_env);
    const char *rule = path_join(a, job->side_env, "torch-rule.txt");
    const char *torch = python_package_version(a, python, "torch");
    bool has_pip = python_package_version(a, python, "pip") != NULL;
    const char *uv = has_pip ? NULL : fs_which(a, "uv");
    if (uv) {
        STRLIST_ADD(a, argv, uv, "pip", "install", "--python", side_python, "--override", rule);
        return fs_write_text(a, rule, torch ? "torch ; sys_platform == 'none'\n" : "");
    }
    if (!has_pip)
        TRY(run_argv(a, ARGV(side_python, "-m", "ensurepip"), NULL));
    /* The last two undo settings of the user's that would send the packages elsewhere. */
    STRLIST_ADD(a, argv, side_python, "-m", "pip", "install", "--disable-pip-version-check",
                "--no-input", "--constraint", rule, "--no-user", "--prefix", job->side_env);
    return fs_write_text(a, rule, torch ? str_printf(a, "torch==%s\n", torch) : "");
}

static struct error *install(struct arena *a, const struct foreign_job *job,
                             const struct needs *needs) {
    const struct python *python = job->cell->python;
    TRY(fs_remove_tree(a, job->side_env));
    TRY(run_argv(a, ARGV(python->executable, "-I", "-m", "venv", "--without-pip", job->side_env),
                 NULL));
    TRY(fs_write_text(a, path_join(a, foreign_side_packages(a, job), "user-environment.pth"),
                      str_printf(a, "%s\n", strlist_join(a, &python->site_dirs, "\n"))));
    struct os_command command = {.cwd = job->source_dir};
    TRY(installer_command(a, job, &command.argv));
    strlist_extend(a, &command.argv, &needs->all);
    STRLIST_ADD(a, &command.env, "PIP_TARGET", "PIP_ROOT", "PIP_PYTHON");
    TRY(run_capture(a, &command, NULL));
    return fs_write_text(a, path_join(a, job->side_env, COMPLETE_MARK), "");
}

static bool is_complete(struct arena *a, const struct foreign_job *job) {
    return fs_exists(path_join(a, job->side_env, COMPLETE_MARK));
}

static struct error *install_once(struct arena *a, const struct foreign_job *job,
                                  const struct needs *needs) {
    struct os_file lock = {0};
    struct error *err = lock_take(a, str_printf(a, "%s.lock", job->side_env),
                                  str_printf(a, "`%s`", job->side_env), &lock);
    if (!err && !is_complete(a, job))
        err = install(a, job, needs);
    os_close(&lock);
    return err;
}

struct error *foreign_provide(struct arena *a, struct foreign_job *job,
                              const struct strlist *requirements) {
    const struct cell *cell = job->cell;
    if (cell->environment)
        return env_provide_more(a, cell, requirements, &job->side_env);
    struct needs needs = {0};
    TRY(find_needs(a, cell, requirements, &needs));
    if (!needs.missing.count)
        return NULL;
    job->side_env = side_dir(a, cell->python, &needs);
    env_note_use(a, job->side_env);
    report_detail("build requirements are in `%s`", job->side_env);
    if (is_complete(a, job))
        return NULL;
    const char *missing = strlist_join(a, &needs.missing, "`, `");
    if (cell->request->offline)
        return error_hint(
            a,
            error_new(a, "the build needs `%s`, which `%s` lacks", missing,
                      cell->python->executable),
            "install that there, or build once without `--offline` or `WARPWHEEL_OFFLINE`");
    report_status("Installing", "`%s` for the build, outside your environment", missing);
    return error_hint(
        a, error_wrap(a, install_once(a, job, &needs), "cannot install `%s`", missing),
        "check the package index settings, or install that for `%s`", cell->python->executable);
}
