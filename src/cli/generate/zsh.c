#include "cli/generate/generate.h"

#include "base/run.h"

#include <string.h>

/* It works both as a file on `fpath` and when it is sourced. */
static const char tail[] = "    esac\n}\n\n"
                           "if [[ $funcstack[1] == _warpwheel ]]; then\n"
                           "    _warpwheel \"$@\"\n"
                           "else\n"
                           "    compdef _warpwheel warpwheel\n"
                           "fi\n";

/* For a field of one of `_arguments`' specifications. */
static const char *field(struct arena *a, const char *text) {
    struct strbuf out = {0};
    for (; *text; text++) {
        if (strchr("\\[]:", *text))
            strbuf_add_char(a, &out, '\\');
        if (*text != '`')
            strbuf_add_char(a, &out, *text);
    }
    return strbuf_text(&out);
}

static const char *value_spec(struct arena *a, const char *synopsis) {
    struct offer offer = offer_for(a, synopsis);
    const char *action = offer.kind == OFFER_WORDS     ? str_printf(a, "(%s)", offer.words)
                         : offer.kind == OFFER_FILES   ? "_files"
                         : offer.kind == OFFER_FOLDERS ? "_files -/"
                                                       : " ";
    return str_printf(a, ":%s:%s", field(a, synopsis), action);
}

static void add_spec(struct arena *a, struct strbuf *text, const char *spec) {
    strbuf_addf(a, text, " \\\n            %s", shell_quote(a, spec));
}

static void add_option(struct arena *a, struct strbuf *text, const struct option_spec *spec) {
    bool is_flag = spec->type == OPTION_FLAG;
    const char *repeat = spec->type == OPTION_LIST ? "*" : "";
    const char *rest = str_printf(a, "[%s]%s", field(a, spec->help),
                                  is_flag ? "" : value_spec(a, spec->value_name));
    add_spec(a, text, str_printf(a, "%s--%s%s%s", repeat, spec->name, is_flag ? "" : "=", rest));
    if (spec->letter)
        add_spec(a, text,
                 str_printf(a, "%s-%c%s%s", repeat, spec->letter, is_flag ? "" : "+", rest));
}

static void add_command(struct arena *a, struct strbuf *text, const struct command *command) {
    struct option_list options = all_options(a, command);
    strbuf_addf(a, text, "    %s)\n        _arguments -s -S :", command->name);
    for (size_t i = 0; i < options.count; i++)
        add_option(a, text, options.items[i]);
    bool is_action = offer_for(a, command->operands).kind == OFFER_WORDS;
    if (command->wraps_command)
        add_spec(a, text, "*::command:_normal");
    else if (command->max_operands)
        add_spec(a, text,
                 str_printf(a, "%s%s", is_action ? "1" : "*", value_spec(a, command->operands)));
    if (is_action && command->max_operands > 1)
        add_spec(a, text, "*:name: ");
    strbuf_add(a, text, "\n        ;;\n");
}

const char *generate_zsh(struct arena *a) {
    struct command_list list = visible_commands(a);
    struct strbuf text = {0};
    strbuf_add(a, &text,
               "#compdef warpwheel\n# Made by `warpwheel generate zsh`.\n_warpwheel() {\n"
               "    if ((CURRENT == 2)); then\n        local -a names=(\n");
    for (size_t i = 0; i < list.count; i++) {
        const char *row = str_printf(a, "%s:%s", list.items[i]->name, list.items[i]->summary);
        strbuf_addf(a, &text, "            %s\n", shell_quote(a, row));
    }
    strbuf_add(a, &text,
               "        )\n        _describe command names\n        return\n    fi\n"
               "    shift words\n    ((CURRENT--))\n    case $words[1] in\n");
    for (size_t i = 0; i < list.count; i++)
        add_command(a, &text, list.items[i]);
    strbuf_add(a, &text, tail);
    return text.data;
}
