#include "build/cmake/steps.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "build/cmake/handover.h"
#include "build/native/module.h"
#include "build/ninja.h"
#include "build/stamp.h"
#include "build/tools.h"

#include <string.h>

/* CMake reads these when it first configures, and never again. */
static const char *const configuring_variables[] = {
    "CC",        "CXX",      "CFLAGS",  "CXXFLAGS",          "CPPFLAGS",
    "CUDAFLAGS", "HIPFLAGS", "LDFLAGS", "CMAKE_PREFIX_PATH", "CMAKE_TOOLCHAIN_FILE",
    NULL,
};

struct run {
    const struct cmake_step *step;
    const char *dir;
    struct handover handover;
    bool has_built;
    struct strlist configure; /* the command; it starts with `cmake` */
};

const char *step_build_dir(struct arena *a, const struct cell *cell,
                           const struct cmake_step *step) {
    return str_printf(a, "%s/cmake/%s", cell->dir, step->name);
}

const char *step_prefix(struct arena *a, const struct cell *cell, const struct cmake_step *step) {
    const char *stage = cell_stage(a, cell);
    return step->install_to ? path_normalize(a, path_join(a, stage, step->install_to)) : stage;
}

static const char *in_build_dir(struct arena *a, const struct run *run, const char *name) {
    return path_join(a, run->dir, name);
}

static struct error *plan_step(struct arena *a, struct cell *cell, struct run *run) {
    const struct cmake_step *step = run->step;
    const char *source = path_normalize(a, path_join(a, cell->project->dir, step->source));
    if (!fs_is_file(path_join(a, source, "CMakeLists.txt")))
        return error_hint(
            a, toml_error(a, step->place, "there is no `CMakeLists.txt` in `%s`", source),
            "set `source` to the folder that has it");
    const char *cmake = NULL;
    TRY(tool_find(a, cell, "cmake", &cmake));
    TRY(handover_make(a, cell, step, &run->handover));
    run->dir = step_build_dir(a, cell, step);
    STRLIST_ADD(a, &run->configure, cmake, "-G", "Ninja", "-S", source, "-B", run->dir, "-C",
                in_build_dir(a, run, "warpwheel.cmake"));
    for (size_t i = 0; i < step->defines.count; i++)
        strlist_addf(a, &run->configure, "-D%s", step->defines.items[i]);
    return flags_from_variable(a, "CMAKE_ARGS", &run->configure);
}

static const char *stamp_runs(struct arena *a, const struct cell *cell, const struct run *runs,
                              size_t count) {
    struct hasher stamp;
    stamp_start(&stamp);
    stamp_add_variables(&stamp, configuring_variables);
    /* It is in no command, so Ninja would keep the objects. */
    if (cell->request->no_narrow)
        hasher_add_field(&stamp, "no-narrow");
    for (size_t i = 0; i < count; i++) {
        stamp_add_words(&stamp, &runs[i].configure);
        stamp_add_words(&stamp, &runs[i].step->targets);
        hasher_add_field(&stamp, strbuf_text(&runs[i].handover.script));
    }
    return stamp_finish(a, &stamp);
}

/* For Ninja's cleaning tools, whose failure only means that there was nothing to clean. */
static void run_ninja_tool(struct arena *a, struct cell *cell, const struct run *run,
                           const char *tool) {
    const char *ninja = NULL;
    if (fs_is_file(in_build_dir(a, run, "build.ninja")) && !tool_find(a, cell, "ninja", &ninja))
        (void)run_argv(a, ARGV(ninja, "-C", run->dir, "-t", tool), NULL);
}

/* CMake's cache would keep a define that was removed, and the stage a file that is no longer made.
 * So when the configuration changes, both start afresh. Downloads are kept, and `cc` has the
 * objects. */
static struct error *reset_if_changed(struct arena *a, struct cell *cell, const struct run *runs,
                                      size_t count) {
    const char *stamp_path = path_join(a, cell->dir, "steps.stamp");
    const char *stamp = stamp_runs(a, cell, runs, count);
    if (stamp_matches(a, stamp_path, stamp) && !cell->request->no_cache && !cell->request->verify)
        return NULL;
    os_remove(stamp_path);
    for (size_t i = 0; i < count; i++) {
        run_ninja_tool(a, cell, &runs[i], "clean");
        os_remove(in_build_dir(a, &runs[i], "build.ninja"));
    }
    TRY(fs_remove_tree(a, cell_stage(a, cell)));
    return fs_write_text(a, stamp_path, stamp);
}

