#include "format/gpu_code.h"

#include <string.h>

const char *gpu_target_name(struct arena *a, const struct gpu_target *target) {
    static const char *const prefixes[] = {
        [GPU_SASS] = "sm", [GPU_PTX] = "compute", [GPU_LTO] = "lto"};
    if (target->kind == GPU_HIP)
        return target->hip_id;
    char suffix[] = {target->suffix, 0};
    return str_printf(a, "%s_%u%s", prefixes[target->kind], target->arch, suffix);
}

int gpu_target_compare(const struct gpu_target *left, const struct gpu_target *right) {
    if (left->kind != right->kind)
        return left->kind < right->kind ? -1 : 1;
    if (left->kind == GPU_HIP) {
        /* gfx942 comes before gfx1030. */
        size_t left_size = strcspn(left->hip_id, ":"), right_size = strcspn(right->hip_id, ":");
        if (left_size != right_size)
            return left_size < right_size ? -1 : 1;
        return strcmp(left->hip_id, right->hip_id);
    }
    if (left->arch != right->arch)
        return left->arch < right->arch ? -1 : 1;
    return left->suffix - right->suffix;
}

bool gpu_target_eq(const struct gpu_target *left, const struct gpu_target *right) {
    return gpu_target_compare(left, right) == 0;
}

bool gpu_container_is_loaded(const struct gpu_container *container) {
    return container->image_count && !container->relocatable && !container->is_empty;
}

bool gpu_container_has(const struct gpu_container *container, const struct gpu_target *target) {
    for (size_t i = 0; i < container->image_count; i++)
        if (gpu_target_eq(&container->images[i].target, target))
            return true;
    return false;
}
