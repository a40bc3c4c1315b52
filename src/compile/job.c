#include "compile/job.h"

#include "base/path.h"
#include "compile/cicc.h"
#include "compile/fingerprint.h"
#include "compile/host_object.h"
#include "compile/launcher/launch.h"
#include "compile/launcher/launcher.h"
#include "compile/markers.h"
#include "compile/module_id.h"
#include "compile/msvc/msvc.h"
#include "compile/narrow/warnings.h"
#include "compile/neutral_lines.h"
#include "compile/preprocess/builtin.h"
#include "compile/remote/dispatch.h"
#include "compile/remote/remote.h"
#include "compile/share.h"
#include "compile/step_cache.h"
#include "engine/cache.h"
#include "engine/graph.h"
#include "engine/path_map.h"

#include <string.h>

#define MIB (UINT64_C(1) << 20)

struct error *job_begin(struct arena *a, struct job *job) {
    job->tasks = arena_array(a, job->plan.steps.count, sizeof *job->tasks);
    const char *parent = session_scratch(a, job->session);
    /* nvcc's tools read these characters in a file's name as quoting or as a separator. */
    TRY(scratch_dir_begin(a, parent && strpbrk(parent, "\"$`\\,") ? NULL : parent, &job->scratch));
    return module_id_write(a, job);
}

void job_end(struct job *job) {
    for (size_t i = 0; job->tasks && i < job->plan.steps.count; i++)
        arena_free(&job->tasks[i].arena);
    scratch_dir_end(&job->scratch);
}

/* The front ends need about 150 bytes for each byte of torch's headers; templates that unfold
 * need more, so there is a floor as well. */
static uint64_t first_guess(const struct job *job, enum step_kind kind) {
    static const uint64_t floors[] = {
        [STEP_PREPROCESS] = 400, [STEP_SPLIT] = 500, [STEP_DEVICE] = 2000,
        [STEP_ASSEMBLE] = 2000,  [STEP_PACK] = 100,  [STEP_HOST] = 1000};
    if (job->is_direct)
        return RUNNER_LIGHT_BYTES;
    uint64_t by_text =
        kind == STEP_PREPROCESS || kind == STEP_PACK ? 0 : 150 * (uint64_t)job->tasks[0].pass.size;
    by_text /= job->plan.hip_passes ? job->plan.hip_passes : 1;
    return by_text > floors[kind] * MIB ? by_text : floors[kind] * MIB;
}

static void add_ptx_string(struct arena *a, struct strbuf *out, const char *text) {
    strbuf_add_char(a, out, '"');
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        strbuf_addf(a, out, *at < ' ' || *at > '~' || strchr("\"\\", *at) ? "\\%03o" : "%c", *at);
    strbuf_add_char(a, out, '"');
}

/* With line information, PTX names each file by its absolute path. */
static struct error *rename_files_in_ptx(struct arena *a, const struct job *job, const char *path) {
    char *text;
    struct strbuf out = {0};
    TRY(fs_read(a, path, &text, NULL));
    for (char *name; (name = strstr(text, "\n\t.file\t")) && (name = strchr(name, '"'));) {
        struct marker file = {.quoted = name,
                              .quoted_size = (size_t)(marker_skip_quoted(name) - name)};
        strbuf_add_bytes(a, &out, text, (size_t)(name - text));
        add_ptx_string(a, &out, path_map_name(a, &job->session->paths, marker_path(a, &file)));
        text = name + file.quoted_size;
        if (*text == '\n') /* a time and a size, or ptxas would record the file's own */
            strbuf_add(a, &out, ", 1, 1");
    }
    strbuf_add(a, &out, text);
    return fs_write_unflushed(a, path, out.data, out.size);
}

static void take_pass(void *context) {
    const struct task_ref *ref = context;
    ref->job->tasks[ref->index].err = pass_take(ref->job, ref->index);
}

/* A function's code must not depend on what else the file holds. gcc would clone it for its
 * callers, and infer that it cannot throw as far as the order of instantiation allows. */
static void add_listing_flags(struct arena *a, const struct job *job, struct strlist *words) {
    STRLIST_ADD(a, words, "-S", "-fno-verbose-asm", "-fno-inline", "-ffunction-sections",
                "-fdata-sections", "-fno-lto", "-g0", "-w");
    if (!job->plan.has_clang)
        STRLIST_ADD(a, words, "-fno-ipa-cp", "-fno-ipa-sra", "-fnon-call-exceptions");
}

