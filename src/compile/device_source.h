/* Beside the PTX, cicc writes the device's part of the program as C, in a `.gpu` file. It has only
 * what the kernels reach, with templates, overloads and constants resolved, and with line markers.
 */
#ifndef WARPWHEEL_COMPILE_DEVICE_SOURCE_H
#define WARPWHEEL_COMPILE_DEVICE_SOURCE_H

#include "base/hash.h"
#include "base/str.h"
#include "engine/path_map.h"

struct device_program {
    /* Of its functions and variables, the types that they use, and the lines of cicc's input that
     * the functions came from. */
    struct digest digest;
    /* The same, with the numbers of those lines in place of their landmarks, if they count. */
    struct digest positions;
    struct strbuf line_hashes; /* a word for each of those lines */
};

/* `text` is cicc's input, and `cwd` the folder that it was made in. With `places`, for line
 * information, files, columns and the order of lines count too. False if either is not understood,
 * or the C leaves a doubt. A NUL must follow each. */
bool device_source_read(struct arena *a, const char *device_source, const struct strbuf *text,
                        const char *cwd, const struct path_map *places, struct device_program *out);
/* Whether each of the lines is somewhere in `text`. If not, that text is another program. */
bool device_lines_remain(struct arena *a, const char *line_hashes, const struct strbuf *text);

#endif
