/* Calling the backend's hooks, and noticing an error that it swallowed. */
#include "driver/pep517/job.h"

#include "base/embedded.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "compile/journal.h"
#include "compile/progress.h"
#include "compile/reads.h"
#include "driver/failure.h"
#include "wheel/contents.h"
#include "wheel/patterns.h"

#include <stdlib.h>
#include <string.h>

/* Many scripts go on when an extension does not compile, and pack a wheel without it. */

/* The sources that the backend has compiled. The value is NULL if the last attempt failed. */
static struct map pep517_compiles(struct arena *a, const struct pep517_job *job) {
    struct journal records = journal_read(a, &job->cell->session);
    struct map compiles = {0};
    for (struct journal_entry *record = records.items; records.count--; record++)
        map_put(a, &compiles, record->source, record->outcome == OUTCOME_FAILED ? NULL : record);
    return compiles;
}

enum { MAX_ERRORS_SHOWN = 20 };

struct traces {
    struct strlist errors;     /* lines of compilers and linkers */
    struct strlist extensions; /* that setuptools says it gave up */
    struct strlist failed;     /* sources of the project */
    bool compiled_in_tree;
};

static void read_output(struct arena *a, const char *output, struct traces *traces) {
    static const char gave_up[] = "building extension \"";
    struct strlist lines = str_lines(a, output);
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i], *name = strstr(line, gave_up);
        if (name && strstr(name, "\" failed")) {
            name += strlen(gave_up);
            strlist_add_unique(a, &traces->extensions, str_slice(a, name, strcspn(name, "\"")));
        }
        if ((name || line_is_error(line)) && traces->errors.count < MAX_ERRORS_SHOWN)
            strlist_add_unique(a, &traces->errors, line);
    }
}

/* A script's probes of the compiler may fail, but they are temporary files. */
static void read_compiles(struct arena *a, const struct pep517_job *job, struct traces *traces) {
    struct map compiles = pep517_compiles(a, job);
    for (size_t i = 0; i < compiles.count; i++) {
        const char *source = compiles.items[i].key;
        if (path_is_absolute(source) || !fs_is_file(path_join(a, job->source_dir, source)) ||
            strstr(source, "CMakeFiles/"))
            continue;
        traces->compiled_in_tree = true;
        if (!compiles.items[i].value && fs_is_file(path_join(a, job->cell->project->dir, source)))
            strlist_add(a, &traces->failed, source);
    }
}

/* Where the script does not say what it gave up, only a pattern for every binary covers that. */
static bool are_optional(struct arena *a, const struct pep517_job *job,
                         const struct strlist *extensions) {
    const struct strlist *optional = &job->cell->settings.repair.optional;
    for (size_t i = 0; i < extensions->count; i++) {
        const char *member = str_printf(a, "%s%s", str_replace(a, extensions->items[i], ".", "/"),
                                        job->cell->target.python->extension_suffix);
        if (!patterns_match_binary(a, optional, member))
            return false;
    }
    return extensions->count || strlist_has(optional, "*");
}

static const char *what_failed(struct arena *a, const struct traces *traces) {
    if (traces->extensions.count)
        return quoted_list(a, &traces->extensions);
    return traces->failed.count ? quoted_list(a, &traces->failed) : "its native code";
}