static struct strlist words_for(struct arena *a, const struct job *job,
                                const struct plan_step *step) {
    bool starts_from_text = job->level != LEVEL_UNTOUCHED || job->writes_assembly;
    const struct strlist *argv =
        starts_from_text && step->narrowed_argv.count ? &step->narrowed_argv : &step->argv;
    struct strlist words = {0};
    const char *text = job->plan.hip_passes ? digest_hex(a, &job->tasks[0].pass.digest) : "";
    for (size_t i = 0; i < argv->count; i++)
        strlist_add(
            a, &words,
            str_replace(a, job_path(a, job, argv->items[i]), TEXT_DIGEST_PLACEHOLDER, text));
    if (job_watches_for_missing_definition(job, step))
        words = missing_definition_unmute(a, &words);
    if (job->writes_assembly && step->kind == STEP_HOST)
        add_listing_flags(a, job, &words);
    else if (step->kind == STEP_HOST)
        module_id_rename_on_host(a, job, step, &words);
    return words;
}

static bool runs_anything(struct arena *a, const struct job *job, const struct plan_step *step) {
    (void)a, (void)job, (void)step;
    return true;
}

static struct error *run_here(struct arena *a, struct attempt *attempt) {
    attempt->has_run = true;
    return runner_run_here(a, &attempt->request, &attempt->command, &attempt->result);
}

/* In the order in which they are asked. One that declines a step or fails leaves it to the next,
 * and hears of its failure once another has shown that the fault is not the source's. */
static const struct runner {
    bool (*accepts)(struct arena *a, const struct job *job, const struct plan_step *step);
    struct error *(*run)(struct arena *a, struct attempt *attempt);
    void (*note_fault)(struct arena *a, const struct session *session, const char *fault);
} runners[] = {
    {dispatch_accepts_for_slurm, dispatch_run, dispatch_note_fault},
    {dispatch_accepts_for_sccache, dispatch_run, dispatch_note_fault},
    {launch_accepts, launch_run, launcher_note_fault},
    {builtin_accepts, builtin_run},
    {runs_anything, run_here},
};

static struct error *offer_to_runners(struct arena *a, struct attempt *attempt, size_t row) {
    const struct runner *runner = &runners[row];
    bool is_accepted = runner->accepts(a, attempt->job, attempt->step);
    struct error *fault = is_accepted ? runner->run(a, attempt) : NULL;
    if (attempt->has_run) {
        attempt->is_local |= !runner->note_fault;
        return fault;
    }
    TRY(offer_to_runners(a, attempt, row + 1));
    if (fault && !attempt->result.status)
        runner->note_fault(a, attempt->job->session, error_text(a, fault));
    return NULL;
}

static struct attempt attempt_for(struct arena *a, struct task_ref *ref,
                                  const struct plan_step *step) {
    const struct job *job = ref->job;
    const char *label =
        str_printf(a, "%s %d%s", path_base(step->output ? step->output : step->argv.items[0]),
                   job->level, job->writes_assembly && step->kind == STEP_HOST ? " calls" : "");
    struct attempt attempt = {job,
                              ref->index,
                              step,
                              session_run_request(a, job->session, job->line->source, label,
                                                  first_guess(job, step->kind)),
                              {words_for(a, job, step), job->plan.env, .output = OS_OUTPUT_MERGE}};
    attempt.request.then = step->kind == STEP_PREPROCESS ? take_pass : NULL;
    attempt.request.context = ref;
    return attempt;
}

