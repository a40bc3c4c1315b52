/* Many scripts fall back to a CPU build, or to architectures of their own, without a word. */
#include "build/foreign/job.h"

#include "base/report.h"
#include "wheel/inspect/survey.h"

/* A link by nvcc adds a container with no kernels, which proves nothing. */
static void add_kernel_targets(struct arena *a, const struct binary_facts *facts,
                               struct gpu_target_uses *targets) {
    struct binary_facts kernels = {0};
    for (size_t i = 0; i < facts->containers.count; i++)
        if (gpu_container_is_loaded(&facts->containers.items[i]))
            *VEC_ADD(a, &kernels.containers) = facts->containers.items[i];
    binary_add_targets(a, &kernels, targets);
}

static struct error *read_targets(struct arena *a, const char *wheel,
                                  struct gpu_target_uses *targets, bool *ships_ptx) {
    struct survey survey = {0};
    struct error *err = survey_wheel(a, wheel, 0, &survey);
    for (size_t i = 0; !err && i < survey.binaries.count; i++)
        add_kernel_targets(a, &survey.binaries.items[i].facts, targets);
    for (size_t i = 0; !err && i < survey.wheel.zip.count; i++)
        *ships_ptx |= str_ends(survey.wheel.zip.entries[i].name, ".ptx");
    survey_close(&survey);
    return error_wrap(a, err, "cannot read the wheel that the backend made");
}

static void add_if_absent(struct arena *a, const struct gpu_target_uses *present,
                          struct gpu_target target, struct strlist *absent) {
    for (size_t i = 0; i < present->count; i++)
        if (gpu_target_eq(&present->items[i].target, &target))
            return;
    strlist_add(a, absent, gpu_target_name(a, &target));
}

static void warn_of_absent_archs(struct arena *a, const struct arch_list *wanted,
                                 const struct gpu_target_uses *present) {
    struct strlist absent = {0}, names = {0};
    for (size_t i = 0; i < wanted->count; i++) {
        const struct arch *arch = &wanted->items[i];
        if (arch->sass)
            add_if_absent(a, present, (struct gpu_target){GPU_SASS, arch->number, arch->suffix},
                          &absent);
        if (arch->ptx)
            add_if_absent(a, present, (struct gpu_target){GPU_PTX, arch->number, arch->suffix},
                          &absent);
    }
    for (size_t i = 0; i < present->count; i++)
        strlist_add(a, &names, gpu_target_name(a, &present->items[i].target));
    if (absent.count)
        report_warning("the wheel lacks GPU code for %s (from %s): the project's build script "
                       "chose %s itself",
                       strlist_join(a, &absent, ", "), wanted->origin,
                       strlist_join(a, &names, ", "));
}

bool foreign_is_asked_for_kernels(const struct foreign_job *job) {
    const struct build_request *request = job->cell->request;
    return request->arch && (!request->cell_name || job->found.has_cuda_sources);
}

struct error *foreign_check_gpu_code(struct arena *a, const struct foreign_job *job,
                                     const char *wheel) {
    const struct cell *cell = job->cell;
    bool demanded = foreign_is_asked_for_kernels(job) || cell->settings.arch;
    bool for_gpu = cell->cuda || cell->sdk.enabled[BACKEND_ROCM];
    if (!for_gpu || !(demanded || job->found.has_cuda_sources))
        return NULL;
    struct gpu_target_uses present = {0};
    bool ships_ptx = false;
    TRY(read_targets(a, wheel, &present, &ships_ptx));
    if (present.count && cell->archs)
        warn_of_absent_archs(a, cell->archs, &present);
    if (present.count || ships_ptx)
        return NULL;

    const char *advice = "its build script may look for a GPU, or have a switch of its own beside "
                         "`FORCE_CUDA`; `-v` shows what it printed";
    /* Unless architectures were named, it may be a project that compiles its kernels at run time.
     */
    if (demanded)
        return error_hint(a, error_new(a, "the backend made a wheel with no GPU code"), "%s",
                          advice);
    report_warning("the wheel has no GPU code, although the project has CUDA sources: %s", advice);
    return NULL;
}
