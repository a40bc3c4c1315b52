/* Projects that have a PEP 517 backend of their own. It runs in a fresh copy of the sources, with
 * `warpwheel cc` in front of its compilers. The cell is open and not yet started. */
#ifndef WARPWHEEL_DRIVER_PEP517_PEP517_H
#define WARPWHEEL_DRIVER_PEP517_PEP517_H

#include "driver/cell.h"

/* Refuses the keys and settings that only warpwheel's own backend can obey. */
struct error *foreign_check_settings(struct arena *a, const struct project *project);
/* `defaults.uses`, as it would be with the listed back ends on. No SDK is looked for. */
struct error *foreign_likely_uses(struct arena *a, const struct cell *cell, struct strlist *uses);
/* Whether its build requires torch, or its scripts use one. */
bool foreign_uses_torch(struct arena *a, const struct cell *cell);
/* Leaves the backend's wheel, not yet repaired, in the cell's folder. */
struct error *foreign_build(struct arena *a, struct cell *cell, const char **raw_wheel);
/* The folder of packages that were installed for the run that made that wheel, or NULL. */
const char *foreign_extra_site(struct arena *a, const char *raw_wheel);
struct error *foreign_sdist(struct arena *a, struct cell *cell, const char *out_dir,
                            const char **sdist);

#endif
