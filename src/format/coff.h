/* Objects for Windows, plain or made with `-bigobj`. */
#ifndef WARPWHEEL_FORMAT_COFF_H
#define WARPWHEEL_FORMAT_COFF_H

#include "base/str.h"

struct coff_object {
    struct strlist defined;    /* the symbols that other objects can use */
    struct strlist directives; /* its flags for the linker, such as `/EXPORT:name` */
};

/* False if it is damaged or of another kind, as those for link-time optimization are. */
bool coff_read(struct arena *a, const unsigned char *data, size_t size, struct coff_object *out);

#endif
