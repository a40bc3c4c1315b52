/* What was found, under the names that CMake and its modules read. */
#ifndef WARPWHEEL_DRIVER_CMAKE_HANDOVER_H
#define WARPWHEEL_DRIVER_CMAKE_HANDOVER_H

#include "driver/cell.h"

struct handover {
    /* For `cmake -C`. Unlike with `-D`, CMake does not warn of entries that a project ignores, so
     * such a warning is left for the user's own defines. */
    struct strbuf script;
    struct strlist env;
};

struct error *handover_make(struct arena *a, struct cell *cell, const struct cmake_step *step,
                            struct handover *out);

#endif
