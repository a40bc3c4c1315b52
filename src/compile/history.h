/* What a piece of work cost before, kept in the cache. The caller chooses the keys. */
#ifndef WARPWHEEL_COMPILE_HISTORY_H
#define WARPWHEEL_COMPILE_HISTORY_H

#include "base/arena.h"

struct cost {
    uint64_t peak_bytes;
    double seconds;
};

/* False, leaving `cost` as it is, for work never seen: fill in a cautious guess first.
 * The predicted peak has a tenth added for the edits made since. */
bool history_predict(const char *key, struct cost *cost);
/* A higher peak counts at once; after a lower one the prediction comes down by halves. */
void history_remember(const char *key, const struct cost *cost);

#endif
