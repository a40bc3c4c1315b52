/* What any archive may hold, zip or tar. Far above real use: torch's wheel has about 12,000
 * members, and unpacks to a few times its size. docs/configuration.md states these. */
#ifndef WARPWHEEL_FORMAT_LIMITS_H
#define WARPWHEEL_FORMAT_LIMITS_H

#include "base/error.h"

struct error *limit_member_count(struct arena *a, uint64_t count);
/* Its length, and how many folders deep it lies. */
struct error *limit_member_name(struct arena *a, const char *name);
/* Adds a member's size to `total`, unless an archive of that size may not unpack to so much. */
struct error *limit_add_size(struct arena *a, uint64_t archive_size, uint64_t size,
                             uint64_t *total);

/* The bytes that the names in a binary may add up to. Tables that name one long text over and over
 * would otherwise turn a small file into gigabytes. */
uint64_t limit_name_bytes(uint64_t file_size);
/* Takes a name, which may be NULL, out of that allowance. */
struct error *limit_spend_name(struct arena *a, const char *name, uint64_t *allowance);

#endif
