#include "base/os/posix.h"

#include <pthread.h>

/* What Linux gives by default; macOS would give a sixteenth of it. */
enum { STACK_BYTES = 8 << 20 };

struct worker {
    pthread_t thread;
    void (*work)(void *context, unsigned index);
    void *context;
    unsigned index;
};

static void *run_worker(void *argument) {
    const struct worker *worker = argument;
    worker->work(worker->context, worker->index);
    return NULL;
}

void os_run_threads(unsigned count, void (*work)(void *context, unsigned index), void *context) {
    struct arena scratch = {0};
    struct worker *workers = arena_array(&scratch, count, sizeof *workers);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    unsigned started = 1;
    for (; started < count; started++) {
        workers[started] = (struct worker){.work = work, .context = context, .index = started};
        if (pthread_create(&workers[started].thread, &attributes, run_worker, &workers[started]) !=
            0)
            break;
    }
    pthread_attr_destroy(&attributes);
    work(context, 0);
    for (unsigned i = 1; i < started; i++)
        pthread_join(workers[i].thread, NULL);
    arena_free(&scratch);
}

struct os_monitor {
    pthread_mutex_t mutex;
    pthread_cond_t condition;
};

struct os_monitor *os_monitor_new(struct arena *a) {
    struct os_monitor *monitor = ARENA_NEW(a, struct os_monitor);
    pthread_mutex_init(&monitor->mutex, NULL);
    pthread_cond_init(&monitor->condition, NULL);
    return monitor;
}

void os_monitor_enter(struct os_monitor *monitor) {
    pthread_mutex_lock(&monitor->mutex);
}

void os_monitor_leave(struct os_monitor *monitor) {
    pthread_mutex_unlock(&monitor->mutex);
}

void os_monitor_wait(struct os_monitor *monitor) {
    pthread_cond_wait(&monitor->condition, &monitor->mutex);
}

void os_monitor_wake_all(struct os_monitor *monitor) {
    pthread_cond_broadcast(&monitor->condition);
}
