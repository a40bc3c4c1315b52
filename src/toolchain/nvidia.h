/* NVIDIA's libraries: their sonames, pip packages and folders, for each CUDA major. */
#ifndef WARPWHEEL_TOOLCHAIN_NVIDIA_H
#define WARPWHEEL_TOOLCHAIN_NVIDIA_H

#include "base/str.h"

enum nvidia_packaging {
    NVIDIA_CORE,     /* `nvidia-STEM-cu12` in a folder of its own; from 13 `nvidia-STEM` in `cuN` */
    NVIDIA_SEPARATE, /* `nvidia-STEM-cuN`, in the same folder for every major */
    NVIDIA_BY_MAJOR, /* `nvidia-STEM-cuN` in `cuN` */
    NVIDIA_UNPREFIXED, /* `STEM-cuN`, in a folder at the top of site-packages */
    NVIDIA_DRIVER,     /* comes with the driver: never bundled, and in no package */
};

struct nvidia_component {
    const char *name;         /* as in `cuda:NAME` */
    const char *libraries[4]; /* "cublas", "cublasLt"; a final `*` matches any ending */
    const char *header;
    const char *stem, *folder; /* "cuda-runtime", "cuda_runtime" */
    enum nvidia_packaging packaging;
    unsigned soversion[3]; /* under CUDA 11, 12 and 13; the same in all if it tells nothing */
};

/* Ends with a zeroed row. */
extern const struct nvidia_component nvidia_components[];

const struct nvidia_component *nvidia_by_name(const char *name);
/* By `libcublasLt.so.12` or `cublas64_12.dll`; NULL if it is not NVIDIA's. */
const struct nvidia_component *nvidia_by_soname(const char *soname);
/* The CUDA major that a soname reveals, or 0. */
unsigned nvidia_soname_major(const char *soname);
/* "nvidia-cublas-cu12"; NULL for the driver's libraries. */
const char *nvidia_package(struct arena *a, const struct nvidia_component *component,
                           unsigned cuda_major);
/* Relative to site-packages: "nvidia/cublas/lib"; NULL for the driver's libraries. */
const char *nvidia_library_dir(struct arena *a, const struct nvidia_component *component,
                               unsigned cuda_major);
const char *nvidia_include_dir(struct arena *a, const struct nvidia_component *component,
                               unsigned cuda_major);

#endif
