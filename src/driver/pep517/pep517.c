/* The driver for a project that has a PEP 517 backend of its own. */
#include "driver/driver.h"

#include "base/fs.h"
#include "base/hash.h"
#include "base/os/sync.h"
#include "base/path.h"
#include "base/report.h"
#include "driver/coverage.h"
#include "driver/pep517/job.h"
#include "driver/pep517/unwrapped.h"
#include "driver/table/table.h"
#include "driver/wrappers/wrap.h"
#include "toolchain/search.h"
#include "toolchain/target.h"
#include "toolchain/usage.h"
#include "wheel/inspect/inspect.h"

#include <string.h>

/* What `[tool.warpwheel]` means to a project whose own backend chooses its files and flags. */

static const char *const table_keys[] = {"packages",      "include",    "exclude", "sdist-include",
                                         "sdist-exclude", "build-type", "version", "extension",
                                         "cmake",         "generate",   NULL};

static struct error *refuse(struct arena *a, const struct project *project, struct toml_place place,
                            const char *what) {
    return error_hint(
        a,
        toml_error(a, place, "`%s` has no effect on a project that `%s` builds", what,
                   project->build_system.backend),
        "move it to that backend's own settings, or set `build-backend = \"warpwheel\"`");
}

/* `table` holds the keys of `[tool.warpwheel]`, or with `is_defaults` those of its `defaults`. */
static struct error *check_keys(struct arena *a, const struct project *project,
                                const struct toml_value *table, bool is_defaults) {
    for (size_t i = 0; table && i < table->table.count; i++) {
        const char *key = table->table.items[i].key;
        const struct toml_value *value = table->table.items[i].value;
        if (str_eq(key, "when")) {
            for (size_t k = 0; k < value->table.count; k++)
                TRY(check_keys(a, project, value->table.items[k].value, is_defaults));
        } else if (is_defaults ? !str_eq(key, "uses") : str_in(key, table_keys)) {
            return refuse(a, project, value->key_place,
                          is_defaults ? str_printf(a, "defaults.%s", key) : key);
        } else if (str_in(key, (const char *const[]){"defaults", "top", NULL})) {
            TRY(check_keys(a, project, value, str_eq(key, "defaults")));
        }
    }
    return NULL;
}

/* Without facts, it gives the entries under every condition. */
static struct error *read_uses(struct arena *a, const struct settings *settings,
                               const struct facts *facts, struct strlist *uses) {
    struct scope scope = {facts, &settings->options, settings->project_dir};
    struct extension defaults = {0};
    const struct toml_value *const tables[] = {settings->table, settings->overrides};
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        TRY(extension_apply(a, &scope, "tool.warpwheel.defaults", toml_get(tables[i], "defaults"),
                            NULL, &defaults));
    *uses = defaults.uses;
    return NULL;
}

/* Refuses the keys and settings that only warpwheel's own backend can obey. */
static struct error *pep517_check_settings(struct arena *a, const struct project *project) {
    const struct settings *settings = &project->settings;
    struct strlist uses = {0};
    TRY(check_keys(a, project, settings->table, false));
    TRY(check_keys(a, project, settings->overrides, false));
    TRY(read_uses(a, settings, NULL, &uses));
    /* These two give only flags and link inputs, which the backend chooses itself. */
    for (const char *const *kind = (const char *const[]){"openmp", "step", NULL}; *kind; kind++)
        if (uses_has_kind(a, &uses, *kind))
            return refuse(a, project, (struct toml_place){0},
                          str_printf(a, "uses = \"%s\"", *kind));
    return NULL;
}

/* `defaults.uses`, as it would be with the listed vendors on. No SDK is looked for. */
static struct error *pep517_likely_uses(struct arena *a, const struct cell *cell,
                                        struct strlist *uses) {
    struct facts supposed = {.vendors = vendors_among(a, &cell->vendors)};
    return read_uses(a, &cell->project->settings, &supposed, uses);
}

static void put_first(struct arena *a, const char *variable, const struct strlist *dirs) {
    struct strlist all = {0}, present = path_list_split(a, os_env(variable));
    if (!dirs->count)
        return;
    strlist_extend(a, &all, dirs);
    strlist_extend_unique(a, &all, &present);
    os_set_env(variable, path_list_join(a, &all));
}

