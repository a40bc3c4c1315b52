#include "build/native/graph.h"

#include "base/fs.h"
#include "base/json.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "base/windows_words.h"
#include "build/native/advice.h"
#include "build/ninja.h"
#include "build/stamp.h"

#include <stdlib.h>
#include <string.h>

struct edge {
    const struct action *action;
    double seconds;      /* predicted */
    int64_t modified_ns; /* of the output, before the run */
    bool finished;
};

struct graph {
    struct arena *a;
    const struct cell *cell;
    VEC(struct edge) edges; /* in the order in which they should start */
    struct map by_output;
};

static bool is_compile(const struct edge *edge) {
    return !edge->action->stamp;
}

static int64_t output_time(const struct graph *graph, const struct action *action) {
    return os_stat(path_join(graph->a, graph->cell->dir, action->output)).modified_ns;
}

static void add_edge(struct graph *graph, const struct action *action, double seconds) {
    *VEC_ADD(graph->a, &graph->edges) = (struct edge){action, seconds, output_time(graph, action)};
}

static int longest_first(const void *left, const void *right) {
    const struct edge *first = left, *second = right;
    if (first->seconds != second->seconds)
        return first->seconds > second->seconds ? -1 : 1;
    return strcmp(first->action->output, second->action->output);
}

static void add_compiles(struct graph *graph, const struct modules *modules) {
    const struct cell *cell = graph->cell;
    for (size_t i = 0; i < modules->count; i++) {
        const struct module *module = &modules->items[i];
        for (size_t j = 0; j < module->units.count; j++) {
            const struct unit *unit = &module->units.items[j];
            const char *source = path_join(graph->a, cell->project->dir, unit->source);
            add_edge(graph, &unit->compile,
                     session_predict_seconds(graph->a, &cell->session, source));
        }
    }
    if (graph->edges.count)
        qsort(graph->edges.items, graph->edges.count, sizeof(struct edge), longest_first);
}

static void add_links(struct graph *graph, const struct modules *modules) {
    for (size_t i = 0; i < modules->count; i++)
        for (size_t j = 0; j < modules->items[i].links.count; j++)
            add_edge(graph, &modules->items[i].links.items[j], 0);
}

/* Ninja has no shell there, so `cc` changes the folder, for a link too. */
static const char *windows_command(const struct graph *graph, const struct edge *edge) {
    struct arena *a = graph->a;
    struct strlist words = {0};
    STRLIST_ADD(a, &words, path_to_native(a, graph->cell->program), "cc", "--in-graph",
                "--directory", graph->cell->project->dir, "--");
    strlist_extend(a, &words, &edge->action->argv);
    return windows_join(a, &words);
}

/* `exec` makes each command Ninja's own child, so that it ends when Ninja does. */
static const char *shell_command(const struct graph *graph, const struct edge *edge) {
    struct arena *a = graph->a;
    const struct action *action = edge->action;
    const char *folder = shell_quote(a, graph->cell->project->dir);
    if (is_compile(edge))
        return str_printf(a, "cd %s && exec %s cc --in-graph -- %s", folder,
                          shell_quote(a, graph->cell->program), shell_join(a, &action->argv));
    return str_printf(a, "cd %s && exec %s # %s", folder, shell_join(a, &action->argv),
                      action->stamp);
}

/* Only our own plain names appear as paths. The user's sources do not: `cc` judges whether an
 * object is fresh, since it sees what Ninja cannot, such as a header that now shadows another. */
