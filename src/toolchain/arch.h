/* Lists of GPU architectures, in every spelling that people type. */
#ifndef WARPWHEEL_TOOLCHAIN_ARCH_H
#define WARPWHEEL_TOOLCHAIN_ARCH_H

#include "base/str.h"
#include "toolchain/target.h"

struct cuda;

/* SPIR-V, which the HIP runtime compiles for the GPU at hand. */
#define HIP_PORTABLE_TARGET "amdgcnspirv"

struct arch {
    unsigned number; /* 86 for 8.6 */
    char suffix;     /* 0, 'a' or 'f' */
    bool sass, ptx;
};

/* Sorted, with each architecture once. */
struct arch_list {
    VEC_FIELDS(struct arch);
    const char *origin;    /* "`TORCH_CUDA_ARCH_LIST`", "the default" */
    bool is_named;         /* by the user, so that it also filters a build script's own list */
    bool yields_to_script; /* only for a script that has no list, as `--arch script` asks */
};

/* This build's list, checked against its nvcc. Says so when it is the default, or when a variable
 * overrode the file. */
struct error *target_cuda_archs(struct target *target, const struct arch_list **out);
/* This build's AMD targets: "gfx90a:xnack+". */
struct error *target_hip_archs(struct target *target, const struct strlist **out);

/* Those of the build's architectures that the user named, for all vendors that are on, as in
 * `CUDAARCHS`. NULL if there are none. `cuda` is NULL for a build without NVIDIA's code. */
struct error *target_named_archs(struct target *target, const struct arch_list *cuda,
                                 const char **out);

/* The compute capability of the GPU that an architecture's number means. */
unsigned arch_capability(unsigned number);
/* The items of a list, whichever separators it uses. */
struct strlist arch_items(struct arena *a, const char *text);
enum vendor arch_vendor(struct arena *a, const char *item);
/* Items that are another vendor's, such as `gfx942`, are passed over. With
 * `cmake_rules`, a bare `86` means PTX as well, as it does in `CUDAARCHS`. */
struct error *arch_parse(struct arena *a, const char *text, const struct cuda *cuda,
                         bool cmake_rules, struct arch_list *out);

void arch_list_add(struct arena *a, struct arch_list *list, struct arch arch);

char *arch_dotted_name(struct arena *a, const struct arch *arch); /* "9.0a" */
void arch_gencode_flags(struct arena *a, const struct arch_list *list, struct strlist *flags);
char *arch_list_text(struct arena *a,
                     const struct arch_list *list); /* "sm_80, sm_90, compute_90" */
char *arch_list_torch(struct arena *a, const struct arch_list *list); /* "8.0;9.0+PTX" */
char *arch_list_cmake(struct arena *a, const struct arch_list *list); /* "80-real;90" */

/* The GPUs of this machine. */

struct nvidia_gpu {
    const char *name;
    unsigned arch;      /* 86 for 8.6; 0 if the driver is too old to tell */
    const char *driver; /* "580.65.06" */
};
struct nvidia_gpu_list {
    VEC_FIELDS(struct nvidia_gpu);
};

/* Without `nvidia-smi` there are none; an error means that it is there and fails. */
struct error *gpus_nvidia(struct arena *a, struct nvidia_gpu_list *out);
/* The target of each AMD GPU: "gfx90a". */
struct strlist gpus_amd(struct arena *a);
/* Each kind of GPU of a vendor, as `--arch` takes it: "8.6", "gfx90a". None if they cannot be told.
 */
struct strlist gpus_as_items(struct arena *a, enum vendor vendor);

#endif
