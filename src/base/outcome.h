/* For a caller that needs only to know whether a call gave an error. `!call()` would read as a
 * failure and mean a success. */
#ifndef WARPWHEEL_BASE_OUTCOME_H
#define WARPWHEEL_BASE_OUTCOME_H

#include "base/error.h"

static inline bool failed(const struct error *err) {
    return err != NULL;
}

static inline bool succeeded(const struct error *err) {
    return err == NULL;
}

#endif
