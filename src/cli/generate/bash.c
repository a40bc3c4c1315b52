#include "cli/generate/generate.h"

static const char head[] =
    "# Made by `warpwheel generate bash`.\n"
    "_warpwheel_offer() {\n"
    "    COMPREPLY=($(compgen -W \"$1\" -- \"$word\"))\n"
    "}\n\n"
    "_warpwheel() {\n"
    "    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD-1]}\n"
    "    # bash makes three words of `--option=value`.\n"
    "    [[ $word == = ]] && word=\n"
    "    [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD-2]}\n"
    "    COMPREPLY=()\n";

static const char *statement(struct arena *a, struct offer offer) {
    if (offer.kind == OFFER_WORDS)
        return str_printf(a, "_warpwheel_offer '%s'", offer.words);
    if (offer.kind == OFFER_NOTHING)
        return ":";
    return offer.kind == OFFER_FILES ? "compopt -o default" : "compopt -o dirnames";
}

static void add_command(struct arena *a, struct strbuf *text, const struct command *command) {
    struct option_list options = all_options(a, command);
    struct strlist names = {0};
    strbuf_addf(a, text, "    %s)\n        case \"$before $word\" in\n", command->name);
    for (size_t i = 0; i < options.count; i++) {
        const struct option_spec *spec = options.items[i];
        strlist_addf(a, &names, "--%s", spec->name);
        if (spec->type != OPTION_FLAG)
            strbuf_addf(a, text, "        '--%s '*%s) %s ;;\n", spec->name,
                        spec->letter ? str_printf(a, " | '-%c '*", spec->letter) : "",
                        statement(a, offer_for(a, spec->value_name)));
    }
    strbuf_addf(a, text, "        *' -'*) _warpwheel_offer '%s' ;;\n",
                strlist_join(a, &names, " "));
    struct offer offer = offer_for(a, command->operands);
    strbuf_addf(a, text, "        %s) %s ;;\n        esac\n        ;;\n",
                offer.kind == OFFER_WORDS ? str_printf(a, "'%s '*", command->name) : "*",
                statement(a, offer));
}

const char *generate_bash(struct arena *a) {
    struct command_list list = visible_commands(a);
    struct strbuf text = {0};
    strbuf_addf(a, &text, "%s    if ((COMP_CWORD == 1)); then\n        _warpwheel_offer '", head);
    for (size_t i = 0; i < list.count; i++)
        strbuf_addf(a, &text, "%s ", list.items[i]->name);
    strbuf_add(a, &text,
               "--help --version'\n        return\n    fi\n    case ${COMP_WORDS[1]} in\n");
    for (size_t i = 0; i < list.count; i++)
        add_command(a, &text, list.items[i]);
    strbuf_add(a, &text, "    esac\n}\n\ncomplete -F _warpwheel warpwheel\n");
    return text.data;
}
