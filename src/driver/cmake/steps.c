#include "driver/cmake/steps.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "driver/cmake/ninja.h"
#include "driver/cmake/run.h"
#include "driver/stamp.h"
#include "driver/table/module.h"
#include "driver/tools.h"

#include <string.h>

const char *step_build_dir(struct arena *a, const struct cell *cell,
                           const struct cmake_step *step) {
    return str_printf(a, "%s/cmake/%s", cell->dir, step->name);
}

const char *step_prefix(struct arena *a, const struct cell *cell, const struct cmake_step *step) {
    const char *stage = cell_stage(a, cell);
    return step->install_to ? path_normalize(a, path_join(a, stage, step->install_to)) : stage;
}

static const char *in_build_dir(struct arena *a, const struct step_run *run, const char *name) {
    return path_join(a, run->dir, name);
}

static struct error *plan_step(struct arena *a, struct cell *cell, struct step_run *run) {
    const struct cmake_step *step = run->step;
    const char *source = path_normalize(a, path_join(a, cell->project->dir, step->source));
    if (!fs_is_file(path_join(a, source, "CMakeLists.txt")))
        return error_hint(
            a, toml_error(a, step->place, "there is no `CMakeLists.txt` in `%s`", source),
            "set `source` to the folder that has it");
    const char *cmake = NULL;
    TRY(tool_find(a, cell, "cmake", &cmake));
    TRY(handover_make(a, cell, step, &run->handover));
    run->source = source;
    run->dir = step_build_dir(a, cell, step);
    STRLIST_ADD(a, &run->configure, cmake, "-G", "Ninja", "-S", source, "-B", run->dir, "-C",
                in_build_dir(a, run, "warpwheel.cmake"));
    for (size_t i = 0; i < step->defines.count; i++)
        strlist_addf(a, &run->configure, "-D%s", step->defines.items[i]);
    return flags_from_variable(a, "CMAKE_ARGS", &run->configure);
}

/* CMake may read any variable. The stage counts so that no file of it stays cut off. */
static const char *stamp_runs(struct arena *a, const struct cell *cell, const struct step_run *runs,
                              size_t count) {
    const char *stage = cell_stage(a, cell);
    struct strlist staged = {0};
    struct hasher stamp;
    stamp_start(&stamp);
    stamp_add_environment(a, &stamp);
    for (size_t i = 0; i < count; i++) {
        stamp_add_words(&stamp, &runs[i].configure);
        stamp_add_words(&stamp, &runs[i].step->targets);
        hasher_add_field(&stamp, runs[i].step->install ? "installed" : "collected");
        hasher_add_field(&stamp, strbuf_text(&runs[i].handover.script));
    }
    (void)fs_walk(a, stage, NULL, NULL, &staged);
    for (size_t i = 0; i < staged.count; i++)
        stamp_add_file(&stamp, path_join(a, stage, staged.items[i]));
    return stamp_finish(a, &stamp);
}

/* Empties a step's folder, but for what FetchContent and ExternalProject have downloaded. */
static struct error *clear_folder(struct arena *a, const struct step_run *run, const char *below) {
    const char *const *emptied = ARGV("CMakeFiles", "_deps", "_deps/*-build", "*-prefix",
                                      "*-prefix/src", "*-prefix/src/*-build");
    const char *const *kept =
        ARGV(DOWNLOADS_RECORD, "_deps/*", "CMakeFiles/fc-*", "*-prefix/src/*", "*-prefix/tmp");
    struct strlist names = {0};
    if (fs_is_dir(in_build_dir(a, run, below)))
        TRY(os_list_dir(a, in_build_dir(a, run, below), &names));
    for (size_t i = 0; i < names.count; i++) {
        const char *name = path_join(a, below, names.items[i]), *path = in_build_dir(a, run, name);
        if (path_matches_any(emptied, name) && os_stat_link(path).kind == OS_DIR)
            TRY(clear_folder(a, run, name));
        else if (!path_matches_any(kept, name))
            TRY(fs_remove_tree(a, path));
    }
    return NULL;
}

