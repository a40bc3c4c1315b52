/* The driver that builds a project from its own table. */
#include "driver/driver.h"

#include "base/fs.h"
#include "base/path.h"
#include "compile/cc.h"
#include "driver/cmake/steps.h"
#include "driver/table/module.h"
#include "driver/table/table.h"
#include "format/facts.h"
#include "toolchain/nvidia.h"
#include "wheel/loader.h"

#include <string.h>

/* A compiler drops the rest of a define at a line break, without a word. */
static struct error *refuse_line_breaks(struct arena *a, const struct action *action) {
    for (size_t i = 0; i < action->argv.count; i++)
        if (strpbrk(action->argv.items[i], "\r\n"))
            return error_hint(a,
                              error_usage(a,
                                          "a flag, define or path for `%s` has a line break in it",
                                          action->subject),
                              "take the break out, as a compiler would drop what follows it");
    return NULL;
}

static struct error *add_stale_compiles(struct arena *a, const struct cell *cell,
                                        const struct modules *modules, struct actions *actions) {
    struct cc_commands commands = {0};
    VEC(struct unit *) units = {0};
    for (size_t i = 0; i < modules->count; i++)
        for (size_t j = 0; j < modules->items[i].units.count; j++) {
            struct unit *unit = *VEC_ADD(a, &units) = &modules->items[i].units.items[j];
            TRY(refuse_line_breaks(a, &unit->compile));
            *VEC_ADD(a, &commands) = (struct cc_command){
                unit->compile.argv, path_join(a, cell->dir, unit->compile.output)};
        }
    TRY(cc_judge(a, &cell->session, cell->project->dir, &commands));
    for (size_t i = 0; i < units.count; i++)
        if (!commands.items[i].is_fresh)
            actions_add_compile(actions, &units.items[i]->compile, units.items[i]->source);
    return NULL;
}

static struct error *prepare_link(struct arena *a, const struct cell *cell, void *module,
                                  const struct action *action, struct link *link) {
    return os_is_windows() ? windows_prepare_link(a, cell, module, action, link)
                           : module_prepare_link(a, cell, action, link);
}

static struct error *build_modules(struct arena *a, struct cell *cell, struct modules *modules) {
    if (!modules->count)
        return NULL;
    struct actions *actions = actions_begin(a, cell, cell->project->dir, &cell->env);
    TRY(add_stale_compiles(a, cell, modules, actions));
    for (size_t i = 0; i < modules->count; i++)
        for (size_t j = 0; j < modules->items[i].links.count; j++)
            actions_add_link(actions, &modules->items[i].links.items[j], prepare_link,
                             &modules->items[i]);
    return actions_run(actions);
}

static void add_files(struct arena *a, struct built_files *all, const struct built_files *more) {
    for (size_t i = 0; i < more->count; i++)
        *VEC_ADD(a, all) = more->items[i];
}

static void note_headers_of(struct arena *a, struct cell *cell, const struct strlist *uses) {
    struct usage usage = {0};
    /* A failure comes up again when the extension or step is planned, and is reported there. */
    if (succeeded(usage_resolve(&cell->target, uses, &usage)))
        strlist_extend(a, &cell->header_dirs, &usage.include_dirs);
}

static void note_header_dirs(struct arena *a, struct cell *cell) {
    const struct settings *settings = &cell->settings;
    for (size_t i = 0; i < settings->steps.count; i++)
        note_headers_of(a, cell, &settings->steps.items[i].uses);
    for (size_t i = 0; i < settings->extensions.count; i++) {
        note_headers_of(a, cell, &settings->extensions.items[i].uses);
        strlist_extend(a, &cell->header_dirs, &settings->extensions.items[i].include_dirs);
        for (size_t j = 0; j < settings->extensions.items[i].files.count; j++)
            strlist_extend(a, &cell->header_dirs,
                           &settings->extensions.items[i].files.items[j].include_dirs);
    }
}

static struct error *run_steps(struct arena *a, struct cell *cell, struct built_files *staged) {
    struct strlist names = {0};
    struct memo before = package_survey(a, cell);
    struct error *failure = steps_run(a, cell, &names);
    TRY(package_note_generated(a, cell, &before));
    /* An editor is needed most when a source does not compile. */
    if (failure && !cell->settings.extensions.count)
        TRY(database_write(a, cell, &(struct modules){0}));
    TRY(failure);
    for (size_t i = 0; i < names.count; i++)
        *VEC_ADD(a, staged) =
            (struct built_file){path_join(a, cell_stage(a, cell), names.items[i]), names.items[i]};
    return NULL;
}

