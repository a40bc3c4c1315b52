/* The steps of a merge in their order, and the writing of its wheel. */
#include "base/path.h"
#include "base/report.h"
#include "wheel/check/check.h"
#include "wheel/merge/internal.h"

#include <stdatomic.h>

/* Carries out the planned edits of binaries side by side, while the wheel is written behind them.
 */

enum { MAX_THREADS = 8 };

/* The tasks are the edits, and then the writing. So that starts as soon as a core would idle. */
struct editing {
    struct arena *arena; /* for the writing alone */
    const struct merge *merge;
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
                             editing->merge->splice_files.items[thread], &edit->result);
    os_monitor_enter(edit->monitor);
    edit->is_done = true;
    os_monitor_wake_all(edit->monitor);
    os_monitor_leave(edit->monitor);
}

static void work(void *context, unsigned thread) {
    struct editing *editing = context;
    const struct merge *merge = editing->merge;
    size_t task;
    while ((task = atomic_fetch_add(&editing->next, 1)) < editing->edits.count)
        carry_out(editing, editing->edits.items[task], thread);
    if (task == editing->edits.count)
        editing->write_error = wheel_write(editing->arena, &merge->name, editing->members,
                                           merge->scratch.path, editing->path);
}

/* Lists the edits in the order in which the zip writer will wait for them. */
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

static struct error *open_splice_files(struct arena *a, struct merge *merge, unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        struct splice_scratch *scratch = ARENA_NEW(a, struct splice_scratch);
        *VEC_ADD(a, &merge->splice_files) = scratch;
        TRY(os_open(a, str_printf(a, "%s/edited-%u", merge->scratch.path, i), OS_CREATE_NEW,
                    &scratch->file));
    }
    return NULL;
}

/* Writes the wheel into the scratch folder. A member's `awaited` is its edit, if it has one. */
static struct error *merge_edit_and_write(struct arena *a, struct merge *merge,
                                          struct zip_members *members, const char **path) {
    struct editing editing = {a, merge, members, path};
    list_edits(a, &editing);
    unsigned threads = os_cpu_count() < MAX_THREADS ? os_cpu_count() : MAX_THREADS;
    if (editing.edits.count < threads)
        threads = (unsigned)editing.edits.count + 1;
    TRY(open_splice_files(a, merge, editing.edits.count ? threads : 0));
    os_run_threads(threads, work, &editing);
    for (unsigned i = 0; i < threads; i++)
        arena_adopt(a, &editing.arenas[i]);
    for (size_t i = 0; i < editing.edits.count; i++) {
        const struct merge_edit *edit = editing.edits.items[i];
        TRY(error_wrap(a, edit->error, "cannot edit `%s`", edit->copy->entry->name));
    }
    return editing.write_error;
}

static void add_copy(struct arena *a, struct zip_members *members, const char *name,
                     const struct copy *copy) {
    if (copy->text) {
        zip_add_text(a, members, name, copy->text);
        return;
    }
    struct zip_member *member = zip_add_copy(a, members, name, copy->zip, copy->entry);
    member->digest = copy->digest;
    member->has_digest = true;
    member->awaited = copy->edit;
}

static void add_file(struct arena *a, struct merge *merge, const struct merge_file *file,
                     struct zip_members *members) {
    size_t count = 0;
    for (size_t i = 0; i < merge->inputs.count; i++) {
        const struct copy *copy = file->copies[i];
        count += copy != NULL;
        if (copy && (file->moves || file->is_mirrored))
            add_copy(a, members, file_variant_place(a, file, copy->input->major), copy);
    }
    if (file->moves)
        return;
    merge->result->shared_count += count > 1 && !file->is_mirrored;
    if (!map_has(&merge->sources, file->installed))
        add_copy(a, members, file->member, file->newest);
}

static struct error *write_wheel(struct arena *a, struct merge *merge, const char **path) {
    struct zip_members members = {0};
    for (size_t i = 0; i < merge->files.count; i++)
        if (!file_at(merge, i)->is_dropped)
            add_file(a, merge, file_at(merge, i), &members);
    for (size_t i = 0; i < merge->sources.count; i++)
        zip_add_text(a, &members, merge->sources.items[i].key, merge->sources.items[i].value);
    const char *dist_info = wheel_dist_info(a, &merge->name);
    zip_add_text(a, &members, path_join(a, dist_info, "METADATA"),
                 headers_text(a, &merge->metadata));
    zip_add_text(a, &members, path_join(a, dist_info, "WHEEL"), headers_text(a, &merge->info));
    return merge_edit_and_write(a, merge, &members, path);
}

