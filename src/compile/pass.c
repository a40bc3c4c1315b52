/* What is done with the preprocessor's output: its files are noted, and it is narrowed and hashed.
 */
#include "base/path.h"
#include "base/run.h"
#include "compile/assembler_reads.h"
#include "compile/job.h"
#include "compile/markers.h"
#include "compile/msvc/msvc.h"
#include "compile/preprocess/lexer.h"
#include "engine/path_map.h"

#include <stdlib.h>
#include <string.h>

static void note_files(struct arena *a, const char *source, const char *text, struct memo *files) {
    struct marker marker;
    inputs_add(a, files, INPUT_OWN, source);
    for (; (text = marker_next(text, &marker)); text = marker.quoted)
        if (marker.enters && marker.quoted[1] != '<')
            inputs_add(a, files, marker.is_system ? INPUT_SYSTEM : INPUT_OWN,
                       path_from_native(a, marker_path(a, &marker)));
}

/* `words` has a blank on both sides of each. */
static bool is_among(struct arena *a, const struct pp_token *word, const char *words) {
    return strstr(words, str_printf(a, " %.*s ", (int)word->size, word->text)) != NULL;
}

/* clang expands the macros in these pragmas when it compiles, but not when it preprocesses. */
static bool pragma_may_hold_macro(struct arena *a, const char *line) {
    static const char pragmas[] =
        " pack unroll unroll_and_jam loop align options ms_struct redefine_extname weak attribute "
        "fp float_control section ";
    static const char keywords[] =
        " push pop enable disable full unroll unroll_count vectorize vectorize_width distribute "
        "interleave interleave_count on off precise except contract reassociate fast __attribute__ "
        "target apply_to any function ";
    struct pp_lexer lexer = pp_lexer_start(line, NULL, false);
    struct pp_token word;
    pp_lex(&lexer, &word);
    if (pp_is(&word, "GCC") || pp_is(&word, "clang"))
        pp_lex(&lexer, &word);
    if (!is_among(a, &word, pragmas))
        return false;
    for (pp_lex(&lexer, &word); word.kind != PP_END; pp_lex(&lexer, &word))
        if (word.kind == PP_NAME && !is_among(a, &word, keywords))
            return true;
    return false;
}

static bool has_macro_in_pragma(struct arena *a, const char *text) {
    static const char start[] = "\n#pragma ";
    while ((text = strstr(text, start))) {
        text += strlen(start);
        if (pragma_may_hold_macro(a, text))
            return true;
    }
    return false;
}

static struct digest hash_text(struct arena *a, const struct session *session, const char *text,
                               size_t size) {
    struct hasher hasher;
    struct marker marker;
    struct map hidden = {0};
    const char *done = text;
    hasher_start(&hasher);
    for (const char *at = text; (at = marker_next(at, &marker)); at = done) {
        struct map_entry *entry = map_insert(a, &hidden, marker.quoted, marker.quoted_size);
        if (!entry->value)
            entry->value = (void *)path_map_hide(a, &session->paths, marker_path(a, &marker));
        hasher_add(&hasher, done, (size_t)(marker.quoted - done));
        hasher_add_field(&hasher, entry->value);
        done = marker.quoted + marker.quoted_size;
    }
    hasher_add(&hasher, done, size - (size_t)(done - text));
    return hasher_finish(&hasher);
}

const char *pass_whole_text_path(struct arena *a, const char *path) {
    return str_printf(a, "%s.whole", path);
}

/* Whether the host's compiler refuses a stub before it writes the object. */
static bool refuses_stubs(const struct plan *plan) {
    enum { FIRST_CLANG = 14 };
    const char *recipe = strbuf_text(&plan->code_recipe),
               *clang = strstr(strbuf_text(&plan->tools), "clang version ");
    return !bytes_find(recipe, plan->code_recipe.size, "-flto") &&
           !bytes_find(recipe, plan->code_recipe.size, "-emit-llvm") &&
           (!clang || strtol(clang + strlen("clang version "), NULL, 10) >= FIRST_CLANG);
}

static enum stubs stubs_for(const struct job *job, const struct pass *pass) {
    const struct plan *plan = &job->plan;
    const char *output = NULL;
    /* With that flag any inline function may be `constexpr`, so its body is more than code. */
    if (job->level != LEVEL_TIGHT ||
        bytes_find(plan->code_recipe.data, plan->code_recipe.size, "-fimplicit-constexpr"))
        return STUBS_NONE;
    for (size_t i = 0; i < plan->steps.count; i++) {
        const struct plan_step *step = &plan->steps.items[i];
        output = &job->tasks[i].pass == pass ? step->output : output;
        if (output && step->kind == STEP_DEVICE && strlist_has(&step->inputs, output))
            return STUBS_HOST;
    }
    return !refuses_stubs(plan) ? STUBS_NONE : plan->has_clang ? STUBS_IDLE_FOR_CLANG : STUBS_IDLE;
}