static struct error *make_product(struct arena *a, struct cell *cell,
                                  struct table_product *product) {
    TRY(generators_run(a, cell));
    TRY(run_steps(a, cell, &product->staged));
    add_files(a, &product->files, &product->staged);
    TRY(modules_plan(a, cell, &product->modules));
    TRY(database_write(a, cell, &product->modules));
    TRY(cython_run(a, cell, &product->modules));
    TRY(build_modules(a, cell, &product->modules));
    for (size_t i = 0; i < product->modules.count; i++) {
        TRY(audit_module(a, cell, &product->modules.items[i]));
        add_files(a, &product->files, &product->modules.items[i].files);
    }
    TRY(audit_product(a, cell, &product->modules, &product->files));
    return stubs_make(a, cell, product);
}

/* The loader, a relative search path or another package leads to the libraries in these. */
static bool is_reachable(struct arena *a, const struct cell *cell, const char *dir) {
    if (str_starts(dir, "/usr/lib") || str_starts(dir, "/lib") ||
        path_below(dir, cell_stage(a, cell)))
        return true;
    if (cell->target.torch && str_eq(dir, cell->target.torch->library_dir))
        return true;
    const struct strlist *sites = &cell->target.python->site_dirs;
    for (size_t i = 0; i < sites->count; i++)
        if (str_ends(sites->items[i], "-packages") && path_below(dir, sites->items[i]))
            return true;
    return false;
}

static bool is_out_of_reach(struct arena *a, const struct cell *cell, const char *soname) {
    for (size_t i = 0; !nvidia_by_soname(soname) && i < cell->library_dirs.count; i++)
        if (fs_is_file(path_join(a, cell->library_dirs.items[i], soname)))
            return !is_reachable(a, cell, cell->library_dirs.items[i]);
    return false;
}

static struct error *find_if_repair_is_needed(struct arena *a, const struct cell *cell,
                                              const struct built_files *files, bool *needed) {
    struct loader loader = loader_new(a, cell->target.python, cell->project->metadata.dependencies);
    for (size_t i = 0; !*needed && i < files->count; i++) {
        const struct built_file *file = &files->items[i];
        struct binary_facts facts;
        TRY(binary_read_file(a, file->path, BINARY_WITHOUT_GPU_CODE, &facts));
        for (size_t j = 0; j < facts.needed.count; j++)
            *needed |= is_out_of_reach(a, cell, facts.needed.items[j]) ||
                       loader_misses_required(&loader, &facts, file->target, facts.needed.items[j]);
    }
    return NULL;
}

/* It comes before the files are placed, so that a module that loads is not lost to one that fails.
 */
static struct error *check_product(struct arena *a, const struct cell *cell,
                                   const struct built_files *files,
                                   const struct check_build *build) {
    struct built_tree tree = {cell->project, &cell->settings};
    for (size_t i = 0; i < files->count; i++) {
        strlist_add(a, &tree.paths, files->items[i].path);
        strlist_add(a, &tree.names, files->items[i].target);
    }
    return check_built_tree(
        a, &tree, &(struct check_options){.repair = &cell->settings.repair, .build = build});
}

static struct error *table_build(struct arena *a, struct cell *cell, struct built_wheel *result) {
    struct table_product product = {0};
    TRY(table_configure_with_version(a, cell));
    note_header_dirs(a, cell);
    TRY(cell_start(a, cell));
    TRY(make_product(a, cell, &product));
    result->build = (struct check_build){cell->target.python, cell->library_dirs, cell->dir};
    /* A release is checked as a whole, once it is repaired. */
    if (cell->request->goal != GOAL_RELEASE)
        TRY(check_product(a, cell, &product.files, &result->build));
    /* Even torch's DLLs are found only through what repair writes. */
    result->needs_repair = os_is_windows() && cell->request->goal == GOAL_WHEEL;
    if (cell->request->goal == GOAL_WHEEL)
        TRY(find_if_repair_is_needed(a, cell, &product.files, &result->needs_repair));
    if (!cell_is_local(cell))
        return package_wheel(a, cell, &product, NULL, &result->path);
    struct strlist import_dirs = {0};
    TRY(package_in_place(a, cell, &product.files, &import_dirs, &result->placed));
    if (cell->request->goal == GOAL_EDITABLE)
        return package_wheel(a, cell, &product, &import_dirs, &result->path);
    return NULL;
}

static bool claims(const struct project *project) {
    return project->is_table;
}

static struct error *wants(struct arena *a, struct cell *cell, struct strlist *missing,
                           bool *needs_torch) {
    (void)needs_torch;
    return table_missing_packages(a, cell, missing);
}

const struct driver table_driver = {.claims = claims, .wants = wants, .build = table_build};
