#include "base/variables.h"

#include "base/os/system.h"
#include "base/path.h"

#include <string.h>

const struct variable variable_table[] = {
    {"WARPWHEEL_BUILD_DIR WARPWHEEL_LAUNCHER WARPWHEEL_MANYLINUX WARPWHEEL_NO_CACHE "
     "WARPWHEEL_NO_NARROW WARPWHEEL_NO_SHARE WARPWHEEL_OFFLINE WARPWHEEL_RESOURCE_USAGE "
     "WARPWHEEL_VERIFY",
     0, "The options of `build` with these names"},
    {"WARPWHEEL_JOBS WARPWHEEL_MEMORY WARPWHEEL_REMOTE WARPWHEEL_REMOTE_JOBS", VAR_TRANSIENT,
     "More options of `build`, which change no result"},
    {"WARPWHEEL_CACHE_DIR XDG_CACHE_HOME", 0,
     "The cache (default: `~/.cache/warpwheel`), or its parent"},
    {"WARPWHEEL_CACHE_SIZE", 0, "The cache's cap (default: 10G)"},
    {"WARPWHEEL_HOME XDG_DATA_HOME", 0,
     "The folder of toolkits, Pythons and environments (default: `~/.local/share/warpwheel`), or "
     "its parent"},
    {"WARPWHEEL_INSTALLER", VAR_TRANSIENT, "Which of `uv` and `pip` installs packages"},
    {"WARPWHEEL_MIRROR_NVIDIA WARPWHEEL_MIRROR_CONDA_FORGE WARPWHEEL_MIRROR_PYTORCH "
     "WARPWHEEL_MIRROR_PYPI",
     0, "Mirrors for toolkits and environments"},
    {"WARPWHEEL_TARGET_PYTHON", 0, "The environment whose torch an isolated build uses, or `none`"},
    {"WARPWHEEL_SYSTEM_ROOT", 0, "A folder in place of `/`, when looking for toolkits"},
    {"WARPWHEEL_CHECK_IGNORE", 0, "Codes that `check` and `build` do not report"},
    {"WARPWHEEL_SELECT_CUDA", 0, "The CUDA major that a merged wheel imports"},
    {"WARPWHEEL_CELL", 0, "Set to the cell's name for a matrix's commands"},
    {"WARPWHEEL_CONTAINER_ENGINE", 0, "Overrides the key `container.engine`"},
    {"WARPWHEEL_NO_CONTAINER", 0, "Builds every cell on this machine"},
    {"HOST_WORKSPACE CONTAINER_WORKSPACE", 0,
     "One folder, as the container engine's host and as warpwheel see it"},
    {"WARPWHEEL_INSTALL_FROM", 0, "In a GitHub repository, the default of `install-from`"},
    {"WARPWHEEL", 0, "The program, for crates and Slurm scripts"},
    {"WARPWHEEL_*", VAR_PORTABLE, "Any other is internal. Containers get them all"},
    {"WARPWHEEL_ARCH_STAMP WARPWHEEL_PACKAGE_SOURCES WARPWHEEL_REMOTE_DIR WARPWHEEL_JOBSERVER",
     VAR_TRANSIENT},

    {"CUDA_HOME CUDA_PATH CUDAToolkit_ROOT", VAR_CHOICE, "The CUDA toolkit's root"},
    {"CUDACXX", VAR_CHOICE, "nvcc, and so its toolkit"},
    {"CUDAHOSTCXX", VAR_CHOICE, "nvcc's host compiler"},
    {"NVCC_CCBIN", VAR_CHOICE | VAR_DRIVER, "nvcc's host compiler, after `CUDAHOSTCXX`"},
    {"NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS", VAR_CHOICE | VAR_DRIVER | VAR_LINKER,
     "Flags for every nvcc command"},
    {"NVCC_THREADS", VAR_COUNT | VAR_PORTABLE, "Architectures of one file to compile at once"},
    {"TORCH_CUDA_ARCH_LIST CUDAARCHS", VAR_CUDA_ARCHS | VAR_PORTABLE, "NVIDIA's architectures"},
    {"PYTORCH_ROCM_ARCH GPU_TARGETS AMDGPU_TARGETS", VAR_HIP_ARCHS | VAR_PORTABLE,
     "AMD's architectures"},
    {"ROCM_HOME ROCM_PATH", VAR_CHOICE, "ROCm's root"},
    {"ASCEND_HOME_PATH ASCEND_TOOLKIT_HOME ASCEND_HOME ASCEND_INSTALL_PATH", 0, "CANN's root"},
    {"CC CXX", VAR_CHOICE, "The C and C++ compilers"},
    {"CPPFLAGS CFLAGS CXXFLAGS OBJCXXFLAGS CUDAFLAGS HIPFLAGS LDFLAGS", VAR_CHOICE,
     "Flags for each language, and for links"},
    {"METALFLAGS ASCFLAGS ARCHFLAGS", 0, "Flags for Metal, for bisheng and for macOS"},
    {"AR STRIP PKG_CONFIG", 0, "The archiver, strip and pkg-config"},
    {"MAX_JOBS CMAKE_BUILD_PARALLEL_LEVEL", VAR_COUNT | VAR_PORTABLE | VAR_TRANSIENT,
     "Compiles at once, unless `WARPWHEEL_JOBS` is set"},
    {"CMAKE_PREFIX_PATH", VAR_CHOICE, "Where `cmake:` packages are looked for"},
    {"CMAKE_ARGS CMAKE_GENERATOR", 0, "Arguments for CMake steps; another backend's generator"},
    {"LD_LIBRARY_PATH", VAR_CHOICE, "Where `repair` and `check` look for libraries"},
    {"LIBTORCH", VAR_CHOICE, "libtorch's root, for a program without Python"},
    {"LIBTORCH_* TORCH_CUDA_VERSION", 0, "Which libtorch a Rust crate gets"},
    {"VIRTUAL_ENV CONDA_PREFIX", VAR_CHOICE, "The active Python environment"},
    {"PYENV_ROOT UV_PYTHON_INSTALL_DIR", 0, "Where Pythons are looked for"},
    {"PIP_* UV_* SCCACHE_* SALLOC_* CONDA_* MAMBA_* CARGO_*", 0, "Those programs' own settings"},
    {"GITHUB_ACTIONS GITHUB_STEP_SUMMARY GITHUB_WORKSPACE", 0, "Turn on annotations and a summary"},
    {"SOURCE_DATE_EPOCH", VAR_PORTABLE, "The time of the files in an archive"},
    {"TMPDIR", 0, "The folder for temporary files"},
    {"NO_COLOR", VAR_PORTABLE | VAR_TRANSIENT, "Turns colours off"},

    {"CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH", VAR_PREPROCESSOR | VAR_SEARCH_PATH,
     "Header folders of gcc and clang"},
    {"SDKROOT", VAR_PREPROCESSOR, "Apple's SDK"},
    {"NV_NVVM_VERSION NVVM* GCC_COMPARE_DEBUG", VAR_CODE, "Switches inside cicc and gcc"},
    {"GCC_EXEC_PREFIX COMPILER_PATH", VAR_DRIVER, "Where gcc looks for its programs"},
    {"DEVELOPER_DIR MACOSX_DEPLOYMENT_TARGET", VAR_DRIVER, "Xcode, and the oldest macOS"},
    {"INCLUDE EXTERNAL_INCLUDE CL _CL_", VAR_DRIVER, "Header folders and flags of cl"},
    {"HIP* ROCM_* ASCEND_*", VAR_DRIVER, "Settings of hipcc and bisheng"},
    {"LIBRARY_PATH", VAR_LINKER | VAR_SEARCH_PATH, "Library folders of gcc and clang"},
    {"LD_RUN_PATH LIB", VAR_LINKER, "ld's run-time search path, and link.exe's library folders"},
    {"PKG_CONFIG_PATH", 0, "Where `pkg:` packages are looked for"},
    {"PKG_CONFIG_LIBDIR PKG_CONFIG_SYSROOT_DIR", VAR_PKG_CONFIG, "pkg-config's own folders"},

    /* Shells, make, Cargo, terminals, logins and a cluster's jobs set these. */
    {"_ SHLVL PWD OLDPWD HOSTNAME MAKEFLAGS MFLAGS CARGO_MAKEFLAGS TERM TERM_* COLORTERM COLUMNS "
     "LINES TMUX TMUX_* STY WINDOW WINDOWID SSH_* XDG_SESSION_* SLURM* SRUN_*",
     VAR_TRANSIENT, "A change of these causes no rebuild"},
    {0},
};