/* Fails if the backend, which printed `output`, went on after an error and packed no binary. */
static struct error *pep517_check_swallowed(struct arena *a, const struct pep517_job *job,
                                            const char *wheel, const char *output) {
    struct traces traces = {0};
    read_output(a, output, &traces);
    read_compiles(a, job, &traces);
    if ((!traces.errors.count && !traces.failed.count) || are_optional(a, job, &traces.extensions))
        return NULL;
    struct contents contents = {0};
    TRY(contents_read_wheel(a, wheel, 0, &contents));
    /* Those of an editable project may lie among its sources. */
    bool has_binary = contents.binaries.count || (job->is_editable && !traces.failed.count),
         is_pure = str_eq(contents.wheel.name.platform, "any");
    contents_close(&contents);
    bool gave_up = traces.extensions.count ||
                   (!has_binary && (traces.failed.count || traces.compiled_in_tree || !is_pure));
    if (!gave_up)
        return NULL;
    for (size_t i = 0; !report_is_verbose() && i < traces.errors.count; i++)
        report_output(traces.errors.items[i]);
    if (has_binary) {
        report_warning("the wheel lacks %s, which did not build", what_failed(a, &traces));
        return NULL;
    }
    return error_hint(
        a,
        error_new(a, "the backend could not build %s, and packed no binary",
                  what_failed(a, &traces)),
        "fix the error above; `-v` shows all that the backend printed. If the package works "
        "without its native code, set `optional = [\"*\"]` in `[tool.warpwheel.repair]`");
}

/* Calls the backend's hooks through python/helpers/call_backend.py, and shows what they print. */

#define MAX_WARNINGS_SHOWN 20
#define KILLED_STATUS 137 /* as the tracer passes it on */

static const char *const helper_files[] = {"announce_sources.py", "call_backend.py",
                                           "fetch_data.py",       "note_probes.py",
                                           "note_reads.py",       "parallel_setuptools.py"};

struct hook_run {
    struct arena *arena;
    const struct pep517_job *job;
    const char *last_line;
    struct progress *progress;
};

static bool vendor_is(const struct pep517_job *job, const char *module) {
    const char *rest = str_after(job->cell->project->build_system.backend, module);
    return rest && (!*rest || *rest == ':') && !job->cell->project->build_system.backend_path.count;
}

static bool has_setting(const struct pep517_job *job, const char *const *prefixes) {
    for (; *prefixes; prefixes++)
        for (size_t i = 0; i < job->config_settings.count; i++)
            if (str_starts(job->config_settings.items[i], *prefixes))
                return true;
    return false;
}

/* Each run begins with it empty, as a backend would trust what another toolkit left there. */
static const char *editable_build_dir(struct arena *a, const struct pep517_job *job) {
    return path_join(a, job->cell->dir, "editable");
}

/* setuptools takes the folder for its objects only from a file of settings. */
static struct error *clear_editable_build_dir(struct arena *a, struct pep517_job *job) {
    const char *dir = editable_build_dir(a, job), *file = path_join(a, job->work_dir, "setup.cfg");
    TRY(fs_remove_tree(a, dir));
    if (os_env("DIST_EXTRA_CONFIG"))
        return NULL;
    strlist_addf(a, &job->env, "DIST_EXTRA_CONFIG=%s", file);
    return fs_write_text(
        a, file,
        str_printf(a, "[build_ext]\nbuild_temp = %s/temp\n", str_replace(a, dir, "%", "%%")));
}

/* These two would build in a folder with a random name, which would end up in the cache's keys. */
static void choose_config_settings(struct arena *a, struct pep517_job *job) {
    const struct strlist *given = &job->cell->request->config_settings;
    for (size_t i = 0; i < given->count; i++)
        if (!str_starts(given->items[i], "warpwheel."))
            strlist_add(a, &job->config_settings, given->items[i]);
    if (has_setting(job, ARGV("build-dir=", "builddir=", "skbuild.build-dir=")))
        return;
    const struct toml_value *document = job->cell->project->document;
    const char *editable = job->is_editable ? editable_build_dir(a, job) : NULL;
    if (vendor_is(job, "mesonpy"))
        strlist_addf(a, &job->config_settings, "build-dir=%s",
                     editable ? editable : ".mesonpy-build");
    else if (!os_env("SKBUILD_BUILD_DIR") && !toml_find(document, "tool.scikit-build.build-dir"))
        strlist_addf(a, &job->env, "SKBUILD_BUILD_DIR=%s",
                     editable ? editable : path_join(a, job->source_dir, "build/skbuild"));
}

