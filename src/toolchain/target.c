#include "toolchain/target.h"

#include "base/os/os.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "base/variables.h"
#include "project/condition.h"
#include "toolchain/arch.h"
#include "toolchain/cuda.h"
#include "toolchain/python.h"
#include "toolchain/search.h"
#include "toolchain/torch.h"
#include "toolchain/usage.h"
#include "toolchain/vendors.h"

#include <string.h>

static struct error *find_sdk(struct sdk *sdk, enum backend backend, bool may_fetch,
                              struct backend_sdk *out) {
    const struct cuda *cuda;
    const struct rocm *rocm;
    const struct metal *metal;
    const struct ascend *ascend;
    *out = (struct backend_sdk){0};
    switch (backend) {
    case BACKEND_CUDA:
        TRY(may_fetch ? sdk_cuda(sdk, &cuda) : sdk_installed_cuda(sdk, &cuda));
        *out = (struct backend_sdk){cuda->root, cuda->version};
        break;
    case BACKEND_ROCM:
        TRY(sdk_rocm(sdk, &rocm));
        *out = (struct backend_sdk){rocm->root, rocm->version};
        break;
    case BACKEND_METAL:
        TRY(sdk_metal(sdk, &metal));
        *out = (struct backend_sdk){metal->root, metal->version};
        break;
    case BACKEND_ASCEND:
        TRY(sdk_ascend(sdk, &ascend));
        *out = (struct backend_sdk){ascend->root, ascend->version};
        break;
    default:
        break;
    }
    return NULL;
}

struct error *backend_sdk(struct sdk *sdk, enum backend backend, struct backend_sdk *out) {
    return find_sdk(sdk, backend, true, out);
}

struct ballot {
    struct sdk *sdk;
    struct arena *a;
    const struct torch *torch;
    enum backend order[BACKEND_COUNT];
    size_t count;
    bool listed[BACKEND_COUNT];
    const char *on[BACKEND_COUNT], *off[BACKEND_COUNT]; /* what forced it, or NULL */
    const char *auto_off;                               /* the same for detection as a whole */
};

/* On a ROCm torch, hipify makes a CUDA project a ROCm one. */
static enum backend served_by(const struct ballot *b, enum backend backend) {
    return backend == BACKEND_CUDA && b->torch && b->torch->hip.parts ? BACKEND_ROCM : backend;
}

static void add_to_order(struct ballot *b, enum backend backend) {
    enum backend server = served_by(b, backend);
    if (!b->listed[server])
        b->order[b->count++] = server;
    b->listed[server] = true;
}

static struct error *lookup(struct arena *a, const char *name, enum backend *out) {
    if (backend_by_name(name, out))
        return NULL;
    struct strlist all = {0};
    strlist_add_array(a, &all, backend_names);
    return error_hint(a, error_usage(a, "there is no back end `%s`", name), "the back ends are %s",
                      quoted_list(a, &all));
}

static struct error *read_order(struct ballot *b, const struct strlist *order) {
    for (size_t i = 0; i < order->count; i++) {
        const char *entry = order->items[i];
        size_t head = strcspn(entry, "<>=!~");
        enum backend backend = BACKEND_NONE;
        TRY(lookup(b->a, str_trim(b->a, str_slice(b->a, entry, head)), &backend));
        TRY(release_range_check(b->a, entry + head));
        if (entry[head])
            sdk_add_range(b->sdk, backend, entry + head);
        add_to_order(b, backend);
    }
    for (enum backend backend = 0; order->count == 0 && backend < BACKEND_NONE; backend++)
        if (sdk_found(b->sdk)->expected[backend])
            add_to_order(b, backend);
    return NULL;
}

static struct error *read_switch(struct arena *a, const char *variable, const char **on,
                                 const char **off) {
    const char *value = os_env(variable);
    bool is_on;
    if (!value)
        return NULL;
    if (!str_to_bool(value, &is_on))
        return error_hint(
            a, error_usage(a, "`%s` is `%s`, which is neither on nor off", variable, value),
            "use `1`, `true`, `on` or `yes`, or `0`, `false`, `off` or `no`");
    *(is_on ? on : off) = str_printf(a, "`%s=%s`", variable, value);
    return NULL;
}

static struct error *read_options(struct ballot *b, const struct strlist *forced) {
    for (size_t i = 0; i < forced->count; i++) {
        enum backend backend = BACKEND_NONE;
        TRY(lookup(b->a, forced->items[i], &backend));
        b->on[served_by(b, backend)] = "an option of the project";
    }
    return NULL;
}

static struct error *read_switches(struct ballot *b, const struct backend_request *request) {
    struct arena *a = b->a;
    TRY(read_options(b, &request->forced_on));
    if (!request->env_prefix)
        return NULL;
    const char *stem =
        str_printf(a, "%s%s", request->env_prefix, str_ends(request->env_prefix, "_") ? "" : "_");
    for (enum backend backend = 0; backend < BACKEND_NONE; backend++) {
        const char *variable = str_printf(a, "%s%s", stem, str_upper(a, backend_names[backend]));
        /* Turning CUDA off says nothing about ROCm, whatever torch is. */
        TRY(read_switch(a, variable, &b->on[served_by(b, backend)], &b->off[backend]));
    }
    const char *auto_on = NULL;
    return read_switch(a, str_printf(a, "%sAUTO", stem), &auto_on, &b->auto_off);
}

