/* Which of the flag, the variables, the file and the default gives a vendor's architectures. */
#include "toolchain/arch.h"

#include "base/os/os.h"
#include "base/run.h"
#include "base/variables.h"
#include "format/gpu_rules.h"
#include "toolchain/cuda.h"
#include "toolchain/search.h"
#include "toolchain/vendors.h"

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

static bool yields_to_script(const struct target *target) {
    return says_script(target->arena, target->asked.arch ? target->asked.arch : target->file_arch);
}

/* One list may serve several vendors; a vendor's own variable is taken whole. */
static struct strlist items_for(struct arena *a, enum vendor vendor, const char *text) {
    struct strlist all = arch_items(a, text ? text : ""), own = {0};
    for (size_t i = 0; i < all.count; i++)
        if ((arch_vendor(a, all.items[i]) == vendor && !str_eq_nocase(all.items[i], SCRIPT_LIST)) ||
            (vendor == VENDOR_ROCM && str_eq_nocase(all.items[i], "native")))
            strlist_add(a, &own, all.items[i]);
    return own;
}

struct strlist gpus_as_items(struct arena *a, enum vendor vendor) {
    struct nvidia_gpu_list gpus = {0};
    struct strlist items = {0};
    if (vendor == VENDOR_ROCM)
        return gpus_amd(a);
    if (vendor == VENDOR_CUDA && succeeded(gpus_nvidia(a, &gpus)))
        for (size_t i = 0; i < gpus.count; i++)
            if (gpus.items[i].arch)
                strlist_add_unique(
                    a, &items,
                    str_printf(a, "%u.%u", gpus.items[i].arch / 10, gpus.items[i].arch % 10));
    return items;
}

static struct choice choose_present_gpus(struct target *target, enum vendor vendor) {
    struct arena *a = target->arena;
    struct choice choice = {.origin = "this machine's GPUs"};
    struct strlist gpus = gpus_as_items(a, vendor);
    if (!gpus.count)
        return choice;
    strlist_add(a, &choice.items, "native");
    target_note(target, "compiling only for this machine's GPUs, %s; name more with `--arch`",
                strlist_join(a, &gpus, ";"));
    return choice;
}

/* Adds what the driver would load of `list`: each variant that fits, and the newest plain image. */
static bool take_fitting(struct arena *a, const struct arch_list *list, const struct gpu *gpu,
                         bool as_ptx, struct arch_list *out) {
    struct arch plain = {0};
    bool has_any = false;
    for (const struct arch *arch = list->items; arch < list->items + list->count; arch++) {
        struct gpu_target image = {as_ptx ? GPU_PTX : GPU_SASS, arch->number, arch->suffix};
        struct arch taken = {arch->number, arch->suffix, !as_ptx, as_ptx};
        if (!(as_ptx ? arch->ptx : arch->sass) || !gpu_target_fit(&image, gpu))
            continue;
        has_any = true;
        if (arch->suffix)
            arch_list_add(a, out, taken);
        else
            plain = taken;
    }
    if (plain.number)
        arch_list_add(a, out, plain);
    return has_any;
}

/* Code for an older GPU also compiles for a newer one. */
static bool take_for_newer(struct arena *a, const struct arch_list *list, const struct gpu *gpu,
                           struct arch_list *out) {
    for (size_t i = 0; i < list->count; i++)
        if (!list->items[i].suffix && list->items[i].number < gpu->cc) {
            arch_list_add(a, out, (struct arch){gpu->cc, .sass = true});
            return true;
        }
    return false;
}

