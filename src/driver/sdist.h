/* Source distributions. The same files give the same bytes, whatever their folder and times. */
#ifndef WARPWHEEL_DRIVER_SDIST_H
#define WARPWHEEL_DRIVER_SDIST_H

#include "project/project.h"

/* Writes `OUT_DIR/NAME-VERSION.tar.gz` for a native project, and gives that path. */
struct error *sdist_write(struct arena *a, const struct project *project, const char *out_dir,
                          const char **path);

#endif