static bool narrow_for(struct arena *a, const struct job *job, const struct pass *pass,
                       const char *text, size_t size, struct narrowed *out) {
    if (!job->plan.is_for_windows)
        return narrow_text(a, text, size, job->level, stubs_for(job, pass), out);
    struct strlist forced = {0};
    command_line_add_flags(a, &job->plan.preprocessor, FLAGS_OF(FLAG_FORCED), &forced);
    return strlen(text) == size && msvc_narrow_text(a, text, forced.count > 0, job->level, out);
}

/* Leaves at `path` the text for the job's level, or the whole text if it cannot be narrowed. */
static struct error *bring_to_level(struct arena *a, const struct job *job, struct pass *pass,
                                    const char *path, const char *text, size_t size) {
    struct narrowed narrowed = {0};
    bool was_whole = pass->level == LEVEL_UNTOUCHED;
    bool is_narrowed = job->level != LEVEL_UNTOUCHED && pass->is_worth_narrowing &&
                       narrow_for(a, job, pass, text, size, &narrowed);
    pass->blocker = narrowed.blocker;
    pass->level = is_narrowed ? job->level : LEVEL_UNTOUCHED;
    pass->size = is_narrowed ? narrowed.text.size : size;
    pass->kept_percent =
        is_narrowed ? (unsigned)((narrowed.tokens_after * 100 + narrowed.tokens_before - 1) /
                                 narrowed.tokens_before)
                    : 0;
    pass->digest = hash_text(a, job->session, is_narrowed ? narrowed.text.data : text, pass->size);
    if (!is_narrowed)
        return was_whole ? NULL : os_rename(a, pass_whole_text_path(a, path), path);
    if (was_whole)
        TRY(os_rename(a, path, pass_whole_text_path(a, path)));
    return fs_write_unflushed(a, path, narrowed.text.data, narrowed.text.size);
}

/* Some ways of driving clang preprocess HIP for the host alone. */
static bool lacks_a_hip_pass(const struct job *job, const char *text) {
    unsigned found = 0;
    while (found < job->plan.hip_passes &&
           (text = strstr(text, "__CLANG_OFFLOAD_BUNDLE____START__")))
        found++, text++;
    return found < job->plan.hip_passes;
}

static void survey_text(struct arena *a, const struct job *job, struct pass *pass, const char *text,
                        size_t size) {
    pass->level = LEVEL_UNTOUCHED;
    pass->is_worth_narrowing =
        job->plan.is_for_windows ? msvc_narrow_applies(text, size) : narrow_applies(text, size);
    pass->reads_cutlass =
        strstr(text, "/cutlass/cutlass.h\" 1") || strstr(text, "/cute/config.hpp\" 1");
    pass->has_assembler_reads = assembler_may_read_files(text);
    pass->is_partial = lacks_a_hip_pass(job, text);
    /* nvcc gives its host compiler preprocessed text in any case. */
    pass->may_need_macros = job->plan.has_clang && job->line->family == FAMILY_GNU &&
                            !job->plan.hip_passes && has_macro_in_pragma(a, text);
}

static const char *output_of(struct arena *a, const struct job *job, size_t index) {
    return job_path(a, job, job->plan.steps.items[index].output);
}

static struct error *process(const struct job *job, size_t index, bool is_new) {
    struct task *task = &job->tasks[index];
    struct pass *pass = &task->pass;
    struct arena scratch = {0};
    const char *path = output_of(&scratch, job, index);
    bool is_whole = is_new || pass->level == LEVEL_UNTOUCHED;
    char *text;
    size_t size;
    struct error *err =
        fs_read(&scratch, is_whole ? path : pass_whole_text_path(&scratch, path), &text, &size);
    if (!err && is_new) {
        pass->has_exact_files = false;
        note_files(&task->arena, job->line->source, text, &pass->files);
        if (job->plan.is_for_windows)
            msvc_note_files(&task->arena, text, &pass->files);
        survey_text(&scratch, job, pass, text, size);
    }
    if (!err)
        err = bring_to_level(&scratch, job, pass, path, text, size);
    err = error_copy(&task->arena, err);
    arena_free(&scratch);
    return err;
}

struct error *pass_take(const struct job *job, size_t index) {
    return process(job, index, true);
}

struct error *pass_take_text(const struct job *job, size_t index, const struct memo *files,
                             const struct strbuf *text) {
    struct task *task = &job->tasks[index];
    struct arena scratch = {0};
    const char *path = output_of(&scratch, job, index);
    task->pass.files = *files;
    task->pass.has_exact_files = true;
    survey_text(&scratch, job, &task->pass, text->data, text->size);
    struct error *err = fs_write_unflushed(&scratch, path, text->data, text->size);
    if (!err)
        err = bring_to_level(&scratch, job, &task->pass, path, text->data, text->size);
    err = error_copy(&task->arena, err);
    arena_free(&scratch);
    return err;
}

struct error *pass_redo(const struct job *job, size_t index) {
    return job->tasks[index].pass.level == job->level ? NULL : process(job, index, false);
}

