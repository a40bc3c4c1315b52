/* Each source goes through `warpwheel cc`, which decides whether it needs compiling. */
#include "driver/cargo/crate.h"

#include "base/dirs.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "compile/depfile.h"
#include "compile/msvc/msvc.h"
#include "engine/graph.h"
#include "toolchain/msvc.h"

/* The context of one step. */
struct work {
    const struct crate *crate;
    const struct unit *unit;
    struct error *err; /* lasts until `on_end` has seen it */
};

struct first_error {
    struct arena *arena;
    struct error *err;
};

/* cl writes no depfile, so one is made from its notes. Gives the rest of its output. */
static struct error *record_notes(struct arena *a, const struct crate *crate,
                                  const struct unit *unit, const char **output) {
    struct include_notes notes =
        include_notes_read(a, *output, unit->source, crate->cell.project_dir);
    struct depfile_request request = {0};
    strlist_add(a, &request.targets, "object");
    strlist_add(a, &notes.files, unit->source);
    *output = notes.rest;
    return fs_write_text(a, str_printf(a, "%s/%s.d", crate->cell.dir, unit->compile.output),
                         depfile_text(a, &request, &notes.files));
}

static struct error *compile(struct arena *a, const struct crate *crate, const struct unit *unit) {
    struct os_command command = {
        .env = crate->cell.env, .cwd = crate->cell.project_dir, .output = OS_OUTPUT_MERGE};
    STRLIST_ADD(a, &command.argv, crate->cell.program, "cc", "--");
    strlist_extend(a, &command.argv, &unit->compile.argv);
    report_status("Compiling", "%s", unit->source);
    report_detail("%s", shell_join(a, &command.argv));
    struct os_result result = {0};
    TRY(os_run(a, &command, &result));
    const char *output = strbuf_text(&result.out);
    if (strlist_has(&unit->compile.argv, "-showIncludes"))
        TRY(record_notes(a, crate, unit, &output));
    if (*output)
        report_output(output);
    return result.status ? error_new(a, "cannot compile `%s`", unit->source) : NULL;
}

static bool run_compile(struct arena *a, struct step *step) {
    struct work *work = step->context;
    work->err = compile(a, work->crate, work->unit);
    return !work->err;
}

static void on_end(struct graph *graph, struct step *step) {
    struct first_error *first = graph->context;
    const struct work *work = step->context;
    first->err = first->err ? first->err : error_copy(first->arena, work->err);
}

static struct error *compile_all(struct arena *a, const struct crate *crate) {
    struct first_error first = {a};
    struct graph graph = {.threads = crate->cell.jobs, .on_end = on_end, .context = &first};
    for (size_t i = 0; i < crate->module.units.count; i++) {
        struct work work = {crate, &crate->module.units.items[i]};
        const char *source = path_join(a, crate->cell.project_dir, work.unit->source);
        graph_add(
            a, &graph,
            (struct step){run_compile, arena_copy(a, &work, sizeof work),
                          .priority = session_predict_seconds(a, &crate->cell.session, source)});
    }
    graph_run(a, &graph);
    return first.err;
}

static struct error *begin_session(struct arena *a, struct crate *crate) {
    struct cell *cell = &crate->cell;
    cell->session = (struct session){.budget.jobs = cell->jobs, .verbose = report_is_verbose()};
    path_map_add(a, &cell->session.paths, crate->cell.project_dir, ".");
    path_map_add(a, &cell->session.paths, cell->dir, "build");
    target_add_roots(&cell->sdk, cell->project_dir, &cell->session.paths);
    TRY(fs_make_dirs(a, path_join(a, cell->dir, crate->module.work)));
    return session_begin(a, &cell->session, path_join(a, cell->dir, "session"), &cell->env);
}

/* A file that the build itself writes is newer than the script's start, and would make Cargo run
 * the script every time. */
