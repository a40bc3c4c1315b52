/* A cell that is built for a manylinux policy. Each function does nothing for any other cell. */
#ifndef WARPWHEEL_DRIVER_PORTABLE_H
#define WARPWHEEL_DRIVER_PORTABLE_H

#include "driver/cell.h"
#include "wheel/repair/repair.h"

/* Sets `cell->sdk.manylinux`, before any compiler is looked for. */
struct error *portable_choose(struct arena *a, struct cell *cell);
/* Fetches the toolchain, and keeps its folder out of the objects. Before the session begins. */
struct error *portable_start(struct arena *a, struct cell *cell);
/* Makes the repair of `wheel` fail unless it meets the policy. */
struct error *portable_demand(struct arena *a, struct cell *cell, const char *wheel,
                              struct repair_options *options);

#endif