static struct error *write_ninja_file(const struct graph *graph) {
    struct arena *a = graph->a;
    struct strbuf text = {0};
    strbuf_add(a, &text,
               "# Written by warpwheel before each build.\n"
               "rule run\n  command = $line\n  description = $out\n  restat = 1\n"
               "build always: phony\n");
    for (size_t i = 0; i < graph->edges.count; i++) {
        const struct edge *edge = &graph->edges.items[i];
        const char *line =
            os_is_windows() ? windows_command(graph, edge) : shell_command(graph, edge);
        if (strpbrk(line, "\r\n"))
            return error_usage(a, "a flag, define or path for `%s` has a line break in it",
                               edge->action->subject);
        strbuf_addf(a, &text, "build %s: run %s\n  line = %s\n", edge->action->output,
                    is_compile(edge) ? "| always" : strlist_join(a, &edge->action->inputs, " "),
                    str_replace(a, line, "$", "$$"));
        /* Ninja counts a response file as part of the command, whether or not that names it. */
        if (os_is_windows() && !is_compile(edge))
            strbuf_addf(a, &text, "  rspfile = %s.stamp\n  rspfile_content = %s\n",
                        edge->action->output, edge->action->stamp);
    }
    return fs_write_if_changed(a, path_join(a, graph->cell->dir, "build.ninja"), text.data,
                               text.size);
}

static json_t *database_entry(const struct cell *cell, const struct unit *unit) {
    json_t *arguments = json_array();
    for (size_t i = 0; i < unit->compile.argv.count; i++)
        json_array_append_new(arguments, json_string(unit->compile.argv.items[i]));
    /* NULL, and so left out, if a path is not UTF-8: JSON has no way to spell it. */
    return json_pack("{s:o, s:s, s:s}", "arguments", arguments, "directory", cell->project->dir,
                     "file", unit->source);
}

/* `--build-dir` may name a folder that has another tool's database. Ours is a copy of the one in
 * some configuration's folder. */
static bool may_replace_database(struct arena *a, const struct cell *cell, const char *name) {
    const char *root = path_dir(a, cell->dir), *path = path_join(a, root, name);
    if (!cell->request->build_dir || os_stat_link(path).kind == OS_ABSENT)
        return true;
    const char *present = fs_try_read(a, path);
    struct strlist sessions = fs_glob(a, root, "*/session");
    for (size_t i = 0; present && i < sessions.count; i++) {
        const char *own = str_printf(a, "%s/%s/%s", root, path_dir(a, sessions.items[i]), name);
        if (str_eq(fs_try_read(a, own), present))
            return true;
    }
    report_note("`%s` was kept; this build's is in `%s`", path, cell->dir);
    return false;
}

static struct error *write_database(struct arena *a, const struct cell *cell,
                                    const struct modules *modules) {
    json_t *entries = json_array();
    for (size_t i = 0; i < modules->count; i++)
        for (size_t j = 0; j < modules->items[i].units.count; j++)
            json_array_append_new(entries, database_entry(cell, &modules->items[i].units.items[j]));
    const char *json = json_dump_text(a, entries, JSON_INDENT(1));
    const char *text = str_printf(a, "%s\n", json ? json : "[]");
    json_decref(entries);
    /* The copy above the build folders gives an editor one path, whatever was built last. */
    const char *name = "compile_commands.json";
    bool is_ours = may_replace_database(a, cell, name);
    TRY(fs_write_if_changed(a, path_join(a, cell->dir, name), text, strlen(text)));
    if (!is_ours)
        return NULL;
    return fs_write_if_changed(a, path_join(a, path_dir(a, cell->dir), name), text, strlen(text));
}

static struct edge *edge_for(const struct graph *graph, const char *output) {
    return map_get(&graph->by_output, output);
}

static void on_finished(void *context, const char *output, uint64_t done, uint64_t total) {
    struct graph *graph = context;
    struct edge *edge = edge_for(graph, output);
    if (!edge)
        return;
    edge->finished = true;
    if (output_time(graph, edge->action) == edge->modified_ns)
        return;
    report_detail("%s", shell_join(graph->a, &edge->action->argv));
    if (os_terminal_width(OS_STDERR))
        return;
    const char *file = path_base(output);
    const char *part =
        is_compile(edge) || str_starts(file, "module.") ? "" : str_printf(graph->a, " (%s)", file);
    report_status(is_compile(edge) ? "Built" : "Linked", "[%llu/%llu] %s%s",
                  (unsigned long long)done, (unsigned long long)total, edge->action->subject, part);
}

