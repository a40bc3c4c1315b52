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

static struct error *find_toolkit(struct target *target, enum vendor vendor, bool may_fetch,
                                  struct vendor_toolkit *out) {
    const struct cuda *cuda;
    const struct rocm *rocm;
    const struct metal *metal;
    const struct ascend *ascend;
    *out = (struct vendor_toolkit){0};
    switch (vendor) {
    case VENDOR_CUDA:
        TRY(may_fetch ? target_cuda(target, &cuda) : target_installed_cuda(target, &cuda));
        *out = (struct vendor_toolkit){cuda->root, cuda->version};
        break;
    case VENDOR_ROCM:
        TRY(target_rocm(target, &rocm));
        *out = (struct vendor_toolkit){rocm->root, rocm->version};
        break;
    case VENDOR_METAL:
        TRY(target_metal(target, &metal));
        *out = (struct vendor_toolkit){metal->root, metal->version};
        break;
    case VENDOR_ASCEND:
        TRY(target_ascend(target, &ascend));
        *out = (struct vendor_toolkit){ascend->root, ascend->version};
        break;
    default:
        break;
    }
    return NULL;
}

struct error *target_toolkit(struct target *target, enum vendor vendor,
                             struct vendor_toolkit *out) {
    return find_toolkit(target, vendor, true, out);
}

struct ballot {
    struct target *target;
    struct arena *a;
    const struct torch *torch;
    enum vendor order[VENDOR_COUNT];
    size_t count;
    bool listed[VENDOR_COUNT];
    const char *on[VENDOR_COUNT], *off[VENDOR_COUNT]; /* what forced it, or NULL */
    const char *auto_off;                             /* the same for detection as a whole */
};

/* On a ROCm torch, hipify makes a CUDA project a ROCm one. */
static enum vendor served_by(const struct ballot *b, enum vendor vendor) {
    return vendor == VENDOR_CUDA && b->torch && b->torch->hip.parts ? VENDOR_ROCM : vendor;
}

static void add_to_order(struct ballot *b, enum vendor vendor) {
    enum vendor server = served_by(b, vendor);
    if (!b->listed[server])
        b->order[b->count++] = server;
    b->listed[server] = true;
}

static struct error *lookup(struct arena *a, const char *name, enum vendor *out) {
    if (vendor_by_name(name, out))
        return NULL;
    struct strlist all = {0};
    strlist_add_array(a, &all, vendor_names);
    return error_hint(a, error_usage(a, "there is no vendor `%s`", name), "the vendors are %s",
                      quoted_list(a, &all));
}

static struct error *read_order(struct ballot *b, const struct strlist *order) {
    for (size_t i = 0; i < order->count; i++) {
        const char *entry = order->items[i];
        size_t head = strcspn(entry, "<>=!~");
        enum vendor vendor = VENDOR_NONE;
        TRY(lookup(b->a, str_trim(b->a, str_slice(b->a, entry, head)), &vendor));
        TRY(release_range_check(b->a, entry + head));
        if (entry[head])
            target_add_range(b->target, vendor, entry + head);
        add_to_order(b, vendor);
    }
    for (enum vendor vendor = 0; order->count == 0 && vendor < VENDOR_NONE; vendor++)
        if (target_found(b->target)->expected[vendor])
            add_to_order(b, vendor);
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
        enum vendor vendor = VENDOR_NONE;
        TRY(lookup(b->a, forced->items[i], &vendor));
        b->on[served_by(b, vendor)] = "an option of the project";
    }
    return NULL;
}

static struct error *read_switches(struct ballot *b, const struct vendor_request *request) {
    struct arena *a = b->a;
    TRY(read_options(b, &request->forced_on));
    if (!request->env_prefix)
        return NULL;
    const char *stem =
        str_printf(a, "%s%s", request->env_prefix, str_ends(request->env_prefix, "_") ? "" : "_");
    for (enum vendor vendor = 0; vendor < VENDOR_NONE; vendor++) {
        const char *variable = str_printf(a, "%s%s", stem, str_upper(a, vendor_names[vendor]));
        /* Turning CUDA off says nothing about ROCm, whatever torch is. */
        TRY(read_switch(a, variable, &b->on[served_by(b, vendor)], &b->off[vendor]));
    }
    const char *auto_on = NULL;
    return read_switch(a, str_printf(a, "%sAUTO", stem), &auto_on, &b->auto_off);
}

static struct error *check_switches(const struct ballot *b, bool has_order) {
    for (enum vendor vendor = 0; vendor < VENDOR_COUNT; vendor++) {
        const char *on = b->on[vendor];
        const char *off = b->off[vendor];
        if (!off && vendor != VENDOR_NONE)
            off = b->on[VENDOR_NONE];
        if (on && off)
            return error_hint(b->a,
                              error_usage(b->a, "%s turns the vendor `%s` on, and %s turns it off",
                                          on, vendor_names[vendor], off),
                              "drop one of the two");
        if (on && has_order && vendor != VENDOR_NONE && !b->listed[vendor])
            return error_hint(
                b->a,
                error_usage(b->a, "%s asks for `%s`, which is not in the project's `backends`", on,
                            vendor_names[vendor]),
                "add it to `backends` in `[tool.warpwheel]`, or build without that setting");
    }
    return NULL;
}

