/* Configures, builds and installs each CMake step in turn. */
#include "driver/cmake/internal.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "driver/cell.h"
#include "driver/table/module.h"
#include "driver/trace.h"

#include <string.h>

#define STEPS_MEMO "steps.memo"
/* In the folder of a step whose install rules have code: what that read, and the files that it
 * added to the stage. */
#define INSTALL_TRACE "warpwheel-install.trace"
#define INSTALL_ADDED "warpwheel-install-added"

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
                step_path(a, run, "warpwheel.cmake"));
    for (size_t i = 0; i < step->defines.count; i++)
        strlist_addf(a, &run->configure, "-D%s", step->defines.items[i]);
    return flags_from_variable(a, "CMAKE_ARGS", &run->configure);
}

static struct strlist installed_files(struct arena *a, const struct step_run *run) {
    const char *manifest = fs_try_read(a, step_path(a, run, "install_manifest.txt"));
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
                                      const struct step_run *run, bool is_traced) {
    const char *stage = cell_stage(a, cell), *destdir = step_path(a, run, "warpwheel-destdir");
    /* CMake leaves out the drive. */
    const char *link = str_printf(a, "%s%s", destdir, strchr(stage, '/'));
    struct os_command command = step_command(a, run, &(struct strlist){0});
    STRLIST_ADD(a, &command.argv, run->configure.items[0], "--install", run->dir, "--prefix",
                step_prefix(a, cell, run->step));
    if (is_traced) {
        struct trace_settings settings = {step_path(a, run, INSTALL_TRACE)};
        strlist_add(a, &settings.ignored_dirs, destdir);
        os_remove(settings.memo);
        command.argv = trace_command(a, &settings, &command.argv);
    }
    /* Else CMake passes over a file whose time is within a second of the installed one's. */
    STRLIST_ADD(a, &command.env, "CMAKE_INSTALL_ALWAYS=1", str_printf(a, "DESTDIR=%s", destdir));
    TRY(fs_remove_tree(a, destdir));
    TRY(fs_make_dirs(a, path_dir(a, link)));
    /* Not every Windows volume has links, so there the files are copied afterwards. */
    if (!os_is_windows())
        TRY(os_make_link(a, stage, link));
    struct error *err = step_run_cmake(a, run, &command);
    if (!err && os_is_windows())
        err = copy_files(a, link, stage);
    struct error *cleanup = fs_remove_tree(a, destdir);
    return err ? err : cleanup;
}

/* CMake's manifest lacks the files that code writes, and the next run may append to one or no
 * longer make it. So whatever the last run added is removed first. */
static struct error *install_with_code(struct arena *a, const struct cell *cell,
                                       const struct step_run *run) {
    const char *stage = cell_stage(a, cell), *path = step_path(a, run, INSTALL_ADDED);
    const char *last = fs_try_read(a, path);
    struct strlist added = str_split(a, last ? last : "", "\n"), before = {0}, after = {0};
    for (size_t i = 0; i < added.count; i++)
        os_remove(path_join(a, stage, added.items[i]));
    TRY(fs_walk(a, stage, NULL, NULL, &before));
    struct error *err = install_confined(a, cell, run, true);
    TRY(fs_walk(a, stage, NULL, NULL, &after));
    struct map known = {0};
    struct strbuf text = {0};
    for (size_t i = 0; i < before.count; i++)
        map_add(a, &known, before.items[i]);
    for (size_t i = 0; i < after.count; i++)
        if (!map_has(&known, after.items[i]))
            strbuf_addf(a, &text, "%s\n", after.items[i]);
    TRY(fs_write_text(a, path, strbuf_text(&text)));
    return err;
}

static void watch_files(struct arena *a, struct memo *memo, const char *dir,
                        const struct strlist *names) {
    for (size_t i = 0; i < names->count; i++)
        memo_watch(a, memo, WATCH_IDENTITY, path_join(a, dir, names->items[i]));
}

/* CMake's scripts have each source, and each other script, as a whole path in quotes. */
static void watch_script(struct arena *a, struct memo *memo, const char *script, struct map *seen) {
    const char *text = map_add(a, seen, script) ? fs_try_read(a, script) : NULL;
    struct strlist pieces = str_split(a, text ? text : "", "\"");
    bool names_folders = false;
    for (size_t i = 0; i < pieces.count; i++) {
        const char *piece = pieces.items[i];
        struct strlist names = {0};
        names_folders = strstr(piece, "TYPE DIRECTORY") || strstr(piece, "FILES_FROM_DIR") ||
                        (names_folders && !strstr(piece, ")\n"));
        if (!path_is_absolute(piece) || path_matches("install_*manifest*", path_base(piece)))
            continue;
        if (fs_is_file(piece))
            memo_watch(a, memo, WATCH_IDENTITY, piece);
        else if (names_folders)
            (void)fs_walk(a, piece, NULL, NULL, &names);
        watch_files(a, memo, piece, &names);
        if (str_ends(piece, ".cmake"))
            watch_script(a, memo, piece, seen);
    }
}

static struct memo install_memo(struct arena *a, const struct step_run *run) {
    const char *script = step_path(a, run, "cmake_install.cmake");
    struct memo memo = memo_begin();
    memo_watch(a, &memo, WATCH_IDENTITY, script);
    watch_script(a, &memo, script, &(struct map){0});
    for (size_t i = 0; i < run->edges.count; i++)
        if (!str_eq(run->edges.items[i].rule, "phony"))
            watch_files(a, &memo, run->dir, &run->edges.items[i].outputs);
    return memo;
}

