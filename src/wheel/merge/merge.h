/* One wheel from several builds of a project, each for another CUDA major. */
#ifndef WARPWHEEL_WHEEL_MERGE_MERGE_H
#define WARPWHEEL_WHEEL_MERGE_MERGE_H

#include "project/settings.h"

/* All optional but `out_dir`. */
struct merge_options {
    const char *out_dir;
    const char *package; /* to relocate, such as `cuda.core`; NULL to find it */
    /* Patterns, relative to the package: files that stay on top, and so must be the same in all
     * inputs; and files that go to every variant even if they are. */
    struct strlist keep, move;
    const unsigned *majors; /* for each path, what it was built for, or 0 */
    const char *select_by;  /* `torch`, or the name of an installed package; NULL to find it */
    /* Of the output, with its placeholders filled in; "" for none. NULL keeps the inputs' own,
     * less its CUDA part. */
    const char *local_version;
    bool check; /* check the output as `wheel_finish` does: with an error, it is not written */
    const struct repair_settings *repair; /* of the project, for that check; or NULL */
};

/* Wheels with one project name, Python, ABI and machine, and one local version but for its CUDA
 * part: `+cu129torch2.11` goes with `+cu130torch2.11`, and not with `+cu130torch2.10` or `+cpu`. */
struct merge_group {
    struct strlist paths;
};
struct merge_groups {
    VEC_FIELDS(struct merge_group);
};
/* Judges by the file names alone, and keeps their order. A group may have just one wheel. */
struct error *merge_group_wheels(struct arena *a, const struct strlist *paths,
                                 struct merge_groups *out);
/* Why the wheel of a group of one goes with none of the other `paths`. Never NULL. */
struct error *merge_explain_lone(struct arena *a, const char *path, const struct strlist *paths);

enum merge_layout {
    MERGE_OVERLAY,    /* the inputs had `cuN/` folders, and the project's own code chooses */
    MERGE_RELOCATING, /* the package was moved to `cuN/` folders, below a generated selector */
    MERGE_IDENTICAL,  /* the inputs held the same files, as a pure package's do */
};

struct merge_result {
    const char *path; /* the wheel that was written */
    enum merge_layout layout;
    VEC(unsigned) majors;            /* ascending */
    struct strlist inputs;           /* in that order */
    const char *package, *select_by; /* of a relocating merge, or NULL */
    struct strlist extras;           /* that were added: `cu12` */
    size_t shared_count;             /* files that several inputs had, and that are stored once */
    uint64_t size;
};

/* Merges two or more wheels, which are left alone. They may have the same file name, in different
 * folders, or be named `NAME.cu12.whl`. Refuses those that do not belong together, and shows the
 * difference. Reports what it does as events. */
struct error *wheel_merge(struct arena *a, const struct strlist *paths,
                          const struct merge_options *options, struct merge_result *result);

#endif
