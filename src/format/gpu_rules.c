#include "format/gpu_rules.h"

#include <string.h>

/* The driver that each toolkit came with, and the newest PTX that this driver can compile. */
static const struct toolkit_driver {
    unsigned cuda, ptx;
    const char *on_linux, *on_windows;
} toolkit_drivers[] = {
    {110, 70, "450", "451"},          {111, 71, "455", "456"},
    {112, 72, "460", "460"},          {113, 73, "465", "465"},
    {114, 74, "470", "471"},          {115, 75, "495", "496"},
    {116, 76, "510", "511"},          {117, 77, "515", "516"},
    {118, 78, "520.61.05", "520.06"}, {120, 80, "525.60.13", "527.41"},
    {121, 81, "530.30.02", "531.14"}, {122, 82, "535.54.03", "536.25"},
    {123, 83, "545.23.06", "545.84"}, {124, 84, "550.54.14", "551.61"},
    {125, 85, "555.42.02", "555.85"}, {126, 85, "560.28.03", "560.76"},
    {128, 87, "570.26", "570.65"},    {129, 88, "575.51.03", "576.02"},
    {130, 90, "580", "580"},          {131, 91, "590", "590"},
    {132, 92, "595", "595"},          {133, 93, "610", "610"},
    {134, 94, "615", "615"},
};
static const struct toolkit_driver runtime_drivers[] = {
    {110, 0, "450.80.02", "452.39"},
    {120, 0, "525.60.13", "528.33"},
    {130, 0, "580", "580"},
};
enum { FIRST_CUDA_WITH_ZSTD = 124 };

static struct driver_need need_of(const struct toolkit_driver *row,
                                  const struct binary_facts *facts, const char *reason) {
    return (struct driver_need){facts->format == BINARY_PE ? row->on_windows : row->on_linux,
                                reason};
}

/* The first row that is new enough, or else the last: a lower bound, at least. */
static const struct toolkit_driver *first_driver(unsigned cuda, unsigned ptx) {
    const struct toolkit_driver *row = toolkit_drivers;
    while (row + 1 < toolkit_drivers + ARRAY_LEN(toolkit_drivers) &&
           (row->cuda < cuda || row->ptx < ptx))
        row++;
    return row;
}

struct driver_need driver_for_runtime(struct arena *a, const struct binary_facts *facts) {
    const struct toolkit_driver *found = NULL;
    for (size_t i = 0; i < ARRAY_LEN(runtime_drivers); i++)
        if (runtime_drivers[i].cuda <= facts->cuda_major * 10)
            found = &runtime_drivers[i];
    if (!found)
        return (struct driver_need){0};
    return need_of(found, facts, str_printf(a, "CUDA %u", facts->cuda_major));
}

bool driver_need_exceeds(struct driver_need left, struct driver_need right) {
    return left.version &&
           (!right.version || version_compare_numbers(left.version, right.version) > 0);
}

void driver_need_raise(struct driver_need *need, struct driver_need other) {
    if (driver_need_exceeds(other, *need))
        *need = other;
}

bool driver_meets(const char *driver, struct driver_need need) {
    if (!driver || !need.version)
        return true;
    size_t length = strlen(driver);
    bool is_its_branch = !strncmp(need.version, driver, length) && need.version[length] == '.';
    return is_its_branch || version_compare_numbers(driver, need.version) >= 0;
}

static bool is_integrated(unsigned cc) {
    const struct gpu_model *model = gpu_model_of(&(struct gpu){.cc = cc});
    return model && model->integrated;
}

static enum gpu_fit nvidia_fit(const struct gpu_target *target, unsigned cc) {
    unsigned arch = target->arch == 101 ? 110 : target->arch; /* Thor was renumbered in CUDA 13 */
    bool same_family = arch / 10 == cc / 10 && arch <= cc, fits;
    if (target->suffix)
        fits = target->suffix == 'a' ? arch == cc : same_family;
    else if (target->kind == GPU_PTX)
        fits = arch <= cc;
    else
        fits = arch == cc || (same_family && !is_integrated(arch) && !is_integrated(cc));
    if (!fits || target->kind == GPU_LTO)
        return FIT_NONE;
    return target->kind == GPU_PTX ? FIT_JIT : FIT_NATIVE;
}

static bool processor_fits(const char *id, const char *gfx) {
    static const struct {
        const char *generic, *members;
    } families[] = {
        {"gfx9-generic", " gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c "},
        {"gfx9-4-generic", " gfx942 gfx950 "},
        {"gfx10-1-generic", " gfx1010 gfx1011 gfx1012 gfx1013 "},
        {"gfx10-3-generic", " gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 "},
        {"gfx11-generic", " gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153 "},
        {"gfx12-generic", " gfx1200 gfx1201 "},
    };
    size_t length = strcspn(gfx, ":");
    for (size_t i = 0; i < ARRAY_LEN(families); i++) {
        if (!str_starts(id, families[i].generic))
            continue;
        for (const char *at = families[i].members; at[1]; at = strchr(at + 1, ' '))
            if (!strncmp(at + 1, gfx, length) && at[1 + length] == ' ')
                return true;
    }
    return strcspn(id, ":") == length && !strncmp(id, gfx, length);
}

