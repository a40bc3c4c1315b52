#include "release/ci/ci.h"

#include "base/path.h"
#include "base/report.h"
#include "project/checkout.h"
#include "project/matrix_settings.h"
#include "release/ci/script.h"

#include <string.h>

/* Actions refuses a larger matrix. */
enum { MOST_JOBS = 256 };

/* Named releases, since `-latest` moves to compilers that older toolkits refuse: nvcc needs Visual
 * Studio 2022, which only `windows-2022` has. */
static const struct {
    const char *platform, *label;
} hosted_runners[] = {
    {"linux-64", "ubuntu-24.04"},
    {"linux-aarch64", "ubuntu-24.04-arm"},
    {"win-64", "windows-2022"},
};

/* The parts of the workflow that have lines for each platform. */
struct workflow {
    struct github_settings settings;
    struct strlist groups, platforms, downloads;
    size_t jobs;
    bool lacks_source, uses_sccache, has_test_artifacts;
};

static const char *runner_for(struct arena *a, const char *platform,
                              const struct ci_settings *settings) {
    if (settings->runner_labels.count > 1)
        return workflow_list(a, &settings->runner_labels);
    if (settings->runner_labels.count)
        return workflow_string(a, settings->runner_labels.items[0]);
    for (size_t i = 0; i < ARRAY_LEN(hosted_runners); i++)
        if (str_eq(platform, hosted_runners[i].platform))
            return workflow_string(a, hosted_runners[i].label);
    return NULL;
}

static void add_field(struct arena *a, struct strlist *rows, const char *key, const char *text) {
    strlist_addf(a, rows, "            %s: %s", key, workflow_string(a, text));
}

static void add_row(struct arena *a, struct strlist *rows, const char *platform,
                    const struct ci_settings *settings) {
    strlist_addf(a, rows, "          - platform: %s", workflow_string(a, platform));
    strlist_addf(a, rows, "            runner: %s", runner_for(a, platform, settings));
    add_field(a, rows, "install-from", settings->install_from ? settings->install_from : "");
}

static void add_group(struct arena *a, struct workflow *workflow, const char *platform,
                      const struct ci_settings *settings, const struct cell_group *group) {
    add_row(a, &workflow->groups, platform, settings);
    add_field(a, &workflow->groups, "group", group->name);
    /* Groups with one toolkit share one entry of the Actions cache. */
    add_field(a, &workflow->groups, "toolkit",
              group->cuda_version ? str_printf(a, "cu%s", group->cuda_version) : group->name);
    workflow->jobs++;
}

