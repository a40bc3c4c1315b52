#include "compile/share.h"

#include "base/path.h"
#include "base/run.h"
#include "compile/step_cache.h"
#include "engine/cache.h"
#include "engine/graph.h"

#include <stdlib.h>
#include <string.h>

/* What was measured for each release of nvcc: the architectures for which one program gives one
 * PTX, and the built-in functions for which it does not. `bench/cicc_classes.py` measures it. */
static const struct release_facts {
    const char *major, *minor;
    const char *classes[3];
    const char *varying_functions;
} releases[] = {
    {"13", "0", {" 75 80 86 87 89 90 ", " 100 103 110 120 121 "}, "__v* __nv_* *pif tgammaf"},
};

/* A fingerprint costs a run of the front end. That does not pay for two architectures, nor for less
 * IR than the optimiser takes a few seconds over. */
enum { FEWEST_TO_SHARE = 3, LEAST_IR_BYTES = 128 << 10 };
#define OWN_PATH "\x02"

static const struct release_facts *release_of(const struct job *job) {
    const struct strlist *words = &job->plan.preprocessor.argv;
    for (size_t i = 0; job->line->family == FAMILY_NVCC && i < ARRAY_LEN(releases); i++) {
        bool has_major = false, has_minor = false;
        for (size_t j = 0; j < words->count; j++) {
            const char *word = words->items[j];
            has_major |= str_eq(str_after(word, "-D__CUDACC_VER_MAJOR__="), releases[i].major);
            has_minor |= str_eq(str_after(word, "-D__CUDACC_VER_MINOR__="), releases[i].minor);
        }
        if (has_major && has_minor)
            return &releases[i];
    }
    return NULL;
}

static const char *file_ending(const struct strlist *files, const char *ending) {
    for (size_t i = 0; i < files->count; i++)
        if (str_ends(files->items[i], ending))
            return files->items[i];
    return NULL;
}

/* "90" or "90a"; NULL unless the step is a cicc run that makes plain PTX and nothing else. */
static const char *architecture_of(const struct job *job, size_t index) {
    const struct plan_step *step = &job->plan.steps.items[index];
    const char *arch = NULL;
    if (step->kind != STEP_DEVICE || job->plan.is_for_windows || job->shows_calls ||
        !release_of(job) || !step->output || !str_ends(step->output, ".ptx") ||
        step->inputs.count != 2 || !file_ending(&step->inputs, ".ii") ||
        !file_ending(&step->inputs, ".module_id") || !file_ending(&step->outputs, ".stub.c") ||
        !file_ending(&step->outputs, ".gpu"))
        return NULL;
    for (size_t i = 1; i < step->argv.count; i++) {
        const char *word = step->argv.items[i];
        if (str_eq(word, "-g") || str_starts(word, "-O") || str_in(word, ARGV("-lto", "-olto")))
            return NULL;
        arch = str_eq(step->argv.items[i - 1], "-arch") ? str_after(word, "compute_") : arch;
    }
    return arch;
}

/* NULL for a step that shares with none. */
static const char *class_of(const struct job *job, size_t index) {
    const char *arch = architecture_of(job, index);
    for (const char *const *class = arch ? release_of(job)->classes : NULL; class && *class;
         class ++)
        for (const char *at = *class; (at = strstr(at, arch)); at++)
            if (at[-1] == ' ' && at[strlen(arch)] == ' ')
                return *class;
    return NULL;
}

static size_t class_size(const struct job *job, const char *class) {
    size_t count = 0;
    for (size_t i = 0; class && i < job->plan.steps.count; i++)
        count += class_of(job, i) == class;
    return count;
}

/* CUTLASS spends two fifths of cicc in the front end, which instantiates its templates in another
 * order for each architecture, so that the fingerprints would differ. */
bool share_is_possible(const struct job *job) {
    for (size_t i = 0; !job->session->no_share && i < job->plan.steps.count; i++)
        if (class_size(job, class_of(job, i)) >= FEWEST_TO_SHARE)
            return !job->tasks[0].pass.reads_cutlass;
    return false;
}

/* What cicc reads, with virtual paths, so that the fingerprint is the same in every checkout. */
struct program {
    struct strbuf text, module_id;
};

static bool read_program(struct arena *a, const struct job *job, const struct plan_step *step,
                         struct program *out) {
    struct strbuf text = {0}, *id = &out->module_id;
    const char *text_path = job_path(a, job, file_ending(&step->inputs, ".ii")),
               *id_path = job_path(a, job, file_ending(&step->inputs, ".module_id"));
    if (failed(fs_read(a, text_path, &text.data, &text.size)) ||
        failed(fs_read(a, id_path, &id->data, &id->size)) ||
        bytes_find(text.data, text.size, VIRTUAL_ROOT))
        return false;
    out->text = pass_virtualize_markers(a, job, text.data, text.size, false);
    return true;
}