static struct strlist cuda_items_for_gpus(struct arena *a, const struct strlist *items,
                                          const struct strlist *gpus) {
    struct arch_list list, taken = {0};
    const char *text = str_lower(a, strlist_join(a, items, ";"));
    if (str_in(text, ARGV("all", "all-major")))
        return arch_items(a, "native");
    if (failed(arch_parse(a, text, NULL, false, &list)))
        return (struct strlist){0};
    for (size_t i = 0; i < gpus->count; i++) {
        struct gpu gpu;
        if (succeeded(gpu_parse(a, gpus->items[i], &gpu)) &&
            !take_fitting(a, &list, &gpu, false, &taken) &&
            !take_fitting(a, &list, &gpu, true, &taken))
            take_for_newer(a, &list, &gpu, &taken);
    }
    struct strlist kept = {0};
    for (const struct arch *arch = taken.items; arch < taken.items + taken.count; arch++)
        strlist_addf(a, &kept, "%s%s", arch_dotted_name(a, arch),
                     !arch->sass ? "-virtual"
                     : arch->ptx ? "+PTX"
                                 : "");
    return kept;
}

static struct strlist hip_items_for_gpus(struct arena *a, const struct strlist *items,
                                         const struct strlist *gpus) {
    struct strlist kept = {0};
    for (size_t i = 0; i < gpus->count; i++) {
        size_t before = kept.count;
        for (size_t k = 0; k < items->count; k++)
            if (str_eq_nocase(str_slice(a, items->items[k], strcspn(items->items[k], ":")),
                              gpus->items[i]))
                strlist_add(a, &kept, items->items[k]);
        if (kept.count == before) /* It may be served by a generic target. */
            return (struct strlist){0};
    }
    return kept;
}

/* `arch` says what a release is for, and may name variants that the code needs, such as 9.0a. So
 * this machine's GPUs choose from it. It stays whole if it has nothing for them. */
static struct choice narrow_to_present_gpus(struct target *target, enum vendor vendor,
                                            struct choice file) {
    struct arena *a = target->arena;
    struct strlist gpus = gpus_as_items(a, vendor);
    struct strlist kept = vendor == VENDOR_CUDA ? cuda_items_for_gpus(a, &file.items, &gpus)
                                                : hip_items_for_gpus(a, &file.items, &gpus);
    if (!gpus.count || !kept.count)
        return file;
    target_note(target,
                "compiling only for this machine's GPUs, as %s of %s; name more with `--arch`",
                strlist_join(a, &kept, ";"), file.origin);
    return (struct choice){kept, file.origin};
}

/* No items means that nobody chose. */
static struct choice choose(struct target *target, enum vendor vendor, unsigned role) {
    struct arena *a = target->arena;
    struct choice flag = {items_for(a, vendor, target->asked.arch), "`--arch`", NULL};
    struct choice file = {items_for(a, vendor, target->file_arch), "`arch` in pyproject.toml",
                          NULL};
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
            target_note(target, "`%s=%s` overrides %s", *variables, value, file.origin);
        return variable;
    }
    if (!target->is_for_this_machine || yields_to_script(target))
        return file;
    return file.items.count ? narrow_to_present_gpus(target, vendor, file)
                            : choose_present_gpus(target, vendor);
}

/* CMake's variables only give a default, which a project is free to replace. */
static bool is_named(const struct target *target, const struct choice *choice) {
    return choice->items.count && !yields_to_script(target) &&
           (!choice->variable || strstr(choice->variable, "TORCH_"));
}

static struct error *choose_cuda(struct target *target, struct arch_list *list) {
    struct arena *a = target->arena;
    const struct cuda *cuda;
    TRY(target_cuda(target, &cuda));
    struct choice choice = choose(target, VENDOR_CUDA, VAR_CUDA_ARCHS);
    struct error *err = arch_parse(a, strlist_join(a, &choice.items, ";"), cuda,
                                   str_eq(choice.variable, "CUDAARCHS"), list);
    if (err)
        return error_wrap(a, err, "cannot use the architectures from %s", choice.origin);
    bool is_default = !list->count;
    if (is_default)
        TRY(arch_parse(a, "default", cuda, false, list));
    list->origin = is_default ? "the default" : choice.origin;
    list->is_named = !is_default && is_named(target, &choice);
    list->yields_to_script = yields_to_script(target);
    if (!is_default || list->yields_to_script)
        return NULL;
    target_note(target,
                "compiling for the default architectures, %s; fewer build faster: set `arch`, or "
                "`TORCH_CUDA_ARCH_LIST=native` for this machine's GPU",
                arch_list_torch(a, list));
    return NULL;
}

