/* Which cells run when. Their compiles are admitted by the governor, all under one budget, so
 * this only bounds what the governor does not see: installers, generators and links. */
#include "release/matrix/running.h"

#include "base/os/os.h"
#include "base/report.h"
#include "engine/graph.h"
#include "release/matrix/planning.h"

#define MOST_CELLS_AT_ONCE 16
#define BYTES_FOR_A_CELL (UINT64_C(1) << 30)

/* The context of one step. */
struct cell_step {
    struct run *run;
    struct cell_run *cell;
    void (*work)(struct run *run, struct cell_run *cell);
};

/* Even after a failure the later cells run, and say themselves which wheel they lack. */
static bool run_cell_step(struct arena *a, struct step *step) {
    const struct cell_step *context = step->context;
    struct run *run = context->run;
    (void)a;
    os_monitor_enter(run->monitor);
    context->cell->state = STAGE_RUNNING;
    os_monitor_leave(run->monitor);
    context->work(run, context->cell);
    os_monitor_enter(run->monitor);
    context->cell->state = STAGE_IDLE;
    run->stage_done++;
    os_monitor_leave(run->monitor);
    return true;
}

/* A cell that has the GPU code of an earlier one would mostly wait for that one's objects, so the
 * other cells start first. */
static double cell_priority(const struct run *run, const struct cell_run *cell) {
    double priority = 0;
    for (const struct cell_run *other = run->cells; other < cell; other++)
        priority -= other->state == STAGE_WAITING && other->cell->member == cell->cell->member &&
                    cells_share_gpu(other->cell, cell->cell);
    return priority;
}

/* The governor cannot see the compiles in a container, so a cell in one runs alone. */
static void add_cell_step(struct arena *a, struct graph *graph, struct cell_step context,
                          bool in_order) {
    const struct cell_run *cell = context.cell;
    struct step step = {run_cell_step, arena_copy(a, &context, sizeof context),
                        .priority = cell_priority(context.run, cell),
                        .is_exclusive = cell->container != NULL};
    strlist_add(a, &step.outputs, cell->cell->name);
    for (size_t i = 0; in_order && i < cell->cell->sees.count; i++)
        strlist_add(a, &step.inputs, cell->cell->sees.items[i]->name);
    if (in_order && cell->leader)
        strlist_add(a, &step.inputs, cell->leader->cell->name);
    graph_add(a, graph, step);
}

static unsigned cells_at_once(const struct run *run) {
    const uint64_t bounds[] = {
        run->limits.jobs ? run->limits.jobs : os_cpu_count(),
        run->limits.memory ? run->limits.memory / BYTES_FOR_A_CELL : UINT64_MAX, run->stage_size};
    uint64_t count = MOST_CELLS_AT_ONCE;
    for (size_t i = 0; i < ARRAY_LEN(bounds); i++)
        count = bounds[i] < count ? bounds[i] : count;
    return count ? (unsigned)count : 1;
}

void stage_run(struct run *run, const char *verb, bool in_order,
               void (*work)(struct run *run, struct cell_run *cell)) {
    struct arena scratch = {0};
    struct graph graph = {0};
    for (size_t i = 0; i < run->count; i++)
        if (run->cells[i].state == STAGE_WAITING)
            add_cell_step(&scratch, &graph, (struct cell_step){run, &run->cells[i], work},
                          in_order);
    run->verb = verb;
    run->stage_size = graph.count;
    run->stage_done = 0;
    graph.threads = cells_at_once(run);
    graph_run(&scratch, &graph);
    report_progress_end();
    arena_free(&scratch);
}

void stage_show_progress(struct run *run) {
    struct arena scratch = {0};
    struct strlist names = {0};
    os_monitor_enter(run->monitor);
    for (size_t i = 0; i < run->count; i++)
        if (run->cells[i].state == STAGE_RUNNING)
            strlist_add(&scratch, &names, run->cells[i].cell->name);
    report_progress(run->verb, run->stage_done, run->stage_size,
                    strlist_join(&scratch, &names, ", "));
    os_monitor_leave(run->monitor);
    arena_free(&scratch);
}

bool run_is_news(struct run *run, const char *text) {
    os_monitor_enter(run->monitor);
    bool is_new = !map_has(&run->said, text);
    if (is_new)
        map_add(&run->arena, &run->said, str_dup(&run->arena, text));
    os_monitor_leave(run->monitor);
    return is_new;
}
