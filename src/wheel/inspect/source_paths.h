/* Finds a path of the build machine among a binary's strings, as its bytes stream by. */
#ifndef WARPWHEEL_WHEEL_INSPECT_SOURCE_PATHS_H
#define WARPWHEEL_WHEEL_INSPECT_SOURCE_PATHS_H

#include "base/str.h"

/* Ready when zeroed. */
struct source_path_scan {
    bool found; /* then `text` is the first such path */
    char text[512];
    size_t length; /* of a string that began with `/` and has not ended yet */
    unsigned char last_byte;
};

/* Takes the next piece, which may end anywhere. */
void source_path_scan_add(struct source_path_scan *scan, const unsigned char *data, size_t size);

#endif
