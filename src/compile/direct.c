#include "compile/direct.h"

#include "base/path.h"
#include "engine/cache.h"

#include <string.h>

#define HEADERS_FILE SCRATCH_PLACEHOLDER "/headers.d"
#define EMPTY_HEADER "/dev/null"
#define ASSEMBLER_FILE SCRATCH_PLACEHOLDER "/assembler.d"

enum { LARGEST_SOURCE = 128 << 10 };
enum { PART_RESULT, PART_INPUTS, PART_FIRST_WORD };

/* Such debug information would name `EMPTY_HEADER`. */
static bool records_macros(const struct plan *plan) {
    const struct strlist *argv = &plan->steps.items[plan->steps.count - 1].argv;
    for (size_t i = 0; i < argv->count; i++)
        if (path_matches("-g*3", argv->items[i]))
            return true;
    return false;
}

/* Under `-flto` the assembler runs only at the link, and `-MMD` must tell system headers apart. */
static bool suits(const struct job *job) {
    const struct plan *plan = &job->plan;
    const struct session *session = job->session;
    return session->dir && !session->launcher && !session->no_cache &&
           job->line->family == FAMILY_GNU && !plan->has_clang && str_eq(os_name(), "linux") &&
           strstr(strbuf_text(&plan->tools), "gcc version ") &&
           str_eq(plan->preprocessor.language, "c") && !job->line->deps.skips_system &&
           !bytes_find(plan->code_recipe.data, plan->code_recipe.size, "-flto") &&
           !records_macros(plan) && os_stat(job->line->source).size <= LARGEST_SOURCE &&
           !strchr(job->scratch.path, ',');
}

bool direct_key(struct arena *a, const struct job *job, struct digest *key) {
    const struct watch *source = memo_find(job->inputs, WATCH_FILE, job->line->source);
    if (!suits(job) || !source || !source->state)
        return false;
    struct memo facts = {.paths = job->inputs->paths};
    memo_note(a, &facts, "the first compile", strbuf_text(&job->plan.tools));
    memo_note_bytes(a, &facts, "its flags", job->plan.code_recipe.data, job->plan.code_recipe.size);
    memo_note_bytes(a, &facts, "its variables", job->plan.search_variables.data,
                    job->plan.search_variables.size);
    memo_note(a, &facts, source->name, source->state);
    *key = memo_digest(a, &facts);
    return true;
}

bool direct_recall(struct arena *a, const struct job *job, const struct digest *key,
                   struct first_compile *out) {
    struct cache_entry entry = {0};
    *out = (struct first_compile){.inputs.paths = job->inputs->paths};
    if (!cache_get(a, key, &entry) || entry.count <= PART_FIRST_WORD ||
        entry.items[PART_RESULT].size != sizeof out->result)
        return false;
    memcpy(&out->result, entry.items[PART_RESULT].data, sizeof out->result);
    for (size_t i = PART_FIRST_WORD; i < entry.count; i++)
        strlist_add(a, &out->preprocessor,
                    path_map_reveal(a, job->inputs->paths, entry.items[i].data));
    const struct cache_part *inputs = &entry.items[PART_INPUTS];
    if (!memo_decode(a, (char *)inputs->data, inputs->size, &out->inputs))
        out->inputs.doubt = "nothing vouched for the first compile";
    return true;
}

bool direct_inputs_hold(struct arena *a, struct first_compile *first) {
    struct memo facts = {.paths = first->inputs.paths, .doubt = first->inputs.doubt};
    for (const struct watch *watch = first->inputs.items;
         watch < first->inputs.items + first->inputs.count; watch++)
        if (watch->kind == WATCH_FACT)
            memo_watch(a, &facts, WATCH_FACT, watch->name)->state = watch->state;
    return !memo_compare(a, &facts, &first->inputs);
}

static struct strlist listed_in(struct arena *a, const struct job *job, const char *file) {
    const char *text = fs_try_read(a, job_path(a, job, file));
    return depfile_parse(a, text ? text : "");
}

/* Its list always has its own input, which is gone by now, and the name that `.file` gave. */
static bool assembler_read_more(struct arena *a, const struct job *job) {
    struct strlist files = listed_in(a, job, ASSEMBLER_FILE);
    size_t names = 0;
    for (size_t i = 0; i < files.count; i++) {
        const char *file = files.items[i];
        if (str_eq(file, path_base(job->line->source)) ? names++ > 0
                                                       : !str_ends(file, ".s") || fs_exists(file))
            return true;
    }
    return !files.count;
}

struct error *direct_compile(struct arena *a, struct job *job, struct product *product) {
    struct plan_step *host = &job->plan.steps.items[job->plan.steps.count - 1];
    /* gcc would leave a precompiled header's files out of its list. It takes one only for the first
     * header, so an empty one goes first. */
    struct strlist argv = {0};
    STRLIST_ADD(a, &argv, host->argv.items[0], "-include", EMPTY_HEADER);
    strlist_add_array(a, &argv, host->argv.items + 1);
    host->argv = argv;
    STRLIST_ADD(a, &host->argv, "-MD", "-MF", HEADERS_FILE, "-Wa,--MD," ASSEMBLER_FILE);
    job->level = LEVEL_UNTOUCHED;
    job->is_direct = true;
    TRY(job_run(a, job, STEP_HOST, STEP_HOST, product));
    if (product->status)
        return NULL;
    struct pass *pass = &job->tasks[0].pass;
    struct strlist files = listed_in(a, job, HEADERS_FILE);
    for (size_t i = 0; i < files.count; i++)
        if (!str_eq(files.items[i], EMPTY_HEADER))
            inputs_add(a, &pass->files, INPUT_OWN, files.items[i]);
    pass->has_assembler_reads = !files.count || assembler_read_more(a, job);
    passes_study(a, job);
    return NULL;
}

void direct_remember(struct arena *a, const struct job *job, const struct digest *key,
                     const struct digest *result) {
    const struct strlist *words = &job->plan.steps.items[0].argv;
    struct cache_entry entry = {0};
    struct strbuf inputs = job->inputs->doubt ? (struct strbuf){0} : memo_encode(a, job->inputs);
    cache_entry_add(a, &entry, "result", result, sizeof *result);
    cache_entry_add(a, &entry, "inputs", inputs.data, inputs.size);
    for (size_t i = 0; i < words->count; i++) {
        /* A path in a define stays what it is in another checkout. */
        bool is_define = strstr(words->items[i], "-D") || (i && str_eq(words->items[i - 1], "-D"));
        const char *word =
            is_define ? words->items[i] : path_map_hide(a, job->inputs->paths, words->items[i]);
        cache_entry_add(a, &entry, "word", word, strlen(word));
    }
    cache_put(key, &entry);
}
