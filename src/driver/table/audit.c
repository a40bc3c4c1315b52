/* Faults that show in what was built. */
#include "driver/table/module.h"

#include "base/report.h"
#include "driver/coverage.h"
#include "format/facts.h"
#include "toolchain/target.h"

#include <string.h>

/* A prebuilt library that was linked in may have other targets, so it is enough that as many
 * containers hold a target as we compiled for it. */
static void note_if_missing(struct arena *a, const struct binary_facts *facts,
                            struct gpu_target target, size_t expected, struct strlist *missing) {
    size_t lacking = binary_containers_lacking(facts, &target, NULL), holding = 0;
    for (size_t i = 0; i < facts->containers.count; i++) {
        const struct gpu_container *container = &facts->containers.items[i];
        holding += !container->relocatable && gpu_container_has(container, &target);
    }
    if (!holding || (lacking && holding < expected))
        strlist_add(a, missing, gpu_target_name(a, &target));
}

static void find_missing_cuda(struct arena *a, const struct arch_list *archs,
                              const struct binary_facts *facts, size_t expected, bool with_ptx,
                              struct strlist *missing) {
    for (size_t i = 0; i < archs->count; i++) {
        const struct arch *arch = &archs->items[i];
        if (arch->sass)
            note_if_missing(a, facts, (struct gpu_target){GPU_SASS, arch->number, arch->suffix},
                            expected, missing);
        if (arch->ptx && with_ptx)
            note_if_missing(a, facts, (struct gpu_target){GPU_PTX, arch->number, arch->suffix},
                            expected, missing);
    }
}

static size_t count_units(const struct module *module, enum language language) {
    size_t count = 0;
    for (size_t i = 0; i < module->units.count; i++)
        count += module->units.items[i].language == language && !module->units.items[i].own_archs;
    return module->rdc && count ? 1 : count;
}

static bool has_containers(const struct binary_facts *facts, bool hip) {
    for (size_t i = 0; i < facts->containers.count; i++) {
        const struct gpu_container *container = &facts->containers.items[i];
        if (container->is_hip == hip && !container->relocatable && !container->is_empty)
            return true;
    }
    return false;
}

static struct error *check_architectures(struct arena *a, struct cell *cell,
                                         const struct module *module,
                                         const struct binary_facts *facts) {
    struct strlist missing = {0};
    size_t cuda_units = count_units(module, LANGUAGE_CUDA);
    /* A device link leaves no PTX. */
    if (cuda_units && cell->target.archs && !module->own_archs)
        find_missing_cuda(a, cell->target.archs, facts, cuda_units, !module->rdc, &missing);
    /* Unlike nvcc, clang embeds nothing for a file that has no device code. */
    if (count_units(module, LANGUAGE_HIP) && has_containers(facts, true)) {
        const struct strlist *targets = NULL;
        TRY(target_hip_archs(&cell->target, &targets));
        for (size_t i = 0; i < targets->count; i++)
            note_if_missing(a, facts, (struct gpu_target){GPU_HIP, .hip_id = targets->items[i]}, 1,
                            &missing);
    }
    if (!missing.count)
        return NULL;
    struct error *err = error_new(a, "`%s` was linked, but lacks GPU code for %s",
                                  module->extension->name, strlist_join(a, &missing, ", "));
    return error_hint(a, err,
                      "a compiler wrapper, `NVCC_APPEND_FLAGS` or a link flag may have changed it");
}

static void check_entry_point(const struct module *module, const struct binary_facts *facts) {
    const char *name = module->extension->name, *last = module_last_name(module);
    /* One with no entry point at all is a library for ctypes or `torch.ops.load_library`. */
    if (facts->python_modules.count && !strlist_has(&facts->python_modules, last))
        report_warning(
            "`%s` cannot be imported: it defines `PyInit_%s`, not `PyInit_%s`; the module's name "
            "in the source must be the last part of the extension's `name`",
            name, facts->python_modules.items[0], last);
}

