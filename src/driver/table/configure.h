/* From a project's table to one configuration: back ends, conditions and placeholders. */
#ifndef WARPWHEEL_DRIVER_TABLE_CONFIGURE_H
#define WARPWHEEL_DRIVER_TABLE_CONFIGURE_H

#include "driver/cell.h"
#include "toolchain/target.h"
#include "toolchain/usage.h"

/* Chooses the back ends, finds what they need, places the cell and resolves its settings. */
struct error *native_configure(struct arena *a, struct cell *cell);

/* The Python packages that the build needs and cannot find, for a front end to install. Looks for
 * no GPU toolkit. */
struct error *native_missing_packages(struct arena *a, struct cell *cell, struct strlist *out);

/* The Python packages that `uses` names and the cell's environment lacks, as requirements. */
void uses_missing_packages(struct arena *a, struct cell *cell, const struct strlist *uses,
                           struct strlist *out);
/* The cell's back ends, with the switches that the settings have for them. */
struct backend_request backend_request_of(struct arena *a, const struct cell *cell,
                                          const struct settings *settings);

#endif