/* cicc also writes the device's part of the source as C, which declares each function it calls. */
static bool calls_varying_function(struct arena *a, const struct job *job, const char *source) {
    struct strlist patterns = str_split(a, release_of(job)->varying_functions, " ");
    for (const char *at = source; (at = strstr(at, "___device__(")); at++) {
        struct strlist pieces = str_split(a, str_slice(a, at, strcspn(at, "\n")), "(");
        for (size_t i = 0; i + 1 < pieces.count; i++) {
            const char *name = pieces.items[i] + strlen(pieces.items[i]);
            while (name > pieces.items[i] && !strchr(" *&)", name[-1]))
                name--;
            if (path_matches_any(patterns.items, name))
                return true;
        }
    }
    return false;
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
    out->may_be_shared = size >= LEAST_IR_BYTES;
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
    TRY(fs_write_unflushed(a, in_folder(a, dir, file_ending(&step->inputs, ".ii")),
                           program->text.data, program->text.size));
    TRY(fs_write_unflushed(a, in_folder(a, dir, file_ending(&step->inputs, ".module_id")),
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
    const char *stub_path = in_folder(a, dir, file_ending(&step->outputs, ".stub.c"));
    struct os_result result = {0};
    struct strbuf ir = {0};
    char *stub, *source;
    bool is_taken =
        succeeded(run_front_end(a, job, index, program, dir, &result)) &&
        succeeded(fs_read(a, in_folder(a, dir, step->output), &ir.data, &ir.size)) &&
        succeeded(fs_read(a, stub_path, &stub, NULL)) &&
        succeeded(
            fs_read(a, in_folder(a, dir, file_ending(&step->outputs, ".gpu")), &source, NULL)) &&
        digest_ir(ir.data, ir.size, (unsigned)strtoul(architecture_of(job, index), NULL, 10), out);
    job->tasks[index].cpu_seconds += out->seconds = result.cpu_seconds;
    (void)fs_remove_tree(a, dir);
    if (!is_taken)
        return false;
    out->may_be_shared &= !calls_varying_function(a, job, source);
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
    *out = (struct fingerprint){.may_be_shared = entry.items[1].size != 0,
                                .stub = entry.items[2].data,
                                .messages = entry.items[3].data};
    memcpy(&out->digest, entry.items[0].data, sizeof out->digest);
    return true;
}

static void keep_fingerprint(struct arena *a, const struct digest *key,
                             const struct fingerprint *print) {
    struct cache_entry entry = {0};
    cache_entry_add(a, &entry, "digest", &print->digest, sizeof print->digest);
    cache_entry_add(a, &entry, "may be shared", "1", print->may_be_shared);
    cache_entry_add(a, &entry, "stub", print->stub, strlen(print->stub));
    cache_entry_add(a, &entry, "messages", print->messages, strlen(print->messages));
    cache_put(key, &entry);
}

/* That of the step's own text, which the task keeps. NULL if it has none. */
static const struct fingerprint *own_fingerprint(const struct job *job, size_t index) {
    const struct plan_step *step = &job->plan.steps.items[index];
    struct task *task = &job->tasks[index];
    struct arena scratch = {0};
    struct fingerprint print = {0};
    struct program program = {0};
    struct digest key = {0};
    if (task->fingerprint)
        return task->fingerprint;
    bool is_cacheable = step_cache_key(&scratch, job, step, &key);
    key = key_with("fingerprint", &key, NULL);
    bool is_known = is_cacheable && recall_fingerprint(&scratch, &key, &print);
    if (!is_known && read_program(&scratch, job, step, &program) &&
        (is_known = take_fingerprint(&scratch, job, index, &program, &print)) && is_cacheable)
        keep_fingerprint(&scratch, &key, &print);
    if (is_known) {
        print.stub = str_dup(&task->arena, print.stub);
        print.messages = str_dup(&task->arena, print.messages);
        task->fingerprint = arena_copy(&task->arena, &print, sizeof print);
    }
    arena_free(&scratch);
    return task->fingerprint;
}

/* The stub, which the host compiles, may differ where the kernels do not. */
static struct error *take_from_front_end(struct arena *a, const struct job *job, size_t index,
                                         const char **messages) {
    const struct fingerprint *print = job->tasks[index].fingerprint;
    const char *path =
        job_path(a, job, file_ending(&job->plan.steps.items[index].outputs, ".stub.c"));
    const char *stub = str_replace(a, pass_devirtualize(a, job, print->stub, true), OWN_PATH,
                                   path_map_escape(a, path));
    *messages = pass_devirtualize(a, job, print->messages, false);
    return fs_write_unflushed(a, path, stub, strlen(stub));
}

static unsigned long number_of(const struct job *job, size_t index) {
    return strtoul(architecture_of(job, index), NULL, 10);
}

/* The oldest architecture of the step's class; with `print`, the oldest that has that one. PTX for
 * an older GPU is valid for a newer, and not the reverse. */
static size_t oldest_like(const struct job *job, size_t index, const struct fingerprint *print) {
    size_t oldest = index;
    for (size_t i = 0; i < job->plan.steps.count; i++) {
        const struct fingerprint *other = job->tasks[i].fingerprint;
        if (class_of(job, i) == class_of(job, index) &&
            number_of(job, i) < number_of(job, oldest) &&
            (!print || (other && digest_eq(&other->digest, &print->digest))))
            oldest = i;
    }
    return oldest;
}

struct candidate {
    const struct job *job;
    size_t index, oldest;
};

/* The oldest of a class goes first, and tells whether the others are worth asking. */
static bool ask_front_end(struct arena *a, struct step *step) {
    const struct candidate *candidate = step->context;
    const struct fingerprint *print = own_fingerprint(candidate->job, candidate->index);
    (void)a;
    return print && print->may_be_shared;
}

void share_choose(struct arena *a, const struct job *job, unsigned threads) {
    struct graph graph = {.threads = threads, .keeps_going = true};
    const struct plan_step *steps = job->plan.steps.items;
    for (size_t i = 0; i < job->plan.steps.count; i++) {
        if (class_size(job, class_of(job, i)) < FEWEST_TO_SHARE)
            continue;
        struct candidate candidate = {job, i, oldest_like(job, i, NULL)};
        struct step step = {ask_front_end, arena_copy(a, &candidate, sizeof candidate)};
        strlist_add(a, &step.inputs, steps[candidate.oldest].output);
        strlist_add(a, &step.outputs, steps[i].output);
        graph_add(a, &graph, step);
    }
    graph_run(a, &graph);
    for (size_t i = 0; i < job->plan.steps.count; i++) {
        const struct fingerprint *print = job->tasks[i].fingerprint;
        size_t leader = print && print->may_be_shared ? oldest_like(job, i, print) : i;
        job->tasks[i].leader = leader == i ? NULL : &steps[leader];
    }
}

struct error *share_follow(struct arena *a, const struct job *job, size_t index,
                           const char **messages) {
    const struct plan_step *leader = job->tasks[index].leader;
    struct strbuf ptx = {0}, out = {0};
    TRY(fs_read(a, job_path(a, job, leader->output), &ptx.data, &ptx.size));
    const char *target = strstr(ptx.data, "\n.target sm_");
    if (!target)
        return error_new(a, "cicc wrote PTX with no target for `%s`", job->line->source);
    target += strlen("\n.target sm_");
    strbuf_add_bytes(a, &out, ptx.data, (size_t)(target - ptx.data));
    strbuf_add(a, &out, architecture_of(job, index));
    strbuf_add(a, &out, target + strspn(target, "0123456789"));
    TRY(fs_write_unflushed(a, job_path(a, job, job->plan.steps.items[index].output), out.data,
                           out.size));
    return take_from_front_end(a, job, index, messages);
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

const char *share_find_earlier(struct arena *a, const struct job *job, size_t index) {
    const struct plan_step *step = &job->plan.steps.items[index];
    if (!architecture_of(job, index))
        return NULL;
    struct digest command = step_cache_command_key(a, job, step), key;
    struct digest last = key_with("last slow run", &command, NULL);
    struct cache_entry note = {0};
    bool is_slow = cache_get(a, &last, &note) && note.count;
    const struct fingerprint *print =
        is_slow ? own_fingerprint(job, index) : job->tasks[index].fingerprint;
    const char *messages;
    if (!print)
        return NULL;
    if (!find_key(a, &command, print, &key))
        fingerprint_last_run(a, job, index, &command, &note);
    if (!find_key(a, &command, print, &key) || !step_cache_restore(a, job, step, &key) ||
        failed(take_from_front_end(a, job, index, &messages)))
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

void share_remember(struct arena *a, const struct job *job, size_t index,
                    const struct digest *key) {
    const double least_seconds = 0.5, least_ratio = 3;
    const struct plan_step *step = &job->plan.steps.items[index];
    const struct task *task = &job->tasks[index];
    struct program program = {0};
    if (!architecture_of(job, index))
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
