/* The line information in cicc's PTX. `.file 1 "name"` gives a file a number, and `.loc 1 LINE
 * COLUMN` places code, with `inlined_at 1 LINE COLUMN` for the call that it came through. */
#ifndef WARPWHEEL_FORMAT_PTX_LINES_H
#define WARPWHEEL_FORMAT_PTX_LINES_H

#include "base/str.h"

struct place {
    uint32_t file, line;
};

/* Each once, by file and then by line. Line 0 means no line, and is not among them. */
struct places {
    VEC_FIELDS(struct place);
};

/* The index of a place, or SIZE_MAX. */
size_t places_find(const struct places *places, struct place place);

/* Where the text has the number of a line. */
struct line_mention {
    const char *start, *end;
    struct place place;
};

struct ptx_lines {
    const char *text;
    struct strlist files; /* from number 1 on, each from its opening quote to the text's end */
    struct places places;
    VEC(struct line_mention) mentions;
};

/* False if a directive is not as cicc writes it. The text must outlive `out`. */
bool ptx_lines_read(struct arena *a, const char *ptx, struct ptx_lines *out);
/* The text with other lines: `moved` has an item for each place. */
struct strbuf ptx_lines_move(struct arena *a, const struct ptx_lines *lines,
                             const struct place *moved);

#endif
