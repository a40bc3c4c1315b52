/* Starts the process for one cell's build or test, keeps its log, and reads its answer. */
#include "release/matrix/running.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "engine/governor.h"
#include "release/matrix/worker.h"

#include <inttypes.h>
#include <string.h>

#define LINES_OF_A_FAILURE 30

struct launch {
    struct run *run;
    struct cell_run *cell;
    struct task_result *task;
    struct os_file log;
    bool is_shown; /* line by line, as it comes */
};

/* A build sees what the earlier members' cells made, and a test what users get of them. */
static void add_seen_wheels(struct arena *a, const struct launch *launch, struct strlist *argv) {
    const struct planned_cell *cell = launch->cell->cell;
    for (size_t i = 0; i < cell->sees.count; i++) {
        const struct cell_run *seen = &launch->run->cells[cell->sees.items[i]->index];
        const char *wheel = launch->task->kind == TASK_TEST ? seen->final : seen->build.wheel;
        if (wheel)
            strlist_addf(a, argv, "--fresh-wheel=%s", wheel);
    }
}

static struct os_command cell_command(struct arena *a, const struct launch *launch) {
    const struct run *run = launch->run;
    const struct cell_run *cell = launch->cell;
    struct os_command command = {.output = OS_OUTPUT_MERGE};
    struct strlist *argv = &command.argv;
    STRLIST_ADD(a, argv, os_own_path(a), "cell", run->plan->root->dir, "--only", cell->cell->name,
                "--build-dir", run->dir, "--out-dir", run->out_dir);
    matrix_request_flags(a, run->request, argv);
    if (run->limits.jobs)
        strlist_addf(a, argv, "--jobs=%u", run->limits.jobs);
    if (run->limits.memory)
        strlist_addf(a, argv, "--memory=%" PRIu64, run->limits.memory);
    if (run->limits.offline)
        strlist_add_unique(a, argv, "--offline");
    if (report_is_verbose())
        strlist_add(a, argv, "--verbose");
    if (cell->has_run_before)
        strlist_add(a, argv, "--skip-before");
    if (launch->task->kind == TASK_TEST)
        strlist_addf(a, argv, "--test=%s", cell->final);
    if (launch->task->kind == TASK_TEST && cell->torch)
        strlist_addf(a, argv, "--built-with-torch=%s", cell->torch);
    add_seen_wheels(a, launch, argv);
    strlist_addf(a, &command.env, BUDGET_VARIABLE "=%s", run->dir);
    return command;
}

static void on_line(void *context, const char *line) {
    struct launch *launch = context;
    struct arena scratch = {0};
    const char *name = launch->cell->cell->name,
               *text = str_printf(&scratch, "%s\n", str_without_secrets(&scratch, line));
    const char *warning = str_after(line, "warning: ");
    /* A full disk fails the cell itself, with a better message. */
    (void)os_write(&scratch, &launch->log, text, strlen(text));
    if (warning && run_is_news(launch->run, warning))
        report_warning("%s: %s", name, warning);
    else if (launch->is_shown)
        report_status(name, "| %s", line);
    arena_free(&scratch);
}

static void on_tick(void *context) {
    stage_show_progress(((struct launch *)context)->run);
}

static struct error *run_process(struct arena *a, struct launch *launch, const char *answer_path,
                                 struct os_result *result) {
    struct os_command command = cell_command(a, launch);
    if (launch->cell->container)
        container_wrap(a, launch->cell->container, &command);
    command.on_line = on_line;
    command.on_tick = on_tick;
    command.context = launch;
    TRY(fs_make_dirs(a, launch->cell->dir));
    TRY(fs_remove_tree(a, answer_path));
    os_remove(launch->task->log);
    TRY(os_open(a, launch->task->log, OS_CREATE_NEW, &launch->log));
    struct error *err = os_run(a, &command, result);
    os_close(&launch->log);
    return err;
}

static void show_end_of_log(struct arena *a, const struct launch *launch, const char *output) {
    struct strlist lines = str_lines(a, output);
    size_t first = lines.count > LINES_OF_A_FAILURE ? lines.count - LINES_OF_A_FAILURE : 0;
    struct strbuf text = {0};
    if (launch->is_shown || !run_is_news(launch->run, launch->task->reason))
        return;
    strbuf_addf(a, &text, "--- the end of %s\n", launch->task->log);
    for (size_t i = first; i < lines.count; i++)
        strbuf_addf(a, &text, "| %s\n", lines.items[i]);
    report_output(str_printable(a, strbuf_text(&text)));
}

static void take_answer(struct arena *a, const struct launch *launch, const char *answer_path,
                        const struct os_result *result) {
    struct task_result *task = launch->task;
    struct cell_answer answer;
    bool has_answered = cell_answer_read(a, answer_path, &answer);
    task->seconds = result->wall_seconds;
    if (result->status || !has_answered) {
        task->outcome = TASK_FAILED;
        task->reason = answer.error     ? answer.error
                       : result->killed ? "it was killed, most likely for lack of memory"
                                        : str_printf(a, "it ended with status %d", result->status);
        show_end_of_log(a, launch, strbuf_text(&result->out));
        return;
    }
    task->outcome = answer.was_fresh ? TASK_FRESH : TASK_MADE;
    task->artifacts = answer.artifacts;
    if (task->kind == TASK_BUILD) {
        task->wheel = answer.wheel;
        launch->cell->torch = answer.torch;
    }
}

void cell_launch(struct run *run, struct cell_run *cell, struct task_result *task) {
    struct arena *a = &cell->arena;
    bool is_test = task->kind == TASK_TEST;
    struct launch launch = {run, cell, task,
                            .is_shown = report_is_verbose() || run->stage_size == 1};
    const char *answer_path = cell_answer_path(a, cell->dir, is_test);
    struct os_result result = {0};
    task->log = path_join(a, cell->dir, is_test ? "test.log" : "build.log");
    if (cell->container)
        report_status(run->verb, "%s in %s", task->name, cell->container->settings.image);
    else
        report_status(run->verb, "%s", task->name);
    struct error *err = run_process(a, &launch, answer_path, &result);
    if (err)
        task_fail(a, task, err);
    else
        take_answer(a, &launch, answer_path, &result);
    cell->has_run_before = true;
    report_status(task_succeeded(task) ? "Finished" : "Failed", "%s in %s", task->name,
                  str_from_seconds(a, task->seconds));
}