static struct error *expect_free_name(struct arena *a, const struct merge *merge) {
    for (size_t i = 0; i < merge->inputs.count; i++)
        if (fs_is_same_file(merge->result->path, merge->inputs.items[i]->path))
            return error_hint(a,
                              error_usage(a, "the result would replace `%s`", merge->result->path),
                              "name another folder with `-o`");
    return NULL;
}

static struct error *expect_movable(struct arena *a, const struct merge *merge) {
    for (size_t i = 0; i < merge->files.count; i++) {
        const struct merge_file *file = file_at(merge, i);
        if (file->moves && file->newest->facts && file->newest->facts->format == BINARY_MACH_O)
            return error_new(a, "`%s` differs, and Mach-O files cannot be moved", file->member);
    }
    return NULL;
}

static struct error *plan(struct arena *a, struct merge *merge) {
    TRY(merge_names(a, merge));
    merge->result->path = path_join(a, merge->options->out_dir, wheel_file_name(a, &merge->name));
    TRY(expect_free_name(a, merge));
    TRY(merge_read_inputs(a, merge));
    TRY(merge_find_majors(a, merge));
    merge_index_files(a, merge);
    TRY(merge_expect_majors(a, merge));
    TRY(merge_metadata(a, merge));
    TRY(merge_choose_layout(a, merge));
    TRY(merge_move_dependents(a, merge));
    for (size_t i = 0; i < merge->roots.count; i++)
        TRY(merge_follow_paths(a, merge, merge->roots.items[i]));
    TRY(merge_move_dependents(a, merge));
    TRY(expect_movable(a, merge));
    TRY(merge_plan_search_paths(a, merge));
    merge_list_moved_libraries(a, merge);
    TRY(merge_add_selectors(a, merge));
    return merge_add_dll_hooks(a, merge);
}

static struct error *write_merged(struct arena *a, struct merge *merge) {
    const struct merge_options *options = merge->options;
    const char *written = NULL;
    TRY(scratch_dir_begin(a, options->out_dir, &merge->scratch));
    TRY(write_wheel(a, merge, &written));
    if (options->check)
        TRY(check_built_wheel(a, written, &(struct check_options){.repair = options->repair}));
    merge->result->size = os_stat(written).size;
    return os_rename(a, written, merge->result->path);
}

static void report_result(struct arena *a, const struct merge *merge) {
    struct merge_result *result = merge->result;
    struct majors majors = {0};
    for (size_t i = 0; i < merge->inputs.count; i++) {
        majors_add(a, &majors, merge->inputs.items[i]->major);
        strlist_add(a, &result->inputs, merge->inputs.items[i]->path);
    }
    for (size_t i = 0; i < majors.count; i++)
        *VEC_ADD(a, &result->majors) = majors.items[i];
    const char *what = majors.count > 1 ? str_printf(a, "CUDA %s", majors_text(a, &majors))
                                        : str_printf(a, "%zu equal wheels", merge->inputs.count);
    report_status("Merged", "%s into %s (%s; %zu file%s stored once)", what,
                  path_base(result->path), str_from_size(a, result->size), result->shared_count,
                  str_plural(result->shared_count));
    if (result->package)
        report_status("Selects", "a build of %s at import, by %s", result->package,
                      result->select_by ? result->select_by : "the installed runtime or driver");
    if (result->extras.count)
        report_status("Extras", "%s", strlist_join(a, &result->extras, ", "));
}

struct error *wheel_merge(struct arena *a, const struct strlist *paths,
                          const struct merge_options *options, struct merge_result *result) {
    *result = (struct merge_result){0};
    if (paths->count < 2)
        return error_usage(a, "merging needs at least two wheels");
    struct merge merge = {.options = options, .result = result};
    for (size_t i = 0; i < paths->count; i++) {
        struct merge_input *input = *VEC_ADD(a, &merge.inputs) = ARENA_NEW(a, struct merge_input);
        input->path = paths->items[i];
    }
    struct error *err = plan(a, &merge);
    if (!err)
        err = write_merged(a, &merge);
    for (size_t i = 0; i < merge.inputs.count; i++)
        contents_close(&merge.inputs.items[i]->contents);
    for (size_t i = 0; i < merge.splice_files.count; i++)
        os_close(&merge.splice_files.items[i]->file);
    scratch_dir_end(&merge.scratch);
    if (!err)
        report_result(a, &merge);
    return error_wrap(a, err, "cannot merge the wheels");
}
