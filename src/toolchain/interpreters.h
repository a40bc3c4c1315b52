/* From a version such as `3.12` or `3.14t` to a CPython: one that is installed, else a new one. */
#ifndef WARPWHEEL_TOOLCHAIN_INTERPRETERS_H
#define WARPWHEEL_TOOLCHAIN_INTERPRETERS_H

#include "toolchain/python.h"

struct python_version {
    struct release release; /* at least the major and the minor */
    bool free_threaded;
};

/* Reads `3.12`, `3.12.4` or `3.14t`. False for anything else, such as a program's name, or NULL. */
bool python_version_parse(const char *text, struct python_version *out);
char *python_version_text(struct arena *a, struct python_version version);

/* Looks on `PATH`, in pyenv, among uv's and in our own store; never gives a virtual environment.
 * Each candidate is run and asked what it is, and must have its headers. When there is none,
 * says so and installs one: through uv, else from conda-forge. */
struct error *interpreter_provide(struct arena *a, struct python_version version, bool offline,
                                  struct python *out);

/* Where an installation at `prefix` would have its interpreter. */
const char *interpreter_in(struct arena *a, const char *prefix, struct python_version version);
/* Runs one candidate, or the interpreter behind it. The error says why it is not that version. */
struct error *interpreter_open(struct arena *a, const char *program, struct python_version version,
                               struct python *out);

#endif
