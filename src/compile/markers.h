/* The line markers of preprocessed text: `# 12 "path/file.h" 1 3`. */
#ifndef WARPWHEEL_COMPILE_MARKERS_H
#define WARPWHEEL_COMPILE_MARKERS_H

#include "base/arena.h"

struct marker {
    uint32_t line;
    const char *quoted; /* the name as it stands, quotes included */
    size_t quoted_size;
    bool enters, is_system, is_c; /* flags 1, 3 and 4 */
    bool is_working_folder;       /* gcc names that too when it writes debug information */
};

/* False if the line at `text` is no marker. The text must end with a NUL somewhere. */
bool marker_read(const char *text, struct marker *out);
/* Where the first marker at or after `text` starts, or NULL. */
const char *marker_next(const char *text, struct marker *marker);
char *marker_path(struct arena *a, const struct marker *marker);
/* Past the string or character literal that starts at `quote`. */
const char *marker_skip_quoted(const char *quote);

#endif
