#include "toolchain/target.h"

#include "base/path.h"
#include "base/run.h"
#include "base/variables.h"
#include "toolchain/arch.h"
#include "toolchain/cuda.h"
#include "toolchain/found.h"
#include "toolchain/libtorch.h"
#include "toolchain/python.h"
#include "toolchain/torch.h"
#include "toolchain/usage.h"

static struct error *find_asked_torch(struct sdk *sdk, const struct torch **out) {
    struct arena *a = sdk->arena;
    const char *wanted = sdk->asked.torch;
    if (sdk->libtorch_search && !sdk_found(sdk)->torch)
        TRY(libtorch_choose(sdk, sdk->libtorch_search));
    TRY(sdk_torch(sdk, out));
    struct release release = {0};
    if (wanted && !release_parse(wanted, &release))
        return error_usage(a, "`--torch` is `%s`, but it must be a version such as `2.11`", wanted);
    if (!wanted || release_starts((*out)->version, release))
        return NULL;
    const struct python *python;
    TRY(sdk_python(sdk, &python));
    struct error *err = error_usage(a, "torch %s was asked for, but `%s` has torch %s", wanted,
                                    python->executable, (*out)->version_text);
    return error_hint(a, err, "install that version there, or choose another `--python`");
}

struct error *target_choose_vendors(struct sdk *sdk, const struct strlist *uses,
                                    const struct backend_request *request) {
    const struct torch *torch = NULL;
    TRY(sdk_expect(sdk, uses));
    if (sdk->match_torch)
        TRY(find_asked_torch(sdk, &torch));
    return backends_choose(sdk, torch, request);
}

struct error *target_resolve(struct sdk *sdk, const struct strlist *uses, bool device_code) {
    if (!sdk->without_python)
        TRY(sdk_python(sdk, &sdk->python));
    if (!sdk->backends_chosen)
        TRY(target_choose_vendors(sdk, uses, &(struct backend_request){0}));
    if (uses_has_kind(sdk->arena, uses, "torch")) {
        sdk->match_torch = true;
        TRY(find_asked_torch(sdk, &sdk->torch));
    }
    if (!sdk->enabled[BACKEND_CUDA])
        return NULL;
    TRY(sdk_cuda(sdk, &sdk->cuda));
    if (!device_code)
        return NULL;
    TRY(sdk_cuda_host_compiler(sdk, &sdk->host_compiler));
    return sdk_cuda_archs(sdk, &sdk->archs);
}

struct strlist target_vendor_names(const struct sdk *sdk, enum backend first) {
    struct strlist names = {0};
    for (enum backend backend = first; backend < BACKEND_NONE; backend++)
        if (sdk->enabled[backend])
            strlist_add(sdk->arena, &names, backend_name(backend));
    return names;
}

/* The system's own folders are the same everywhere, and hold more than what `name` says. */
static void add_root(struct arena *a, struct path_map *paths, const char *path, const char *name) {
    if (!str_in(path, ARGV("/", "/usr", "/usr/local")))
        path_map_add(a, paths, path, name);
}

void target_add_roots(const struct sdk *sdk, const char *project_dir, struct path_map *paths) {
    struct arena *a = sdk->arena;
    const struct python *python = sdk->python;
    if (sdk->cuda)
        add_root(a, paths, sdk->cuda->root, "cuda");
    if (sdk->torch && sdk->libtorch)
        add_root(a, paths, sdk->torch->root, "libtorch");
    if (!python)
        return;
    if (python->include_dirs.count)
        add_root(a, paths, python->include_dirs.items[0], "python");
    for (size_t i = 0; i < python->site_dirs.count; i++)
        if (!str_eq(python->site_dirs.items[i], project_dir))
            add_root(a, paths, python->site_dirs.items[i], "site-packages");
    if (!str_eq(python->prefix, project_dir) &&
        !(sdk->cuda && str_eq(python->prefix, sdk->cuda->root)))
        add_root(a, paths, python->prefix, "prefix");
}

const char *vendor_arch_variable(struct arena *a, enum backend vendor) {
    return variable_names(a, vendor == BACKEND_ROCM ? VAR_HIP_ARCHS : VAR_CUDA_ARCHS).items[0];
}

static void export_cuda(const struct sdk *sdk, const char *mirror, struct strlist *env) {
    struct arena *a = sdk->arena;
    for (const char *const *name = ARGV("CUDA_HOME", "CUDA_PATH", "CUDAToolkit_ROOT"); *name;
         name++)
        strlist_addf(a, env, "%s=%s", *name, mirror ? mirror : sdk->cuda->root);
    strlist_addf(a, env, "CUDACXX=%s",
                 mirror ? program_in(a, mirror, "bin/nvcc") : sdk->cuda->nvcc);
    if (!sdk->archs)
        return;
    strlist_addf(a, env, "CUDAHOSTCXX=%s", sdk->host_compiler->path);
    strlist_addf(a, env, "TORCH_CUDA_ARCH_LIST=%s", arch_list_torch(a, sdk->archs));
    strlist_addf(a, env, "CUDAARCHS=%s", arch_list_cmake(a, sdk->archs));
}

struct error *target_export(struct sdk *sdk, const char *cuda_root, struct strlist *env) {
    struct arena *a = sdk->arena;
    struct backend_sdk found;
    if (sdk->cuda)
        export_cuda(sdk, cuda_root, env);
    if (sdk->enabled[BACKEND_ROCM]) {
        const struct strlist *archs;
        TRY(backend_sdk(sdk, BACKEND_ROCM, &found));
        TRY(sdk_hip_archs(sdk, &archs));
        strlist_addf(a, env, "ROCM_HOME=%s", found.root);
        strlist_addf(a, env, "ROCM_PATH=%s", found.root);
        strlist_addf(a, env, "PYTORCH_ROCM_ARCH=%s", strlist_join(a, archs, ";"));
    }
    if (sdk->enabled[BACKEND_ASCEND]) {
        TRY(backend_sdk(sdk, BACKEND_ASCEND, &found));
        strlist_addf(a, env, "ASCEND_HOME_PATH=%s", found.root);
    }
    return NULL;
}
