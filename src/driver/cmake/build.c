/* Judges which edges of a step's Ninja file are stale, and runs those. CMake knows only
 * what the project declares, so the memo of a link or a custom command goes by its words as well,
 * and the project's commands are traced. */
#include "driver/cmake/internal.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "compile/cc.h"
#include "compile/link.h"
#include "driver/actions.h"
#include "driver/trace.h"
#include "project/file_rules.h"

#include <string.h>

#define MEMOS "warpwheel-memos"

struct verdict {
    bool is_stale;
    struct strlist argv; /* of a compile; empty unless its line starts `cc` */
    bool needs_shell;    /* for that line */
    bool is_wanted;      /* by the step's targets */
    bool is_traced;      /* the next two are set */
    bool may_run;
    bool follows_command; /* a command of the project's may run before it, and write any header */
};

struct judge {
    struct arena *a;
    const struct step_run *run;
    /* Files outside the build folder count as they were before the build, also after it. */
    struct snapshot snapshot;
    struct map folders;       /* to the digests of their files */
    struct map writers;       /* from each output to its edge */
    struct verdict *verdicts; /* one for each edge */
};

static const char *whole_path(struct arena *a, const struct step_run *run, const char *word) {
    return path_normalize(a, path_join(a, run->dir, word));
}

/* In the build folder, a file keeps its identity only if it keeps its bytes. */
static void watch_file(const struct judge *judge, struct memo *memo, const char *path) {
    const char *normal = path_normalize(judge->a, path);
    enum watch_kind kind = path_below(normal, judge->run->cell->dir) ? WATCH_OUTPUT_IDENTITY
                           : step_owns(judge->run, normal)           ? WATCH_FILE
                                                                     : WATCH_IDENTITY;
    memo_watch(judge->a, memo, kind, path);
}

/* Many edges may name one folder, so each has only a digest of it. */
static void note_folder(struct judge *judge, struct memo *memo, const char *dir,
                        bool headers_only) {
    struct arena *a = judge->a;
    const char *subject = str_printf(a, "a %s in `%s`", headers_only ? "header" : "file", dir);
    if (!map_has(&judge->folders, subject)) {
        struct memo folder = {.snapshot = &judge->snapshot};
        struct strlist names = step_sources(a, judge->run, &folder, dir);
        for (size_t i = 0; i < names.count; i++)
            if (!headers_only || file_is_header(names.items[i]))
                watch_file(judge, &folder, path_join(a, dir, names.items[i]));
        memo_observe(a, &folder);
        struct digest digest = memo_digest(a, &folder);
        map_put(a, &judge->folders, subject, folder.doubt ? NULL : digest_hex(a, &digest));
    }
    if (!map_get(&judge->folders, subject))
        memo->doubt = str_printf(a, "`%s` cannot be listed", dir);
    memo_note(a, memo, subject, map_get(&judge->folders, subject));
}

/* A command may read all of a folder that it is given, a script may load its neighbours, and a
 * source may include any header. */
static void note_surroundings(struct judge *judge, struct memo *memo, const char *word) {
    const char *start = *word == '-' ? strchr(word, '/') : word;
    if (!start || !path_is_absolute(start))
        return;
    const char *path = path_normalize(judge->a, start);
    enum language language;
    if (!step_owns(judge->run, path))
        return;
    if (fs_is_dir(path))
        note_folder(judge, memo, path, false);
    else if (str_in(path_extension(path), ARGV(".py", ".sh", ".cmake")))
        note_folder(judge, memo, path_dir(judge->a, path), false);
    else if (language_of(path, &language))
        note_folder(judge, memo, judge->run->cell->project->dir, true);
}

/* With the pieces of each word that is a line for a shell in turn. */
static void add_words(struct arena *a, const char *text, struct strlist *words) {
    struct strlist outer = {0};
    flags_split(a, text, &outer);
    strlist_extend(a, words, &outer);
    for (size_t i = 0; i < outer.count; i++) {
        struct strlist pieces = str_split(a, outer.items[i], " \"'<;");
        if (strpbrk(outer.items[i], " <;"))
            strlist_extend(a, words, &pieces);
    }
}