static enum gpu_fit amd_fit(const char *id, const char *gfx) {
    static const char *const settings[][2] = {{":xnack+", ":xnack-"}, {":sramecc+", ":sramecc-"}};
    if (str_eq(id, "amdgcnspirv"))
        return FIT_JIT;
    for (size_t i = 0; i < ARRAY_LEN(settings); i++)
        for (size_t k = 0; k < 2; k++)
            if (strstr(id, settings[i][k]) && strstr(gfx, settings[i][1 - k]))
                return FIT_NONE;
    return processor_fits(id, gfx) ? FIT_NATIVE : FIT_NONE;
}

enum gpu_fit gpu_target_fit(const struct gpu_target *target, const struct gpu *gpu) {
    if ((target->kind == GPU_HIP) != (gpu->gfx != NULL))
        return FIT_NONE;
    return gpu->gfx ? amd_fit(target->hip_id, gpu->gfx) : nvidia_fit(target, gpu->cc);
}

/* What the images that a driver would choose ask of it. */
struct demands {
    unsigned ptx_version;
    bool zstd;
};

static enum gpu_fit best_fit(const struct gpu_container *container, const struct gpu *gpu,
                             const struct gpu_image **chosen) {
    enum gpu_fit best = FIT_NONE;
    for (size_t i = 0; i < container->image_count; i++) {
        const struct gpu_image *image = &container->images[i];
        enum gpu_fit fit = gpu_target_fit(&image->target, gpu);
        if (fit > best || (fit && fit == best && image->target.arch > (*chosen)->target.arch)) {
            best = fit;
            *chosen = image;
        }
    }
    return best;
}

static bool is_specialised(const struct gpu_container *container) {
    for (size_t i = 0; i < container->image_count; i++)
        if (!container->images[i].target.suffix)
            return false;
    return true;
}

static struct driver_need driver_for(struct arena *a, const struct binary_facts *facts,
                                     const struct gpu *gpu, struct demands demands) {
    struct driver_need need = driver_for_runtime(a, facts);
    const struct gpu_model *model = gpu_model_of(gpu);
    unsigned ptx = demands.ptx_version;
    if (demands.zstd)
        driver_need_raise(&need, need_of(first_driver(FIRST_CUDA_WITH_ZSTD, 0), facts,
                                         "device code compressed with zstd"));
    if (ptx)
        driver_need_raise(&need, need_of(first_driver(0, ptx), facts,
                                         str_printf(a, "compiling PTX %u.%u", ptx / 10, ptx % 10)));
    if (model && model->first_cuda)
        driver_need_raise(&need,
                          need_of(first_driver(model->first_cuda, 0), facts, "the GPU itself"));
    return need;
}

struct gpu_verdict gpu_judge(struct arena *a, const struct binary_facts *facts,
                             const struct gpu *gpu, bool picks_kernels) {
    struct gpu_verdict verdict = {0};
    struct demands native = {0}, all = {0};
    for (size_t i = 0; i < facts->containers.count; i++) {
        const struct gpu_container *container = &facts->containers.items[i];
        if (!gpu_container_is_loaded(container) || container->is_hip != (gpu->gfx != NULL))
            continue;
        const struct gpu_image *image = NULL;
        enum gpu_fit fit = best_fit(container, gpu, &image);
        if (fit == FIT_NONE) {
            ++*(is_specialised(container) ? &verdict.specialised : &verdict.missing);
            continue;
        }
        ++*(fit == FIT_NATIVE ? &verdict.native : &verdict.jit);
        all.zstd |= image->codec == GPU_ZSTD;
        native.zstd |= image->codec == GPU_ZSTD && fit == FIT_NATIVE;
        if (image->ptx_version > all.ptx_version)
            all.ptx_version = image->ptx_version;
    }
    if (picks_kernels && verdict.native) {
        verdict.specialised += verdict.missing + verdict.jit;
        verdict.missing = verdict.jit = 0;
    }
    if (!gpu->gfx && verdict.native + verdict.jit)
        verdict.driver = driver_for(a, facts, gpu, verdict.jit ? all : native);
    return verdict;
}

void gpu_verdict_add(struct gpu_verdict *sum, const struct gpu_verdict *part) {
    sum->native += part->native;
    sum->jit += part->jit;
    sum->missing += part->missing;
    sum->specialised += part->specialised;
    driver_need_raise(&sum->driver, part->driver);
}

enum gpu_fit gpu_verdict_fit(const struct gpu_verdict *verdict) {
    if (!verdict->native && !verdict->jit)
        return FIT_NONE;
    if (verdict->missing)
        return FIT_PARTLY;
    return verdict->jit ? FIT_JIT : FIT_NATIVE;
}
