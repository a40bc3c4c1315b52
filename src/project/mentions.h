/* The paths that sources and build scripts spell, as far as reading them can tell. */
#ifndef WARPWHEEL_PROJECT_MENTIONS_H
#define WARPWHEEL_PROJECT_MENTIONS_H

#include "base/str.h"

/* The words that could be paths: in C, C++ and GPU sources those of the directives that include
 * or define, and in scripts those outside comments. CMake's `${NAME}` becomes `*`. */
struct strlist mentions_in(struct arena *a, const char *file_name, const char *text);

/* How many folders above its own the file reaches, by `..` or by Python's ways to say that. */
unsigned mentions_height(struct arena *a, const char *file_name, const char *text);

/* Those of `files` that the `roots` mention, directly or through one another, and the roots. All
 * are relative to `dir`. A word stands for each file whose path ends that way. */
struct strlist mentions_follow(struct arena *a, const char *dir, const struct strlist *roots,
                               const struct strlist *files);

#endif
