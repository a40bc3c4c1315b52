/* The environment that a cell builds in. */
#ifndef WARPWHEEL_DRIVER_ENVIRONMENT_PREPARE_H
#define WARPWHEEL_DRIVER_ENVIRONMENT_PREPARE_H

#include "driver/cell.h"
#include "project/requirement.h"

/* As `cell_open`, but a version in `python`, or a `torch` that the active environment lacks, first
 * gets a kept environment with the project's build requirements. */
struct error *env_open_cell(struct arena *a, const struct build_request *request,
                            struct project *project, struct cell *cell);

/* For a cell that has an `environment`, and a backend that asks for more than it holds: `root` is
 * set to one that has these too. If there is no need, it is left alone. */
struct error *env_provide_more(struct arena *a, const struct cell *cell,
                               const struct strlist *requirements, const char **root);
/* False for a build requirement that does not apply, and for `warpwheel`, which this program stands
 * for. */
bool env_must_hold(struct arena *a, const struct requirement *requirement,
                   const struct map *markers);

#endif
