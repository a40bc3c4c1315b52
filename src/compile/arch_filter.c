#include "compile/arch_filter.h"

#include "base/fs.h"
#include "base/run.h"
#include "compile/command_line.h"
#include "format/gpu_rules.h"
#include "toolchain/arch.h"

#include <string.h>

struct image {
    struct gpu_target target;
    struct gpu_target from; /* the virtual architecture that nvcc compiles it from */
    bool is_kept, is_added;
};

struct filter {
    struct arena *arena;
    struct arch_list named;
    VEC(struct image) images;
    struct strlist rest; /* the command without its architectures */
    size_t place;        /* in `rest`, where the first of them stood */
    const char *arch, *code;
    bool is_unclear, is_spelled_out;
};

static struct image *add_image(struct filter *filter, struct gpu_target target,
                               struct gpu_target from) {
    for (size_t i = 0; i < filter->images.count; i++)
        if (gpu_target_eq(&filter->images.items[i].target, &target))
            return &filter->images.items[i];
    *VEC_ADD(filter->arena, &filter->images) = (struct image){target, from};
    return &filter->images.items[filter->images.count - 1];
}

static struct gpu_target ptx_of(struct gpu_target target) {
    return (struct gpu_target){GPU_PTX, target.arch, target.suffix};
}

static struct gpu_target read_target(struct filter *filter, const char *name) {
    struct arch_list list = {0};
    bool is_ptx = str_starts(name, "compute_");
    if ((!is_ptx && !str_starts(name, "sm_")) ||
        failed(arch_parse(filter->arena, name, NULL, false, &list)) || list.count != 1) {
        filter->is_unclear = true;
        return (struct gpu_target){0};
    }
    return (struct gpu_target){is_ptx ? GPU_PTX : GPU_SASS, list.items[0].number,
                               list.items[0].suffix};
}

static struct strlist list_items(struct arena *a, const char *text) {
    return str_split(a, text, ",=[]\"'\\ ");
}

/* `arch=compute_80,code=[sm_80,compute_80]` */
static void read_gencode(struct filter *filter, const char *value) {
    struct strlist items = list_items(filter->arena, value);
    if (items.count < 4 || !str_eq(items.items[0], "arch") || !str_eq(items.items[2], "code")) {
        filter->is_unclear = true;
        return;
    }
    struct gpu_target from = read_target(filter, items.items[1]);
    for (size_t i = 3; i < items.count; i++)
        add_image(filter, read_target(filter, items.items[i]), from);
}

/* `all` and `all-major` have an image for every GPU, and `native` means those of the user. */
static void read_group(struct filter *filter) {
    for (size_t i = 0; i < filter->named.count; i++) {
        struct gpu_target target = {GPU_SASS, filter->named.items[i].number};
        struct gpu_target major = {GPU_SASS, target.arch / 10 * 10};
        if (str_eq(filter->arch, "all-major") && major.arch >= 80 &&
            gpu_target_fit(&major, &(struct gpu){.cc = target.arch}))
            target = major;
        add_image(filter, target, ptx_of(target));
    }
    filter->is_spelled_out = true;
}

/* Without `-code`, `-arch=sm_90a` stands for sm_90a, compute_90a and compute_90. */
static void read_arch_and_code(struct filter *filter) {
    if (str_in(filter->arch, ARGV("all", "all-major", "native"))) {
        read_group(filter);
        return;
    }
    struct gpu_target target = read_target(filter, filter->arch), from = ptx_of(target);
    if (filter->code) {
        read_gencode(filter,
                     str_printf(filter->arena, "arch=%s,code=%s", filter->arch, filter->code));
        return;
    }
    add_image(filter, target, from);
    add_image(filter, from, from);
    from.suffix = 0;
    if (target.kind == GPU_SASS)
        add_image(filter, from, from);
}

/* The value if the word at `*at` is one of the options. Moves past a value that is a word. */
static const char *option_value(const struct strlist *words, size_t *at, const char *const *names) {
    for (; *names; names++) {
        const char *rest = str_after(words->items[*at], *names);
        if (rest && *rest == '=')
            return rest + 1;
        if (rest && !*rest && *at + 1 < words->count)
            return words->items[++*at];
    }
    return NULL;
}

static void read_nvcc_words(struct filter *filter, const struct strlist *words, unsigned depth);