/* Compilers and CMake read these variables, whichever backend runs them. */
static void export_usage(struct arena *a, const struct usage *usage) {
    if (os_is_windows()) {
        put_first(a, "INCLUDE", &usage->include_dirs);
        put_first(a, "LIB", &usage->library_dirs);
    } else {
        put_first(a, "C_INCLUDE_PATH", &usage->include_dirs);
        put_first(a, "CPLUS_INCLUDE_PATH", &usage->include_dirs);
        put_first(a, "LIBRARY_PATH", &usage->library_dirs);
    }
    put_first(a, "CMAKE_INCLUDE_PATH", &usage->include_dirs);
    put_first(a, "CMAKE_LIBRARY_PATH", &usage->library_dirs);
    for (size_t i = 0; i < usage->cmake_defines.count; i++) {
        const char *define = usage->cmake_defines.items[i];
        size_t size = strcspn(define, "=");
        os_set_env(str_slice(a, define, size), define + size + 1);
    }
}

/* Finds or fetches what `defaults.uses` names, and puts it on the compilers' search paths. */
static struct error *pep517_provide_uses(struct arena *a, struct cell *cell) {
    struct facts facts = cell_facts(cell);
    struct strlist uses = {0};
    struct usage usage = {0};
    TRY(read_uses(a, &cell->project->settings, &facts, &uses));
    TRY(usage_resolve(&cell->target, &uses, &usage));
    if (cell->target.cuda) /* where two folders have a library, the toolkit's counts */
        strlist_extend(a, &cell->library_dirs, &cell->target.cuda->library_dirs);
    strlist_extend_unique(a, &cell->library_dirs, &usage.local_runtime_dirs);
    export_usage(a, &usage);
    return NULL;
}

/* Many scripts fall back to a CPU build, or to architectures of their own, without a word. */

static struct error *read_binaries(struct arena *a, const char *wheel,
                                   struct built_binaries *binaries, bool *ships_ptx) {
    struct contents contents = {0};
    struct error *err = contents_read_wheel(a, wheel, 0, &contents);
    for (size_t i = 0; !err && i < contents.binaries.count; i++) {
        const struct wheel_binary *binary = &contents.binaries.items[i];
        /* A link by nvcc adds a container with no kernels, which proves nothing. */
        if (binary_has_gpu_code(&binary->facts))
            *VEC_ADD(a, binaries) = (struct built_binary){str_dup(a, binary->name), binary->facts};
    }
    for (size_t i = 0; !err && i < contents.wheel.zip.count; i++)
        *ships_ptx |= str_ends(contents.wheel.zip.entries[i].name, ".ptx");
    contents_close(&contents);
    return error_wrap(a, err, "cannot read the wheel that the backend made");
}

/* By `--arch`, which in a matrix or an install also reaches projects that have only host code. */
static bool pep517_is_asked_for_kernels(const struct pep517_job *job) {
    const struct build_request *request = job->cell->request;
    bool is_one_of_many = request->cell_name || request->is_install;
    return request->arch && (!is_one_of_many || job->found.has_cuda_sources);
}

/* Reports GPU code that was asked for and is not in the wheel. */
static struct error *pep517_check_gpu_code(struct arena *a, const struct pep517_job *job,
                                           const char *wheel) {
    struct cell *cell = job->cell;
    bool demanded = pep517_is_asked_for_kernels(job) || cell->settings.arch;
    bool for_gpu = cell->target.cuda || cell->target.enabled[VENDOR_ROCM];
    if (!for_gpu)
        return NULL;
    struct built_binaries binaries = {0};
    bool ships_ptx = false;
    TRY(read_binaries(a, wheel, &binaries, &ships_ptx));
    if (binaries.count || ships_ptx)
        return coverage_check(a, cell, &binaries);
    /* An editable wheel may leave its binaries among the sources. */
    if (job->is_editable || (!demanded && !job->found.has_cuda_sources))
        return NULL;

    const char *advice = "its build script may look for a GPU, or have a switch of its own beside "
                         "`FORCE_CUDA`; `-v` shows what it printed";
    /* Unless architectures were named, it may be a project that compiles its kernels at run time.
     */
    if (demanded && !cell->request->is_install)
        return error_hint(a, error_new(a, "the backend made a wheel with no GPU code"), "%s",
                          advice);
    report_warning("the wheel has no GPU code, although the project has CUDA sources: %s", advice);
    return NULL;
}

/* `site` may be NULL. */
static struct python with_site_first(struct arena *a, const struct python *python,
                                     const char *site) {
    struct python changed = *python;
    changed.site_dirs = (struct strlist){0};
    if (site)
        strlist_add(a, &changed.site_dirs, site);
    strlist_extend(a, &changed.site_dirs, &python->site_dirs);
    return changed;
}

static bool is_switched_off(const char *variable) {
    bool on = true;
    return os_env(variable) && str_to_bool(os_env(variable), &on) && !on;
}

