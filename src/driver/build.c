#include "driver/build.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "driver/environment/environment.h"
#include "driver/pep517/pep517.h"
#include "driver/portable.h"
#include "driver/sdist.h"
#include "driver/table/configure.h"
#include "driver/table/native.h"
#include "driver/table/package.h"
#include "toolchain/search.h"
#include "wheel/repair/repair.h"

/* Whose the bare config-settings are depends on the project's backend, so it is read first. */
static struct error *open_project(struct arena *a, struct build_request *request, const char *dir,
                                  struct project *project) {
    struct strlist others = {0};
    /* Compilers see the folder by its real path, which is thus the one to keep out of objects. */
    const char *real = os_real_path(a, dir);
    dir = real ? real : dir;
    TRY(project_load(a, dir, NULL, project));
    TRY(request_settle(a, request, project->native, &others));
    if (others.count)
        TRY(project_load(a, dir, &others, project));
    if (project->native)
        return NULL;
    if (request->goal == GOAL_RELEASE)
        return foreign_check_settings(a, project);
    struct error *err = error_usage(a, "this project is built by `%s`, not by warpwheel",
                                    project->build_system.backend);
    return error_hint(a, err,
                      request->in_hook ? "set `build-backend = \"warpwheel\"` in pyproject.toml"
                                       : "use `pip install -e .` for a build in place");
}

static struct repair_options repair_options_for(const struct cell *cell, const char *out_dir) {
    return (struct repair_options){
        .out_dir = out_dir,
        .exclude = cell->settings.repair.exclude,
        .optional = cell->settings.repair.optional,
        .library_dirs = cell->library_dirs,
        .python = cell->python,
        .leave_binaries = !cell->settings.repair.enabled,
        .torch_version = cell->torch ? cell->torch->version_text : NULL,
        .cuda_major = cell->cuda ? cell->cuda->version.major : 0,
    };
}

static struct error *release_wheel(struct arena *a, struct cell *cell, const char *wheel,
                                   const struct check_build *build, const char *local_version,
                                   const char *out_dir, const char **path) {
    const struct check_options check = {.repair = &cell->settings.repair, .build = build};
    struct repair_options options = repair_options_for(cell, out_dir);
    options.python = build->python;
    options.patchelf = sdk_tool(&cell->sdk, "patchelf");
    options.pin = cell->settings.pin;
    options.local_version = local_version;
    struct repair_result result = {0};
    TRY(portable_demand(a, cell, wheel, &options));
    TRY(wheel_finish(a, wheel, &options, &check, &result));
    *path = result.path;
    return NULL;
}

/* A front end gets the wheel as it is, unless it could not be imported that way. */
static struct error *hand_over_wheel(struct arena *a, struct cell *cell,
                                     const struct native_result *built, const char *out_dir,
                                     const char **path) {
    if (!cell->settings.repair.enabled || (!built->needs_repair && !cell->sdk.manylinux)) {
        *path = path_join(a, out_dir, path_base(built->wheel));
        return fs_copy(a, built->wheel, *path);
    }
    struct repair_options options = repair_options_for(cell, out_dir);
    struct repair_result result = {0};
    TRY(portable_demand(a, cell, built->wheel, &options));
    TRY(wheel_repair(a, built->wheel, &options, &result));
    *path = result.path;
    return NULL;
}

static struct error *configure_with_version(struct arena *a, struct cell *cell) {
    const char *local = NULL;
    TRY(native_configure(a, cell));
    TRY(cell_local_version(a, cell, &local));
    return local ? metadata_set_local_version(a, &cell->project->metadata, local) : NULL;
}

static struct error *build_native(struct arena *a, struct cell *cell, const char *out_dir,
                                  const char **path) {
    struct native_result built = {0};
    TRY(configure_with_version(a, cell));
    TRY(native_build(a, cell, &built));
    session_report_summary(a, &cell->session);
    if (cell->request->goal == GOAL_RELEASE)
        return release_wheel(a, cell, built.wheel, &built.build, NULL, out_dir, path);
    return built.wheel ? hand_over_wheel(a, cell, &built, out_dir, path) : NULL;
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

static struct error *build_foreign(struct arena *a, struct cell *cell, const char *out_dir,
                                   const char **path) {
    const char *wheel = NULL, *local_version = NULL;
    TRY(foreign_build(a, cell, &wheel));
    session_report_summary(a, &cell->session);
    TRY(cell_local_version(a, cell, &local_version));
    const struct python python = with_site_first(a, cell->python, foreign_extra_site(a, wheel));
    const struct check_build build = {&python, cell->library_dirs, cell->scratch_dir};
    return release_wheel(a, cell, wheel, &build, local_version, out_dir, path);
}

static void describe(struct arena *a, const struct cell *cell, struct build_result *result) {
    result->build_dir = cell->dir;
    result->python = release_text(a, cell->python->version);
    result->torch = cell->torch ? cell->torch->version_text : NULL;
    result->cuda = cell->cuda ? release_text(a, cell->cuda->version) : NULL;
    result->arch = cell->archs ? arch_list_torch(a, cell->archs) : NULL;
}

static struct error *build_folder(struct arena *a, struct build_request *request, const char *dir,
                                  const char *out_dir, struct build_result *result) {
    struct project project = {0};
    TRY(open_project(a, request, dir, &project));
    if (request->sdist && project.native)
        return sdist_write(a, &project, out_dir, &result->path);

    struct cell cell;
    TRY(env_open_cell(a, request, &project, &cell));
    struct error *err = NULL;
    if (request->sdist)
        err = foreign_sdist(a, &cell, out_dir, &result->path);
    else if (project.native)
        err = build_native(a, &cell, out_dir, &result->path);
    else
        err = build_foreign(a, &cell, out_dir, &result->path);
    describe(a, &cell, result);
    cell_close(&cell);
    return err;
}

struct error *build_from(struct arena *a, struct build_request *request,
                         const struct build_source *source, struct build_result *result) {
    struct error *err = build_folder(a, request, source->dir, source->out_dir, result);
    /* Nothing is lost with the temporary folder: the objects are in the cache. */
    if (source->archive && !request->build_dir)
        result->build_dir = NULL;
    return err;
}

struct error *build_run(struct arena *a, struct build_request *request,
                        struct build_result *result) {
    struct build_source source = {0};
    struct error *err = build_source_open(a, request, &source);
    if (!err)
        err = build_from(a, request, &source, result);
    build_source_close(&source);
    return err;
}

struct error *build_requirements(struct arena *a, struct build_request *request,
                                 struct strlist *out) {
    struct project project = {0};
    struct cell cell;
    TRY(open_project(a, request, fs_absolute(a, request->source), &project));
    TRY(cell_open(a, request, &project, &cell));
    return native_missing_packages(a, &cell, out);
}

struct error *build_metadata(struct arena *a, struct build_request *request, const char **path) {
    struct project project = {0};
    TRY(open_project(a, request, fs_absolute(a, request->source), &project));
    /* Only a local version can make the metadata depend on what is installed. */
    if (request->local_version) {
        struct cell cell;
        TRY(cell_open(a, request, &project, &cell));
        TRY(configure_with_version(a, &cell));
    }
    return package_metadata(a, &project, fs_absolute(a, request->out_dir), path);
}
