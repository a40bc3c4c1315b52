/* Plans and the results of running them, for people and as JSON. */
#ifndef WARPWHEEL_CLI_MATRIX_VIEW_H
#define WARPWHEEL_CLI_MATRIX_VIEW_H

#include "release/matrix/run.h"

#include <jansson.h>

const char *matrix_plan_text(struct arena *a, const struct matrix_plan *plan);
const char *matrix_results_text(struct arena *a, const struct matrix_results *results);
/* The step summary, and an annotation for each failure. */
void matrix_results_to_actions(struct arena *a, const struct matrix_plan *plan,
                               const struct matrix_results *results);

json_t *matrix_plans_json(struct arena *a, const struct matrix_request *request,
                          const struct matrix_plans *plans);
json_t *matrix_results_json(struct arena *a, const struct matrix_results *results);

#endif
