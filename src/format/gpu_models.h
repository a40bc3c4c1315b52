/* GPUs by number and by name. */
#ifndef WARPWHEEL_FORMAT_GPU_MODELS_H
#define WARPWHEEL_FORMAT_GPU_MODELS_H

#include "base/error.h"

struct gpu {
    unsigned cc;     /* NVIDIA's compute capability: 90 for 9.0; 0 for AMD */
    const char *gfx; /* AMD's target, perhaps with features: `gfx90a:xnack-`; NULL for NVIDIA */
};

struct gpu_model {
    struct gpu gpu;
    const char *generation;
    const char *examples; /* for people */
    /* Product names, parted by `|`. `?` is any digit, and `#` one from 5 to 9. */
    const char *patterns;
    unsigned first_cuda; /* the toolkit that came with its first driver: 118 for 11.8; or 0 */
    bool integrated;     /* a Tegra part, which shares no machine code with other GPUs */
};

/* From old to new, NVIDIA's first. Ends with a row whose `generation` is NULL. */
extern const struct gpu_model gpu_models[];

/* NULL for a GPU that is newer than this table. */
const struct gpu_model *gpu_model_of(const struct gpu *gpu);
/* Takes `9.0`, `90`, `sm_90`, `gfx942`, `H100` or a name as nvidia-smi prints it. */
struct error *gpu_parse(struct arena *a, const char *text, struct gpu *out);
const char *gpu_name(struct arena *a, const struct gpu *gpu); /* "9.0", "gfx942" */

#endif
