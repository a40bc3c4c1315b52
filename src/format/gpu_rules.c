#include "format/gpu_rules.h"

#include "base/str.h"

#include <ctype.h>
#include <string.h>

/* GPUs by number and by name. */

const struct gpu_model gpu_models[] = {
    {{35}, "Kepler", "K40", "K20|K40"},
    {{37}, "Kepler", "K80", "K80"},
    {{50}, "Maxwell", "GTX 750, M10", "GTX750|M10"},
    {{52}, "Maxwell", "GTX 900, M60", "GTX9#0|M40|M60"},
    {{53}, "Maxwell", "Jetson Nano, TX1", "Nano|TX1", 0, true},
    {{60}, "Pascal", "P100", "P100|GP100"},
    {{61}, "Pascal", "GTX 10, P40", "GTX10?0|TitanXp|P4|P40"},
    {{62}, "Pascal", "Jetson TX2", "TX2", 0, true},
    {{70}, "Volta", "V100", "V100|GV100|TitanV"},
    {{72}, "Volta", "Jetson Xavier", "Xavier", 0, true},
    {{75}, "Turing", "T4, RTX 20", "T4|RTX20#0|GTX16?0|TitanRTX|QuadroRTX?000"},
    {{80}, "Ampere", "A100, A30", "A100|A30|A800"},
    {{86}, "Ampere", "A10, A40, RTX 30", "A2|A10|A16|A40|RTX30#0|RTXA??00|A??00"},
    {{87}, "Ampere", "Jetson Orin", "Orin", 0, true},
    {{88}, "Ampere", "Tegra T239", "T239", 0, true},
    {{89}, "Ada", "L4, L40, RTX 40", "L4|L20|L40|RTX40#0|RTX???0Ada", 118},
    {{90}, "Hopper", "H100, H200", "H100|H200|GH200|H800|H20", 118},
    {{100}, "Blackwell", "B200, GB200", "B100|B200|GB200", 128},
    {{103}, "Blackwell", "B300, GB300", "B300|GB300", 129},
    {{107}, "Rubin", "Vera Rubin", "VeraRubin|Rubin", 134},
    {{110}, "Blackwell", "Jetson Thor", "Thor|T4000|T5000", 128, true},
    {{120}, "Blackwell", "RTX 50, RTX PRO", "RTX50#0|RTXPRO", 128},
    {{121}, "Blackwell", "DGX Spark", "DGXSpark|Spark|GB10", 129},
    {{0, "gfx906"}, "GCN 5", "MI50, Radeon VII", "MI50|MI60|VII"},
    {{0, "gfx908"}, "CDNA", "MI100", "MI100"},
    {{0, "gfx90a"}, "CDNA 2", "MI210, MI250", "MI210|MI250"},
    {{0, "gfx942"}, "CDNA 3", "MI300, MI325X", "MI300|MI308|MI325"},
    {{0, "gfx950"}, "CDNA 4", "MI350X, MI355X", "MI350|MI355"},
    {{0, "gfx1030"}, "RDNA 2", "RX 6800, RX 6900", "RX6800|RX6900|RX6950|W6800"},
    {{0, "gfx1100"}, "RDNA 3", "RX 7900, W7900", "RX7900|W7900|W7800"},
    {{0, "gfx1101"}, "RDNA 3", "RX 7700, RX 7800", "RX7700|RX7800"},
    {{0, "gfx1102"}, "RDNA 3", "RX 7600", "RX7600"},
    {{0, "gfx1150"}, "RDNA 3.5", "Strix Point", "StrixPoint"},
    {{0, "gfx1151"}, "RDNA 3.5", "Strix Halo", "StrixHalo"},
    {{0, "gfx1200"}, "RDNA 4", "RX 9060", "RX9060"},
    {{0, "gfx1201"}, "RDNA 4", "RX 9070, R9700", "RX9070|R9700"},
    {{0}},
};

