#include "release/test.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "driver/environment/environment.h"
#include "project/condition.h"
#include "project/requirement.h"
#include "toolchain/installer.h"
#include "toolchain/python.h"
#include "toolchain/search.h"
#include "toolchain/target.h"
#include "toolchain/torch.h"
#include "wheel/wheel.h"

#include <inttypes.h>
#include <string.h>

struct test_place {
    struct venv venv;
    const char *dir;    /* that commands run in */
    struct scope scope; /* for placeholders */
    struct strlist env; /* for all commands */
};

static const char *search_path(struct arena *a, const struct test_place *place) {
    struct strlist dirs = {0}, others = path_list_split(a, os_env("PATH"));
    strlist_add(a, &dirs, place->venv.scripts);
    strlist_extend(a, &dirs, &others);
    return path_list_join(a, &dirs);
}

static void show_line(void *context, const char *line) {
    (void)context;
    report_output(line);
}

/* Its output is raised line by line. An error unless it exits with 0. */
static struct error *test_run_words(struct arena *a, const struct test_place *place,
                                    const struct strlist *words, const struct strlist *env) {
    struct os_command command = {
        .argv = *words, .cwd = place->dir, .output = OS_OUTPUT_MERGE, .on_line = show_line};
    STRLIST_ADD(a, &command.env, "PYTHONPATH", "PYTHONHOME");
    strlist_extend(a, &command.env, &place->env);
    strlist_extend(a, &command.env, env);
    strlist_addf(a, &command.env, "PATH=%s", search_path(a, place));
    strlist_addf(a, &command.env, "VIRTUAL_ENV=%s", place->venv.root);
    struct os_result result = {0};
    TRY(os_run(a, &command, &result));
    return result.status ? error_new(a, "it exited with status %d", result.status) : NULL;
}

static bool starts_another_python(struct arena *a, const char *program) {
    if (str_eq(path_base(path_dir(a, program)), "shims") ||
        str_eq(path_base(path_dir(a, program)), "Scripts"))
        return true;
    const char *text = fs_starts_with(program, "#!") ? fs_try_read(a, program) : NULL;
    const char *first_line = text ? str_slice(a, text, strcspn(text, "\n")) : "";
    return strstr(first_line, "/python") || (text && strstr(text, "\n'''exec' "));
}

/* A `pytest` from elsewhere would test whatever its own environment holds, and might pass. */
static struct error *check_program(struct arena *a, const struct test_place *place,
                                   const char *name) {
    if (!str_eq(name, path_base(name)) || os_find_program(a, name, place->venv.scripts))
        return NULL;
    const char *program = os_find_program(a, name, search_path(a, place));
    if (program && !starts_another_python(a, program))
        return NULL;
    return error_hint(a, error_new(a, "the test environment has no `%s`", name),
                      "name its package in the `test` table's `requires`, `extras` or `groups`");
}

static struct error *split_and_run(struct arena *a, const struct test_place *place,
                                   const char *text) {
    struct strlist written = {0}, words = {0};
    shell_split(a, text, &written);
    for (size_t i = 0; i < written.count; i++) {
        const char *word = NULL;
        TRY(placeholders_expand(a, &place->scope, written.items[i], &word));
        if (!word) {
            report_note("not running `%s`, which names something that this cell lacks, such as "
                        "`{cuda.major}` without CUDA",
                        text);
            return NULL;
        }
        strlist_add(a, &words, word);
    }
    if (!words.count)
        return error_usage(a, "it is empty");
    TRY(check_program(a, place, words.items[0]));
    if (!str_eq(words.items[0], path_base(words.items[0])))
        words.items[0] = path_join(a, place->dir, words.items[0]);
    report_status("Running", "%s", shell_join(a, &words));
    return test_run_words(a, place, &words, &(struct strlist){0});
}

/* Splits a command into words, fills in each one's placeholders, and runs it. One that names
 * what the cell lacks is left out. */
