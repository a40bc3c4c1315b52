#include "cli/generate/generate.h"
#include "cli/output.h"
#include "project/settings_table.h"

#include <stdio.h>

static const struct {
    const char *name;
    const char *(*write)(struct arena *a);
} texts[] = {
    {"bash", generate_bash}, {"zsh", generate_zsh},           {"fish", generate_fish},
    {"man", generate_man},   {"markdown", generate_markdown},
};

static struct error *run(struct arena *a, struct invocation *call) {
    const char *name = call->operands.items[0];
    if (str_eq(name, "schema")) {
        output_json(settings_schema(a));
        return NULL;
    }
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        if (str_eq(name, texts[i].name)) {
            fputs(texts[i].write(a), stdout);
            return NULL;
        }
    }
    return error_hint(a, error_usage(a, "cannot generate `%s`", name),
                      "choose from `bash`, `zsh`, `fish`, `man`, `markdown` and `schema`");
}

const struct command command_generate = {
    .name = "generate",
    .operands = "bash|zsh|fish|man|markdown|schema",
    .summary = "Print shell completions, the manual page, or a JSON Schema of the settings",
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
