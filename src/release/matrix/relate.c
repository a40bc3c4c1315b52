/* How cells bear on each other: who shares, merges, sees, or would overwrite whose wheel. */
#include "release/matrix/planning.h"

unsigned cell_cuda_major(const struct planned_cell *cell) {
    struct release version = {0};
    return cell->cuda && release_parse(cell->cuda_version, &version) ? version.major : 0;
}

static void find_leader(const struct matrix_plan *plan, struct planned_cell *cell) {
    for (size_t i = 0; i < cell->index; i++)
        if (cell_leads_better(plan->cells.items[i], cell->leader, cell))
            cell->leader = plan->cells.items[i];
}

static struct error *find_merge(struct arena *a, const struct matrix_plan *plan,
                                struct planned_cell *cell) {
    for (size_t i = 0; cell->cuda && i < cell->index; i++) {
        struct planned_cell *other = plan->cells.items[i];
        if (other->member != cell->member || !other->cuda || !str_eq(other->python, cell->python) ||
            !str_eq(other->torch, cell->torch))
            continue;
        if (cell_cuda_major(other) == cell_cuda_major(cell))
            return error_hint(a,
                              error_usage(a, "`%s` and `%s` cannot be merged: both are for CUDA %u",
                                          other->name, cell->name, cell_cuda_major(cell)),
                              "a merged wheel has one build for each major, so drop one of them");
        if (!cell->merged_with)
            cell->merged_with = other->merged_with = other;
    }
    return NULL;
}

static bool conflict(const char *left, const char *right) {
    return left && right && !str_eq(left, right);
}

static const char *backend_of(const struct planned_cell *cell) {
    return cell->cuda ? "cuda" : cell->backend;
}

/* How well the wheel of `offered` suits `cell`; 0 if it does not. */
static unsigned suitability(const struct planned_cell *offered, const struct planned_cell *cell) {
    if (conflict(offered->torch, cell->torch) || conflict(backend_of(offered), backend_of(cell)) ||
        (offered->cuda && cell->cuda && cell_cuda_major(offered) != cell_cuda_major(cell)) ||
        (offered->reach == REACH_ONE_PYTHON && conflict(offered->python_tag, cell->python_tag)))
        return 0;
    return 1 + 4 * str_eq(offered->python, cell->python) + 2 * cells_share_gpu(offered, cell) +
           str_eq(backend_of(offered), "cuda");
}

bool cells_go_together(const struct planned_cell *offered, const struct planned_cell *cell) {
    return suitability(offered, cell) && !conflict(offered->python_tag, cell->python_tag);
}

static const struct planned_cell *best_of(const struct matrix_plan *plan,
                                          const struct member *member,
                                          const struct planned_cell *cell) {
    const struct planned_cell *best = NULL;
    unsigned best_score = 1;
    for (size_t i = 0; i < cell->index; i++) {
        const struct planned_cell *offered = plan->cells.items[i];
        if (offered->member == member && suitability(offered, cell) >= best_score) {
            best = offered;
            best_score = suitability(offered, cell);
        }
    }
    return best;
}

/* The nearest member comes first. A cell with no GPU axis takes on those of the first cell that it
 * sees, so that all the wheels which it gets go together. */
static void find_seen(struct arena *a, struct matrix_plan *plan, struct planned_cell *cell) {
    struct planned_cell wish = *cell;
    size_t position = 0;
    while (plan->members.items[position] != cell->member)
        position++;
    while (position-- > 0) {
        const struct member *earlier = plan->members.items[position];
        const struct planned_cell *best = best_of(plan, earlier, &wish);
        if (!best && strlist_has(&cell->member->requires, earlier->name))
            strlist_addf(a, &plan->notes,
                         "no cell of `%s` suits %s, which gets it from `find-links` or an index",
                         earlier->name, cell->name);
        if (!best)
            continue;
        *VEC_ADD(a, &cell->sees) = best;
        if (*gpu_axes_name(a, &wish))
            continue;
        wish.torch = best->torch;
        wish.cuda = best->cuda;
        wish.cuda_version = best->cuda_version;
        wish.backend = best->backend;
    }
}

