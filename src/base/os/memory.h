/* How much memory is left, and how much a process holds. */
#ifndef WARPWHEEL_BASE_OS_MEMORY_H
#define WARPWHEEL_BASE_OS_MEMORY_H

#include "base/arena.h"

/* The bytes that our children can still take without swapping or being killed: the least of what
 * the machine has available and what each cgroup above us has left. `UINT64_MAX` if unknown.
 * `root` is "" for this machine, or on Linux a folder laid out like its `/proc` and `/sys`. */
uint64_t os_memory_available(struct arena *a, const char *root);

/* The resident bytes of all that descends from a process, less the process itself. */
uint64_t os_memory_of_descendants(struct arena *a, uint64_t process_id);

/* Suspended, as by Ctrl-Z: it holds its memory, but will not finish for now. */
bool os_process_is_stopped(struct arena *a, uint64_t process_id);

#endif
