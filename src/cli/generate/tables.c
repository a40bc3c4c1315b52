#include "cli/generate/generate.h"

#include "cli/arguments.h"

#include <ctype.h>

struct command_list visible_commands(struct arena *a) {
    struct command_list list = {0};
    for (const struct command *const *command = commands; *command; command++)
        if (!(*command)->hidden)
            *VEC_ADD(a, &list) = *command;
    return list;
}

struct option_list all_options(struct arena *a, const struct command *command) {
    const struct option_spec *tables[] = {command->options, common_option_specs};
    struct option_list list = {0};
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        for (const struct option_spec *spec = tables[i]; spec && spec->name; spec++)
            *VEC_ADD(a, &list) = spec;
    return list;
}

struct offer offer_for(struct arena *a, const char *synopsis) {
    static const char *const folders[] = {"DIR", "ROOT", "SITE", "PARTS", NULL};
    static const char *const files[] = {"FILE", "PATH", "EXE", "WHEEL", "SDIST", "--", NULL};
    struct strlist words = str_split(a, synopsis ? synopsis : "", " ");
    struct strlist choices = str_split(a, words.count ? words.items[0] : "", "|[].,");
    if (choices.count && isalnum((unsigned char)*choices.items[0]) &&
        !isupper((unsigned char)*choices.items[0]))
        return (struct offer){OFFER_WORDS, strlist_join(a, &choices, " ")};
    struct offer offer = {OFFER_NOTHING};
    for (size_t i = 0; i < choices.count; i++) {
        if (str_in(choices.items[i], files))
            return (struct offer){OFFER_FILES};
        if (str_in(choices.items[i], folders))
            offer.kind = OFFER_FOLDERS;
    }
    return offer;
}
