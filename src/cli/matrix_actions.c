/* The results of a matrix, for GitHub Actions. */
#include "cli/matrix_view.h"

#include "base/fs.h"
#include "base/path.h"
#include "cli/actions.h"

static const char *source_dir_of(const struct matrix_plan *plan, const char *cell) {
    for (size_t i = 0; i < plan->cells.count; i++)
        if (str_eq(plan->cells.items[i]->name, cell))
            return plan->cells.items[i]->member->project.dir;
    return plan->root->dir;
}

static void annotate_failure(struct arena *a, const struct matrix_plan *plan,
                             const struct task_result *task) {
    const char *log = task->log ? fs_try_read(a, task->log) : NULL;
    if (log)
        actions_annotate_output(task->name, source_dir_of(plan, task->name), log);
    actions_annotate_error(task->name, error_new(a, "%s", task->reason));
}

static const char *outcome_of(struct arena *a, const struct task_result *task) {
    if (task->reason)
        return task->reason;
    if (task->artifacts.count)
        return str_printf(a, "%zu artifact%s", task->artifacts.count,
                          str_plural(task->artifacts.count));
    return task->wheel ? path_base(task->wheel) : "";
}

void matrix_results_to_actions(struct arena *a, const struct matrix_plan *plan,
                               const struct matrix_results *results) {
    if (!actions_is_active())
        return;
    struct strlist cells = {0};
    STRLIST_ADD(a, &cells, "Step", "Cell", "Result", "Time", "Size", "Output");
    size_t columns = cells.count;
    for (size_t i = 0; i < results->count; i++) {
        const struct task_result *task = &results->items[i];
        STRLIST_ADD(a, &cells, task_kind_text(task), task->name, task_outcome_text(task),
                    task->seconds > 0 ? str_from_seconds(a, task->seconds) : "",
                    task->wheel ? str_from_size(a, task->size) : "", outcome_of(a, task));
        if (task->outcome == TASK_FAILED)
            annotate_failure(a, plan, task);
    }
    actions_summarize(str_printf(a, "Wheels for %s", plan->platform), columns, &cells);
}
