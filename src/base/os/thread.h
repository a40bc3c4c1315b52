/* Threads, for work that splits evenly. Each thread needs an arena of its own. */
#ifndef WARPWHEEL_BASE_OS_THREAD_H
#define WARPWHEEL_BASE_OS_THREAD_H

#include "base/arena.h"

/* Calls `work` on up to `count` threads, ours included, and waits for all. A thread that cannot
 * start is left out, so workers must draw their tasks from a shared queue. */
void os_run_threads(unsigned count, void (*work)(void *context, unsigned index), void *context);

/* A mutex with one condition. */
struct os_monitor *os_monitor_new(struct arena *a);
void os_monitor_enter(struct os_monitor *monitor);
void os_monitor_leave(struct os_monitor *monitor);
void os_monitor_wait(struct os_monitor *monitor);
void os_monitor_wake_all(struct os_monitor *monitor);

#endif
