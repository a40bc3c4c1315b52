/* `SOURCE_DATE_EPOCH`: the time that reproducible outputs carry. */
#ifndef WARPWHEEL_BASE_SOURCE_DATE_H
#define WARPWHEEL_BASE_SOURCE_DATE_H

#include "base/error.h"

/* Gives the seconds since 1970, but no more than `latest`, the last that the output can hold.
 * `seconds` stays as it is if the variable is unset, and on an error. */
struct error *source_date_read(struct arena *a, uint64_t latest, uint64_t *seconds);

#endif
