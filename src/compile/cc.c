#include "compile/cc.h"

#include "base/version.h"
#include "compile/admit.h"
#include "compile/amend.h"
#include "compile/job.h"
#include "compile/msvc/notes.h"
#include "compile/reads.h"
#include "compile/receipt.h"
#include "compile/roots.h"

#include <string.h>

static struct receipt receipt_for(struct arena *a, const struct job *job) {
    const struct plan *plan = &job->plan;
    struct hasher recipe;
    hasher_start(&recipe);
    hasher_add_field(&recipe, str_printf(a, WARPWHEEL_VERSION " %d %d %zu", job->session->no_narrow,
                                         job->session->verify, plan->text_recipe.size));
    hasher_add(&recipe, plan->text_recipe.data, plan->text_recipe.size);
    hasher_add(&recipe, plan->code_recipe.data, plan->code_recipe.size);
    return (struct receipt){hash_bytes(plan->tools.data, plan->tools.size), hasher_finish(&recipe)};
}

static struct error *write_depfile(struct arena *a, const struct command_line *line,
                                   const struct inputs *inputs) {
    if (!line->deps.is_wanted)
        return NULL;
    struct strlist files = inputs_files(a, inputs, line->deps.skips_system);
    const char *text = depfile_text(a, &line->deps, &files);
    return fs_write_unflushed(a, line->deps.path, text, strlen(text));
}

/* In a build of ours, an object that comes out the same keeps its time, so nothing is linked. */
static struct error *write_object(struct arena *a, const struct job *job,
                                  const struct product *product) {
    const char *path = job->line->output;
    if (!job->session->owns_graph)
        return fs_write(a, path, product->object, product->object_size);
    if (fs_holds(a, path, product->object, product->object_size))
        return NULL;
    /* Its receipt has its digest. */
    return fs_write_unflushed(a, path, product->object, product->object_size);
}

static struct error *compile(struct arena *a, struct job *job, struct receipt *receipt,
                             struct product *product, struct record *record) {
    struct error *err = job_begin(a, job);
    if (!err)
        err = job_produce(a, job, &receipt->inputs, product, &receipt->result, record);
    job_end(job);
    record->seconds = job->cpu_seconds;
    if (err || product->status)
        return err;
    if (record->outcome == OUTCOME_COMPILED)
        admit_remember_seconds(a, job->session, job->line->source, job->cpu_seconds);
    if (inputs_touched_since(&receipt->inputs, job->started_ns))
        receipt->inputs.volatility = "a file changed while it was being compiled";
    return NULL;
}

static struct error *run_understood(struct arena *a, struct job *job, struct cc_result *result) {
    const struct session *session = job->session;
    const struct command_line *line = job->line;
    struct record *record = &result->record;
    struct receipt receipt = receipt_for(a, job);
    struct product product = {0};
    record->why = "the cache is turned off";
    if (!session->no_cache && receipt_is_fresh(a, session, line, &receipt, &record->why) &&
        session->owns_graph) {
        record->outcome = OUTCOME_FRESH;
        if (receipt.inputs.has_new_signatures)
            receipt_keep_for_output(a, session, line, &receipt);
        return line->deps.is_wanted && !fs_exists(line->deps.path)
                   ? write_depfile(a, line, &receipt.inputs)
                   : NULL;
    }
    bool is_cached = !session->no_cache && receipt_find(a, session, line, &receipt) &&
                     product_load(a, session, &receipt.result, &product);
    record->outcome = OUTCOME_REUSED;
    if (!is_cached)
        TRY(compile(a, job, &receipt, &product, record));
    /* Only the preprocessor ran. A flag may be at fault that the whole compile would accept. */
    if (product.status && record->outcome != OUTCOME_COMPILED)
        return cc_run_unchanged(a, session, line, "it does not preprocess by itself", result);
    /* The fault may lie in our reading of the lines that nvcc meant for cmd.exe. */
    if (product.status && job->plan.is_for_windows && line->family == FAMILY_NVCC)
        return cc_run_unchanged(a, session, line, "one of its steps fails", result);
    strbuf_add(a, &result->err, product.messages);
    result->status = product.status;
    if (product.status) {
        os_remove(line->output);
        return NULL;
    }
    reads_note_compile(a, session, &receipt.inputs);
    TRY(write_object(a, job, &product));
    TRY(write_depfile(a, line, &receipt.inputs));
    if (line->shows_includes && !session->owns_graph) {
        struct strlist files = inputs_files(a, &receipt.inputs, false);
        include_notes_write(a, &files, &result->out);
    }
    receipt.object = hash_bytes(product.object, product.object_size);
    if (receipt.inputs.volatility) {
        record->why = receipt.inputs.volatility;
        return NULL;
    }
    receipt_keep_for_output(a, session, line, &receipt);
    if (!is_cached && !session->no_cache)
        receipt_share(a, session, line, &receipt);
    return NULL;
}

struct error *cc_run(struct arena *a, const struct session *session, const struct strlist *argv,
                     struct cc_result *result) {
    struct command_line line;
    struct job job = {session, &line, .started_ns = os_now_ns()};
    *result = (struct cc_result){0};
    struct arch_changes changes = {0};
    struct strlist amended =
        os_env(NESTED_VARIABLE) ? *argv : amend_command(a, session, argv, &changes);
    result->record.left_out = strlist_join(a, &changes.left_out, " ");
    result->record.added = strlist_join(a, &changes.added, " ");
    command_line_read(a, command_family(argv->items[0]), &amended, &line);
    if (os_env(NESTED_VARIABLE))
        line.compiles = false; /* the `cc` above us has it in hand */
    if (line.compiles && line.source)
        result->record.source = roots_name(a, session, line.source);
    /* cl cannot keep a folder's path out of an object, so the keys must not leave it out either. */
    struct session rootless = *session;
    rootless.roots.count = 0;
    if (command_line_is_for_windows(&line))
        job.session = session = &rootless;
    const char *obstacle = plan_make(a, session, &line, &job.plan);
    struct error *err = obstacle ? cc_run_unchanged(a, session, &line, obstacle, result)
                                 : run_understood(a, &job, result);
    if (err || result->status)
        result->record.outcome = OUTCOME_FAILED;
    if (result->record.source)
        journal_add(a, session, &result->record);
    return err;
}
