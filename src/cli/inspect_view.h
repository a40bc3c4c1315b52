/* The two ways in which `inspect` shows a survey. */
#ifndef WARPWHEEL_CLI_INSPECT_VIEW_H
#define WARPWHEEL_CLI_INSPECT_VIEW_H

#include "cli/output.h"
#include "wheel/inspect/survey.h"

/* With `all`, no list is cut short. */
void inspect_print(struct arena *a, const struct survey *survey, bool all);
json_t *inspect_json(struct arena *a, const struct survey *survey);

#endif
