/* How a failure reaches the members that depend on the one that failed. Without that one's fresh
 * wheel, an installer would take an older one from an index. */
#include "release/matrix/running.h"

#include "base/outcome.h"
#include "driver/environment/local_wheels.h"
#include "release/matrix/planning.h"

static const struct cell_run *seen_by(const struct run *run, const struct cell_run *cell,
                                      size_t index) {
    return &run->cells[cell->cell->sees.items[index]->index];
}

static bool builds_on(const struct cell_run *cell, const struct cell_run *seen) {
    return strlist_has(&cell->cell->member->requires, seen->cell->member->name);
}

/* By the wheel itself, as the project's file may leave its dependencies to the backend. */
static bool depends_on(struct arena *a, const struct cell_run *cell, const struct cell_run *seen) {
    struct strlist requirements = {0};
    return builds_on(cell, seen) ||
           failed(wheel_header_values(a, cell->final, "Requires-Dist", &requirements)) ||
           requirements_name(a, &requirements, seen->cell->member->name);
}

const struct cell_run *cell_missing_need(struct arena *a, const struct run *run,
                                         const struct cell_run *cell, enum task_kind kind) {
    for (size_t i = 0; i < cell->cell->sees.count; i++) {
        const struct cell_run *seen = seen_by(run, cell, i);
        if (kind == TASK_BUILD ? !seen->build.wheel && builds_on(cell, seen)
                               : !seen->final && depends_on(a, cell, seen))
            return seen;
    }
    return NULL;
}

bool wheel_is_held_back(const struct run *run, const char *wheel) {
    for (const struct cell_run *cell = run->cells; cell < run->cells + run->count; cell++)
        if (str_eq(cell->final, wheel) &&
            (cell->test.outcome >= TASK_FAILED || cell->output.outcome >= TASK_FAILED))
            return true;
    return false;
}

/* A cell sees one cell of each earlier member. Users may also get the wheel of another cell of that
 * member, and the wheel may require a member that is built later. */
static bool may_run_with(const struct cell_run *cell, const struct cell_run *other) {
    for (size_t i = 0; i < cell->cell->sees.count; i++)
        if (cell->cell->sees.items[i] == other->cell)
            return true;
    return other->is_wanted && other->cell->member != cell->cell->member &&
           cells_go_together(other->cell, cell->cell);
}

static bool hold_back_if_unusable(struct arena *a, const struct run *run, struct cell_run *cell) {
    for (const struct cell_run *other = run->cells; other < run->cells + run->count; other++) {
        if (!may_run_with(cell, other) ||
            (other->final && !wheel_is_held_back(run, other->final)) || !depends_on(a, cell, other))
            continue;
        cell->output = (struct task_result){
            TASK_OUTPUT, cell->cell->name, TASK_SKIPPED, cell->final,
            .reason = str_printf(a, "it needs %s, %s", other->cell->name,
                                 other->final ? "whose wheel is held back" : "which has no wheel")};
        return true;
    }
    return false;
}

/* A wheel that is held back may hold back an earlier one, so passes repeat until none does. */
void cells_hold_back(struct arena *a, struct run *run) {
    for (bool held_more = true; held_more;) {
        held_more = false;
        for (struct cell_run *cell = run->cells; cell < run->cells + run->count; cell++)
            if (cell->final && !wheel_is_held_back(run, cell->final))
                held_more |= hold_back_if_unusable(a, run, cell);
    }
}