/* NULL unless the edge is a link. CMake names its rule after the language. */
static const char *linker_driver(const struct judge *judge, const struct cmake_edge *edge) {
    struct target *target = &judge->run->cell->target;
    const struct compiler *compiler = NULL;
    if (!strstr(edge->rule, "_LINKER") ||
        failed(str_starts(edge->rule, "C_") ? target_c_compiler(target, &compiler)
                                            : target_cxx_compiler(target, &compiler)))
        return NULL;
    return compiler->path;
}

static struct memo edge_memo(struct judge *judge, const struct cmake_edge *edge) {
    struct arena *a = judge->a;
    struct memo memo = {.snapshot = &judge->snapshot};
    struct strlist words = {0};
    /* ExternalProject's patches seldom apply twice, so they do not run on a mere guess. */
    bool may_repeat = !str_ends(edge->outputs.items[0], "-patch");
    for (size_t i = 0; i < edge->outputs.count; i++)
        memo_watch(a, &memo, WATCH_OUTPUT_IDENTITY,
                   whole_path(a, judge->run, edge->outputs.items[i]));
    for (size_t i = 0; i < edge->inputs.count; i++) {
        watch_file(judge, &memo, whole_path(a, judge->run, edge->inputs.items[i]));
        if (str_eq(edge->rule, "CUSTOM_COMMAND"))
            note_surroundings(judge, &memo, edge->inputs.items[i]);
    }
    for (size_t i = 0; i < edge->variables.count; i++) {
        const struct map_entry *variable = &edge->variables.items[i];
        size_t first = words.count;
        add_words(a, variable->value, &words);
        if (may_repeat && str_in(variable->key, ARGV("COMMAND", "PRE_LINK", "POST_BUILD")))
            for (size_t j = first; j < words.count; j++)
                note_surroundings(judge, &memo, words.items[j]);
    }
    struct strlist paths = link_inputs(a, &judge->run->cell->session, linker_driver(judge, edge),
                                       judge->run->dir, &words);
    for (size_t i = 0; i < paths.count; i++)
        watch_file(judge, &memo, paths.items[i]);
    return memo;
}

static bool has_memo(const struct cmake_edge *edge) {
    return !cmake_edge_compiles(edge) && !str_eq(edge->rule, "phony");
}

/* The longest of the project's own commands in the edge, or NULL. */
static const char *project_command(const struct cmake_edge *edge) {
    const char *longest = NULL;
    for (const char *const *name = ARGV("COMMAND", "PRE_LINK", "POST_BUILD"); *name; name++) {
        const char *command = map_get(&edge->variables, *name);
        if (command && !str_in(command, ARGV(":", "cd .")) &&
            (!longest || strlen(command) > strlen(longest)))
            longest = command;
    }
    return longest;
}

/* A custom target runs in every build, and ExternalProject's downloads have a memo of their own. */
static const char *traced_command(const struct cmake_edge *edge) {
    const char *const *passed_over = ARGV("**/CMakeFiles/*", "**/*-download", "**/*-update*",
                                          "**/*-patch", "**/*-patch_*", "**/*-mkdir", "**/*-done");
    const char *output = edge->outputs.items[0];
    return !has_memo(edge) || (!*path_extension(output) && path_matches_any(passed_over, output))
               ? NULL
               : project_command(edge);
}

static const char *trace_path(struct arena *a, const struct step_run *run,
                              const struct cmake_edge *edge) {
    return trace_memo_path(a, step_path(a, run, MEMOS), traced_command(edge));
}

/* A link's commands and ExternalProject's steps are written to run over what they left, and so is
 * a command that makes no file. Any other may be a `git clone`, or append to its output. */
static bool is_repeatable(struct arena *a, const struct step_run *run,
                          const struct cmake_edge *edge) {
    const char *output = edge->outputs.items[0];
    return !str_eq(edge->rule, "CUSTOM_COMMAND") ||
           path_matches_any(ARGV("**/*-stamp/*-configure", "**/*-stamp/*-build",
                                 "**/*-stamp/*-install", "**/*-stamp/*-test"),
                            output) ||
           !fs_exists(step_path(a, run, output));
}

