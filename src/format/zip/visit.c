#include "base/os/os.h"
#include "format/zip.h"

#include <stdlib.h>

/* More threads would only add memory: the largest members set the time. */
enum { MAX_THREADS = 16 };

struct visit {
    const struct zip *zip;
    zip_visitor *visitor;
    void *context;
    const struct zip_entry **order;
    size_t count;
    struct arena lasting[MAX_THREADS];

    struct os_monitor *monitor; /* guards the rest */
    size_t next, failed_at;
    struct error *error;
};

static int largest_first(const void *left, const void *right) {
    const struct zip_entry *x = *(const struct zip_entry *const *)left;
    const struct zip_entry *y = *(const struct zip_entry *const *)right;
    if (x->size != y->size)
        return x->size < y->size ? 1 : -1;
    return (x > y) - (x < y);
}

static void visit_some(void *context, unsigned thread) {
    struct visit *visit = context;
    struct arena *lasting = &visit->lasting[thread];
    os_monitor_enter(visit->monitor);
    while (!visit->error && visit->next < visit->count) {
        size_t at = visit->next++;
        os_monitor_leave(visit->monitor);

        struct arena scratch = {0};
        size_t index = (size_t)(visit->order[at] - visit->zip->entries);
        struct error *err =
            error_copy(lasting, visit->visitor(&scratch, lasting, visit->context, index));
        arena_free(&scratch);

        os_monitor_enter(visit->monitor);
        /* Keeping the first in order makes the message independent of timing. */
        if (err && (!visit->error || at < visit->failed_at)) {
            visit->error = err;
            visit->failed_at = at;
        }
    }
    os_monitor_leave(visit->monitor);
}

struct error *zip_visit(struct arena *a, const struct zip *zip, zip_visitor *visit, void *context) {
    struct visit state = {.zip = zip, .visitor = visit, .context = context};
    state.monitor = os_monitor_new(a);
    state.order = arena_array(a, zip->count + 1, sizeof(struct zip_entry *));
    for (size_t i = 0; i < zip->count; i++)
        if (!zip->entries[i].is_dir)
            state.order[state.count++] = &zip->entries[i];
    qsort((void *)state.order, state.count, sizeof(struct zip_entry *), largest_first);

    unsigned threads = os_cpu_count() < MAX_THREADS ? os_cpu_count() : MAX_THREADS;
    if (threads > state.count)
        threads = state.count ? (unsigned)state.count : 1;
    os_run_threads(threads, visit_some, &state);
    for (unsigned i = 0; i < threads; i++)
        arena_adopt(a, &state.lasting[i]);
    return state.error;
}
