#include "cli/generate/generate.h"

static const char head[] = "# Made by `warpwheel generate fish`.\n"
                           "function __warpwheel_runs\n"
                           "    set -l words (commandline -opc)\n"
                           "    test \"$words[2]\" = \"$argv[1]\"\n"
                           "end\n\n"
                           "complete -c warpwheel -f\n";

/* Unlike a POSIX shell, fish has escapes within single quotes. */
static const char *quoted(struct arena *a, const char *text) {
    return str_printf(a, "'%s'", str_replace(a, str_replace(a, text, "\\", "\\\\"), "'", "\\'"));
}

static const char *offer_flags(struct arena *a, struct offer offer) {
    if (offer.kind == OFFER_WORDS)
        return str_printf(a, "-f -a '%s'", offer.words);
    if (offer.kind == OFFER_FOLDERS)
        return "-f -a '(__fish_complete_directories)'";
    return offer.kind == OFFER_FILES ? "-F" : "-f";
}

static void add_command(struct arena *a, struct strbuf *text, const struct command *command) {
    const char *start =
        str_printf(a, "complete -c warpwheel -n '__warpwheel_runs %s'", command->name);
    struct offer offer = offer_for(a, command->operands);
    strbuf_addf(a, text, "\ncomplete -c warpwheel -n '__warpwheel_runs \"\"' -a %s -d %s\n",
                command->name, quoted(a, command->summary));
    strbuf_addf(a, text, "%s %s\n", start, offer_flags(a, offer));
    struct option_list options = all_options(a, command);
    for (size_t i = 0; i < options.count; i++) {
        const struct option_spec *spec = options.items[i];
        strbuf_addf(a, text, "%s -l %s", start, spec->name);
        if (spec->letter)
            strbuf_addf(a, text, " -s %c", spec->letter);
        if (spec->type != OPTION_FLAG)
            strbuf_addf(a, text, " -r %s", offer_flags(a, offer_for(a, spec->value_name)));
        strbuf_addf(a, text, " -d %s\n", quoted(a, spec->help));
    }
}

const char *generate_fish(struct arena *a) {
    struct command_list list = visible_commands(a);
    struct strbuf text = {0};
    strbuf_add(a, &text, head);
    for (size_t i = 0; i < list.count; i++)
        add_command(a, &text, list.items[i]);
    return text.data;
}