/* What a project with no `backends` key is built for. */
static struct strlist default_vendors(struct arena *a, const struct pep517_job *job) {
    struct cell *cell = job->cell;
    const struct torch *torch = target_torch_to_match(&cell->target);
    bool asked =
        (cell->request->cuda && !cell->request->is_install) || pep517_is_asked_for_kernels(job);
    bool cpu_torch = torch && !torch->cuda.parts && !torch->hip.parts;
    struct strlist order = {0};
    if (asked || (job->found.mentions_cuda && !is_switched_off("FORCE_CUDA")))
        strlist_add(a, &order, "cuda");
    if (!asked && (!order.count || !job->found.has_cuda_sources || cpu_torch))
        strlist_add(a, &order, "none");
    return order;
}

/* Whether `uses` or an option calls for a vendor, which then needs no guess from the scripts. */
static bool names_a_vendor(struct arena *a, const struct strlist *uses,
                           const struct vendor_request *request) {
    return vendors_among(a, &request->forced_on).count ||
           (vendors_among(a, uses).count && !is_switched_off("FORCE_CUDA"));
}

static struct error *resolve_target(struct arena *a, struct pep517_job *job) {
    struct cell *cell = job->cell;
    struct strlist uses = {0};
    TRY(pep517_likely_uses(a, cell, &uses));
    if (job->found.requires_torch || (job->found.mentions_torch && target_has_torch(&cell->target)))
        strlist_add(a, &uses, "torch");
    TRY(target_expect(&cell->target, &uses));
    struct vendor_request request = vendor_request_of(a, cell, &cell->settings);
    if (!request.order.count && !names_a_vendor(a, &uses, &request))
        request.order = default_vendors(a, job);
    TRY(target_choose_vendors(&cell->target, &uses, &request));
    struct facts facts = cell_facts(cell);
    TRY(settings_resolve(a, &cell->project->settings, &facts, &cell->settings));
    return cell_resolve(cell, &uses, true);
}

/* Among the temporary files, because few build scripts cope with every character that a project's
 * path may have. The name starts as the cell decides, so that the next build finds what a killed
 * one left. Its end is new each time, because that one's compilers may still be writing. */
static struct error *name_work_dir(struct arena *a, struct pep517_job *job, const char **siblings) {
    const char *parent = os_private_dir(a, "warpwheel-builds");
    if (!parent)
        return error_hint(a, error_new(a, "cannot make a private folder in `%s`", os_temp_dir()),
                          "set `TMPDIR` to a folder that you may write to");
    cell_place(a, job->cell);
    struct digest digest = hash_bytes(job->cell->dir, strlen(job->cell->dir));
    const char *stem = str_slice(a, digest_hex(a, &digest), 16);
    /* On Windows they end with the build, and the folder's path is part of every cache key. */
    job->work_dir = str_printf(a, "%s/%s-%08x", os_real_path(a, parent), stem,
                               os_is_windows() ? 0 : (unsigned)os_random());
    *siblings = str_printf(a, "%s-*", stem);
    return NULL;
}

static void remove_matches(struct arena *a, const char *dir, const char *pattern) {
    struct strlist names = fs_glob(a, dir, pattern);
    for (size_t i = 0; i < names.count; i++)
        (void)fs_remove_tree(a, path_join(a, dir, names.items[i]));
}

/* An editable project may rebuild on import, and then calls the wrappers again. So they stay. */
static struct error *prepare_editable(struct arena *a, struct pep517_job *job) {
    struct cell *cell = job->cell;
    cell_place(a, cell);
    job->work_dir = path_join(a, cell->dir, "tools");
    job->source_dir = job->top = cell->project->dir;
    path_map_add(a, &cell->session.paths, job->source_dir, ".");
    path_map_add(a, &cell->session.paths, cell->dir, "build");
    TRY(cell_start(a, cell));
    strlist_extend(a, &job->env, &cell->env);
    return fs_remove_tree(a, job->work_dir);
}

static struct error *prepare(struct arena *a, struct pep517_job *job) {
    struct cell *cell = job->cell;
    const char *siblings = NULL;
    TRY(name_work_dir(a, job, &siblings));
    pep517_place_sources(a, job);
    TRY(cell_start(a, cell));
    remove_matches(a, path_dir(a, job->work_dir), siblings);
    cell->scratch_dir = job->work_dir;
    os_remove_on_interrupt(job->work_dir);
    strlist_extend(a, &job->env, &cell->env);
    return error_wrap(a, pep517_copy_sources(a, job), "cannot copy the sources of `%s`",
                      cell->project->dir);
}

