/* A matrix as a workflow for GitHub Actions. Its text is in data/ci. */
#include "release/ci.h"

#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "project/checkout.h"
#include "release/script.h"
#include "wheel/check/codes.h"

#include <inttypes.h>
#include <string.h>

/* Each commit is that of the tag, in the action's own repository. */
static const struct action {
    const char *name, *commit, *tag;
} actions[] = {
    {"actions/cache", "27d5ce7f107fe9357f9df03efb73ab90386fccae", "v5.0.5"},
    {"actions/checkout", "3d3c42e5aac5ba805825da76410c181273ba90b1", "v7.0.1"},
    {"actions/download-artifact", "3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c", "v8.0.1"},
    {"actions/setup-python", "5fda3b95a4ea91299a34e894583c3862153e4b97", "v7.0.0"},
    {"actions/upload-artifact", "bbbca2ddaa5d8feaa63e36b76fdaad77386f024f", "v7.0.0"},
    {"mamba-org/setup-micromamba", "d7c9bd84e824b79d2af72a2d4196c7f4300d3476", "v3.0.0"},
    {"mozilla-actions/sccache-action", "fc920bf0ec8de6ee65d409111f7ec508035751ba", "v0.0.11"},
    {"pypa/gh-action-pypi-publish", "dc37677b2e1c63e2034f94d8a5b11f265b73ba33", "v1.14.2"},
};

#define DEFAULT_MANYLINUX "2_28"

/* Actions refuses a larger matrix. */
enum { MOST_JOBS = 256 };

/* Named releases, since `-latest` moves to compilers that older toolkits refuse: nvcc needs Visual
 * Studio 2022, which only `windows-2022` has. */
static const struct {
    const char *platform, *label;
} hosted_runners[] = {
    {"linux-64", "ubuntu-24.04"}, {"linux-aarch64", "ubuntu-24.04-arm"}, {"win-64", "windows-2022"},
    {"osx-arm64", "macos-15"},    {"osx-64", "macos-15-intel"},
};

/* YAML. */

/* Takes one character off valid UTF-8. */
static uint32_t next_character(const char **text) {
    uint32_t code = (unsigned char)*(*text)++;
    unsigned more = code >= 0xf0 ? 3 : code >= 0xe0 ? 2 : code >= 0xc0 ? 1 : 0;
    if (more)
        code &= 0x3fU >> more;
    for (; more; more--)
        code = code << 6 | ((unsigned char)*(*text)++ & 0x3fU);
    return code;
}

/* On one line of ASCII. */
static const char *yaml_string(struct arena *a, const char *text) {
    if (!str_is_utf8(text, strlen(text)))
        text = str_escaped(a, text);
    struct strbuf quoted = {0};
    while (*text) {
        uint32_t code = next_character(&text);
        if (code == '\n')
            strbuf_add(a, &quoted, "\\n");
        else if (code > '~' || code < ' ')
            strbuf_addf(a, &quoted, code > 0xffff ? "\\U%08x" : "\\u%04x", (unsigned)code);
        else
            strbuf_addf(a, &quoted, code == '"' || code == '\\' ? "\\%c" : "%c", (char)code);
    }
    return str_printf(a, "\"%s\"", strbuf_text(&quoted));
}

/* A string that Actions evaluates to the text. It looks for expressions after YAML's escapes are
 * undone, so only an expression can hide one. */
static const char *workflow_string(struct arena *a, const char *text) {
    return yaml_string(a, str_replace(a, text, "${{", "${{ '${{' }}"));
}

static const char *workflow_list(struct arena *a, const struct strlist *texts) {
    return str_printf(a, "[%s]", join_quoted(a, texts, workflow_string, ", "));
}

/* The project's own steps. They are part of a workflow, so their expressions count. */

