/* Sets of source lines, such as those that cicc made device code of. */
#ifndef WARPWHEEL_COMPILE_LINE_SET_H
#define WARPWHEEL_COMPILE_LINE_SET_H

#include "base/hash.h"
#include "compile/narrow/tokens.h"

/* Takes the C of compile/device_source.h. Gives a line marker for each run of lines that cicc
 * emitted, with the last line in place of flags. */
const char *emitted_lines_read(struct arena *a, const char *device_source);

/* A byte for each line of one file. */
struct lines {
    VEC_FIELDS(bool);
    bool is_whole, is_in_text;
    uint32_t *ranks; /* for each line, how many before it are in the set */
};

void lines_mark(struct arena *a, struct lines *lines, unsigned long first, unsigned long last);

/* Lines of source files. Empty when zeroed. */
struct line_set {
    struct map files;        /* by absolute path */
    struct map spelled;      /* the same, by the path as a text spells it */
    const struct span *span; /* of the last token that was asked for, with its file's lines */
    const struct tokens *tokens;
    struct lines *lines;
};

void line_set_read(struct arena *a, struct line_set *set, const char *emitted_lines);
bool line_set_has(struct arena *a, struct line_set *set, const struct tokens *tokens, uint32_t at);
/* Whether the text has every file of the set. If not, emitted code would look unused. */
bool line_set_is_within(struct arena *a, struct line_set *set, const struct tokens *tokens);

/* These two give the lines of one file, which they add to the set if need be. */
struct lines *line_set_file(struct arena *a, struct line_set *set, const char *path);
struct lines *line_set_file_at(struct arena *a, struct line_set *set, const struct tokens *tokens,
                               uint32_t at);
/* Sets each file's `ranks`, and gives a digest of where the lines are. */
struct digest line_set_rank(struct arena *a, const struct line_set *set);

#endif
