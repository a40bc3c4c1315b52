/* Files of mail-style headers: METADATA, PKG-INFO and WHEEL. */
#ifndef WARPWHEEL_PROJECT_HEADERS_H
#define WARPWHEEL_PROJECT_HEADERS_H

#include "base/error.h"
#include "base/str.h"

struct header {
    const char *name;
    const char *value; /* a folded value keeps its newlines and indents */
};

/* Empty when zeroed. Names match in any case. */
struct headers {
    VEC_FIELDS(struct header);
    const char *body; /* what follows the first empty line, or NULL */
};

/* Reads as Python's email parser does: a line that is no header starts the body. */
struct headers headers_parse(struct arena *a, const char *text);
char *headers_text(struct arena *a, const struct headers *headers);
/* A copy that can be changed on its own. */
struct headers headers_copy(struct arena *a, const struct headers *headers);

const char *headers_get(const struct headers *headers, const char *name); /* the first, or NULL */
struct strlist headers_get_all(struct arena *a, const struct headers *headers, const char *name);
/* Goes after the last header of that name, else at the end. Strings are not copied. */
void headers_add(struct arena *a, struct headers *headers, const char *name, const char *value);
/* The same, unless that name has that value already. */
void headers_add_unique(struct arena *a, struct headers *headers, const char *name,
                        const char *value);
/* Replaces the first of that name, or adds one. */
void headers_set(struct arena *a, struct headers *headers, const char *name, const char *value);
void headers_remove(struct headers *headers, const char *name); /* all of that name */

#endif
