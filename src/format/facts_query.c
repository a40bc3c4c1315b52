/* Questions about facts that have been read. */
#include "format/facts.h"

#include <ctype.h>
#include <string.h>

struct strlist binary_search_path(struct arena *a, const struct binary_facts *facts) {
    const char *path = facts->runpath ? facts->runpath : facts->rpath;
    return str_split(a, path ? path : "", ":");
}

const char *binary_version_floor(const struct binary_facts *facts, const char *family) {
    const char *floor = NULL;
    for (size_t i = 0; i < facts->version_needs.count; i++) {
        const struct version_need *need = &facts->version_needs.items[i];
        const char *rest = str_after(need->name, family);
        if (need->weak || !rest || rest[0] != '_')
            continue;
        /* Packed relocations are asked for by name; they came with glibc 2.36. */
        const char *number = str_eq(need->name, "GLIBC_ABI_DT_RELR") ? "2.36" : rest + 1;
        if (isdigit((unsigned char)*number) &&
            (!floor || version_compare_numbers(number, floor) > 0))
            floor = number;
    }
    return floor;
}

static struct gpu_target_use *use_of(struct arena *a, struct gpu_target_uses *uses,
                                     const struct gpu_target *target) {
    size_t at = 0;
    while (at < uses->count && gpu_target_compare(&uses->items[at].target, target) < 0)
        at++;
    if (at == uses->count || !gpu_target_eq(&uses->items[at].target, target)) {
        (void)VEC_ADD(a, uses);
        memmove(&uses->items[at + 1], &uses->items[at],
                (uses->count - 1 - at) * sizeof *uses->items);
        uses->items[at] = (struct gpu_target_use){.target = *target};
    }
    return &uses->items[at];
}

void binary_add_targets(struct arena *a, const struct binary_facts *facts,
                        struct gpu_target_uses *uses) {
    for (size_t c = 0; c < facts->containers.count; c++) {
        const struct gpu_container *container = &facts->containers.items[c];
        for (size_t i = 0; !container->relocatable && i < container->image_count; i++) {
            const struct gpu_image *image = &container->images[i];
            const struct gpu_container before = {.images = container->images, .image_count = i};
            struct gpu_target_use *use = use_of(a, uses, &image->target);
            use->containers += !gpu_container_has(&before, &image->target);
            use->size += image->size;
        }
    }
}

size_t binary_containers_lacking(const struct binary_facts *facts, const struct gpu_target *target,
                                 size_t *total) {
    size_t seen = 0, lacking = 0;
    for (size_t i = 0; i < facts->containers.count; i++) {
        const struct gpu_container *container = &facts->containers.items[i];
        if (!gpu_container_is_loaded(container) || container->is_hip != (target->kind == GPU_HIP))
            continue;
        seen++;
        lacking += !gpu_container_has(container, target);
    }
    if (total)
        *total = seen;
    return lacking;
}
