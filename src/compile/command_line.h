/* A compiler's command line, taken apart. */
#ifndef WARPWHEEL_COMPILE_COMMAND_LINE_H
#define WARPWHEEL_COMPILE_COMMAND_LINE_H

#include "compile/depfile.h"

/* clang counts as GNU, and clang-cl as MSVC. */
enum family { FAMILY_OTHER, FAMILY_GNU, FAMILY_NVCC, FAMILY_HIPCC, FAMILY_MSVC };

enum flag_role {
    FLAG_CODE,   /* may change the object for the same preprocessed text */
    FLAG_DEFINE, /* only the preprocessor reads it, as text */
    FLAG_SEARCH, /* only the preprocessor reads it, as a folder */
    FLAG_FORCED, /* a header that comes before the source */
};

struct flag {
    enum flag_role role;
    const char *word, *value; /* `value` is NULL unless it is a word of its own */
};

struct command_line {
    enum family family;
    struct strlist argv;
    VEC(struct flag) flags; /* all but the compiler and what has a field below */
    const char *source, *output;
    const char *language; /* from `-x`, or NULL */
    bool compiles, preprocesses;
    struct depfile_request deps;
    bool shows_includes; /* cl's way to ask for the headers */
    /* Why the line is not fully understood, and so must run as it is; NULL if it is. */
    const char *obstacle;
};

enum family command_family(const char *compiler);
void command_line_read(struct arena *a, enum family family, const struct strlist *argv,
                       struct command_line *out);

/* With the words of each `@FILE` after its name, and so on for the files that those name. */
struct strlist command_with_response_files(struct arena *a, const char *cwd,
                                           const struct strlist *words);
bool command_word_is_source(const char *word);
/* nvcc's `-dc` and its like, which stand in place of `-c`. */
bool command_word_is_separate_compile(const char *word);
/* cl, clang-cl, or the nvcc that drives cl. */
bool command_line_is_for_windows(const struct command_line *line);

enum { ALL_FLAGS = 0xf };
#define FLAGS_OF(role) (1u << (role))
void command_line_add_flags(struct arena *a, const struct command_line *line, unsigned roles,
                            struct strlist *words);
bool command_line_has_debug_info(const struct command_line *line);

#endif
