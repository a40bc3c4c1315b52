/* What the Linux loader would load for a binary of the wheel, were it installed for a Python. */
#ifndef WARPWHEEL_WHEEL_CHECK_LOAD_SCOPE_H
#define WARPWHEEL_WHEEL_CHECK_LOAD_SCOPE_H

#include "sdk/python.h"
#include "wheel/inspect/survey.h"

struct loaded {
    const char *path;                       /* on disk, or the member's name */
    const struct surveyed_binary *in_wheel; /* or NULL */
    const struct binary_facts *facts;
    struct map exports; /* `NAME`, filled on first use */
};

/* Keeps each file that was read, for all the scopes of one wheel. */
struct loader {
    struct arena *a;
    const struct survey *survey;
    const struct python *python;
    const char *machine;
    struct strlist system_dirs;
    struct map by_path;
};
struct loader loader_new(struct arena *a, const struct survey *survey, const struct python *python,
                         const char *machine);

struct unfound {
    const char *name;
    const struct loaded *needed_by;
};

struct load_scope {
    VEC(struct loaded *) libraries; /* in the order of loading */
    struct map by_name;             /* gives a `struct loaded`, or NULL if it was not found */
    VEC(struct unfound) unfound;    /* the driver's libraries are not among them */
    bool lacks_driver;
};

/* Libraries that torch and NVIDIA's packages provide count as found wherever those are installed,
 * since importing them loads them. */
struct load_scope load_scope_of(struct loader *loader, const struct surveyed_binary *binary);
bool load_scope_defines(struct loader *loader, const struct load_scope *scope, const char *symbol);

#endif