static const char *yaml_value(struct arena *a, const struct toml_value *value) {
    struct strlist items = {0};
    for (size_t i = 0; i < value->array.count; i++)
        strlist_add(a, &items, yaml_value(a, value->array.items[i]));
    for (size_t i = 0; i < value->table.count; i++)
        strlist_addf(a, &items, "%s: %s", yaml_string(a, value->table.items[i].key),
                     yaml_value(a, value->table.items[i].value));
    if (value->type == TOML_ARRAY || value->type == TOML_TABLE)
        return str_printf(a, value->type == TOML_ARRAY ? "[%s]" : "{%s}",
                          strlist_join(a, &items, ", "));
    if (value->type == TOML_INTEGER)
        return str_printf(a, "%" PRId64, value->integer);
    return value->type == TOML_BOOLEAN ? value->text : yaml_string(a, value->text);
}

/* `own` may be NULL, and may stand in `${{ }}`. */
static const char *both_conditions(struct arena *a, const char *first,
                                   const struct toml_value *own) {
    const char *text = own ? str_trim(a, own->text) : NULL;
    if (text && str_starts(text, "${{") && str_ends(text, "}}"))
        text = str_trim(a, str_slice(a, text + strlen("${{"), strlen(text) - strlen("${{}}")));
    return yaml_string(a, text ? str_printf(a, "${{ %s && (%s) }}", first, text)
                               : str_printf(a, "${{ %s }}", first));
}

static const char *own_step(struct arena *a, const struct toml_value *step, const char *condition) {
    struct strlist lines = {0};
    if (step->type != TOML_TABLE)
        strlist_addf(a, &lines, "run: %s", yaml_string(a, step->text));
    for (size_t i = 0; i < step->table.count; i++)
        if (!condition || !str_eq(step->table.items[i].key, "if"))
            strlist_addf(a, &lines, "%s: %s", step->table.items[i].key,
                         yaml_value(a, step->table.items[i].value));
    if (condition)
        strlist_addf(a, &lines, "if: %s", both_conditions(a, condition, toml_get(step, "if")));
    return str_printf(a, "      - %s", strlist_join(a, &lines, "\n        "));
}

static const char *lines_or_null(struct arena *a, const struct strlist *lines) {
    return lines->count ? strlist_join(a, lines, "\n") : NULL;
}

/* Those around the tests run only if `test_condition` holds, unless it is NULL. */
static void set_own_steps(struct arena *a, const struct github_settings *settings,
                          const char *test_condition, struct map *values) {
    for (size_t i = 0; i < STEP_PLACES; i++) {
        const char *condition = str_ends(step_places[i], "-test") ? test_condition : NULL;
        struct strlist steps = {0};
        for (size_t k = 0; k < toml_item_count(settings->steps[i]); k++)
            strlist_add(a, &steps, own_step(a, toml_item(settings->steps[i], k), condition));
        script_set(a, values, step_places[i], lines_or_null(a, &steps));
    }
}

/* The jobs. */

/* The parts of the workflow that have lines for each platform. */
struct workflow {
    struct github_settings settings;
    const char *install_from;                       /* by the flag */
    struct strlist groups, platforms, tests, sdist; /* the rows of each job's matrix */
    struct strlist merged;                          /* the platforms */
    struct strlist ignored;                         /* codes of findings */
    const char *job_without_sdk;                    /* for ROCm or Ascend, on a hosted runner */
    size_t jobs;
    bool lacks_source, uses_sccache;
};

static const char *runner_for(struct arena *a, const char *platform, const struct strlist *labels) {
    if (labels->count > 1)
        return workflow_list(a, labels);
    if (labels->count)
        return workflow_string(a, labels->items[0]);
    for (size_t i = 0; i < ARRAY_LEN(hosted_runners); i++)
        if (str_eq(platform, hosted_runners[i].platform))
            return workflow_string(a, hosted_runners[i].label);
    return NULL;
}

static void add_field(struct arena *a, struct strlist *rows, const char *key, const char *text) {
    strlist_addf(a, rows, "            %s: %s", key, workflow_string(a, text));
}

static void add_switch(struct arena *a, struct strlist *rows, const char *key) {
    strlist_addf(a, rows, "            %s: true", key);
}

static void add_row(struct arena *a, struct strlist *rows, const char *platform,
                    const struct strlist *labels, const char *install_from) {
    strlist_addf(a, rows, "          - platform: %s", workflow_string(a, platform));
    strlist_addf(a, rows, "            runner: %s", runner_for(a, platform, labels));
    add_field(a, rows, "install-from", install_from ? install_from : "");
}