bool step_can_resume(struct arena *a, const struct step_run *run) {
    struct map untraced = {0};
    for (size_t i = 0; i < run->edges.count; i++) {
        const struct cmake_edge *edge = &run->edges.items[i];
        if (traced_command(edge) && !fs_exists(trace_path(a, run, edge)) &&
            !is_repeatable(a, run, edge))
            map_add(a, &untraced, path_normalize(a, edge->outputs.items[0]));
    }
    const char *output = ninja_find_made(a, run, &untraced);
    if (output)
        report_detail(
            "configuring the CMake step `%s`, because what `%s` is made from is not known",
            run->step->name, output);
    return !output;
}

static const char *memo_path(const struct judge *judge, const struct cmake_edge *edge) {
    struct digest name = hash_bytes(edge->outputs.items[0], strlen(edge->outputs.items[0]));
    return str_printf(judge->a, "%s/" MEMOS "/%.32s", judge->run->dir, digest_hex(judge->a, &name));
}

static void mark_stale(struct judge *judge, size_t index, const char *why, struct map *stale) {
    const char *output = judge->run->edges.items[index].outputs.items[0];
    judge->verdicts[index].is_stale = true;
    map_put(judge->a, stale, path_normalize(judge->a, output),
            str_printf(judge->a, "making `%s`, because %s", output, why));
}

/* Adds the output of each stale link and custom command, with the reason. */
static void judge_commands(struct judge *judge, struct map *stale) {
    struct arena *a = judge->a;
    for (size_t i = 0; i < judge->run->edges.count; i++) {
        const struct cmake_edge *edge = &judge->run->edges.items[i];
        if (!has_memo(edge))
            continue;
        struct memo memo = edge_memo(judge, edge);
        const char *why = memo_recall(a, &memo, memo_path(judge, edge));
        if (!why && traced_command(edge))
            why = trace_why_stale(a, trace_path(a, judge->run, edge));
        if (why)
            mark_stale(judge, i, why, stale);
    }
}

/* After a failure too: Ninja's log still tells which edges have yet to run. */
static struct error *remember_commands(struct judge *judge) {
    for (size_t i = 0; i < judge->run->edges.count; i++) {
        const struct cmake_edge *edge = &judge->run->edges.items[i];
        if (!has_memo(edge))
            continue;
        struct memo memo = edge_memo(judge, edge);
        const char *output = step_path(judge->a, judge->run, edge->outputs.items[0]);
        if (!memo_recall(judge->a, &memo, memo_path(judge, edge)))
            continue;
        /* A power cut may keep a file's size and times, and lose its bytes. */
        if (fs_is_file(output))
            TRY(os_flush_path(judge->a, output));
        memo_write(judge->a, &memo, memo_path(judge, edge));
    }
    return NULL;
}

/* The compiler's command, or nothing if the line does not start `cc` as the handover arranges. */
static struct strlist compiler_command(struct arena *a, const struct cell *cell, const char *line) {
    const char *const *launcher = ARGV(cell->program, "cc", "--in-graph", "--");
    struct strlist words = {0}, argv = {0};
    size_t at = 0;
    if (!line || !flags_split(a, line, &words))
        return argv;
    while (launcher[at] && at < words.count && str_eq(launcher[at], words.items[at]))
        at++;
    if (!launcher[at])
        strlist_add_array(a, &argv, words.items + at);
    return argv;
}

