/* What the PEP 517 shim calls, in the project's folder. A hook's answer is its standard output. */
#include "base/path.h"
#include "cli/command.h"
#include "driver/build.h"

#include <stdio.h>

static const struct option_spec options[] = {
    {"python", 0, OPTION_TEXT, offsetof(struct build_request, python), "EXE",
     "The interpreter that runs the hook"},
    {"out-dir", 'o', OPTION_TEXT, offsetof(struct build_request, out_dir), "DIR", "Where to write"},
    {"config-settings", 'C', OPTION_LIST, offsetof(struct build_request, config_settings),
     "KEY=VALUE", "A setting from the front end"},
    {0},
};

static struct error *print_requirements(struct arena *a, struct build_request *request) {
    struct strlist requirements = {0};
    TRY(build_requirements(a, request, &requirements));
    for (size_t i = 0; i < requirements.count; i++)
        puts(requirements.items[i]);
    return NULL;
}

static struct error *write_metadata(struct arena *a, struct build_request *request) {
    const char *path = NULL;
    TRY(build_metadata(a, request, &path));
    puts(path_base(path));
    return NULL;
}

static struct error *write_archive(struct arena *a, struct build_request *request) {
    struct build_result result = {0};
    TRY(build_run(a, request, &result));
    puts(path_base(result.path));
    return NULL;
}

static const struct hook {
    const char *name;
    struct error *(*run)(struct arena *a, struct build_request *request);
    enum build_goal goal;
    bool sdist;
} hooks[] = {
    {"requires", print_requirements, GOAL_WHEEL}, {"metadata", write_metadata, GOAL_WHEEL},
    {"wheel", write_archive, GOAL_WHEEL},         {"editable", write_archive, GOAL_EDITABLE},
    {"sdist", write_archive, GOAL_WHEEL, true},
};

static struct error *run(struct arena *a, struct invocation *call) {
    struct build_request request = *(const struct build_request *)call->options;
    request.source = ".";
    request.in_hook = true;
    if (!request.out_dir)
        request.out_dir = "dist";
    for (size_t i = 0; i < ARRAY_LEN(hooks); i++) {
        if (!str_eq(hooks[i].name, call->operands.items[0]))
            continue;
        request.goal = hooks[i].goal;
        request.sdist = hooks[i].sdist;
        return hooks[i].run(a, &request);
    }
    return error_usage(a, "there is no hook `%s`", call->operands.items[0]);
}

const struct command command_hook = {
    .name = "hook",
    .operands = "requires|metadata|wheel|editable|sdist",
    .summary = "Answer a PEP 517 or PEP 660 hook",
    .options = options,
    .options_size = sizeof(struct build_request),
    .min_operands = 1,
    .max_operands = 1,
    .hidden = true,
    .run = run,
};
