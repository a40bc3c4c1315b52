#include "driver/table/generation.h"

#include "base/embedded.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "driver/trace.h"
#include "engine/graph.h"
#include "engine/memo.h"

#include <string.h>

/* The context of one step. */
struct work {
    const struct cell *cell;
    const struct generation *generation;
    const char *memo_path;
    const char *why; /* it had to run; NULL if it was fresh */
    struct os_result result;
    struct error *err;
};

struct run {
    struct arena *arena;
    struct error *err; /* the first */
};

static bool is_python_clutter(void *context, const char *relative, bool is_dir) {
    (void)context;
    return is_dir && str_eq(path_base(relative), "__pycache__");
}

struct strlist generation_files(struct arena *a, const struct strlist *patterns) {
    struct strlist files = {0};
    for (size_t i = 0; i < patterns->count; i++) {
        struct strlist matches = fs_glob(a, "", patterns->items[i]);
        for (size_t j = 0; j < matches.count; j++) {
            struct strlist below = {0};
            if (!fs_is_dir(matches.items[j]))
                strlist_add(a, &files, matches.items[j]);
            else /* The command reports a folder that cannot be read. */
                (void)fs_walk(a, matches.items[j], is_python_clutter, NULL, &below);
            for (size_t k = 0; k < below.count; k++)
                strlist_add(a, &files, path_join(a, matches.items[j], below.items[k]));
        }
    }
    return files;
}

/* The folders that both begin with are compared as text, since `build[1]` is no pattern. */
static bool covers(const char *pattern, const char *path) {
    size_t shared = 0;
    for (size_t i = 0; pattern[i] && pattern[i] == path[i] && pattern[i] != '*'; i++)
        shared = pattern[i] == '/' ? i + 1 : shared;
    return path_below(path, pattern) || path_matches(pattern + shared, path + shared);
}

bool generation_paths_overlap(const struct strlist *left, const struct strlist *right) {
    for (size_t i = 0; i < left->count; i++)
        for (size_t j = 0; j < right->count; j++)
            if (covers(left->items[i], right->items[j]) || covers(right->items[j], left->items[i]))
                return true;
    return false;
}

const char *generation_helper(struct arena *a, const struct cell *cell, const char *name) {
    return str_printf(a, "%s/helpers/%s", cell->dir, name);
}

static struct error *write_helpers(struct arena *a, const struct cell *cell) {
    for (const char *const *name = ARGV("note_reads.py", "run_generator.py", "make_stubs.py");
         *name; name++)
        TRY(fs_write_if_changed(a, generation_helper(a, cell, *name), embedded_text(*name),
                                strlen(embedded_text(*name))));
    return NULL;
}

/* Installing or removing a package changes the identity of the folder that holds it. */
static struct memo begin_memo(struct arena *a, const struct work *work, const char *program) {
    const struct cell *cell = work->cell;
    const struct strlist *sites = &cell->target.python->site_dirs;
    struct memo memo = memo_begin();
    memo.is_forced = cell->session.no_cache;
    memo_note_words(a, &memo, "the command", &work->generation->argv);
    memo_note_words(a, &memo, "the command", &work->generation->env);
    memo_note_environment(a, &memo);
    memo_watch(a, &memo, WATCH_IDENTITY, cell->program);
    memo_watch(a, &memo, WATCH_IDENTITY, program);
    for (size_t i = 0; i < sites->count; i++)
        if (str_ends(sites->items[i], "-packages"))
            memo_watch(a, &memo, WATCH_IDENTITY, sites->items[i]);
    struct strlist inputs = generation_files(a, &work->generation->inputs);
    memo_note_words(a, &memo, "the list of inputs", &inputs);
    for (size_t i = 0; i < inputs.count; i++)
        memo_watch(a, &memo, WATCH_FILE, inputs.items[i]);
    return memo;
}

/* A script or a module for the build's Python runs under a helper, which notes what it reads. */
static bool can_note_reads(const struct work *work) {
    const struct strlist *argv = &work->generation->argv;
    return str_eq(argv->items[0], work->cell->target.python->executable) && argv->count > 1 &&
           (*argv->items[1] != '-' || (str_eq(argv->items[1], "-m") && argv->count > 2));
}

static struct strlist noting_command(struct arena *a, const struct work *work, const char *reads) {
    const struct strlist *argv = &work->generation->argv;
    const struct python *python = work->cell->target.python;
    if (!can_note_reads(work))
        return *argv;
    struct strlist command = {0};
    const char *listed = work->generation->listed_names;
    STRLIST_ADD(a, &command, python->executable, "-B",
                generation_helper(a, work->cell, "run_generator.py"), reads, listed ? listed : "",
                path_list_join(a, &python->site_dirs));
    strlist_add_array(a, &command, argv->items + 1);
    return command;
}

/* A line is a file that was read, or a pattern for the names in a folder that was listed. */
static void watch_reads(struct arena *a, const struct work *work, const char *reads,
                        struct memo *memo) {
    const char *text = fs_try_read(a, reads);
    struct strlist lines = str_lines(a, text ? text : "");
    for (size_t i = 0; i < lines.count; i++) {
        const char *path = path_normalize(a, path_from_native(a, lines.items[i]));
        if (*lines.items[i] &&
            !generation_paths_overlap(&(struct strlist){&path, 1, 1}, &work->generation->outputs))
            memo_watch(a, memo, strchr(path_base(path), '*') ? WATCH_MATCHES : WATCH_FILE, path);
    }
}

