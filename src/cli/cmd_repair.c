#include "cli/command.h"
#include "cli/output.h"
#include "wheel/repair.h"

#include <stdio.h>

struct repair_arguments {
    struct repair_options repair;
    bool json;
};

static json_t *json_of(struct arena *a, const struct repair_result *result) {
    return json_pack("{so ss so so so so}", "path", json_from_text(a, result->path), "platform",
                     result->platform, "platform_reason",
                     json_from_text(a, result->platform_reason), "bundled",
                     json_from_list(a, &result->bundled), "edited",
                     json_from_list(a, &result->edited), "pins", json_from_list(a, &result->pins));
}

static struct error *run_repair(struct arena *a, struct invocation *call) {
    const struct repair_arguments *arguments = call->options;
    struct repair_options options = arguments->repair;
    options.pin |= options.torch_version != NULL;
    if (!options.out_dir)
        options.out_dir = "wheelhouse";

    struct repair_result *results = arena_array(a, call->operands.count, sizeof *results);
    for (size_t i = 0; i < call->operands.count; i++) {
        TRY(wheel_repair(a, call->operands.items[i], &options, &results[i]));
        if (!arguments->json)
            puts(str_printable(a, results[i].path));
    }
    if (arguments->json) {
        json_t *array = json_array();
        for (size_t i = 0; i < call->operands.count; i++)
            json_array_append_new(array, json_of(a, &results[i]));
        output_json(array);
    }
    return NULL;
}

#define FIELD(name) offsetof(struct repair_arguments, name)

static const struct option_spec option_specs[] = {
    {"out-dir", 'o', OPTION_TEXT, FIELD(repair.out_dir), "DIR",
     "Where the wheels go (default: wheelhouse)"},
    {"plat", 0, OPTION_TEXT, FIELD(repair.platform), "TAG",
     "Give this platform tag, or fail (default: the lowest that holds)"},
    {"exclude", 0, OPTION_LIST, FIELD(repair.exclude), "SONAME",
     "Do not bundle this library or path; `*` matches any text"},
    {"library-dir", 'L', OPTION_LIST, FIELD(repair.library_dirs), "DIR",
     "Look here first for libraries to bundle"},
    {"strip", 0, OPTION_FLAG, FIELD(repair.strip), NULL, "Remove debug information and symbols"},
    {"pin", 0, OPTION_FLAG, FIELD(repair.pin), NULL,
     "Require the packages that provide the libraries left out"},
    {"torch", 0, OPTION_TEXT, FIELD(repair.torch_version), "VERSION",
     "The torch that the wheel was built for; implies --pin"},
    {"local-version", 0, OPTION_TEXT, FIELD(repair.local_version), "TEXT",
     "Set what follows `+` in the version"},
    {"json", 0, OPTION_FLAG, FIELD(json), NULL, "Print JSON"},
    {0},
};

const struct command command_repair = {
    .name = "repair",
    .operands = "WHEEL...",
    .summary = "Bundle outside libraries, set search paths and give the platform tag",
    .options = option_specs,
    .options_size = sizeof(struct repair_arguments),
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .run = run_repair,
};
