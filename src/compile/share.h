/* Saves runs of cicc, most of whose time is its optimiser, by asking its front end what program it
 * sees. The answer is a fingerprint: a digest of the unoptimised NVVM IR, hints included.
 *
 * - Architectures with one fingerprint, for which cicc has one code generator, share one run.
 * - A source whose fingerprint has not changed, as after an edit of host code, keeps its PTX.
 *
 * Which architectures share depends on the command and its texts alone, never on the cache. */
#ifndef WARPWHEEL_COMPILE_SHARE_H
#define WARPWHEEL_COMPILE_SHARE_H

#include "compile/job.h"

/* Whether the job has enough architectures of one class for `share_choose` to look at them. */
bool share_is_possible(const struct job *job);
/* Sets the leader of each cicc step that need not run. The module's id must have been written. */
void share_choose(struct arena *a, const struct job *job, unsigned threads);
/* Writes a step's outputs from its leader's, and gives what its front end said. */
struct error *share_follow(struct arena *a, const struct job *job, size_t index,
                           const char **messages);

/* For a cicc step that the cache lacks: writes its outputs from an earlier run with the same
 * fingerprint, and gives what its front end said. NULL if there is none. */
const char *share_find_earlier(struct arena *a, const struct job *job, size_t index);
/* Lets a later compile find the step's outputs, which the cache has under `key`. */
void share_remember(struct arena *a, const struct job *job, size_t index, const struct digest *key);

#endif
