/* Which of the flag, the variables, the file and the default gives a vendor's architectures. */
#include "toolchain/arch.h"

#include "base/os/os.h"
#include "base/run.h"
#include "base/variables.h"
#include "toolchain/ascend.h"
#include "toolchain/cuda.h"
#include "toolchain/found.h"
#include "toolchain/gpu.h"
#include "toolchain/rocm.h"

#include <string.h>

struct choice {
    struct strlist items;
    const char *origin;
    const char *variable; /* NULL unless one gave the items */
};

#define SCRIPT_LIST "script"

static bool says_script(struct arena *a, const char *text) {
    struct strlist items = arch_items(a, text ? str_lower(a, text) : "");
    return strlist_has(&items, SCRIPT_LIST);
}

/* One list may serve several vendors; a vendor's own variable is taken whole. */
static struct strlist items_for(struct arena *a, enum backend vendor, const char *text) {
    struct strlist all = arch_items(a, text ? text : ""), own = {0};
    for (size_t i = 0; i < all.count; i++)
        if ((arch_vendor(a, all.items[i]) == vendor && !str_eq_nocase(all.items[i], SCRIPT_LIST)) ||
            (vendor == BACKEND_ROCM && str_eq_nocase(all.items[i], "native")))
            strlist_add(a, &own, all.items[i]);
    return own;
}

/* No items means that nobody chose. */
static struct choice choose(struct sdk *sdk, enum backend vendor, unsigned role) {
    struct arena *a = sdk->arena;
    struct choice flag = {items_for(a, vendor, sdk->asked.arch), "`--arch`", NULL};
    struct choice file = {items_for(a, vendor, sdk->file_arch), "`arch` in pyproject.toml", NULL};
    if (flag.items.count)
        return flag;
    for (const char **variables = variable_names(a, role).items; variables && *variables;
         variables++) {
        const char *value = os_env(*variables);
        struct choice variable = {arch_items(a, value ? value : ""),
                                  str_printf(a, "`%s`", *variables), *variables};
        if (variable.items.count == 0)
            continue;
        if (file.items.count)
            sdk_note(sdk, "`%s=%s` overrides %s", *variables, value, file.origin);
        return variable;
    }
    return file;
}

static bool yields_to_script(const struct sdk *sdk) {
    return says_script(sdk->arena, sdk->asked.arch ? sdk->asked.arch : sdk->file_arch);
}

/* CMake's variables only give a default, which a project is free to replace. */
static bool is_named(const struct sdk *sdk, const struct choice *choice) {
    return choice->items.count && !yields_to_script(sdk) &&
           (!choice->variable || strstr(choice->variable, "TORCH_"));
}

static struct error *choose_cuda(struct sdk *sdk, struct arch_list *list) {
    struct arena *a = sdk->arena;
    const struct cuda *cuda;
    TRY(sdk_cuda(sdk, &cuda));
    struct choice choice = choose(sdk, BACKEND_CUDA, VAR_CUDA_ARCHS);
    struct error *err = arch_parse(a, strlist_join(a, &choice.items, ";"), cuda,
                                   str_eq(choice.variable, "CUDAARCHS"), list);
    if (err)
        return error_wrap(a, err, "cannot use the architectures from %s", choice.origin);
    bool is_default = !list->count;
    if (is_default)
        TRY(arch_parse(a, "default", cuda, false, list));
    list->origin = is_default ? "the default" : choice.origin;
    list->is_named = !is_default && is_named(sdk, &choice);
    list->yields_to_script = yields_to_script(sdk);
    if (!is_default || list->yields_to_script)
        return NULL;
    sdk_note(sdk,
             "compiling for the default architectures, %s; fewer build faster: set `arch`, or "
             "`TORCH_CUDA_ARCH_LIST=native` for this machine's GPU",
             arch_list_torch(a, list));
    return NULL;
}

struct error *sdk_cuda_archs(struct sdk *sdk, const struct arch_list **out) {
    struct sdk_found *found = sdk_found(sdk);
    if (!found->cuda_archs) {
        struct arch_list *list = ARENA_NEW(sdk->arena, struct arch_list);
        TRY(choose_cuda(sdk, list));
        found->cuda_archs = list;
    }
    *out = found->cuda_archs;
    return NULL;
}