/* A runner's own glibc is too new for most users, so a job builds for an old one unless the project
 * chooses a policy or an image. ROCm's compiler cannot be made to fit. */
static struct error *add_manylinux(struct arena *a, struct workflow *workflow,
                                   const struct matrix_plan *plan, const struct cell_group *job) {
    bool is_chosen = false, is_needed = false, compiles = false;
    for (size_t i = 0; str_eq(platform_system(plan->platform), "linux") && i < job->cells.count;
         i++) {
        const struct planned_cell *cell = job->cells.items[i];
        const char *policy =
            cell->settings.manylinux ? cell->settings.manylinux : plan->root->settings.manylinux;
        struct container_settings container;
        TRY(cell_container_settings(a, plan, cell, &container));
        is_chosen |= policy || container.image || str_eq(cell->vendor, "rocm");
        is_needed |= policy && !str_eq(policy, "none");
        compiles |= cell->sharing != SHARING_PURE;
    }
    bool is_default = compiles && !is_chosen;
    add_field(a, &workflow->groups, "manylinux", is_default ? DEFAULT_MANYLINUX : "");
    if (is_default || is_needed)
        add_switch(a, &workflow->groups, "micromamba");
    return NULL;
}

/* GitHub's runners have neither ROCm nor CANN, and warpwheel fetches neither. */
static struct error *note_missing_sdk(struct arena *a, struct workflow *workflow,
                                      const struct matrix_plan *plan,
                                      const struct cell_group *job) {
    for (size_t i = 0; i < job->cells.count; i++) {
        const struct planned_cell *cell = job->cells.items[i];
        struct container_settings container;
        TRY(cell_container_settings(a, plan, cell, &container));
        if (str_in(cell->vendor, ARGV("rocm", "ascend")) && !container.image &&
            !cell->matrix.before.count)
            workflow->job_without_sdk = str_printf(a, "`%s` on %s", cell->name, plan->platform);
    }
    return NULL;
}

static struct error *add_build_job(struct arena *a, struct workflow *workflow,
                                   const struct matrix_plan *plan,
                                   const struct ci_settings *settings,
                                   const struct cell_group *job) {
    struct ci_settings own;
    struct strlist names = {0};
    TRY(ci_settings_read(a, &job->cells.items[0]->matrix, plan->platform, &own));
    add_row(a, &workflow->groups, plan->platform, &own.runner_labels, settings->install_from);
    add_field(a, &workflow->groups, "group", job->name);
    /* Groups with one toolkit share one entry of the Actions cache. */
    add_field(a, &workflow->groups, "toolkit",
              job->cuda_version ? str_printf(a, "cu%s", job->cuda_version) : job->name);
    for (size_t i = 0; i < job->cells.count; i++)
        strlist_add(a, &names, job->cells.items[i]->name);
    if (workflow->settings.split_by_python)
        add_field(a, &workflow->groups, "cells", strlist_join(a, &names, ","));
    workflow->jobs++;
    if (!own.runner_labels.count)
        TRY(note_missing_sdk(a, workflow, plan, job));
    return add_manylinux(a, workflow, plan, job);
}

/* A cell that is sure to get another's wheel stays with that one. */
static const char *python_of_job(const struct planned_cell *cell) {
    bool is_served = cell->sharing == SHARING_PURE || cell->sharing == SHARING_STABLE_ABI;
    return is_served && cell->leader ? cell->leader->python_tag : cell->python_tag;
}

static struct error *add_python_jobs(struct arena *a, struct workflow *workflow,
                                     const struct matrix_plan *plan,
                                     const struct ci_settings *settings,
                                     const struct cell_group *group) {
    struct map seen = {0};
    for (size_t i = 0; i < group->cells.count; i++) {
        const char *python = python_of_job(group->cells.items[i]);
        struct cell_group job = {python ? str_printf(a, "%s-%s", group->name, python) : group->name,
                                 .cuda_version = group->cuda_version};
        if (!map_add(a, &seen, job.name))
            continue;
        for (size_t k = i; k < group->cells.count; k++)
            if (str_eq(python_of_job(group->cells.items[k]), python))
                *VEC_ADD(a, &job.cells) = group->cells.items[k];
        TRY(add_build_job(a, workflow, plan, settings, &job));
    }
    return NULL;
}