/* The words of a file take its place only if it names architectures, as they must be rewritten. */
static bool read_options_file(struct filter *filter, const char *path, unsigned depth) {
    enum { MOST_NESTED = 8 };
    const char *text = depth < MOST_NESTED ? fs_try_read(filter->arena, path) : NULL;
    struct strlist words = {0};
    if (!text || !(strstr(text, "compute_") || strstr(text, "sm_") || strstr(text, "-arch")))
        return false;
    filter->is_unclear |= !shell_split(filter->arena, text, &words);
    read_nvcc_words(filter, &words, depth + 1);
    return true;
}

static void read_nvcc_words(struct filter *filter, const struct strlist *words, unsigned depth) {
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i], *value;
        size_t first = i;
        if ((value = option_value(words, &i, ARGV("-gencode", "--generate-code")))) {
            read_gencode(filter, value);
        } else if ((value = option_value(words, &i, ARGV("-arch", "--gpu-architecture")))) {
            filter->arch = value;
        } else if ((value = option_value(words, &i, ARGV("-code", "--gpu-code")))) {
            filter->code = value;
        } else if (!(value = option_value(words, &i, ARGV("-optf", "--options-file"))) ||
                   !read_options_file(filter, value, depth)) {
            bool passes_next = !strchr(word, '=') && i + 1 < words->count &&
                               (str_starts(word, "-X") || str_ends(word, "-options"));
            STRLIST_ADD(filter->arena, &filter->rest, word,
                        i > first || passes_next ? words->items[i += passes_next] : NULL);
            /* These give the architecture another meaning, or make code for just one. */
            filter->is_unclear |=
                str_in(word, ARGV("-dlto", "--dlink-time-opt", "-ptx", "--ptx", "-cubin", "--cubin",
                                  "-E", "--preprocess", "-M", "-MM", "-optix-ir", "--optix-ir",
                                  "-ltoir", "--ltoir", "--generate-dependencies"));
            continue;
        }
        filter->place = filter->place ? filter->place : filter->rest.count;
    }
}

/* Keeps the newest plain image of that fit, and each `a` or `f` variant. */
static struct image *keep_fitting(struct filter *filter, const struct gpu *gpu, enum gpu_fit fit) {
    struct image *plain = NULL, *variant = NULL;
    for (size_t i = 0; i < filter->images.count; i++) {
        struct image *image = &filter->images.items[i];
        if (image->is_added || gpu_target_fit(&image->target, gpu) != fit)
            continue;
        if (image->target.suffix || gpu->gfx)
            (variant = image)->is_kept = true;
        else if (!plain || image->target.arch > plain->target.arch)
            plain = image;
    }
    if (plain)
        plain->is_kept = true;
    return plain ? plain : variant;
}

static struct image *keep_loaded(struct filter *filter, const struct gpu *gpu) {
    struct image *image = keep_fitting(filter, gpu, FIT_NATIVE);
    return image ? image : keep_fitting(filter, gpu, FIT_JIT);
}

static struct image *keep_new(struct filter *filter, struct gpu_target target) {
    size_t known = filter->images.count;
    struct image *image = add_image(filter, target, ptx_of(target));
    image->is_added |= filter->images.count > known;
    image->is_kept = true;
    return image;
}

/* Code for an older GPU also compiles for a newer one. The reverse is not so. */
static bool has_older_plain_image(const struct filter *filter, unsigned number) {
    for (size_t i = 0; i < filter->images.count; i++) {
        const struct image *image = &filter->images.items[i];
        if (!image->is_added && !image->target.suffix && image->target.arch < number)
            return true;
    }
    return false;
}

static void keep_for(struct filter *filter, const struct arch *named, struct strlist *added) {
    struct gpu gpu = {.cc = arch_capability(named->number)};
    struct gpu_target own = {named->sass ? GPU_SASS : GPU_PTX, named->number, named->suffix};
    struct image *image = keep_loaded(filter, &gpu);
    if (!image && has_older_plain_image(filter, named->number)) {
        image = keep_new(filter, own);
        strlist_add(filter->arena, added, gpu_target_name(filter->arena, &own));
    }
    /* An `f` target names the later GPUs of its family too. */
    for (struct gpu later = gpu; named->suffix == 'f' && ++later.cc % 10;)
        keep_fitting(filter, &later, FIT_NATIVE);
    if (!image || !named->ptx)
        return;
    /* PTX from the same cicc run costs nothing, but later GPUs cannot run a variant's. */
    if (!image->from.suffix || !keep_fitting(filter, &gpu, FIT_JIT))
        keep_new(filter, image->from);
}

