/* Who provides a shared library on the machine where a wheel is installed. */
#ifndef WARPWHEEL_WHEEL_PROVIDERS_H
#define WARPWHEEL_WHEEL_PROVIDERS_H

#include "base/str.h"

enum provider_kind {
    PROVIDER_NONE,   /* nobody: the wheel has to carry it */
    PROVIDER_SYSTEM, /* a manylinux policy allows it, or it is part of Windows */
    PROVIDER_PYTHON, /* libpython or `python3*.dll` */
    PROVIDER_DRIVER, /* the GPU's driver */
    PROVIDER_TORCH,
    PROVIDER_NVIDIA, /* one of NVIDIA's pip packages */
    PROVIDER_VENDOR, /* an installation of ROCm or of Ascend's CANN */
};

struct provider {
    enum provider_kind kind;
    const char *label;   /* for people: "the NVIDIA driver", "nvidia-cublas-cu12" */
    const char *package; /* what pip installs; NULL if nothing, or if the CUDA major is unknown */
    struct strlist dirs; /* where that puts the library, relative to site-packages */
    unsigned cuda_major; /* what the name itself tells, or 0 */
};

/* `name` is a soname or a DLL's name. `cuda_major` (0 if unknown) chooses the package where the
 * name does not tell, as with cuDNN; without it, `dirs` holds the folders of every major. */
struct provider provider_of(struct arena *a, const char *name, unsigned cuda_major);
/* The same for one of the `needed` libraries of a binary. One that links torch gets its OpenMP
 * runtime from torch, because a second copy would keep its own threads and settings. */
struct provider provider_beside(struct arena *a, const char *name, unsigned cuda_major,
                                const struct strlist *needed);
/* Whether a package that the wheel requires is asked for the library first. ROCm has such too. */
bool provider_yields_to_packages(const struct provider *provider);

#endif
