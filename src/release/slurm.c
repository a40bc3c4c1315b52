#include "release/ci.h"

#include "base/dirs.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "release/script.h"

#include <inttypes.h>

static struct strlist requests_for(struct arena *a, const struct build_request *build,
                                   const struct slurm_settings *slurm) {
    struct strlist words = {0};
    STRLIST_ADD(a, &words, "--nodes=1", "--ntasks=1");
    strlist_addf(a, &words, "--cpus-per-task=%u", build->jobs ? build->jobs : slurm->cpus);
    /* Rounded up, since 0 asks for all that a node has. */
    strlist_addf(a, &words, "--mem=%" PRIu64 "M",
                 (((build->memory ? build->memory : slurm->memory) - 1) >> 20) + 1);
    slurm_settings_add_options(a, slurm, &words);
    return words;
}

static void set_path(struct arena *a, struct map *values, const char *name, const char *path) {
    script_set(a, values, name, bash_word(a, fs_absolute(a, path)));
}

static void set_folders(struct arena *a, const struct matrix_plan *plan,
                        const struct slurm_settings *slurm, struct map *values) {
    const char *project = plan->root->dir;
    const char *shared = slurm->shared_dir ? path_join(a, project, slurm->shared_dir) : NULL;
    const char *builds = os_env("WARPWHEEL_BUILD_DIR");
    builds = builds ? builds : path_join(a, project, "build/warpwheel");
    set_path(a, values, "program", os_own_path(a));
    set_path(a, values, "project", project);
    set_path(a, values, "out-dir", path_join(a, project, "dist"));
    set_path(a, values, "work-dir", str_printf(a, "%s/slurm-%s", builds, plan->platform));
    set_path(a, values, "cache-dir", shared ? path_join(a, shared, "cache") : dirs_cache(a));
    set_path(a, values, "home-dir", shared ? path_join(a, shared, "home") : dirs_home(a));
}

static const char *group_lines(struct arena *a, const struct matrix_plan *plan) {
    struct strlist lines = {0};
    for (size_t i = 0; i < plan->groups.count; i++) {
        const struct cell_group *group = &plan->groups.items[i];
        strlist_addf(a, &lines, "    %s # build-%zu.log: %zu cell%s", bash_word(a, group->name), i,
                     group->cells.count, str_plural(group->cells.count));
    }
    return strlist_join(a, &lines, "\n");
}

static const struct matrix_plan *plan_for_cluster(struct arena *a,
                                                  const struct matrix_plans *plans) {
    const struct matrix_plan *plan = &plans->items[0];
    for (size_t i = 0; i < plans->count; i++)
        if (str_eq(plans->items[i].platform, platform_of_this_machine(a)))
            plan = &plans->items[i];
    if (plans->count > 1)
        report_note("the script builds for %s; `--platform` chooses another", plan->platform);
    return plan;
}

struct error *ci_slurm_script(struct arena *a, const struct matrix_request *request,
                              const struct matrix_plans *plans, const char **out) {
    const struct matrix_plan *plan = plan_for_cluster(a, plans);
    struct ci_settings settings;
    TRY(ci_settings_read(a, plan->root_matrix, plan->platform, &settings));
    if (!str_starts(plan->platform, "linux"))
        return error_hint(a, error_usage(a, "Slurm cannot build for `%s`", plan->platform),
                          "choose a Linux platform with `--platform`");
    if (!plan->groups.count)
        return error_hint(a, error_usage(a, "the matrix has no cell for `%s`", plan->platform),
                          "`warpwheel plan` says why cells are left out");

    struct map values = {0};
    struct strlist flags = {0}, requests = requests_for(a, &request->build, &settings.slurm);
    STRLIST_ADD(a, &flags, "--platform", plan->platform);
    matrix_request_flags(a, request, &flags);
    const char *name = plan->root->metadata.name;
    set_folders(a, plan, &settings.slurm, &values);
    script_set(a, &values, "name", bash_word(a, name ? name : path_base(plan->root->dir)));
    script_set(a, &values, "flags", bash_words(a, &flags));
    script_set(a, &values, "groups", group_lines(a, plan));
    script_set(a, &values, "requests", bash_words(a, &requests));
    script_set(a, &values, "merge-requests", bash_words(a, &settings.slurm.merge_options));
    *out = script_render(a, "slurm.sh", &values);
    return NULL;
}
