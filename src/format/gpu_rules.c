#include "format/gpu_rules.h"

#include "base/path.h"
#include "base/str.h"
#include "format/tables.h"
#include "format/version.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* GPUs by number and by name. */

static struct gpu gpu_in_field(const char *field) {
    return str_starts(field, "gfx") ? (struct gpu){.gfx = field}
                                    : (struct gpu){.cc = table_number(field)};
}

size_t gpu_model_count(void) {
    return table_rows(TABLE_GPUS)->count;
}

struct gpu_model gpu_model_at(size_t index) {
    enum { GPU, GENERATION, EXAMPLES, KIND, FIRST_CUDA, SHARES_FROM, GENERIC };
    const char *const *row = table_rows(TABLE_GPUS)->items[index];
    return (struct gpu_model){
        .gpu = gpu_in_field(row[GPU]),
        .generation = row[GENERATION],
        .examples = row[EXAMPLES],
        .is_common = str_eq(row[KIND], "common"),
        .integrated = str_eq(row[KIND], "tegra"),
        .first_cuda = table_number(row[FIRST_CUDA]),
        .shares_from = table_number(row[SHARES_FROM]),
        .generic = row[GENERIC],
    };
}

/* Whether two of AMD's targets are the same but for their features. */
static bool is_same_processor(const char *left, const char *right) {
    size_t length = strcspn(left, ":");
    return strcspn(right, ":") == length && !strncmp(left, right, length);
}

struct gpu_model gpu_model_of(const struct gpu *gpu) {
    const struct table_rows *rows = table_rows(TABLE_GPUS);
    for (size_t i = 0; i < rows->count; i++) {
        const char *field = rows->items[i][0];
        if (gpu->gfx ? is_same_processor(field, gpu->gfx)
                     : gpu->cc && table_number(field) == gpu->cc)
            return gpu_model_at(i);
    }
    return (struct gpu_model){0};
}

const char *gpu_name(struct arena *a, const struct gpu *gpu) {
    return gpu->gfx ? gpu->gfx : str_printf(a, "%u.%u", gpu->cc / 10, gpu->cc % 10);
}

static struct strlist words_of(struct arena *a, const char *name) {
    static const char *const marks[] = {"(tm)", "(r)", "\xe2\x84\xa2", "\xc2\xae"};
    name = str_lower(a, name);
    for (size_t i = 0; i < ARRAY_LEN(marks); i++)
        name = str_replace(a, name, marks[i], " ");
    return str_split(a, name, " -_()");
}

/* Whether the words are a product's, with only its vendor's brands before them and only forms after
 * them. Its own words may be parted in any way. Both vendors have sold an 820M and an 840M. */
static bool names_product(const struct strlist *words, const char *product, bool is_amd) {
    static const char *const nvidia[] = {"nvidia", "geforce", "tesla", "quadro", "grid", "rtx",
                                         "pro",    "jetson",  "tegra", "agx",    NULL};
    static const char *const amd[] = {"amd", "ai", "pro", "radeon", "instinct", NULL};
    static const char *const forms[] = {
        "[0-9]*gb", "[0-9]*[gqc]", "hbm*",   "sxm*",     "pcie",        "nvl*",       "oam",
        "dgxs",     "fhhl",        "sff",    "3e",       "ac",          "lc",         "active",
        "vf",       "hf",          "mig",    "oem",      "gpu",         "generation", "blackwell",
        "laptop",   "mobile",      "server", "embedded", "workstation", "edition",    "with",
        "max",      "q",           "design", "dual",     "slot",        "graphics",   "nvgpu",
        "ls",       NULL};
    for (size_t first = 0; first < words->count; first++) {
        const char *rest = product;
        size_t next = first;
        while (rest && *rest && next < words->count)
            rest = str_after(rest, words->items[next++]);
        while (next < words->count && path_matches_any(forms, words->items[next]))
            next++;
        if (rest && !*rest && next == words->count)
            return true;
        if (!str_in(words->items[first], is_amd ? amd : nvidia))
            break;
    }
    return false;
}

