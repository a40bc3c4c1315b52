/* Unpacks archives from elsewhere: sdists, toolkits and libtorch. */
#ifndef WARPWHEEL_FORMAT_EXTRACT_H
#define WARPWHEEL_FORMAT_EXTRACT_H

#include "base/error.h"

struct extract_options {
    /* Every member lies in one top folder, which is dropped. */
    bool strip_top;
    /* Takes only the members for which this is true, by their path after stripping. May be NULL. */
    bool (*wanted)(void *context, const char *path);
    void *context;
};

/* Unpacks a zip, or a tar that is plain or under gzip or xz, into `dir`, which is made if absent.
 * A member replaces a file of its name. Files keep their executable bit, and a tar's their time.
 *
 * Nothing is written outside `dir`, and no link that leads out of it is left: such a member is an
 * error, as is a device, a pipe, a repeated name and what is over format/limits.h. After an error
 * `dir` is incomplete, so unpack into a temporary folder. `options` may be NULL. */
struct error *extract_archive(struct arena *a, const char *archive, const char *dir,
                              const struct extract_options *options);

#endif
