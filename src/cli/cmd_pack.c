#include "cli/command.h"
#include "wheel/pack.h"

#include <stdio.h>

struct pack_options {
    const char *out_dir, *build;
};

static struct error *run_pack(struct arena *a, struct invocation *call) {
    const struct pack_options *options = call->options;
    const char *path = NULL;
    TRY(wheel_pack(a, call->operands.items[0], options->build,
                   options->out_dir ? options->out_dir : ".", &path));
    puts(str_printable(a, path));
    return NULL;
}

static const struct option_spec option_specs[] = {
    {"out-dir", 'o', OPTION_TEXT, offsetof(struct pack_options, out_dir), "DIR",
     "Where the wheel goes (default: the current folder)"},
    {"build-number", 0, OPTION_TEXT, offsetof(struct pack_options, build), "TAG",
     "Set the build tag; an empty one removes it"},
    {0},
};

const struct command command_pack = {
    .name = "pack",
    .operands = "DIR",
    .summary = "Make a wheel from an unpacked one",
    .options = option_specs,
    .options_size = sizeof(struct pack_options),
    .min_operands = 1,
    .max_operands = 1,
    .run = run_pack,
};
