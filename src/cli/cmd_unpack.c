#include "cli/command.h"
#include "wheel/pack.h"

#include <stdio.h>

struct unpack_options {
    const char *out_dir;
};

static struct error *run_unpack(struct arena *a, struct invocation *call) {
    const struct unpack_options *options = call->options;
    const char *path = NULL;
    TRY(wheel_unpack(a, call->operands.items[0], options->out_dir ? options->out_dir : ".", &path));
    puts(str_printable(a, path));
    return NULL;
}

static const struct option_spec option_specs[] = {
    {"out-dir", 'o', OPTION_TEXT, offsetof(struct unpack_options, out_dir), "DIR",
     "Where the folder NAME-VERSION goes (default: the current folder)"},
    {0},
};

const struct command command_unpack = {
    .name = "unpack",
    .operands = "WHEEL",
    .summary = "Verify a wheel and extract it",
    .options = option_specs,
    .options_size = sizeof(struct unpack_options),
    .min_operands = 1,
    .max_operands = 1,
    .run = run_unpack,
};
