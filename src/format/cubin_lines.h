/* Gives a cubin other line numbers, with the very bytes that ptxas would have written for them.
 * ptxas's way of writing has no public description. So each part is first written again with its
 * old numbers, and a cubin that does not come out as it was is refused. */
#ifndef WARPWHEEL_FORMAT_CUBIN_LINES_H
#define WARPWHEEL_FORMAT_CUBIN_LINES_H

#include "format/ptx_lines.h"

/* `moved` has an item for each of `places`, in their order. False if the cubin is refused, or has
 * code from another place. */
bool cubin_move_lines(struct arena *a, const struct strbuf *cubin, const struct places *places,
                      const struct place *moved, struct strbuf *out);

#endif
