/* What must hold of a wheel before its contents are used for another one, or unpacked. */
#ifndef WARPWHEEL_WHEEL_VERIFY_H
#define WARPWHEEL_WHEEL_VERIFY_H

#include "wheel/wheel.h"

/* RECORD and its signatures, which RECORD cannot vouch for, and which no longer hold once anything
 * has changed. */
bool wheel_is_record(const char *dist_info, const char *member);
/* Fails on a member whose hash differs from RECORD's, and warns of those that RECORD cannot vouch
 * for. `digests` has one item for each of `wheel->zip.entries`. */
struct error *wheel_compare_record(struct arena *a, const struct wheel *wheel,
                                   const struct digest *digests);
/* Fails if METADATA or WHEEL is missing, or METADATA names another project than the file does. */
struct error *wheel_read_headers(struct arena *a, const struct wheel *wheel,
                                 struct headers *metadata, struct headers *info);

#endif
