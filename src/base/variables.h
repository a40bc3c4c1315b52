/* The environment variables that matter to a build, each with its roles. Every list of variables is
 * a selection from this table, or comes from `os_record_env`, which tells what was really read. */
#ifndef WARPWHEEL_BASE_VARIABLES_H
#define WARPWHEEL_BASE_VARIABLES_H

#include "base/str.h"

enum variable_role {
    /* Other programs read these, so no record of ours shows them. */
    VAR_PREPROCESSOR = 1 << 0, /* changes the preprocessed text */
    VAR_CODE = 1 << 1,         /* changes the code that is made from that text */
    VAR_DRIVER = 1 << 2,       /* changes the commands that a compiler's driver runs */
    VAR_LINKER = 1 << 3,
    VAR_PKG_CONFIG = 1 << 4,
    VAR_ANY_COMPILER = VAR_PREPROCESSOR | VAR_CODE | VAR_DRIVER,
    VAR_SEARCH_PATH = 1 << 5, /* folders in which gcc and clang look for headers or libraries */

    VAR_CHOICE = 1 << 6, /* chooses a part of the target, or adds flags */
    VAR_CUDA_ARCHS = 1 << 7,
    VAR_HIP_ARCHS = 1 << 8,
    VAR_ARCHS = VAR_CUDA_ARCHS | VAR_HIP_ARCHS,
    VAR_COUNT = 1 << 9,      /* a number of jobs or threads */
    VAR_PORTABLE = 1 << 10,  /* means the same in a container, and so is passed to one */
    VAR_TRANSIENT = 1 << 11, /* differs between shells and runs, and changes no result */
};

struct variable {
    const char *names;   /* separated by spaces; the first that is set wins */
    unsigned roles;      /* 0 if it is only listed in the manual */
    const char *meaning; /* for the manual; NULL if only warpwheel itself sets it */
};
/* Ends with a zeroed row. */
extern const struct variable variable_table[];

/* The names that have any of the roles, in order of precedence. Some end with `*`, and stand for
 * all names that start so. */
struct strlist variable_patterns(struct arena *a, unsigned roles);
/* The same without those that end with `*`. */
struct strlist variable_names(struct arena *a, unsigned roles);
/* `text` is a name or `NAME=VALUE`. */
bool variable_has_role(const char *text, unsigned roles);
/* The `NAME=VALUE` entries of our environment that have any of the roles, sorted. */
struct strlist variable_settings(struct arena *a, unsigned roles);
/* Takes the folders at or below `dir` out of a list such as `PATH`. */
void variable_drop_dirs(struct arena *a, const char *name, const char *dir);

#endif