static bool leaves_test_artifacts(const struct matrix_plan *plan) {
    for (size_t i = 0; i < plan->cells.count; i++) {
        const struct test_settings *test = &plan->cells.items[i]->matrix.test;
        if (test->present && (test->extensions.count || test->artifacts.count))
            return true;
    }
    return false;
}

static bool is_sccache(struct arena *a, const char *launcher) {
    return launcher && str_eq(path_stem(a, launcher), "sccache");
}

static bool uses_sccache(struct arena *a, const struct matrix_plan *plan) {
    for (size_t i = 0; i < plan->members.count; i++)
        if (is_sccache(a, plan->members.items[i]->project.settings.launcher))
            return true;
    return is_sccache(a, plan->root->settings.launcher);
}

static bool has_tests(const struct matrix_plan *plan) {
    for (size_t i = 0; i < plan->cells.count; i++)
        if (plan->cells.items[i]->matrix.test.present)
            return true;
    return false;
}

/* The merging job, and the testing one if that has its own runner. */
static void add_last_jobs(struct arena *a, struct workflow *workflow,
                          const struct matrix_plan *plan, const struct ci_settings *settings) {
    struct strlist *tester = &workflow->platforms;
    add_row(a, &workflow->platforms, plan->platform, &settings->runner_labels,
            settings->install_from);
    if (settings->github.test_runner.count && has_tests(plan)) {
        add_switch(a, &workflow->platforms, "no-test");
        tester = &workflow->tests;
        add_row(a, tester, plan->platform, &settings->github.test_runner, settings->install_from);
    }
    if (leaves_test_artifacts(plan))
        add_switch(a, tester, "test-artifacts");
    strlist_add(a, &workflow->merged, plan->platform);
}

/* `check` does not read the project's `repair` table, which each build has been held to. */
static void ignore_excluded(struct arena *a, struct workflow *workflow,
                            const struct matrix_plan *plan) {
    static const enum check_code codes[] = {CODE_LIBRARY_MISSING, CODE_LIBRARY_ELSEWHERE,
                                            CODE_DEPENDENCY_MISSING};
    for (size_t i = 0; i < plan->cells.count; i++) {
        const struct repair_settings *repair = &plan->cells.items[i]->settings.repair;
        for (size_t k = 0; k < ARRAY_LEN(codes); k++)
            if (repair->exclude.count || repair->optional.count || !repair->enabled)
                strlist_add_unique(a, &workflow->ignored, check_codes[codes[k]].name);
    }
}

static struct error *add_platform(struct arena *a, struct workflow *workflow,
                                  const struct matrix_plan *plan) {
    struct ci_settings settings;
    TRY(ci_settings_read(a, plan->root_matrix, plan->platform, &settings));
    if (!runner_for(a, plan->platform, &(struct strlist){0}))
        return error_hint(a, error_usage(a, "no runner is known for `%s`", plan->platform),
                          "list the systems to build for in the matrix table's `platforms`");
    if (workflow->install_from)
        settings.install_from = workflow->install_from;
    workflow->lacks_source |= !settings.install_from;
    workflow->uses_sccache |= uses_sccache(a, plan);
    ignore_excluded(a, workflow, plan);
    if (workflow->settings.sdist && !workflow->sdist.count)
        add_row(a, &workflow->sdist, plan->platform, &settings.runner_labels,
                settings.install_from);
    /* Cells travel as artifacts, so without those one runner builds the whole platform. */
    if (!workflow->settings.upload) {
        struct cell_group all = {"all"};
        for (size_t i = 0; i < plan->cells.count; i++)
            *VEC_ADD(a, &all.cells) = plan->cells.items[i];
        return add_build_job(a, workflow, plan, &settings, &all);
    }
    for (size_t i = 0; i < plan->groups.count; i++)
        TRY((workflow->settings.split_by_python ? add_python_jobs : add_build_job)(
            a, workflow, plan, &settings, &plan->groups.items[i]));
    add_last_jobs(a, workflow, plan, &settings);
    return NULL;
}