struct error *job_move_to_level(struct arena *a, struct job *job, enum level level) {
    job->level = level;
    for (size_t i = 0; i < job->plan.steps.count; i++)
        if (job->plan.steps.items[i].kind == STEP_PREPROCESS)
            TRY(error_copy(a, pass_redo(job, i)));
    return NULL;
}

static bool ask_for_search_list(struct arena *a, const struct job *job, struct search_list *list) {
    const struct plan *plan = &job->plan;
    const struct command_line *line = &plan->preprocessor;
    struct os_command command = {.output = OS_OUTPUT_MERGE};
    const char *answer;
    strlist_extend(a, &command.env, &plan->env);
    strlist_add(a, &command.env, "LC_ALL=C");
    strlist_add(a, &command.argv, line->argv.items[0]);
    command_line_add_flags(a, line, FLAGS_OF(FLAG_CODE) | FLAGS_OF(FLAG_SEARCH), &command.argv);
    STRLIST_ADD(a, &command.argv, "-w", "-E", "-v", "-x", line->language, "/dev/null", "-o",
                "/dev/null");
    return succeeded(session_ask(a, job->session, &command, &answer)) &&
           search_list_read(a, answer, list);
}

static void join_files(struct arena *a, struct memo *inputs, const struct memo *files) {
    for (const struct watch *file = files->items; file < files->items + files->count; file++) {
        struct watch *watch = memo_find(inputs, file->kind, file->name);
        watch = watch ? watch : memo_watch(a, inputs, file->kind, str_dup(a, file->name));
        watch->role = (char)(watch->role ? watch->role : file->role);
        watch->is_verbatim |= file->is_verbatim;
        /* Of two states of a file, the earlier is the better witness. */
        if (file->state && (file->kind != WATCH_FILE || !watch->state)) {
            watch->state = str_dup(a, file->state);
            watch->signature = file->signature;
        }
    }
}

void passes_study(struct arena *a, struct job *job) {
    struct search_list list = {0};
    bool are_exact = true;
    for (size_t i = 0; i < job->plan.steps.count; i++) {
        const struct pass *pass = &job->tasks[i].pass;
        if (pass->has_assembler_reads || pass->is_partial) {
            job->reads_more = true;
            job->inputs->doubt = pass->is_partial
                                     ? "its compiler does not preprocess it for the GPUs"
                                     : "it embeds a file, or its assembly could";
        }
        join_files(a, job->inputs, &pass->files);
        are_exact &= pass->has_exact_files || job->plan.steps.items[i].kind != STEP_PREPROCESS;
    }
    if (are_exact) {
        inputs_read(a, job->inputs);
        return;
    }
    if (job->plan.is_for_windows) {
        msvc_study(a, job);
        return;
    }
    if (!ask_for_search_list(a, job, &list))
        job->inputs->doubt = "its compiler does not say where it looks for headers";
    search_list_watch_duplicates(a, &list, job->inputs);
    /* The list may be an earlier compile's, since when the missing folders may have been made. */
    strlist_extend_unique(a, &list.folders, &list.missing);
    job->reads_more |= inputs_study(a, job->session, job->inputs, &list.folders);
    if (job->tasks[0].pass.may_need_macros) {
        job->reads_more = true;
        job->plan.narrowing_blocker = "a pragma may hold a macro, which preprocessed text has lost";
    }
}

const char *pass_virtualize(struct arena *a, const struct job *job, const char *text) {
    text = str_replace(a, text, job->scratch.path, VIRTUAL_SCRATCH);
    return path_map_virtualize(a, &job->session->paths, text);
}

const char *pass_devirtualize(struct arena *a, const struct job *job, const char *text,
                              bool in_literals) {
    const char *scratch = in_literals ? path_map_escape(a, job->scratch.path) : job->scratch.path;
    text = path_map_devirtualize(a, &job->session->paths, text, in_literals);
    return strstr(text, VIRTUAL_SCRATCH) ? str_replace(a, text, VIRTUAL_SCRATCH, scratch) : text;
}

static const char *virtual_name(struct arena *a, const struct job *job, const struct marker *marker,
                                bool anchors) {
    const char *path = marker_path(a, marker);
    if (anchors && *path != '<' && !marker->is_working_folder)
        path = fs_absolute(a, path);
    return str_printf(a, "\"%s\"", path_map_escape(a, pass_virtualize(a, job, path)));
}

struct strbuf pass_virtualize_markers(struct arena *a, const struct job *job, const char *text,
                                      size_t size, bool anchors) {
    struct strbuf out = {0};
    struct marker marker;
    struct map names = {0};
    const char *done = text;
    for (const char *at = text; (at = marker_next(at, &marker)); at = done) {
        struct map_entry *name = map_insert(a, &names, marker.quoted, marker.quoted_size);
        if (!name->value)
            name->value = (void *)virtual_name(a, job, &marker, anchors);
        strbuf_add_bytes(a, &out, done, (size_t)(marker.quoted - done));
        strbuf_add(a, &out, name->value);
        done = marker.quoted + marker.quoted_size;
    }
    strbuf_add_bytes(a, &out, done, size - (size_t)(done - text));
    return out;
}