static void run_program(struct task_ref *ref, const struct plan_step *step) {
    const struct job *job = ref->job;
    struct task *task = &job->tasks[ref->index];
    struct arena *a = &task->arena;
    struct attempt attempt = attempt_for(a, ref, step);
    /* The others start from preprocessed text, which HIP's compile does not. */
    struct error *err =
        offer_to_runners(a, &attempt, job->plan.hip_passes ? ARRAY_LEN(runners) - 1 : 0);
    dispatch_record(a, &attempt);
    if (!err && !attempt.result.status && step->kind == STEP_DEVICE && job->plan.has_device_lines &&
        !job->plan.is_for_windows &&
        str_eq(path_extension(step->output ? step->output : ""), ".ptx"))
        err = rename_files_in_ptx(a, job, job_path(a, job, step->output));
    if (!err && !attempt.result.status)
        err = cicc_summarize(&attempt);
    task->err = err ? err : task->err;
    task->status = attempt.result.status;
    task->was_launched = !attempt.is_local;
    task->cpu_seconds += attempt.result.cpu_seconds;
    task->messages = str_replace(a, strbuf_text(&attempt.result.out), job->scratch.path, "scratch");
    if (job_watches_for_missing_definition(job, step) && flags_silence_warnings(&step->argv) &&
        !task->status && !missing_definition_is_reported(task->messages))
        task->messages = "";
    if (job->plan.is_for_windows)
        msvc_take_messages(job, ref->index);
}

/* The lock makes all who want one result wait for whoever came first. */
static void run_cached(struct arena *a, struct task_ref *ref, const struct plan_step *step,
                       const struct digest *key) {
    const struct job *job = ref->job;
    struct task *task = &job->tasks[ref->index];
    struct cache_lock lock = {0};
    cache_lock(a, key, &lock);
    task->messages = step_cache_restore(&task->arena, job, step, key);
    if (!task->messages) {
        task->was_saved = fingerprint_find_earlier(a, job, ref->index);
        task->messages = task->front_end_messages;
        if (!task->was_saved)
            run_program(ref, step);
        if (!task->err && !task->status)
            step_cache_keep(job, step, key, task->messages);
        if (!task->err && !task->status && !task->was_saved)
            fingerprint_remember(a, job, ref->index);
    }
    cache_unlock(&lock);
}

/* False if the step has yet to run as it was planned. */
static bool run_without_gpu_code(struct task_ref *ref) {
    const struct job *job = ref->job;
    struct task *task = &job->tasks[ref->index];
    bool is_done = false;
    if (!job->session->remote || !host_object_leave_out_gpu_code(job, ref->index))
        return false;
    run_program(ref, &job->plan.steps.items[ref->index]);
    if (!task->err)
        task->err = host_object_put_in_gpu_code(job, ref->index, &is_done);
    return task->err || is_done;
}

static void run_for_host(struct arena *a, struct task_ref *ref, const struct digest *key) {
    struct task *task = &ref->job->tasks[ref->index];
    bool is_restored = host_object_restore(a, ref->job, ref->index, key);
    if (!is_restored && !run_without_gpu_code(ref))
        run_program(ref, &ref->job->plan.steps.items[ref->index]);
    if (task->err || task->status)
        return;
    if (!is_restored)
        host_object_keep(a, ref->job, ref->index, key);
    task->err = error_copy(&task->arena, module_id_rename_symbols(a, ref->job, ref->index));
}

static void run_step(struct arena *a, struct task_ref *ref, const struct plan_step *step) {
    struct digest key;
    if (step_cache_key(a, ref->job, step, &key))
        run_cached(a, ref, step, &key);
    else
        run_program(ref, step);
}

/* False if the step has yet to run as it was planned. */
static bool run_with_neutral_lines(struct arena *a, struct task_ref *ref) {
    const struct job *job = ref->job;
    struct task *task = &job->tasks[ref->index];
    struct neutral_lines neutral;
    if (!neutral_lines_prepare(a, job, ref->index, &neutral))
        return false;
    run_step(a, ref, &neutral.step);
    task->messages = neutral_lines_rename(&task->arena, &neutral, task->messages);
    return task->err || task->status || neutral_lines_restore(job, &neutral);
}

static bool run_task(struct arena *a, struct step *scheduled) {
    struct task_ref *ref = scheduled->context;
    const struct job *job = ref->job;
    struct task *task = &job->tasks[ref->index];
    struct digest key;
    if (share_is_proven(a, job, ref->index)) {
        task->err = error_copy(&task->arena, share_follow(a, job, ref->index));
        task->was_saved = true;
        task->messages = task->front_end_messages;
    } else if (host_object_key(job, ref->index, &key)) {
        run_for_host(a, ref, &key);
    } else if (!run_with_neutral_lines(a, ref)) {
        run_step(a, ref, &job->plan.steps.items[ref->index]);
    }
    return !task->err && !task->status;
}

