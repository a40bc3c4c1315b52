/* A command that is not fully understood is neither narrowed nor cached. It still waits for room,
 * and a build of ours still asks whether its output is fresh. */
#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "base/variables.h"
#include "compile/assembler_reads.h"
#include "compile/cc.h"
#include "compile/inputs.h"
#include "compile/manifest.h"
#include "compile/msvc/msvc.h"
#include "compile/plan.h"
#include "compile/reads.h"
#include "engine/path_map.h"
#include "engine/runner.h"

#include <string.h>

#define FIRST_GUESS (UINT64_C(3) << 30)

static bool is_like_gcc(const struct command_line *line) {
    return line->family == FAMILY_GNU || line->family == FAMILY_HIPCC;
}

/* The programs behind a wrapper, and the flags that it adds. The driver's temporary files have new
 * names each time, so they go to a folder by which they can be told. */
static void note_driver_plan(struct arena *a, const struct session *session,
                             const struct strlist *argv, struct plan *plan) {
    const char *temporary = path_join(a, session_scratch(a, session), "driver"), *answer = "";
    struct os_command probe = {.output = OS_OUTPUT_MERGE};
    strlist_extend(a, &probe.argv, argv);
    strlist_add(a, &probe.argv, "-###");
    STRLIST_ADD(a, &probe.env, NESTED_VARIABLE "=1", str_printf(a, "TMPDIR=%s", temporary));
    if (failed(fs_make_dirs(a, temporary)) || failed(run_capture(a, &probe, &answer)))
        return;
    struct strlist lines = str_lines(a, answer);
    for (size_t i = 0; i < lines.count; i++) {
        struct strlist words = {0};
        if (lines.items[i][0] != ' ' || !shell_split(a, lines.items[i], &words) || !words.count)
            continue;
        plan_note_tool(a, plan, words.items[0]);
        strbuf_add(a, &plan->tools, plan_libraries(a, plan, words.items[0]));
        for (size_t j = 1; j < words.count; j++)
            if (!strstr(words.items[j], temporary))
                strbuf_addf(a, &plan->code_recipe, "%s\n", words.items[j]);
    }
}

/* In a build of ours, it falls to `cc` to keep paths out of the object. */
static struct strlist command_for(struct arena *a, const struct session *session,
                                  const struct command_line *line) {
    struct strlist argv = {0};
    strlist_add(a, &argv, line->argv.items[0]);
    if (session->owns_graph && is_like_gcc(line))
        path_map_add_flags(a, &session->paths, &argv);
    strlist_add_array(a, &argv, line->argv.items + 1);
    return argv;
}

struct manifest cc_unchanged_manifest(struct arena *a, const struct session *session,
                                      const struct command_line *line) {
    struct manifest manifest = manifest_begin(session, line->output);
    struct plan plan = {.snapshot = session->snapshot};
    struct strlist words = command_for(a, session, line);
    plan_note_tool(a, &plan, words.items[0]);
    if (is_like_gcc(line))
        note_driver_plan(a, session, &words, &plan);
    struct strlist settings = variable_settings(a, VAR_ANY_COMPILER);
    strlist_extend(a, &words, &settings);
    strlist_add(a, &words, strbuf_text(&plan.code_recipe));
    memo_note(a, &manifest.memo, "the compiler", strbuf_text(&plan.tools));
    memo_note_words(a, &manifest.memo, "a flag or a variable", &words);
    return manifest;
}

static const char *search_dir_at(const struct strlist *argv, size_t index) {
    static const char *const flags[] = {"-I", "-isystem", "-iquote", "-idirafter"};
    for (size_t i = 0; i < ARRAY_LEN(flags); i++) {
        const char *rest = str_after(argv->items[index], flags[i]);
        if (rest)
            return *rest ? rest + (*rest == '=') : argv->items[index + 1];
    }
    return NULL;
}

/* What its depfile or its notes list. The notes are for us alone, and leave the output. */
static struct strlist take_files(struct arena *a, const struct command_line *line,
                                 struct strbuf *out) {
    if (!line->shows_includes) {
        const char *text = line->deps.path ? fs_try_read(a, line->deps.path) : NULL;
        return depfile_parse(a, text ? text : "");
    }
    struct include_notes notes = include_notes_read(a, strbuf_text(out), line->source, "");
    *out = (struct strbuf){0};
    strbuf_add(a, out, notes.rest);
    /* With no note at all, they may have been of a form that is not recognised. */
    if (notes.is_incomplete || !notes.files.count)
        return (struct strlist){0};
    strlist_add(a, &notes.files, line->source);
    return notes.files;
}

