/* Who owns the files that we make. */
#ifndef WARPWHEEL_BASE_OS_USER_H
#define WARPWHEEL_BASE_OS_USER_H

#include "base/arena.h"

/* `UID:GID`; NULL on a system that has no such numbers. */
const char *os_user_and_group(struct arena *a);

#endif
