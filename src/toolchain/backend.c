#include "toolchain/backend.h"

#include "base/os/os.h"
#include "base/report.h"
#include "project/condition.h"
#include "toolchain/ascend.h"
#include "toolchain/cuda.h"
#include "toolchain/found.h"
#include "toolchain/metal.h"
#include "toolchain/rocm.h"
#include "toolchain/torch.h"

#include <string.h>

const char *backend_name(enum backend backend) {
    return backend_names[backend];
}

bool backend_by_name(const char *name, enum backend *out) {
    for (enum backend backend = 0; backend < BACKEND_COUNT; backend++) {
        if (str_eq(backend_names[backend], name)) {
            *out = backend;
            return true;
        }
    }
    return false;
}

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

struct error *backends_choose(struct sdk *sdk, const struct torch *torch,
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
