/* The warnings of a missing definition. If narrowing leaves out a definition that is needed, gcc
 * and clang may only warn, and the module would then not load, or would skip a destructor. */
#ifndef WARPWHEEL_COMPILE_NARROW_WARNINGS_H
#define WARPWHEEL_COMPILE_NARROW_WARNINGS_H

#include "base/str.h"

bool missing_definition_is_reported(const char *messages);
/* The words, less the flags that would hide those warnings. */
struct strlist missing_definition_unmute(struct arena *a, const struct strlist *words);
/* Whether the words ask for no warnings at all. */
bool flags_silence_warnings(const struct strlist *words);

#endif