/* A file that is only for other GPUs must still define what the rest of the module calls. */
static void keep_cheapest_if_none(struct filter *filter) {
    struct image *cheapest = NULL;
    for (size_t i = 0; i < filter->images.count; i++) {
        struct image *image = &filter->images.items[i];
        if (image->is_kept)
            return;
        bool is_ptx = image->target.kind == GPU_PTX;
        if (!cheapest || image->target.arch < cheapest->target.arch ||
            (image->target.arch == cheapest->target.arch && is_ptx &&
             image->target.suffix == cheapest->target.suffix))
            cheapest = image;
    }
    if (cheapest)
        cheapest->is_kept = true;
}

static void filter_nvcc(struct filter *filter, const char *named, const struct strlist *argv,
                        struct arch_changes *changes) {
    filter->is_unclear = failed(arch_parse(filter->arena, named, NULL, true, &filter->named));
    read_nvcc_words(filter, argv, 0);
    if (filter->arch)
        read_arch_and_code(filter);
    filter->is_unclear |= !filter->named.count || (filter->code && !filter->arch);
    for (size_t i = 0; !filter->is_unclear && i < filter->named.count; i++)
        keep_for(filter, &filter->named.items[i], &changes->added);
}

/* AMD's targets have no order, but those of one generation, such as gfx9, share their features. */
static bool has_same_generation(const struct filter *filter, const char *gfx) {
    size_t size = strcspn(gfx, ":");
    for (size_t i = 0; size > 2 && i < filter->images.count; i++) {
        const char *id = filter->images.items[i].target.hip_id;
        if (strcspn(id, ":") == size && !strncmp(id, gfx, size - 2) && strncmp(id, gfx, size) < 0)
            return true;
    }
    return false;
}

static void filter_hip(struct filter *filter, const char *named, const struct strlist *argv,
                       struct arch_changes *changes) {
    struct arena *a = filter->arena;
    for (size_t i = 0; i < argv->count; i++) {
        const char *value = option_value(argv, &i, ARGV("--offload-arch", "--amdgpu-target"));
        struct strlist ids = str_split(a, value ? value : "", ",");
        if (value)
            filter->place = filter->place ? filter->place : filter->rest.count;
        else
            strlist_add(a, &filter->rest, argv->items[i]);
        for (size_t j = 0; j < ids.count; j++) {
            filter->is_unclear |= !str_starts(ids.items[j], "gfx");
            add_image(filter, (struct gpu_target){GPU_HIP, .hip_id = ids.items[j]},
                      (struct gpu_target){0});
        }
    }
    struct strlist items = arch_items(a, named);
    size_t gpus = 0;
    for (size_t i = 0; i < items.count; i++) {
        const char *gfx = items.items[i];
        if (arch_vendor(a, gfx) != VENDOR_ROCM)
            continue;
        gpus++;
        if (!keep_loaded(filter, &(struct gpu){.gfx = gfx}) && has_same_generation(filter, gfx)) {
            *VEC_ADD(a, &filter->images) =
                (struct image){{GPU_HIP, .hip_id = gfx}, .is_kept = true, .is_added = true};
            strlist_add(a, &changes->added, gfx);
        }
    }
    filter->is_unclear |= !gpus;
}

static void add_flag(struct arena *a, const struct image *image, struct strlist *argv) {
    const char *name = gpu_target_name(a, &image->target);
    if (image->target.kind == GPU_HIP)
        strlist_addf(a, argv, "--offload-arch=%s", name);
    else
        strlist_addf(a, argv, "-gencode=arch=%s,code=%s", gpu_target_name(a, &image->from), name);
}

struct strlist arch_filter_command(struct arena *a, const char *named, const struct strlist *argv,
                                   struct arch_changes *changes) {
    struct filter filter = {a};
    struct arch_changes made = {0};
    if (command_family(argv->items[0]) == FAMILY_NVCC)
        filter_nvcc(&filter, named, argv, &made);
    else
        filter_hip(&filter, named, argv, &made);
    if (filter.is_unclear || !filter.images.count)
        return *argv;
    keep_cheapest_if_none(&filter);
    struct strlist words = {0};
    bool has_changed = filter.is_spelled_out;
    for (size_t i = 0; i < filter.place; i++)
        strlist_add(a, &words, filter.rest.items[i]);
    for (size_t i = 0; i < filter.images.count; i++) {
        const struct image *image = &filter.images.items[i];
        has_changed |= image->is_added || !image->is_kept;
        if (image->is_kept)
            add_flag(a, image, &words);
        else
            strlist_add(a, &made.left_out, gpu_target_name(a, &image->target));
    }
    strlist_add_array(a, &words, filter.rest.items + filter.place);
    *changes = made;
    return has_changed ? words : *argv;
}
