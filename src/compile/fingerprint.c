#include "compile/fingerprint.h"

#include "base/run.h"
#include "compile/cicc.h"
#include "compile/step_cache.h"
#include "engine/cache.h"

#include <stdlib.h>
#include <string.h>

#define OWN_PATH "\x02"

/* What cicc reads, with virtual paths, so that the fingerprint is the same in every checkout. */
struct program {
    struct strbuf text, module_id;
};

static bool read_program(struct arena *a, const struct job *job, const struct plan_step *step,
                         struct program *out) {
    struct strbuf text = {0}, *id = &out->module_id;
    const char *text_path = job_path(a, job, cicc_file(&step->inputs, ".ii")),
               *id_path = job_path(a, job, cicc_file(&step->inputs, ".module_id"));
    if (failed(fs_read(a, text_path, &text.data, &text.size)) ||
        failed(fs_read(a, id_path, &id->data, &id->size)) ||
        bytes_find(text.data, text.size, VIRTUAL_ROOT))
        return false;
    out->text = pass_virtualize_markers(a, job, text.data, text.size, false);
    return true;
}

/* The container names the architecture in its header, and nowhere else unless the front end has
 * done something for that one alone. */
static bool digest_ir(char *ir, size_t size, unsigned arch, struct fingerprint *out) {
    enum { ARCH_AT = 26 };
    unsigned char *field = (unsigned char *)ir + ARCH_AT;
    if (size <= ARCH_AT + 2 || (unsigned)(field[0] | field[1] << 8) != arch * 10)
        return false;
    field[0] = field[1] = 0;
    out->digest = hash_bytes(ir, size);
    return true;
}

static const char *in_folder(struct arena *a, const char *dir, const char *word) {
    return str_replace(a, word, SCRATCH_PLACEHOLDER, dir);
}

static struct error *run_front_end(struct arena *a, const struct job *job, size_t index,
                                   const struct program *program, const char *dir,
                                   struct os_result *result) {
    const struct plan_step *step = &job->plan.steps.items[index];
    /* Line information would name the working folder. */
    struct os_command command = {.env = job->plan.env, .cwd = "/", .output = OS_OUTPUT_MERGE};
    for (size_t i = 0; i < step->argv.count; i++)
        strlist_add(a, &command.argv, in_folder(a, dir, step->argv.items[i]));
    STRLIST_ADD(a, &command.argv, "-lto", "-O0");
    TRY(fs_write_unflushed(a, in_folder(a, dir, cicc_file(&step->inputs, ".ii")),
                           program->text.data, program->text.size));
    TRY(fs_write_unflushed(a, in_folder(a, dir, cicc_file(&step->inputs, ".module_id")),
                           program->module_id.data, program->module_id.size));
    struct run_request run =
        session_run_request(a, job->session, job->line->source,
                            str_printf(a, "front end %d", job->level), UINT64_C(2000) << 20);
    TRY(runner_run_here(a, &run, &command, result));
    return result->status ? error_new(a, "%s", strbuf_text(&result->out)) : NULL;
}

/* A front end that fails gives no fingerprint; the real run then tells what is wrong. */
static bool take_fingerprint(struct arena *a, const struct job *job, size_t index,
                             const struct program *program, struct fingerprint *out) {
    const struct plan_step *step = &job->plan.steps.items[index];
    const char *dir = str_printf(a, "%s/front-end-%zu", job->scratch.path, index);
    const char *stub_path = in_folder(a, dir, cicc_file(&step->outputs, ".stub.c"));
    struct os_result result = {0};
    struct strbuf ir = {0};
    char *stub, *source;
    bool is_taken = succeeded(run_front_end(a, job, index, program, dir, &result)) &&
                    succeeded(fs_read(a, in_folder(a, dir, step->output), &ir.data, &ir.size)) &&
                    succeeded(fs_read(a, stub_path, &stub, NULL)) &&
                    succeeded(fs_read(a, in_folder(a, dir, cicc_file(&step->outputs, ".gpu")),
                                      &source, NULL)) &&
                    digest_ir(ir.data, ir.size,
                              (unsigned)strtoul(cicc_architecture(job, index), NULL, 10), out);
    job->tasks[index].cpu_seconds += out->seconds = result.cpu_seconds;
    (void)fs_remove_tree(a, dir);
    if (!is_taken)
        return false;
    out->emitted_lines = cicc_emitted_lines(a, job, source);
    out->stub = str_replace(a, stub, stub_path, OWN_PATH);
    out->messages = strbuf_text(&result.out);
    return !strstr(out->stub, dir);
}

