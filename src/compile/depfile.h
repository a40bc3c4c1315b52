/* The Makefile fragments in which compilers list the headers that they read. */
#ifndef WARPWHEEL_COMPILE_DEPFILE_H
#define WARPWHEEL_COMPILE_DEPFILE_H

#include "base/str.h"

struct depfile_request {
    bool is_wanted, skips_system, has_phony_targets;
    const char *path;
    struct strlist targets; /* quoted already */
};

const char *depfile_quote(struct arena *a, const char *path);
/* The first of `files` is the source. */
const char *depfile_text(struct arena *a, const struct depfile_request *request,
                         const struct strlist *files);
/* What any of its rules depends on. */
struct strlist depfile_parse(struct arena *a, const char *text);

#endif
