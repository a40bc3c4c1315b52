#include "base/os/win32.h"

#include <process.h>

struct worker {
    HANDLE thread;
    void (*work)(void *context, unsigned index);
    void *context;
    unsigned index;
};

static unsigned __stdcall run_worker(void *argument) {
    const struct worker *worker = argument;
    worker->work(worker->context, worker->index);
    return 0;
}

void os_run_threads(unsigned count, void (*work)(void *context, unsigned index), void *context) {
    struct arena scratch = {0};
    struct worker *workers = arena_array(&scratch, count, sizeof *workers);
    for (unsigned i = 1; i < count; i++) {
        workers[i] = (struct worker){NULL, work, context, i};
        workers[i].thread = (HANDLE)_beginthreadex(NULL, 0, run_worker, &workers[i], 0, NULL);
        if (!workers[i].thread)
            break;
    }
    work(context, 0);
    for (unsigned i = 1; i < count && workers[i].thread; i++) {
        WaitForSingleObject(workers[i].thread, INFINITE);
        CloseHandle(workers[i].thread);
    }
    arena_free(&scratch);
}

/* Both are ready for use when zeroed. */
struct os_monitor {
    SRWLOCK lock;
    CONDITION_VARIABLE condition;
};

struct os_monitor *os_monitor_new(struct arena *a) {
    return ARENA_NEW(a, struct os_monitor);
}

void os_monitor_enter(struct os_monitor *monitor) {
    AcquireSRWLockExclusive(&monitor->lock);
}

void os_monitor_leave(struct os_monitor *monitor) {
    ReleaseSRWLockExclusive(&monitor->lock);
}

void os_monitor_wait(struct os_monitor *monitor) {
    SleepConditionVariableSRW(&monitor->condition, &monitor->lock, INFINITE, 0);
}

void os_monitor_wake_all(struct os_monitor *monitor) {
    WakeAllConditionVariable(&monitor->condition);
}
