/* Which of a package's files its Python code seems to reach by their paths. It goes by the text
 * alone, and looks into no binary. */
#ifndef WARPWHEEL_WHEEL_MERGE_READING_H
#define WARPWHEEL_WHEEL_MERGE_READING_H

#include "wheel/merge/job.h"

/* A folder whose files the code finds without spelling their names. */
struct folder_search {
    const char *dir;
    unsigned finds;
};

struct reading {
    struct map words;         /* parts of paths in strings: `configs`, `libx.so`, `.json` */
    struct map located;       /* `_C`, where the code has `_C.__file__` */
    struct strlist uses_file; /* the modules that read `__file__`, relative to the package */
    VEC(struct folder_search) searches;
    bool loads_libraries;
};

struct error *reading_make(struct arena *a, const struct merge_job *job, const struct root *root,
                           struct reading *out);
bool reading_reaches(struct arena *a, const struct merge_job *job, const struct reading *reading,
                     const struct merge_file *file);
/* Whether it is a module whose `__file__` other code asks for. */
bool reading_locates(struct arena *a, const struct reading *reading, const struct merge_file *file);

#endif