static struct error *clear_outputs(struct arena *a, const struct strlist *outputs) {
    struct strlist old = generation_files(a, outputs);
    for (size_t i = 0; i < old.count; i++)
        TRY(fs_remove_tree(a, old.items[i]));
    for (size_t i = 0; i < outputs->count; i++) {
        const char *dir = path_dir(a, outputs->items[i]);
        while (path_is_pattern(path_base(dir)) && !fs_exists(dir))
            dir = path_dir(a, dir);
        TRY(fs_make_dirs(a, dir));
    }
    return NULL;
}

/* The first of the patterns that stands for no file, or NULL. */
static const char *first_unmatched(struct arena *a, const struct strlist *patterns) {
    for (size_t i = 0; i < patterns->count; i++) {
        struct strlist one = {0};
        strlist_add(a, &one, patterns->items[i]);
        if (!generation_files(a, &one).count)
            return patterns->items[i];
    }
    return NULL;
}

static const char *trace_path(struct arena *a, const struct work *work) {
    return str_printf(a, "%s.trace", work->memo_path);
}

static struct error *run_command(struct arena *a, struct work *work, const char *reads) {
    const struct cell *cell = work->cell;
    const struct generation *generation = work->generation;
    struct os_command command = {.argv = noting_command(a, work, reads),
                                 .env = generation->env,
                                 .cwd = cell->project_dir,
                                 .output = OS_OUTPUT_MERGE,
                                 .lock = &cell->lock};
    if (generation->may_read_anything)
        command.argv =
            trace_command(a, &(struct trace_settings){trace_path(a, work)}, &command.argv);
    struct run_request request =
        session_run_request(a, &cell->session, generation->subject, "generate", RUNNER_LIGHT_BYTES);
    TRY(fs_write_unflushed(a, reads, "", 0));
    TRY(clear_outputs(a, &generation->outputs));
    TRY(runner_run_here(a, &request, &command, &work->result));
    if (work->result.status)
        return error_new(a, "the command exited with status %d", work->result.status);
    const char *missing = first_unmatched(a, &generation->outputs);
    return missing ? error_hint(a,
                                error_new(a, "the command did not write `%s`",
                                          cell_short_path(a, cell, missing)),
                                "have it write there, or correct its `outputs`")
                   : NULL;
}

static struct error *generate(struct arena *a, struct work *work) {
    const struct generation *generation = work->generation;
    const char *name = generation->argv.items[0], *missing;
    const char *program =
        fs_which(a, path_base(name) == name ? name : path_join(a, work->cell->project_dir, name));
    if (!program)
        return error_hint(a, error_new(a, "there is no program `%s`", name),
                          "install it, or give its path from the project's folder");
    if ((missing = first_unmatched(a, &generation->inputs)))
        return error_usage(a, "no file matches the input `%s`",
                           cell_short_path(a, work->cell, missing));
    struct memo memo = begin_memo(a, work, program);
    if (generation->may_read_anything)
        memo.doubt = trace_why_stale(a, trace_path(a, work));
    if (!(work->why = memo_recall(a, &memo, work->memo_path)))
        return NULL;
    memo.doubt = NULL;
    const char *reads = str_printf(a, "%s.reads", work->memo_path);
    TRY(run_command(a, work, reads));
    watch_reads(a, work, reads, &memo);
    struct strlist written = generation_files(a, &generation->outputs);
    for (size_t i = 0; i < written.count; i++)
        memo_watch(a, &memo, WATCH_OUTPUT, written.items[i]);
    for (size_t i = 0; i < generation->outputs.count; i++)
        memo_watch(a, &memo, WATCH_MATCHES, generation->outputs.items[i]);
    memo_save(a, &memo, work->memo_path);
    return NULL;
}

static bool run_step(struct arena *a, struct step *step) {
    struct work *work = step->context;
    work->err = generate(a, work);
    return !work->err;
}

static void on_end(struct graph *graph, struct step *step) {
    struct run *run = graph->context;
    struct arena *a = run->arena;
    const struct work *work = step->context;
    const struct generation *generation = work->generation;
    if (work->result.out.size)
        report_output(strbuf_text(&work->result.out));
    if (work->why)
        report_detail("ran %s, because %s", shell_join(a, &generation->argv), work->why);
    if (work->why && !work->err)
        report_status("Generated", "%s", generation->subject);
    if (!work->err || run->err)
        return;
    run->err = error_wrap(a, error_copy(a, work->err), "cannot generate %s", generation->subject);
    if (generation->hint)
        run->err = error_hint(a, run->err, "%s", generation->hint);
}

/* Named by the outputs, so that it outlasts a change of the generations' order. */
static const char *memo_path(struct arena *a, const struct cell *cell,
                             const struct generation *generation) {
    const char *outputs = strlist_join(a, &generation->outputs, "\n");
    struct digest digest = hash_bytes(outputs, strlen(outputs));
    return str_printf(a, "%s/generations/%.16s", cell->dir, digest_hex(a, &digest));
}

struct error *generations_run(struct arena *a, struct cell *cell, const struct generations *all) {
    struct run run = {a};
    struct graph graph = {.threads = cell->jobs, .on_end = on_end, .context = &run};
    if (!all->count)
        return NULL;
    TRY(write_helpers(a, cell));
    for (size_t i = 0; i < all->count; i++) {
        const struct generation *generation = &all->items[i];
        struct work work = {cell, generation, memo_path(a, cell, generation)};
        struct step step = {run_step, arena_copy(a, &work, sizeof work),
                            .outputs = generation->outputs};
        for (size_t j = 0; j < i; j++)
            if (generation_paths_overlap(&generation->inputs, &all->items[j].outputs))
                strlist_add(a, &step.inputs, all->items[j].outputs.items[0]);
        graph_add(a, &graph, step);
    }
    graph_run(a, &graph);
    return run.err;
}