/* The settings. */

static struct error *read_ignored(struct arena *a, const struct toml_value *list,
                                  struct strlist *out) {
    struct strlist names = {0};
    for (size_t i = 0; i < CODE_COUNT; i++)
        strlist_add(a, &names, check_codes[i].name);
    for (size_t i = 0; i < toml_item_count(list); i++) {
        const char *code = toml_item(list, i)->text, *nearest = str_nearest(code, &names);
        if (!strlist_has(&names, code)) {
            struct error *err =
                toml_error(a, toml_item(list, i)->place, "`check` has no code `%s`", code);
            return nearest ? error_hint(a, err, "did you mean `%s`?", nearest) : err;
        }
        strlist_add_unique(a, out, code);
    }
    return NULL;
}

static struct error *check_needs_uploads(struct arena *a, const struct matrix_plan *plan,
                                         const struct github_settings *settings) {
    const char *what = settings->publish ? "publish"
                       : settings->sdist ? "build an sdist"
                       : toml_get(plan->root_matrix->github, "test-runners")
                           ? "test on other runners"
                       : settings->split_by_python ? "split by Python"
                                                   : NULL;
    if (settings->upload || !what)
        return NULL;
    return error_hint(a, error_usage(a, "the workflow cannot %s with uploads turned off", what),
                      "files go from one job to another as artifacts");
}

static struct error *settle(struct arena *a, const struct matrix_plan *plan,
                            const struct github_options *options, struct workflow *workflow) {
    struct github_settings *out = &workflow->settings;
    struct ci_settings settings;
    struct strlist names = {0};
    TRY(ci_settings_read(a, plan->root_matrix, plan->platform, &settings));
    if (options->install_from)
        TRY(install_source_check(a, options->install_from));
    workflow->install_from = options->install_from;
    *out = settings.github;
    out->upload = (out->upload || options->publish) && !options->no_upload;
    out->publish = options->publish || (out->publish && !options->no_upload);
    for (size_t i = 0; i < ARRAY_LEN(actions); i++)
        strlist_add(a, &names, actions[i].name);
    TRY(toml_check_keys(a, "github.actions", out->actions, names.items));
    TRY(read_ignored(a, out->ignore, &workflow->ignored));
    return check_needs_uploads(a, plan, out);
}

static void warn_of_futile_jobs(const struct workflow *workflow, const struct matrix_plan *plan) {
    const struct github_settings *settings = &workflow->settings;
    if (settings->publish && !strlist_has(&settings->events, "push"))
        report_warning("nothing will be published, as only a pushed tag does that; add `push` to "
                       "`github.events`");
    if (toml_get(plan->root_matrix->github, "test-runners") && !workflow->tests.count)
        report_warning("no job runs on `test-runners`, as their platforms have no cell with a "
                       "`test`");
    if (workflow->job_without_sdk && !toml_get(plan->root_matrix->github, "before-build"))
        report_warning("GitHub's runners lack the SDK for %s; give it a `container` or `runners` "
                       "under `when`, or install the SDK in `github.before-build`",
                       workflow->job_without_sdk);
}

static void warn_of_gaps(const struct workflow *workflow, const struct matrix_plan *plan) {
    const struct planned_cell *ambient = NULL, *local = NULL;
    const char *path = NULL;
    for (size_t i = plan->cells.count; i-- > 0;) {
        const struct planned_cell *cell = plan->cells.items[i];
        if (!cell->python && cell->sharing != SHARING_PURE)
            ambient = cell;
        if (cell->local_version && *cell->local_version && !cell->merged_with)
            local = cell;
        if (cell->python && strchr(cell->python, '/'))
            path = cell->python;
        if (cell->cuda && strchr(cell->cuda, '/'))
            path = cell->cuda;
    }
    if (workflow->lacks_source)
        report_warning("`install-from` is not set, so the workflow installs warpwheel from the "
                       "repository's variable `WARPWHEEL_INSTALL_FROM`");
    if (path)
        report_warning("`%s` must exist on the runners; a version would be found or fetched", path);
    if (ambient)
        report_warning("`%s` will be built for the runner's bare Python; list versions under "
                       "`python` to have its requirements installed",
                       ambient->name);
    if (local && workflow->settings.publish && !workflow->settings.repository_url)
        report_warning("PyPI refuses local versions such as `+%s`; merge the wheels, or serve "
                       "them with `warpwheel index`",
                       local->local_version);
}

