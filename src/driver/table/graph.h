/* One Ninja graph for all modules. */
#ifndef WARPWHEEL_DRIVER_TABLE_GRAPH_H
#define WARPWHEEL_DRIVER_TABLE_GRAPH_H

#include "driver/table/module.h"

/* Writes `build.ninja` and `compile_commands.json`, and brings every module up to date. */
struct error *graph_build(struct arena *a, struct cell *cell, struct modules *modules);

#endif
