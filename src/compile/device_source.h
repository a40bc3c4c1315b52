/* Beside the PTX, cicc writes the device's part of the program as C, in a `.gpu` file. It has only
 * what the kernels reach, with templates, overloads and constants resolved, and with line markers.
 */
#ifndef WARPWHEEL_COMPILE_DEVICE_SOURCE_H
#define WARPWHEEL_COMPILE_DEVICE_SOURCE_H

#include "base/hash.h"
#include "compile/narrow/tokens.h"
#include "engine/path_map.h"

/* A line marker for each run of lines that cicc emitted, with the last line in place of flags. */
const char *emitted_lines_read(struct arena *a, const char *device_source);

struct device_program {
    /* Of its functions and variables, the types that they use, and the lines of cicc's input that
     * the functions came from. */
    struct digest digest;
    /* The same, with the numbers of those lines in place of their landmarks, if they count. */
    struct digest positions;
    struct strbuf line_hashes; /* a word for each of those lines */
};

/* `text` is cicc's input. With `places`, for line information, files, columns and the order of
 * lines count too. False if either is not understood, or the C leaves a doubt. A NUL must follow
 * each. */
bool device_source_read(struct arena *a, const char *device_source, const struct strbuf *text,
                        const struct path_map *places, struct device_program *out);
/* Whether each of the lines is somewhere in `text`. If not, that text is another program. */
bool device_lines_remain(struct arena *a, const char *line_hashes, const struct strbuf *text);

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

#endif
