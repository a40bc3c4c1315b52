/* Narrowing: leaves out of preprocessed text the library declarations that the program cannot
 * reach, so that the compiler parses a fifth as much. Of the program's own text, only an empty
 * namespace or linkage block may go. */
#ifndef WARPWHEEL_COMPILE_NARROW_NARROW_H
#define WARPWHEEL_COMPILE_NARROW_NARROW_H

#include "base/str.h"

/* A header that every use of torch reads. */
#define TORCH_LANDMARK "/c10/macros/Macros.h"

/* How much narrowing leaves out, in the order in which the levels are tried. */
enum level { LEVEL_TIGHT, LEVEL_LOOSE, LEVEL_UNTOUCHED };

struct narrowed {
    struct strbuf text;
    size_t tokens_before, tokens_after;
    const char *blocker; /* why text that was understood must stay whole, or NULL */
};

/* Whether the text reads torch's headers, the ones that make narrowing worth its while. */
bool narrow_applies(const char *text, size_t size);
/* A NUL must follow the text. False if it could not be understood, or has a blocker. */
bool narrow_text(struct arena *a, const char *text, size_t size, enum level level,
                 struct narrowed *out);

#endif
