/* Reads what was built, and compares it with what was asked for. */
#ifndef WARPWHEEL_DRIVER_TABLE_AUDIT_H
#define WARPWHEEL_DRIVER_TABLE_AUDIT_H

#include "driver/table/module.h"

/* An error if the module lacks an architecture. */
struct error *audit_module(struct arena *a, struct cell *cell, const struct module *module);
/* For a build in which CMake steps or flags have the last word: see `coverage_check`. Also warns of
 * a back end of which there is no trace. */
struct error *audit_product(struct arena *a, struct cell *cell, const struct modules *modules,
                            const struct built_files *all);

#endif
