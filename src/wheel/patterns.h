/* The patterns of `[tool.warpwheel.repair]`. As in auditwheel, they are those of Python's fnmatch,
 * whose `*` also matches `/`. */
#ifndef WARPWHEEL_WHEEL_PATTERNS_H
#define WARPWHEEL_WHEEL_PATTERNS_H

#include "base/str.h"

bool patterns_match(struct arena *a, const struct strlist *patterns, const char *text);
/* By a soname or a path. `libx.so` covers `libx.so.5` too, and a DLL's name may have any case. */
bool patterns_match_library(struct arena *a, const struct strlist *patterns, const char *library);
/* By its path in the wheel, a folder above it, its file name or the name that it is imported by. */
bool patterns_match_binary(struct arena *a, const struct strlist *patterns, const char *member);
/* By its mangled name, or by its demangled one with or without the parameters. */
bool patterns_match_symbol(struct arena *a, const struct strlist *patterns, const char *symbol);

#endif
