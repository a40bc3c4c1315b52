/* Which cells run when. Their compiles are admitted by the governor, all under one budget, so
 * this only bounds what the governor does not see: installers, generators and links. */
#include "release/matrix/running.h"

#include "base/os/os.h"
#include "base/report.h"
#include "release/matrix/planning.h"

#define MOST_CELLS_AT_ONCE 16
#define BYTES_FOR_A_CELL (UINT64_C(1) << 30)

struct stage {
    struct run *run;
    bool in_order;
    void (*work)(struct run *run, struct cell_run *cell);
};

/* Such a cell takes the whole budget, as its compiles cannot be counted with those of others. */
static bool runs_alone(const struct cell_run *cell) {
    return cell->container != NULL;
}

static bool is_ready(const struct stage *stage, const struct cell_run *cell) {
    const struct run *run = stage->run;
    if (cell->state != STAGE_WAITING)
        return false;
    for (size_t i = 0; i < run->count; i++)
        if (run->cells[i].state == STAGE_RUNNING &&
            (runs_alone(cell) || runs_alone(&run->cells[i])))
            return false;
    for (size_t i = 0; stage->in_order && i < cell->cell->sees.count; i++)
        if (run->cells[cell->cell->sees.items[i]->index].state != STAGE_IDLE)
            return false;
    return !stage->in_order || !cell->leader || cell->leader->state == STAGE_IDLE;
}

/* It would mostly wait for objects that the other is compiling. */
static bool follows_a_running_cell(const struct run *run, const struct cell_run *cell) {
    for (size_t i = 0; i < run->count; i++) {
        const struct planned_cell *other = run->cells[i].cell;
        if (run->cells[i].state == STAGE_RUNNING && other->member == cell->cell->member &&
            cells_share_gpu(other, cell->cell))
            return true;
    }
    return false;
}

static struct cell_run *next_cell(const struct stage *stage, bool *any_waits) {
    struct cell_run *best = NULL;
    *any_waits = false;
    for (size_t i = 0; i < stage->run->count; i++) {
        struct cell_run *cell = &stage->run->cells[i];
        *any_waits |= cell->state == STAGE_WAITING;
        if (!is_ready(stage, cell))
            continue;
        if (!follows_a_running_cell(stage->run, cell))
            return cell;
        best = best ? best : cell;
    }
    return best;
}

static void take_turns(void *context, unsigned thread) {
    const struct stage *stage = context;
    struct run *run = stage->run;
    (void)thread;
    os_monitor_enter(run->monitor);
    for (bool any_waits = true; any_waits;) {
        struct cell_run *cell = next_cell(stage, &any_waits);
        if (!cell) {
            if (any_waits)
                os_monitor_wait(run->monitor);
            continue;
        }
        cell->state = STAGE_RUNNING;
        os_monitor_leave(run->monitor);
        stage->work(run, cell);
        os_monitor_enter(run->monitor);
        cell->state = STAGE_IDLE;
        run->stage_done++;
        os_monitor_wake_all(run->monitor);
    }
    os_monitor_leave(run->monitor);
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
    run->verb = verb;
    run->stage_size = run->stage_done = 0;
    for (size_t i = 0; i < run->count; i++)
        run->stage_size += run->cells[i].state == STAGE_WAITING;
    os_run_threads(cells_at_once(run), take_turns, &(struct stage){run, in_order, work});
    report_progress_end();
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
