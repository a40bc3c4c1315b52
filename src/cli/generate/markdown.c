#include "cli/generate/generate.h"

#include "cli/arguments.h"

static const char head[] =
    "# Commands\n\n<!-- Made from the option tables by `make format`. -->\n\n"
    "Data goes to standard output, and progress to standard error. The exit status is 0 when done, "
    "1 when\nthe job failed or a check found a fault, and 2 for wrong usage or configuration. "
    "Every "
    "command takes:\n";

static void add_options(struct arena *a, struct strbuf *text, const struct option_spec *spec) {
    if (spec && spec->name)
        strbuf_add(a, text, "\n| Option | Meaning |\n|---|---|\n");
    for (; spec && spec->name; spec++) {
        const char *letter = spec->letter ? str_printf(a, "`-%c`, ", spec->letter) : "";
        const char *value = spec->value_name ? str_printf(a, " %s", spec->value_name) : "";
        strbuf_addf(a, text, "| %s`--%s%s` | %s |\n", letter, spec->name,
                    str_replace(a, value, "|", "\\|"), str_replace(a, spec->help, "|", "\\|"));
    }
}

const char *generate_markdown(struct arena *a) {
    struct command_list list = visible_commands(a);
    struct strbuf text = {0};
    strbuf_add(a, &text, head);
    add_options(a, &text, common_option_specs);
    for (size_t i = 0; i < list.count; i++) {
        const struct command *command = list.items[i];
        const char *usage =
            str_printf(a, "%s %s", command->name, command->operands ? command->operands : "");
        strbuf_addf(a, &text, "\n## %s\n\n%s: `warpwheel %s`\n", command->name, command->summary,
                    str_trim(a, usage));
        add_options(a, &text, command->options);
    }
    return text.data;
}