/* Only the preprocessor can put together an `.incbin` that macros spell in pieces. */
static bool assembler_may_read(struct arena *a, const struct command_line *line) {
    struct os_command command = {0};
    const char *text;
    for (size_t i = 0; i < line->argv.count; i++) {
        const char *word = line->argv.items[i];
        if (str_in(word, ARGV("-o", "-MF", "-MT", "-MQ")))
            i++;
        else if (!str_in(word, ARGV("-c", "-MD", "-MMD", "-MP")))
            strlist_add(a, &command.argv, word);
    }
    strlist_add(a, &command.argv, "-E");
    strlist_add(a, &command.env, NESTED_VARIABLE "=1");
    return failed(run_capture(a, &command, &text)) || assembler_may_read_files(text);
}

/* Those files, and any other that an argument names. */
static bool read_inputs(struct arena *a, const struct session *session,
                        const struct command_line *line, struct strlist files,
                        struct memo *inputs) {
    struct strlist dirs = {0};
    for (size_t i = 0; i < files.count; i++)
        inputs_add(a, inputs, INPUT_OWN, files.items[i]);
    struct strlist words = command_with_response_files(a, os_cwd(a), &line->argv);
    for (size_t i = 1; i < words.count; i++) {
        struct strlist paths = str_split(a, words.items[i], ",=@");
        strlist_add(a, &paths, words.items[i]);
        for (const char **path = paths.items; *path; path++)
            if (fs_is_file(*path) && !str_eq(*path, line->output) &&
                !str_eq(*path, line->deps.path))
                inputs_add(a, inputs, INPUT_OWN, *path);
        const char *dir = search_dir_at(&words, i);
        if (dir)
            strlist_add_unique(a, &dirs, dir);
    }
    if (command_line_is_for_windows(line))
        msvc_add_all_dirs(a, line, inputs, &dirs);
    inputs_study(a, session, inputs, &dirs);
    return files.count && !inputs->doubt && !inputs_doubt_of(strlist_join(a, &words, " ")) &&
           !(is_like_gcc(line) && assembler_may_read(a, line));
}

static void keep_manifest(struct arena *a, const struct command_line *line, struct strlist files,
                          struct manifest *manifest) {
    struct os_mapping object = {0};
    if (read_inputs(a, manifest->session, line, files, &manifest->memo) &&
        memo_finish(a, &manifest->memo) == RACE_NONE && succeeded(os_map(a, line->output, &object)))
        manifest_keep(a, manifest, object.data, object.size);
    else
        manifest_drop(a, manifest);
    os_unmap(&object);
}

static struct error *compile(struct arena *a, const struct session *session,
                             const struct command_line *line, struct cc_result *result) {
    struct os_command command = {command_for(a, session, line)};
    struct manifest manifest = {0};
    struct os_result ran;
    if (session->owns_graph) {
        manifest = cc_unchanged_manifest(a, session, line);
        if (!manifest_why_stale(a, &manifest)) {
            result->record.outcome = OUTCOME_FRESH;
            return NULL;
        }
    }
    struct run_request run =
        session_run_request(a, session, line->source, "unchanged", FIRST_GUESS);
    strlist_add(a, &command.env, NESTED_VARIABLE "=1");
    TRY(runner_run_here(a, &run, &command, &ran));
    *result = (struct cc_result){ran.status, ran.out, ran.err, result->record};
    result->record.seconds = ran.cpu_seconds;
    struct strlist files = {0};
    if (session->owns_graph)
        files = take_files(a, line, &result->out);
    if (ran.status)
        return NULL;
    session_remember_seconds(a, session, line->source, ran.cpu_seconds);
    if (session->owns_graph)
        keep_manifest(a, line, files, &manifest);
    return NULL;
}

static struct error *hand_over(struct arena *a, const struct strlist *argv) {
    struct strlist command = {0};
    const char *program = fs_which(a, argv->items[0]);
    strlist_add(a, &command, program ? program : argv->items[0]);
    strlist_add_array(a, &command, argv->items + 1);
    return os_become(a, &command);
}

struct error *cc_run_unchanged(struct arena *a, const struct session *session,
                               const struct command_line *line, const char *obstacle,
                               struct cc_result *result) {
    if (!line->compiles || !line->source || strlist_has(&line->argv, "-")) {
        reads_note_uncached(a, session, &line->argv);
        return hand_over(a, &line->argv);
    }
    reads_note_unknown(a, session);
    result->record.outcome = OUTCOME_COMPILED;
    result->record.why = str_printf(a, "its command cannot be cached: %s", obstacle);
    return compile(a, session, line, result);
}
