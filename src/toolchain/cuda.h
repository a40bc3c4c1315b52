/* CUDA toolkits: reading one in any layout, and choosing among several. */
#ifndef WARPWHEEL_TOOLCHAIN_CUDA_H
#define WARPWHEEL_TOOLCHAIN_CUDA_H

#include "toolchain/target.h"

enum cuda_layout { CUDA_INSTALLER, CUDA_DEBIAN, CUDA_CONDA, CUDA_PIP, CUDA_HPC_SDK };

struct cuda {
    enum cuda_layout layout;
    const char *root;   /* what `CUDA_HOME` should be */
    const char *nvcc;   /* the real program, never a link or a wrapper */
    const char *origin; /* where it was found: "`CUDA_HOME`" */
    struct release version;
    const char *include_dir;     /* holds `cuda_runtime.h`; may be `/usr/include` */
    struct strlist include_dirs; /* all that a host compiler needs; never `/usr/include` */
    struct strlist library_dirs; /* without stubs */
    struct strlist stub_dirs;
    struct strlist targets;      /* what nvcc can compile for: "80", "90a", "100f" */
    unsigned max_gcc, max_clang; /* major versions; 0 if unknown */
    unsigned min_msvc, max_msvc; /* values of `_MSC_VER`; 0 if unknown */
    const char *wrapper_ccbin;   /* the host compiler that a wrapper script asked for, or NULL */
};

/* The toolkit for this build. May fetch one (see `fetch_toolkit` in cuda_choose.c). */
struct error *target_cuda(struct target *target, const struct cuda **out);
/* The same among those that are installed. */
struct error *target_installed_cuda(struct target *target, const struct cuda **out);
/* Adds a component ("cublas", or "torch" for the headers that torch needs) to a toolkit that came
 * from the store. Does nothing for any other toolkit, or a component that the store lacks. */
struct error *cuda_fetch_component(struct target *target, const struct cuda *cuda,
                                   const char *name);
/* Reads the toolkit at a root, or the one behind an nvcc, a link to it or a wrapper script. */
struct error *cuda_open(struct arena *a, const char *root_or_nvcc, struct cuda *out);
const char *cuda_layout_name(enum cuda_layout layout);

struct cuda_candidate {
    const char *path, *origin;
    bool is_explicit;    /* named by a variable, so that a fault in it is an error */
    struct error *fault; /* NULL if `cuda` is filled in */
    struct cuda cuda;
};
struct cuda_survey {
    VEC_FIELDS(struct cuda_candidate);
    struct strlist looked_in;
};
/* Every toolkit on this machine, in search order. The store's are `HOME/toolkits/cuda-*`. */
void cuda_survey(struct target *target, struct cuda_survey *out);

/* A candidate's fault, with where it came from and what to do. */
struct error *cuda_candidate_error(struct arena *a, const struct cuda_candidate *candidate);
/* Why a toolkit will not do for this build, or NULL if it will. */
const char *cuda_misfit(struct target *target, const struct cuda *cuda);

/* A folder in which the linker finds `libcuda.so`: the toolkit's stubs, else one that is made in
 * the cache folder from the toolkit's `cuda.h`. */
struct error *cuda_driver_stub_dir(struct target *target, const char **out);
/* The same for `libnvidia-ml.so`, given the path of `nvml.h`. */
struct error *cuda_nvml_stub_dir(struct target *target, const char *header, const char **out);

#endif
