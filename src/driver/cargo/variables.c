/* The variables whose change must make Cargo run the build script again. */
#include "driver/cargo/crate.h"

#include "base/run.h"
#include "toolchain/usage.h"

/* Those that the compilers read themselves, and the places that any search goes through. */
static const char common[] =
    "CPPFLAGS CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH GCC_EXEC_PREFIX COMPILER_PATH SDKROOT "
    "DEVELOPER_DIR MACOSX_DEPLOYMENT_TARGET INCLUDE EXTERNAL_INCLUDE LIB CL _CL_ "
    "WARPWHEEL_HOME WARPWHEEL_SYSTEM_ROOT";

/* By a kind of `uses`, which is also the name of a back end. */
static const struct {
    const char *kind, *variables;
} searches[] = {
    {"cuda", "CUDA_HOME CUDA_PATH CUDAToolkit_ROOT CUDACXX CUDAHOSTCXX NVCC_CCBIN CUDAARCHS "
             "TORCH_CUDA_ARCH_LIST CUDAFLAGS NVCC_APPEND_FLAGS NVCC_PREPEND_FLAGS CONDA_PREFIX"},
    {"rocm", "ROCM_HOME ROCM_PATH PYTORCH_ROCM_ARCH GPU_TARGETS AMDGPU_TARGETS HIPFLAGS"},
    {"ascend", "ASCEND_HOME_PATH ASCEND_TOOLKIT_HOME ASCEND_HOME ASCEND_INSTALL_PATH"},
    {"pkg", "PKG_CONFIG PKG_CONFIG_PATH PKG_CONFIG_LIBDIR PKG_CONFIG_SYSROOT_DIR CONDA_PREFIX"},
    {"cmake", "CMAKE_PREFIX_PATH CONDA_PREFIX"},
};

static void watch(struct arena *a, struct crate *crate, const char *names) {
    struct strlist list = str_split(a, names, " ");
    strlist_extend_unique(a, &crate->variables, &list);
}

static void watch_search(struct arena *a, struct crate *crate, const char *text) {
    struct use use;
    if (use_parse(a, text, &use))
        return; /* `none` among the back ends */
    for (size_t i = 0; i < ARRAY_LEN(searches); i++)
        if (str_eq(searches[i].kind, use.kind))
            watch(a, crate, searches[i].variables);
    if (use.name && str_eq(use.kind, "cuda"))
        for (const char *const *ending = ARGV("HOME", "PATH", "ROOT"); *ending; ending++)
            watch(a, crate, str_printf(a, "%s_%s", str_upper(a, use.name), *ending));
    if (use.name && str_eq(use.kind, "cmake"))
        watch(a, crate, str_printf(a, "%s_DIR %s_ROOT", use.name, use.name));
    /* `PATH` differs between a shell and an editor, so it counts only where it chooses. */
    if ((str_eq(use.kind, "cuda") && !os_env("CUDA_HOME")) ||
        (str_eq(use.kind, "rocm") && !os_env("ROCM_HOME") && !os_env("ROCM_PATH")))
        watch(a, crate, "PATH");
}

void crate_watch_searches(struct arena *a, struct crate *crate, const struct strlist *uses) {
    const struct cell *cell = &crate->cell;
    watch(a, crate, common);
    for (size_t i = 0; i < uses->count; i++)
        watch_search(a, crate, uses->items[i]);
    /* One that was looked for in vain may be there next time. */
    for (size_t i = 0; i < crate->backends.count; i++)
        watch_search(a, crate, crate->backends.items[i]);
    if (cell->sdk.enabled[BACKEND_ROCM]) /* it may serve `cuda` */
        watch_search(a, crate, "rocm");
    if (cell->cuda)
        strlist_add(a, &crate->files, cell->cuda->nvcc);
}
