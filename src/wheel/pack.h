/* The jobs of the `wheel` tool. Each gives the path of what it made. */
#ifndef WARPWHEEL_WHEEL_PACK_H
#define WARPWHEEL_WHEEL_PACK_H

#include "base/error.h"
#include "base/str.h"

/* The name comes from the `.dist-info` folder and its WHEEL file. `build` replaces the build tag
 * unless it is NULL; "" removes it. */
struct error *wheel_pack(struct arena *a, const char *dir, const char *build, const char *out_dir,
                         const char **path);

/* Into `out_dir/NAME-VERSION`, which is touched only once every member is verified. */
struct error *wheel_unpack(struct arena *a, const char *wheel_path, const char *out_dir,
                           const char **path);

/* NULL leaves a part as it is. */
struct retag_options {
    /* Dotted sets, which replace the tags; or are added after `+`, or removed after `-`. */
    const char *python, *abi, *platform;
    const char *build, *local_version; /* "" removes it */
    const char *out_dir;               /* NULL for the wheel's own folder */
    bool remove_input;
};
/* The result may replace `wheel_path` itself, but no other of the files in `kept`. */
struct error *wheel_retag(struct arena *a, const char *wheel_path,
                          const struct retag_options *options, const struct strlist *kept,
                          const char **path);

#endif
