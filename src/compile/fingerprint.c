#include "compile/fingerprint.h"

#include "base/run.h"
#include "compile/cicc.h"
#include "compile/device_source.h"
#include "compile/landmarks.h"
#include "compile/narrow/tokens.h"
#include "compile/remote/dispatch.h"
#include "compile/step_cache.h"
#include "engine/cache.h"

#include <string.h>

/* A front end that fails gives no fingerprint; the real run then tells what is wrong. */
static bool run_front_end(struct arena *a, const struct job *job, size_t index) {
    const struct plan_step *step = &job->plan.steps.items[index];
    struct task *task = &job->tasks[index];
    struct os_command command = {.env = job->plan.env, .output = OS_OUTPUT_MERGE};
    for (size_t i = 0; i < step->argv.count; i++)
        strlist_add(a, &command.argv, job_path(a, job, step->argv.items[i]));
    STRLIST_ADD(a, &command.argv, "-lto", "-O0");
    struct run_request run =
        session_run_request(a, job->session, job->line->source,
                            str_printf(a, "front end %d", job->level), UINT64_C(2000) << 20);
    struct attempt attempt = {job, index, step, run, command};
    bool has_run = succeeded(dispatch_run_anywhere(a, &attempt)) && !attempt.result.status &&
                   succeeded(cicc_summarize(&attempt));
    task->cpu_seconds += attempt.result.cpu_seconds;
    if (has_run)
        task->front_end_messages =
            str_replace(&task->arena, str_dup(&task->arena, strbuf_text(&attempt.result.out)),
                        job->scratch.path, "scratch");
    return has_run;
}

const char *fingerprint_take(struct arena *a, const struct job *job, size_t index) {
    return job->tasks[index].front_end_messages || run_front_end(a, job, index)
               ? cicc_read_summary(a, job, &job->plan.steps.items[index]).fingerprint
               : NULL;
}

/* The language standard, which follows torch's version, acts through the program alone. Without a
 * fingerprint, this is the key of the lines that the last run's kernels came from. */
static struct digest key_for(struct arena *a, const struct job *job, size_t index,
                             const char *fingerprint) {
    struct plan_step step = job->plan.steps.items[index];
    const struct strlist argv = step.argv;
    struct digest module_id = {0};
    struct hasher hasher;
    step.argv = (struct strlist){0};
    for (size_t i = 0; i < argv.count; i++)
        if (!str_starts(argv.items[i], "--c++"))
            strlist_add(a, &step.argv, argv.items[i]);
    struct digest command = step_cache_command_key(a, job, &step);
    if (fingerprint)
        (void)hash_file(a, job_path(a, job, cicc_file(&step.inputs, ".module_id")), &module_id);
    hasher_start(&hasher);
    hasher_add_field(&hasher, fingerprint ? fingerprint : "last lines");
    hasher_add(&hasher, &command, sizeof command);
    hasher_add(&hasher, &module_id, sizeof module_id);
    return hasher_finish(&hasher);
}

/* After an edit of a kernel, the front end would run in vain. */
static bool may_be_last_program(const struct job *job, size_t index) {
    struct arena scratch = {0}, *a = &scratch;
    const char *input = cicc_file(&job->plan.steps.items[index].inputs, ".ii");
    struct digest key = key_for(a, job, index, NULL);
    struct cache_entry note = {0};
    struct strbuf text = {0};
    bool may_be = cache_get(a, &key, &note) && note.count &&
                  succeeded(fs_read(a, job_path(a, job, input), &text.data, &text.size)) &&
                  device_lines_remain(a, note.items[0].data, &text);
    arena_free(a);
    return may_be;
}

static bool read_input(struct arena *a, const struct job *job, size_t index, struct tokens *out) {
    const char *input = cicc_file(&job->plan.steps.items[index].inputs, ".ii");
    struct strbuf text = {0};
    return succeeded(fs_read(a, job_path(a, job, input), &text.data, &text.size)) &&
           tokens_read(a, text.data, text.size, out);
}

/* Brings the PTX's line information to where the step's input has those lines. */
static bool follow_landmarks(struct arena *a, const struct job *job, size_t index,
                             const struct strbuf *landmarks, struct strbuf *ptx) {
    struct ptx_lines lines;
    struct tokens text;
    if (!ptx_lines_read(a, ptx->data, &lines) || !read_input(a, job, index, &text))
        return false;
    const struct place *moved = landmarks_find(a, &lines, &text, &job->session->paths, landmarks);
    if (moved)
        *ptx = ptx_lines_move(a, &lines, moved);
    return moved != NULL;
}

