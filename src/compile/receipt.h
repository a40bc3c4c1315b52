/* A receipt says what a compile depended on and what came of it. One lies in the build folder for
 * each object, and the cache holds them by command and source, for other builds to use. */
#ifndef WARPWHEEL_COMPILE_RECEIPT_H
#define WARPWHEEL_COMPILE_RECEIPT_H

#include "compile/command_line.h"
#include "compile/inputs.h"

struct receipt {
    struct digest tools, recipe;
    struct digest result; /* the key of the cache's entry */
    struct digest object;
    struct inputs inputs;
};

/* `wanted` has its tools and recipe set. True, with the rest filled in, if the output is what this
 * compile would write; else `why` says what changed since the last one. */
bool receipt_is_fresh(struct arena *a, const struct session *session,
                      const struct command_line *line, struct receipt *wanted, const char **why);
/* Fills in the rest from a cached receipt whose inputs are all as they are now. */
bool receipt_find(struct arena *a, const struct session *session, const struct command_line *line,
                  struct receipt *wanted);

void receipt_keep_for_output(struct arena *a, const struct session *session,
                             const struct command_line *line, const struct receipt *receipt);
void receipt_share(struct arena *a, const struct session *session, const struct command_line *line,
                   const struct receipt *receipt);

#endif
