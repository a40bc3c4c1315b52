/* A C++ preprocessor that gives what one particular gcc would, in a fraction of its time. It has
 * no diagnostics: where gcc might complain, or do something that is not written here, it gives up
 * with a doubt, and gcc does the work. */
#ifndef WARPWHEEL_COMPILE_PREPROCESS_PREPROCESS_H
#define WARPWHEEL_COMPILE_PREPROCESS_PREPROCESS_H

#include "base/str.h"
#include "compile/preprocess/lexer.h"
#include "engine/memo.h"

struct pp_folder {
    const char *path;
    enum pp_system system;
};

/* What a `#pragma GCC target` does to the macros, and what the `pop_options` after it does. The
 * answer has a `define` or an `undef` on each line. */
#define PP_TARGET_START "target"
#define PP_TARGET_END "end of target"

/* Something that only gcc knows. */
struct pp_question {
    const char *test;    /* one of those two, or such as `__has_builtin` */
    const char *subject; /* what follows `target`, without blanks; or the name */
    const char *setting; /* for a target: the pragmas of those that are in force; else NULL */
    /* Of the file that asks, near which the next questions are likely to stand. */
    const char *path, *text;
};

/* What gcc is like under the flags of one pass. */
struct pp_dialect {
    unsigned release; /* `__GNUC__` */
    /* Directives: gcc's own macros, and then those of the command line. */
    const char *predefined, *defines;
    VEC(struct pp_folder) folders; /* in the order of the search */
    size_t first_angled;           /* where the search for `<name>` starts */
    bool reads_predef_header;
    const char *working_folder; /* as its line marker spells it; NULL if there is none */
    struct strlist prefix_maps; /* `OLD=NEW`, for `__FILE__` */
    const char *identity;       /* covers gcc's answers; NULL if nothing may be kept in the cache */
    const char *(*ask)(void *context, const struct pp_question *question); /* NULL for no answer */
    void *context;
};

struct pp_request {
    const struct pp_dialect *dialect;
    const char *source;
    struct strlist forced; /* by `-include` */
    /* Gets the files that were read, and each place where a header was looked for in vain. */
    struct memo *inputs;
    struct arena *inputs_arena;
    const char *library;   /* a folder whose headers are recorded, as a system's are; or NULL */
    size_t *replayed_size; /* gets how much of the text came from recordings; may be NULL */
};

/* Gives the doubt, with its file and line, or NULL. */
const char *preprocess(struct arena *a, const struct pp_request *request, struct strbuf *text);

#endif
