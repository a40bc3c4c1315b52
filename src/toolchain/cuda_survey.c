/* The places where toolkits are looked for. */
#include "toolchain/cuda.h"

#include "base/dirs.h"
#include "base/fs.h"
#include "base/path.h"
#include "toolchain/found.h"
#include "toolchain/python.h"

#include <string.h>

struct search {
    struct sdk *sdk;
    struct cuda_survey *survey;
    const char *origin;
};

static bool is_known(const struct cuda_survey *survey, const struct cuda_candidate *candidate) {
    for (size_t i = 0; candidate->cuda.nvcc && i < survey->count; i++)
        if (path_eq(survey->items[i].cuda.nvcc, candidate->cuda.nvcc))
            return true;
    return false;
}

static void consider(struct search *search, const char *path, bool is_explicit) {
    struct arena *a = search->sdk->arena;
    struct cuda_candidate candidate = {path, search->origin, is_explicit, NULL, {0}};
    candidate.fault = cuda_open(a, path, &candidate.cuda);
    candidate.cuda.origin = search->origin;
    if (candidate.fault && is_explicit && strchr(path, os_path_list_separator()))
        candidate.fault = error_new(a, "it must be one folder, not a list with `%c` in it",
                                    os_path_list_separator());
    if (!is_known(search->survey, &candidate))
        *VEC_ADD(a, search->survey) = candidate;
}

static void consider_roots(struct search *search, const struct strlist *roots) {
    for (size_t i = 0; i < roots->count; i++)
        if (fs_is_file(program_in(search->sdk->arena, roots->items[i], "bin/nvcc")))
            consider(search, roots->items[i], false);
}

static void in_variable(struct search *search, const char *name) {
    if (os_env(name))
        consider(search, os_env(name), true);
}

static void in_program_variable(struct search *search, const char *name) {
    const char *program = os_env(name) ? fs_which(search->sdk->arena, os_env(name)) : NULL;
    if (program)
        consider(search, program, true);
    else
        in_variable(search, name);
}

static void in_site_packages(struct search *search, const char *pattern) {
    const struct python *python = sdk_optional_python(search->sdk);
    for (size_t i = 0; python && i < python->site_dirs.count; i++) {
        struct strlist roots =
            newest_first(search->sdk->arena, python->site_dirs.items[i], pattern);
        consider_roots(search, &roots);
    }
}

static void in_prefixes(struct search *search, const char *marker) {
    struct strlist prefixes = sdk_prefixes(search->sdk), roots = {0};
    for (size_t i = 0; i < prefixes.count; i++)
        if (fs_exists(str_printf(search->sdk->arena, "%s/%s%s", prefixes.items[i],
                                 os_is_windows() ? "../" : "", marker)))
            strlist_add(search->sdk->arena, &roots, prefixes.items[i]);
    consider_roots(search, &roots);
}

static void on_path(struct search *search, const char *name) {
    struct strlist programs = programs_on_path(search->sdk->arena, name);
    for (size_t i = 0; i < programs.count; i++)
        consider(search, programs.items[i], false);
}

static void in_system(struct search *search, const char *pattern) {
    struct arena *a = search->sdk->arena;
    struct strlist roots = newest_first(a, system_path(a, "/"), pattern);
    consider_roots(search, &roots);
}

static void in_store(struct search *search, const char *pattern) {
    struct strlist roots = newest_first(search->sdk->arena, dirs_home(search->sdk->arena), pattern);
    consider_roots(search, &roots);
}

/* NVIDIA's installer sets one for each release: `CUDA_PATH_V12_8`. */
static void in_versioned_variables(struct search *search, const char *prefix) {
    enum { NEWEST_MAJOR = 20, OLDEST_MAJOR = 11, LAST_MINOR = 9 };
    struct arena *a = search->sdk->arena;
    for (unsigned major = NEWEST_MAJOR; major >= OLDEST_MAJOR; major--) {
        for (unsigned minor = LAST_MINOR + 1; minor-- > 0;) {
            const char *name = str_printf(a, "%s%u_%u", prefix, major, minor);
            if (!os_env(name))
                continue;
            search->origin = str_printf(a, "`%s`", name);
            consider(search, path_from_native(a, os_env(name)), false);
        }
    }
}

/* `CUDA_PATH` is only the release that was installed last, so `--cuda 12` means the highest 12. */
static void in_versioned_variables_if_asked(struct search *search, const char *prefix) {
    if (search->sdk->asked.cuda)
        in_versioned_variables(search, prefix);
}

static void in_program_files(struct search *search, const char *pattern) {
    struct arena *a = search->sdk->arena;
    struct strlist roots = newest_first(a, program_files(a, false), pattern);
    consider_roots(search, &roots);
}

enum systems { EVERYWHERE, ONLY_WINDOWS, NOT_WINDOWS };

static const struct {
    const char *origin;
    void (*look)(struct search *search, const char *what);
    const char *what;
    enum systems systems;
} places[] = {
    {"`CUDA_HOME`", in_variable, "CUDA_HOME"},
    {"`CUDA_PATH_V*`", in_versioned_variables_if_asked, "CUDA_PATH_V", ONLY_WINDOWS},
    {"`CUDA_PATH`", in_variable, "CUDA_PATH"},
    {"`CUDAToolkit_ROOT`", in_variable, "CUDAToolkit_ROOT"},
    {"`CUDACXX`", in_program_variable, "CUDACXX"},
    {"Python's packages", in_site_packages, "nvidia/cu[0-9]*"},
    {"the conda environment", in_prefixes, "conda-meta"},
    {"`PATH`", on_path, "nvcc"},
    {"`CUDA_PATH_V*`", in_versioned_variables, "CUDA_PATH_V", ONLY_WINDOWS},
    {"`Program Files`", in_program_files, "NVIDIA GPU Computing Toolkit/CUDA/v*", ONLY_WINDOWS},
    {"`/usr/local/cuda`", in_system, "usr/local/cuda", NOT_WINDOWS},
    {"`/usr/local/cuda-*`", in_system, "usr/local/cuda-*", NOT_WINDOWS},
    {"`/opt/cuda*`", in_system, "opt/cuda*", NOT_WINDOWS},
    {"`/usr/lib/nvidia-cuda-toolkit`", in_system, "usr/lib/nvidia-cuda-toolkit", NOT_WINDOWS},
    {"the HPC SDK", in_system, "opt/nvidia/hpc_sdk/Linux_*/*/cuda/[0-9]*", NOT_WINDOWS},
    {"warpwheel's store", in_store, "toolkits/cuda-*"},
};

void cuda_survey(struct sdk *sdk, struct cuda_survey *out) {
    *out = (struct cuda_survey){0};
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        if (places[i].systems == (os_is_windows() ? NOT_WINDOWS : ONLY_WINDOWS))
            continue;
        strlist_add_unique(sdk->arena, &out->looked_in, places[i].origin);
        places[i].look(&(struct search){sdk, out, places[i].origin}, places[i].what);
    }
}