static bool find_product(struct arena *a, const char *text, struct gpu *out) {
    enum { GPU, PRODUCTS };
    const struct table_rows *rows = table_rows(TABLE_GPU_NAMES);
    struct strlist words = words_of(a, text);
    for (size_t i = 0; i < rows->count; i++) {
        struct gpu gpu = gpu_in_field(rows->items[i][GPU]);
        struct strlist products = str_split(a, rows->items[i][PRODUCTS], ",");
        for (size_t k = 0; k < products.count; k++) {
            struct strlist own = words_of(a, products.items[k]);
            if (names_product(&words, strlist_join(a, &own, ""), gpu.gfx != NULL)) {
                *out = gpu;
                return true;
            }
        }
    }
    return false;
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
    if (parse_capability(a, plain, &out->cc) || find_product(a, plain, out))
        return NULL;
    return error_hint(a, error_usage(a, "`%s` is no GPU that warpwheel knows", text),
                      "give a product's whole name, such as `H100` or `RTX 6000 Ada`, a compute "
                      "capability such as `9.0`, or an AMD target such as `gfx942`");
}

/* Which device code runs on which GPU, and under which driver. */

/* The columns of `data/tables/cuda.txt`. Each driver's is followed by that for Windows. */
enum { CUDA_COLUMN, PTX_COLUMN, DRIVER_COLUMN, OLDEST_DRIVER_COLUMN = DRIVER_COLUMN + 2 };
enum { FIRST_CUDA_WITH_ZSTD = 124 };

static const char *const *newest_toolkit(void) {
    const struct table_rows *rows = table_rows(TABLE_CUDA);
    return rows->items[rows->count - 1];
}

unsigned newest_known_cuda(void) {
    return table_number(newest_toolkit()[CUDA_COLUMN]);
}

/* The driver in `column` of the first toolkit that is new enough. One that is newer than the table
 * needs at least the next branch of drivers, whose numbers go in fives. */
static const char *first_driver(struct arena *a, const struct binary_facts *facts, unsigned cuda,
                                unsigned ptx, size_t column) {
    enum { BRANCH_STEP = 5 };
    const struct table_rows *rows = table_rows(TABLE_CUDA);
    for (size_t i = 0; i < rows->count; i++) {
        const char *const *row = rows->items[i];
        if (table_number(row[CUDA_COLUMN]) >= cuda && table_number(row[PTX_COLUMN]) >= ptx)
            return row[column + (facts->format == BINARY_PE)];
    }
    return str_printf(a, "%lu", strtoul(newest_toolkit()[DRIVER_COLUMN], NULL, 10) + BRANCH_STEP);
}

static struct driver_need toolkit_need(struct arena *a, const struct binary_facts *facts,
                                       unsigned cuda, const char *reason) {
    return (struct driver_need){first_driver(a, facts, cuda, 0, DRIVER_COLUMN), reason};
}

