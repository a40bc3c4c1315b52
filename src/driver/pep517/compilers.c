#include "driver/pep517/job.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "compile/amend.h"
#include "driver/pep517/wrap.h"
#include "toolchain/target.h"
#include "toolchain/usage.h"

static const char *const fixed_settings[] = {
    WRAPPED_VARIABLE,
    /* Another launcher would hide the compile from `cc`, or run it outside the session. */
    "PYTORCH_NVCC",
    "CMAKE_C_COMPILER_LAUNCHER",
    "CMAKE_CXX_COMPILER_LAUNCHER",
    "CMAKE_CUDA_COMPILER_LAUNCHER",
    "TORCH_NO_COMPILER_WRAPPER=1",
    "CCACHE_DISABLE=1",
    /* torch would judge a wrapper by its name, and hold `CXX` to the limits of nvcc's host. */
    "TORCH_DONT_CHECK_COMPILER_ABI=1",
    NULL,
};

static const char *const plain_names[] = {"cc",      "c++",      "gcc", "g++", "clang",
                                          "clang++", "gfortran", "f95", NULL};

static void add_each(struct arena *a, struct strlist *words, const char *option,
                     const struct strlist *values) {
    for (size_t i = 0; i < values->count; i++)
        strlist_addf(a, words, "--%s=%s", option, values->items[i]);
}

static struct error *write_wrapper(struct arena *a, const struct cell *cell, const char *path,
                                   const struct wrap_settings *settings,
                                   const struct compiler *real) {
    struct strlist words = {0};
    STRLIST_ADD(a, &words, cell->program, "wrap");
    add_each(a, &words, "stand-in", &settings->stand_ins);
    add_each(a, &words, "original", &settings->originals);
    add_each(a, &words, "include-dir", &settings->include_dirs);
    add_each(a, &words, "arch-flag", &settings->arch_flags);
    if (settings->host_compiler)
        strlist_addf(a, &words, "--host-compiler=%s", settings->host_compiler);
    STRLIST_ADD(a, &words, "--", real->path);
    strlist_extend(a, &words, &real->flags);
    TRY(fs_write_text(a, path,
                      str_printf(a, "#!/bin/sh\nexec %s \"$@\"\n", shell_join(a, &words))));
    return os_make_executable(a, path);
}

static void add_stand_in(struct arena *a, struct wrap_settings *settings, const char *stand_in,
                         const char *original) {
    strlist_add(a, &settings->stand_ins, stand_in);
    strlist_add(a, &settings->originals, original);
}

static const struct host_language {
    const char *variable, *folder;
    struct error *(*find)(struct sdk *sdk, const struct compiler **out);
} host_languages[] = {{"CC", "c", sdk_c_compiler}, {"CXX", "cxx", sdk_cxx_compiler}};

/* A wrapper has its compiler's name, which scripts look at. Adds the wrappers' paths to `paths`. */
static struct error *wrap_host_compilers(struct arena *a, struct foreign_job *job,
                                         const struct wrap_settings *settings,
                                         struct strlist *paths) {
    for (size_t i = 0; i < ARRAY_LEN(host_languages); i++) {
        const struct host_language *language = &host_languages[i];
        const struct compiler *real;
        struct error *err = language->find(&job->cell->sdk, &real);
        if (err && (os_env(language->variable) || job->cell->sdk.manylinux))
            return err;
        if (err)
            continue; /* the project may have nothing to compile */
        const char *path =
            str_printf(a, "%s/%s/%s", job->work_dir, language->folder, path_base(real->path));
        TRY(write_wrapper(a, job->cell, path, settings, real));
        strlist_addf(a, &job->env, "%s=%s", language->variable, path);
        strlist_add(a, paths, path);
    }
    return NULL;
}

/* As the backend would find it, were none of our folders on its `PATH`. */
static const char *find_program(struct arena *a, const struct cell *cell, const char *name) {
    const char *scripts = path_dir(a, cell->python->executable);
    const char *own =
        str_in(scripts, ARGV("/usr/bin", "/bin")) ? NULL : os_find_program(a, name, scripts);
    return own ? own : fs_which(a, name);
}

/* Many scripts and makefiles take no notice of `CC`. */
static struct error *wrap_plain_names(struct arena *a, struct foreign_job *job) {
    const char *dir = path_join(a, job->work_dir, "plain");
    for (const char *const *name = plain_names; *name; name++) {
        const struct compiler real = {.path = find_program(a, job->cell, *name)};
        if (real.path)
            TRY(write_wrapper(a, job->cell, path_join(a, dir, *name), &(struct wrap_settings){0},
                              &real));
    }
    strlist_add(a, &job->program_dirs, dir);
    strlist_addf(a, &job->env, PLAIN_DIR_VARIABLE "=%s", dir);
    return NULL;
}

/* Meson puts an installed sccache before nvcc unasked, as do many CMake projects. It would split
 * the compile into calls that `cc` cannot cache, so it is left only the compilers that are not
 * ours. */
static struct error *bypass_sccache(struct arena *a, struct foreign_job *job) {
    const char *real = find_program(a, job->cell, "sccache");
    struct strlist ours = {0};
    strlist_add_array(a, &ours, plain_names);
    if (!real)
        return NULL;
    const char *dir = path_join(a, job->work_dir, "launchers"),
               *path = path_join(a, dir, "sccache");
    strlist_add(a, &job->program_dirs, dir);
    TRY(fs_write_text(a, path,
                      str_printf(a,
                                 "#!/bin/sh\ncase $1 in nvcc | %s | %s/*) exec \"$@\" ;; esac\n"
                                 "exec %s \"$@\"\n",
                                 strlist_join(a, &ours, " | "), shell_quote(a, job->work_dir),
                                 shell_quote(a, real))));
    return os_make_executable(a, path);
}

