/* `--only` and `--group`. */
#include "release/matrix/plan.h"

#include "base/path.h"

static struct error *with_choices(struct arena *a, struct error *err, const char *word,
                                  const char *what, const struct strlist *names) {
    enum { MOST_LISTED = 12 };
    const char *nearest = str_nearest(word, names);
    if (names->count <= MOST_LISTED)
        return error_hint(a, err, "the %s are `%s`", what, strlist_join(a, names, "`, `"));
    return nearest ? error_hint(a, err, "did you mean `%s`?", nearest)
                   : error_hint(a, err, "`warpwheel plan` lists the %s", what);
}

static struct error *choose_cells(struct arena *a, const struct matrix_plan *plan,
                                  const char *pattern, bool *chosen) {
    struct strlist names = {0};
    bool is_found = false;
    for (size_t i = 0; i < plan->cells.count; i++) {
        const struct planned_cell *cell = plan->cells.items[i];
        strlist_add(a, &names, cell->name);
        if (path_matches(pattern, cell->name) || str_eq(pattern, cell->member->name))
            is_found = chosen[i] = true;
    }
    if (is_found)
        return NULL;
    for (size_t i = 0; i < plan->omitted.count; i++)
        if (path_matches(pattern, plan->omitted.items[i].name))
            return error_usage(a, "`%s` is left out: %s", plan->omitted.items[i].name,
                               plan->omitted.items[i].reason);
    return with_choices(a, error_usage(a, "there is no cell `%s`", pattern), pattern, "cells",
                        &names);
}

static struct error *choose_group(struct arena *a, const struct matrix_plan *plan, const char *name,
                                  bool *chosen) {
    struct strlist names = {0};
    for (size_t i = 0; i < plan->cells.count; i++) {
        strlist_add_unique(a, &names, plan->cells.items[i]->group);
        chosen[i] |= str_eq(plan->cells.items[i]->group, name);
    }
    if (strlist_has(&names, name))
        return NULL;
    return with_choices(a, error_usage(a, "there is no group `%s`", name), name, "groups", &names);
}

static struct error *no_cell_error(struct arena *a, const struct matrix_plan *plan) {
    struct strbuf reasons = {0};
    for (size_t i = 0; i < plan->omitted.count; i++)
        strbuf_addf(a, &reasons, "\n  %s: %s", plan->omitted.items[i].name,
                    plan->omitted.items[i].reason);
    return error_usage(a, "every cell is left out on %s:%s", plan->platform, strbuf_text(&reasons));
}

struct error *matrix_select(struct arena *a, const struct matrix_request *request,
                            const struct matrix_plan *plan, bool *chosen) {
    struct strlist only = str_split(a, strlist_join(a, &request->only, ","), ",");
    struct strlist groups = str_split(a, strlist_join(a, &request->groups, ","), ",");
    if (!plan->cells.count)
        return no_cell_error(a, plan);
    if ((request->only.count && !only.count) || (request->groups.count && !groups.count))
        return error_usage(a, "`--only` and `--group` need a name");
    for (size_t i = 0; i < plan->cells.count; i++)
        chosen[i] = !only.count && !groups.count;
    for (size_t i = 0; i < only.count; i++)
        TRY(choose_cells(a, plan, only.items[i], chosen));
    for (size_t i = 0; i < groups.count; i++)
        TRY(choose_group(a, plan, groups.items[i], chosen));
    return NULL;
}
