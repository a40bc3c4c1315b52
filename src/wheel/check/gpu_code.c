/* Faults in the device code that show on any machine. */
#include "wheel/check/checker.h"
#include "wheel/inspect/reach.h"

/* Containers that no GPU after the newest named one can run. */
static size_t without_portable_ptx(const struct binary_facts *facts, struct arena *a) {
    enum { FUTURE_GPU = 990 };
    struct gpu_verdict verdict = gpu_judge(a, facts, &(struct gpu){FUTURE_GPU}, false);
    return verdict.jit ? verdict.missing : 0;
}

static void check_coverage(struct checker *c, const struct surveyed_binary *binary) {
    struct arena *a = c->a;
    struct gpu_target_uses uses = {0};
    struct strlist gaps = {0};
    binary_add_targets(a, &binary->facts, &uses);
    for (size_t i = 0; i < uses.count; i++) {
        const struct gpu_target *target = &uses.items[i].target;
        if (target->kind != GPU_SASS && target->kind != GPU_HIP)
            continue;
        struct gpu gpu = gpu_of_target(target);
        struct gpu_verdict verdict = gpu_judge(a, &binary->facts, &gpu, false);
        size_t lacking = verdict.missing + verdict.jit;
        if (verdict.native && lacking)
            strlist_addf(a, &gaps, "%zu of %zu lack %s", lacking,
                         lacking + verdict.native + verdict.specialised,
                         gpu_target_name(a, target));
    }
    size_t without_ptx = without_portable_ptx(&binary->facts, a);
    if (without_ptx)
        strlist_addf(a, &gaps, "%zu lack PTX", without_ptx);
    if (gaps.count)
        found(c, CODE_GPU_COVERAGE, binary->name,
              "compile every source and static library with the same list of architectures",
              "its source files were compiled for different GPUs: %s",
              strlist_join(a, &gaps, ", "));
}

void check_gpu_code(struct checker *c) {
    for (size_t i = 0; i < c->survey.binaries.count; i++) {
        const struct surveyed_binary *binary = &c->survey.binaries.items[i];
        const struct gpu_container_list *containers = &binary->facts.containers;
        if (!binary_is_for(&binary->facts, &c->platform) || binary_picks_kernels(binary))
            continue;
        bool debug = false, relocatable = false, linked = false;
        for (size_t k = 0; k < containers->count; k++) {
            const struct gpu_container *container = &containers->items[k];
            relocatable |= container->relocatable && !container->is_empty;
            linked |= !container->relocatable;
            debug |= gpu_container_is_loaded(container) && container->images[0].debug;
        }
        check_coverage(c, binary);
        if (relocatable && !linked)
            found(c, CODE_GPU_UNLINKED, binary->name,
                  "add the device link (`nvcc -dlink`; `rdc = true` does it)",
                  "its device code is relocatable and was never linked, so no driver loads it");
        if (debug)
            found(c, CODE_GPU_DEBUG, binary->name, "use `-lineinfo` in place of `-G`",
                  "its device code was compiled with `-G`, which turns optimisation off");
        if (binary->facts.external_gpu_code)
            found(c, CODE_NOT_JUDGED, binary->name, "look at the targets of its kpack files",
                  "its HIP code is in separate files, and was not judged");
    }
}
