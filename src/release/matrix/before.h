/* The commands of `before`. */
#ifndef WARPWHEEL_RELEASE_MATRIX_BEFORE_H
#define WARPWHEEL_RELEASE_MATRIX_BEFORE_H

#include "project/condition.h"

/* A plain command becomes its words, and one with a shell's syntax becomes `sh -c TEXT`. Either
 * way, a placeholder's value stays text. `argv` stays empty if one names something absent. */
struct error *before_argv(struct arena *a, const struct scope *scope, const char *command,
                          struct strlist *argv);
/* Runs them in `dir`, up to the first that fails. */
struct error *before_run(struct arena *a, const struct scope *scope, const struct strlist *commands,
                         const char *dir);

#endif
