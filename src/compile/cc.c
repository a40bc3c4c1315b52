#include "compile/cc.h"

#include "compile/amend.h"
#include "compile/job.h"
#include "compile/manifest.h"
#include "compile/msvc/msvc.h"
#include "compile/progress.h"
#include "compile/reads.h"
#include "engine/graph.h"

#include <string.h>

/* One command, read and planned. */
struct compilation {
    struct session session;
    struct command_line line;
    struct job job;
    struct arch_changes changes;
    const char *obstacle;
};

static void compilation_plan(struct arena *a, const struct session *session,
                             const struct strlist *argv, struct compilation *out) {
    *out = (struct compilation){*session, .job = {&out->session, &out->line}};
    bool is_nested = os_env(NESTED_VARIABLE) != NULL;
    struct strlist amended = is_nested ? *argv : amend_command(a, session, argv, &out->changes);
    command_line_read(a, command_family(argv->items[0]), &amended, &out->line);
    out->line.compiles &= !is_nested; /* the `cc` above us has it in hand */
    /* cl cannot keep a folder's path out of an object, so the keys must not leave it out either. */
    if (command_line_is_for_windows(&out->line))
        out->session.paths.count = 0;
    out->obstacle = plan_make(a, &out->session, &out->line, &out->job.plan);
}

static struct manifest manifest_for(struct arena *a, const struct job *job) {
    static const char flags[] = "a flag or a variable";
    const struct plan *plan = &job->plan;
    struct manifest manifest = manifest_begin(job->session, job->line->output);
    struct memo *memo = &manifest.memo;
    memo_note(a, memo, "the compiler", strbuf_text(&plan->tools));
    memo_note(a, memo, flags,
              str_printf(a, "%d %d %d", job->session->no_narrow, job->session->verify,
                         job->session->no_share && job->line->family == FAMILY_NVCC));
    memo_note_bytes(a, memo, flags, plan->text_recipe.data, plan->text_recipe.size);
    memo_note_bytes(a, memo, flags, plan->code_recipe.data, plan->code_recipe.size);
    inputs_add(a, memo, INPUT_OWN, job->line->source);
    return manifest;
}

static bool compiles_for_gpu(const struct command_line *line) {
    return line->family == FAMILY_NVCC || line->family == FAMILY_HIPCC ||
           str_eq(line->language, "hip");
}

static struct error *write_depfile(struct arena *a, const struct command_line *line,
                                   const struct memo *inputs) {
    if (!line->deps.is_wanted)
        return NULL;
    struct strlist files = inputs_files(a, inputs, line->deps.skips_system);
    const char *stamp = compiles_for_gpu(line) ? os_env(ARCH_STAMP_VARIABLE) : NULL;
    if (stamp)
        strlist_add(a, &files, stamp);
    const char *text = depfile_text(a, &line->deps, &files);
    if (stamp && !line->deps.has_phony_targets) /* so that make can do without it */
        text = str_printf(a, "%s%s:\n", text, depfile_quote(a, stamp));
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
    /* Its manifest has its digest. */
    return fs_write_unflushed(a, path, product->object, product->object_size);
}

static struct error *compile(struct arena *a, struct job *job, struct manifest *manifest,
                             struct product *product, struct journal_entry *record) {
    struct digest result;
    job->inputs = &manifest->memo;
    struct error *err = job_begin(a, job);
    if (!err)
        err = job_produce(a, job, product, &result, record);
    job_end(job);
    record->seconds = job->cpu_seconds;
    record->saved_runs = job->saved_runs;
    if (err || product->status)
        return err;
    if (record->outcome == OUTCOME_COMPILED && (!job->is_direct || job->cpu_seconds > 1))
        session_remember_seconds(a, job->session, job->line->source, job->cpu_seconds);
    manifest_share(a, manifest, &result);
    return NULL;
}

static struct error *find_or_compile(struct arena *a, struct job *job, struct manifest *manifest,
                                     struct product *product, struct journal_entry *record) {
    struct digest result;
    *manifest = manifest_for(a, job);
    record->outcome = OUTCOME_REUSED;
    if (manifest_find(a, manifest, &result)) {
        if (product_load(a, job->session, &result, product))
            return NULL;
        /* The object was evicted, and its manifest was not. */
        struct digest key = manifest->key;
        *manifest = manifest_for(a, job);
        manifest->key = key;
    }
    return compile(a, job, manifest, product, record);
}

static struct error *deliver(struct arena *a, const struct job *job, struct manifest *manifest,
                             const struct product *product, struct cc_result *result) {
    const struct memo *inputs = &manifest->memo;
    reads_note_compile(a, job->session, inputs, job->reads_more);
    TRY(write_object(a, job, product));
    TRY(write_depfile(a, job->line, inputs));
    if (job->line->shows_includes && !job->session->owns_graph) {
        struct strlist files = inputs_files(a, inputs, false);
        include_notes_write(a, &files, &result->out);
    }
    result->record.why = inputs->doubt ? inputs->doubt : result->record.why;
    manifest_keep(a, manifest, product->object, product->object_size);
    return NULL;
}