static struct digest key_with(const char *purpose, const struct digest *step,
                              const struct digest *more) {
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add_field(&hasher, purpose);
    hasher_add(&hasher, step, sizeof *step);
    hasher_add(&hasher, more ? more : step, sizeof *step);
    return hasher_finish(&hasher);
}

static bool recall_fingerprint(struct arena *a, const struct digest *key, struct fingerprint *out) {
    struct cache_entry entry = {0};
    if (!cache_get(a, key, &entry) || entry.count != 4 || entry.items[0].size != sizeof out->digest)
        return false;
    *out = (struct fingerprint){.emitted_lines = entry.items[1].data,
                                .stub = entry.items[2].data,
                                .messages = entry.items[3].data};
    memcpy(&out->digest, entry.items[0].data, sizeof out->digest);
    return true;
}

static void keep_fingerprint(struct arena *a, const struct digest *key,
                             const struct fingerprint *print) {
    struct cache_entry entry = {0};
    cache_entry_add(a, &entry, "digest", &print->digest, sizeof print->digest);
    cache_entry_add(a, &entry, "emitted lines", print->emitted_lines, strlen(print->emitted_lines));
    cache_entry_add(a, &entry, "stub", print->stub, strlen(print->stub));
    cache_entry_add(a, &entry, "messages", print->messages, strlen(print->messages));
    cache_put(key, &entry);
}

const struct fingerprint *fingerprint_of(const struct job *job, size_t index) {
    const struct plan_step *step = &job->plan.steps.items[index];
    struct task *task = &job->tasks[index];
    struct arena scratch = {0};
    struct fingerprint print = {0};
    struct program program = {0};
    struct digest key = {0};
    if (task->fingerprint)
        return task->fingerprint;
    bool is_cacheable = step_cache_key(&scratch, job, step, &key);
    key = key_with("fingerprint 2", &key, NULL);
    bool is_known = is_cacheable && recall_fingerprint(&scratch, &key, &print);
    if (!is_known && read_program(&scratch, job, step, &program) &&
        (is_known = take_fingerprint(&scratch, job, index, &program, &print)) && is_cacheable)
        keep_fingerprint(&scratch, &key, &print);
    if (is_known) {
        print.emitted_lines = str_dup(&task->arena, print.emitted_lines);
        print.stub = str_dup(&task->arena, print.stub);
        print.messages = str_dup(&task->arena, print.messages);
        task->fingerprint = arena_copy(&task->arena, &print, sizeof print);
    }
    arena_free(&scratch);
    return task->fingerprint;
}

/* The stub, which the host compiles, may differ where the kernels do not. */
struct error *fingerprint_write_outputs(struct arena *a, const struct job *job, size_t index,
                                        const char **messages) {
    const struct fingerprint *print = job->tasks[index].fingerprint;
    const char *path =
        job_path(a, job, cicc_file(&job->plan.steps.items[index].outputs, ".stub.c"));
    const char *stub = str_replace(a, pass_devirtualize(a, job, print->stub, true), OWN_PATH,
                                   path_map_escape(a, path));
    *messages = pass_devirtualize(a, job, print->messages, false);
    const char *lines = pass_devirtualize(a, job, print->emitted_lines, true);
    TRY(fs_write_unflushed(
        a, job_path(a, job, cicc_file(&job->plan.steps.items[index].outputs, ".gpu")), lines,
        strlen(lines)));
    return fs_write_unflushed(a, path, stub, strlen(stub));
}

/* The cache has a note of the last slow run of each step. A cold build takes no fingerprint, so the
 * note then holds the program itself, for the compile that comes to need one. */
enum { NOTE_KEY, NOTE_TEXT, NOTE_MODULE_ID, NOTE_PARTS };

