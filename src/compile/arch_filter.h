/* Holds a build script's own list of GPU architectures to the GPUs that the user named. */
#ifndef WARPWHEEL_COMPILE_ARCH_FILTER_H
#define WARPWHEEL_COMPILE_ARCH_FILTER_H

#include "base/str.h"

/* Names of images, such as `sm_80` and `compute_90`. */
struct arch_changes {
    struct strlist left_out;
    struct strlist added; /* for a named GPU on which nothing of the command's would run */
};

/* The command with only the images that the driver would load on the named GPUs, which are spelled
 * as in `CUDAARCHS` and may include AMD's. A command is given back as it is if it names no
 * architecture, or names one in a way that is not understood. */
struct strlist arch_filter_command(struct arena *a, const char *named, const struct strlist *argv,
                                   struct arch_changes *changes);

#endif
