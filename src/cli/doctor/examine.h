/* The part of `doctor` that needs a project. */
#ifndef WARPWHEEL_CLI_DOCTOR_EXAMINE_H
#define WARPWHEEL_CLI_DOCTOR_EXAMINE_H

#include "cli/diagnosis.h"
#include "driver/request.h"

/* Adds what a build of the folder `request->source` would choose, or the fault that it would meet
 * before it compiles. Passes over another backend's project. Fetches nothing, and writes nothing
 * into the project. */
void table_examine(struct arena *a, const struct build_request *request, struct diagnosis *out);

#endif
