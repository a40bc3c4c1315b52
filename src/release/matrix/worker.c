#include "release/matrix/worker.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "base/variables.h"
#include "driver/build.h"
#include "driver/environment/environment.h"
#include "driver/watch.h"
#include "release/matrix/internal.h"
#include "release/test.h"
#include "toolchain/installer.h"

#include <string.h>

/* Then one `KEY VALUE` a line, as paths need not be UTF-8. */
#define HEADING "warpwheel cell 1\n"

const char *cell_result_path(struct arena *a, const char *cell_dir, bool of_test) {
    return path_join(a, cell_dir, of_test ? "test.result" : "build.result");
}

static void add_line(struct arena *a, struct strbuf *text, const char *key, const char *value) {
    if (value)
        strbuf_addf(a, text, "%s %.*s\n", key, (int)strcspn(value, "\n"), value);
}

struct error *cell_result_write(struct arena *a, const char *path,
                                const struct cell_result *result) {
    struct strbuf text = {0};
    strbuf_add(a, &text, HEADING);
    add_line(a, &text, "wheel", result->wheel);
    add_line(a, &text, "torch", result->torch);
    add_line(a, &text, "error", result->error ? str_without_secrets(a, result->error) : NULL);
    add_line(a, &text, "fresh", result->was_fresh ? "yes" : NULL);
    for (size_t i = 0; i < result->artifacts.count; i++)
        add_line(a, &text, "artifact", result->artifacts.items[i]);
    return fs_write(a, path, text.data, text.size);
}

static void take(const char *line, const char *key, const char **value) {
    if (str_starts(line, key))
        *value = line + strlen(key);
}

bool cell_result_read(struct arena *a, const char *path, struct cell_result *out) {
    const char *text = fs_try_read(a, path);
    *out = (struct cell_result){0};
    if (!text || !str_starts(text, HEADING))
        return false;
    struct strlist lines = str_split(a, text, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *artifact = NULL;
        take(lines.items[i], "wheel ", &out->wheel);
        take(lines.items[i], "torch ", &out->torch);
        take(lines.items[i], "error ", &out->error);
        take(lines.items[i], "artifact ", &artifact);
        out->was_fresh |= str_eq(lines.items[i], "fresh yes");
        if (artifact)
            strlist_add(a, &out->artifacts, artifact);
    }
    return true;
}

struct worker {
    const struct matrix_request *shared;
    const struct cell_order *order;
    const char *dir;
    struct matrix_plan plan;
    const struct planned_cell *cell;
    struct cell_values values;
    struct strlist links; /* URLs and absolute folders */
    struct build_request request;
    struct cell_result result;
    struct memo test; /* to be written once the test counts as passed */
};

static struct error *find_cell(struct arena *a, struct worker *worker) {
    const char *name = worker->shared->only.items[0];
    TRY(matrix_plan_make(a, worker->shared, &worker->plan));
    for (size_t i = 0; i < worker->plan.cells.count; i++)
        if (str_eq(worker->plan.cells.items[i]->name, name))
            worker->cell = worker->plan.cells.items[i];
    return worker->cell
               ? NULL
               : error_hint(a, error_new(a, "the matrix no longer has a cell `%s`", name),
                            "pyproject.toml changed during the run; run the command again");
}

/* A release must not depend on what the shell of the one who makes it has exported. */
static void drop_ambient_architectures(struct arena *a, const struct worker *worker) {
    if (!worker->cell->matrix.is_given || !worker->cell->settings.arch)
        return;
    for (const char **name = variable_names(a, VAR_ARCHS).items; *name; name++)
        if (os_env(*name)) {
            report_note("ignoring `%s`, as the project sets `arch`", *name);
            os_set_env(*name, NULL);
        }
}

static struct error *set_variables(struct arena *a, const struct worker *worker) {
    struct strlist variables = {0};
    drop_ambient_architectures(a, worker);
    if (worker->order->test_wheel && worker->cell->merged_with)
        os_set_env(SELECT_VARIABLE, NULL);
    os_set_env("WARPWHEEL_CELL", worker->cell->name);
    TRY(placeholders_expand_list(a, &worker->values.scope, &worker->cell->matrix.env, &variables));
    for (size_t i = 0; i < variables.count; i++) {
        const char *pair = variables.items[i];
        size_t size = strcspn(pair, "=");
        os_set_env(str_slice(a, pair, size), pair[size] ? pair + size + 1 : NULL);
    }
    return NULL;
}

