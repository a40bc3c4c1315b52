#include "cli/matrix_view.h"

#include <string.h>

#define FORMAT_VERSION 1

/* JSON cannot hold a path that is not UTF-8. */
static json_t *text_or_null(struct arena *a, const char *text) {
    if (!text)
        return json_null();
    return json_string(str_is_utf8(text, strlen(text)) ? text : str_printable(a, text));
}

json_t *matrix_json_list(struct arena *a, const struct strlist *texts) {
    json_t *list = json_array();
    for (size_t i = 0; i < texts->count; i++)
        json_array_append_new(list, text_or_null(a, texts->items[i]));
    return list;
}

static json_t *cell_json(struct arena *a, const struct matrix_plan *plan,
                         const struct planned_cell *cell) {
    json_t *sees = json_array();
    for (size_t i = 0; i < cell->sees.count; i++)
        json_array_append_new(sees, json_string(cell->sees.items[i]->name));
    return json_pack("{ss ss ss ss so so ss? ss? so ss? ss? so}", "name", cell->name, "platform",
                     plan->platform, "member", cell->member->name, "group", cell->group, "python",
                     text_or_null(a, cell->python), "cuda", text_or_null(a, cell->cuda), "torch",
                     cell->torch, "backend", cell->cuda ? "cuda" : cell->backend, "local_version",
                     text_or_null(a, cell->local_version), "leader",
                     cell->leader ? cell->leader->name : NULL, "merged_into",
                     cell->merged_with ? merged_name(a, cell->merged_with) : NULL, "sees", sees);
}

static json_t *group_json(struct arena *a, const struct matrix_plan *plan,
                          const struct cell_group *group) {
    struct strlist names = {0};
    for (size_t i = 0; i < group->cells.count; i++)
        strlist_add(a, &names, group->cells.items[i]->name);
    return json_pack("{ss ss ss? ss? ss? so}", "name", group->name, "platform", plan->platform,
                     "cuda", group->cuda_version, "torch", group->torch, "backend",
                     group->cuda_version ? "cuda" : group->backend, "cells",
                     matrix_json_list(a, &names));
}

json_t *matrix_plans_json(struct arena *a, const struct matrix_request *request,
                          const struct matrix_plans *plans) {
    json_t *cells = json_array(), *groups = json_array(), *omitted = json_array();
    struct strlist platforms = {0}, members = {0}, flags = {0}, notes = {0};
    matrix_request_flags(a, request, &flags);
    for (const struct matrix_plan *plan = plans->items; plan < plans->items + plans->count;
         plan++) {
        strlist_add(a, &platforms, plan->platform);
        for (size_t i = 0; i < plan->members.count; i++)
            strlist_add_unique(a, &members, plan->members.items[i]->name);
        for (size_t i = 0; i < plan->notes.count; i++)
            strlist_add_unique(a, &notes, plan->notes.items[i]);
        for (size_t i = 0; i < plan->cells.count; i++)
            json_array_append_new(cells, cell_json(a, plan, plan->cells.items[i]));
        for (size_t i = 0; i < plan->groups.count; i++)
            json_array_append_new(groups, group_json(a, plan, &plan->groups.items[i]));
        for (size_t i = 0; i < plan->omitted.count; i++)
            json_array_append_new(omitted,
                                  json_pack("{ss ss so}", "name", plan->omitted.items[i].name,
                                            "platform", plan->platform, "reason",
                                            text_or_null(a, plan->omitted.items[i].reason)));
    }
    return json_pack("{si so so so so so so so}", "version", FORMAT_VERSION, "platforms",
                     matrix_json_list(a, &platforms), "members", matrix_json_list(a, &members),
                     "flags", matrix_json_list(a, &flags), "groups", groups, "cells", cells,
                     "omitted", omitted, "notes", matrix_json_list(a, &notes));
}

json_t *matrix_results_json(struct arena *a, const struct matrix_results *results) {
    json_t *steps = json_array();
    for (const struct task_result *task = results->items; task < results->items + results->count;
         task++)
        json_array_append_new(
            steps, json_pack("{ss ss ss so sI sf so so so}", "step", task_kind_text(task), "cell",
                             task->name, "result", task_outcome_text(task), "wheel",
                             text_or_null(a, task->wheel), "size", (json_int_t)task->size,
                             "seconds", task->seconds, "log", text_or_null(a, task->log), "reason",
                             text_or_null(a, task->reason), "artifacts",
                             matrix_json_list(a, &task->artifacts)));
    return json_pack("{si so so}", "version", FORMAT_VERSION, "wheels",
                     matrix_json_list(a, &results->wheels), "steps", steps);
}
