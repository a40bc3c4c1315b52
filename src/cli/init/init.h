/* Starting out: a new project from a template, or the table for an existing setup.py. */
#ifndef WARPWHEEL_CLI_INIT_INIT_H
#define WARPWHEEL_CLI_INIT_INIT_H

#include "base/error.h"
#include "base/str.h"

struct template_choice {
    const char *name; /* NULL for the folder's */
    bool torch, cuda, cmake;
};

/* Adds the files that it wrote, relative to `dir`, to `written`. A README or .gitignore that is
 * already there is kept; any other file in the way is an error, and then nothing is written. */
struct error *init_from_template(struct arena *a, const char *dir,
                                 const struct template_choice *choice, struct strlist *written);

struct translation {
    const char *table;    /* the text of a pyproject.toml */
    struct strlist notes; /* what could not be carried over */
};

/* Whether the folder has a project that setuptools builds. */
bool init_can_translate(struct arena *a, const char *dir);
/* Runs a copy of the folder's setup.py, if it has one, building nothing. `python` may be NULL. */
struct error *init_translate(struct arena *a, const char *dir, const char *python,
                             struct translation *out);

#endif
