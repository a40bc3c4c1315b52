/* A definition that narrowing lost does not always fail the compile. gcc and clang then only warn,
 * and the module would not load, or would skip a destructor. */
#ifndef WARPWHEEL_COMPILE_LOSSES_H
#define WARPWHEEL_COMPILE_LOSSES_H

#include "base/str.h"

bool losses_are_reported(const char *messages);
/* The words, less the flags that would hide those warnings. */
struct strlist losses_unmute(struct arena *a, const struct strlist *words);
/* Whether the words ask for no warnings at all. */
bool losses_wants_silence(const struct strlist *words);

#endif
