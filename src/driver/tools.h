/* The programs that a build runs beside the compilers. */
#ifndef WARPWHEEL_DRIVER_TOOLS_H
#define WARPWHEEL_DRIVER_TOOLS_H

#include "driver/cell.h"

/* Looks for "ninja" or "cmake" beside warpwheel, beside Python and on `PATH`. The error says how
 * to install it. */
struct error *tool_find(struct arena *a, struct cell *cell, const char *name, const char **path);
/* One that is found may not: under pip's isolation, a launcher script cannot import its package. */
bool tool_works(struct arena *a, struct cell *cell, const char *name);

#endif
