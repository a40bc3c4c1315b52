/* The GPUs of this machine. */
#ifndef WARPWHEEL_TOOLCHAIN_GPU_H
#define WARPWHEEL_TOOLCHAIN_GPU_H

#include "base/str.h"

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

#endif
