/* The two files of a remote step: the parcel that goes out, and the reply that comes back. Both
 * have the form of a cache entry, so one that was cut or changed on its way is refused. */
#ifndef WARPWHEEL_COMPILE_REMOTE_PARCEL_H
#define WARPWHEEL_COMPILE_REMOTE_PARCEL_H

#include "base/os/process.h"
#include "compile/cicc.h"
#include "engine/cache.h"

/* Stands in a parcel's words for the worker's folder. Below that, files have the sender's paths. */
#define PARCEL_ROOT "/warpwheel-root"

struct parcel {
    struct strlist argv, env;
    const char *cwd;
    struct strlist programs;    /* all that the step may look up by name */
    struct strlist tools;       /* files that the worker's machine must have as the sender does */
    struct strlist tool_states; /* of each: its `file_state`, then its `loaded_libraries` */
    /* A command that must write preprocessed text with this `text_digest`. May be empty. */
    struct strlist check;
    const char *check_digest;
    struct cache_entry inputs; /* named by their absolute paths */
    struct strlist outputs;
    struct cicc_files cicc; /* whose C, of up to hundreds of megabytes, goes back as a summary */
    double queued_seconds;  /* that its packing waited for a local core; not sent */
};

struct reply {
    const char *node;
    struct os_result result;
    struct cache_entry outputs; /* those that the step wrote */
};

/* `seal` identifies the parcel, and no reply to another is read. */
struct error *parcel_write(struct arena *a, const struct parcel *parcel, const char *path,
                           struct digest *seal);
struct error *parcel_read(struct arena *a, const char *path, struct parcel *out,
                          struct digest *seal);
struct error *reply_write(struct arena *a, const struct reply *reply, const struct digest *seal,
                          const char *path);
struct error *reply_read(struct arena *a, const char *path, const struct digest *seal,
                         struct reply *out);
/* For an entry that has been decoded. False if it is no reply. */
bool reply_from_entry(struct arena *a, const struct cache_entry *entry, struct reply *out);

/* Of preprocessed text, less its line markers and white space, in which preprocessors differ. */
const char *text_digest(struct arena *a, const char *text);

#endif