static struct error *install_if_changed(struct arena *a, const struct cell *cell,
                                        const struct step_run *run) {
    const char *path = step_path(a, run, "warpwheel-install.memo"), *stage = cell_stage(a, cell);
    struct memo memo = install_memo(a, run);
    bool has_code = configure_has_install_code(a, run);
    memo.doubt = has_code ? trace_why_stale(a, step_path(a, run, INSTALL_TRACE)) : NULL;
    if (memo_is_fresh(a, &memo, path,
                      str_printf(a, "installing the CMake step `%s`", run->step->name)))
        return NULL;
    memo.doubt = NULL;
    struct strlist before = installed_files(a, run);
    TRY(has_code ? install_with_code(a, cell, run) : install_confined(a, cell, run, false));
    struct strlist after = installed_files(a, run);
    struct map kept = {0};
    for (size_t i = 0; i < after.count; i++)
        map_add(a, &kept, after.items[i]);
    for (size_t i = 0; i < before.count; i++)
        if (path_below(before.items[i], stage) && !map_has(&kept, before.items[i]))
            os_remove(before.items[i]);
    /* Another step may write over what this one installed. */
    memo_watch_all(a, &memo, WATCH_OUTPUT_IDENTITY, after.items);
    memo_write(a, &memo, path);
    return NULL;
}

static struct error *install(struct arena *a, const struct cell *cell, const struct step_run *run) {
    const char *stage = cell_stage(a, cell);
    TRY(install_if_changed(a, cell, run));
    struct strlist after = installed_files(a, run);
    for (size_t i = 0; i < after.count; i++)
        if (!path_below(after.items[i], stage))
            report_warning("the step `%s` may not install `%s` outside the wheel, so that file is "
                           "left out; give its `install` rule a relative `DESTINATION`",
                           run->step->name, after.items[i]);
    return NULL;
}

static struct error *finish_step(struct arena *a, struct cell *cell, const struct step_run *run) {
    const char *name = run->step->name;
    TRY(error_wrap(a, step_build(a, run), "cannot build the CMake step `%s`", name));
    if (run->step->install)
        TRY(error_wrap(a, install(a, cell, run), "cannot install the CMake step `%s`", name));
    /* Libraries that CMake found by itself are not in the `uses`, and repair must find them too. */
    step_add_library_dirs(a, run, &cell->library_dirs);
    return NULL;
}

/* CMake's cache would keep an answer that is no longer true, and the folders a file that is no
 * longer made. So all steps start as in a clean build, and `cc` has the objects. */
static struct error *run_afresh(struct arena *a, struct cell *cell, struct step_run *runs,
                                size_t count) {
    for (size_t i = 0; i < count; i++)
        TRY(configure_clear(a, &runs[i]));
    TRY(fs_remove_tree(a, cell_stage(a, cell)));
    TRY(fs_make_dirs(a, cell_stage(a, cell)));
    for (size_t i = 0; i < count; i++) {
        TRY(error_wrap(a, configure_afresh(a, &runs[i]), "cannot configure the CMake step `%s`",
                       runs[i].step->name));
        TRY(finish_step(a, cell, &runs[i]));
    }
    return NULL;
}

static struct error *run_again(struct arena *a, struct cell *cell, struct step_run *runs,
                               size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!configure_is_fresh(a, &runs[i]) || !step_can_resume(a, &runs[i]))
            return run_afresh(a, cell, runs, count);
    for (size_t i = 0; i < count; i++) {
        if (!configure_confirm(a, &runs[i]))
            return run_afresh(a, cell, runs, count);
        TRY(finish_step(a, cell, &runs[i]));
    }
    return NULL;
}

/* CMake may read any variable. The stage is watched so that no file of it stays cut off. */
static struct memo steps_memo(struct arena *a, const struct cell *cell, const struct step_run *runs,
                              size_t count) {
    const char *stage = cell_stage(a, cell);
    struct strlist staged = {0};
    struct memo memo = memo_begin();
    memo.is_forced = cell->request->no_cache;
    memo_note_environment(a, &memo);
    for (size_t i = 0; i < count; i++) {
        memo_note_words(a, &memo, "a step or a define", &runs[i].configure);
        memo_note_words(a, &memo, "a step's `targets`", &runs[i].step->targets);
        memo_note(a, &memo, "a step's `install`", runs[i].step->install ? "true" : "false");
        memo_note(a, &memo, "the toolchain or a setting", strbuf_text(&runs[i].handover.script));
    }
    (void)fs_walk(a, stage, NULL, NULL, &staged);
    watch_files(a, &memo, stage, &staged);
    return memo;
}

/* The memo is written after a failure too, so that mending a source costs no configuring. */
static struct error *run_all(struct arena *a, struct cell *cell, struct step_run *runs,
                             size_t count) {
    const char *path = path_join(a, cell->dir, STEPS_MEMO);
    struct memo memo = steps_memo(a, cell, runs, count);
    bool is_kept = memo_is_fresh(a, &memo, path, "configuring the CMake steps");
    os_remove(path);
    struct error *err = (is_kept ? run_again : run_afresh)(a, cell, runs, count);
    memo = steps_memo(a, cell, runs, count);
    memo_write(a, &memo, path);
    return err;
}

struct error *steps_run(struct arena *a, struct cell *cell, struct strlist *staged) {
    size_t count = cell->settings.steps.count;
    if (!count)
        return fs_remove_tree(a, path_join(a, cell->dir, STEPS_MEMO));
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
