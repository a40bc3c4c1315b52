/* From preprocessed text to an object: the cache first, then each level in turn. */
#include "base/version.h"
#include "compile/cython.h"
#include "compile/direct.h"
#include "compile/failed_levels.h"
#include "compile/narrow/warnings.h"
#include "compile/own_errors.h"
#include "compile/share.h"
#include "engine/cache.h"
#include "engine/path_map.h"

#include <string.h>

struct production {
    struct job *job;
    const char *preprocessor_messages;
    struct product *product;
    struct journal_entry *record;
    bool is_settled, was_raced;
    struct first_compile *first; /* of the same source, if it went straight to the compiler */
};

/* gcc alone is known to put no checksum of the source's bytes into the object. */
static const char *digest_for_key(struct arena *a, const struct job *job,
                                  const struct watch *input) {
    bool is_gcc = strstr(strbuf_text(&job->plan.tools), "gcc version ");
    return is_gcc && str_eq(input->name, job->line->source) ? cython_source_digest(a, input)
                                                            : input->state;
}

static bool is_to_be_verified(const struct job *job) {
    return job->session->verify && (job->level != LEVEL_UNTOUCHED || share_is_possible(job));
}

/* Defines and include folders count only through the text, so one that no file uses is ignored. */
static struct digest result_key(struct arena *a, const struct production *production) {
    const struct job *job = production->job;
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add_field(&hasher, str_printf(a, "object 2 " WARPWHEEL_VERSION " %d %d %d", job->level,
                                         is_to_be_verified(job), share_is_possible(job)));
    hasher_add_field(&hasher, strbuf_text(&job->plan.tools));
    hasher_add(&hasher, job->plan.code_recipe.data, job->plan.code_recipe.size);
    hasher_add_field(&hasher,
                     path_map_hide(a, &job->session->paths, production->preprocessor_messages));
    for (size_t i = 0; i < job->plan.steps.count; i++)
        hasher_add(&hasher, &job->tasks[i].pass.digest, sizeof(struct digest));
    /* Such a compile starts from the source, where comments and columns count too. */
    if (job->line->family != FAMILY_NVCC && job->level == LEVEL_UNTOUCHED)
        for (size_t i = 0; i < job->inputs->count; i++) {
            const struct watch *input = &job->inputs->items[i];
            if (input->role && input->state)
                hasher_add_field(&hasher, digest_for_key(a, job, input));
        }
    return hasher_finish(&hasher);
}

static bool read_entry(struct arena *a, const struct session *session, const struct digest *key,
                       struct product *out) {
    struct cache_entry entry = {0};
    if (session->no_cache || !cache_get(a, key, &entry))
        return false;
    const struct cache_part *object = cache_entry_find(&entry, "object"),
                            *messages = cache_entry_find(&entry, "messages");
    if (messages)
        *out = (struct product){object ? 0 : 1, path_map_reveal(a, &session->paths, messages->data),
                                object ? object->data : NULL, object ? object->size : 0};
    return messages != NULL;
}

bool product_load(struct arena *a, const struct session *session, const struct digest *key,
                  struct product *out) {
    return read_entry(a, session, key, out) && out->object;
}

/* With no object, the entry remembers that this level does not compile. */
static void write_entry(struct arena *a, const struct session *session, const struct digest *key,
                        const struct product *product) {
    struct cache_entry entry = {0};
    const char *messages = path_map_hide(a, &session->paths, product->messages);
    if (session->no_cache || (product->object && path_map_occurs(&session->paths, product->object,
                                                                 product->object_size)))
        return;
    cache_entry_add(a, &entry, "messages", messages, strlen(messages));
    if (product->object)
        cache_entry_add(a, &entry, "object", product->object, product->object_size);
    cache_put(key, &entry);
}

/* Whether the preprocessor, run again, gives each pass the text that it has. */
static bool preprocesses_the_same(struct arena *a, const struct production *production) {
    struct job *job = production->job;
    struct task *before = arena_copy(a, job->tasks, job->plan.steps.count * sizeof *job->tasks);
    struct product again;
    bool is_same = succeeded(job_run(a, job, STEP_PREPROCESS, STEP_PREPROCESS, &again)) &&
                   !again.status && str_eq(again.messages, production->preprocessor_messages);
    for (size_t i = 0; i < job->plan.steps.count; i++)
        is_same &= digest_eq(&before[i].pass.digest, &job->tasks[i].pass.digest) &&
                   before[i].pass.files.count == job->tasks[i].pass.files.count;
    return is_same;
}

