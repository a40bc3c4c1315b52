#include "cli/command.h"
#include "cli/inspect_view.h"

struct inspect_options {
    bool json, all;
};

static const struct option_spec options[] = {
    {"all", 'a', OPTION_FLAG, offsetof(struct inspect_options, all), NULL,
     "Show every binary and every file in full"},
    {"json", 0, OPTION_FLAG, offsetof(struct inspect_options, json), NULL, "Print JSON"},
    {0},
};

/* What could be read has been shown by now; the rest must not go unnoticed. */
static struct error *first_damage(struct arena *a, const struct survey *survey) {
    for (size_t i = 0; i < survey->wheel.zip.count; i++) {
        const struct surveyed_member *member = &survey->members[i];
        const char *damage = member->damage ? member->damage : member->binary_damage;
        if (damage)
            return error_hint(a,
                              error_wrap(a, error_new(a, "%s", damage), "cannot read `%s`",
                                         survey->wheel.zip.entries[i].name),
                              "`warpwheel check` lists every fault of a wheel");
    }
    return NULL;
}

static struct error *run(struct arena *a, struct invocation *call) {
    const struct inspect_options *given = call->options;
    struct survey survey;
    TRY(survey_file(a, call->operands.items[0], &survey));
    if (given->json)
        output_json(inspect_json(a, &survey));
    else
        inspect_print(a, &survey, given->all);
    struct error *err = first_damage(a, &survey);
    survey_close(&survey);
    return err;
}

const struct command command_inspect = {
    .name = "inspect",
    .operands = "FILE",
    .summary = "Show the GPU code, needs and sizes of a wheel or library",
    .options = options,
    .options_size = sizeof(struct inspect_options),
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