static const char *search_path(struct arena *a, const char *variable, struct strlist dirs) {
    if (os_env(variable))
        strlist_add(a, &dirs, os_env(variable));
    const char separator[] = {os_path_list_separator(), 0};
    return str_printf(a, "%s=%s", variable, strlist_join(a, &dirs, separator));
}

/* As if the environment were active. Our own folder comes last, for the ninja that we came with. */
static void add_search_paths(struct arena *a, const struct pep517_job *job, struct strlist *env) {
    struct strlist programs = {0};
    strlist_extend(a, &programs, &job->program_dirs);
    if (job->side_env) {
        struct strlist packages = {0};
        strlist_add(a, &packages, pep517_side_packages(a, job));
        strlist_add(a, env, search_path(a, "PYTHONPATH", packages));
        strlist_add(a, env, search_path(a, "CMAKE_PREFIX_PATH", packages));
        strlist_add(a, &programs, python_scripts_dir(a, job->side_env));
    }
    /* The system's own folder must not get ahead of what the user put before it. */
    const char *scripts = path_dir(a, job->cell->target.python->executable);
    if (!str_in(scripts, ARGV("/usr/bin", "/bin")))
        strlist_add(a, &programs, scripts);
    if (os_is_windows())
        strlist_add_unique(a, &programs, python_scripts_dir(a, job->cell->target.python->prefix));
    const char *setting = str_printf(a, "%s%c%s", search_path(a, "PATH", programs),
                                     os_path_list_separator(), path_dir(a, job->cell->program));
    strlist_add(a, env, setting);
    if (!os_env("CMAKE_GENERATOR") && os_find_program(a, "ninja", str_after(setting, "PATH=")))
        strlist_add(a, env, "CMAKE_GENERATOR=Ninja");
}

/* Plain text that names the files which the user can edit, not their copies. Meson has compilers
 * colour their messages even in a pipe. */
static char *for_the_user(struct arena *a, const struct pep517_job *job, const char *text) {
    text = str_replace(a, str_without_colours(a, text), path_join(a, job->work_dir, "outside"), "");
    return str_replace(a, text, path_join(a, job->work_dir, "source"), job->top);
}

/* CMake's and Meson's builds run Ninja, whose lines start with `[DONE/TOTAL] `. */
static void note_ninja_status(struct hook_run *run, const char *line) {
    char *rest = NULL;
    uint64_t done = *line == '[' ? strtoull(line + 1, &rest, 10) : 0;
    uint64_t total = done && *rest == '/' ? strtoull(rest + 1, &rest, 10) : 0;
    if (total >= done && total && *rest == ']')
        progress_count(run->progress, done, total);
}

static void on_line(void *context, const char *line) {
    struct hook_run *run = context;
    note_ninja_status(run, line);
    if (report_is_verbose())
        report_output(for_the_user(run->arena, run->job, line));
    else if (*line)
        run->last_line = for_the_user(run->arena, run->job, line);
}

static void on_tick(void *context) {
    struct hook_run *run = context;
    progress_update(run->progress, run->last_line);
}

static bool is_warning(const char *line) {
    return strstr(line, ": warning: ") || strstr(line, "): warning #") ||
           strstr(line, " warning : ") || str_starts(line, "CMake Warning");
}

static void show_warnings(struct arena *a, const char *output) {
    struct strlist lines = str_lines(a, output);
    struct map seen = {0};
    for (size_t i = 0; i < lines.count; i++)
        if (is_warning(lines.items[i]) && map_add(a, &seen, lines.items[i]) &&
            seen.count <= MAX_WARNINGS_SHOWN)
            report_output(lines.items[i]);
    if (seen.count)
        report_note("the backend printed %zu warning%s; `-v` shows its whole output", seen.count,
                    str_plural(seen.count));
}