static struct error *wrap_compilers(struct arena *a, struct pep517_job *job) {
    struct cell *cell = job->cell;
    struct wrappers wrappers = {&cell->target, job->work_dir, cell->jobs,
                                .library_dirs = cell->library_dirs};
    TRY(wrappers_write(a, &wrappers));
    strlist_extend(a, &job->env, &wrappers.env);
    job->program_dirs = wrappers.program_dirs;
    cell->library_dirs = wrappers.library_dirs;
    return unwrapped_begin(a, job->work_dir, &job->env);
}

static bool is_in_a_package(const struct cell *cell, const char *path) {
    const struct strlist *sites = &cell->target.python->site_dirs;
    for (size_t i = 0; i < sites->count; i++)
        if (path_below(path, sites->items[i]))
            return true;
    return false;
}

/* Binaries that stay on this machine are not repaired, so the linker notes where their libraries
 * are. A kept wheel may serve another environment, whose torch loads those in packages. */
static void set_run_path(struct arena *a, struct pep517_job *job) {
    const struct cell *cell = job->cell;
    struct strlist dirs = path_list_split(a, os_env("LD_RUN_PATH"));
    for (size_t i = 0; i < cell->library_dirs.count; i++) {
        const char *dir = cell->library_dirs.items[i];
        if (cell_is_local(cell) || !cell->target.torch || !is_in_a_package(cell, dir))
            strlist_add_unique(a, &dirs, dir);
    }
    if (dirs.count && cell->request->goal != GOAL_RELEASE)
        strlist_addf(a, &job->env, "LD_RUN_PATH=%s", path_list_join(a, &dirs));
}

static struct error *start_job(struct arena *a, struct pep517_job *job) {
    job->found = pep517_survey(a, job->cell);
    job->is_editable = job->cell->request->goal == GOAL_EDITABLE;
    TRY(resolve_target(a, job));
    TRY(pep517_provide_uses(a, job->cell));
    TRY(job->is_editable ? prepare_editable(a, job) : prepare(a, job));
    TRY(wrap_compilers(a, job));
    set_run_path(a, job);
    return NULL;
}

static struct error *pep517_metadata(struct arena *a, struct cell *cell, const char *out_dir,
                                     const char **path) {
    struct pep517_job job = {.cell = cell};
    TRY(start_job(a, &job));
    return pep517_call_for_metadata(a, &job, out_dir, path);
}

static struct error *pep517_build(struct arena *a, struct cell *cell, struct built_wheel *out) {
    struct pep517_job job = {.cell = cell};
    TRY(start_job(a, &job));
    TRY(pep517_make_wheel(a, &job, path_join(a, cell->dir, "unrepaired"), &out->path));
    TRY(pep517_check_gpu_code(a, &job, out->path));
    out->has_native_code = unwrapped_read(a, job.work_dir).is_native;
    if (cell->request->goal == GOAL_INPLACE) {
        TRY(pep517_place_binaries(a, &job, out->path));
        strlist_add(a, &out->placed, out->path);
        out->path = NULL;
        return NULL;
    }
    const struct python python =
        with_site_first(a, cell->target.python, pep517_extra_site(a, out->path));
    out->build = (struct check_build){arena_copy(a, &python, sizeof python), cell->library_dirs,
                                      cell->scratch_dir};
    return cell_local_version(a, cell, &out->local_version);
}

static struct error *pep517_sdist(struct arena *a, struct cell *cell, const char *out_dir,
                                  const char **sdist) {
    struct pep517_job job = {.cell = cell, .found = pep517_survey(a, cell)};
    const char *made;
    TRY(prepare(a, &job));
    TRY(pep517_call_backend(a, &job, "sdist", path_join(a, job.work_dir, "sdist"), &made));
    *sdist = path_join(a, out_dir, path_base(made));
    return fs_copy(a, made, *sdist);
}

static bool claims(const struct project *project) {
    (void)project;
    return true;
}

static struct error *check(struct arena *a, const struct build_request *request,
                           const struct project *project) {
    if (!request->in_hook)
        return pep517_check_settings(a, project);
    struct error *err = error_usage(a, "this project is built by `%s`, not by warpwheel",
                                    project->build_system.backend);
    return error_hint(a, err, "set `build-backend = \"warpwheel\"` in pyproject.toml");
}

static struct error *wants(struct arena *a, struct cell *cell, struct strlist *missing,
                           bool *needs_torch) {
    struct strlist uses = {0};
    TRY(pep517_likely_uses(a, cell, &uses));
    uses_missing_packages(a, cell, &uses, missing);
    *needs_torch |= pep517_uses_torch(a, cell);
    return NULL;
}

const struct driver pep517_driver = {claims,       check,        wants,
                                     pep517_build, pep517_sdist, pep517_metadata};