static struct error *run_understood(struct arena *a, struct job *job, struct cc_result *result) {
    const struct session *session = job->session;
    const struct command_line *line = job->line;
    struct journal_entry *record = &result->record;
    struct manifest manifest = manifest_for(a, job);
    struct product product = {0};
    record->why = manifest_why_stale(a, &manifest);
    if (!record->why && session->owns_graph) {
        record->outcome = OUTCOME_FRESH;
        return line->deps.is_wanted && !fs_exists(line->deps.path)
                   ? write_depfile(a, line, &manifest.memo)
                   : NULL;
    }
    TRY(find_or_compile(a, job, &manifest, &product, record));
    /* Only the preprocessor ran. A flag may be at fault that the whole compile would accept. */
    if (product.status && record->outcome != OUTCOME_COMPILED)
        return cc_run_unchanged(a, session, line, "it does not preprocess by itself", result);
    /* The fault may lie in our reading of the lines that nvcc meant for cmd.exe. */
    if (product.status && job->plan.is_for_windows && line->family == FAMILY_NVCC)
        return cc_run_unchanged(a, session, line, "one of its steps fails", result);
    strbuf_add(a, &result->err, product.messages);
    result->status = product.status;
    if (!product.status)
        return deliver(a, job, &manifest, &product, result);
    os_remove(line->output);
    return NULL;
}

static struct journal_entry record_for(struct arena *a, const struct session *session,
                                       const struct compilation *compilation) {
    const struct command_line *line = &compilation->line;
    return (struct journal_entry){
        line->compiles && line->source ? path_map_name(a, &session->paths, line->source) : NULL,
        .left_out = strlist_join(a, &compilation->changes.left_out, " "),
        .added = strlist_join(a, &compilation->changes.added, " ")};
}

static const enum progress_event end_events[] = {[OUTCOME_FRESH] = PROGRESS_REUSED,
                                                 [OUTCOME_REUSED] = PROGRESS_REUSED,
                                                 [OUTCOME_COMPILED] = PROGRESS_COMPILED,
                                                 [OUTCOME_FAILED] = PROGRESS_FAILED};

struct error *cc_run(struct arena *a, const struct session *session, const struct strlist *argv,
                     struct cc_result *result) {
    struct compilation compilation;
    compilation_plan(a, session, argv, &compilation);
    *result = (struct cc_result){.record = record_for(a, session, &compilation)};
    if (result->record.source)
        progress_note(a, session, PROGRESS_STARTED, compilation.line.source);
    struct error *err = compilation.obstacle
                            ? cc_run_unchanged(a, &compilation.session, &compilation.line,
                                               compilation.obstacle, result)
                            : run_understood(a, &compilation.job, result);
    if (err || result->status)
        result->record.outcome = OUTCOME_FAILED;
    if (!result->record.source)
        return err;
    journal_add(a, session, &result->record);
    progress_note(a, session, end_events[result->record.outcome], compilation.line.source);
    return err;
}

/* Every `stride`th command, from `first` on. */
struct share {
    const struct session *session;
    struct cc_commands *commands;
    size_t first, stride;
};

static bool is_fresh(struct arena *a, const struct session *session,
                     const struct cc_command *command, bool skips_journal) {
    struct compilation compilation;
    if (!manifest_exists(a, session, command->output))
        return false;
    compilation_plan(a, session, &command->argv, &compilation);
    if (!compilation.line.compiles || !compilation.line.source)
        return false;
    struct manifest manifest =
        compilation.obstacle ? cc_unchanged_manifest(a, &compilation.session, &compilation.line)
                             : manifest_for(a, &compilation.job);
    if (manifest_why_stale(a, &manifest))
        return false;
    struct journal_entry record = record_for(a, session, &compilation);
    if (!skips_journal)
        journal_add(a, session, &record);
    return true;
}

static bool judge_share(struct arena *a, struct step *step) {
    const struct share *share = step->context;
    struct session session = *share->session;
    struct snapshot snapshot = {0};
    session.owns_graph = true;
    session.snapshot = &snapshot;
    for (size_t i = share->first; i < share->commands->count; i += share->stride) {
        share->commands->items[i].is_fresh =
            is_fresh(a, &session, &share->commands->items[i], share->commands->skips_journal);
        arena_free(a);
    }
    arena_free(&snapshot.arena);
    return true;
}

struct error *cc_judge(struct arena *a, const struct session *session, const char *dir,
                       struct cc_commands *commands) {
    struct graph graph = {.threads = session->budget.jobs ? session->budget.jobs : os_cpu_count()};
    const char *cwd = os_cwd(a);
    if (session->no_cache)
        return NULL;
    for (size_t i = 0; i < graph.threads && i < commands->count; i++) {
        struct share share = {session, commands, i, graph.threads};
        graph_add(a, &graph, (struct step){judge_share, arena_copy(a, &share, sizeof share)});
    }
    TRY(os_set_cwd(a, dir));
    graph_run(a, &graph);
    return os_set_cwd(a, cwd);
}
