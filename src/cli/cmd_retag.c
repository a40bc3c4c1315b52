#include "cli/command.h"
#include "wheel/pack.h"

#include <stdio.h>

static struct error *run_retag(struct arena *a, struct invocation *call) {
    struct strlist kept = {0};
    strlist_extend(a, &kept, &call->operands);
    for (size_t i = 0; i < call->operands.count; i++) {
        const char *path = NULL;
        TRY(wheel_retag(a, call->operands.items[i], call->options, &kept, &path));
        strlist_add(a, &kept, path);
        puts(str_printable(a, path));
    }
    return NULL;
}

#define FIELD(name) offsetof(struct retag_options, name)

static const struct option_spec option_specs[] = {
    {"out-dir", 'o', OPTION_TEXT, FIELD(out_dir), "DIR",
     "Where the wheels go (default: beside the originals)"},
    {"python-tag", 0, OPTION_TEXT, FIELD(python), "TAGS",
     "Set the Python tags, joined with dots; +TAGS adds, -TAGS removes"},
    {"abi-tag", 0, OPTION_TEXT, FIELD(abi), "TAGS", "The same for the ABI tags"},
    {"platform-tag", 0, OPTION_TEXT, FIELD(platform), "TAGS", "The same for the platform tags"},
    {"build", 0, OPTION_TEXT, FIELD(build), "TAG", "Set the build tag; an empty one removes it"},
    {"local-version", 0, OPTION_TEXT, FIELD(local_version), "TEXT",
     "Set what follows `+` in the version; an empty text removes it"},
    {"remove", 0, OPTION_FLAG, FIELD(remove_input), NULL, "Delete the originals afterwards"},
    {0},
};

const struct command command_retag = {
    .name = "retag",
    .operands = "WHEEL...",
    .summary = "Change a wheel's tags, build tag or local version",
    .options = option_specs,
    .options_size = sizeof(struct retag_options),
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .run = run_retag,
};
