/* Builds a project from its own table: CMake steps first, then the extensions. */
#ifndef WARPWHEEL_DRIVER_TABLE_NATIVE_H
#define WARPWHEEL_DRIVER_TABLE_NATIVE_H

#include "driver/cell.h"
#include "wheel/check/check.h"

struct native_result {
    const char *wheel; /* in the build folder; NULL for an in-place build */
    /* A binary needs a library that it will find only once the wheel is repaired. */
    bool needs_repair;
    struct check_build build;
};

/* `cell` is configured (native/configure.h) but not started. */
struct error *native_build(struct arena *a, struct cell *cell, struct native_result *result);

#endif
