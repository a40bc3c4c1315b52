/* The cache of single steps: cudafe++, cicc and ptxas. A key covers the step's own program, words
 * and inputs, so it outlives changes elsewhere, such as another architecture in the list. */
#ifndef WARPWHEEL_COMPILE_STEP_CACHE_H
#define WARPWHEEL_COMPILE_STEP_CACHE_H

#include "compile/job.h"

/* Of all but its inputs. */
struct digest step_cache_command_key(struct arena *a, const struct job *job,
                                     const struct plan_step *step);
/* False for a step that is not cached by itself. Its inputs must be there. */
bool step_cache_key(struct arena *a, const struct job *job, const struct plan_step *step,
                    struct digest *key);
/* Whether an output holds what keys leave out: this machine's folders, or the step's file names. */
bool step_cache_key_lacks(const struct job *job, const struct plan_step *step,
                          const struct strbuf *bytes);
/* Writes the step's outputs from the cache, and gives what it said. NULL on a miss. */
const char *step_cache_restore(struct arena *a, const struct job *job, const struct plan_step *step,
                               const struct digest *key);
void step_cache_keep(const struct job *job, const struct plan_step *step, const struct digest *key,
                     const char *messages);

#endif
