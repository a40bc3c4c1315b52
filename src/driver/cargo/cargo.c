#include "driver/cargo/cargo.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "base/variables.h"
#include "driver/cargo/crate.h"
#include "toolchain/target.h"
#include "toolchain/torch.h"

#include <string.h>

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
    crate->target = os_env("TARGET");
    crate->cell = (struct cell){
        .project_dir = fs_absolute(a, os_env("CARGO_MANIFEST_DIR")),
        .sdk = {.arena = a,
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
    facts.system = strstr(crate->target, "-apple-") ? "macos"
                   : os_is_windows()                ? "windows"
                                                    : "linux";
    facts.machine = str_slice(a, crate->target, strcspn(crate->target, "-"));
    TRY(crate_resolve(a, crate, &facts));
    struct strlist sources = {0};
    if (crate->extension.sources.count &&
        extension_sources(a, crate->cell.project_dir, &crate->extension, &sources))
        sources = crate->extension.sources;
    *uses = uses_with_implied(a, &crate->extension.uses, &sources);
    return NULL;
}

/* The other ABI compiles and then fails to link, with pages of undefined symbols. */
static struct error *check_abi(struct arena *a, const struct crate *crate) {
    const struct torch *torch = crate->cell.torch;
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
    watch_matches(a, crate, cell->torch->root, "build-version");
    watch_matches(a, crate, cell->torch->root, "version.py");
    /* Not the folder, which may be a whole system's. */
    watch_matches(a, crate, cell->torch->library_dir, "libc10*");
    watch_matches(a, crate, cell->torch->library_dir, "libtorch*");
    watch_matches(a, crate, cell->torch->library_dir, "c10*.lib");
    watch_matches(a, crate, cell->torch->library_dir, "torch*.lib");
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

/* What is used decides the back ends, and they decide the conditions. So the table is read with
 * the listed back ends supposed on, and again once they are chosen. */
static struct error *configure(struct arena *a, struct crate *crate, struct strlist *uses) {
    struct cell *cell = &crate->cell;
    struct facts supposed = {.backends = backends_among(a, &crate->backends)};
    TRY(resolve(a, crate, supposed, uses));
    cell->sdk.libtorch_search = libtorch_search_of(a, crate);
    cell->sdk.never_fetch = !cell->sdk.libtorch_search->may_download;
    TRY(target_choose_vendors(&cell->sdk, uses,
                              &(struct backend_request){.order = crate->backends}));
    TRY(resolve(a, crate, cell_facts(cell), uses));
    TRY(cell_resolve(cell, uses, false));
    for (size_t i = 0; i < uses->count; i++)
        if (str_starts(uses->items[i], "step:"))
            return toml_error(a, crate->extension.place,
                              "a crate has no CMake steps for `%s` to name", uses->items[i]);
    if (!cell->torch)
        return NULL;
    watch_torch(a, crate);
    /* A shim may test these, so it gets them even where torch's own headers can do without. */
    strlist_add_unique(a, &crate->extension.defines, "GLOG_USE_GLOG_EXPORT");
    strlist_addf(a, &crate->extension.defines, "_GLIBCXX_USE_CXX11_ABI=%d", cell->torch->cxx11_abi);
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
    if (crate->cell.cuda)
        strlist_add(a, &crate->files, crate->cell.cuda->nvcc);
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
        return usage_resolve(&crate->cell.sdk, uses, &crate->module.usage);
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
    return cargo_link_directives(&crate->cell.sdk, &crate->module.usage, crate->target, directives);
}

struct error *cargo_build(struct arena *a, struct strlist *directives) {
    struct crate *crate = ARENA_NEW(a, struct crate);
    TRY(open_crate(a, crate));
    if (crate_has_feature(a, crate->docs_feature)) {
        STRLIST_ADD(a, directives, "cargo:rerun-if-changed=Cargo.toml",
                    "cargo:warpwheel_link_args=");
        return NULL;
    }
    bool is_native_msvc = str_eq(crate->target, str_printf(a, "%s-pc-windows-msvc", os_machine()));
    if (os_is_windows() ? !is_native_msvc : strstr(crate->target, "-windows-") != NULL)
        return error_usage(a,
                           "warpwheel cannot build a crate for `%s`: Windows targets are built on "
                           "Windows, with MSVC, for its own processor",
                           crate->target);
    os_record_env(a, &crate->variables);
    struct error *err = build_crate(a, crate, directives);
    os_record_env(NULL, NULL);
    watch_variables(a, &crate->variables, directives);
    return err;
}
