/* Which cells run in a container, and what each needs there. */
#include "release/matrix/running.h"

#include "base/fs.h"
#include "base/path.h"
#include "release/matrix/planning.h"

#include <string.h>

#define NO_CONTAINER_VARIABLE "WARPWHEEL_NO_CONTAINER"

struct error *cell_container_settings(struct arena *a, const struct matrix_plan *plan,
                                      const struct planned_cell *cell,
                                      struct container_settings *out) {
    TRY(container_settings_read(a, cell->member->matrix.container, plan->platform,
                                cell_cuda_major(cell), out));
    if (!out->image)
        return NULL;
    return toml_locate(a, out->image_place,
                       planned_cell_expand(a, plan, cell, out->image, &out->image));
}

/* The cell's process plans the whole workspace again, so it needs what any member reads. */
static void add_members(struct arena *a, const struct matrix_plan *plan,
                        struct container_job *job) {
    for (size_t i = 0; i < plan->members.count; i++) {
        const struct project *project = &plan->members.items[i]->project;
        const struct settings *settings = &project->settings;
        strlist_add(a, &job->dirs, project->dir);
        for (size_t j = 0; j < settings->options.count; j++)
            if (settings->options.items[j].env)
                strlist_add(a, &job->variables, settings->options.items[j].env);
        if (!settings->env_prefix)
            continue;
        strlist_addf(a, &job->variables, "%s_AUTO", settings->env_prefix);
        for (const char *const *name = backend_names; *name; name++)
            strlist_addf(a, &job->variables, "%s_%s", settings->env_prefix, str_upper(a, *name));
    }
}

/* Planning also opens each toolkit and interpreter that is named by a path. */
static struct error *add_toolkits(struct arena *a, const struct matrix_plan *plan,
                                  struct container_job *job) {
    for (size_t i = 0; i < plan->cells.count; i++) {
        const struct planned_cell *cell = plan->cells.items[i];
        if (cell->python && strchr(cell->python, '/'))
            return error_hint(a, error_usage(a, "`%s` cannot be used in a container", cell->python),
                              "give a version, such as `3.12`, which is found or fetched there");
        if (cell->cuda && strchr(cell->cuda, '/') && fs_is_dir(cell->cuda))
            strlist_add_unique(a, &job->dirs, cell->cuda);
    }
    return NULL;
}

static struct error *add_offered_wheels(struct arena *a, const struct run *run,
                                        const struct planned_cell *cell, struct strlist *dirs) {
    const struct matrix_settings *matrix = &cell->member->matrix;
    for (size_t i = 0; i < matrix->find_links.count; i++) {
        const char *link = NULL;
        TRY(planned_cell_expand(a, run->plan, cell, matrix->find_links.items[i], &link));
        const char *dir = link ? path_join(a, matrix->find_links_dir, link) : NULL;
        if (dir && fs_is_dir(dir))
            strlist_add(a, dirs, dir);
    }
    if (run->request->cells_from)
        strlist_add(a, dirs, run->request->cells_from);
    return NULL;
}

/* Each engine is asked once. */
static struct error *find_engine(struct arena *a, const struct run *run,
                                 struct container_job *job) {
    for (size_t i = 0; i < run->count; i++) {
        const struct container_job *other = run->cells[i].container;
        if (other && str_eq(other->settings.engine, job->settings.engine)) {
            job->engine = other->engine;
            return NULL;
        }
    }
    return engine_find(a, job->settings.engine, &job->engine);
}

static struct error *prepare_cell(struct arena *a, const struct run *run, struct cell_run *cell) {
    struct container_job *job = ARENA_NEW(a, struct container_job);
    TRY(cell_container_settings(a, run->plan, cell->cell, &job->settings));
    if (!job->settings.image)
        return NULL;
    job->project_dir = run->plan->root->dir;
    job->work_dir = path_join(a, run->dir, "container");
    job->jobs = run->limits.jobs;
    job->memory = run->limits.memory;
    TRY(fs_make_dirs(a, run->out_dir));
    STRLIST_ADD(a, &job->dirs, run->dir, run->out_dir);
    add_members(a, run->plan, job);
    TRY(add_toolkits(a, run->plan, job));
    TRY(add_offered_wheels(a, run, cell->cell, &job->dirs));
    TRY(container_prepare(a, job));
    TRY(find_engine(a, run, job));
    cell->container = job;
    return NULL;
}

static bool has_a_process(const struct run *run, const struct cell_run *cell) {
    if (!run->request->cells_from)
        return cell->is_wanted;
    return cell->is_chosen && cell->cell->member->matrix.test.present;
}

struct error *cells_prepare_containers(struct arena *a, struct run *run) {
    const char *choice = os_env(NO_CONTAINER_VARIABLE);
    bool is_off = false;
    if (choice && !str_to_bool(choice, &is_off))
        return error_usage(a, "`" NO_CONTAINER_VARIABLE "` is `%s`, but it must be `1` or `0`",
                           choice);
    if (is_off || !run->is_for_here)
        return NULL;
    for (size_t i = 0; i < run->count; i++)
        if (has_a_process(run, &run->cells[i]))
            TRY(prepare_cell(a, run, &run->cells[i]));
    return NULL;
}
