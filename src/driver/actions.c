#include "driver/actions.h"

#include "base/fs.h"
#include "base/os/sync.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "compile/progress.h"
#include "driver/failure.h"
#include "engine/graph.h"

/* Beyond the job limit, which the governor enforces: these find their cached objects meanwhile. */
enum { EXTRA_THREADS = 2 };

struct actions {
    struct arena *arena; /* while steps run, only for the graph's callbacks */
    const struct cell *cell;
    const char *dir;
    struct strlist env;
    struct graph graph;
    struct os_monitor *monitor; /* guards `progress` */
    struct progress *progress;
    uint64_t done;
    struct strlist failed;
    struct strbuf failures; /* what those printed */
    struct error *err;
};

/* The context of one step. What `run` leaves here lasts until `on_end` has seen it. */
struct work {
    struct actions *run;
    const struct action *action;
    link_preparer *prepare; /* NULL for a compile */
    void *context;          /* for that */
    int64_t modified_ns;    /* of the output, before the step */
    struct journal_entry record;
    struct os_result result;
    struct error *err;
};

static void draw_progress(void *context) {
    struct actions *run = context;
    os_monitor_enter(run->monitor);
    progress_update(run->progress, "linking");
    os_monitor_leave(run->monitor);
}

/* A program that is told to end may remove its output, so it holds the folder until it has. */
static struct os_command command_for(struct actions *run) {
    const struct cell *cell = run->cell;
    return (struct os_command){.env = run->env,
                               .cwd = run->dir,
                               .output = OS_OUTPUT_MERGE,
                               .lock = cell->lock.is_open ? &cell->lock : NULL,
                               .on_tick = draw_progress,
                               .context = run};
}

static const char *output_path(struct arena *a, const struct work *work) {
    return path_join(a, work->run->cell->dir, work->action->output);
}

static struct error *begin_work(struct arena *a, struct work *work) {
    work->modified_ns = os_stat(output_path(a, work)).modified_ns;
    return fs_make_dirs(a, path_dir(a, output_path(a, work)));
}

/* In a process of its own, as narrowing takes much memory for a short time. */
static bool run_compile(struct arena *a, struct step *step) {
    struct work *work = step->context;
    struct os_command command = command_for(work->run);
    STRLIST_ADD(a, &command.argv, work->run->cell->program, "cc", "--in-graph", "--");
    strlist_extend(a, &command.argv, &work->action->argv);
    if (!(work->err = begin_work(a, work)))
        work->err = os_run(a, &command, &work->result);
    return !work->err && !work->result.status;
}

static struct error *link_action(struct arena *a, struct work *work) {
    const struct cell *cell = work->run->cell;
    const struct action *action = work->action;
    struct link link = {manifest_begin(&cell->session, output_path(a, work)), action->subject,
                        command_for(work->run)};
    strlist_extend(a, &link.command.argv, &action->argv);
    TRY(begin_work(a, work));
    TRY(work->prepare(a, cell, work->context, action, &link));
    return link_run(a, &link, &work->record, &work->result);
}

static bool run_link(struct arena *a, struct step *step) {
    struct work *work = step->context;
    work->err = link_action(a, work);
    return !work->err && !work->result.status;
}

static void log_success(const struct actions *run, const struct work *work) {
    struct arena scratch = {0};
    const struct action *action = work->action;
    const char *file = path_base(action->output);
    bool is_new = os_stat(output_path(&scratch, work)).modified_ns != work->modified_ns;
    if (is_new)
        report_detail("%s", shell_join(&scratch, &action->argv));
    if (is_new && work->prepare)
        report_detail("`%s` was %s, because %s", action->subject,
                      work->record.outcome == OUTCOME_REUSED ? "taken from the cache" : "linked",
                      work->record.why);
    if (is_new && !os_terminal_width(OS_STDERR))
        report_status(work->prepare ? "Linked" : "Built", "[%llu/%zu] %s%s",
                      (unsigned long long)run->done, run->graph.count, action->subject,
                      !work->prepare || str_starts(file, "module.")
                          ? ""
                          : str_printf(&scratch, " (%s)", file));
    arena_free(&scratch);
}

static void on_end(struct graph *graph, struct step *step) {
    struct actions *run = graph->context;
    struct arena *a = run->arena;
    const struct work *work = step->context;
    const char *output = strbuf_text(&work->result.out);
    run->done++;
    if (step->state == STEP_DONE) {
        log_success(run, work);
    } else {
        report_detail("the command that failed: %s", shell_join(a, &work->action->argv));
        strlist_add_unique(
            a, &run->failed,
            str_printf(a, "%s `%s`", work->prepare ? "link" : "compile", work->action->subject));
        strbuf_add(a, &run->failures, output);
        run->err = run->err ? run->err : error_copy(a, work->err);
    }
    if (*output)
        report_output(output);
    draw_progress(run);
}

struct actions *actions_begin(struct arena *a, const struct cell *cell, const char *dir,
                              const struct strlist *env) {
    struct actions *run = arena_array(a, 1, sizeof *run);
    *run =
        (struct actions){a,
                         cell,
                         dir,
                         *env,
                         {.threads = cell->jobs + EXTRA_THREADS, .on_end = on_end, .context = run},
                         os_monitor_new(a),
                         progress_begin(a, &cell->session)};
    return run;
}

static void add_step(struct work work, double priority) {
    struct arena *a = work.run->arena;
    struct step step = {work.prepare ? run_link : run_compile, arena_copy(a, &work, sizeof work),
                        work.action->inputs, .priority = priority};
    strlist_add(a, &step.outputs, work.action->output);
    graph_add(a, &work.run->graph, step);
}

void actions_add_compile(struct actions *run, const struct action *action, const char *source) {
    struct arena scratch = {0};
    const char *path = path_join(&scratch, run->dir, source);
    add_step((struct work){run, action},
             session_predict_seconds(&scratch, &run->cell->session, path));
    progress_expect(run->progress, path);
    arena_free(&scratch);
}

void actions_add_link(struct actions *run, const struct action *action, link_preparer *prepare,
                      void *context) {
    add_step((struct work){run, action, prepare, context}, 0);
}

struct error *actions_run(struct actions *run) {
    struct arena *a = run->arena;
    bool has_succeeded = graph_run(a, &run->graph);
    progress_end(run->progress, has_succeeded);
    if (has_succeeded)
        return NULL;
    const char *failed = strlist_join(a, &run->failed, ", nor ");
    if (run->err)
        return error_wrap(a, run->err, "cannot %s", failed);
    return failure_explain(a, run->cell, error_new(a, "cannot %s", failed),
                           strbuf_text(&run->failures),
                           path_join(a, run->cell->dir, "failure.log"));
}
