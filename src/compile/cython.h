/* C that Cython generated opens with a comment that lists the extension's folders, which may be
 * new in each build. */
#ifndef WARPWHEEL_COMPILE_CYTHON_H
#define WARPWHEEL_COMPILE_CYTHON_H

#include "compile/inputs.h"

/* The digest of a source that was read, to which that comment adds only its number of lines. For
 * any other file, or in any doubt, it is `source->digest`. */
const char *cython_source_digest(struct arena *a, const struct watch *source);

#endif