static bool leaves_test_artifacts(const struct matrix_plan *plan) {
    for (size_t i = 0; i < plan->cells.count; i++) {
        const struct test_settings *test = &plan->cells.items[i]->member->matrix.test;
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

static void add_merge(struct arena *a, struct workflow *workflow, const struct matrix_plan *plan,
                      const struct ci_settings *settings) {
    add_row(a, &workflow->platforms, plan->platform, settings);
    if (leaves_test_artifacts(plan)) {
        strlist_add(a, &workflow->platforms, "            test-artifacts: true");
        workflow->has_test_artifacts = true;
    }
    /* By name, because a pattern that matches nothing is no error. */
    strlist_addf(a, &workflow->downloads,
                 "      - uses: actions/download-artifact@v8\n"
                 "        with:\n"
                 "          name: wheels-%s\n"
                 "          path: wheels/%s",
                 plan->platform, plan->platform);
}

static struct error *add_platform(struct arena *a, struct workflow *workflow,
                                  const struct matrix_plan *plan, const char *install_from) {
    struct ci_settings settings;
    TRY(ci_settings_read(a, plan->root_matrix, plan->platform, &settings));
    if (!runner_for(a, plan->platform, &settings))
        return error_hint(a, error_usage(a, "no runner is known for `%s`", plan->platform),
                          "list the systems to build for in the matrix table's `platforms`");
    if (install_from)
        settings.install_from = install_from;
    workflow->lacks_source |= !settings.install_from;
    workflow->uses_sccache |= uses_sccache(a, plan);
    /* Cells travel as artifacts, so without those one runner builds the whole platform. */
    if (!workflow->settings.upload) {
        add_group(a, workflow, plan->platform, &settings, &(struct cell_group){.name = "all"});
        return NULL;
    }
    for (size_t i = 0; i < plan->groups.count; i++)
        add_group(a, workflow, plan->platform, &settings, &plan->groups.items[i]);
    add_merge(a, workflow, plan, &settings);
    return NULL;
}

static struct error *settle(struct arena *a, const struct matrix_plan *plan,
                            const struct github_options *options, struct github_settings *out) {
    struct ci_settings settings;
    TRY(ci_settings_read(a, plan->root_matrix, plan->platform, &settings));
    if (options->install_from)
        TRY(install_source_check(a, options->install_from));
    *out = settings.github;
    out->upload = (out->upload || options->publish) && !options->no_upload;
    out->publish = options->publish || (out->publish && !options->no_upload);
    if (out->publish && !out->upload)
        return error_hint(a, error_usage(a, "the workflow cannot publish with uploads turned off"),
                          "the wheels reach the publishing job as artifacts");
    return NULL;
}

static void warn_of_gaps(const struct workflow *workflow, const struct matrix_plan *plan) {
    const struct planned_cell *ambient = NULL, *local = NULL;
    const char *path = NULL;
    for (size_t i = plan->cells.count; i-- > 0;) {
        const struct planned_cell *cell = plan->cells.items[i];
        if (!cell->python && cell->reach != REACH_PURE)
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

/* The project's folder as the checkout has it, and the flags that shape the matrix. */
static const char *build_arguments(struct arena *a, const struct matrix_request *request,
                                   const char *project_dir) {
    const char *top = repository_top(a, project_dir);
    const char *below = top ? path_below(project_dir, top) : "";
    struct strlist words = {0};
    strlist_add(a, &words, *below ? str_printf(a, "./%s", below) : ".");
    matrix_request_flags(a, request, &words);
    return bash_words(a, &words);
}

static const char *secret_lines(struct arena *a, const struct strlist *names) {
    struct strlist lines = {0};
    for (size_t i = 0; i < names->count; i++)
        strlist_addf(a, &lines, "          \"%s\": ${{ secrets.%s }}", names->items[i],
                     names->items[i]);
    return lines.count ? strlist_join(a, &lines, "\n") : NULL;
}

static const char *render(struct arena *a, const struct workflow *workflow, const char *arguments) {
    const struct github_settings *settings = &workflow->settings;
    struct map values = {0};
    script_set_switch(a, &values, "upload", settings->upload);
    script_set_switch(a, &values, "publish", settings->publish);
    script_set_switch(a, &values, "sccache", workflow->uses_sccache);
    script_set_switch(a, &values, "install-from", !workflow->lacks_source);
    script_set_switch(a, &values, "test-artifacts", workflow->has_test_artifacts);
    script_set(a, &values, "arguments", arguments);
    script_set(a, &values, "groups", strlist_join(a, &workflow->groups, "\n"));
    script_set(a, &values, "platforms", strlist_join(a, &workflow->platforms, "\n"));
    script_set(a, &values, "downloads", strlist_join(a, &workflow->downloads, "\n"));
    script_set(a, &values, "secrets", secret_lines(a, &settings->secrets));
    script_set(a, &values, "environment", workflow_string(a, settings->environment));
    script_set(a, &values, "check-flags",
               settings->publish && !settings->repository_url ? "--pypi " : "");
    if (settings->branches.count)
        script_set(a, &values, "branches", workflow_list(a, &settings->branches));
    if (settings->repository_url)
        script_set(a, &values, "repository-url", workflow_string(a, settings->repository_url));
    script_set(a, &values, "setup", script_render(a, "github-setup.yml", &values));
    script_set(a, &values, "logs", script_render(a, "github-logs.yml", &values));
    return script_render(a, "github.yml", &values);
}

struct error *ci_github_workflow(struct arena *a, const struct matrix_request *request,
                                 const struct matrix_plans *plans,
                                 const struct github_options *options, const char **out) {
    const struct matrix_plan *first = &plans->items[0];
    struct workflow workflow = {0};
    TRY(settle(a, first, options, &workflow.settings));
    for (size_t i = 0; i < plans->count; i++)
        if (plans->items[i].cells.count)
            TRY(add_platform(a, &workflow, &plans->items[i], options->install_from));
    if (!workflow.jobs)
        return error_usage(a, "the matrix has no cell");
    if (workflow.jobs > MOST_JOBS)
        return error_hint(a,
                          error_usage(a, "the matrix has %zu groups, and Actions runs at most %d",
                                      workflow.jobs, MOST_JOBS),
                          "write one workflow for each `--platform`");
    if (request->build.launcher)
        workflow.uses_sccache = is_sccache(a, request->build.launcher);
    warn_of_gaps(&workflow, first);
    *out = render(a, &workflow, build_arguments(a, request, first->root->dir));
    return NULL;
}