static void note_fingerprint(struct arena *a, const struct digest *command,
                             const struct fingerprint *print, const struct digest *key) {
    struct digest by_print = key_with("PTX of a fingerprint", command, &print->digest);
    struct cache_entry entry = {0};
    cache_entry_add(a, &entry, "key", key, sizeof *key);
    cache_put(&by_print, &entry);
}

static bool read_key(const struct cache_entry *entry, struct digest *key) {
    if (!entry->count || entry->items[NOTE_KEY].size != sizeof *key)
        return false;
    memcpy(key, entry->items[NOTE_KEY].data, sizeof *key);
    return true;
}

static bool find_key(struct arena *a, const struct digest *command, const struct fingerprint *print,
                     struct digest *key) {
    struct digest by_print = key_with("PTX of a fingerprint", command, &print->digest);
    struct cache_entry entry = {0};
    return cache_get(a, &by_print, &entry) && read_key(&entry, key);
}

static void fingerprint_last_run(struct arena *a, const struct job *job, size_t index,
                                 const struct digest *command, const struct cache_entry *note) {
    struct fingerprint print = {0};
    struct digest key;
    if (note->count != NOTE_PARTS || !read_key(note, &key))
        return;
    const struct cache_part *text = &note->items[NOTE_TEXT], *id = &note->items[NOTE_MODULE_ID];
    struct program program = {{(char *)text->data, text->size}, {(char *)id->data, id->size}};
    if (take_fingerprint(a, job, index, &program, &print))
        note_fingerprint(a, command, &print, &key);
}

static void write_note(struct arena *a, const struct digest *command, const struct digest *key,
                       const struct program *program) {
    struct digest last = key_with("last slow run", command, NULL);
    struct cache_entry note = {0};
    if (key)
        cache_entry_add(a, &note, "key", key, sizeof *key);
    if (program) {
        cache_entry_add(a, &note, "text", program->text.data, program->text.size);
        cache_entry_add(a, &note, "module id", program->module_id.data, program->module_id.size);
    }
    cache_put(&last, &note);
}

const char *fingerprint_find_earlier(struct arena *a, const struct job *job, size_t index) {
    const struct plan_step *step = &job->plan.steps.items[index];
    if (!cicc_architecture(job, index))
        return NULL;
    struct digest command = step_cache_command_key(a, job, step), key;
    struct digest last = key_with("last slow run", &command, NULL);
    struct cache_entry note = {0};
    bool is_slow = cache_get(a, &last, &note) && note.count;
    const struct fingerprint *print =
        is_slow ? fingerprint_of(job, index) : job->tasks[index].fingerprint;
    const char *messages;
    if (!print)
        return NULL;
    if (!find_key(a, &command, print, &key))
        fingerprint_last_run(a, job, index, &command, &note);
    if (!find_key(a, &command, print, &key) || !step_cache_restore(a, job, step, &key) ||
        failed(fingerprint_write_outputs(a, job, index, &messages)))
        return NULL;
    return messages;
}

/* Until cicc's own front end has been timed, cudafe++, which is much the same, stands for it. */
static double front_end_seconds(const struct job *job, size_t index) {
    const struct fingerprint *print = job->tasks[index].fingerprint;
    for (size_t i = 0; !print && i < job->plan.steps.count; i++)
        if (job->plan.steps.items[i].kind == STEP_SPLIT)
            return job->tasks[i].program_seconds;
    return print ? print->seconds : 0;
}

void fingerprint_remember(struct arena *a, const struct job *job, size_t index,
                          const struct digest *key) {
    const double least_seconds = 0.5, least_ratio = 3;
    const struct plan_step *step = &job->plan.steps.items[index];
    const struct task *task = &job->tasks[index];
    struct program program = {0};
    if (!cicc_architecture(job, index))
        return;
    struct digest command = step_cache_command_key(a, job, step);
    bool is_slow = task->program_seconds >= least_seconds && !job->tasks[0].pass.reads_cutlass &&
                   task->program_seconds >= least_ratio * front_end_seconds(job, index);
    if (task->fingerprint) {
        note_fingerprint(a, &command, task->fingerprint, key);
        write_note(a, &command, is_slow ? key : NULL, NULL);
    } else if (is_slow && read_program(a, job, step, &program)) {
        write_note(a, &command, key, &program);
    }
}