/* CMake writes its warnings and errors to standard error, and its progress to standard output. */
static struct error *run_cmake(struct arena *a, const struct cell *cell, const struct run *run,
                               const struct strlist *argv, const char *destdir) {
    struct os_command command = {.argv = *argv, .cwd = cell->project->dir};
    strlist_extend(a, &command.env, &cell->env);
    strlist_extend(a, &command.env, &run->handover.env);
    if (destdir)
        strlist_addf(a, &command.env, "DESTDIR=%s", destdir);
    /* `cmake --install` compares whole seconds, and would pass over a file that was just remade. */
    if (run->has_built)
        strlist_add(a, &command.env, "CMAKE_INSTALL_ALWAYS=1");
    report_detail("%s", shell_join(a, argv));
    struct os_result result = {0};
    TRY(os_run(a, &command, &result));
    if (result.out.size && (result.status != 0 || report_is_verbose()))
        report_output(strbuf_text(&result.out));
    if (result.err.size)
        report_output(strbuf_text(&result.err));
    if (result.status == 0)
        return NULL;
    return error_hint(a, error_new(a, "CMake exited with status %d", result.status),
                      "its own message is above, and its logs are in `%s`", run->dir);
}

/* Afterwards Ninja runs CMake again by itself when a CMake file changes. */
static struct error *configure(struct arena *a, const struct cell *cell, const struct run *run) {
    const char *build_file = in_build_dir(a, run, "build.ninja");
    if (fs_is_file(build_file))
        return NULL;
    report_status("Configuring", "the CMake step `%s`", run->step->name);
    os_remove(in_build_dir(a, run, "CMakeCache.txt"));
    TRY(fs_remove_tree(a, in_build_dir(a, run, "CMakeFiles")));
    TRY(fs_write_text(a, in_build_dir(a, run, "warpwheel.cmake"),
                      strbuf_text(&run->handover.script)));
    struct error *err = run_cmake(a, cell, run, &run->configure, NULL);
    if (err)
        os_remove(build_file);
    return err;
}

static void log_edge(void *context, const char *description, uint64_t done, uint64_t total) {
    struct run *run = context;
    run->has_built = true;
    if (!os_terminal_width(OS_STDERR))
        report_status("CMake", "[%llu/%llu] %s", (unsigned long long)done,
                      (unsigned long long)total, description);
}

static struct error *build(struct arena *a, struct cell *cell, struct run *run) {
    const char *build_file = in_build_dir(a, run, "build.ninja");
    int64_t generated = os_stat(build_file).modified_ns;
    struct ninja_job job = {.dir = run->dir,
                            .targets = run->step->targets,
                            .env = run->handover.env,
                            .on_finished = log_edge,
                            .context = run};
    struct ninja_outcome outcome = {0};
    struct error *err = ninja_run(a, cell, &job, &outcome);
    /* A target that was renamed or removed must not leave its file in the stage. */
    if (os_stat(build_file).modified_ns != generated)
        run_ninja_tool(a, cell, run, "cleandead");
    if (err || !outcome.failed.count)
        return err;
    return error_hint(a, error_new(a, "this failed: %s", strlist_join(a, &outcome.failed, "; ")),
                      "the tool's own message is above; `--verbose` shows the command too");
}

static struct strlist installed_files(struct arena *a, const struct run *run) {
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
        TRY(fs_copy(a, path_join(a, from, names.items[i]), path_join(a, to, names.items[i])));
    return NULL;
}

/* A rule with an absolute `DESTINATION` must not write to the user's machine. So CMake installs
 * below a `DESTDIR` that is thrown away, in which only the stage's path leads to the real thing. */
