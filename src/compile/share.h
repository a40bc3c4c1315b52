/* Runs cicc once for all architectures of a class that see the same program.
 *
 * The oldest of the class goes first, since PTX for an older GPU is valid for a newer and not the
 * reverse. Each of the others then follows an older one, its leader, if their texts show that the
 * program is the same (compile/same_program.h), or else their fingerprints (compile/fingerprint.h).
 * Which architectures share depends on the command and its texts alone, never on the cache. */
#ifndef WARPWHEEL_COMPILE_SHARE_H
#define WARPWHEEL_COMPILE_SHARE_H

#include "compile/job.h"

/* Whether the step is a cicc run that an older architecture's may save. */
bool share_is_candidate(const struct job *job, size_t index);
bool share_is_possible(const struct job *job);
/* Sets the leaders of the candidates. The other cicc steps must have run. */
void share_choose(struct arena *a, const struct job *job, unsigned threads);
/* Once the step's leader has run: whether it is proven that the step need not. */
bool share_is_proven(struct arena *a, const struct job *job, size_t index);
/* Writes a step's outputs from its leader's. */
struct error *share_follow(struct arena *a, const struct job *job, size_t index);

#endif