static bool restore_ptx(const struct job *job, size_t index, const struct digest *key) {
    struct arena scratch = {0}, *a = &scratch;
    struct cache_entry entry = {0};
    bool is_found = cache_get(a, key, &entry) && entry.count == 2;
    if (is_found) {
        struct strbuf ptx = {(char *)entry.items[0].data, entry.items[0].size},
                      landmarks = {(char *)entry.items[1].data, entry.items[1].size};
        const char *path = job_path(a, job, job->plan.steps.items[index].output);
        is_found = (!landmarks.size || follow_landmarks(a, job, index, &landmarks, &ptx)) &&
                   succeeded(fs_write_unflushed(a, path, ptx.data, ptx.size));
    }
    arena_free(a);
    return is_found;
}

bool fingerprint_find_earlier(struct arena *a, const struct job *job, size_t index) {
    if (!cicc_architecture(job, index) || job->session->no_share || job->session->verify)
        return false;
    const char *fingerprint =
        job->tasks[index].front_end_messages || may_be_last_program(job, index)
            ? fingerprint_take(a, job, index)
            : NULL;
    if (!fingerprint)
        return false;
    struct digest key = key_for(a, job, index, fingerprint);
    return restore_ptx(job, index, &key);
}

/* The front end's time goes by the text that it reads, and the optimiser's by the PTX that it
 * writes, except that CUTLASS's templates take long to unfold. Seconds would tell better, but would
 * let timing decide what is shared. */
bool fingerprint_pays(struct arena *a, const struct job *job, size_t index) {
    const struct plan_step *step = &job->plan.steps.items[index];
    uint64_t ptx = os_stat(job_path(a, job, step->output)).size,
             text = os_stat(job_path(a, job, cicc_file(&step->inputs, ".ii"))).size;
    return 2 * ptx >= text && !job->tasks[0].pass.reads_cutlass &&
           cicc_read_summary(a, job, step).fingerprint;
}

/* The fingerprint leaves out the numbers in these names, since host code moves them. Such PTX would
 * work, but a clean build would not give the same bytes. */
static bool has_counted_names(const char *ptx) {
    for (const char *const *start = ARGV(" __T", " __C"); *start; start++)
        for (const char *at = ptx; (at = strstr(at, *start)); at++)
            if (at[strlen(*start)] >= '0' && at[strlen(*start)] <= '9')
                return true;
    return strstr(ptx, "__cuda_local_var_") != NULL;
}

/* `-src-in-ptx` quotes the source's lines in the PTX, with their numbers. */
static bool take_landmarks(struct arena *a, const struct job *job, size_t index, const char *ptx,
                           struct strbuf *landmarks) {
    struct ptx_lines lines;
    struct tokens text;
    return !job->plan.has_device_lines ||
           (!strlist_has(&job->plan.steps.items[index].argv, "-show-src") &&
            ptx_lines_read(a, ptx, &lines) && read_input(a, job, index, &text) &&
            landmarks_take(a, &lines, &text, &job->session->paths, landmarks));
}

void fingerprint_remember(struct arena *a, const struct job *job, size_t index) {
    const struct plan_step *step = &job->plan.steps.items[index];
    if (!cicc_architecture(job, index))
        return;
    struct cicc_summary summary = cicc_read_summary(a, job, step);
    struct digest key = key_for(a, job, index, NULL);
    struct cache_entry note = {0}, entry = {0};
    struct strbuf ptx = {0}, landmarks = {0};
    bool may_be_kept =
        summary.fingerprint &&
        succeeded(fs_read(a, job_path(a, job, step->output), &ptx.data, &ptx.size)) &&
        !has_counted_names(ptx.data) && !step_cache_key_lacks(job, step, &ptx);
    if (may_be_kept && take_landmarks(a, job, index, ptx.data, &landmarks)) {
        struct digest by_fingerprint = key_for(a, job, index, summary.fingerprint);
        cache_entry_add(a, &entry, "PTX", ptx.data, ptx.size);
        cache_entry_add(a, &entry, "landmarks", strbuf_text(&landmarks), landmarks.size);
        cache_put(&by_fingerprint, &entry);
        cache_entry_add(a, &note, "lines", summary.line_hashes, strlen(summary.line_hashes));
    }
    cache_put(&key, &note);
}