/* Judging compiles here takes far less time than having Ninja start `cc` for each. */
static struct error *judge_compiles(struct judge *judge) {
    struct arena *a = judge->a;
    const struct step_run *run = judge->run;
    struct cc_commands commands = {.skips_journal = true};
    VEC(struct verdict *) verdicts = {0};
    struct map lines = {0};
    TRY(ninja_commands(a, run, &lines));
    for (size_t i = 0; i < run->edges.count; i++) {
        if (!cmake_edge_compiles(&run->edges.items[i]))
            continue;
        const char *output = path_normalize(a, run->edges.items[i].outputs.items[0]);
        const char *line = map_get(&lines, output);
        struct cc_command command = {compiler_command(a, run->cell, line),
                                     step_path(a, run, output)};
        judge->verdicts[i] =
            (struct verdict){true, command.argv, !line || strpbrk(line, "`$;&|<>*?[~#%^") != NULL};
        if (command.argv.count) {
            *VEC_ADD(a, &commands) = command;
            *VEC_ADD(a, &verdicts) = &judge->verdicts[i];
        }
    }
    TRY(cc_judge(a, &run->cell->session, run->dir, &commands));
    for (size_t i = 0; i < verdicts.count; i++)
        verdicts.items[i]->is_stale = !commands.items[i].is_fresh;
    return NULL;
}

static const char *prerequisite(const struct cmake_edge *edge, size_t index) {
    size_t count = edge->inputs.count;
    return index < count                            ? edge->inputs.items[index]
           : index < count + edge->order_only.count ? edge->order_only.items[index - count]
                                                    : NULL;
}

/* Marks what `path` needs. False if that is not known, as for CMake's own `install`. */
static bool want(struct judge *judge, const char *path) {
    const struct cmake_edge *edge = map_get(&judge->writers, path);
    if (!edge)
        return !str_ends(path, ".util");
    bool *is_wanted = &judge->verdicts[edge - judge->run->edges.items].is_wanted;
    if (*is_wanted)
        return true;
    *is_wanted = true;
    for (size_t i = 0; prerequisite(edge, i); i++)
        if (!want(judge, prerequisite(edge, i)))
            return false;
    return true;
}

/* Whether anything has to run before the edge. `seen` has the phony edges that were followed. */
static bool waits(struct judge *judge, const struct cmake_edge *edge, struct map *seen) {
    for (size_t i = 0; prerequisite(edge, i); i++) {
        const struct cmake_edge *writer = map_get(&judge->writers, prerequisite(edge, i));
        if (writer &&
            (!str_eq(writer->rule, "phony") ||
             (map_add(judge->a, seen, writer->outputs.items[0]) && waits(judge, writer, seen))))
            return true;
    }
    return false;
}

/* Where all compiles could start at once and need nothing of Ninja's, they run on our own graph.
 * That starts the longest first, and saves a shell for each. */
static bool compiles_stand_alone(struct judge *judge) {
    const struct strlist *named = &judge->run->step->targets;
    struct map seen = {0};
    for (const char *const *target = named->count ? named->items : ARGV("all"); *target; target++)
        if (!map_has(&judge->writers, *target) || !want(judge, *target))
            return false;
    for (size_t i = 0; i < judge->run->edges.count; i++) {
        const struct cmake_edge *edge = &judge->run->edges.items[i];
        const struct verdict *verdict = &judge->verdicts[i];
        if (cmake_edge_compiles(edge) && verdict->is_wanted &&
            (!verdict->argv.count || verdict->needs_shell || !edge->inputs.count ||
             map_has(&edge->variables, "pool") || map_has(&edge->variables, "RSP_FILE") ||
             waits(judge, edge, &seen)))
            return false;
    }
    return true;
}

static struct error *run_compiles(const struct judge *judge) {
    struct arena *a = judge->a;
    const struct step_run *run = judge->run;
    struct strlist env = step_command(a, run, &(struct strlist){0}).env;
    struct actions *actions = actions_begin(a, run->cell, run->dir, &env);
    for (size_t i = 0; i < run->edges.count; i++) {
        const struct cmake_edge *edge = &run->edges.items[i];
        const struct verdict *verdict = &judge->verdicts[i];
        if (!cmake_edge_compiles(edge) || !verdict->is_wanted || !verdict->is_stale)
            continue;
        const char *source = whole_path(a, run, edge->inputs.items[0]);
        struct action action = {path_map_name(a, &run->cell->session.paths, source),
                                whole_path(a, run, edge->outputs.items[0]), .argv = verdict->argv};
        actions_add_compile(actions, arena_copy(a, &action, sizeof action), source);
    }
    return actions_run(actions);
}