static struct error *test_run_command(struct arena *a, const struct test_place *place,
                                      const char *text) {
    return error_wrap(a, split_and_run(a, place, text), "`%s` failed", text);
}

static const char *const usual_sources[] = {"tests",      "test",           "conftest.py",
                                            "pytest.ini", "pyproject.toml", NULL};

struct trial {
    const struct wheel_test *test;
    const char *wheel;   /* absolute */
    const char *scratch; /* holds the environment, the commands' folder and what is built */
    struct test_settings settings; /* with placeholders filled in, but for the commands' */
    struct test_place place;
    struct strlist extension_wheels;
};

static struct error *expand_settings(struct arena *a, struct trial *trial) {
    const struct project *project = trial->test->project;
    struct test_settings *settings = &trial->settings;
    trial->place.scope = test_scope(a, &project->settings.options, project->dir, trial->wheel,
                                    trial->place.venv.python);
    trial->place.scope.facts = trial->test->facts;
    struct strlist *const lists[] = {&settings->extras,    &settings->groups,
                                     &settings->sources,   &settings->requirements,
                                     &settings->artifacts, &settings->extensions};
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        struct strlist written = *lists[i];
        *lists[i] = (struct strlist){0};
        TRY(placeholders_expand_list(a, &trial->place.scope, &written, lists[i]));
    }
    return NULL;
}

static struct error *find_python(struct arena *a, const struct build_request *request,
                                 const struct python **out) {
    struct python_version version;
    if (!python_version_parse(request->python, &version))
        return target_python(&(struct target){.arena = a, .asked.python = request->python}, out);
    struct python *python = ARENA_NEW(a, struct python);
    *out = python;
    return interpreter_provide(a, version, request->offline, python);
}

/* A merged wheel keeps what each CUDA major requires in an extra of that name. */
static struct error *add_cuda_extra(struct arena *a, const struct trial *trial,
                                    const struct strlist *offered, struct strlist *extras) {
    const char *own = NULL;
    bool has_any = false;
    for (size_t i = 0; i < offered->count; i++) {
        if (!path_matches("cu[0-9][0-9]", offered->items[i]))
            continue;
        if (strlist_has(extras, offered->items[i]))
            return NULL;
        has_any = true;
    }
    if (has_any)
        TRY(placeholders_expand(a, &trial->place.scope, "cu{cuda.major}", &own));
    if (own && strlist_has(offered, own))
        strlist_add(a, extras, own);
    return NULL;
}

/* Installers only warn of an extra that does not exist. */
static struct error *choose_extras(struct arena *a, const struct trial *trial,
                                   struct strlist *extras) {
    const struct strlist *wanted = &trial->settings.extras;
    struct strlist offered = {0};
    TRY(wheel_header_values(a, trial->wheel, "Provides-Extra", &offered));
    for (size_t i = 0; i < offered.count; i++)
        offered.items[i] = name_normalize(a, offered.items[i]);
    for (size_t i = 0; i < wanted->count; i++) {
        strlist_add(a, extras, name_normalize(a, wanted->items[i]));
        if (!strlist_has(&offered, extras->items[i]))
            return error_hint(a, error_usage(a, "the wheel has no extra `%s`", wanted->items[i]),
                              "it has %s", offered.count ? quoted_list(a, &offered) : "none");
    }
    return add_cuda_extra(a, trial, &offered, extras);
}

static struct error *add_wheel(struct arena *a, const char *path, const struct strlist *extras,
                               struct strlist *requirements) {
    struct wheel_name name;
    TRY(wheel_name_parse(a, path, &name));
    strlist_addf(a, requirements, "%s%s @ %s", name_normalize(a, name.distribution),
                 extras->count ? str_printf(a, "[%s]", strlist_join(a, extras, ",")) : "",
                 file_url(a, path));
    return NULL;
}