static struct os_command cmake_command(struct arena *a, const struct step_run *run,
                                       const struct strlist *argv) {
    struct os_command command = {.cwd = run->cell->project->dir};
    strlist_extend(a, &command.argv, argv);
    strlist_extend(a, &command.env, &run->cell->env);
    strlist_extend(a, &command.env, &run->handover.env);
    return command;
}

/* CMake writes its warnings and errors to standard error, and its progress to standard output. */
static struct error *run_cmake(struct arena *a, const struct step_run *run,
                               const struct os_command *command) {
    report_detail("%s", shell_join(a, &command->argv));
    struct os_result result = {0};
    TRY(os_run(a, command, &result));
    if (result.out.size && (result.status != 0 || report_is_verbose()))
        report_output(strbuf_text(&result.out));
    if (result.err.size)
        report_output(strbuf_text(&result.err));
    if (result.status == 0)
        return NULL;
    return error_hint(a, error_new(a, "CMake exited with status %d", result.status),
                      "its own message is above, and its logs are in `%s`", run->dir);
}

static struct error *configure(struct arena *a, struct step_run *run) {
    report_status("Configuring", "the CMake step `%s`", run->step->name);
    TRY(fs_write_text(a, in_build_dir(a, run, "warpwheel.cmake"),
                      strbuf_text(&run->handover.script)));
    const char *trace = in_build_dir(a, run, "warpwheel-trace.json");
    struct os_command command = cmake_command(a, run, &run->configure);
    STRLIST_ADD(a, &command.argv, "--trace-expand", "--trace-format=json-v1",
                str_printf(a, "--trace-redirect=%s", trace));
    int64_t started_ns = os_now_ns();
    TRY(run_cmake(a, run, &command));
    TRY(configured_begin(a, run, trace, started_ns));
    os_remove(trace);
    return NULL;
}

/* With its cache, CMake is quick. If it fails, it fails afresh too, and is heard then. */
static bool configures_the_same(struct arena *a, struct step_run *run) {
    if (!configured_is_in_doubt(a, run))
        return true;
    report_detail("checking the configuration of the CMake step `%s`", run->step->name);
    struct os_command command = cmake_command(a, run, &run->configure);
    return !run_capture(a, &command, NULL) && configured_holds(a, run) &&
           !configured_settle_doubt(a, run);
}

struct progress {
    struct arena *a;
    const struct step_run *run;
    struct map object_times;
};

/* Each compile is run, but only one that wrote its object is news. */
static void log_edge(void *context, const char *description, uint64_t done, uint64_t total) {
    const struct progress *progress = context;
    const char *object = strrchr(description, ' ');
    object = object ? path_from_native(progress->a, object + 1) : "";
    const int64_t *before = map_get(&progress->object_times, object);
    if (before && *before == os_stat(in_build_dir(progress->a, progress->run, object)).modified_ns)
        return;
    if (!os_terminal_width(OS_STDERR))
        report_status("CMake", "[%llu/%llu] %s", (unsigned long long)done,
                      (unsigned long long)total, description);
}

static struct error *run_ninja(struct arena *a, const struct step_run *run) {
    /* Under another name, Ninja does not run CMake again. With `restat`, an object that `cc` leaves
     * alone causes no link. */
    static const char text[] = "restat = 1\ninclude build.ninja\n";
    struct progress progress = {a, run};
    struct ninja_job job = {.dir = run->dir,
                            .file = "warpwheel.ninja",
                            .targets = run->step->targets,
                            .env = run->handover.env,
                            .on_finished = log_edge,
                            .context = &progress};
    int64_t *times = arena_array(a, run->edges.count, sizeof *times);
    for (size_t i = 0; i < run->edges.count; i++) {
        const char *output = path_from_native(a, run->edges.items[i].outputs.items[0]);
        times[i] = os_stat(in_build_dir(a, run, output)).modified_ns;
        if (cmake_edge_compiles(&run->edges.items[i]))
            map_put(a, &progress.object_times, output, &times[i]);
    }
    struct ninja_outcome outcome = {0};
    TRY(fs_write_if_changed(a, in_build_dir(a, run, job.file), text, strlen(text)));
    TRY(ninja_run(a, run->cell, &job, &outcome));
    if (!outcome.failed.count)
        return NULL;
    return error_hint(a, error_new(a, "this failed: %s", strlist_join(a, &outcome.failed, "; ")),
                      "the tool's own message is above; `--verbose` shows the command too");
}