static struct error *install_confined(struct arena *a, const struct cell *cell,
                                      const struct run *run) {
    const char *stage = cell_stage(a, cell), *destdir = in_build_dir(a, run, "warpwheel-destdir");
    /* CMake leaves out the drive. */
    const char *link = str_printf(a, "%s%s", destdir, strchr(stage, '/'));
    struct strlist argv = {0};
    STRLIST_ADD(a, &argv, run->configure.items[0], "--install", run->dir, "--prefix",
                step_prefix(a, cell, run->step));
    TRY(fs_remove_tree(a, destdir));
    TRY(fs_make_dirs(a, path_dir(a, link)));
    /* Not every Windows volume has links, so there the files are copied afterwards. */
    if (!os_is_windows())
        TRY(os_make_link(a, stage, link));
    struct error *err = run_cmake(a, cell, run, &argv, destdir);
    if (!err && os_is_windows())
        err = copy_files(a, link, stage);
    struct error *cleanup = fs_remove_tree(a, destdir);
    return err ? err : cleanup;
}

static struct error *install(struct arena *a, const struct cell *cell, const struct run *run) {
    const char *stage = cell_stage(a, cell);
    struct strlist before = installed_files(a, run);
    TRY(install_confined(a, cell, run));
    struct strlist after = installed_files(a, run);
    for (size_t i = 0; i < before.count; i++)
        if (path_below(before.items[i], stage) && !strlist_has(&after, before.items[i]))
            os_remove(before.items[i]);
    for (size_t i = 0; i < after.count; i++)
        if (!path_below(after.items[i], stage))
            report_warning("the step `%s` may not install `%s` outside the wheel; give its "
                           "`install` rule a relative `DESTINATION`",
                           run->step->name, after.items[i]);
    return NULL;
}

/* Libraries that CMake found by itself are not in the `uses`, and repair must find them too. */
static void note_library_dirs(struct arena *a, struct cell *cell, const struct run *run) {
    const char *text = fs_try_read(a, in_build_dir(a, run, "build.ninja"));
    struct strlist lines = str_lines(a, text ? text : "");
    for (size_t i = 0; i < lines.count; i++) {
        const char *libraries = str_after(lines.items[i], "  LINK_LIBRARIES = ");
        struct strlist words = {0};
        if (!libraries || !flags_split(a, str_replace(a, libraries, "$$", "$"), &words))
            continue;
        for (size_t j = 0; j < words.count; j++) {
            const char *word = words.items[j];
            const char *dir = path_normalize(a, path_dir(a, path_join(a, run->dir, word)));
            if (*word != '-' && strstr(path_base(word), os_is_windows() ? ".lib" : ".so") &&
                !str_eq(path_base(dir), "stubs"))
                strlist_add_unique(a, &cell->library_dirs, dir);
        }
    }
}

static struct error *run_step(struct arena *a, struct cell *cell, struct run *run) {
    const char *name = run->step->name;
    TRY(error_wrap(a, configure(a, cell, run), "cannot configure the CMake step `%s`", name));
    TRY(error_wrap(a, build(a, cell, run), "cannot build the CMake step `%s`", name));
    if (run->step->install)
        TRY(error_wrap(a, install(a, cell, run), "cannot install the CMake step `%s`", name));
    note_library_dirs(a, cell, run);
    return NULL;
}

struct error *steps_run(struct arena *a, struct cell *cell, struct strlist *staged) {
    size_t count = cell->settings.steps.count;
    if (!count)
        return fs_remove_tree(a, path_join(a, cell->dir, "steps.stamp"));
    struct run *runs = arena_array(a, count, sizeof *runs);
    for (size_t i = 0; i < count; i++) {
        runs[i].step = &cell->settings.steps.items[i];
        TRY(error_wrap(a, plan_step(a, cell, &runs[i]), "cannot run the CMake step `%s`",
                       runs[i].step->name));
    }
    TRY(reset_if_changed(a, cell, runs, count));
    TRY(fs_make_dirs(a, cell_stage(a, cell)));
    for (size_t i = 0; i < count; i++)
        TRY(run_step(a, cell, &runs[i]));
    TRY(fs_walk(a, cell_stage(a, cell), NULL, NULL, staged));
    if (staged->count || cell->settings.extensions.count)
        return NULL;
    return error_hint(a, error_usage(a, "the CMake steps put nothing into the wheel"),
                      "add an `install` rule, or have CMake write to a folder below `{stage}`");
}