/* Ninja has reasons of its own to run a custom command: a missing output, and a depfile. */
static bool ninja_may_run(const struct judge *judge, const struct cmake_edge *edge) {
    for (size_t i = 0; has_memo(edge) && i < edge->outputs.count; i++)
        if (!strstr(edge->outputs.items[i], "${") &&
            !fs_exists(step_path(judge->a, judge->run, edge->outputs.items[i])))
            return true;
    return map_has(&edge->variables, "depfile");
}

/* Completes an edge's verdict from those of the edges that it waits for. */
static const struct verdict *trace_edge(struct judge *judge, const struct cmake_edge *edge) {
    struct verdict *verdict = &judge->verdicts[edge - judge->run->edges.items];
    if (verdict->is_traced)
        return verdict;
    verdict->is_traced = true;
    verdict->may_run = verdict->is_stale || ninja_may_run(judge, edge);
    for (size_t i = 0; prerequisite(edge, i); i++) {
        const struct cmake_edge *writer = map_get(&judge->writers, prerequisite(edge, i));
        const struct verdict *earlier = writer ? trace_edge(judge, writer) : NULL;
        if (!earlier || !earlier->may_run)
            continue;
        verdict->may_run = true;
        verdict->follows_command |= earlier->follows_command || project_command(writer);
    }
    return verdict;
}

/* A file that the command read the last time, and that this build may write again; or NULL. An
 * earlier command may write any file in the build folder without declaring it. */
static const char *changing_input(struct judge *judge, const struct cmake_edge *edge) {
    struct memo reads = {0};
    memo_load(judge->a, trace_path(judge->a, judge->run, edge), &reads);
    for (size_t i = 0; i < reads.count; i++) {
        const char *path = path_normalize(judge->a, reads.items[i].name),
                   *below = path_below(path, judge->run->dir);
        const struct cmake_edge *writer = map_get(&judge->writers, below ? below : path);
        if (writer && writer != edge && !str_eq(writer->rule, "phony") &&
            trace_edge(judge, writer)->may_run)
            return writer->outputs.items[0];
        if (!writer && below && trace_edge(judge, edge)->follows_command && fs_is_file(path))
            return below;
    }
    return NULL;
}

/* CMake has a command wait for a program that the project builds, but not follow its changes. */
static void add_stale_followers(struct judge *judge, struct map *stale) {
    const struct cmake_edges *edges = &judge->run->edges;
    for (size_t known = SIZE_MAX; known != stale->count;) {
        known = stale->count;
        for (size_t i = 0; i < edges->count; i++) {
            if (judge->verdicts[i].is_stale || !traced_command(&edges->items[i]))
                continue;
            const char *input = changing_input(judge, &edges->items[i]);
            if (input)
                mark_stale(judge, i, str_printf(judge->a, "`%s` may change", input), stale);
        }
        for (size_t i = 0; i < edges->count; i++)
            judge->verdicts[i].is_traced = false;
    }
}

/* `tracer` stays empty if the project has no command to trace. */
static struct error *prepare_tracer(const struct judge *judge, struct strlist *tracer) {
    struct arena *a = judge->a;
    struct trace_settings settings = {step_path(a, judge->run, MEMOS),
                                      step_path(a, judge->run, MEMOS "/commands")};
    struct strbuf lines = {0};
    for (size_t i = 0; i < judge->run->edges.count; i++)
        if (traced_command(&judge->run->edges.items[i]))
            strbuf_addf(a, &lines, "%s\n", traced_command(&judge->run->edges.items[i]));
    if (!lines.size)
        return NULL;
    *tracer = trace_command(a, &settings, &(struct strlist){0});
    return fs_write_if_changed(a, settings.commands, lines.data, lines.size);
}

