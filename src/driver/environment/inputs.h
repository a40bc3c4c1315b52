/* What decides the packages of an environment, beside the text of its requirements: the user's
 * constraints, and the folders and sdists that requirements name by a `file://` URL. */
#ifndef WARPWHEEL_DRIVER_ENVIRONMENT_INPUTS_H
#define WARPWHEEL_DRIVER_ENVIRONMENT_INPUTS_H

#include "engine/memo.h"
#include "toolchain/installer.h"

/* Adds nothing for an install that has neither. With `no_cache`, a source counts as changed. */
void install_note_inputs(struct arena *a, struct memo *memo, const struct install *install);
/* The files and folders whose change would change those notes. */
struct strlist install_input_paths(struct arena *a, const struct install *install);

#endif
