/* The errors among the messages of gcc, clang and NVIDIA's front ends, and the places they name. */
#ifndef WARPWHEEL_COMPILE_COMPLAINTS_H
#define WARPWHEEL_COMPILE_COMPLAINTS_H

#include "base/str.h"

/* One line of the messages that names a place. */
struct complaint {
    const char *file;
    uint32_t line;
    const char *error; /* what follows "error: ", with `'` for any quote; NULL if it is no error */
    size_t offset;     /* of its line in the messages */
    /* The error arose in a template's instantiation, which other declarations could have spared it,
     * or in a predefined macro, which clang expands even in preprocessed text. */
    bool is_indirect;
};

struct complaints {
    VEC_FIELDS(struct complaint);
};

/* An error that names no place has the file "". */
struct complaints complaints_read(struct arena *a, const char *messages);

#endif
