/* Asks cicc's front end what program it sees, at a fraction of what its optimiser would cost. The
 * answer is a fingerprint: a digest of the unoptimised NVVM IR, hints included. A source whose
 * fingerprint has not changed, as after an edit of host code, keeps its PTX. */
#ifndef WARPWHEEL_COMPILE_FINGERPRINT_H
#define WARPWHEEL_COMPILE_FINGERPRINT_H

#include "compile/job.h"

/* That of a cicc step's own text, which the task keeps. NULL if it has none. */
const struct fingerprint *fingerprint_of(const struct job *job, size_t index);
/* Writes the step's outputs, less the PTX, from its fingerprint, and gives what the front end said.
 */
struct error *fingerprint_write_outputs(struct arena *a, const struct job *job, size_t index,
                                        const char **messages);

/* For a cicc step that the cache lacks: writes its outputs from an earlier run with the same
 * fingerprint, and gives what its front end said. NULL if there is none. */
const char *fingerprint_find_earlier(struct arena *a, const struct job *job, size_t index);
/* Lets a later compile find the step's outputs, which the cache has under `key`. */
void fingerprint_remember(struct arena *a, const struct job *job, size_t index,
                          const struct digest *key);

#endif
