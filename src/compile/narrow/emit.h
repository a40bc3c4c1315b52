/* Writes the kept declarations as preprocessed text. Each token stays at its file, line and
 * column, and nothing is said of files that give no token. */
#ifndef WARPWHEEL_COMPILE_NARROW_EMIT_H
#define WARPWHEEL_COMPILE_NARROW_EMIT_H

#include "base/str.h"
#include "compile/narrow/outline.h"

/* Gives the number of tokens written. */
size_t emit_kept(struct arena *a, const struct outline *outline, struct strbuf *out);

#endif
