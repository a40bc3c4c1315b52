#include "base/report.h"
#include "cli/actions.h"
#include "cli/build_options.h"
#include "cli/matrix_view.h"
#include "cli/output.h"
#include "driver/build.h"
#include "driver/cell.h"

#include <stdio.h>

struct build_options {
    struct matrix_request matrix;
    bool inplace, json;
};

static const struct option_spec options[] = {
    {"out-dir", 'o', OPTION_TEXT, MATRIX(build.out_dir), "DIR", "Where to write (default: dist)"},
    MATRIX_OPTION_ROWS,
    {"sdist", 0, OPTION_FLAG, MATRIX(build.sdist), NULL, "Write an sdist instead of a wheel"},
    {"inplace", 0, OPTION_FLAG, offsetof(struct build_options, inplace), NULL,
     "Put the binaries beside the Python sources"},
    BUILD_FOLDER(SETTING_ROW) /* which `plan` does not take */
    {"only", 0, OPTION_LIST, MATRIX(only), "CELL", "Build only this cell, member or pattern"},
    {"group", 0, OPTION_LIST, MATRIX(groups), "NAME", "Build only this group of cells"},
    {"cells-to", 0, OPTION_TEXT, MATRIX(cells_to), "DIR",
     "Leave each cell's wheel here, unmerged and untested"},
    {"cells-from", 0, OPTION_TEXT, MATRIX(cells_from), "DIR",
     "Merge, check and test such wheels instead of building"},
    {"platform", 0, OPTION_TEXT, MATRIX(platform), "linux-64|linux-aarch64|win-64",
     "The platform that those wheels are for"},
    {"json", 0, OPTION_FLAG, offsetof(struct build_options, json), NULL,
     "Print the result as JSON"},
    {0},
};

static struct error *check_flags(struct arena *a, const struct build_options *given) {
    const struct matrix_request *matrix = &given->matrix;
    const struct build_request *request = &matrix->build;
    if (given->inplace && (request->sdist || request->out_dir))
        return error_usage(a, "`--inplace` writes no archive, so it cannot go with `%s`",
                           request->sdist ? "--sdist" : "--out-dir");
    if ((given->inplace || request->sdist) && matrix_flags_ask(a, matrix))
        return error_usage(a, "lists of versions and the flags of a matrix cannot go with `%s`",
                           given->inplace ? "--inplace" : "--sdist");
    if (matrix->cells_to && (matrix->cells_from || request->out_dir))
        return error_usage(a, "`--cells-to` cannot go with `%s`",
                           matrix->cells_from ? "--cells-from" : "--out-dir");
    return NULL;
}

static struct error *build_one(struct arena *a, struct build_request *request,
                               const struct build_source *source, bool json) {
    struct build_result result = {0};
    actions_set_source_dir(source->dir);
    TRY(build_from(a, request, source, &result));
    if (json)
        output_json(json_pack("{s:o, s:o, s:s?, s:s?, s:s?, s:s?}",
                              request->sdist ? "sdist" : "wheel", json_from_text(a, result.path),
                              "build_dir", json_from_text(a, result.build_dir), "python",
                              result.python, "torch", result.torch, "cuda", result.cuda, "arch",
                              result.arch));
    else if (result.path)
        puts(result.path);
    return NULL;
}

static struct error *build_member_sdists(struct arena *a, const struct matrix_request *request,
                                         const struct build_source *source, bool json) {
    struct matrix_plan plan = {0};
    struct strlist paths = {0};
    TRY(members_load(a, source->dir, &plan));
    for (size_t i = 0; i < plan.members.count; i++) {
        struct build_request own = request->build;
        struct build_source member = {plan.members.items[i]->project.dir, source->out_dir};
        struct build_result result = {0};
        TRY(build_from(a, &own, &member, &result));
        strlist_add(a, &paths, result.path);
    }
    if (json)
        output_json(json_pack("{s:o}", "sdists", json_from_list(a, &paths)));
    else
        puts(strlist_join(a, &paths, "\n"));
    return NULL;
}

static struct error *build_matrix(struct arena *a, struct matrix_request *request,
                                  const struct build_source *source, bool json) {
    struct matrix_plan plan;
    struct matrix_results results = {0};
    request->build.source = source->dir;
    request->build.out_dir = source->out_dir;
    /* The logs must outlast the folder that an sdist is unpacked to. */
    if (source->archive && !request->build.build_dir && !os_env("WARPWHEEL_BUILD_DIR"))
        request->build.build_dir = builds_root_in_cache(a, source->archive);
    TRY(matrix_plan_make(a, request, &plan));
    TRY(matrix_run(a, request, &plan, &results));
    if (results.failures || !output_is_quiet())
        report_output(actions_plain(a, matrix_results_text(a, &results)));
    matrix_results_to_actions(a, &plan, &results);
    if (json)
        output_json(matrix_results_json(a, &results));
    else if (results.wheels.count)
        puts(strlist_join(a, &results.wheels, "\n"));
    if (!results.failures)
        return NULL;
    return error_hint(
        a, error_new(a, "%zu of %zu steps did not succeed", results.failures, results.count),
        "run the same command again to do only what is missing");
}

static struct error *build_source(struct arena *a, const struct build_options *given,
                                  struct matrix_request *request,
                                  const struct build_source *source) {
    enum matrix_table table = matrix_table_in(a, source->dir);
    if (table == TABLE_WORKSPACE && given->inplace)
        return error_hint(a, error_usage(a, "`--inplace` builds one project, not a workspace"),
                          "name a member's folder");
    if (table == TABLE_WORKSPACE && request->build.sdist)
        return build_member_sdists(a, request, source, given->json);
    if (given->inplace || request->build.sdist ||
        (table == TABLE_NONE && !matrix_flags_ask(a, request)))
        return build_one(a, &request->build, source, given->json);
    return build_matrix(a, request, source, given->json);
}

static struct error *run(struct arena *a, struct invocation *call) {
    const struct build_options *given = call->options;
    struct matrix_request request = given->matrix;
    struct build_source source = {0};
    request.build.source = call->operands.count ? call->operands.items[0] : ".";
    request.build.goal = given->inplace ? GOAL_INPLACE : GOAL_RELEASE;
    TRY(check_flags(a, given));
    struct error *err = build_source_open(a, &request.build, &source);
    if (!err)
        err = build_source(a, given, &request, &source);
    build_source_close(&source);
    return err;
}

const struct command command_build = {
    .name = "build",
    .operands = "[DIR|SDIST]",
    .summary = "Build a wheel, or a matrix of them, from a project or an sdist",
    .options = options,
    .options_size = sizeof(struct build_options),
    .max_operands = 1,
    .run = run,
};
