/* The release numbers of toolkits, compilers and torch, and ranges of them. */
#ifndef WARPWHEEL_TOOLCHAIN_RELEASE_H
#define WARPWHEEL_TOOLCHAIN_RELEASE_H

#include "base/error.h"

/* Unknown when zeroed. */
struct release {
    unsigned major, minor, patch;
    unsigned parts; /* how many of the three were given */
};

/* Reads the numbers that `text` starts with: `12`, `13.0.88`, `2.11.0+cu130`. */
bool release_parse(const char *text, struct release *out);
/* The major and minor of a text that is only digits and dots; unknown for NULL or a path. */
struct release release_minor_of(const char *text);
/* A part that was not given counts as 0. */
int release_compare(struct release left, struct release right);
bool release_at_least(struct release release, unsigned major, unsigned minor);
/* True if they agree in all the parts that `prefix` has: 12.9.86 starts with 12 and with 12.9. */
bool release_starts(struct release release, struct release prefix);
char *release_text(struct arena *a, struct release release);
char *release_minor_text(struct arena *a, struct release release); /* "12.9" */

/* A range is clauses such as `>=12,<13`. Each compares only as many parts as it gives, so
 * `==12.9` and `<=12.9` both admit 12.9.86. NULL or "" admits everything. */
struct error *release_range_check(struct arena *a, const char *range);
bool release_in_range(struct release release, const char *range);

#endif
