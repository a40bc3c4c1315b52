/* What the Linux loader would load for a binary of the wheel, were it installed for a Python. */
#ifndef WARPWHEEL_WHEEL_CHECK_LOAD_SCOPE_H
#define WARPWHEEL_WHEEL_CHECK_LOAD_SCOPE_H

#include "wheel/inspect/survey.h"
#include "wheel/required.h"

struct loaded {
    const char *path;                       /* on disk, or the member's name */
    const struct surveyed_binary *in_wheel; /* or NULL */
    const struct binary_facts *facts;       /* of one on disk, only its names, needs and versions */
    const struct elf_exports *table;        /* of one on disk */
    struct map exports;                     /* of one in the wheel; filled on first use */
};

/* Keeps each file that was read, for all the scopes of one wheel. */
struct loader {
    struct arena *a;
    const struct survey *survey;
    const struct python *python;
    const char *machine;
    struct strlist system_dirs;
    struct required required;
    struct strlist library_dirs; /* of a build: where the linker found libraries */
    struct map by_path;
    VEC(struct os_mapping) mappings;
};
struct loader loader_new(struct arena *a, const struct survey *survey, const struct python *python,
                         const char *machine);
void loader_close(struct loader *loader);

/* These give NULL for what the loader would pass over: nothing, or a file for another machine. */
struct loaded *loader_member(struct loader *loader, const struct surveyed_binary *binary);
struct loaded *loader_open(struct loader *loader, const char *path);
/* What `dlopen` would find by a name or a path. */
struct loaded *loader_find(struct loader *loader, const char *name);
/* The library that `import torch` opens globally, and with it NVIDIA's. */
struct loaded *loader_torch_globals(struct loader *loader);
/* A library of a required package that defines the symbol. `package` may be NULL. */
struct loaded *loader_required_definer(struct loader *loader, const char *symbol,
                                       const char **package);
bool loaded_defines(struct loader *loader, struct loaded *library, const char *symbol);

struct unfound {
    const char *name;
    const struct loaded *needed_by;
};

struct load_scope {
    VEC(struct loaded *) libraries; /* in the order of loading */
    struct map by_name;             /* gives a `struct loaded`, or NULL if it was not found */
    VEC(struct unfound) unfound;    /* the driver's libraries are not among them */
    bool needs_driver, lacks_driver;
};

/* Libraries that torch and NVIDIA's packages provide count as found wherever those are installed,
 * since importing them loads them. */
struct load_scope load_scope_of(struct loader *loader, const struct surveyed_binary *binary);
/* Adds a library, unless it is NULL, and what it needs. */
void load_scope_add(struct loader *loader, struct load_scope *scope, struct loaded *root);
bool load_scope_defines(struct loader *loader, const struct load_scope *scope, const char *symbol);

#endif