static struct error *add_groups(struct arena *a, const struct trial *trial, struct strlist *out) {
    const struct wheel_test *test = trial->test;
    for (size_t i = 0; i < trial->settings.groups.count; i++) {
        const char *name = trial->settings.groups.items[i];
        bool is_roots = test->root && !dependency_group_exists(a, test->project->document, name) &&
                        dependency_group_exists(a, test->root->document, name);
        TRY(dependency_group_read(a, (is_roots ? test->root : test->project)->document, name, out));
    }
    return NULL;
}

static const char *extension_dir(struct arena *a, const struct trial *trial, size_t index) {
    return path_join(a, trial->test->project->dir, trial->settings.extensions.items[index]);
}

/* These are resolved with the wheel, so that one which names it gets the wheel under test. */
static struct error *add_build_requirements(struct arena *a, const struct trial *trial,
                                            struct strlist *out) {
    for (size_t i = 0; i < trial->settings.extensions.count; i++) {
        struct project extension;
        TRY(project_load(a, extension_dir(a, trial, i), NULL, &extension));
        const struct strlist *requirements = &extension.build_system.requirements;
        for (size_t k = 0; k < requirements->count; k++)
            if (!requirement_names(a, requirements->items[k], "warpwheel"))
                strlist_add_unique(a, out, requirements->items[k]);
    }
    return NULL;
}

static struct error *list_requirements(struct arena *a, const struct trial *trial,
                                       struct strlist *out) {
    struct strlist extras = {0};
    TRY(choose_extras(a, trial, &extras));
    TRY(add_wheel(a, trial->wheel, &extras, out));
    TRY(add_groups(a, trial, out));
    strlist_extend(a, out, &trial->settings.requirements);
    return add_build_requirements(a, trial, out);
}

/* torch comes first, by itself, since it may be from another index than the rest. */
static struct error *install_torch(struct arena *a, const struct trial *trial,
                                   struct install *rest) {
    const struct venv *venv = &trial->place.venv;
    struct torch_choice torch = torch_choice_exact(a, venv->base, trial->test->torch);
    struct install install = *rest;
    install.requirements = (struct strlist){0};
    install.index = torch.index;
    strlist_add(a, &install.requirements, torch.requirement);
    strlist_add(a, &rest->requirements, torch.requirement);
    TRY(venv_install(a, venv, &install));
    return torch_choice_check(a, &torch, venv->site);
}

static struct error *fill_environment(struct arena *a, const struct trial *trial) {
    const struct wheel_test *test = trial->test;
    const struct venv *venv = &trial->place.venv;
    struct build_request request = *test->request;
    request.fresh_wheels = (struct strlist){0};
    strlist_add(a, &request.fresh_wheels, trial->wheel);
    strlist_extend(a, &request.fresh_wheels, &test->request->fresh_wheels);
    struct local_wheels wheels;
    TRY(local_wheels_gather(a, &request, test->project->dir, venv->base, &wheels));

    struct install install = {.find_links = wheels.find_links, .offline = request.offline};
    struct local_wheels chosen = {0};
    TRY(list_requirements(a, trial, &install.requirements));
    TRY(local_wheels_choose(a, &wheels, venv->base, &install.requirements, &chosen));
    struct strlist pins = local_wheels_pins(a, &chosen);
    strlist_extend_unique(a, &install.requirements, &pins);
    TRY(venv_create(a, venv, &(struct strlist){0}));
    if (test->torch)
        TRY(install_torch(a, trial, &install));
    return local_wheels_install(a, &wheels, venv, &install);
}

/* The CUDA major that a merged wheel would take from this package in `site`; 0 if it tells none. */
static unsigned major_told_by(struct arena *a, const char *site, const char *package) {
    struct torch torch;
    struct release version = {0};
    if (str_eq(package, "torch"))
        return failed(torch_open(a, path_join(a, site, package), &torch)) ? 0 : torch.cuda.major;
    const char *installed = site_package_version(a, site, name_normalize(a, package));
    return installed && release_parse(installed, &version) ? version.major : 0;
}