static struct error *expand_links(struct arena *a, struct worker *worker) {
    const struct matrix_settings *matrix = &worker->cell->matrix;
    struct strlist *links = &worker->links;
    TRY(placeholders_expand_list(a, &worker->values.scope, &matrix->find_links, links));
    for (size_t i = 0; i < links->count; i++)
        if (!is_url(links->items[i]))
            links->items[i] =
                path_normalize(a, path_join(a, matrix->find_links_dir, links->items[i]));
    return NULL;
}

/* A folder need not exist for every cell, as when only the previous major's wheels are fetched. */
static void add_find_links(struct arena *a, struct worker *worker) {
    for (size_t i = 0; i < worker->links.count; i++) {
        const char *link = worker->links.items[i];
        if (is_url(link) || fs_exists(link))
            strlist_add(a, &worker->request.find_links, link);
        else
            report_note("`%s`, of `find-links`, does not exist", link);
    }
}

/* A workspace's own keys serve the members for which nothing else decides. */
static struct error *inherit_tools(struct arena *a, struct worker *worker) {
    const struct project *root = worker->plan.root, *own = &worker->cell->member->project;
    struct build_request settled = worker->request;
    TRY(request_settle(a, &settled, own->is_table, &(struct strlist){0}));
    if (!settled.manylinux && !own->settings.manylinux)
        worker->request.manylinux = root->settings.manylinux;
    const char *constraints = root->settings.build_constraints;
    if (!settled.build_constraints && !own->settings.build_constraints && constraints &&
        !str_eq(constraints, "none"))
        worker->request.build_constraints = path_join(a, root->dir, constraints);
    if (!settled.launcher && !own->settings.launcher)
        worker->request.launcher = project_launcher(a, root);
    if (!settled.remote && !own->settings.remote && !str_eq(own->dir, root->dir))
        worker->request.remote = root->settings.remote;
    if (!settled.remote_jobs && !own->settings.remote_jobs && root->settings.remote_jobs)
        TRY(setting_read_count(a, root->settings.remote_jobs, &worker->request.remote_jobs));
    worker->request.slurm = worker->plan.root_matrix->slurm;
    return NULL;
}

static struct error *prepare(struct arena *a, struct worker *worker) {
    TRY(find_cell(a, worker));
    cell_values_start(a, worker->plan.platform, worker->cell, &worker->values);
    worker->values.may_search = true;
    worker->values.target.offline = worker->shared->build.offline;
    TRY(set_variables(a, worker));
    return expand_links(a, worker);
}

/* An equal wheel keeps its time, so that what was made from it counts as fresh too. */
static struct error *keep_wheel(struct arena *a, struct worker *worker) {
    const char *made = worker->result.wheel, *dir = path_join(a, worker->dir, "final");
    const char *kept = worker->result.wheel = path_join(a, dir, path_base(made));
    if (files_are_equal(a, made, kept)) {
        worker->result.was_fresh = !worker->request.no_cache;
        return NULL;
    }
    TRY(fs_remove_tree(a, dir));
    TRY(fs_make_dirs(a, dir));
    return os_rename(a, made, kept);
}

static const char *incoming_dir(struct arena *a, const struct worker *worker) {
    return path_join(a, worker->dir, "incoming");
}

static struct error *build(struct arena *a, struct worker *worker) {
    struct build_result result = {0};
    worker->request.out_dir = incoming_dir(a, worker);
    TRY(fs_remove_tree(a, worker->request.out_dir));
    TRY(build_run(a, &worker->request, &result));
    worker->result.torch = result.torch;
    worker->result.wheel = result.path;
    return NULL;
}

static struct memo test_memo(struct arena *a, const struct worker *worker) {
    const struct build_request *request = &worker->request;
    const char *root = worker->plan.root->dir, *dir = worker->cell->member->project.dir;
    struct strlist words = {0};
    struct memo memo = memo_begin();
    memo.is_forced = request->no_cache;
    matrix_request_flags(a, worker->shared, &words);
    strlist_add(a, &words, request->out_dir);
    memo_note_words(a, &memo, "an option", &words);
    memo_watch(a, &memo, WATCH_IDENTITY, os_own_path(a));
    memo_note_environment(a, &memo);
    watch_contents(a, &memo, worker->order->test_wheel);
    watch_offered_wheels(a, &memo, request);
    install_note_inputs(a, &memo, &(struct install){0});
    watch_sources(a, &memo, root, &request->outputs);
    if (!path_below(dir, root))
        watch_sources(a, &memo, dir, &request->outputs);
    return memo;
}

