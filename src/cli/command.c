#include "cli/command.h"

#include <string.h>

/* Reading a command's arguments. */

const struct option_spec common_option_specs[] = {
    {"verbose", 'v', OPTION_FLAG, offsetof(struct common_options, verbose), NULL,
     "Say more about what is done, and why"},
    {"quiet", 'q', OPTION_FLAG, offsetof(struct common_options, quiet), NULL,
     "Show only warnings and errors"},
    {"help", 'h', OPTION_FLAG, offsetof(struct common_options, help), NULL, "Show this help"},
    {0},
};

struct parser {
    const char *const *words;
    struct {
        const struct option_spec *specs;
        void *values;
    } tables[2];
};

static struct error *store_value(struct arena *a, const struct option_spec *spec, void *field,
                                 const char *value) {
    uint64_t number = 0;
    switch (spec->type) {
    case OPTION_FLAG:
        *(bool *)field = true;
        break;
    case OPTION_TEXT:
        *(const char **)field = value;
        break;
    case OPTION_LIST:
        strlist_add(a, field, value);
        break;
    case OPTION_COUNT:
        if (!str_to_u64(value, &number) || !number || number > UINT32_MAX)
            return error_usage(a, "`--%s` needs a whole number above 0, not `%s`", spec->name,
                               value);
        *(unsigned *)field = (unsigned)number;
        break;
    case OPTION_SIZE:
        if (!str_to_size(value, field))
            return error_usage(a, "`--%s` needs a size such as `8G` or `512M`, not `%s`",
                               spec->name, value);
        break;
    }
    return NULL;
}

/* By long name, or else by letter. Sets `field` to where the value belongs. */
static const struct option_spec *find_option(const struct parser *parser, const char *name,
                                             char letter, void **field) {
    for (size_t i = 0; i < ARRAY_LEN(parser->tables); i++)
        for (const struct option_spec *spec = parser->tables[i].specs; spec && spec->name; spec++)
            if (name ? str_eq(spec->name, name) : spec->letter == letter) {
                *field = (char *)parser->tables[i].values + spec->offset;
                return spec;
            }
    return NULL;
}

static struct error *unknown_option(struct arena *a, const struct parser *parser,
                                    const char *name) {
    struct strlist names = {0};
    for (size_t i = 0; i < ARRAY_LEN(parser->tables); i++)
        for (const struct option_spec *spec = parser->tables[i].specs; spec && spec->name; spec++)
            strlist_add(a, &names, spec->name);
    const char *nearest = str_nearest(name, &names);
    struct error *err = error_usage(a, "unknown option `--%s`", name);
    return nearest ? error_hint(a, err, "did you mean `--%s`?", nearest) : err;
}

static struct error *take_option(struct arena *a, struct parser *parser,
                                 const struct option_spec *spec, void *field, const char *value) {
    if (spec->type == OPTION_FLAG)
        return value ? error_usage(a, "`--%s` takes no value", spec->name)
                     : store_value(a, spec, field, "");
    if (!value && !*parser->words)
        return error_usage(a, "`--%s` needs a value (%s)", spec->name, spec->value_name);
    return store_value(a, spec, field, value ? value : *parser->words++);
}

static struct error *parse_long(struct arena *a, struct parser *parser, const char *word) {
    size_t length = strcspn(word, "=");
    const char *name = str_slice(a, word, length);
    void *field;
    const struct option_spec *spec = find_option(parser, name, 0, &field);
    if (!spec)
        return unknown_option(a, parser, name);
    return take_option(a, parser, spec, field, word[length] ? word + length + 1 : NULL);
}

static struct error *parse_letters(struct arena *a, struct parser *parser, const char *letters) {
    for (; *letters; letters++) {
        void *field;
        const struct option_spec *spec = find_option(parser, NULL, *letters, &field);
        if (!spec)
            return error_usage(a, "unknown option `-%c`", *letters);
        if (spec->type != OPTION_FLAG)
            return take_option(a, parser, spec, field, letters[1] ? letters + 1 : NULL);
        TRY(take_option(a, parser, spec, field, NULL));
    }
    return NULL;
}

static bool is_option(const char *word) {
    return word[0] == '-' && word[1];
}

static struct error *parse_option(struct arena *a, struct parser *parser, const char *word) {
    return word[1] == '-' ? parse_long(a, parser, word + 2) : parse_letters(a, parser, word + 1);
}

struct error *arguments_parse_leading(struct arena *a, const char *const **words,
                                      struct program_options *options) {
    static const struct option_spec specs[] = {
        {"version", 'V', OPTION_FLAG, offsetof(struct program_options, version)}, {0}};
    struct parser parser = {*words, {{specs, options}, {common_option_specs, &options->common}}};
    while (*parser.words && is_option(*parser.words))
        TRY(parse_option(a, &parser, *parser.words++));
    *words = parser.words;
    return NULL;
}

struct error *arguments_parse(struct arena *a, const struct command *command,
                              const char *const *words, struct common_options *common,
                              struct invocation *call) {
    void *options = arena_alloc(a, command->options_size);
    struct parser parser = {words, {{command->options, options}, {common_option_specs, common}}};
    call->options = options;
    while (*parser.words && !(command->wraps_command && call->operands.count)) {
        const char *word = *parser.words++;
        if (str_eq(word, "--"))
            break;
        if (is_option(word))
            TRY(parse_option(a, &parser, word));
        else
            strlist_add(a, &call->operands, word);
    }
    strlist_add_array(a, &call->operands, parser.words);
    if (common->help)
        return NULL;
    if (call->operands.count < command->min_operands)
        return error_usage(a, "`warpwheel %s` needs %s", command->name, command->operands);
    if (call->operands.count > command->max_operands)
        return error_usage(a, "unexpected argument `%s`",
                           call->operands.items[command->max_operands]);
    return NULL;
}

/* `--help`. */

const char *help_for_program(struct arena *a, const struct command *const *commands) {
    struct strbuf text = {0};
    strbuf_add(a, &text,
               "Build CUDA, HIP and C++ sources into Python wheels\n\n"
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
    enum { SPELLING_WIDTH = 27 };
    for (; spec && spec->name; spec++) {
        const char *letter = spec->letter ? str_printf(a, "-%c,", spec->letter) : "";
        const char *spelling =
            str_printf(a, "--%s %s", spec->name, spec->value_name ? spec->value_name : "");
        if (strlen(spelling) > SPELLING_WIDTH)
            spelling = str_printf(a, "%s\n      %*s", spelling, SPELLING_WIDTH, "");
        strbuf_addf(a, text, "  %-3s %-*s %s\n", letter, SPELLING_WIDTH, spelling, spec->help);
    }
}

const char *help_for_command(struct arena *a, const struct command *command) {
    struct strbuf text = {0};
    strbuf_addf(a, &text, "%s\n\nUsage: warpwheel %s [OPTIONS] %s\n\nOptions:\n", command->summary,
                command->name, command->operands ? command->operands : "");
    describe_options(a, &text, command->options);
    describe_options(a, &text, common_option_specs);
    if (command->notes)
        strbuf_addf(a, &text, "\n%s\n", command->notes);
    return text.data;
}
