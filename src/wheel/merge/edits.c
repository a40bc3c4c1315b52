/* Carries out the planned edits of binaries side by side, while the wheel is written behind them.
 */
#include "wheel/merge/job.h"

#include <stdatomic.h>

enum { MAX_THREADS = 8 };

/* The tasks are the edits, and then the writing. So that starts as soon as a core would idle. */
struct editing {
    struct arena *arena; /* for the writing alone */
    const struct merge_job *job;
    struct zip_members *members;
    const char **path;
    struct error *write_error;

    VEC(struct merge_edit *) edits;
    struct arena arenas[MAX_THREADS];
    atomic_size_t next;
};

static struct error *await_edit(struct arena *a, struct zip_member *member) {
    struct merge_edit *edit = member->awaited;
    os_monitor_enter(edit->monitor);
    while (!edit->is_done)
        os_monitor_wait(edit->monitor);
    os_monitor_leave(edit->monitor);
    member->entry = &edit->result.entry;
    member->ranges = edit->result.ranges;
    member->digest = edit->result.digest;
    return error_copy(a, edit->error);
}

static void carry_out(struct editing *editing, struct merge_edit *edit, unsigned thread) {
    const struct copy *copy = edit->copy;
    edit->error = zip_splice(&editing->arenas[thread], copy->zip, copy->entry, &edit->change,
                             editing->job->splice_files.items[thread], &edit->result);
    os_monitor_enter(edit->monitor);
    edit->is_done = true;
    os_monitor_wake_all(edit->monitor);
    os_monitor_leave(edit->monitor);
}

static void work(void *context, unsigned thread) {
    struct editing *editing = context;
    const struct merge_job *job = editing->job;
    size_t task;
    while ((task = atomic_fetch_add(&editing->next, 1)) < editing->edits.count)
        carry_out(editing, editing->edits.items[task], thread);
    if (task == editing->edits.count)
        editing->write_error = wheel_write(editing->arena, &job->name, editing->members,
                                           job->scratch.path, editing->path);
}

/* In the order in which the writer will ask for them. */
static void list_edits(struct arena *a, struct editing *editing) {
    struct zip_members *members = editing->members;
    struct map by_name = {0};
    struct strlist names = {0};
    for (struct zip_member *m = members->items; m < members->items + members->count; m++)
        if (m->awaited) {
            m->await = await_edit;
            map_put(a, &by_name, m->name, m->awaited);
            strlist_add(a, &names, m->name);
        }
    strlist_sort(&names);
    struct os_monitor *monitor = os_monitor_new(a);
    for (size_t i = 0; i < names.count; i++) {
        struct merge_edit *edit = map_get(&by_name, names.items[i]);
        if (!edit->monitor)
            *VEC_ADD(a, &editing->edits) = edit;
        edit->monitor = monitor;
    }
}

static struct error *open_splice_files(struct arena *a, struct merge_job *job, unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        struct splice_scratch *scratch = ARENA_NEW(a, struct splice_scratch);
        *VEC_ADD(a, &job->splice_files) = scratch;
        TRY(os_open(a, str_printf(a, "%s/edited-%u", job->scratch.path, i), OS_CREATE_NEW,
                    &scratch->file));
    }
    return NULL;
}

struct error *merge_edit_and_write(struct arena *a, struct merge_job *job,
                                   struct zip_members *members, const char **path) {
    struct editing editing = {a, job, members, path};
    list_edits(a, &editing);
    unsigned threads = os_cpu_count() < MAX_THREADS ? os_cpu_count() : MAX_THREADS;
    if (editing.edits.count < threads)
        threads = (unsigned)editing.edits.count + 1;
    TRY(open_splice_files(a, job, editing.edits.count ? threads : 0));
    os_run_threads(threads, work, &editing);
    for (unsigned i = 0; i < threads; i++)
        arena_adopt(a, &editing.arenas[i]);
    for (size_t i = 0; i < editing.edits.count; i++) {
        const struct merge_edit *edit = editing.edits.items[i];
        TRY(error_wrap(a, edit->error, "cannot edit `%s`", edit->copy->entry->name));
    }
    return editing.write_error;
}
