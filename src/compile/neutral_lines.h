/* Lets a cubin outlive a move of its source lines. ptxas gets a copy of the PTX in which the lines
 * are counted through all files, and the real numbers go into its cubin afterwards. That
 * happens with and without the cache, so the bytes never tell what the cache held.
 *
 * They are the bytes of a plain run, except where ptxas's own table depends on the numbers. Above
 * all, where code from two files follows each other and both lines have the same number, ptxas
 * takes them for one line and loses the second. Here it is kept. That is also why the cubin of a
 * plain run cannot be given other lines. */
#ifndef WARPWHEEL_COMPILE_NEUTRAL_LINES_H
#define WARPWHEEL_COMPILE_NEUTRAL_LINES_H

#include "compile/job.h"
#include "format/ptx_lines.h"

struct neutral_lines {
    const struct plan_step *planned;
    struct plan_step step; /* reads the copy */
    struct places numbered;
    const struct place *real; /* for each of those */
};

/* Writes the copy. False unless the step is a run of ptxas with line information that is worth it.
 */
bool neutral_lines_prepare(struct arena *a, const struct job *job, size_t index,
                           struct neutral_lines *out);
/* What the step said, with the PTX's name for that of the copy. */
const char *neutral_lines_rename(struct arena *a, const struct neutral_lines *neutral,
                                 const char *messages);
/* After the step: puts the real lines into its cubin. False if that is not understood. */
bool neutral_lines_restore(const struct job *job, const struct neutral_lines *neutral);

#endif