static struct error *watch_inputs(struct arena *a, struct crate *crate, const char *object) {
    char *rule;
    TRY(fs_read(a, str_printf(a, "%s.d", object), &rule, NULL));
    struct strlist inputs = depfile_parse(a, rule);
    const char *cache = fs_absolute(a, dirs_cache(a));
    for (size_t i = 0; i < inputs.count; i++) {
        const char *path = path_join(a, crate->cell.project_dir, inputs.items[i]);
        if (!path_below(path, cache) && !path_below(path, crate->cell.dir) && fs_is_file(path))
            strlist_add(a, &crate->files, inputs.items[i]);
    }
    return NULL;
}

/* Through the response file `STEM.rsp`, if Windows' command line cannot hold them. */
static struct error *add_objects(struct arena *a, const struct crate *crate, const char *stem,
                                 const struct strlist *objects, struct strlist *argv) {
    size_t first_object = argv->count;
    strlist_extend(a, argv, objects);
    return os_is_windows() ? windows_shorten(a, &crate->cell, stem, first_object, argv) : NULL;
}

/* rustc links with the host's linker, so relocatable device code must be joined beforehand. */
static struct error *link_device_code(struct arena *a, struct crate *crate,
                                      struct strlist *objects) {
    const char *output =
        path_join(a, crate->cell.dir, os_is_windows() ? "device-link.obj" : "device-link.o");
    struct os_command command = {.cwd = crate->cell.project_dir};
    TRY(module_compiler(a, &crate->cell, &crate->module, LANGUAGE_CUDA, &command.argv));
    STRLIST_ADD(a, &command.argv, "-dlink", os_is_windows() ? "-Xcompiler=-MD" : "-Xcompiler=-fPIC",
                "-o", output);
    strlist_extend(a, &command.argv, &crate->extension.nvcc_flags);
    TRY(add_objects(a, crate, "device-link", objects, &command.argv));
    strlist_add(a, objects, output);
    return error_wrap(a, run_capture(a, &command, NULL), "cannot link the device code");
}

static struct error *write_archive(struct arena *a, struct crate *crate,
                                   const struct strlist *objects) {
    const char *path = str_printf(a, os_is_windows() ? "%s/%s.lib" : "%s/lib%s.a", crate->cell.dir,
                                  crate->extension.name);
    const char *unfinished = str_printf(a, "%s.new", path);
    os_remove(unfinished);
    struct os_command command = {.cwd = crate->cell.project_dir};
    if (os_is_windows()) {
        const char *linker = NULL;
        TRY(msvc_linker(&crate->cell.sdk, &linker));
        STRLIST_ADD(a, &command.argv, linker, "-lib", "-nologo",
                    str_printf(a, "-OUT:%s", unfinished));
    } else {
        strlist_extend(a, &command.argv, &crate->archiver);
        STRLIST_ADD(a, &command.argv, "crs", unfinished);
    }
    TRY(add_objects(a, crate, "archive", objects, &command.argv));
    TRY(error_wrap(a, run_capture(a, &command, NULL), "cannot write `%s`", path));
    TRY(os_flush_path(a, unfinished));
    return os_rename(a, unfinished, path);
}

struct error *crate_build_shim(struct arena *a, struct crate *crate) {
    struct module *module = &crate->module;
    TRY(begin_session(a, crate));
    TRY(compile_all(a, crate));
    session_report_summary(a, &crate->cell.session);

    struct strlist objects = {0};
    for (size_t i = 0; i < module->units.count; i++) {
        const char *object = path_join(a, crate->cell.dir, module->units.items[i].compile.output);
        strlist_add(a, &objects, object);
        TRY(watch_inputs(a, crate, object));
    }
    for (size_t i = 0; i < module->prebuilt.count; i++) {
        const char *path = path_join(a, crate->cell.project_dir, module->prebuilt.items[i]);
        strlist_add(a,
                    str_in(path_extension(path), ARGV(".o", ".obj")) ? &objects
                                                                     : &crate->extension.libraries,
                    path);
        strlist_add(a, &crate->files, path);
    }
    if (module->rdc && module_has(module, LANGUAGE_CUDA))
        TRY(link_device_code(a, crate, &objects));
    return write_archive(a, crate, &objects);
}
