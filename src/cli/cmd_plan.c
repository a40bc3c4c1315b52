#include "build/source.h"
#include "cli/build_options.h"
#include "cli/matrix_view.h"
#include "cli/output.h"

#include <stdio.h>

struct plan_options {
    struct matrix_request matrix;
    const char *format;
    bool json;
};

#define PLAN(field) offsetof(struct plan_options, field)

static const struct option_spec options[] = {
    {"format", 0, OPTION_TEXT, PLAN(format), "text|json", "What to print (default: text)"},
    {"json", 0, OPTION_FLAG, PLAN(json), NULL, "The same as --format json"},
    {"platform", 0, OPTION_TEXT, MATRIX(platform), "linux-64|linux-aarch64|win-64",
     "Plan for this platform alone"},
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

static const struct format {
    const char *name;
    struct error *(*print)(struct arena *a, const struct plan_options *given,
                           const struct matrix_plans *plans);
} formats[] = {
    {"text", print_text},
    {"json", print_json},
};

static struct error *find_format(struct arena *a, const struct plan_options *given,
                                 const struct format **out) {
    const char *name = given->format ? given->format : given->json ? "json" : "text";
    struct strlist names = {0};
    if (given->json && !str_eq(name, "json"))
        return error_usage(a, "`--json` cannot go with `--format %s`", name);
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
    .summary = "Show the cells of the matrix, and what they share",
    .options = options,
    .options_size = sizeof(struct plan_options),
    .max_operands = 1,
    .run = run,
};
