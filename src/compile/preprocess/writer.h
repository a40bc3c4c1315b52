/* Tokens as preprocessed text, with the blanks and the line markers that gcc would give them. */
#ifndef WARPWHEEL_COMPILE_PREPROCESS_WRITER_H
#define WARPWHEEL_COMPILE_PREPROCESS_WRITER_H

#include "base/str.h"
#include "compile/preprocess/lexer.h"

/* Where a line marker has its file's name. */
struct pp_mention {
    size_t start, end, file_number;
};

struct pp_writer {
    struct arena *arena;
    struct strbuf text;
    const char *file;   /* escaped */
    size_t file_number; /* in a recording */
    bool notes_mentions;
    VEC(struct pp_mention) mentions;
    uint32_t line;
    bool is_line_open, is_after_padding, was_system;
    bool has_far_column;     /* at which gcc may not keep a token */
    bool follows_each_token; /* `was_system` does, from gcc 13 on; before, it follows the markers */
    enum pp_spacing spacing;
    struct pp_token previous; /* PP_END at the start of a line */
};

/* `flag` is " 1" on entering `writer->file`, " 2" on returning to it, or "". */
void pp_write_marker(struct pp_writer *writer, uint32_t line, const char *flag,
                     enum pp_system system);
/* Ends the line, and goes to that one. True if it took a marker. */
bool pp_write_move(struct pp_writer *writer, uint32_t line, enum pp_system system);
/* Goes to the token's line and column. True if it took a marker. */
bool pp_write_line_start(struct pp_writer *writer, const struct pp_token *token);
void pp_write_bytes(struct pp_writer *writer, const char *bytes, size_t size);
void pp_write_token(struct pp_writer *writer, const struct pp_token *token);
/* `words` is what follows `#pragma`. */
void pp_write_pragma(struct pp_writer *writer, uint32_t line, enum pp_system system,
                     const struct pp_tokens *words);

#endif