/* The project's own rule is left to choose only where it is sure to choose the cell's variant. */
static void select_variant(struct arena *a, struct trial *trial) {
    const struct wheel_test *test = trial->test;
    if (!test->variant || os_env(SELECT_VARIABLE))
        return;
    if (!test->select_by ||
        major_told_by(a, trial->place.venv.site, test->select_by) != test->variant)
        strlist_addf(a, &trial->place.env, SELECT_VARIABLE "=%u", test->variant);
}

static bool is_leftover(void *context, const char *relative, bool is_dir) {
    (void)context;
    return is_dir && (str_eq(path_base(relative), "__pycache__") ||
                      path_matches("**/build/warpwheel", relative));
}

/* Copies what a pattern names, with its path below `from`. Adds those paths to `copied`. */
static struct error *copy_matches(struct arena *a, const char *from, const char *pattern,
                                  const char *to, struct strlist *copied) {
    struct strlist matches = fs_glob(a, from, pattern), files = {0};
    for (size_t i = 0; i < matches.count; i++) {
        const char *path = path_join(a, from, matches.items[i]);
        struct strlist below = {0};
        if (fs_is_dir(path))
            TRY(fs_walk(a, path, is_leftover, NULL, &below));
        else
            strlist_add(a, &files, matches.items[i]);
        for (size_t k = 0; k < below.count; k++)
            strlist_add(a, &files, path_join(a, matches.items[i], below.items[k]));
    }
    for (size_t i = 0; i < files.count; i++) {
        TRY(fs_copy_unflushed(a, path_join(a, from, files.items[i]),
                              path_join(a, to, files.items[i])));
        strlist_add(a, copied, files.items[i]);
    }
    return NULL;
}

static struct error *copy_each(struct arena *a, const char *key, const struct strlist *patterns,
                               const char *from, const char *to, struct strlist *copied) {
    for (size_t i = 0; i < patterns->count; i++) {
        size_t before = copied->count;
        if (!path_stays_inside(patterns->items[i]))
            return error_usage(a, "`%s` in `%s` leads out of its folder", patterns->items[i], key);
        TRY(copy_matches(a, from, patterns->items[i], to, copied));
        if (copied->count == before)
            return error_new(a, "`%s` in `%s` matches no file", patterns->items[i], key);
    }
    return NULL;
}

/* Away from the project, `import` cannot find its sources in place of the wheel. */
static struct error *copy_sources(struct arena *a, const struct trial *trial) {
    const char *from = trial->test->project->dir, *to = trial->place.dir;
    struct strlist copied = {0};
    TRY(fs_make_dirs(a, to));
    if (trial->settings.has_sources)
        return copy_each(a, "sources", &trial->settings.sources, from, to, &copied);
    for (const char *const *name = usual_sources; *name; name++)
        TRY(copy_matches(a, from, *name, to, &copied));
    return NULL;
}

static void add_build_flags(struct arena *a, const struct build_request *request,
                            struct strlist *words) {
    if (request->cuda)
        STRLIST_ADD(a, words, "--cuda",
                    fs_is_dir(request->cuda) ? fs_absolute(a, request->cuda) : request->cuda);
    if (request->jobs)
        strlist_addf(a, words, "--jobs=%u", request->jobs);
    if (request->memory)
        strlist_addf(a, words, "--memory=%" PRIu64, request->memory);
    if (request->no_cache)
        strlist_add(a, words, "--no-cache");
    if (request->offline)
        strlist_add(a, words, "--offline");
}

