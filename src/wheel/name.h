/* A wheel's file name, `NAME-VERSION[-BUILD]-PYTHON-ABI-PLATFORM.whl`, and its tags. */
#ifndef WARPWHEEL_WHEEL_NAME_H
#define WARPWHEEL_WHEEL_NAME_H

#include "base/error.h"
#include "base/str.h"

struct wheel_name {
    const char *distribution;            /* as spelled in the file name: see `name_for_file` */
    const char *version;                 /* with its local part, if any */
    const char *build;                   /* or NULL */
    const char *python, *abi, *platform; /* each one tag, or several joined with dots */
};

/* Folders in `path` are ignored. */
struct error *wheel_name_parse(struct arena *a, const char *path, struct wheel_name *out);
/* Fails on a part that is empty or has characters that a file name cannot carry. */
struct error *wheel_name_validate(struct arena *a, const struct wheel_name *name);
char *wheel_file_name(struct arena *a, const struct wheel_name *name);
/* "NAME-VERSION.dist-info" and "NAME-VERSION.data". */
char *wheel_dist_info(struct arena *a, const struct wheel_name *name);
char *wheel_data_dir(struct arena *a, const struct wheel_name *name);

/* Every `PYTHON-ABI-PLATFORM` that the name stands for. */
struct strlist wheel_name_tags(struct arena *a, const struct wheel_name *name);
/* The reverse: takes the sorted union of each of the three parts. */
struct error *wheel_name_set_tags(struct arena *a, struct wheel_name *name,
                                  const struct strlist *tags);

#endif
