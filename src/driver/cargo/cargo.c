/* The work of a crate's build script. */
#include "driver/cargo/cargo.h"

#include "base/dirs.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "base/variables.h"
#include "compile/depfile.h"
#include "compile/msvc/msvc.h"
#include "compile/remote/remote.h"
#include "driver/cargo/crate.h"
#include "engine/graph.h"
#include "engine/jobserver.h"
#include "toolchain/msvc.h"
#include "toolchain/target.h"
#include "toolchain/torch.h"

#include <string.h>

/* Each source goes through `warpwheel cc`, which decides whether it needs compiling. */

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

static struct error *compile_all(struct arena *a, struct crate *crate) {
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
    struct job_slot own = jobserver_lend(a, os_env("CARGO_MAKEFLAGS"), &crate->cell.env);
    graph_run(a, &graph);
    jobserver_reclaim(&own);
    return first.err;
}

static struct error *begin_session(struct arena *a, struct crate *crate) {
    struct cell *cell = &crate->cell;
    cell->session = (struct session){.budget.jobs = cell->jobs,
                                     .verbose = report_is_verbose(),
                                     .remote_request = {os_env(REMOTE_VARIABLE)}};
    path_map_add(a, &cell->session.paths, crate->cell.project_dir, ".");
    path_map_add(a, &cell->session.paths, cell->dir, "build");
    target_add_roots(&cell->target, cell->project_dir, &cell->session.paths);
    TRY(fs_make_dirs(a, path_join(a, cell->dir, crate->module.work)));
    TRY(session_begin(a, &cell->session, path_join(a, cell->dir, "session"), &cell->env));
    cell->jobs += remote_slots(&cell->session);
    return NULL;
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
        TRY(msvc_linker(&crate->cell.target, &linker));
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

/* Compiles the module's units into `libNAME.a`, and notes the files that they read. */
static struct error *crate_build_shim(struct arena *a, struct crate *crate) {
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

static struct error *open_crate(struct arena *a, struct crate *crate) {
    static const char *const required[] = {"CARGO_MANIFEST_DIR", "OUT_DIR", "TARGET"};
    for (size_t i = 0; i < ARRAY_LEN(required); i++)
        if (!os_env(required[i]))
            return error_hint(
                a, error_usage(a, "`%s` is not set", required[i]),
                "Cargo runs this command, through `warpwheel::build()` in `build.rs`");
    uint64_t jobs = os_cpu_count();
    const char *given = os_env("NUM_JOBS");
    if (given && (!str_to_u64(given, &jobs) || !jobs || jobs > UINT16_MAX))
        return error_usage(a, "`NUM_JOBS` is `%s`, which is not a number of jobs", given);
    crate->triple = os_env("TARGET");
    crate->cell = (struct cell){
        .project_dir = fs_absolute(a, os_env("CARGO_MANIFEST_DIR")),
        .target = {.arena = a,
                   .without_python = true,
                   .offline = libtorch_switch("CARGO_NET_OFFLINE")},
        .program = os_own_path(a),
        .jobs = (unsigned)jobs,
        .dir = path_join(a, fs_absolute(a, os_env("OUT_DIR")), "warpwheel"),
    };
    return crate_read_manifest(a, crate);
}

static struct error *resolve(struct arena *a, struct crate *crate, struct facts facts,
                             struct strlist *uses) {
    facts.system = strstr(crate->triple, "-apple-") ? "macos"
                   : os_is_windows()                ? "windows"
                                                    : "linux";
    facts.machine = str_slice(a, crate->triple, strcspn(crate->triple, "-"));
    TRY(crate_resolve(a, crate, &facts));
    struct strlist sources = {0};
    if (crate->extension.sources.count &&
        failed(extension_sources(a, crate->cell.project_dir, &crate->extension, &sources)))
        sources = crate->extension.sources;
    *uses = uses_with_implied(a, &crate->extension.uses, &sources);
    return NULL;
}

/* The other ABI compiles and then fails to link, with pages of undefined symbols. */
static struct error *check_abi(struct arena *a, const struct crate *crate) {
    const struct torch *torch = crate->cell.target.torch;
    if (torch->cxx11_abi != torch->library_cxx11_abi)
        report_warning("`LIBTORCH_CXX11_ABI` is %d, but `%s` was built with ABI %d",
                       torch->cxx11_abi, torch->root, torch->library_cxx11_abi);
    const char *other = str_printf(a, "_GLIBCXX_USE_CXX11_ABI=%d", !torch->cxx11_abi);
    const char *flags = str_printf(a, "%s %s %s", os_env("CXXFLAGS") ? os_env("CXXFLAGS") : "",
                                   strlist_join(a, &crate->extension.cxx_flags, " "),
                                   strlist_join(a, &crate->extension.defines, " "));
    if (!strstr(flags, other))
        return NULL;
    return error_hint(
        a,
        error_usage(a, "the flags set `%s`, but `%s` has the other string ABI", other, torch->root),
        "leave that flag out: warpwheel passes the library's own");
}

static void watch_matches(struct arena *a, struct crate *crate, const char *dir,
                          const char *pattern) {
    struct strlist names = fs_glob(a, dir, pattern);
    for (size_t i = 0; i < names.count; i++)
        strlist_add(a, &crate->files, path_join(a, dir, names.items[i]));
}

static void watch_torch(struct arena *a, struct crate *crate) {
    const struct cell *cell = &crate->cell;
    watch_matches(a, crate, cell->target.torch->root, "build-version");
    watch_matches(a, crate, cell->target.torch->root, "version.py");
    /* Not the folder, which may be a whole system's. */
    watch_matches(a, crate, cell->target.torch->library_dir, "libc10*");
    watch_matches(a, crate, cell->target.torch->library_dir, "libtorch*");
    watch_matches(a, crate, cell->target.torch->library_dir, "c10*.lib");
    watch_matches(a, crate, cell->target.torch->library_dir, "torch*.lib");
}

static const struct libtorch_search *libtorch_search_of(struct arena *a,
                                                        const struct crate *crate) {
    struct libtorch_search search = {.version = crate->torch_version,
                                     .platform = crate->platform,
                                     .may_download = crate_has_feature(a, crate->download_feature)};
    if (crate->download_feature && crate->torch_version)
        search.how_to_allow_download =
            str_printf(a, "turn on the crate's feature `%s`", crate->download_feature);
    return arena_copy(a, &search, sizeof search);
}

/* What is used decides the vendors, and they decide the conditions. So the table is read with
 * the listed vendors supposed on, and again once they are chosen. */
static struct error *configure(struct arena *a, struct crate *crate, struct strlist *uses) {
    struct cell *cell = &crate->cell;
    struct facts supposed = {.vendors = vendors_among(a, &crate->vendors)};
    TRY(resolve(a, crate, supposed, uses));
    cell->target.libtorch_search = libtorch_search_of(a, crate);
    cell->target.never_fetch = !cell->target.libtorch_search->may_download;
    TRY(target_choose_vendors(&cell->target, uses,
                              &(struct vendor_request){.order = crate->vendors}));
    TRY(resolve(a, crate, cell_facts(cell), uses));
    TRY(cell_resolve(cell, uses, false));
    for (size_t i = 0; i < uses->count; i++)
        if (str_starts(uses->items[i], "step:"))
            return toml_error(a, crate->extension.place,
                              "`uses` names `%s`, but a crate has no CMake steps", uses->items[i]);
    if (!cell->target.torch)
        return NULL;
    watch_torch(a, crate);
    /* A shim may test these, so it gets them even where torch's own headers can do without. */
    strlist_add_unique(a, &crate->extension.defines, "GLOG_USE_GLOG_EXPORT");
    strlist_addf(a, &crate->extension.defines, "_GLIBCXX_USE_CXX11_ABI=%d",
                 cell->target.torch->cxx11_abi);
    return check_abi(a, crate);
}

/* A new file that matches a pattern must count as a change. Cargo scans a folder to any depth,
 * so one that holds `target` cannot be watched. */
static void watch_source_folders(struct arena *a, struct crate *crate) {
    const struct strlist *patterns = &crate->extension.sources;
    for (size_t i = 0; i < patterns->count; i++) {
        const char *dir = patterns->items[i];
        while (path_is_pattern(dir))
            dir = path_dir(a, dir);
        if (!path_below(crate->cell.dir,
                        path_normalize(a, path_join(a, crate->cell.project_dir, dir))))
            strlist_add(a, &crate->files, dir);
    }
}

/* `PATH` differs between a shell and an editor, so it counts only where it chooses a toolkit. */
static bool path_may_choose(const struct strlist *read) {
    return (strlist_has(read, "CUDA_HOME") && !os_env("CUDA_HOME")) ||
           (strlist_has(read, "ROCM_HOME") && !os_env("ROCM_HOME") && !os_env("ROCM_PATH"));
}

static void watch_variables(struct arena *a, const struct strlist *read,
                            struct strlist *directives) {
    struct strlist names = variable_names(a, VAR_ANY_COMPILER | VAR_LINKER | VAR_PKG_CONFIG);
    strlist_extend_unique(a, &names, read);
    for (const char **name = names.items; *name; name++) {
        /* Cargo runs the script again by itself when one of its own variables changes. */
        bool is_cargos = path_matches_any(ARGV("CARGO_*", "HOST", "OPT_LEVEL", "DEBUG"), *name);
        if (!is_cargos && !variable_has_role(*name, VAR_TRANSIENT) &&
            (!str_eq(*name, "PATH") || path_may_choose(read)))
            strlist_addf(a, directives, "cargo:rerun-if-env-changed=%s", *name);
    }
}

static void watch_files(struct arena *a, struct crate *crate, struct strlist *directives) {
    struct map seen = {0};
    watch_source_folders(a, crate);
    STRLIST_ADD(a, &crate->files, "Cargo.toml", crate->cell.program);
    if (crate->cell.target.cuda)
        strlist_add(a, &crate->files, crate->cell.target.cuda->nvcc);
    for (size_t i = 0; i < crate->files.count; i++) {
        const char *path = crate->files.items[i];
        if (map_add(a, &seen, path) && fs_exists(path_join(a, crate->cell.project_dir, path)))
            strlist_addf(a, directives, "cargo:rerun-if-changed=%s", path);
    }
}

static void add_own_link_keys(struct arena *a, const struct crate *crate, struct usage *usage) {
    const struct extension *extension = &crate->extension;
    for (size_t i = 0; i < extension->library_dirs.count; i++) {
        const char *dir = path_join(a, crate->cell.project_dir, extension->library_dirs.items[i]);
        strlist_add_unique(a, &usage->library_dirs, dir);
        strlist_add_unique(a, &usage->local_runtime_dirs, dir);
    }
    struct strlist libraries = {0};
    strlist_extend(a, &libraries, &extension->libraries);
    if (crate->module.rdc && module_has(&crate->module, LANGUAGE_CUDA))
        strlist_add(a, &libraries, "cudadevrt");
    strlist_extend(a, &libraries, &usage->libraries);
    usage->libraries = libraries;
    strlist_extend(a, &usage->link_flags, &extension->link_flags);
}

static struct error *build_shim(struct arena *a, struct crate *crate, const struct strlist *uses,
                                struct strlist *directives) {
    crate->module = (struct module){
        .extension = &crate->extension, .build_type = &crate->profile, .work = "objects"};
    if (!crate->extension.sources.count)
        return usage_resolve(&crate->cell.target, uses, &crate->module.usage);
    TRY(crate_add_target_flags(a, crate));
    TRY(module_plan_compiles(a, &crate->cell, &crate->module));
    TRY(crate_build_shim(a, crate));
    strlist_addf(a, directives, "cargo:rustc-link-search=native=%s", crate->cell.dir);
    strlist_addf(a, directives, "cargo:rustc-link-lib=static=%s", crate->extension.name);
    return NULL;
}

static struct error *build_crate(struct arena *a, struct crate *crate, struct strlist *directives) {
    struct strlist uses = {0};
    TRY(crate_read_target(a, crate));
    TRY(configure(a, crate, &uses));
    TRY(build_shim(a, crate, &uses, directives));
    watch_files(a, crate, directives);
    add_own_link_keys(a, crate, &crate->module.usage);
    return cargo_link_directives(&crate->cell.target, &crate->module.usage, crate->triple,
                                 directives);
}

struct error *cargo_build(struct arena *a, struct strlist *directives) {
    struct crate *crate = ARENA_NEW(a, struct crate);
    TRY(open_crate(a, crate));
    if (crate_has_feature(a, crate->docs_feature)) {
        STRLIST_ADD(a, directives, "cargo:rerun-if-changed=Cargo.toml",
                    "cargo:warpwheel_link_args=");
        return NULL;
    }
    bool is_native_msvc = str_eq(crate->triple, str_printf(a, "%s-pc-windows-msvc", os_machine()));
    if (os_is_windows() ? !is_native_msvc : strstr(crate->triple, "-windows-") != NULL)
        return error_usage(a,
                           "warpwheel cannot build a crate for `%s`: Windows targets are built on "
                           "Windows, with MSVC, for its own processor",
                           crate->triple);
    os_record_env(a, &crate->variables);
    struct error *err = build_crate(a, crate, directives);
    os_record_env(NULL, NULL);
    watch_variables(a, &crate->variables, directives);
    return err;
}
