#include "compile/job.h"

#include "base/path.h"
#include "compile/launcher/launch.h"
#include "compile/losses.h"
#include "compile/markers.h"
#include "compile/msvc/msvc.h"
#include "compile/roots.h"

#include <string.h>

#define MIB (UINT64_C(1) << 20)

struct error *job_begin(struct arena *a, struct job *job) {
    job->tasks = arena_array(a, job->plan.steps.count, sizeof *job->tasks);
    const char *parent = session_scratch(a, job->session);
    /* nvcc's tools read these characters in a file's name as quoting or as a separator. */
    return scratch_dir_begin(a, parent && strpbrk(parent, "\"$`\\,") ? NULL : parent,
                             &job->scratch);
}

void job_end(struct job *job) {
    for (size_t i = 0; job->tasks && i < job->plan.steps.count; i++)
        arena_free(&job->tasks[i].arena);
    scratch_dir_end(&job->scratch);
}

const char *job_path(struct arena *a, const struct job *job, const char *word) {
    return str_replace(a, word, SCRATCH_PLACEHOLDER, job->scratch.path);
}

/* The front ends need about 150 bytes for each byte of torch's headers; templates that unfold
 * need more, so there is a floor as well. */
static uint64_t first_guess(const struct job *job, enum step_kind kind) {
    static const uint64_t floors[] = {
        [STEP_PREPROCESS] = 400, [STEP_SPLIT] = 500, [STEP_DEVICE] = 2000,
        [STEP_ASSEMBLE] = 2000,  [STEP_PACK] = 100,  [STEP_HOST] = 1000};
    uint64_t by_text =
        kind == STEP_PREPROCESS || kind == STEP_PACK ? 0 : 150 * (uint64_t)job->tasks[0].pass.size;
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
        add_ptx_string(a, &out, roots_name(a, job->session, marker_path(a, &file)));
        text = name + file.quoted_size;
        if (*text == '\n') /* a time and a size, or ptxas would record the file's own */
            strbuf_add(a, &out, ", 1, 1");
    }
    strbuf_add(a, &out, text);
    return fs_write_unflushed(a, path, out.data, out.size);
}

struct worker_turn {
    const struct job *job;
    size_t index;
};

static void take_pass(void *context) {
    const struct worker_turn *turn = context;
    turn->job->tasks[turn->index].err = pass_take(turn->job, turn->index);
}

bool job_listens_for_losses(const struct job *job, const struct step *step) {
    return step->kind == STEP_HOST && job->rung != RUNG_UNTOUCHED && !job->plan.is_for_windows;
}

static struct strlist words_for(struct arena *a, const struct job *job, const struct step *step) {
    bool starts_from_text = job->rung != RUNG_UNTOUCHED || job->shows_calls;
    const struct strlist *argv =
        starts_from_text && step->narrowed_argv.count ? &step->narrowed_argv : &step->argv;
    struct strlist words = {0};
    for (size_t i = 0; i < argv->count; i++)
        strlist_add(a, &words, job_path(a, job, argv->items[i]));
    if (job_listens_for_losses(job, step))
        words = losses_unmute(a, &words);
    if (job->shows_calls && step->kind == STEP_HOST)
        STRLIST_ADD(a, &words, "-O1", "-fno-inline", "-ffunction-sections", "-fno-lto", "-g0",
                    "-w");
    return words;
}

/* Gives the processor time that it took. */
static double run_task(const struct job *job, size_t index) {
    const struct step *step = &job->plan.steps.items[index];
    struct task *task = &job->tasks[index];
    struct arena *a = &task->arena;
    struct os_command command = {words_for(a, job, step), job->plan.env, .output = OS_OUTPUT_MERGE};
    struct os_result result = {0};
    struct admitted_run run = {
        job->line->source,
        str_printf(a, "%s %d", path_base(step->output ? step->output : step->argv.items[0]),
                   job->rung),
        first_guess(job, step->kind), step->kind == STEP_PREPROCESS ? take_pass : NULL,
        &(struct worker_turn){job, index}};
    if (job->shows_calls && step->kind == STEP_HOST)
        run.label = str_printf(a, "%s calls", run.label);
    struct error *err = launch_or_run(a, job, index, &run, &command, &result, &task->was_launched);
    if (!err && !result.status && step->kind == STEP_DEVICE && job->plan.has_device_lines &&
        !job->plan.is_for_windows &&
        str_eq(path_extension(step->output ? step->output : ""), ".ptx"))
        err = rename_files_in_ptx(a, job, job_path(a, job, step->output));
    task->err = err ? err : task->err;
    task->status = result.status;
    task->messages = str_replace(a, strbuf_text(&result.out), job->scratch.path, "scratch");
    if (job_listens_for_losses(job, step) && losses_wants_silence(&step->argv) && !task->status &&
        !losses_are_reported(task->messages))
        task->messages = "";
    if (job->plan.is_for_windows)
        msvc_take_messages(job, index);
    return result.cpu_seconds;
}

