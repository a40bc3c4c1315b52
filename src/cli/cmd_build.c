/* The commands that build a project or plan its build. */
#include "base/fs.h"
#include "base/report.h"
#include "cli/actions.h"
#include "cli/command.h"
#include "cli/matrix_view.h"
#include "cli/output.h"
#include "driver/build.h"
#include "driver/cell.h"
#include "release/ci.h"
#include "release/matrix/plan.h"
#include "release/matrix/worker.h"
#include "wheel/inspect/resources.h"

#include <stdio.h>
#include <string.h>

/* A command's struct of options must start with a `struct matrix_request`. */
#define MATRIX(field) offsetof(struct matrix_request, field)

#define SETTING_ROW(field, key, letter, type, value_name, help, ...) \
    {key, letter, OPTION_##type, MATRIX(build.field), value_name, help},
#define SWITCH_ROW(field, key, variable, help) \
    SETTING_ROW(field, key, 0, FLAG, NULL, help, variable)

// clang-format off
#define MATRIX_OPTION_ROWS \
    {"python", 0, OPTION_TEXT, MATRIX(build.python), "EXE|VERSION,...", \
     "The interpreters to build for"}, \
    BUILD_SETTINGS(SETTING_ROW) BUILD_LIMITS(SETTING_ROW) COMPILE_SWITCHES(SWITCH_ROW) \
    {"merge", 0, OPTION_FLAG, MATRIX(merge), NULL, "Make one wheel for all the CUDA majors"}, \
    {"config-settings", 'C', OPTION_LIST, MATRIX(build.config_settings), "KEY=VALUE", \
     "Set a key or an option of the project"}
// clang-format on

/* `build`. */

struct build_options {
    struct matrix_request matrix;
    bool inplace, json;
};

static const struct option_spec build_specs[] = {
    {"out-dir", 'o', OPTION_TEXT, MATRIX(build.out_dir), "DIR", "Where to write (default: dist)"},
    MATRIX_OPTION_ROWS,
    {"sdist", 0, OPTION_FLAG, MATRIX(build.sdist), NULL, "Write an sdist instead of a wheel"},
    {"inplace", 0, OPTION_FLAG, offsetof(struct build_options, inplace), NULL,
     "Put the binaries beside the Python sources"},
    BUILD_FOLDER(SETTING_ROW) /* which `plan` does not take */
    {"only", 0, OPTION_LIST, MATRIX(only), "CELL",
     "Build only these cells or members; `*` matches any text"},
    {"group", 0, OPTION_LIST, MATRIX(groups), "NAME", "Build only this group of cells"},
    {"no-test", 0, OPTION_FLAG, MATRIX(no_test), NULL, "Do not run the matrix's `test`"},
    {"cells-to", 0, OPTION_TEXT, MATRIX(cells_to), "DIR",
     "Leave each cell's wheel here, unmerged and untested"},
    {"cells-from", 0, OPTION_TEXT, MATRIX(cells_from), "DIR",
     "Merge, check and test what --cells-to left"},
    {"platform", 0, OPTION_TEXT, MATRIX(platform), "linux-64|linux-aarch64|win-64|osx-arm64|osx-64",
     "The platform of the wheels in --cells-from"},
    {"json", 0, OPTION_FLAG, offsetof(struct build_options, json), NULL, "Print JSON"},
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
        output_json(json_pack("{s:o, s:o, s:o, s:s?, s:s?, s:s?, s:s?}",
                              request->sdist ? "sdist" : "wheel", json_from_text(a, result.path),
                              "build_dir", json_from_text(a, result.build_dir), "record",
                              json_from_text(a, result.record), "python", result.python, "torch",
                              result.torch, "cuda", result.cuda, "arch", result.arch));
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
    if (request->build.resource_usage)
        TRY(resources_report(a, &results.wheels));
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

static struct error *run_build(struct arena *a, struct invocation *call) {
    const struct build_options *given = call->options;
    struct matrix_request request = given->matrix;
    struct build_source source = {0};
    request.build.source = call->operands.count ? call->operands.items[0] : ".";
    request.build.goal = given->inplace ? GOAL_INPLACE : GOAL_RELEASE;
    TRY(check_flags(a, given));
    /* A setting's path starts at the project, and a flag's here. */
    if (request.build.build_constraints && !str_eq(request.build.build_constraints, "none"))
        request.build.build_constraints = fs_absolute(a, request.build.build_constraints);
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
    .notes = "The JSON has `wheel` or `sdist`, `build_dir`, `record`, `python`, `torch`, `cuda`\n"
             "and `arch`. A matrix's has `version`, `wheels` and `steps` (`step`, `cell`,\n"
             "`result`, `wheel`, `size`, `seconds`, `log`, `reason`, `artifacts`).",
    .options = build_specs,
    .options_size = sizeof(struct build_options),
    .max_operands = 1,
    .run = run_build,
};

/* `plan`. */

struct plan_options {
    struct matrix_request matrix;
    const char *format, *check;
    bool json;
    struct github_options github;
};

#define PLAN(field) offsetof(struct plan_options, field)

static const struct option_spec plan_specs[] = {
    {"format", 0, OPTION_TEXT, PLAN(format), "text|json|github|slurm",
     "What to print (default: text)"},
    {"json", 0, OPTION_FLAG, PLAN(json), NULL, "The same as --format json"},
    {"platform", 0, OPTION_TEXT, MATRIX(platform), "linux-64|linux-aarch64|win-64|osx-arm64|osx-64",
     "Plan for this platform alone"},
    {"check", 0, OPTION_TEXT, PLAN(check), "FILE",
     "Fail if this workflow or script is out of date"},
    {"install-from", 0, OPTION_TEXT, PLAN(github.install_from), "SOURCE",
     "Where the GitHub workflow gets warpwheel"},
    {"publish", 0, OPTION_FLAG, PLAN(github.publish), NULL,
     "Make the workflow publish when a tag is pushed"},
    {"no-upload", 0, OPTION_FLAG, PLAN(github.no_upload), NULL,
     "Make the workflow store no artifacts"},
    MATRIX_OPTION_ROWS,
    {0},
};

static struct error *print_text(struct arena *a, const struct plan_options *given,
                                const struct matrix_plans *plans) {
    (void)given;
    for (size_t i = 0; i < plans->count; i++)
        printf("%s%s", i ? "\n" : "", matrix_plan_text(a, &plans->items[i]));
    return NULL;
}

static struct error *print_json(struct arena *a, const struct plan_options *given,
                                const struct matrix_plans *plans) {
    output_json(matrix_plans_json(a, &given->matrix, plans));
    return NULL;
}

static struct error *compare_script(struct arena *a, const char *path, const char *text) {
    char *stored = NULL;
    size_t size = 0;
    TRY(fs_read(a, path, &stored, &size));
    if (strlen(stored) != size)
        return error_hint(a, error_new(a, "`%s` is not text in UTF-8", path),
                          "Windows PowerShell's `>` writes UTF-16; use another shell's");
    /* git on Windows checks a file out with CRLF. */
    struct strlist have = str_lines(a, str_trim(a, str_after_bom(stored))),
                   want = str_lines(a, text);
    size_t line = 0;
    while (line < have.count && line < want.count && str_eq(have.items[line], want.items[line]))
        line++;
    if (line == have.count && line == want.count) {
        report_status("Checked", "%s, which is up to date", path);
        return NULL;
    }
    struct error *err = error_new(a, "`%s` is out of date, from line %zu on:\n-%s\n+%s", path,
                                  line + 1, line < have.count ? have.items[line] : "",
                                  line < want.count ? want.items[line] : "");
    bool is_action = line < have.count && strstr(have.items[line], " uses: ");
    return error_hint(a, err,
                      "%srun this command with `>` in place of `--check`, and commit the file",
                      is_action ? "to keep another commit of an action, as after Dependabot, name "
                                  "it in `github.actions`; then "
                                : "");
}

static struct error *print_script(struct arena *a, const struct plan_options *given,
                                  const char *text) {
    if (given->check)
        return compare_script(a, given->check, text);
    puts(text);
    return NULL;
}

static struct error *print_github(struct arena *a, const struct plan_options *given,
                                  const struct matrix_plans *plans) {
    const char *text = NULL;
    TRY(ci_github_workflow(a, &given->matrix, plans, &given->github, &text));
    return print_script(a, given, text);
}

static struct error *print_slurm(struct arena *a, const struct plan_options *given,
                                 const struct matrix_plans *plans) {
    const char *text = NULL;
    TRY(ci_slurm_script(a, &given->matrix, plans, &text));
    return print_script(a, given, text);
}

static const struct format {
    const char *name;
    struct error *(*print)(struct arena *a, const struct plan_options *given,
                           const struct matrix_plans *plans);
    bool is_script; /* runs later, when the folder that an sdist is unpacked to is gone */
} formats[] = {
    {"text", print_text},
    {"json", print_json},
    {"github", print_github, true},
    {"slurm", print_slurm, true},
};

static struct error *find_format(struct arena *a, const struct plan_options *given,
                                 const struct format **out) {
    const char *name = given->format ? given->format : given->json ? "json" : "text";
    struct strlist names = {0};
    if (given->json && !str_eq(name, "json"))
        return error_usage(a, "`--json` cannot go with `--format %s`", name);
    if (given->check && !str_eq(name, "github") && !str_eq(name, "slurm"))
        return error_usage(a, "`--check` goes with `--format github` or `--format slurm`");
    const struct github_options *github = &given->github;
    if ((github->install_from || github->publish || github->no_upload) && !str_eq(name, "github"))
        return error_usage(a, "`%s` goes with `--format github`",
                           github->publish     ? "--publish"
                           : github->no_upload ? "--no-upload"
                                               : "--install-from");
    for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
        *out = &formats[i];
        if (str_eq(formats[i].name, name))
            return NULL;
        strlist_add(a, &names, formats[i].name);
    }
    return error_hint(a, error_usage(a, "`%s` is not a format of `plan`", name), "choose from `%s`",
                      strlist_join(a, &names, "`, `"));
}

static struct error *run_plan(struct arena *a, struct invocation *call) {
    struct plan_options given = *(const struct plan_options *)call->options;
    const struct format *format = NULL;
    struct build_source source = {0};
    struct matrix_plans plans = {0};
    TRY(find_format(a, &given, &format));
    given.matrix.build.source = call->operands.count ? call->operands.items[0] : ".";
    struct error *err = build_source_open(a, &given.matrix.build, &source);
    struct matrix_request request = given.matrix;
    request.build.source = source.dir;
    if (!err && source.archive && format->is_script)
        err = error_usage(a, "`--format %s` needs a project's folder, not an sdist", format->name);
    if (!err)
        err = matrix_plan_platforms(a, &request, &plans);
    if (!err)
        err = format->print(a, &given, &plans);
    build_source_close(&source);
    return err;
}

const struct command command_plan = {
    .name = "plan",
    .operands = "[DIR|SDIST]",
    .summary = "Show the builds of a matrix, or print a GitHub workflow or Slurm script",
    .notes = "The JSON has `version`, `platforms`, `members`, `notes`, the `flags` to repeat on\n"
             "each `build`, `omitted` (`name`, `platform`, `reason`), `groups` (`name`,\n"
             "`platform`, `cuda`, `rocm`, `torch`, `backend`, `cells`) and `cells`. A cell has\n"
             "its name and axes, `member`, `group`, `local_version`, `merged_into`, `sees` and\n"
             "`leader`, the cell whose wheel may serve it.",
    .options = plan_specs,
    .options_size = sizeof(struct plan_options),
    .max_operands = 1,
    .run = run_plan,
};

/* `cell`, which a build of a matrix runs as a child for each cell. */

struct cell_options {
    struct matrix_request matrix;
    struct cell_order order;
};

#define ORDER(field) offsetof(struct cell_options, order.field)

static const struct option_spec cell_specs[] = {
    MATRIX_OPTION_ROWS,
    {"only", 0, OPTION_LIST, MATRIX(only), "CELL", "The cell"},
    {"build-dir", 0, OPTION_TEXT, MATRIX(build.build_dir), "DIR", "Holds the cells' folders"},
    {"out-dir", 0, OPTION_TEXT, MATRIX(build.out_dir), "DIR", "The run's output folder"},
    {"fresh-wheel", 0, OPTION_LIST, MATRIX(build.fresh_wheels), "FILE", "Of an earlier member"},
    {"test", 0, OPTION_TEXT, ORDER(test_wheel), "FILE", "Test this wheel instead of building"},
    {"built-with-torch", 0, OPTION_TEXT, ORDER(torch), "VERSION", "The torch of that wheel"},
    {"skip-before", 0, OPTION_FLAG, ORDER(skip_before), NULL, "The `before` commands have run"},
    {0},
};

static struct error *run_cell(struct arena *a, struct invocation *call) {
    const struct cell_options *given = call->options;
    struct matrix_request request = given->matrix;
    if (request.only.count != 1 || !request.build.build_dir || !request.build.out_dir)
        return error_hint(a, error_usage(a, "`cell` is started by `warpwheel build`"),
                          "use `warpwheel build --only CELL`");
    const char *real = os_real_path(a, request.build.out_dir);
    request.build.source = call->operands.items[0];
    strlist_add(a, &request.build.outputs, real ? real : request.build.out_dir);
    actions_disable();
    return cell_work(a, &request, &given->order);
}

const struct command command_cell = {
    .name = "cell",
    .operands = "DIR",
    .summary = "Build or test one cell for a matrix's run",
    .options = cell_specs,
    .options_size = sizeof(struct cell_options),
    .min_operands = 1,
    .max_operands = 1,
    .hidden = true,
    .run = run_cell,
};