/* Whether the files are the ones that were compiled. A new hard link, as uv makes, looks like a
 * file that was replaced before we read it, and only the preprocessor can tell them apart. */
static bool inputs_held_still(struct arena *a, struct production *production) {
    struct job *job = production->job;
    if (!production->is_settled) {
        enum race race = memo_finish(a, job->inputs);
        production->was_raced =
            race == RACE_CERTAIN ||
            (race == RACE_POSSIBLE && (job->is_direct || !preprocesses_the_same(a, production) ||
                                       memo_finish(a, job->inputs) == RACE_CERTAIN));
        production->is_settled = true;
    }
    if (production->was_raced)
        job->inputs->doubt = "a file changed while it was being compiled";
    return !production->was_raced;
}

static struct error *compile_level(struct arena *a, struct production *production,
                                   const struct digest *key) {
    struct job *job = production->job;
    struct product *product = production->product;
    bool is_narrowed = job->level != LEVEL_UNTOUCHED;
    production->record->outcome = OUTCOME_COMPILED;
    TRY(job_run(a, job, STEP_SPLIT, STEP_HOST, product));
    if (is_narrowed && !product->status && missing_definition_is_reported(product->messages))
        *product = (struct product){1, product->messages};
    if (product->status)
        return NULL;
    production->record->kept_percent = job->tasks[0].pass.kept_percent;
    bool may_be_kept = inputs_held_still(a, production) && !job->reads_more;
    production->record->was_verified = is_to_be_verified(job);
    if (production->record->was_verified)
        TRY(verify_narrowing(a, job));
    if (may_be_kept)
        write_entry(a, job->session, key, product);
    return NULL;
}

static bool equals_first_compile(struct arena *a, struct production *production) {
    struct plan_step *step = &production->job->plan.steps.items[0];
    struct strlist own = step->argv;
    if (!production->first || !direct_inputs_hold(a, production->first))
        return false;
    step->argv = production->first->preprocessor;
    bool is_same = preprocesses_the_same(a, production);
    step->argv = own;
    return is_same;
}

static bool find_object(struct arena *a, struct production *production, struct digest *key) {
    const struct job *job = production->job;
    if (job->reads_more)
        return false;
    if (read_entry(a, job->session, key, production->product))
        return true;
    const char *failure = job->level == LEVEL_UNTOUCHED ? NULL : failed_level_recall(a, job);
    if (failure) {
        *production->product = (struct product){1, failure};
        return true;
    }
    if (!equals_first_compile(a, production) ||
        !product_load(a, job->session, &production->first->result, production->product))
        return false;
    *key = production->first->result;
    return true;
}

/* The lock makes all who want one object wait for whoever came first. */
static struct error *try_level(struct arena *a, struct production *production, struct digest *key) {
    const struct session *session = production->job->session;
    struct cache_lock lock = {0};
    struct error *err = NULL;
    *key = result_key(a, production);
    if (!session->no_cache)
        cache_lock(a, key, &lock);
    if (find_object(a, production, key))
        production->record->outcome = OUTCOME_REUSED;
    else
        err = compile_level(a, production, key);
    cache_unlock(&lock);
    return err;
}

/* All passes must be at one level, as the host's code registers what the GPU's defines. */
static struct error *settle_first_level(struct arena *a, struct job *job,
                                        struct journal_entry *record) {
    const char *blocker = job->plan.narrowing_blocker;
    bool is_worth_narrowing = false, is_narrowed = !blocker;
    for (size_t i = 0; i < job->plan.steps.count; i++)
        if (job->plan.steps.items[i].kind == STEP_PREPROCESS) {
            is_worth_narrowing |= job->tasks[i].pass.is_worth_narrowing;
            is_narrowed &= job->tasks[i].pass.level == LEVEL_TIGHT;
            blocker = blocker ? blocker : job->tasks[i].pass.blocker;
        }
    if (is_narrowed)
        return NULL;
    if (is_worth_narrowing && !job->session->no_narrow)
        record->blocker = blocker ? blocker
                                  : "its passes do not all read the libraries' headers in a way "
                                    "that warpwheel can follow";
    return job_move_to_level(a, job, LEVEL_UNTOUCHED);
}

