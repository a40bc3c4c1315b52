/* Adding code of ours to a user's Python file, whose encoding is not known. */
#ifndef WARPWHEEL_WHEEL_PYTHON_SOURCE_H
#define WARPWHEEL_WHEEL_PYTHON_SOURCE_H

#include "base/str.h"

/* `source` with whole `lines` as its first code after any docstring and `__future__` imports. */
const char *python_insert_first(struct arena *a, const char *source, const char *lines);

/* A path as `b"..."`, which is ASCII whatever the path holds. */
const char *python_bytes_literal(struct arena *a, const char *path);
/* The path again, from text that starts with such a literal. */
const char *python_read_bytes_literal(struct arena *a, const char *text);

#endif
