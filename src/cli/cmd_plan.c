#include "cli/build_options.h"
#include "cli/matrix_view.h"
#include "cli/output.h"
#include "driver/source.h"
#include "release/ci/ci.h"

#include <stdio.h>

struct plan_options {
    struct matrix_request matrix;
    const char *format;
    bool json;
    struct github_options github;
};

#define PLAN(field) offsetof(struct plan_options, field)

static const struct option_spec options[] = {
    {"format", 0, OPTION_TEXT, PLAN(format), "text|json|github|slurm",
     "What to print (default: text)"},
    {"json", 0, OPTION_FLAG, PLAN(json), NULL, "The same as --format json"},
    {"platform", 0, OPTION_TEXT, MATRIX(platform), "linux-64|linux-aarch64|win-64",
     "Plan for this platform alone"},
    {"install-from", 0, OPTION_TEXT, PLAN(github.install_from), "SOURCE",
     "Where the GitHub workflow gets warpwheel"},
    {"publish", 0, OPTION_FLAG, PLAN(github.publish), NULL,
     "Let the workflow publish tagged wheels"},
    {"no-upload", 0, OPTION_FLAG, PLAN(github.no_upload), NULL,
     "Let the workflow store no artifact"},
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

static struct error *print_github(struct arena *a, const struct plan_options *given,
                                  const struct matrix_plans *plans) {
    const char *text = NULL;
    TRY(ci_github_workflow(a, &given->matrix, plans, &given->github, &text));
    puts(text);
    return NULL;
}

static struct error *print_slurm(struct arena *a, const struct plan_options *given,
                                 const struct matrix_plans *plans) {
    const char *text = NULL;
    TRY(ci_slurm_script(a, &given->matrix, plans, &text));
    puts(text);
    return NULL;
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

static struct error *run(struct arena *a, struct invocation *call) {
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
    .summary = "Show the cells of the matrix, or write a script for a scheduler",
    .options = options,
    .options_size = sizeof(struct plan_options),
    .max_operands = 1,
    .run = run,
};
