#include "cli/generate/generate.h"

#include "base/version.h"
#include "cli/arguments.h"

static const char head[] =
    ".TH WARPWHEEL 1 \"\" \"warpwheel " WARPWHEEL_VERSION "\"\n.nh\n.ad l\n"
    ".SH NAME\nwarpwheel \\- build CUDA, HIP and C++ sources into Python wheels\n"
    ".SH SYNOPSIS\n\\fBwarpwheel\\fR \\fICOMMAND\\fR [\\fIOPTIONS\\fR]\n"
    ".SH DESCRIPTION\nA project is described by \\fB[tool.warpwheel]\\fR in its "
    "\\fIpyproject.toml\\fR.\nData goes to standard output, and progress to standard error.\n"
    ".SH OPTIONS\nEvery command takes these.\n";
static const char tail[] = ".SH EXIT STATUS\n.TP\n0\nDone.\n.TP\n1\nThe job failed, or a check "
                           "found a fault.\n.TP\n2\nWrong usage or configuration.\n";

/* Text that troff prints as it is, with what stands in backticks in bold. */
static const char *escaped(struct arena *a, const char *text) {
    struct strbuf out = {0};
    strbuf_add(a, &out, "\\&");
    for (bool is_literal = false; *text; text++) {
        if (*text == '`') {
            is_literal = !is_literal;
            strbuf_add(a, &out, is_literal ? "\\fB" : "\\fR");
        } else if (*text == '\\' || *text == '-' || *text == '\'') {
            strbuf_add(a, &out, *text == '\\' ? "\\e" : *text == '-' ? "\\-" : "\\(aq");
        } else {
            strbuf_add_char(a, &out, *text);
        }
    }
    return out.data;
}

static void add_options(struct arena *a, struct strbuf *text, const struct option_spec *spec) {
    for (; spec && spec->name; spec++) {
        strbuf_add(a, text, ".TP\n");
        if (spec->letter)
            strbuf_addf(a, text, "\\fB\\-%c\\fR, ", spec->letter);
        strbuf_addf(a, text, "\\fB\\-\\-%s\\fR", escaped(a, spec->name));
        if (spec->value_name)
            strbuf_addf(a, text, " \\fI%s\\fR", escaped(a, spec->value_name));
        strbuf_addf(a, text, "\n%s\n", escaped(a, spec->help));
    }
}

const char *generate_man(struct arena *a) {
    struct command_list list = visible_commands(a);
    struct strbuf text = {0};
    strbuf_add(a, &text, head);
    add_options(a, &text, common_option_specs);
    strbuf_add(a, &text, ".SH COMMANDS\n");
    for (size_t i = 0; i < list.count; i++) {
        const struct command *command = list.items[i];
        strbuf_addf(a, &text, ".SS warpwheel %s %s\n%s\n", command->name,
                    escaped(a, command->operands ? command->operands : ""),
                    escaped(a, command->summary));
        add_options(a, &text, command->options);
    }
    strbuf_add(a, &text, tail);
    return text.data;
}
