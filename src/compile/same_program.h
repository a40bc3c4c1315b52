/* Shows, without running cicc again, that two architectures see the same program.
 *
 * Their preprocessed texts nearly always differ, mostly in the bodies of instruction wrappers that
 * the kernels never call. cicc's run on the first text tells which lines it emitted
 * (compile/line_set.h). A device function outside those, which is not `constexpr` and deduces
 * no type, has no effect beyond its signature. With such bodies set aside, the texts may differ
 * only in declarations whose names nothing else mentions. Anything else is a doubt, and a doubt
 * means no. */
#ifndef WARPWHEEL_COMPILE_SAME_PROGRAM_H
#define WARPWHEEL_COMPILE_SAME_PROGRAM_H

#include "base/str.h"

/* Why `second` may not be the program that cicc compiled from `first`; NULL if it is. A NUL must
 * follow each text. */
const char *same_program_doubt(struct arena *a, const struct strbuf *first,
                               const struct strbuf *second, const char *emitted_lines);

#endif
