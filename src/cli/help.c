#include "cli/help.h"

#include "cli/arguments.h"

const char *help_for_program(struct arena *a) {
    struct strbuf text = {0};
    strbuf_add(a, &text,
               "Build CUDA, HIP and C++ sources into Python wheels that run where they should\n\n"
               "Usage: warpwheel COMMAND [OPTIONS]\n\nCommands:\n");
    for (const struct command *const *command = commands; *command; command++)
        if (!(*command)->hidden)
            strbuf_addf(a, &text, "  %-9s %s\n", (*command)->name, (*command)->summary);
    strbuf_add(a, &text,
               "\n`warpwheel COMMAND --help` shows a command's options, and `warpwheel --version` "
               "the version.\n");
    return text.data;
}

static void describe_options(struct arena *a, struct strbuf *text, const struct option_spec *spec) {
    for (; spec && spec->name; spec++) {
        const char *letter = spec->letter ? str_printf(a, "-%c,", spec->letter) : "";
        const char *spelling =
            str_printf(a, "--%s %s", spec->name, spec->value_name ? spec->value_name : "");
        strbuf_addf(a, text, "  %-3s %-27s %s\n", letter, spelling, spec->help);
    }
}

const char *help_for_command(struct arena *a, const struct command *command) {
    struct strbuf text = {0};
    strbuf_addf(a, &text, "%s\n\nUsage: warpwheel %s [OPTIONS] %s\n\nOptions:\n", command->summary,
                command->name, command->operands ? command->operands : "");
    describe_options(a, &text, command->options);
    describe_options(a, &text, common_option_specs);
    return text.data;
}