static bool file_mentions(struct arena *a, const char *path, const char *const *texts) {
    struct os_mapping file = {0};
    if (failed(os_map(a, path, &file)))
        return false;
    while (*texts && !bytes_find(file.data, file.size, *texts))
        texts++;
    os_unmap(&file);
    return *texts != NULL;
}

struct error *audit_module(struct arena *a, struct cell *cell, const struct module *module) {
    const char *path = module->files.items[module->files.count - 1].path;
    struct binary_facts facts = {0};
    TRY(binary_read_file(a, path, 0, &facts));
    if (facts.format == BINARY_MACH_O)
        return NULL;
    check_entry_point(module, &facts);
    if (module->rdc && cell->target.archs &&
        cell->target.archs->items[cell->target.archs->count - 1].ptx &&
        module_has(module, LANGUAGE_CUDA))
        report_note("`%s` has relocatable device code, which leaves no PTX for later GPUs",
                    module->extension->name);
    return check_architectures(a, cell, module, &facts);
}

/* Any of these in a binary shows that it uses the vendor, if only through `dlopen`. */
static const char *const traces[VENDOR_NONE][18] = {
    [VENDOR_CUDA] = {".nv_fatbin", "libcuda.so", "libcudart.", "libcupti.", "libcublas",
                     "libnvidia-ml.", "libnvrtc.", "libnccl.", "libc10_cuda.", "libtorch_cuda.",
                     ".nv_fatb", "nvcuda.dll", "cudart64_", "cublas64_", "cupti64_", "nvrtc64_",
                     "c10_cuda.dll"},
    [VENDOR_ROCM] = {".hip_fatbin", "libamdhip64.", "libroctracer", "librocprofiler",
                     "libhsa-runtime", "libc10_hip."},
    [VENDOR_METAL] = {"Metal.framework", "MTLB"},
    [VENDOR_ASCEND] = {"libascendcl.", "libmsprofiler.", "libtorch_npu."},
};

static bool any_mentions(struct arena *a, const struct built_files *files,
                         const char *const *texts) {
    for (size_t i = 0; i < files->count; i++)
        if (!str_ends(files->items[i].target, ".py") &&
            file_mentions(a, files->items[i].path, texts))
            return true;
    return false;
}

/* `check_architectures` has vouched for the modules whose architectures are ours. */
static bool has_foreign_architectures(const struct cell *cell, const struct modules *modules) {
    for (size_t i = 0; i < modules->count; i++)
        for (size_t j = 0; j < modules->items[i].units.count; j++)
            if (modules->items[i].own_archs || modules->items[i].units.items[j].own_archs)
                return true;
    return cell->settings.steps.count;
}

static struct error *check_coverage(struct arena *a, struct cell *cell,
                                    const struct built_files *files) {
    struct built_binaries binaries = {0};
    for (size_t i = 0; i < files->count; i++) {
        struct built_binary binary = {files->items[i].target};
        TRY(binary_read_file(a, files->items[i].path, 0, &binary.facts));
        *VEC_ADD(a, &binaries) = binary;
    }
    return coverage_check(a, cell, &binaries);
}

struct error *audit_product(struct arena *a, struct cell *cell, const struct modules *modules,
                            const struct built_files *all) {
    if (has_foreign_architectures(cell, modules))
        TRY(check_coverage(a, cell, all));
    if (!cell->settings.steps.count)
        return NULL;
    for (enum vendor vendor = VENDOR_CUDA; vendor < VENDOR_NONE; vendor++)
        if (cell->target.enabled[vendor] && !any_mentions(a, all, traces[vendor]))
            report_warning("this build is for `%s`, but nothing in it has GPU code or uses that "
                           "vendor's libraries; CMake may have fallen back to the CPU, and "
                           "`--verbose` shows what it found",
                           vendor_name(vendor));
    return NULL;
}