const struct gpu_model *gpu_model_of(const struct gpu *gpu) {
    size_t length = gpu->gfx ? strcspn(gpu->gfx, ":") : 0;
    for (const struct gpu_model *model = gpu_models; model->generation; model++) {
        const char *gfx = model->gpu.gfx;
        if (gpu->gfx ? gfx && strlen(gfx) == length && !strncmp(gfx, gpu->gfx, length)
                     : !gfx && model->gpu.cc == gpu->cc)
            return model;
    }
    return NULL;
}

const char *gpu_name(struct arena *a, const struct gpu *gpu) {
    return gpu->gfx ? gpu->gfx : str_printf(a, "%u.%u", gpu->cc / 10, gpu->cc % 10);
}

static const char separators[] = " -_";

/* Separators may stand anywhere in `text`, and anything but another digit may follow. */
static bool name_matches(const char *pattern, const char *text) {
    for (; *pattern; pattern++, text++) {
        text += strspn(text, separators);
        bool same = *pattern == '?'   ? isdigit((unsigned char)*text)
                    : *pattern == '#' ? *text >= '5' && *text <= '9'
                                      : tolower((unsigned char)*pattern) == *text;
        if (!same)
            return false;
    }
    return !isdigit((unsigned char)*text);
}

static const char *without_brands(const char *text) {
    static const char *const brands[] = {"nvidia", "geforce", "tesla",    "jetson", "agx",
                                         "amd",    "radeon",  "instinct", "ai",     "pro"};
    for (size_t i = 0; i < ARRAY_LEN(brands); i++) {
        const char *rest = str_after(text, brands[i]);
        if (rest)
            text = rest + strspn(rest, separators);
    }
    return text;
}

static const struct gpu_model *model_named(struct arena *a, const char *text) {
    const struct gpu_model *best = NULL;
    size_t best_length = 0;
    for (const struct gpu_model *model = gpu_models; model->generation; model++) {
        struct strlist patterns = str_split(a, model->patterns, "|");
        for (size_t i = 0; i < patterns.count; i++)
            if (strlen(patterns.items[i]) > best_length && name_matches(patterns.items[i], text)) {
                best = model;
                best_length = strlen(patterns.items[i]);
            }
    }
    return best;
}

static bool parse_capability(struct arena *a, const char *text, unsigned *out) {
    enum { OLDEST = 30, NEWEST = 299, THOR_UNDER_CUDA_12 = 101, THOR = 110 };
    const char *number = str_starts(text, "sm") ? text + 2 + (text[2] == '_') : text;
    size_t length = strlen(number);
    if (length && strchr("af", number[length - 1])) /* a GPU has no suffix, but people type one */
        number = str_slice(a, number, --length);
    const char *dot = strchr(number, '.');
    uint64_t value = 0;
    if ((dot && strlen(dot) != 2) || !str_to_u64(str_replace(a, number, ".", ""), &value) ||
        value < OLDEST || value > NEWEST)
        return false;
    *out = value == THOR_UNDER_CUDA_12 ? THOR : (unsigned)value;
    return true;
}

struct error *gpu_parse(struct arena *a, const char *text, struct gpu *out) {
    const char *plain = str_lower(a, str_trim(a, text));
    *out = (struct gpu){0};
    if (str_starts(plain, "gfx") && isdigit((unsigned char)plain[3])) {
        out->gfx = plain;
        return NULL;
    }
    if (parse_capability(a, plain, &out->cc))
        return NULL;
    const struct gpu_model *model = model_named(a, without_brands(plain));
    if (!model)
        return error_hint(a, error_usage(a, "`%s` is no GPU that warpwheel knows", text),
                          "give a compute capability such as `9.0`, a product such as `H100`, or "
                          "an AMD target such as `gfx942`");
    *out = model->gpu;
    return NULL;
}

/* Which device code runs on which GPU, and under which driver. */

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

/* The first driver that is new enough, or else the newest known, which is then a lower bound. */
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
