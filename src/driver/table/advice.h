/* What to try after a compile or a link has failed. */
#ifndef WARPWHEEL_DRIVER_TABLE_ADVICE_H
#define WARPWHEEL_DRIVER_TABLE_ADVICE_H

#include "driver/cell.h"

/* A hint for what the tools printed; never NULL. */
const char *advice_for_output(const struct cell *cell, const char *output);

#endif