static struct error *build_extension(struct arena *a, struct trial *trial, size_t index) {
    const struct build_request *request = trial->test->request;
    const char *work = str_printf(a, "%s/extension-%zu", trial->scratch, index);
    struct strlist words = {0}, env = {0};
    STRLIST_ADD(a, &words, os_own_path(a), "build", extension_dir(a, trial, index), "--python",
                trial->place.venv.python, "--out-dir", work, "--build-dir",
                path_join(a, work, "build"));
    add_build_flags(a, request, &words);
    /* Unlike `--arch`, the variable does not insist on GPU code. */
    if (request->arch && !str_eq_nocase(request->arch, "script"))
        strlist_addf(
            a, &env, "%s=%s",
            vendor_arch_variable(a, str_eq(request->vendor, "rocm") ? VENDOR_ROCM : VENDOR_CUDA),
            request->arch);
    TRY(test_run_words(a, &trial->place, &words, &env));
    struct strlist made = fs_glob(a, work, "*.whl");
    struct install install = {.no_dependencies = true, .offline = true};
    for (size_t i = 0; i < made.count; i++) {
        const char *path = path_join(a, work, made.items[i]);
        strlist_add(a, &trial->extension_wheels, path);
        TRY(add_wheel(a, path, &(struct strlist){0}, &install.requirements));
    }
    return venv_install(a, &trial->place.venv, &install);
}

static struct error *gather_artifacts(struct arena *a, const struct trial *trial,
                                      const char *staged, struct strlist *names) {
    for (size_t i = 0; i < trial->extension_wheels.count; i++) {
        const char *wheel = trial->extension_wheels.items[i];
        TRY(fs_copy(a, wheel, path_join(a, staged, path_base(wheel))));
        strlist_add(a, names, path_base(wheel));
    }
    TRY(copy_each(a, "artifacts", &trial->settings.artifacts, trial->place.dir, staged, names));
    TRY(fs_remove_tree(a, trial->test->artifact_dir));
    TRY(fs_flush_tree(a, staged));
    return os_rename(a, staged, trial->test->artifact_dir);
}

static struct error *leave_artifacts(struct arena *a, const struct trial *trial,
                                     struct strlist *paths) {
    const char *dir = trial->test->artifact_dir;
    if (!trial->extension_wheels.count && !trial->settings.artifacts.count)
        return NULL;
    struct scratch_dir stage = {0};
    struct strlist names = {0};
    TRY(fs_make_dirs(a, path_dir(a, dir)));
    TRY(scratch_dir_begin(a, path_dir(a, dir), &stage));
    struct error *err = gather_artifacts(a, trial, path_join(a, stage.path, "files"), &names);
    scratch_dir_end(&stage);
    for (size_t i = 0; !err && i < names.count; i++)
        strlist_add_unique(a, paths, path_join(a, dir, names.items[i]));
    return err;
}

static struct error *run_trial(struct arena *a, struct trial *trial, struct strlist *artifacts) {
    const struct python *python = NULL;
    TRY(find_python(a, trial->test->request, &python));
    report_status("Testing", "%s with %s", path_base(trial->wheel), python->abi_tag);
    trial->place =
        (struct test_place){.venv = venv_at(a, python, path_join(a, trial->scratch, "env")),
                            .dir = path_join(a, trial->scratch, "work")};
    TRY(expand_settings(a, trial));
    TRY(copy_sources(a, trial));
    TRY(error_wrap(a, fill_environment(a, trial), "cannot install it"));
    select_variant(a, trial);
    for (size_t i = 0; i < trial->settings.extensions.count; i++)
        TRY(error_wrap(a, build_extension(a, trial, i), "cannot build the test extension `%s`",
                       trial->settings.extensions.items[i]));
    for (size_t i = 0; i < trial->settings.commands.count; i++)
        TRY(test_run_command(a, &trial->place, trial->settings.commands.items[i]));
    return leave_artifacts(a, trial, artifacts);
}

struct error *wheel_test_run(struct arena *a, const struct wheel_test *test,
                             struct strlist *artifacts) {
    /* Beside the kept environments, uv can link files from its cache where it would copy them. */
    struct scratch_dir scratch = {0};
    envs_hold(a);
    TRY(scratch_dir_begin(a, envs_dir(a), &scratch));
    struct trial trial = {.test = test,
                          .wheel = fs_absolute(a, test->wheel),
                          .scratch = scratch.path,
                          .settings = *test->settings};
    struct error *err = run_trial(a, &trial, artifacts);
    scratch_dir_end(&scratch);
    return error_wrap(a, err, "the test of `%s` failed", path_base(test->wheel));
}
