/* What `flags` has found, and the formats in which it is printed. */
#ifndef WARPWHEEL_CLI_FLAGS_VIEW_H
#define WARPWHEEL_CLI_FLAGS_VIEW_H

#include "toolchain/compiler.h"
#include "toolchain/usage.h"

enum { FLAGS_LANGUAGE_COUNT = 4 };

struct flags_language {
    enum language language;
    const char *key, *compiler_variable, *flags_variable, *cmake;
};
extern const struct flags_language flags_languages[FLAGS_LANGUAGE_COUNT];

struct flags_answer {
    struct sdk sdk;
    struct usage usage;
    /* By row of `flags_languages`; the compiler is NULL for a language that is not in use. */
    const char *compilers[FLAGS_LANGUAGE_COUNT];
    struct strlist flags[FLAGS_LANGUAGE_COUNT];
    struct strlist link;
};

struct flags_format {
    const char *name;
    bool needs_commands; /* reads the answer's `compilers`, `flags` and `link` */
    struct error *(*print)(struct arena *a, struct flags_answer *answer);
};

struct error *flags_format_named(struct arena *a, const char *name,
                                 const struct flags_format **out);

#endif