/* One thread for each pass is all that can be busy at once. */
static unsigned thread_count(const struct job *job) {
    uint64_t most = job->session->budget.jobs ? job->session->budget.jobs : os_cpu_count(),
             passes = 0, asked;
    most += remote_slots(job->session);
    for (size_t i = 0; i < job->plan.steps.count; i++)
        passes += job->plan.steps.items[i].kind == STEP_PREPROCESS;
    if (os_env("NVCC_THREADS") && str_to_u64(os_env("NVCC_THREADS"), &asked) && asked &&
        asked < most)
        most = asked;
    return (unsigned)(passes < most ? passes : most);
}

/* What the steps that ran have said: in the plan's order, and no further than the first failure. */
static struct error *collect(struct arena *a, const struct job *job, bool preprocess,
                             struct product *product) {
    struct strbuf messages = {0};
    struct map said = {0};
    *product = (struct product){0};
    strbuf_add(a, &messages, job->plan.messages);
    /* A host compiler that starts from the source repeats what its preprocessor said. */
    bool repeats = !preprocess && job->line->family != FAMILY_NVCC &&
                   job->level == LEVEL_UNTOUCHED &&
                   !job->tasks[job->plan.steps.count - 1].was_launched;
    for (size_t i = 0; i < job->plan.steps.count && !product->status; i++) {
        const struct task *task = &job->tasks[i];
        TRY(error_copy(a, task->err));
        product->status = task->status;
        if (task->messages && !(repeats && i == 0) && map_add(a, &said, task->messages))
            strbuf_add(a, &messages, task->messages);
    }
    product->messages = messages.data;
    char *object = NULL;
    if (!preprocess && !product->status)
        TRY(fs_read(a, job_path(a, job, OBJECT_PLACEHOLDER), &object, &product->object_size));
    product->object = object;
    return NULL;
}

enum cicc_runs { ALL_RUNS, OLDEST_RUNS, CANDIDATE_RUNS };

static bool run_steps(struct arena *a, struct job *job, enum step_kind first, enum step_kind last,
                      enum cicc_runs runs) {
    struct graph graph = {.threads = thread_count(job)};
    job->rounds++;
    for (size_t i = 0; i < job->plan.steps.count; i++) {
        const struct plan_step *planned = &job->plan.steps.items[i], *leader = job->tasks[i].leader;
        if (planned->kind < first || planned->kind > last ||
            (runs != ALL_RUNS && planned->kind == STEP_DEVICE &&
             share_is_candidate(job, i) != (runs == CANDIDATE_RUNS)))
            continue;
        /* Earlier kinds go first: in the plan's order, the last architecture would run both its
         * steps while the other cores idle. But ptxas is likely to fail twice, which the plan's
         * order shows soonest. */
        struct task_ref ref = {job, i};
        graph_add(a, &graph,
                  (struct step){run_task, arena_copy(a, &ref, sizeof ref),
                                leader ? leader->outputs : planned->inputs, planned->outputs,
                                job->ptxas_has_failed ? 0 : -(double)planned->kind});
    }
    return graph_run(a, &graph);
}

struct error *job_run(struct arena *a, struct job *job, enum step_kind first, enum step_kind last,
                      struct product *product) {
    for (size_t i = 0; i < job->plan.steps.count; i++) {
        struct task *task = &job->tasks[i];
        enum step_kind kind = job->plan.steps.items[i].kind;
        if (kind >= first && kind <= last)
            *task = (struct task){task->arena, task->pass};
        task->status = 0;
    }
    if (first == STEP_SPLIT && !job->session->dir && thread_count(job) > 1)
        launcher_start_server(a, job->session);
    if (first != STEP_SPLIT || !share_is_possible(job)) {
        run_steps(a, job, first, last, ALL_RUNS);
    } else if (run_steps(a, job, STEP_SPLIT, STEP_DEVICE, OLDEST_RUNS)) {
        share_choose(a, job, thread_count(job));
        run_steps(a, job, STEP_DEVICE, last, CANDIDATE_RUNS);
    }
    for (size_t i = 0; i < job->plan.steps.count; i++) {
        struct task *task = &job->tasks[i];
        job->cpu_seconds += task->cpu_seconds;
        job->saved_runs += task->was_saved;
        task->cpu_seconds = 0;
        task->was_saved = false;
    }
    return collect(a, job, last == STEP_PREPROCESS, product);
}