static struct os_command hook_command(struct arena *a, const struct pep517_job *job,
                                      const char *hook, const char *answer_file) {
    const struct build_system *system = &job->cell->project->build_system;
    struct os_command command = {.cwd = job->source_dir, .output = OS_OUTPUT_MERGE};
    if (str_starts(hook, "build_"))
        strlist_extend(a, &command.argv, &job->tracer);
    STRLIST_ADD(a, &command.argv, job->cell->target.python->executable, "-u",
                path_join(a, job->work_dir, "helpers/call_backend.py"), system->backend, hook,
                answer_file);
    strlist_addf(a, &command.argv, "--jobs=%u", job->cell->jobs);
    strlist_addf(a, &command.argv, "--reads-file=%s", reads_path(a, &job->cell->session));
    strlist_addf(a, &command.argv, "--left-out-file=%s", pep517_left_out_path(a, job));
    strlist_addf(a, &command.argv, "--progress-file=%s", progress_path(a, &job->cell->session));
    if (!job->cell->request->cell_name)
        strlist_add(a, &command.argv, "--note-packages");
    for (size_t i = 0; i < system->backend_path.count; i++)
        strlist_addf(a, &command.argv, "--backend-path=%s", system->backend_path.items[i]);
    for (size_t i = 0; i < job->config_settings.count; i++)
        strlist_addf(a, &command.argv, "--setting=%s", job->config_settings.items[i]);
    strlist_extend(a, &command.env, &job->env);
    add_search_paths(a, job, &command.env);
    return command;
}

static const char *log_path(struct arena *a, const struct pep517_job *job) {
    return path_join(a, job->cell->dir, "backend.log");
}

static struct progress *follow_compiles(struct arena *a, const struct pep517_job *job,
                                        const char *hook) {
    struct progress *progress = progress_begin(a, &job->cell->session);
    progress_log_sources(progress);
    if (str_in(hook, ARGV("build_wheel", "build_editable")))
        progress_expect_as_before(progress, path_base(job->cell->project->dir));
    return progress;
}

/* The answer is a line for each requirement, or the name of the file that was built. */
static struct error *call_hook(struct arena *a, const struct pep517_job *job, const char *hook,
                               const char *out_dir, struct strlist *answer) {
    const char *answer_file = path_join(a, job->work_dir, hook);
    const char *backend = job->cell->project->build_system.backend;
    struct hook_run run = {a, job, "", follow_compiles(a, job, hook)};
    struct os_command command = hook_command(a, job, hook, answer_file);
    if (out_dir)
        strlist_addf(a, &command.argv, "--out-dir=%s", out_dir);
    command.on_line = on_line;
    command.on_tick = on_tick;
    command.context = &run;

    struct os_result result;
    TRY(os_run(a, &command, &result));
    progress_end(run.progress, !result.status);
    const char *output = for_the_user(a, job, strbuf_text(&result.out));
    TRY(fs_write_text(a, log_path(a, job), str_without_secrets(a, output)));
    const char *text = result.status == 0 ? fs_try_read(a, answer_file) : NULL;
    if (text) {
        if (!report_is_verbose())
            show_warnings(a, output);
        *answer = str_split(a, text, "\r\n");
        return NULL;
    }
    /* The traceback of a missing import says no more than its last line. */
    if (!report_is_verbose() && !str_starts(str_last_line(a, output), "ModuleNotFoundError"))
        report_output(output);
    if (result.killed || result.status == KILLED_STATUS)
        return error_hint(a, error_new(a, "the backend `%s` was killed in `%s`", backend, hook),
                          "memory may have run out; try `--memory` with less than is free");
    return failure_explain(a, job->cell,
                           error_new(a, "the backend `%s` failed in `%s`", backend, hook), output,
                           log_path(a, job));
}

/* setuptools answers by running setup.py, which costs seconds when that imports torch. All that it
 * can ask for is `setup_requires` and, before 70.1, `wheel`. */
