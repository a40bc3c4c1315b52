/* A JSON Schema (draft 7) of `[tool.warpwheel]`, made from the settings tables. It judges keys and
 * types; what a text means is left to the program. */
#ifndef WARPWHEEL_PROJECT_SCHEMA_H
#define WARPWHEEL_PROJECT_SCHEMA_H

#include "base/arena.h"

#include <jansson.h>

json_t *settings_schema(struct arena *a);

#endif
