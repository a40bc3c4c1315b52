/* What the parts of the preprocessor share. */
#ifndef WARPWHEEL_COMPILE_PREPROCESS_STATE_H
#define WARPWHEEL_COMPILE_PREPROCESS_STATE_H

#include "compile/inputs.h"
#include "compile/preprocess/log.h"
#include "compile/preprocess/preprocess.h"
#include "compile/preprocess/writer.h"

enum pp_builtin {
    PP_DEFINED_MACRO,
    PP_FILE,
    PP_LINE,
    PP_COUNTER,
    PP_PRAGMA,
    PP_HAS_INCLUDE,
    PP_ASKS_COMPILER,
    PP_UNSUPPORTED,
};

struct pp_macro {
    struct pp_token *body;
    uint32_t size, parameter_count;
    const char *parameters; /* their names, which a redefinition must repeat */
    enum pp_builtin builtin;
    bool is_function, is_variadic, is_predefined, is_expanding;
};

struct pp_content {
    struct digest digest; /* without its byte order mark */
    uint64_t signature;   /* under which the whole file has that digest; or 0 */
};

struct pp_header {
    const char *path, *escaped_path;
    const struct os_stat *stat;
    struct pp_text text; /* once it has been read */
    struct pp_content content;
    bool has_content;      /* from reading it, or from a recording */
    struct pp_token guard; /* a macro that, while defined, leaves nothing of it; or PP_END */
    bool is_once_only, is_verbatim;
    struct pp_header *earlier_once_only; /* with the same digest */
};

/* Where a header was found, which is where its `#include_next` goes on. */
enum { PP_FOUND_BESIDE = -1, PP_FOUND_BY_PATH = -2 };

/* A file that is being read. */
struct pp_file {
    struct pp_header *header;
    struct pp_lexer lexer;
    struct pp_file *includer;
    int folder;
    unsigned depth;
    size_t outer_conditions; /* those that were open at its start */
    unsigned outer_lines;    /* its lines outside any condition of its own */
    struct pp_token guard;   /* what its first line tested */
    unsigned directives;     /* so far */
    bool defines_second;     /* as a guarded file does */
    const char *file_literal;
    bool is_command_line; /* or the predefined macros */
};

struct pp_condition {
    bool is_settled; /* a branch was taken, or none can be */
    bool was_skipping, has_else;
};

/* Tokens that are read before the file's. */
struct pp_context {
    const struct pp_token *at, *end;
    struct pp_macro *macro; /* that they come from, or NULL */
    struct pp_call *call;   /* that holds them, or NULL */
    struct pp_token name;   /* of that macro; or the one token, if `at` is NULL */
    bool has_name_pending;
};

/* What `#pragma GCC push_options` saves. */
struct pp_options {
    const char *targets; /* the pragmas that are in force */
    const char *ending;  /* the answer for the end of the latest, if it came after the push */
    const struct pp_options *saved;
};

enum pp_stage { PP_IN_TEXT, PP_BEFORE_ARGUMENTS, PP_IN_ARGUMENTS };

struct preprocessor {
    struct arena *arena;
    const struct pp_request *request;
    const struct pp_dialect *dialect;
    struct pp_writer writer;
    const char *doubt;
    bool has_spaceship, has_openmp, has_openacc, is_strict;
    uint64_t work_left; /* grows with the text, so that macros cannot run away */

    struct map macros, pushed_macros;
    unsigned open_pushes;
    unsigned char macro_shapes[1 << 16]; /* most names are told from all macros by this alone */
    struct pp_tokens words, parameters;  /* of the directive at hand */
    bool defines_predefined;
    unsigned counter;
    struct pp_options options;

    /* Of the macros that were set outside a recording, these keep the program's own by name, and
     * what became of all others. */
    struct map own_macros;
    struct hasher macro_history;
    /* NULL outside a recording. */
    struct pp_recording *recording;
    struct pp_log *log;
    uint64_t *looked_up; /* a filter of the names that were tested for being macros */
    size_t replayed_size;

    struct header_search search;
    struct map headers, once_only_digests, folders_beside, real_folders;
    struct map *names_in_folders;
    struct pp_file *file;
    VEC(struct pp_condition) conditions;
    bool is_skipping;

    /* The next token of the file, after any directives. */
    void (*read)(struct preprocessor *p, struct pp_token *token);
    struct pp_token lookahead;
    struct pp_token line_start; /* where gcc goes back to after a `_Pragma` */
    bool has_lookahead;
    unsigned char latest_system; /* of the last token that was lexed, which a `#` inherits */
    VEC(struct pp_context) contexts;
    struct pp_call *spare_calls;
    enum pp_stage stage;
    unsigned open_calls, open_expansions; /* of macros, and of their arguments */
    bool pads_in_directive;
    uint32_t object_line; /* of the outermost macro, if that takes no arguments; else 0 */
};

/* From here on every file is at its end. */
static inline void pp_give_up(struct preprocessor *p, const char *what) {
    if (!p->doubt)
        p->doubt = str_printf(p->arena, "%s:%u has %s", p->file->header->path,
                              (unsigned)p->file->lexer.line, what);
}

static inline const char *pp_ask(struct preprocessor *p, const char *test, const char *subject,
                                 const char *setting) {
    const struct pp_header *header = p->file->header;
    return p->dialect->ask(
        p->dialect->context,
        &(struct pp_question){test, subject, setting, header->path, header->text.start});
}

/* gcc says nothing of it in a system header, and has said nothing of the command line. */
static inline void pp_warn(struct preprocessor *p, const char *what) {
    if (!p->file->lexer.system && !p->file->is_command_line)
        pp_give_up(p, what);
}

static inline bool pp_in_directive(const struct preprocessor *p) {
    return p->file->lexer.is_in_directive;
}

#endif