static struct error *check_switches(const struct ballot *b, bool has_order) {
    for (enum backend backend = 0; backend < BACKEND_COUNT; backend++) {
        const char *on = b->on[backend];
        const char *off = b->off[backend];
        if (!off && backend != BACKEND_NONE)
            off = b->on[BACKEND_NONE];
        if (on && off)
            return error_usage(b->a, "%s turns the back end `%s` on, and %s turns it off", on,
                               backend_names[backend], off);
        if (on && has_order && backend != BACKEND_NONE && !b->listed[backend])
            return error_usage(b->a, "%s asks for `%s`, which is not in the project's `backends`",
                               on, backend_names[backend]);
    }
    return NULL;
}

static struct error *enable(struct ballot *b, enum backend backend, bool may_fetch) {
    struct backend_sdk found;
    TRY(find_sdk(b->sdk, backend, may_fetch, &found));
    b->sdk->enabled[backend] = true;
    report_detail("back end `%s`: %s, in `%s`", backend_names[backend],
                  release_text(b->a, found.version), found.root ? found.root : "");
    return NULL;
}

/* An installed SDK is no use when torch was built for another vendor, or for none. */
static const char *why_skipped(const struct ballot *b, enum backend backend) {
    if (b->off[backend])
        return str_printf(b->a, "turned off by %s", b->off[backend]);
    if (backend != BACKEND_NONE && b->auto_off)
        return str_printf(b->a, "not looked for, because of %s", b->auto_off);
    bool unsuited = b->torch && ((backend == BACKEND_CUDA && !b->torch->cuda.parts) ||
                                 (backend == BACKEND_ROCM && !b->torch->hip.parts));
    if (unsuited && b->count > 1)
        return str_printf(b->a, "torch %s was built without it", b->torch->version_text);
    return NULL;
}

static struct error *enable_first_found(struct ballot *b) {
    struct strbuf reasons = {0};
    struct error *first_fault = NULL;
    size_t tried = 0;
    for (size_t i = 0; i < b->count; i++) {
        enum backend backend = b->order[i];
        const char *reason = why_skipped(b, backend);
        if (!reason && backend == BACKEND_NONE) {
            b->sdk->enabled[BACKEND_NONE] = true;
            if (reasons.size)
                report_warning("building without a GPU back end%s", reasons.data);
            return NULL;
        }
        if (!reason) {
            struct error *err = enable(b, backend, false);
            if (!err && b->count > 1)
                report_note("using the back end `%s`%s", backend_names[backend],
                            strbuf_text(&reasons));
            if (!err)
                return NULL;
            report_detail("%s", error_text(b->a, err));
            first_fault = tried++ ? first_fault : err;
            reason = error_text(b->a, err);
            const char *places = strstr(reason, "\n  looked in");
            reason = str_replace(
                b->a, places ? str_slice(b->a, reason, (size_t)(places - reason)) : reason, "\n",
                "\n  ");
        }
        strbuf_addf(b->a, &reasons, "\n  %s: %s", backend_names[backend], reason);
    }
    /* Nothing that is installed will do, so CUDA, which can be fetched, is required. */
    if (b->listed[BACKEND_CUDA] && !why_skipped(b, BACKEND_CUDA)) {
        struct error *err = enable(b, BACKEND_CUDA, true);
        if (!err || tried == 1)
            return err;
        first_fault = err;
    }
    if (tried == 1)
        return first_fault;
    struct error *err =
        error_new(b->a, "none of the project's back ends can be used%s", strbuf_text(&reasons));
    if (first_fault && first_fault->hint)
        return error_hint(b->a, err, "%s", first_fault->hint);
    return error_hint(b->a, err, "turn one on, or add `none` to `backends` to allow a CPU build");
}

static bool any_gpu_enabled(const struct sdk *sdk) {
    for (enum backend backend = 0; backend < BACKEND_NONE; backend++)
        if (sdk->enabled[backend])
            return true;
    return false;
}

static struct error *enable_forced(struct ballot *b, bool has_order) {
    for (enum backend backend = 0; backend < BACKEND_NONE; backend++)
        if (b->on[backend])
            TRY(error_wrap(b->a, enable(b, backend, true), "%s asks for the back end `%s`",
                           b->on[backend], backend_names[backend]));
    /* Without `backends` there is no choice to make: all that `uses` names is required. */
    for (size_t i = 0; !has_order && i < b->count; i++)
        if (!b->off[b->order[i]] && !b->sdk->enabled[b->order[i]])
            TRY(enable(b, b->order[i], true));
    return NULL;
}

static struct error *backends_choose(struct sdk *sdk, const struct torch *torch,
                                     const struct backend_request *request) {
    struct ballot b = {.sdk = sdk, .a = sdk->arena, .torch = torch};
    bool has_order = request->order.count > 0;
    memset(sdk->enabled, 0, sizeof sdk->enabled);
    TRY(read_order(&b, &request->order));
    TRY(read_switches(&b, request));
    TRY(check_switches(&b, has_order));
    /* Naming a toolkit is asking for it. */
    if (sdk->asked.cuda && b.listed[BACKEND_CUDA] && !b.off[BACKEND_CUDA] && !b.on[BACKEND_CUDA])
        b.on[BACKEND_CUDA] = has_order && b.count > 1 ? "`--cuda`" : NULL;
    if (!b.on[BACKEND_NONE])
        TRY(enable_forced(&b, has_order));
    if (has_order && !b.on[BACKEND_NONE] && !any_gpu_enabled(sdk))
        TRY(enable_first_found(&b));
    sdk->enabled[BACKEND_NONE] = !any_gpu_enabled(sdk);
    sdk->backends_chosen = true;
    return NULL;
}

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
