/* Things that are each in order, and do not work together. A check is one function and one row. */
#include "cli/doctor/exam.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "base/variables.h"
#include "format/gpu_rules.h"
#include "toolchain/arch.h"
#include "toolchain/cuda.h"
#include "toolchain/nvidia.h"
#include "toolchain/python.h"
#include "toolchain/search.h"
#include "toolchain/torch.h"
#include "toolchain/usage.h"

static void check_python_headers(struct exam *e) {
    struct strlist uses = {0};
    strlist_add(e->a, &uses, "python");
    struct error *err = e->python ? usage_resolve(e->sdk, &uses, &(struct usage){0}) : NULL;
    if (err)
        exam_remark(e, "no-python-headers", err->message, err->hint);
}

static void check_driver_for(struct exam *e, const char *what, unsigned major, const char *fix) {
    const char *driver = e->gpus.items[0].driver;
    struct driver_need need = driver_for_runtime(e->a, &(struct binary_facts){.cuda_major = major});
    if (!driver_meets(driver, need))
        exam_problem(e, "driver-too-old",
                     str_printf(e->a, "%s needs driver %s or later, and this machine has %s", what,
                                need.version, driver),
                     str_printf(e->a, "update the driver, or %s", fix));
}

static void check_driver(struct exam *e) {
    struct arena *a = e->a;
    if (e->gpus.count == 0)
        return;
    if (e->torch && e->torch->cuda.parts) {
        unsigned major = e->torch->cuda.major;
        check_driver_for(e, str_printf(a, "torch %s", e->torch->version_text), major,
                         str_printf(a,
                                    "install a torch built with CUDA %u (`uv pip install "
                                    "--reinstall torch --torch-backend=auto`)",
                                    major - 1));
    } else if (e->cuda) {
        unsigned major = e->cuda->version.major;
        check_driver_for(e, str_printf(a, "code from CUDA %u", major), major,
                         str_printf(a, "build with `warpwheel build --cuda %u`", major - 1));
    }
}

static bool list_covers(const struct arch_list *list, unsigned capability) {
    const struct gpu gpu = {.cc = capability};
    for (size_t i = 0; i < list->count; i++) {
        const struct arch *arch = &list->items[i];
        struct gpu_target target = {arch->ptx ? GPU_PTX : GPU_SASS, arch->number, arch->suffix,
                                    NULL};
        if (gpu_target_fit(&target, &gpu) != FIT_NONE)
            return true;
    }
    return false;
}

static void check_gpus_are_covered(struct exam *e) {
    struct arena *a = e->a;
    for (size_t i = 0; e->cuda && i < e->gpus.count; i++) {
        const struct nvidia_gpu *gpu = &e->gpus.items[i];
        const char *number = str_printf(a, "%u.%u", gpu->arch / 10, gpu->arch % 10);
        struct arch_list own;
        struct error *err = gpu->arch ? arch_parse(a, number, e->cuda, false, &own) : NULL;
        bool is_too_old = err && e->cuda->targets.count && e->archs && e->archs->count &&
                          gpu->arch < e->archs->items[0].number;
        if (err)
            exam_problem(e, "gpu-unsupported", str_printf(a, "%s: %s", gpu->name, err->message),
                         is_too_old ? str_printf(a, "build with `warpwheel build --cuda %s`",
                                                 gpu->arch < 50 ? "11.8" : "12.9")
                                    : "run `warpwheel toolkit install cuda@13`");
        else if (gpu->arch && e->archs && !list_covers(e->archs, gpu->arch))
            exam_problem(e, "gpu-not-covered",
                         str_printf(a, "code for %s, from %s, will not run on the %s",
                                    arch_list_torch(a, e->archs), e->archs->origin, gpu->name),
                         str_printf(a, "run `export TORCH_CUDA_ARCH_LIST=%s`", number));
    }
}

static void check_torch_has_gpu(struct exam *e) {
    if (e->torch && e->gpus.count && !e->torch->cuda.parts)
        exam_problem(e, "torch-without-cuda",
                     str_printf(e->a, "torch %s cannot use the %s: it was built without CUDA",
                                e->torch->version_text, e->gpus.items[0].name),
                     "run `uv pip install --reinstall torch --torch-backend=auto`");
}

static void check_torch_compiles(struct exam *e) {
    struct arena *a = e->a;
    if (!e->torch)
        return;
    unsigned oldest_gcc = e->torch->cxx_standard >= 20 ? 10 : 9;
    if (e->cxx && e->cxx->family == COMPILER_GCC && e->cxx->version.major < oldest_gcc)
        exam_problem(e, "compiler-too-old",
                     str_printf(a, "torch %s needs gcc %u or later, and `%s` is %s",
                                e->torch->version_text, oldest_gcc, e->cxx->path,
                                compiler_text(a, e->cxx)),
                     "install a newer one (`conda install gxx=13`), and set `CXX` to it");
    if (!e->cuda || !e->torch->cuda.parts)
        return;
    struct strlist uses = {0};
    STRLIST_ADD(a, &uses, "torch", "cuda");
    struct usage usage = {0};
    e->sdk->without_python = true;
    struct error *err = usage_resolve(e->sdk, &uses, &usage);
    if (err)
        exam_problem(e, "cuda-incomplete", error_text(a, err), err->hint);
    const struct error *headers = sdk_found(e->sdk)->torch_headers_error;
    if (headers)
        exam_problem(e, "cuda-incomplete", headers->message, headers->hint);
}

