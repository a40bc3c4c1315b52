#include "build/build.h"
#include "cli/command.h"
#include "cli/output.h"

#include <stdio.h>
#include <string.h>

struct build_options {
    struct build_request request;
    bool inplace, json;
};

#define REQUEST(field) offsetof(struct build_options, request.field)

static const struct option_spec options[] = {
    {"out-dir", 'o', OPTION_TEXT, REQUEST(out_dir), "DIR", "Where to write (default: dist)"},
    {"python", 0, OPTION_TEXT, REQUEST(python), "EXE|VERSION", "The interpreter to build for"},
    {"cuda", 0, OPTION_TEXT, REQUEST(cuda), "VERSION|ROOT", "The CUDA toolkit to use"},
    {"torch", 0, OPTION_TEXT, REQUEST(torch), "VERSION", "Insist on this version of torch"},
    {"arch", 0, OPTION_TEXT, REQUEST(arch), "LIST", "GPU architectures, such as '8.0;9.0+PTX'"},
    {"local-version", 0, OPTION_TEXT, REQUEST(local_version), "TEMPLATE",
     "Add a local version, such as 'cu{cuda.major}'"},
    {"sdist", 0, OPTION_FLAG, REQUEST(sdist), NULL, "Write an sdist instead of a wheel"},
    {"inplace", 0, OPTION_FLAG, offsetof(struct build_options, inplace), NULL,
     "Put the binaries beside the Python sources"},
    {"config-settings", 'C', OPTION_LIST, REQUEST(config_settings), "KEY=VALUE",
     "Set a key or an option of the project"},
    {"build-dir", 0, OPTION_TEXT, REQUEST(build_dir), "DIR",
     "Where to keep build folders (default: build/warpwheel)"},
    {"jobs", 'j', OPTION_COUNT, REQUEST(jobs), "N", "Compiles at once (default: all cores)"},
    {"memory", 0, OPTION_SIZE, REQUEST(memory), "SIZE",
     "Memory for all compiles (default: what is free)"},
    {"no-cache", 0, OPTION_FLAG, REQUEST(no_cache), NULL, "Compile everything afresh"},
    {"no-narrow", 0, OPTION_FLAG, REQUEST(no_narrow), NULL, "Leave torch's headers whole"},
    {"verify", 0, OPTION_FLAG, REQUEST(verify), NULL,
     "Compile with and without narrowing, and compare"},
    {"offline", 0, OPTION_FLAG, REQUEST(offline), NULL, "Download nothing"},
    {"json", 0, OPTION_FLAG, offsetof(struct build_options, json), NULL,
     "Print the result as JSON"},
    {0},
};

static struct error *check_single(struct arena *a, const char *flag, const char *value) {
    if (!value || !strchr(value, ',') || strchr(value, '/'))
        return NULL;
    return error_hint(a, error_usage(a, "`%s` takes one value, not `%s`", flag, value),
                      "run one build for each");
}

static void print_json(const struct build_request *request, const struct build_result *result) {
    output_json(json_pack("{s:s?, s:s?, s:s?, s:s?, s:s?, s:s?}",
                          request->sdist ? "sdist" : "wheel", result->path, "build_dir",
                          result->build_dir, "python", result->python, "torch", result->torch,
                          "cuda", result->cuda, "arch", result->arch));
}

static struct error *run(struct arena *a, struct invocation *call) {
    const struct build_options *given = call->options;
    struct build_request request = given->request;
    request.source = call->operands.count ? call->operands.items[0] : ".";
    request.goal = given->inplace ? GOAL_INPLACE : GOAL_RELEASE;
    if (given->inplace && (request.sdist || request.out_dir))
        return error_usage(a, "`--inplace` writes no archive, so it cannot go with `%s`",
                           request.sdist ? "--sdist" : "--out-dir");
    TRY(check_single(a, "--python", request.python));
    TRY(check_single(a, "--cuda", request.cuda));
    TRY(check_single(a, "--torch", request.torch));

    struct build_result result = {0};
    TRY(build_run(a, &request, &result));
    if (given->json)
        print_json(&request, &result);
    else if (result.path)
        puts(result.path);
    return NULL;
}

const struct command command_build = {
    .name = "build",
    .operands = "[DIR|SDIST]",
    .summary = "Build a wheel from a project or an sdist",
    .options = options,
    .options_size = sizeof(struct build_options),
    .max_operands = 1,
    .run = run,
};
