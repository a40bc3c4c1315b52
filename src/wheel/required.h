/* The installed packages that a wheel requires, and the libraries that they provide. */
#ifndef WARPWHEEL_WHEEL_REQUIRED_H
#define WARPWHEEL_WHEEL_REQUIRED_H

#include "base/map.h"
#include "toolchain/python.h"

struct required_package {
    const char *name;      /* normalized */
    const char *site;      /* the folder that it is installed in */
    const char *dist_info; /* NULL for the sources of an editable install, which come as a second */
    struct strlist files;  /* relative to `site`; see `required_files` */
};

/* Set the first two fields. Nothing is read until it is asked for, as most builds never ask. */
struct required {
    const struct python *python; /* NULL for no environment, which has no packages */
    struct strlist requirements; /* the wheel's `Requires-Dist` */

    bool is_read;
    VEC(struct required_package) packages; /* also those that they require in turn */
    struct strlist absent;                 /* required, but not installed */
};

void required_read(struct arena *a, struct required *required);
const struct strlist *required_files(struct arena *a, struct required_package *package);
bool file_is_library(struct arena *a, const char *path); /* by its name */

struct required_library {
    const char *package;
    const char *installed; /* relative to site-packages */
    const char *path;      /* on this machine */
};
/* By a soname or a DLL's name; false if no package has it. */
bool required_find_library(struct arena *a, struct required *required, const char *name,
                           struct required_library *out);

#endif