/* Adds the objects that are stale, and those that only `cc` can judge, once their turn has come. */
static void add_stale_objects(struct judge *judge, struct map *stale, struct map *object_times) {
    struct arena *a = judge->a;
    const struct cmake_edges *edges = &judge->run->edges;
    int64_t *times = arena_array(a, edges->count + 1, sizeof *times);
    for (size_t i = 0; i < edges->count; i++) {
        if (!cmake_edge_compiles(&edges->items[i]))
            continue;
        const char *object = path_from_native(a, edges->items[i].outputs.items[0]);
        const struct verdict *verdict = trace_edge(judge, &edges->items[i]);
        times[i] = os_stat(step_path(a, judge->run, object)).modified_ns;
        map_put(a, object_times, object, &times[i]);
        if (verdict->is_stale || verdict->follows_command)
            map_add(a, stale, path_normalize(a, object));
    }
}

/* Each `cc` that was started has written its own line. */
static void add_to_journal(const struct judge *judge, const struct map *finished) {
    struct arena *a = judge->a;
    const struct session *session = &judge->run->cell->session;
    for (size_t i = 0; i < judge->run->edges.count; i++) {
        const struct cmake_edge *edge = &judge->run->edges.items[i];
        if (cmake_edge_compiles(edge) && !judge->verdicts[i].is_stale && edge->inputs.count &&
            !map_has(finished, path_from_native(a, edge->outputs.items[0])))
            journal_add(
                a, session,
                &(struct journal_entry){path_map_name(a, &session->paths, edge->inputs.items[0]),
                                        OUTCOME_FRESH, .left_out = "", .added = ""});
    }
}

static void expect_sources(const struct judge *judge, struct progress *progress) {
    for (size_t i = 0; i < judge->run->edges.count; i++) {
        const struct cmake_edge *edge = &judge->run->edges.items[i];
        if (cmake_edge_compiles(edge) && judge->verdicts[i].is_stale && edge->inputs.count)
            progress_expect(progress, whole_path(judge->a, judge->run, edge->inputs.items[0]));
    }
}

static struct error *judge_and_run(struct judge *judge) {
    const struct cmake_edges *edges = &judge->run->edges;
    struct map stale = {0}, object_times = {0}, finished = {0};
    for (size_t i = 0; i < edges->count; i++)
        for (size_t j = 0; j < edges->items[i].outputs.count; j++)
            map_put(judge->a, &judge->writers, edges->items[i].outputs.items[j], &edges->items[i]);
    TRY(judge_compiles(judge));
    bool ninja_compiles = !compiles_stand_alone(judge);
    if (!ninja_compiles)
        TRY(run_compiles(judge));
    judge_commands(judge, &stale);
    add_stale_followers(judge, &stale);
    struct strlist tracer = {0};
    TRY(prepare_tracer(judge, &tracer));
    struct progress *progress = progress_begin(judge->a, &judge->run->cell->session);
    if (ninja_compiles) {
        add_stale_objects(judge, &stale, &object_times);
        expect_sources(judge, progress);
    }
    TRY(ninja_prepare(judge->a, judge->run, ninja_compiles));
    TRY(ninja_forget(judge->a, judge->run, &stale));
    struct error *err =
        ninja_run(judge->a, judge->run, &tracer, &object_times, &finished, progress);
    add_to_journal(judge, &finished);
    struct error *unsaved = finished.count ? remember_commands(judge) : NULL;
    return err ? err : unsaved;
}

struct error *step_build(struct arena *a, const struct step_run *run) {
    struct judge judge = {a, run,
                          .verdicts = arena_array(a, run->edges.count + 1, sizeof(struct verdict))};
    struct error *err = judge_and_run(&judge);
    arena_adopt(a, &judge.snapshot.arena);
    return err;
}

void step_add_library_dirs(struct arena *a, const struct step_run *run, struct strlist *dirs) {
    for (size_t i = 0; i < run->edges.count; i++) {
        const char *libraries = map_get(&run->edges.items[i].variables, "LINK_LIBRARIES");
        struct strlist words = {0};
        if (!libraries || !flags_split(a, libraries, &words))
            continue;
        for (size_t j = 0; j < words.count; j++) {
            const char *word = words.items[j], *dir = path_dir(a, whole_path(a, run, word));
            if (*word != '-' && strstr(path_base(word), os_is_windows() ? ".lib" : ".so") &&
                !str_eq(path_base(dir), "stubs"))
                strlist_add_unique(a, dirs, dir);
        }
    }
}