/* The text. */

/* The project's folder as the checkout has it. */
static struct strlist project_words(struct arena *a, const struct matrix_plan *plan) {
    const char *top = repository_top(a, plan->root->dir);
    const char *below = top ? path_below(plan->root->dir, top) : "";
    struct strlist words = {0};
    strlist_add(a, &words, *below ? str_printf(a, "./%s", below) : ".");
    return words;
}

static void set_arguments(struct arena *a, const struct matrix_request *request,
                          const struct matrix_plan *plan, struct map *values) {
    struct strlist build = project_words(a, plan), sdist = project_words(a, plan);
    matrix_request_flags(a, request, &build);
    script_set(a, values, "arguments", bash_words(a, &build));
    /* A version gets an environment with the build requirements, which a backend needs for an sdist
     * too. */
    if (plan->cells.count && plan->cells.items[0]->python)
        STRLIST_ADD(a, &sdist, "--python", plan->cells.items[0]->python);
    script_set(a, values, "sdist-arguments", bash_words(a, &sdist));
}

static void set_actions(struct arena *a, const struct github_settings *settings,
                        struct map *values) {
    for (const struct action *action = actions; action < actions + ARRAY_LEN(actions); action++) {
        const struct toml_value *own = toml_get(settings->actions, action->name);
        script_set(a, values, action->name,
                   own ? own->text : str_printf(a, "%s # %s", action->commit, action->tag));
    }
}

static void set_secrets(struct arena *a, const struct strlist *names, struct map *values) {
    struct strlist given = {0}, declared = {0};
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        strlist_addf(a, &given, "          \"%s\": ${{ secrets.%s }}", name, name);
        /* Every workflow has GitHub's own, and none may declare them. */
        if (!str_starts(str_upper(a, name), "GITHUB_"))
            strlist_addf(a, &declared, "      \"%s\": { required: false }", name);
    }
    script_set(a, values, "secrets", lines_or_null(a, &given));
    script_set(a, values, "declared-secrets", lines_or_null(a, &declared));
}

static const char *check_flags(struct arena *a, const struct workflow *workflow) {
    struct strbuf flags = {0};
    if (workflow->settings.publish)
        strbuf_add(a, &flags, workflow->settings.repository_url ? "--strict " : "--pypi --strict ");
    for (size_t i = 0; i < workflow->ignored.count; i++)
        strbuf_addf(a, &flags, "--ignore %s ", workflow->ignored.items[i]);
    return strbuf_text(&flags);
}

/* By name, because a pattern that matches nothing is no error. */
static void add_download(struct arena *a, const char *name, const char *path, struct map *values,
                         struct strlist *steps) {
    script_set(a, values, "artifact", name);
    script_set(a, values, "path", path);
    strlist_add(a, steps, script_render(a, "github-download.yml", values));
}

static void set_publishing(struct arena *a, const struct workflow *workflow, struct map *values) {
    const struct github_settings *settings = &workflow->settings;
    struct strlist downloads = {0};
    for (size_t i = 0; i < workflow->merged.count; i++) {
        const char *platform = workflow->merged.items[i];
        add_download(a, str_printf(a, "wheels-%s", platform), path_join(a, "wheels", platform),
                     values, &downloads);
    }
    if (settings->sdist)
        add_download(a, "sdist", "dist", values, &downloads);
    script_set_switch(a, values, "publish", settings->publish);
    script_set(a, values, "downloads", lines_or_null(a, &downloads));
    script_set(a, values, "needs",
               str_printf(a, "build, merge%s%s", workflow->tests.count ? ", test" : "",
                          settings->sdist ? ", sdist" : ""));
    script_set(a, values, "environment", workflow_string(a, settings->environment));
    if (settings->repository_url)
        script_set(a, values, "repository-url", workflow_string(a, settings->repository_url));
}

