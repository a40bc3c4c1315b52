/* Tells the headers that may be narrowed (torch's, Python's, the toolkit's and the standard
 * library's) from a program's own text, which is everything else. */
#ifndef WARPWHEEL_COMPILE_NARROW_LIBRARIES_H
#define WARPWHEEL_COMPILE_NARROW_LIBRARIES_H

#include "compile/narrow/outline.h"

#define TORCH_LANDMARK "/c10/macros/Macros.h"

/* Sets `is_own` on each declaration. */
void libraries_mark_own(struct arena *a, struct outline *outline);

#endif
