/* The folder that a build reads, which an sdist is unpacked to, and the one that it writes. */
#ifndef WARPWHEEL_DRIVER_SOURCE_H
#define WARPWHEEL_DRIVER_SOURCE_H

#include "base/fs.h"
#include "driver/request.h"

/* The paths are absolute. */
struct build_source {
    const char *dir, *out_dir;
    const char *archive; /* or NULL */
    struct scratch_dir scratch;
};

struct error *build_source_open(struct arena *a, const struct build_request *request,
                                struct build_source *out);
/* Also after a failure to open it. */
void build_source_close(struct build_source *source);

#endif
