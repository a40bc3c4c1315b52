/* The lines in which `cl -showIncludes` names each header that it reads. */
#ifndef WARPWHEEL_COMPILE_MSVC_NOTES_H
#define WARPWHEEL_COMPILE_MSVC_NOTES_H

#include "base/str.h"

struct include_notes {
    struct strlist files;
    const char *rest;   /* the other lines, but for the source's name, which cl always prints */
    bool is_translated; /* Visual Studio's language is not English */
    bool is_incomplete; /* a name is in the console's code page, and so leads to no file */
};

/* Relative names are taken from `dir`, which may be "". */
struct include_notes include_notes_read(struct arena *a, const char *output, const char *source,
                                        const char *dir);
/* The first of `files` is the source, which gets no line. */
void include_notes_write(struct arena *a, const struct strlist *files, struct strbuf *out);

#endif