static bool some_row_has(struct arena *a, const struct strlist *rows, const char *key) {
    return strstr(strlist_join(a, rows, "\n"), str_printf(a, "\n            %s:", key)) != NULL;
}

/* The steps that merge and test, for the job with these rows. */
static const char *gathering_steps(struct arena *a, const struct workflow *workflow,
                                   const struct strlist *rows, struct map *values) {
    bool may_skip = some_row_has(a, rows, "no-test");
    script_set_switch(a, values, "tests-may-be-elsewhere", may_skip);
    script_set_switch(a, values, "test-artifacts", some_row_has(a, rows, "test-artifacts"));
    set_own_steps(a, &workflow->settings, may_skip ? "!matrix.no-test" : NULL, values);
    return script_render(a, "github-gather.yml", values);
}

static const char *render(struct arena *a, const struct workflow *workflow, struct map *values) {
    const struct github_settings *settings = &workflow->settings;
    bool is_split = settings->split_by_python;
    for (const char *const *event = github_events; *event; event++)
        script_set_switch(a, values, *event, strlist_has(&settings->events, *event));
    script_set_switch(a, values, "upload", settings->upload);
    script_set_switch(a, values, "sccache", workflow->uses_sccache);
    script_set_switch(a, values, "micromamba", some_row_has(a, &workflow->groups, "micromamba"));
    script_set_switch(a, values, "install-from", !workflow->lacks_source);
    script_set(a, values, "groups", lines_or_null(a, &workflow->groups));
    script_set(a, values, "platforms", lines_or_null(a, &workflow->platforms));
    script_set(a, values, "tests", lines_or_null(a, &workflow->tests));
    script_set(a, values, "sdist", lines_or_null(a, &workflow->sdist));
    script_set(a, values, "selection",
               is_split ? "CELLS: ${{ matrix.cells }}" : "GROUP: ${{ matrix.group }}");
    script_set(a, values, "selection-flag", is_split ? "--only \"$CELLS\"" : "--group \"$GROUP\"");
    script_set(a, values, "check-flags", check_flags(a, workflow));
    if (settings->branches.count)
        script_set(a, values, "branches", workflow_list(a, &settings->branches));
    set_actions(a, settings, values);
    set_secrets(a, &settings->secrets, values);
    set_publishing(a, workflow, values);
    script_set(a, values, "setup", script_render(a, "github-setup.yml", values));
    script_set(a, values, "logs", script_render(a, "github-logs.yml", values));
    script_set(a, values, "merge-steps",
               gathering_steps(a, workflow, &workflow->platforms, values));
    script_set(a, values, "test-steps", gathering_steps(a, workflow, &workflow->tests, values));
    return script_render(a, "github.yml", values);
}

struct error *ci_github_workflow(struct arena *a, const struct matrix_request *request,
                                 const struct matrix_plans *plans,
                                 const struct github_options *options, const char **out) {
    const struct matrix_plan *first = &plans->items[0];
    struct workflow workflow = {0};
    struct map values = {0};
    TRY(settle(a, first, options, &workflow));
    for (size_t i = 0; i < plans->count; i++)
        if (plans->items[i].cells.count)
            TRY(add_platform(a, &workflow, &plans->items[i]));
    if (!workflow.jobs)
        return error_hint(a, error_usage(a, "the matrix has no cell"),
                          "`warpwheel plan` says why cells are left out");
    if (workflow.jobs > MOST_JOBS)
        return error_hint(a,
                          error_usage(a, "the matrix has %zu groups, and Actions runs at most %d",
                                      workflow.jobs, MOST_JOBS),
                          "write one workflow for each `--platform`");
    if (request->build.launcher)
        workflow.uses_sccache = is_sccache(a, request->build.launcher);
    warn_of_gaps(&workflow, first);
    warn_of_futile_jobs(&workflow, first);
    set_arguments(a, request, first, &values);
    *out = render(a, &workflow, &values);
    return NULL;
}