/* After a failure, Ninja's log still tells which edges have yet to run. The others are remembered,
 * or each attempt to mend a source would make all that the custom commands made again. */
static struct error *build(struct arena *a, const struct step_run *run) {
    struct map known = {0}, stamps = commands_stamp(a, run, &known);
    TRY(ninja_forget_changed(a, run->dir, &stamps));
    struct error *err = run_ninja(a, run);
    stamps = commands_stamp(a, run, &known);
    struct error *unwritten = ninja_remember(a, run->dir, &stamps);
    return err ? err : unwritten;
}

static struct strlist installed_files(struct arena *a, const struct step_run *run) {
    const char *manifest = fs_try_read(a, in_build_dir(a, run, "install_manifest.txt"));
    struct strlist files = str_split(a, manifest ? manifest : "", "\r\n");
    for (size_t i = 0; i < files.count; i++)
        files.items[i] = path_normalize(a, files.items[i]);
    return files;
}

static struct error *copy_files(struct arena *a, const char *from, const char *to) {
    struct strlist names = {0};
    if (fs_is_dir(from))
        TRY(fs_walk(a, from, NULL, NULL, &names));
    for (size_t i = 0; i < names.count; i++)
        TRY(fs_copy_unflushed(a, path_join(a, from, names.items[i]),
                              path_join(a, to, names.items[i])));
    return NULL;
}

/* A rule with an absolute `DESTINATION` must not write to the user's machine. So CMake installs
 * below a `DESTDIR` that is thrown away, in which only the stage's path leads to the real thing. */
static struct error *install_confined(struct arena *a, const struct cell *cell,
                                      const struct step_run *run) {
    const char *stage = cell_stage(a, cell), *destdir = in_build_dir(a, run, "warpwheel-destdir");
    /* CMake leaves out the drive. */
    const char *link = str_printf(a, "%s%s", destdir, strchr(stage, '/'));
    struct os_command command = cmake_command(a, run, &(struct strlist){0});
    STRLIST_ADD(a, &command.argv, run->configure.items[0], "--install", run->dir, "--prefix",
                step_prefix(a, cell, run->step));
    /* Else CMake passes over a file whose time is within a second of the installed one's. */
    STRLIST_ADD(a, &command.env, "CMAKE_INSTALL_ALWAYS=1", str_printf(a, "DESTDIR=%s", destdir));
    TRY(fs_remove_tree(a, destdir));
    TRY(fs_make_dirs(a, path_dir(a, link)));
    /* Not every Windows volume has links, so there the files are copied afterwards. */
    if (!os_is_windows())
        TRY(os_make_link(a, stage, link));
    struct error *err = run_cmake(a, run, &command);
    if (!err && os_is_windows())
        err = copy_files(a, link, stage);
    struct error *cleanup = fs_remove_tree(a, destdir);
    return err ? err : cleanup;
}

/* Another step may have written over what this one installed. */
static const char *stamp_install(struct arena *a, const char *sources,
                                 const struct strlist *files) {
    struct hasher stamp;
    stamp_start(&stamp);
    hasher_add_field(&stamp, sources);
    for (size_t i = 0; i < files->count; i++)
        stamp_add_file(&stamp, files->items[i]);
    return stamp_finish(a, &stamp);
}

static struct error *install_if_changed(struct arena *a, const struct cell *cell,
                                        const struct step_run *run) {
    const char *stamp_path = in_build_dir(a, run, "warpwheel-installed");
    const char *sources = installed_stamp_sources(a, run), *stage = cell_stage(a, cell);
    struct strlist before = installed_files(a, run);
    if (stamp_matches(a, stamp_path, stamp_install(a, sources, &before)))
        return NULL;
    TRY(install_confined(a, cell, run));
    struct strlist after = installed_files(a, run);
    struct map kept = {0};
    for (size_t i = 0; i < after.count; i++)
        map_add(a, &kept, after.items[i]);
    for (size_t i = 0; i < before.count; i++)
        if (path_below(before.items[i], stage) && !map_has(&kept, before.items[i]))
            os_remove(before.items[i]);
    return fs_write_text(a, stamp_path, stamp_install(a, sources, &after));
}

