/* Holds the assembly of a narrowed compile against that of the untouched one. Unlike an object, it
 * says where each constant starts and ends. */
#ifndef WARPWHEEL_COMPILE_NARROW_LISTING_H
#define WARPWHEEL_COMPILE_NARROW_LISTING_H

#include "base/str.h"

/* Adds a line for each difference in the code and data that the start-up code or another object can
 * reach. Local labels may have other names, and inline code that nothing calls may be missing. */
void listings_compare(struct arena *a, const char *narrowed, const char *untouched,
                      struct strlist *differences);

#endif