struct driver_need driver_for_runtime(struct arena *a, const struct binary_facts *facts) {
    unsigned cuda = facts->cuda_major * 10;
    if (cuda < table_number(table_rows(TABLE_CUDA)->items[0][CUDA_COLUMN]))
        return (struct driver_need){0};
    return (struct driver_need){first_driver(a, facts, cuda, 0, OLDEST_DRIVER_COLUMN),
                                str_printf(a, "CUDA %u", facts->cuda_major)};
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

/* Whether machine code for `arch` runs on `cc`, a later GPU of its major. */
static bool shares_machine_code(unsigned arch, unsigned cc, unsigned cuda) {
    struct gpu_model model = gpu_model_of(&(struct gpu){.cc = cc});
    return !gpu_model_of(&(struct gpu){.cc = arch}).integrated &&
           (!model.integrated || (model.shares_from && cuda >= model.shares_from));
}

static enum gpu_fit nvidia_fit(const struct gpu_target *target, unsigned cc, unsigned cuda) {
    unsigned arch = target->arch == 101 ? 110 : target->arch; /* Thor was renumbered in CUDA 13 */
    bool same_family = arch / 10 == cc / 10 && arch <= cc, fits;
    if (target->suffix)
        fits = target->suffix == 'a' ? arch == cc : same_family;
    else if (target->kind == GPU_PTX)
        fits = arch <= cc;
    else
        fits = arch == cc || (same_family && shares_machine_code(arch, cc, cuda));
    if (!fits || target->kind == GPU_LTO || target->kind == GPU_UNKNOWN)
        return FIT_NONE;
    return target->kind == GPU_PTX ? FIT_JIT : FIT_NATIVE;
}

static bool processor_fits(const char *id, const char *gfx) {
    const char *generic = gpu_model_of(&(struct gpu){.gfx = gfx}).generic;
    return is_same_processor(id, gfx) || (generic && is_same_processor(id, generic));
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

/* `cuda` is the toolkit that compiled the target, or 0. */
static enum gpu_fit fit_of(const struct gpu_target *target, const struct gpu *gpu, unsigned cuda) {
    if ((target->kind == GPU_HIP) != (gpu->gfx != NULL))
        return FIT_NONE;
    return gpu->gfx ? amd_fit(target->hip_id, gpu->gfx) : nvidia_fit(target, gpu->cc, cuda);
}

enum gpu_fit gpu_target_fit(const struct gpu_target *target, const struct gpu *gpu) {
    return fit_of(target, gpu, 0);
}

/* What the images that a driver would choose ask of it. */
struct demands {
    unsigned ptx_version;
    bool zstd;
    bool shared_code; /* a Tegra part is to run another GPU's machine code */
};

static enum gpu_fit best_fit(const struct gpu_container *container, const struct gpu *gpu,
                             unsigned cuda, const struct gpu_image **chosen) {
    enum gpu_fit best = FIT_NONE;
    for (size_t i = 0; i < container->image_count; i++) {
        const struct gpu_image *image = &container->images[i];
        if (image->target.kind == GPU_UNKNOWN)
            return FIT_UNJUDGED;
        enum gpu_fit fit = fit_of(&image->target, gpu, cuda);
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
    struct gpu_model model = gpu_model_of(gpu);
    unsigned ptx = demands.ptx_version;
    if (demands.zstd)
        driver_need_raise(&need, toolkit_need(a, facts, FIRST_CUDA_WITH_ZSTD,
                                              "device code compressed with zstd"));
    if (ptx)
        driver_need_raise(
            &need, (struct driver_need){first_driver(a, facts, 0, ptx, DRIVER_COLUMN),
                                        str_printf(a, "compiling PTX %u.%u", ptx / 10, ptx % 10)});
    if (model.first_cuda)
        driver_need_raise(&need, toolkit_need(a, facts, model.first_cuda, "the GPU itself"));
    if (demands.shared_code)
        driver_need_raise(&need,
                          toolkit_need(a, facts, model.shares_from, "another GPU's machine code"));
    return need;
}

static void note_demands(const struct gpu_image *image, const struct gpu *gpu,
                         struct demands *demands) {
    demands->zstd |= image->codec == GPU_ZSTD;
    demands->shared_code |= gpu_target_fit(&image->target, gpu) == FIT_NONE;
    if (image->ptx_version > demands->ptx_version)
        demands->ptx_version = image->ptx_version;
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
        enum gpu_fit fit = best_fit(container, gpu, facts->cuda_version, &image);
        if (fit == FIT_UNJUDGED) {
            verdict.unjudged++;
        } else if (fit == FIT_NONE) {
            ++*(is_specialised(container) ? &verdict.specialised : &verdict.missing);
        } else {
            ++*(fit == FIT_NATIVE ? &verdict.native : &verdict.jit);
            note_demands(image, gpu, &all);
        }
        if (fit == FIT_NATIVE)
            note_demands(image, gpu, &native);
    }
    if (picks_kernels && verdict.native) {
        verdict.specialised += verdict.missing + verdict.jit + verdict.unjudged;
        verdict.missing = verdict.jit = verdict.unjudged = 0;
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
    sum->unjudged += part->unjudged;
    driver_need_raise(&sum->driver, part->driver);
}

enum gpu_fit gpu_verdict_fit(const struct gpu_verdict *verdict) {
    if (!verdict->native && !verdict->jit && !verdict->unjudged)
        return FIT_NONE;
    if (verdict->missing)
        return FIT_PARTLY;
    if (verdict->unjudged)
        return FIT_UNJUDGED;
    return verdict->jit ? FIT_JIT : FIT_NATIVE;
}