static const char *first_complaint(struct arena *a, const char *messages) {
    struct strlist lines = str_lines(a, messages);
    for (size_t i = 0; i < lines.count; i++)
        if (strstr(lines.items[i], "error") || missing_definition_is_reported(lines.items[i]))
            return str_printf(a, "with fewer declarations, the compiler says \"%.300s\"",
                              lines.items[i]);
    return "with fewer declarations, the compiler fails";
}

static bool failed_in_ptxas(const struct job *job) {
    for (size_t i = 0; i < job->plan.steps.count; i++)
        if (job->plan.steps.items[i].kind == STEP_ASSEMBLE && job->tasks[i].status)
            return true;
    return false;
}

/* A level that did not compile. */
struct failure {
    struct digest key;
    struct product product;
    struct failed_level cause;
};

/* Tries each level in turn, until one compiles or the fault is certainly the source's. */
static struct error *try_levels(struct arena *a, struct production *production,
                                struct digest *key) {
    struct job *job = production->job;
    struct product *product = production->product;
    struct failure failures[LEVEL_UNTOUCHED];
    size_t count = 0;
    TRY(try_level(a, production, key));
    while (product->status && job->level != LEVEL_UNTOUCHED) {
        bool is_new = production->record->outcome == OUTCOME_COMPILED;
        const char *own = is_new ? own_errors_of_compile(a, job, product->messages) : NULL;
        if (own) {
            product->messages = own;
            return NULL;
        }
        failures[count] = (struct failure){*key, *product};
        if (is_new)
            failures[count].cause = failed_level_describe(a, job, product->messages);
        count++;
        job->ptxas_has_failed |= failed_in_ptxas(job);
        TRY(job_move_to_level(a, job, job->level + 1));
        TRY(try_level(a, production, key));
    }
    production->record->is_loose = job->level == LEVEL_LOOSE;
    if (product->status || !inputs_held_still(a, production))
        return NULL;
    /* Only now is it clear that the fault was not in the source. */
    for (size_t i = 0; i < count; i++) {
        write_entry(a, job->session, &failures[i].key, &failures[i].product);
        failed_level_keep(job, &failures[i].cause);
    }
    if (count)
        production->record->blocker = first_complaint(a, failures[count - 1].product.messages);
    return NULL;
}

static struct error *produce_from_text(struct arena *a, struct production *production,
                                       struct digest *key) {
    struct job *job = production->job;
    struct product *product = production->product;
    job->level =
        job->session->no_narrow || job->plan.narrowing_blocker ? LEVEL_UNTOUCHED : LEVEL_TIGHT;
    TRY(job_run(a, job, STEP_PREPROCESS, STEP_PREPROCESS, product));
    if (product->status)
        return NULL;
    const char *unpaired = own_errors_of_brackets(a, job);
    if (unpaired) {
        production->record->outcome = OUTCOME_COMPILED;
        *product = (struct product){1, unpaired};
        return NULL;
    }
    production->preprocessor_messages = product->messages;
    passes_study(a, job);
    TRY(settle_first_level(a, job, production->record));
    return try_levels(a, production, key);
}

static struct error *produce_directly(struct arena *a, struct production *production,
                                      const struct digest *first_key, struct digest *key) {
    struct job *job = production->job;
    production->record->outcome = OUTCOME_COMPILED;
    TRY(direct_compile(a, job, production->product));
    if (production->product->status)
        return NULL;
    bool may_be_kept = inputs_held_still(a, production) && !job->inputs->doubt;
    *key = memo_digest(a, job->inputs);
    if (may_be_kept)
        write_entry(a, job->session, key, production->product);
    direct_remember(a, job, first_key, key);
    return NULL;
}

struct error *job_produce(struct arena *a, struct job *job, struct product *product,
                          struct digest *key, struct journal_entry *record) {
    struct production production = {job, .product = product, .record = record};
    struct first_compile first;
    struct digest first_key;
    struct cache_lock lock = {0};
    if (!direct_key(a, job, &first_key))
        return produce_from_text(a, &production, key);
    cache_lock(a, &first_key, &lock);
    production.first = direct_recall(a, job, &first_key, &first) ? &first : NULL;
    struct error *err = production.first ? NULL : produce_directly(a, &production, &first_key, key);
    cache_unlock(&lock);
    return production.first ? produce_from_text(a, &production, key) : err;
}
