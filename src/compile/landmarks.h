/* Finds the lines that PTX points at in another text of the same program, where they may have
 * moved. A line's landmark is a hash of its tokens with their columns, of the statement that it
 * continues, of the heads of the scopes around it, and of which it is among the lines that are
 * alike in all that. So edits elsewhere leave it as it is.
 *
 * That also covers what the C of compile/device_source.h does not place: the later lines of an
 * expression, default arguments and members' initialisers. */
#ifndef WARPWHEEL_COMPILE_LANDMARKS_H
#define WARPWHEEL_COMPILE_LANDMARKS_H

#include "compile/narrow/tokens.h"
#include "engine/path_map.h"
#include "format/ptx_lines.h"

/* A landmark for each line of one file; 0 for a line without tokens. */
struct file_marks {
    VEC_FIELDS(uint64_t);
};

/* Fills in the empty `struct file_marks` that `by_name` has for some of the text's files. */
void landmarks_survey(struct arena *a, const struct tokens *text, const struct path_map *names,
                      const struct map *by_name);
/* `text` is cicc's input, and the PTX has its files by their `names`. Gives a landmark for each of
 * the PTX's places, as bytes. False if the text has nothing at one. */
bool landmarks_take(struct arena *a, const struct ptx_lines *ptx, const struct tokens *text,
                    const struct path_map *names, struct strbuf *landmarks);
/* Where another text has them. NULL if it lacks one, or has them in another order. */
const struct place *landmarks_find(struct arena *a, const struct ptx_lines *ptx,
                                   const struct tokens *text, const struct path_map *names,
                                   const struct strbuf *landmarks);

#endif