/* Ninja tells only of edges that end, but it starts them in our order. */
static const char *running_now(void *context) {
    const struct graph *graph = context;
    struct strlist names = {0};
    for (size_t i = 0; i < graph->edges.count && names.count < graph->cell->jobs; i++) {
        const struct edge *edge = &graph->edges.items[i];
        if (!edge->finished && (is_compile(edge) || !names.count))
            strlist_add(graph->a, &names, path_base(edge->action->subject));
    }
    return strlist_join(graph->a, &names, ", ");
}

static struct error *failure(const struct graph *graph, const struct ninja_outcome *outcome) {
    struct arena *a = graph->a;
    struct strlist parts = {0};
    for (size_t i = 0; i < outcome->failed.count; i++) {
        const struct edge *edge = edge_for(graph, outcome->failed.items[i]);
        if (edge)
            strlist_add_unique(a, &parts,
                               str_printf(a, "%s `%s`", is_compile(edge) ? "compile" : "link",
                                          edge->action->subject));
    }
    struct error *err = error_new(a, "cannot %s", strlist_join(a, &parts, ", nor "));
    return error_hint(a, err, "%s", advice_for_output(graph->cell, strbuf_text(&outcome->output)));
}

/* A link that failed or was killed, or a power cut, may have left anything in an output's place. */
static struct map stamp_link_outputs(struct arena *a, const struct cell *cell,
                                     const struct modules *modules) {
    struct map stamps = {0};
    for (size_t i = 0; i < modules->count; i++)
        for (size_t j = 0; j < modules->items[i].links.count; j++) {
            const char *output = modules->items[i].links.items[j].output;
            map_put(a, &stamps, output,
                    (void *)stamp_with_file(a, "", path_join(a, cell->dir, output)));
        }
    return stamps;
}

static struct error *run_edges(struct graph *graph, struct cell *cell) {
    if (!graph->edges.count)
        return NULL;
    TRY(write_ninja_file(graph));
    graph->by_output = (struct map){0};
    for (struct edge *edge = graph->edges.items; edge < graph->edges.items + graph->edges.count;
         edge++)
        map_put(graph->a, &graph->by_output, edge->action->output, edge);
    struct ninja_job job = {.dir = cell->dir,
                            .edge_count = graph->edges.count,
                            .on_finished = on_finished,
                            .running_now = running_now,
                            .context = graph};
    struct ninja_outcome outcome = {0};
    TRY(ninja_run(graph->a, cell, &job, &outcome));
    return outcome.failed.count ? failure(graph, &outcome) : NULL;
}

/* On Windows a link's command depends on the objects, so they get a run of their own. */
static struct error *compile_ahead(struct graph *graph, struct cell *cell,
                                   struct modules *modules) {
    TRY(run_edges(graph, cell));
    graph->edges.count = 0;
    for (size_t i = 0; i < modules->count; i++)
        TRY(windows_finish_link(graph->a, cell, &modules->items[i]));
    return NULL;
}

struct error *graph_build(struct arena *a, struct cell *cell, struct modules *modules) {
    if (!modules->count)
        return NULL;
    TRY(write_database(a, cell, modules));
    struct map stamps = stamp_link_outputs(a, cell, modules);
    TRY(ninja_forget_changed(a, cell->dir, &stamps));
    struct graph graph = {.a = a, .cell = cell};
    add_compiles(&graph, modules);
    if (os_is_windows())
        TRY(compile_ahead(&graph, cell, modules));
    add_links(&graph, modules);
    TRY(run_edges(&graph, cell));
    stamps = stamp_link_outputs(a, cell, modules);
    return ninja_remember(a, cell->dir, &stamps);
}