/* `gfx90a`, `gfx11-generic`, `gfx90a:sramecc+:xnack-` */
static bool is_hip_target(struct arena *a, const char *target) {
    struct strlist parts = str_split(a, target, ":");
    const char *processor = parts.count ? str_after(parts.items[0], "gfx") : NULL;
    if (!processor || str_ends(target, ":"))
        return false;
    size_t digits = strspn(processor, "0123456789abcdef");
    bool is_generic = digits > 0 && str_ends(processor, "-generic");
    if (!is_generic && (digits < 3 || digits > 4 || processor[digits]))
        return false;
    for (size_t i = 1; i < parts.count; i++)
        if (!str_in(parts.items[i], ARGV("sramecc+", "sramecc-", "xnack+", "xnack-")))
            return false;
    return true;
}

static struct error *add_hip_item(struct arena *a, const char *item, struct strlist *targets) {
    const char *target = str_lower(a, item);
    if (str_eq(target, "native")) {
        struct strlist gpus = gpus_amd(a);
        strlist_extend_unique(a, targets, &gpus);
        return gpus.count ? NULL
                          : error_usage(a, "`%s` needs an AMD GPU, and none is visible", item);
    }
    if (!is_hip_target(a, target))
        return error_usage(a, "`%s` is not an AMD GPU target", item);
    strlist_add_unique(a, targets, target);
    return NULL;
}

static void add_default_hip_targets(struct sdk *sdk, const struct rocm *rocm,
                                    struct strlist *targets) {
    struct arena *a = sdk->arena;
    static const struct {
        const char *target, *releases;
    } defaults[] = {
        {"gfx908", "<6"},  {"gfx90a", ""},     {"gfx942", ">=6"},    {"gfx950", ">=7"},
        {"gfx1030", "<7"}, {"gfx1100", ">=6"}, {"gfx1201", ">=6.4"},
    };
    for (size_t i = 0; i < ARRAY_LEN(defaults); i++)
        if (release_in_range(rocm->version, defaults[i].releases))
            strlist_add(a, targets, defaults[i].target);
    sdk_note(sdk,
             "compiling for the default AMD targets, %s; set `arch` or `PYTORCH_ROCM_ARCH` to "
             "choose others",
             strlist_join(a, targets, ";"));
}

static struct error *choose_hip(struct sdk *sdk, struct strlist *targets) {
    struct arena *a = sdk->arena;
    const struct rocm *rocm;
    TRY(sdk_rocm(sdk, &rocm));
    struct choice choice = choose(sdk, BACKEND_ROCM, VAR_HIP_ARCHS);
    for (size_t i = 0; i < choice.items.count; i++) {
        struct error *err = add_hip_item(a, choice.items.items[i], targets);
        if (err)
            return error_hint(a,
                              error_wrap(a, err, "cannot use the targets from %s", choice.origin),
                              "write items such as `gfx942` or `gfx90a:xnack+`");
    }
    sdk_found(sdk)->has_named_hip_archs = is_named(sdk, &choice);
    if (targets->count == 0)
        add_default_hip_targets(sdk, rocm, targets);
    return NULL;
}

struct error *sdk_hip_archs(struct sdk *sdk, const struct strlist **out) {
    struct sdk_found *found = sdk_found(sdk);
    if (!found->hip_archs) {
        struct strlist *targets = ARENA_NEW(sdk->arena, struct strlist);
        TRY(choose_hip(sdk, targets));
        found->hip_archs = targets;
    }
    *out = found->hip_archs;
    return NULL;
}

struct error *sdk_named_archs(struct sdk *sdk, const struct arch_list *cuda, const char **out) {
    struct arena *a = sdk->arena;
    struct strlist items = {0};
    const struct strlist *targets;
    if (cuda && cuda->is_named)
        strlist_add(a, &items, arch_list_cmake(a, cuda));
    if (sdk->enabled[BACKEND_ROCM]) {
        TRY(sdk_hip_archs(sdk, &targets));
        if (sdk_found(sdk)->has_named_hip_archs)
            strlist_extend(a, &items, targets);
    }
    *out = items.count ? strlist_join(a, &items, ";") : NULL;
    return NULL;
}

const char *sdk_ascend_arch(struct sdk *sdk) {
    struct choice choice = choose(sdk, BACKEND_ASCEND, 0);
    const char *arch =
        choice.items.count ? str_lower(sdk->arena, choice.items.items[0]) : "dav-2201";
    if (choice.items.count > 1)
        sdk_warn_once(sdk,
                      str_printf(sdk->arena, "bisheng takes one target, so `%s` is used", arch));
    return arch;
}