struct error *target_cuda_archs(struct target *target, const struct arch_list **out) {
    struct target_found *found = target_found(target);
    if (!found->cuda_archs) {
        struct arch_list *list = ARENA_NEW(target->arena, struct arch_list);
        TRY(choose_cuda(target, list));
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
    if (!is_hip_target(a, target) && !str_eq(target, HIP_PORTABLE_TARGET))
        return error_usage(a, "`%s` is not an AMD GPU target", item);
    strlist_add_unique(a, targets, target);
    return NULL;
}

static void add_default_hip_targets(struct target *target, const struct rocm *rocm,
                                    struct strlist *targets) {
    struct arena *a = target->arena;
    static const struct {
        const char *target, *releases;
    } defaults[] = {
        {"gfx908", "<6"},  {"gfx90a", ""},     {"gfx942", ">=6"},    {"gfx950", ">=7"},
        {"gfx1030", "<7"}, {"gfx1100", ">=6"}, {"gfx1201", ">=6.4"},
    };
    for (size_t i = 0; i < ARRAY_LEN(defaults); i++)
        if (release_in_range(rocm->version, defaults[i].releases))
            strlist_add(a, targets, defaults[i].target);
    target_note(target,
                "compiling for the default AMD targets, %s; set `arch` or `PYTORCH_ROCM_ARCH` to "
                "choose others",
                strlist_join(a, targets, ";"));
}

static struct error *choose_hip(struct target *target, struct strlist *targets) {
    struct arena *a = target->arena;
    const struct rocm *rocm;
    TRY(target_rocm(target, &rocm));
    struct choice choice = choose(target, VENDOR_ROCM, VAR_HIP_ARCHS);
    for (size_t i = 0; i < choice.items.count; i++) {
        struct error *err = add_hip_item(a, choice.items.items[i], targets);
        if (err)
            return error_hint(a,
                              error_wrap(a, err, "cannot use the targets from %s", choice.origin),
                              "write items such as `gfx942` or `gfx90a:xnack+`");
    }
    target_found(target)->has_named_hip_archs = is_named(target, &choice);
    if (targets->count == 0)
        add_default_hip_targets(target, rocm, targets);
    return NULL;
}

struct error *target_hip_archs(struct target *target, const struct strlist **out) {
    struct target_found *found = target_found(target);
    if (!found->hip_archs) {
        struct strlist *targets = ARENA_NEW(target->arena, struct strlist);
        TRY(choose_hip(target, targets));
        found->hip_archs = targets;
    }
    *out = found->hip_archs;
    return NULL;
}

struct error *target_named_archs(struct target *target, const struct arch_list *cuda,
                                 const char **out) {
    struct arena *a = target->arena;
    struct strlist items = {0};
    const struct strlist *targets;
    if (cuda && cuda->is_named)
        strlist_add(a, &items, arch_list_cmake(a, cuda));
    if (target->enabled[VENDOR_ROCM]) {
        TRY(target_hip_archs(target, &targets));
        if (target_found(target)->has_named_hip_archs)
            strlist_extend(a, &items, targets);
    }
    *out = items.count ? strlist_join(a, &items, ";") : NULL;
    return NULL;
}

const char *target_ascend_arch(struct target *target) {
    struct choice choice = choose(target, VENDOR_ASCEND, 0);
    const char *arch =
        choice.items.count ? str_lower(target->arena, choice.items.items[0]) : "dav-2201";
    if (choice.items.count > 1)
        target_warn_once(
            target, str_printf(target->arena, "bisheng takes one target, so `%s` is used", arch));
    return arch;
}
