#include "compile/preprocess/builtin.h"

#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "compile/preprocess/agreement.h"
#include "compile/preprocess/dialect.h"

/* Pages that are never touched take no memory, and the text then never has to move. */
enum { ROOM_FOR_TEXT = 64 << 20 };

static const char *folder_of(const struct flag *flag) {
    const char *joined = str_after(flag->word, "-isystem");
    return flag->value ? flag->value : joined ? joined : flag->word + strlen("-I");
}

/* NULL if it is not among the folders to search. */
static const char *torch_folder(struct arena *a, const struct command_line *line) {
    for (const struct flag *flag = line->flags.items; flag < line->flags.items + line->flags.count;
         flag++)
        if (flag->role == FLAG_SEARCH &&
            fs_is_file(str_printf(a, "%s" TORCH_LANDMARK, folder_of(flag))))
            return folder_of(flag);
    return NULL;
}

bool builtin_accepts(struct arena *a, const struct job *job, const struct plan_step *step) {
    const struct command_line *line = &job->plan.preprocessor;
    if (step->kind != STEP_PREPROCESS || job->session->no_narrow || job->plan.has_clang ||
        job->plan.is_for_windows || !str_eq(line->language, "c++"))
        return false;
    for (const struct flag *flag = line->flags.items; flag < line->flags.items + line->flags.count;
         flag++)
        if (flag->role == FLAG_FORCED && !str_starts(flag->word, "-include"))
            return false;
    return torch_folder(a, line) != NULL;
}

struct builtin {
    struct attempt *attempt;
    size_t index;
    struct command_line line;
    struct dialect_probe probe;
    struct os_result probed;
    const char *doubt;
    struct error *err;
};

static struct strlist forced_headers(struct arena *a, const struct command_line *line) {
    struct strlist names = {0};
    for (const struct flag *flag = line->flags.items; flag < line->flags.items + line->flags.count;
         flag++)
        if (flag->role == FLAG_FORCED)
            strlist_add(a, &names, flag->value ? flag->value : flag->word + strlen("-include"));
    return names;
}

static struct error *hold_against_gcc(struct arena *a, const struct builtin *builtin,
                                      const char *ours) {
    const char *said;
    char *theirs;
    TRY(run_capture(a, &builtin->attempt->command, &said));
    TRY(fs_read(a, builtin->line.output, &theirs, NULL));
    const char *difference = *said ? said : preprocessed_difference(a, ours, theirs);
    if (!difference)
        return NULL;
    return error_hint(a,
                      error_wrap(a, error_new(a, "%s", difference),
                                 "`%s` does not pass `--verify`: gcc preprocesses it otherwise",
                                 builtin->line.source),
                      "build with `--no-narrow`, and report this with the source if you can");
}

static void watch_unsearched_folders(struct arena *a, const struct search_list *list,
                                     struct memo *files) {
    for (size_t i = 0; i < list->missing.count; i++)
        memo_set_type(memo_watch(a, files, WATCH_TYPE, str_dup(a, list->missing.items[i])),
                      OS_ABSENT);
    search_list_watch_duplicates(a, list, files);
}

/* It runs in the probe's room. Narrowing comes after the headers' memory is free again. */
static void make_pass(void *context) {
    struct builtin *builtin = context;
    const struct job *job = builtin->attempt->job;
    struct task *task = &job->tasks[builtin->index];
    struct arena headers = {0}, output = {0};
    struct memo files = {0};
    size_t replayed = 0;
    struct pp_request request = {&builtin->probe.dialect,
                                 builtin->line.source,
                                 forced_headers(&headers, &builtin->line),
                                 &files,
                                 &task->arena,
                                 torch_folder(&headers, &builtin->line),
                                 &replayed};
    struct strbuf text = {arena_alloc(&output, ROOM_FOR_TEXT), .capacity = ROOM_FOR_TEXT};
    const char *doubt = dialect_read(&builtin->probe, &builtin->probed);
    doubt = doubt ? doubt : preprocess(&headers, &request, &text);
    builtin->doubt = doubt ? str_dup(&task->arena, doubt) : NULL;
    if (!doubt && replayed)
        report_detail("%zu%% of a pass over `%s` was preprocessed before",
                      100 * replayed / text.size, job->line->source);
    if (text.capacity == ROOM_FOR_TEXT)
        arena_free(&headers);
    watch_unsearched_folders(&task->arena, &builtin->probe.search, &files);
    if (!doubt && job->session->verify)
        builtin->err = error_copy(&task->arena, hold_against_gcc(&output, builtin, text.data));
    if (!doubt && !builtin->err)
        builtin->err = pass_take_text(job, builtin->index, &files, &text);
    arena_free(&headers);
    arena_free(&output);
}

struct error *builtin_run(struct arena *a, struct attempt *attempt) {
    const struct job *job = attempt->job;
    struct arena scratch = {0};
    struct builtin builtin = {attempt, attempt->index,
                              .doubt = "its flags turn on errors of the preprocessor"};
    struct run_request request = attempt->request;
    struct os_command command;
    command_line_read(a, FAMILY_GNU, &attempt->command.argv, &builtin.line);
    builtin.probe = (struct dialect_probe){
        &scratch, &builtin.line, attempt->command.env,
        str_printf(a, "%s/probe-%zu", fs_absolute(a, job->scratch.path), builtin.index),
        job->session->no_cache ? NULL : strbuf_text(&job->plan.tools)};
    request.then = make_pass;
    request.context = &builtin;
    attempt->has_run = succeeded(dialect_command(&builtin.probe, &command)) &&
                       succeeded(runner_run_here(&scratch, &request, &command, &builtin.probed)) &&
                       !builtin.doubt;
    if (!attempt->has_run)
        report_detail("gcc preprocesses `%s`, because %s", job->line->source, builtin.doubt);
    arena_free(&scratch);
    return builtin.err;
}