static struct error *install(struct arena *a, const struct cell *cell, const struct step_run *run) {
    const char *stage = cell_stage(a, cell);
    TRY(install_if_changed(a, cell, run));
    struct strlist after = installed_files(a, run);
    for (size_t i = 0; i < after.count; i++)
        if (!path_below(after.items[i], stage))
            report_warning("the step `%s` may not install `%s` outside the wheel; give its "
                           "`install` rule a relative `DESTINATION`",
                           run->step->name, after.items[i]);
    return NULL;
}

static struct error *finish_step(struct arena *a, struct cell *cell, const struct step_run *run) {
    const char *name = run->step->name;
    TRY(error_wrap(a, build(a, run), "cannot build the CMake step `%s`", name));
    if (run->step->install)
        TRY(error_wrap(a, install(a, cell, run), "cannot install the CMake step `%s`", name));
    /* Libraries that CMake found by itself are not in the `uses`, and repair must find them too. */
    commands_add_library_dirs(a, run, &cell->library_dirs);
    return NULL;
}

/* CMake's cache would keep an answer that is no longer true, and the folders a file that is no
 * longer made. So all steps start as in a clean build, and `cc` has the objects. */
static struct error *run_afresh(struct arena *a, struct cell *cell, struct step_run *runs,
                                size_t count) {
    for (size_t i = 0; i < count; i++)
        TRY(configured_downloads_hold(a, &runs[i]) ? clear_folder(a, &runs[i], "")
                                                   : fs_remove_tree(a, runs[i].dir));
    TRY(fs_remove_tree(a, cell_stage(a, cell)));
    TRY(fs_make_dirs(a, cell_stage(a, cell)));
    for (size_t i = 0; i < count; i++) {
        TRY(error_wrap(a, configure(a, &runs[i]), "cannot configure the CMake step `%s`",
                       runs[i].step->name));
        TRY(finish_step(a, cell, &runs[i]));
    }
    return NULL;
}

static struct error *run_again(struct arena *a, struct cell *cell, struct step_run *runs,
                               size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!configured_holds(a, &runs[i]))
            return run_afresh(a, cell, runs, count);
    for (size_t i = 0; i < count; i++) {
        if (!configures_the_same(a, &runs[i]))
            return run_afresh(a, cell, runs, count);
        TRY(finish_step(a, cell, &runs[i]));
    }
    return NULL;
}

/* The stamp is written after a failure too, so that mending a source costs no configuring. */
static struct error *run_all(struct arena *a, struct cell *cell, struct step_run *runs,
                             size_t count) {
    const char *stamp_path = path_join(a, cell->dir, "steps.stamp");
    bool is_kept =
        !cell->request->no_cache && stamp_matches(a, stamp_path, stamp_runs(a, cell, runs, count));
    os_remove(stamp_path);
    struct error *err = (is_kept ? run_again : run_afresh)(a, cell, runs, count);
    struct error *unwritten = fs_write_text(a, stamp_path, stamp_runs(a, cell, runs, count));
    return err ? err : unwritten;
}

struct error *steps_run(struct arena *a, struct cell *cell, struct strlist *staged) {
    size_t count = cell->settings.steps.count;
    if (!count)
        return fs_remove_tree(a, path_join(a, cell->dir, "steps.stamp"));
    struct step_run *runs = arena_array(a, count, sizeof *runs);
    for (size_t i = 0; i < count; i++) {
        runs[i] = (struct step_run){cell, &cell->settings.steps.items[i]};
        TRY(error_wrap(a, plan_step(a, cell, &runs[i]), "cannot run the CMake step `%s`",
                       runs[i].step->name));
    }
    TRY(run_all(a, cell, runs, count));
    TRY(fs_walk(a, cell_stage(a, cell), NULL, NULL, staged));
    if (staged->count || cell->settings.extensions.count)
        return NULL;
    return error_hint(a, error_usage(a, "the CMake steps put nothing into the wheel"),
                      "add an `install` rule, or have CMake write to a folder below `{stage}`");
}
