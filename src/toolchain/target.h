/* Resolving a target, and telling other programs about it. */
#ifndef WARPWHEEL_TOOLCHAIN_TARGET_H
#define WARPWHEEL_TOOLCHAIN_TARGET_H

#include "engine/path_map.h"
#include "toolchain/backend.h"

/* Fills in `enabled`, for a build that has these `uses`, and says what was chosen. With a ROCm
 * torch, `cuda` is served by `rocm`; with a CPU torch, a list that has `none` falls through to it.
 * Only a caller whose `uses` depend on the vendors has to call this itself. */
struct error *target_choose_vendors(struct sdk *sdk, const struct strlist *uses,
                                    const struct backend_request *request);
/* Fills in `python`, `torch` and `cuda`, as far as `uses` and the vendors call for them. With
 * `device_code`, also nvcc's host compiler and the architectures. */
struct error *target_resolve(struct sdk *sdk, const struct strlist *uses, bool device_code);

/* The names of the vendors that are on, from `first` on. */
struct strlist target_vendor_names(const struct sdk *sdk, enum backend first);
/* Keeps the folders of the toolkit and of Python out of objects. `project_dir` may be NULL. */
void target_add_roots(const struct sdk *sdk, const char *project_dir, struct path_map *paths);
/* Adds the variables by which torch, CMake and build scripts learn of the toolkits, the host
 * compiler and the architectures. `cuda_root` is NULL, or a mirror to name in the toolkit's place.
 */
struct error *target_export(struct sdk *sdk, const char *cuda_root, struct strlist *env);
/* The variable that gives such programs a vendor's architectures. */
const char *vendor_arch_variable(struct arena *a, enum backend vendor);

#endif
