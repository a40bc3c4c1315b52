/* Many scripts fall back to a CPU build, or to architectures of their own, without a word. */
#include "driver/pep517/job.h"

#include "base/report.h"
#include "driver/coverage.h"
#include "wheel/inspect/inspect.h"

static struct error *read_binaries(struct arena *a, const char *wheel,
                                   struct built_binaries *binaries, bool *ships_ptx) {
    struct contents contents = {0};
    struct error *err = contents_read_wheel(a, wheel, 0, &contents);
    for (size_t i = 0; !err && i < contents.binaries.count; i++) {
        const struct wheel_binary *binary = &contents.binaries.items[i];
        /* A link by nvcc adds a container with no kernels, which proves nothing. */
        if (binary_has_gpu_code(&binary->facts))
            *VEC_ADD(a, binaries) = (struct built_binary){str_dup(a, binary->name), binary->facts};
    }
    for (size_t i = 0; !err && i < contents.wheel.zip.count; i++)
        *ships_ptx |= str_ends(contents.wheel.zip.entries[i].name, ".ptx");
    contents_close(&contents);
    return error_wrap(a, err, "cannot read the wheel that the backend made");
}

bool foreign_is_asked_for_kernels(const struct foreign_job *job) {
    const struct build_request *request = job->cell->request;
    return request->arch && (!request->cell_name || job->found.has_cuda_sources);
}

struct error *foreign_check_gpu_code(struct arena *a, const struct foreign_job *job,
                                     const char *wheel) {
    struct cell *cell = job->cell;
    bool demanded = foreign_is_asked_for_kernels(job) || cell->settings.arch;
    bool for_gpu = cell->cuda || cell->sdk.enabled[BACKEND_ROCM];
    if (!for_gpu)
        return NULL;
    struct built_binaries binaries = {0};
    bool ships_ptx = false;
    TRY(read_binaries(a, wheel, &binaries, &ships_ptx));
    if (binaries.count || ships_ptx)
        return coverage_check(a, cell, &binaries);
    if (!demanded && !job->found.has_cuda_sources)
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