/* Other build systems take what is on `PATH`, so a mismatch there still bites the user. */
static void check_nvcc_on_path(struct exam *e) {
    struct arena *a = e->a;
    const char *program = fs_which(a, "nvcc");
    struct cuda first;
    if (!e->cuda || !program || cuda_open(a, program, &first) ||
        str_eq(release_minor_text(a, first.version), release_minor_text(a, e->cuda->version)))
        return;
    exam_remark(
        e, "other-nvcc-on-path",
        str_printf(a, "`nvcc` on `PATH` is %s; warpwheel uses %s, but other tools will not",
                   release_minor_text(a, first.version), release_minor_text(a, e->cuda->version)),
        str_printf(a, "run `export CUDA_HOME=%s PATH=%s:\"$PATH\"`", shell_quote(a, e->cuda->root),
                   shell_quote(a, path_dir(a, e->cuda->nvcc))));
}

static void check_overwritten_packages(struct exam *e) {
    struct arena *a = e->a;
    for (const struct nvidia_component *row = nvidia_components; e->python && row->name; row++) {
        if (row->packaging != NVIDIA_SEPARATE)
            continue;
        const char *older = nvidia_package(a, row, 12), *newer = nvidia_package(a, row, 13);
        for (size_t i = 0; i < e->python->site_dirs.count; i++) {
            const char *site = e->python->site_dirs.items[i];
            if (!site_package_version(a, site, older) || !site_package_version(a, site, newer))
                continue;
            const char *kept = e->torch && e->torch->cuda.major == 12 ? older : newer;
            exam_problem(
                e, "packages-overlap",
                str_printf(a, "`%s` and `%s` are both installed, and overwrite each other's files",
                           older, newer),
                str_printf(a, "run `pip uninstall -y %s %s && pip install %s==%s`", older, newer,
                           kept, site_package_version(a, site, kept)));
        }
    }
}

/* A library of pip's NVIDIA packages that `dir` has another file for, or NULL. */
static const char *shadowed_library(struct exam *e, const char *dir) {
    struct arena *a = e->a;
    if (!e->torch || !e->torch->site_dir)
        return NULL;
    struct strlist files = newest_first(a, e->torch->site_dir, "nvidia/*/lib/lib*.so.*");
    for (size_t i = 0; i < files.count; i++) {
        struct os_stat other = os_stat(path_join(a, dir, path_base(files.items[i])));
        if (other.kind == OS_FILE && other.size != os_stat(files.items[i]).size)
            return path_base(files.items[i]);
    }
    return NULL;
}

static void check_loader_path(struct exam *e) {
    struct arena *a = e->a;
    struct strlist dirs = path_list_split(a, os_env("LD_LIBRARY_PATH"));
    for (size_t i = 0; i < dirs.count; i++) {
        const char *dir = path_normalize(a, dirs.items[i]);
        const char *fix = str_printf(
            a, "take `%s` out of `LD_LIBRARY_PATH`, or run `unset LD_LIBRARY_PATH`", dir);
        if (str_eq(path_base(dir), "stubs") && fs_exists(path_join(a, dir, "libcuda.so.1")))
            exam_problem(
                e, "stub-on-loader-path",
                str_printf(a, "the stub in `%s` would be loaded in place of the driver", dir), fix);
        const char *library = shadowed_library(e, dir);
        if (library)
            exam_problem(
                e, "library-shadowed",
                str_printf(a, "`%s` in `%s` may be loaded in place of the one that torch came with",
                           library, dir),
                fix);
    }
}

static void check_counts(struct exam *e) {
    for (const char **name = variable_names(e->a, VAR_COUNT).items; *name; name++) {
        uint64_t number;
        const char *value = os_env(*name) ? str_trim(e->a, os_env(*name)) : "";
        if (*value && !str_to_u64(value, &number))
            exam_problem(e, "bad-variable",
                         str_printf(e->a, "`%s` is `%s`, not a number", *name, value),
                         str_printf(e->a, "run `unset %s`", *name));
    }
}

void exam_find_clashes(struct exam *e) {
    static void (*const checks[])(struct exam * e) = {
        check_python_headers,       check_driver,         check_gpus_are_covered,
        check_torch_has_gpu,        check_torch_compiles, check_nvcc_on_path,
        check_overwritten_packages, check_loader_path,    check_counts,
    };
    for (size_t i = 0; i < ARRAY_LEN(checks); i++)
        checks[i](e);
}
