/* Bells, by which one process wakes another, and learns whether that one still lives. */
#ifndef WARPWHEEL_BASE_OS_BELL_H
#define WARPWHEEL_BASE_OS_BELL_H

#include "base/os/file.h"

/* Makes or finds a folder that only this user can enter and only this machine uses, named after
 * `purpose`. NULL if there can be none. */
char *os_private_dir(struct arena *a, const char *purpose);

/* Makes a new bell at `path`, whose last part must be unique on the machine. `os_close` and
 * `os_remove` end it. */
bool os_bell_open(const char *path, struct os_file *bell);
/* Returns when the bell rings, or has rung since the last wait, or the time is up. */
void os_bell_wait(struct os_file *bell, double seconds);

/* Whether some process has the bell open. */
bool os_bell_is_open(const char *path);
/* False if no process has it open. */
bool os_bell_ring(const char *path);

#endif
