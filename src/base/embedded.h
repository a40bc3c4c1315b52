/* The files under python/helpers/ and data/, compiled into the program. */
#ifndef WARPWHEEL_BASE_EMBEDDED_H
#define WARPWHEEL_BASE_EMBEDDED_H

#include <stddef.h>

struct embedded_file {
    const char *name; /* relative to its folder: `probe.py`, `templates/cuda/pyproject.toml` */
    const char *data; /* a NUL follows the bytes */
    size_t size;
};

/* Sorted by name, and ended by a row whose name is NULL. Written by cmake/embed.cmake. */
extern const struct embedded_file embedded_files[];

/* The text of a file that is known to exist: a wrong name is a bug, and ends the program. */
const char *embedded_text(const char *name);

#endif
