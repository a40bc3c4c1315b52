/* Answers that were slow to get, kept as memos in the cache for as long as the files that they came
 * from stay the same. A cache folder that cannot be written only costs time. */
#ifndef WARPWHEEL_TOOLCHAIN_PROBE_H
#define WARPWHEEL_TOOLCHAIN_PROBE_H

#include "base/os/os.h"

struct probe {
    struct strlist key;     /* the question: all that the answer depends on, except files */
    struct strlist watched; /* files and folders, absent ones too; may grow until it is stored */
    struct strlist made;    /* files that getting the answer wrote; they are watched too */
    int64_t asked_ns;       /* set by `probe_recall` */
};

/* Adds the values of environment variables to the key. `names` ends with NULL. */
void probe_add_variables(struct arena *a, struct probe *probe, const char *const *names);
/* NULL if it was never stored, or if a file that was watched then has changed. */
const char *probe_recall(struct arena *a, struct probe *probe);
/* Stores nothing if a watched file changed since `probe_recall`: the answer may be from before. */
void probe_store(struct arena *a, const struct probe *probe, const char *answer);

/* The output, both streams, of a program given by its path. Only a success is remembered.
 * `argv` ends with NULL. */
struct error *probe_argv(struct arena *a, const char *const *argv, const char **out);

#endif