static struct error *enable(struct ballot *b, enum vendor vendor, bool may_fetch) {
    struct vendor_toolkit found;
    TRY(find_toolkit(b->target, vendor, may_fetch, &found));
    b->target->enabled[vendor] = true;
    report_detail("vendor `%s`: %s, in `%s`", vendor_names[vendor],
                  release_text(b->a, found.version), found.root ? found.root : "");
    return NULL;
}

/* An installed SDK is no use when torch was built for another vendor, or for none. */
static const char *why_skipped(const struct ballot *b, enum vendor vendor) {
    if (b->off[vendor])
        return str_printf(b->a, "turned off by %s", b->off[vendor]);
    if (vendor != VENDOR_NONE && b->auto_off)
        return str_printf(b->a, "not looked for, because of %s", b->auto_off);
    bool unsuited = b->torch && ((vendor == VENDOR_CUDA && !b->torch->cuda.parts) ||
                                 (vendor == VENDOR_ROCM && !b->torch->hip.parts));
    if (unsuited && b->count > 1)
        return str_printf(b->a, "torch %s was built without it", b->torch->version_text);
    return NULL;
}

static struct error *enable_first_found(struct ballot *b) {
    struct strbuf reasons = {0};
    struct error *first_fault = NULL;
    size_t tried = 0;
    for (size_t i = 0; i < b->count; i++) {
        enum vendor vendor = b->order[i];
        const char *reason = why_skipped(b, vendor);
        if (!reason && vendor == VENDOR_NONE) {
            b->target->enabled[VENDOR_NONE] = true;
            if (reasons.size)
                report_warning("building without a GPU vendor%s", reasons.data);
            return NULL;
        }
        if (!reason) {
            struct error *err = enable(b, vendor, false);
            if (!err && b->count > 1)
                report_note("using the vendor `%s`%s", vendor_names[vendor], strbuf_text(&reasons));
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
        strbuf_addf(b->a, &reasons, "\n  %s: %s", vendor_names[vendor], reason);
    }
    /* Nothing that is installed will do, so CUDA, which can be fetched, is required. */
    if (b->listed[VENDOR_CUDA] && !why_skipped(b, VENDOR_CUDA)) {
        struct error *err = enable(b, VENDOR_CUDA, true);
        if (!err || tried == 1)
            return err;
        first_fault = err;
    }
    if (tried == 1)
        return first_fault;
    struct error *err =
        error_new(b->a, "none of the project's vendors can be used%s", strbuf_text(&reasons));
    if (first_fault && first_fault->hint)
        return error_hint(b->a, err, "%s", first_fault->hint);
    return error_hint(b->a, err, "turn one on, or add `none` to `backends` to allow a CPU build");
}

static bool any_gpu_enabled(const struct target *target) {
    for (enum vendor vendor = 0; vendor < VENDOR_NONE; vendor++)
        if (target->enabled[vendor])
            return true;
    return false;
}

static struct error *enable_forced(struct ballot *b, bool has_order) {
    for (enum vendor vendor = 0; vendor < VENDOR_NONE; vendor++)
        if (b->on[vendor])
            TRY(error_wrap(b->a, enable(b, vendor, true), "%s asks for the vendor `%s`",
                           b->on[vendor], vendor_names[vendor]));
    /* Without `backends` there is no choice to make: all that `uses` names is required. */
    for (size_t i = 0; !has_order && i < b->count; i++)
        if (!b->off[b->order[i]] && !b->target->enabled[b->order[i]])
            TRY(enable(b, b->order[i], true));
    return NULL;
}

static struct error *enable_vendors(struct target *target, const struct torch *torch,
                                    const struct vendor_request *request) {
    struct ballot b = {.target = target, .a = target->arena, .torch = torch};
    bool has_order = request->order.count > 0;
    memset(target->enabled, 0, sizeof target->enabled);
    TRY(read_order(&b, &request->order));
    TRY(read_switches(&b, request));
    TRY(check_switches(&b, has_order));
    /* Naming a toolkit is asking for it. */
    if (target->asked.cuda && b.listed[VENDOR_CUDA] && !b.off[VENDOR_CUDA] && !b.on[VENDOR_CUDA])
        b.on[VENDOR_CUDA] = has_order && b.count > 1 ? "`--cuda`" : NULL;
    if (!b.on[VENDOR_NONE])
        TRY(enable_forced(&b, has_order));
    if (has_order && !b.on[VENDOR_NONE] && !any_gpu_enabled(target))
        TRY(enable_first_found(&b));
    target->enabled[VENDOR_NONE] = !any_gpu_enabled(target);
    target->vendors_chosen = true;
    return NULL;
}

static struct error *find_asked_torch(struct target *target, const struct torch **out) {
    struct arena *a = target->arena;
    const char *wanted = target->asked.torch;
    if (target->libtorch_search && !target_found(target)->torch)
        TRY(libtorch_choose(target, target->libtorch_search));
    TRY(target_torch(target, out));
    struct release release = {0};
    if (wanted && !release_parse(wanted, &release))
        return error_usage(a, "`--torch` is `%s`, but it must be a version such as `2.11`", wanted);
    if (!wanted || release_starts((*out)->version, release))
        return NULL;
    const struct python *python;
    TRY(target_python(target, &python));
    struct error *err = error_usage(a, "torch %s was asked for, but `%s` has torch %s", wanted,
                                    python->executable, (*out)->version_text);
    return error_hint(a, err, "install that version there, or choose another `--python`");
}

struct error *target_choose_vendors(struct target *target, const struct strlist *uses,
                                    const struct vendor_request *request) {
    const struct torch *torch = NULL;
    TRY(target_expect(target, uses));
    if (target->match_torch)
        TRY(find_asked_torch(target, &torch));
    return enable_vendors(target, torch, request);
}

struct error *target_resolve(struct target *target, const struct strlist *uses, bool device_code) {
    if (!target->without_python)
        TRY(target_python(target, &target->python));
    if (!target->vendors_chosen)
        TRY(target_choose_vendors(target, uses, &(struct vendor_request){0}));
    if (uses_has_kind(target->arena, uses, "torch")) {
        target->match_torch = true;
        TRY(find_asked_torch(target, &target->torch));
    }
    if (!target->enabled[VENDOR_CUDA])
        return NULL;
    TRY(target_cuda(target, &target->cuda));
    if (!device_code)
        return NULL;
    TRY(target_cuda_host_compiler(target, &target->host_compiler));
    return target_cuda_archs(target, &target->archs);
}

struct strlist target_vendor_names(const struct target *target, enum vendor first) {
    struct strlist names = {0};
    for (enum vendor vendor = first; vendor < VENDOR_NONE; vendor++)
        if (target->enabled[vendor])
            strlist_add(target->arena, &names, vendor_name(vendor));
    return names;
}

/* The system's own folders are the same everywhere, and hold more than what `name` says. */
static void add_root(struct arena *a, struct path_map *paths, const char *path, const char *name) {
    if (!str_in(path, ARGV("/", "/usr", "/usr/local")))
        path_map_add(a, paths, path, name);
}

void target_add_roots(const struct target *target, const char *project_dir,
                      struct path_map *paths) {
    struct arena *a = target->arena;
    const struct python *python = target->python;
    if (target->cuda)
        add_root(a, paths, target->cuda->root, "cuda");
    if (target->torch && target->libtorch)
        add_root(a, paths, target->torch->root, "libtorch");
    if (!python)
        return;
    if (python->include_dirs.count)
        add_root(a, paths, python->include_dirs.items[0], "python");
    for (size_t i = 0; i < python->site_dirs.count; i++)
        if (!str_eq(python->site_dirs.items[i], project_dir))
            add_root(a, paths, python->site_dirs.items[i], "site-packages");
    if (!str_eq(python->prefix, project_dir) &&
        !(target->cuda && str_eq(python->prefix, target->cuda->root)))
        add_root(a, paths, python->prefix, "prefix");
}

const char *vendor_arch_variable(struct arena *a, enum vendor vendor) {
    return variable_names(a, vendor == VENDOR_ROCM ? VAR_HIP_ARCHS : VAR_CUDA_ARCHS).items[0];
}

static void export_cuda(const struct target *target, const char *mirror, struct strlist *env) {
    struct arena *a = target->arena;
    for (const char *const *name = ARGV("CUDA_HOME", "CUDA_PATH", "CUDAToolkit_ROOT"); *name;
         name++)
        strlist_addf(a, env, "%s=%s", *name, mirror ? mirror : target->cuda->root);
    strlist_addf(a, env, "CUDACXX=%s",
                 mirror ? program_in(a, mirror, "bin/nvcc") : target->cuda->nvcc);
    if (!target->archs)
        return;
    strlist_addf(a, env, "CUDAHOSTCXX=%s", target->host_compiler->path);
    strlist_addf(a, env, "TORCH_CUDA_ARCH_LIST=%s", arch_list_torch(a, target->archs));
    strlist_addf(a, env, "CUDAARCHS=%s", arch_list_cmake(a, target->archs));
}

struct error *target_export(struct target *target, const char *cuda_root, struct strlist *env) {
    struct arena *a = target->arena;
    struct vendor_toolkit found;
    if (target->cuda)
        export_cuda(target, cuda_root, env);
    if (target->enabled[VENDOR_ROCM]) {
        const struct strlist *archs;
        TRY(target_toolkit(target, VENDOR_ROCM, &found));
        TRY(target_hip_archs(target, &archs));
        strlist_addf(a, env, "ROCM_HOME=%s", found.root);
        strlist_addf(a, env, "ROCM_PATH=%s", found.root);
        strlist_addf(a, env, "PYTORCH_ROCM_ARCH=%s", strlist_join(a, archs, ";"));
    }
    if (target->enabled[VENDOR_ASCEND]) {
        TRY(target_toolkit(target, VENDOR_ASCEND, &found));
        strlist_addf(a, env, "ASCEND_HOME_PATH=%s", found.root);
    }
    return NULL;
}