static bool is_worth_asking(struct arena *a, const struct pep517_job *job) {
    if (!vendor_is(job, "setuptools.build_meta") || job->found.has_setup_requires)
        return true;
    const struct python *python = job->cell->target.python;
    const char *installed = python_package_version(a, python, "setuptools");
    struct release version;
    if (!installed || python_package_version(a, python, "wheel"))
        return !installed;
    return !release_parse(installed, &version) || !release_at_least(version, 70, 1);
}

static struct error *meet_requirements(struct arena *a, struct pep517_job *job, const char *kind) {
    struct strlist requirements = {0}, more = {0};
    strlist_extend(a, &requirements, &job->cell->project->build_system.requirements);
    strlist_extend(a, &requirements, &job->cell->request->undeclared);
    TRY(pep517_provide(a, job, &requirements));
    if (!is_worth_asking(a, job))
        return NULL;
    TRY(call_hook(a, job, str_printf(a, "get_requires_for_build_%s", kind), NULL, &more));
    strlist_extend(a, &requirements, &more);
    return more.count ? pep517_provide(a, job, &requirements) : NULL;
}

/* It is kept beside the wheel, which a later build may take without running the backend. */
static const char *site_note(struct arena *a, const char *wheel) {
    return path_join(a, path_dir(a, wheel), "extra-site");
}

const char *pep517_extra_site(struct arena *a, const char *raw_wheel) {
    return fs_try_read(a, site_note(a, raw_wheel));
}

static struct error *accept_wheel(struct arena *a, const struct pep517_job *job,
                                  const char *wheel) {
    const char *output = fs_try_read(a, log_path(a, job));
    TRY(pep517_check_swallowed(a, job, wheel, output ? output : ""));
    return job->side_env ? fs_write_text(a, site_note(a, wheel), pep517_side_packages(a, job))
                         : NULL;
}

static struct error *begin_calls(struct arena *a, struct pep517_job *job, const char *kind,
                                 const char *out_dir) {
    for (size_t i = 0; i < ARRAY_LEN(helper_files); i++)
        TRY(fs_write_text(a, str_printf(a, "%s/helpers/%s", job->work_dir, helper_files[i]),
                          embedded_text(helper_files[i])));
    choose_config_settings(a, job);
    if (job->is_editable)
        TRY(clear_editable_build_dir(a, job));
    TRY(meet_requirements(a, job, kind));
    TRY(fs_remove_tree(a, out_dir));
    return fs_make_dirs(a, out_dir);
}

struct error *pep517_call_for_metadata(struct arena *a, struct pep517_job *job, const char *out_dir,
                                       const char **path) {
    struct strlist answer = {0};
    TRY(begin_calls(a, job, "wheel", out_dir));
    report_status("Asking", "`%s` what it depends on", job->cell->project->build_system.backend);
    TRY(call_hook(a, job, "prepare_metadata_for_build_wheel", out_dir, &answer));
    *path = answer.count ? path_join(a, out_dir, path_base(answer.items[0])) : NULL;
    return NULL;
}

struct error *pep517_call_backend(struct arena *a, struct pep517_job *job, const char *kind,
                                  const char *out_dir, const char **product) {
    const char *backend = job->cell->project->build_system.backend;
    TRY(begin_calls(a, job, kind, out_dir));
    report_status("Running", "`%s`%s", backend,
                  job->is_editable ? "" : " on a copy of the sources");
    struct strlist answer = {0};
    TRY(call_hook(a, job, str_printf(a, "build_%s", kind), out_dir, &answer));
    *product = answer.count == 1 ? path_join(a, out_dir, path_base(answer.items[0])) : out_dir;
    if (!fs_is_file(*product))
        return error_new(a, "the backend `%s` answered `%s`, but wrote no such %s", backend,
                         strlist_join(a, &answer, " "), kind);
    return str_eq(kind, "sdist") ? NULL : accept_wheel(a, job, *product);
}
