/* Reads what was built, and compares it with what was asked for. */
#ifndef WARPWHEEL_BUILD_NATIVE_AUDIT_H
#define WARPWHEEL_BUILD_NATIVE_AUDIT_H

#include "build/native/module.h"

/* An error if the module lacks an architecture. */
struct error *audit_module(struct arena *a, struct cell *cell, const struct module *module);
/* For a build with CMake steps, which have the last word on their own flags: only warns, of missing
 * architectures in `staged` and of a back end of which there is no trace in `all`. */
struct error *audit_steps(struct arena *a, struct cell *cell, const struct built_files *staged,
                          const struct built_files *all);

#endif
