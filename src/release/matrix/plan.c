#include "release/matrix/planning.h"

#include "base/outcome.h"
#include "base/path.h"
#include "project/matrix_settings.h"

static bool is_list(struct arena *a, const char *flag) {
    return flag && axis_flag_values(a, flag).count > 1;
}

bool matrix_flags_ask(struct arena *a, const struct matrix_request *request) {
    const struct build_request *build = &request->build;
    return request->merge || request->only.count || request->groups.count || request->platform ||
           request->cells_to || request->cells_from || is_list(a, build->python) ||
           is_list(a, build->cuda) || is_list(a, build->torch);
}

enum matrix_table matrix_table_in(struct arena *a, const char *dir) {
    struct toml_value *document = NULL;
    /* A fault of the file is reported when the project is loaded. */
    if (failed(toml_read_file(a, path_join(a, dir, "pyproject.toml"), &document)))
        return TABLE_NONE;
    if (toml_find(document, "tool.warpwheel.workspace"))
        return TABLE_WORKSPACE;
    return toml_find(document, "tool.warpwheel.matrix") ? TABLE_MATRIX : TABLE_NONE;
}

static struct error *check_merge_flag(struct arena *a, const struct matrix_plan *plan) {
    for (size_t i = 0; i < plan->cells.count; i++)
        if (plan->cells.items[i]->cuda || plan->cells.items[i]->reach == REACH_PURE)
            return NULL;
    return error_hint(a, error_usage(a, "`--merge` needs the CUDA versions to build for"),
                      "add `--cuda 12,13`, or `cuda` to `[tool.warpwheel.matrix]`");
}

/* Every command reports a fault in these keys, not only the one that would use them. */
static struct error *check_hosts(struct arena *a, const struct matrix_plan *plan) {
    for (size_t i = 0; i < plan->members.count; i++)
        TRY(ci_settings_read(a, &plan->members.items[i]->matrix, plan->platform,
                             &(struct ci_settings){0}));
    for (size_t i = 0; i < plan->cells.count; i++)
        TRY(cell_container_settings(a, plan, plan->cells.items[i],
                                    &(struct container_settings){0}));
    return NULL;
}

static struct error *plan_cells(struct arena *a, const struct matrix_request *request,
                                const char *platform, struct matrix_plan *plan) {
    plan->platform = platform;
    if (!str_eq(platform, platform_of_this_machine(a)))
        TRY(axis_value_check(a, AXIS_PLATFORM, &plan->platform));
    for (size_t i = 0; i < plan->members.count; i++) {
        struct member *member = plan->members.items[i];
        member->metadata_may_follow_gpu = member_metadata_may_follow_gpu(a, member);
        TRY(member_expand(a, request, member, plan));
    }
    if (request->merge && plan->cells.count)
        TRY(check_merge_flag(a, plan));
    TRY(check_hosts(a, plan));
    return cells_relate(a, request, plan);
}

struct error *matrix_plan_make(struct arena *a, const struct matrix_request *request,
                               struct matrix_plan *out) {
    *out = (struct matrix_plan){0};
    TRY(members_load(a, request->build.source, out));
    return plan_cells(a, request,
                      request->platform ? request->platform : platform_of_this_machine(a), out);
}

struct error *matrix_plan_platforms(struct arena *a, const struct matrix_request *request,
                                    struct matrix_plans *out) {
    struct matrix_plan loaded = {0};
    struct strlist platforms = {0};
    TRY(members_load(a, request->build.source, &loaded));
    for (size_t i = 0; !request->platform && i < loaded.members.count; i++) {
        const struct strlist *listed = &loaded.members.items[i]->matrix.axes[AXIS_PLATFORM].values;
        for (size_t j = 0; j < listed->count; j++)
            strlist_add_unique(a, &platforms, listed->items[j]);
    }
    if (!platforms.count)
        strlist_add(a, &platforms,
                    request->platform ? request->platform : platform_of_this_machine(a));
    for (size_t i = 0; i < platforms.count; i++) {
        struct matrix_plan *plan = VEC_ADD(a, out);
        *plan = loaded;
        TRY(plan_cells(a, request, platforms.items[i], plan));
    }
    return NULL;
}

void matrix_request_flags(struct arena *a, const struct matrix_request *request,
                          struct strlist *argv) {
    request_flags(a, &request->build, argv);
    if (request->merge)
        strlist_add(a, argv, "--merge");
}