static bool depends_on(const struct step *step, const struct step *earlier) {
    if (step->kind >= STEP_PACK || strlist_has(&earlier->argv, "--gen_module_id_file"))
        return true;
    return earlier->output && strlist_has(&step->argv, earlier->output);
}

struct crew {
    struct job *job;
    struct os_monitor *monitor;
    bool has_failed;
};

static bool is_ready(const struct job *job, size_t index) {
    const struct step *steps = job->plan.steps.items;
    for (size_t i = 0; i < index; i++)
        if (job->tasks[i].state != TASK_DONE && depends_on(&steps[index], &steps[i]))
            return false;
    return true;
}

/* Earlier kinds go first: in the plan's order, the last architecture would run both its steps while
 * the other cores idle. But ptxas is likely to fail twice, which the plan's order shows soonest. */
static bool overtakes(const struct job *job, const struct step *step, const struct step *earlier) {
    return !job->ptxas_has_failed && step->kind < earlier->kind;
}

/* The count of steps if none is ready; `is_over` if none ever will be. */
static size_t next_task(const struct crew *crew, bool *is_over) {
    const struct job *job = crew->job;
    const struct step *steps = job->plan.steps.items;
    size_t none = job->plan.steps.count, next = none;
    *is_over = true;
    for (size_t i = 0; i < job->plan.steps.count && !crew->has_failed; i++) {
        if (job->tasks[i].state != TASK_WAITING)
            continue;
        *is_over = false;
        if (is_ready(job, i) && (next == none || overtakes(job, &steps[i], &steps[next])))
            next = i;
    }
    return next;
}

static void work(void *context, unsigned thread) {
    struct crew *crew = context;
    struct job *job = crew->job;
    (void)thread;
    os_monitor_enter(crew->monitor);
    for (bool is_over = false; !is_over;) {
        size_t index = next_task(crew, &is_over);
        if (index == job->plan.steps.count) {
            if (!is_over)
                os_monitor_wait(crew->monitor);
            continue;
        }
        struct task *task = &job->tasks[index];
        task->state = TASK_RUNNING;
        os_monitor_leave(crew->monitor);
        double seconds = run_task(job, index);
        os_monitor_enter(crew->monitor);
        task->state = TASK_DONE;
        job->cpu_seconds += seconds;
        crew->has_failed |= task->err || task->status;
        os_monitor_wake_all(crew->monitor);
    }
    os_monitor_leave(crew->monitor);
}

/* One thread for each pass is all that can be busy at once. */
static unsigned thread_count(const struct job *job) {
    uint64_t most = job->session->jobs ? job->session->jobs : os_cpu_count(), passes = 0, asked;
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
    bool repeats = !preprocess && job->line->family != FAMILY_NVCC && job->rung == RUNG_UNTOUCHED &&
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

struct error *job_run(struct arena *a, struct job *job, enum step_kind first, enum step_kind last,
                      struct product *product) {
    struct crew crew = {job, os_monitor_new(a)};
    for (size_t i = 0; i < job->plan.steps.count; i++) {
        struct task *task = &job->tasks[i];
        bool is_due =
            job->plan.steps.items[i].kind >= first && job->plan.steps.items[i].kind <= last;
        task->state = is_due ? TASK_WAITING : TASK_DONE;
        task->status = 0;
        task->messages = is_due ? NULL : task->messages;
    }
    os_run_threads(thread_count(job), work, &crew);
    return collect(a, job, last == STEP_PREPROCESS, product);
}