/* A cell with no GPU axis joins a group that builds what it sees, rather than build that again. */
static const struct planned_cell *group_founder(struct arena *a, const struct matrix_plan *plan,
                                                const struct planned_cell *cell) {
    if (*gpu_axes_name(a, cell))
        return cell;
    for (size_t i = 0; i < cell->sees.count; i++)
        if (*gpu_axes_name(a, cell->sees.items[i]))
            return cell->sees.items[i];
    for (size_t i = 0; i < plan->cells.count; i++)
        if (*gpu_axes_name(a, plan->cells.items[i]))
            return plan->cells.items[i];
    return cell;
}

static void join_group(struct arena *a, struct matrix_plan *plan, struct planned_cell *cell) {
    const struct planned_cell *founder = group_founder(a, plan, cell);
    size_t index = 0;
    cell->group = *gpu_axes_name(a, founder) ? gpu_axes_name(a, founder) : "default";
    while (index < plan->groups.count && !str_eq(plan->groups.items[index].name, cell->group))
        index++;
    if (index == plan->groups.count)
        *VEC_ADD(a, &plan->groups) = (struct cell_group){cell->group, founder->torch,
                                                         founder->cuda_version, founder->backend};
    struct cell_group *group = &plan->groups.items[index];
    *VEC_ADD(a, &group->cells) = cell;
}

/* The line that gives two cells different local versions. */
static const char *telling_line(struct arena *a, const struct planned_cell *left,
                                const struct planned_cell *right) {
    const char *torch = left->torch || !str_eq(left->python, right->python)
                            ? "torch{torch.major}.{torch.minor}"
                            : "";
    const char *other = right->cuda ? left->backend : right->backend;
    bool is_merged = left->merged_with || right->merged_with;
    if ((left->cuda || right->cuda) && !is_merged)
        return str_printf(a, "local-version = \"cu{cuda.major}{cuda.minor}%s\"", torch);
    if (conflict(backend_of(left), backend_of(right)))
        return str_printf(a, "when.%s.local-version = \"%s%s\"", other,
                          str_eq(other, "none") ? "cpu" : other, torch);
    return str_printf(a, "local-version = \"%s\"", torch);
}

struct error *cells_clash(struct arena *a, const struct planned_cell *first,
                          const struct planned_cell *second, const char *file_name) {
    struct strbuf hint = {0};
    strbuf_addf(a, &hint, "add this to `[tool.warpwheel]` in `%s/pyproject.toml`:\n  %s",
                first->member->project.dir, telling_line(a, first, second));
    if (!first->merged_with && first->cuda && second->cuda &&
        cell_cuda_major(first) != cell_cuda_major(second))
        strbuf_add(a, &hint, "\nor make one wheel of them with `--merge`");
    return error_hint(a,
                      error_usage(a, "`%s` and `%s` would write wheels of the same name%s",
                                  first->name, second->name,
                                  file_name ? str_printf(a, ", `%s`", file_name) : ""),
                      "%s", strbuf_text(&hint));
}

static const char *final_local(const struct planned_cell *cell) {
    return cell->merged_with ? cell->merged_local_version : cell->local_version;
}

/* Where a backend works out the version, or only a given interpreter knows its torch, the names
 * are compared once the wheels are there. */
static bool will_clash(const struct planned_cell *first, const struct planned_cell *second) {
    const struct member *member = first->member;
    if (member != second->member || !member->project.metadata.version ||
        first->reach >= REACH_PERHAPS_PURE || !str_eq(final_local(first), final_local(second)))
        return false;
    if (first->merged_with && first->merged_with == second->merged_with)
        return false;
    bool is_forecast_whole =
        (first->torch && second->torch) || str_eq(first->python, second->python);
    return str_eq(first->python_tag, second->python_tag) && is_forecast_whole;
}

struct error *cells_relate(struct arena *a, const struct matrix_request *request,
                           struct matrix_plan *plan) {
    for (size_t i = 0; i < plan->cells.count; i++) {
        struct planned_cell *cell = plan->cells.items[i];
        find_leader(plan, cell);
        find_seen(a, plan, cell);
        join_group(a, plan, cell);
        if (request->merge || cell->member->matrix.merge.is_on)
            TRY(find_merge(a, plan, cell));
    }
    for (size_t i = 0; i < plan->cells.count; i++)
        for (size_t j = 0; j < i; j++)
            if (will_clash(plan->cells.items[j], plan->cells.items[i]))
                return cells_clash(a, plan->cells.items[j], plan->cells.items[i], NULL);
    return NULL;
}
