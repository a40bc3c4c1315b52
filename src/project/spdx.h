/* SPDX licence expressions (PEP 639). */
#ifndef WARPWHEEL_PROJECT_SPDX_H
#define WARPWHEEL_PROJECT_SPDX_H

#include "base/error.h"

/* Checks the grammar, and mends the case of operators and of well-known identifiers. Whether
 * any other identifier is on SPDX's list is not judged. Errors are usage errors. */
struct error *spdx_normalize(struct arena *a, const char *expression, const char **out);

#endif