static const char *test_memo_path(struct arena *a, const struct worker *worker) {
    return path_join(a, worker->dir, "test.memo");
}

static struct error *test(struct arena *a, struct worker *worker) {
    const struct member *member = worker->cell->member;
    worker->test = test_memo(a, worker);
    if (memo_is_fresh(a, &worker->test, test_memo_path(a, worker), "running the test")) {
        worker->result.was_fresh = true;
        worker->result.artifacts = str_split(a, worker->test.answer, "\n");
        report_status("Skipping", "a test that has passed, as nothing has changed");
        return NULL;
    }
    struct wheel_test trial = {
        .settings = &worker->cell->matrix.test,
        .project = &member->project,
        .root = worker->plan.is_workspace ? worker->plan.root : NULL,
        .wheel = worker->order->test_wheel,
        .request = &worker->request,
        .torch = worker->order->torch,
        .variant = worker->cell->merged_with ? cell_cuda_major(worker->cell) : 0,
        .select_by = worker->cell->matrix.merge.select_by,
        .facts = &worker->values.facts,
        .artifact_dir = str_printf(a, "%s/tests/%s", worker->request.out_dir, worker->cell->name),
    };
    TRY(request_settle(a, &worker->request, member->project.is_table, &(struct strlist){0}));
    return wheel_test_run(a, &trial, &worker->result.artifacts);
}

/* Leaves no result that a later run would trust, as this one may have to be repeated. */
static struct error *attempt(struct arena *a, struct worker *worker,
                             const struct before_state *state) {
    worker->result = (struct cell_result){0};
    TRY(cell_values_request(a, &worker->values, &worker->shared->build, &worker->request));
    TRY(inherit_tools(a, worker));
    add_find_links(a, worker);
    worker->request.written = &state->generated.names;
    return worker->order->test_wheel ? test(a, worker) : build(a, worker);
}

static struct error *attempt_undisturbed(struct arena *a, struct worker *worker,
                                         struct before_state *state) {
    TRY(before_begin(a, state, worker->order->skip_before));
    struct error *err = attempt(a, worker, state);
    if (!before_was_overwritten(a, state))
        return err;
    TRY(before_begin_alone(a, state));
    return attempt(a, worker, state);
}

static void remember_test(struct arena *a, struct worker *worker) {
    worker->test.answer = strlist_join(a, &worker->result.artifacts, "\n");
    memo_watch_all(a, &worker->test, WATCH_TYPE, worker->result.artifacts.items);
    memo_write(a, &worker->test, test_memo_path(a, worker));
}

static struct error *keep_result(struct arena *a, struct worker *worker) {
    if (worker->order->test_wheel) {
        remember_test(a, worker);
        return NULL;
    }
    TRY(keep_wheel(a, worker));
    return fs_remove_tree(a, incoming_dir(a, worker));
}

static struct error *work(struct arena *a, struct worker *worker) {
    TRY(prepare(a, worker));
    struct before_state state = {&worker->plan, worker->cell, &worker->shared->build,
                                 &worker->values.scope};
    for (size_t i = 0; i < worker->links.count; i++)
        if (!is_url(worker->links.items[i]))
            strlist_add(a, &state.link_dirs, worker->links.items[i]);
    struct error *err = attempt_undisturbed(a, worker, &state);
    before_end(&state);
    return err ? err : keep_result(a, worker);
}

struct error *cell_work(struct arena *a, const struct matrix_request *request,
                        const struct cell_order *order) {
    struct worker worker = {request, order,
                            path_join(a, request->build.build_dir, request->only.items[0])};
    struct error *err = work(a, &worker);
    if (err)
        worker.result = (struct cell_result){.error = error_text(a, err)};
    struct error *unsaid = cell_result_write(
        a, cell_result_path(a, worker.dir, order->test_wheel != NULL), &worker.result);
    return err ? err : unsaid;
}
