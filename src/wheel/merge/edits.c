/* Carries out the planned edits of binaries, side by side. */
#include "wheel/merge/job.h"

#include <stdatomic.h>

enum { MAX_THREADS = 8 };

struct editing {
    const struct merge_job *job;
    struct arena arenas[MAX_THREADS];
    atomic_size_t next;
};

static void edit_some(void *context, unsigned thread) {
    struct editing *editing = context;
    const struct merge_job *job = editing->job;
    for (size_t i; (i = atomic_fetch_add(&editing->next, 1)) < job->edits.count;) {
        struct merge_edit *edit = &job->edits.items[i];
        struct copy *copy = edit->copy;
        edit->error = zip_splice(&editing->arenas[thread], copy->zip, copy->entry, &edit->change,
                                 job->splice_files.items[thread], &edit->result);
        copy->entry = &edit->result.entry;
        copy->ranges = edit->result.ranges;
        copy->digest = edit->result.digest;
    }
}

/* One library cannot be spread over threads. With more threads than cores, the system shares the
 * cores out evenly, and none idles while the last large library is at work. */
static unsigned thread_count(const struct merge_job *job) {
    unsigned most = 2 * os_cpu_count() < MAX_THREADS ? 2 * os_cpu_count() : MAX_THREADS;
    return job->edits.count < most ? (unsigned)job->edits.count : most;
}

struct error *merge_edit_binaries(struct arena *a, struct merge_job *job) {
    unsigned threads = thread_count(job);
    if (!threads)
        return NULL;
    for (unsigned i = 0; i < threads; i++) {
        struct splice_scratch *scratch = ARENA_NEW(a, struct splice_scratch);
        *VEC_ADD(a, &job->splice_files) = scratch;
        TRY(os_open(a, str_printf(a, "%s/edited-%u", job->scratch.path, i), OS_CREATE_NEW,
                    &scratch->file));
    }
    struct editing editing = {job};
    os_run_threads(threads, edit_some, &editing);
    for (unsigned i = 0; i < threads; i++)
        arena_adopt(a, &editing.arenas[i]);
    for (size_t i = 0; i < job->edits.count; i++) {
        const struct merge_edit *edit = &job->edits.items[i];
        TRY(error_wrap(a, edit->error, "cannot edit `%s`", edit->copy->entry->name));
    }
    return NULL;
}
