/* The places where a library names a class and a forward declaration is enough. */
#ifndef WARPWHEEL_COMPILE_NARROW_GLIMPSES_H
#define WARPWHEEL_COMPILE_NARROW_GLIMPSES_H

#include "compile/narrow/outline.h"

/* For the name at `at` in `decl`, which is looked up in `among`. */
bool glimpse_is_enough(const struct outline *outline, const struct decl *decl, uint32_t at,
                       const struct scope_set *among);

#endif