static bool is_within_any(const char *dir, const struct strlist *parents) {
    for (size_t i = 0; i < parents->count; i++)
        if (path_below(dir, parents->items[i]))
            return true;
    return false;
}

/* Scripts name only `include`. CUDA 13 has more below it, and torch needs headers and libraries
 * that a small toolkit leaves to pip's NVIDIA packages. */
static struct error *find_cuda_dirs(struct arena *a, struct cell *cell,
                                    struct strlist *include_dirs, struct strlist *library_dirs) {
    struct strlist uses = {0}, named_by_scripts = {0};
    struct usage usage = {0};
    strlist_add(a, &uses, "cuda");
    strlist_extend(a, library_dirs, &cell->cuda->library_dirs);
    if (cell->torch) {
        strlist_add(a, &uses, "torch");
        strlist_extend(a, &named_by_scripts, &cell->torch->include_dirs);
        strlist_extend(a, &named_by_scripts, &cell->python->include_dirs);
    }
    TRY(usage_resolve(&cell->sdk, &uses, &usage));
    for (size_t i = 0; i < usage.include_dirs.count; i++) {
        const char *dir = usage.include_dirs.items[i];
        if (!str_eq(dir, cell->cuda->include_dir) && !is_within_any(dir, &named_by_scripts))
            strlist_add(a, include_dirs, dir);
    }
    for (size_t i = 0; i < usage.local_runtime_dirs.count; i++)
        strlist_add_unique(a, library_dirs, usage.local_runtime_dirs.items[i]);
    return NULL;
}

static struct error *set_up_cuda(struct arena *a, struct foreign_job *job, const char *root) {
    struct cell *cell = job->cell;
    struct wrap_settings settings = {0};
    struct strlist host_wrappers = {0};
    TRY(find_cuda_dirs(a, cell, &settings.include_dirs, &cell->library_dirs));
    TRY(foreign_mirror_toolkit(a, cell, &cell->library_dirs, root));
    const char *headers = cell->cuda->include_dir;
    if (!str_eq(headers, "/usr/include")) {
        const char *target = path_join(a, root, foreign_toolkit_target(a));
        add_stand_in(a, &settings, path_join(a, root, "include"), headers);
        add_stand_in(a, &settings, path_join(a, target, "include"), headers);
    }
    TRY(wrap_host_compilers(a, job, &settings, &host_wrappers));

    /* torch gives nvcc `-ccbin $CC`. */
    for (size_t i = 0; i < host_wrappers.count; i++)
        add_stand_in(a, &settings, host_wrappers.items[i], cell->host_compiler->path);
    settings.host_compiler = cell->host_compiler->path;
    arch_gencode_flags(a, cell->archs, &settings.arch_flags);
    TRY(write_wrapper(a, cell, path_join(a, root, "bin/nvcc"), &settings,
                      &(struct compiler){.path = cell->cuda->nvcc}));
    strlist_add(a, &job->program_dirs, path_join(a, root, "bin"));
    return NULL;
}

/* A gcc that is run by a fixed path meets no wrapper, but it too looks for its start-up code in
 * `../lib` or `../lib64` of each folder here, before its own. */
static struct error *set_library_path(struct arena *a, struct foreign_job *job,
                                      const char *toolkit) {
    struct strlist dirs = {0};
    strlist_add(a, &dirs, path_join(a, job->work_dir, "plain/lib"));
    TRY(amend_write_start_files(a, dirs.items[0]));
    TRY(os_make_link(a, "lib", path_join(a, job->work_dir, "plain/lib64")));
    if (toolkit)
        STRLIST_ADD(a, &dirs, path_join(a, toolkit, "lib64"), path_join(a, toolkit, "lib64/stubs"));
    if (os_env("LIBRARY_PATH"))
        strlist_add(a, &dirs, os_env("LIBRARY_PATH"));
    strlist_addf(a, &job->env, "LIBRARY_PATH=%s", strlist_join(a, &dirs, ":"));
    return NULL;
}

struct error *foreign_set_compilers(struct arena *a, struct foreign_job *job) {
    struct cell *cell = job->cell;
    strlist_add_array(a, &job->env, fixed_settings);
    /* The governor holds compiles to the job count. It needs a few waiting to choose from. */
    unsigned started = cell->jobs == 1 ? 1 : cell->jobs + 2;
    strlist_addf(a, &job->env, "MAX_JOBS=%u", started);
    strlist_addf(a, &job->env, "CMAKE_BUILD_PARALLEL_LEVEL=%u", started);
    if (cell->torch)
        strlist_add_unique(a, &cell->library_dirs, cell->torch->library_dir);
    const char *mirror = os_is_windows() ? NULL : path_join(a, job->work_dir, "cuda");
    TRY(target_export(&cell->sdk, mirror, &job->env));
    if (cell->cuda || cell->sdk.enabled[BACKEND_ROCM])
        strlist_add(a, &job->env, "FORCE_CUDA=1");
    if (os_is_windows())
        return foreign_set_windows_compilers(a, job);
    TRY(bypass_sccache(a, job));
    TRY(wrap_plain_names(a, job));
    TRY(set_library_path(a, job, cell->cuda ? mirror : NULL));
    if (cell->cuda)
        return set_up_cuda(a, job, mirror);
    struct strlist wrappers = {0};
    return wrap_host_compilers(a, job, &(struct wrap_settings){0}, &wrappers);
}