struct strlist variable_patterns(struct arena *a, unsigned roles) {
    struct strlist patterns = {0};
    for (const struct variable *row = variable_table; row->names; row++) {
        if (!(row->roles & roles))
            continue;
        struct strlist names = str_split(a, row->names, " ");
        strlist_extend_unique(a, &patterns, &names);
    }
    return patterns;
}

struct strlist variable_names(struct arena *a, unsigned roles) {
    struct strlist patterns = variable_patterns(a, roles), names = {0};
    for (size_t i = 0; i < patterns.count; i++)
        if (!str_ends(patterns.items[i], "*"))
            strlist_add(a, &names, patterns.items[i]);
    return names;
}

static bool is_among(const char *name, size_t size, const char *patterns) {
    for (const char *word = patterns; *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " "), fixed = length - (word[length - 1] == '*');
        if ((fixed < length ? size >= fixed : size == fixed) && !memcmp(word, name, fixed))
            return true;
        word += length;
    }
    return false;
}

bool variable_has_role(const char *text, unsigned roles) {
    size_t size = strcspn(text, "=");
    for (const struct variable *row = variable_table; row->names; row++)
        if ((row->roles & roles) && is_among(text, size, row->names))
            return true;
    return false;
}

struct strlist variable_settings(struct arena *a, unsigned roles) {
    struct strlist all = os_environment(a), settings = {0};
    for (size_t i = 0; i < all.count; i++)
        if (variable_has_role(all.items[i], roles))
            strlist_add(a, &settings, all.items[i]);
    strlist_sort(&settings);
    return settings;
}

void variable_drop_dirs(struct arena *a, const char *name, const char *dir) {
    struct strlist dirs = path_list_split(a, os_env(name)), kept = {0};
    for (size_t i = 0; i < dirs.count; i++)
        if (!path_below(dirs.items[i], dir))
            strlist_add(a, &kept, dirs.items[i]);
    os_set_env(name, kept.count ? path_list_join(a, &kept) : NULL);
}
