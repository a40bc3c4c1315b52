/* PyTorch, read from its files and never imported. */
#ifndef WARPWHEEL_TOOLCHAIN_TORCH_H
#define WARPWHEEL_TOOLCHAIN_TORCH_H

#include "toolchain/sdk.h"

enum torch_layout { TORCH_WHEEL, TORCH_CONDA, TORCH_LIBTORCH };

struct torch {
    enum torch_layout layout;
    const char *root;         /* `site-packages/torch`, or libtorch's folder */
    const char *site_dir;     /* NULL for libtorch */
    const char *version_text; /* "2.11.0+cu130" */
    struct release version;
    struct release cuda, hip; /* `parts` is 0 unless it was built for that */
    bool cxx11_abi;
    bool library_cxx11_abi; /* as read, whatever `LIBTORCH_CXX11_ABI` says */
    unsigned cxx_standard;  /* 17 or 20 */
    struct strlist include_dirs;
    const char *library_dir;
    const char *cmake_prefix; /* holds `Torch/TorchConfig.cmake` */
};

struct error *sdk_torch(struct sdk *sdk, const struct torch **out);
/* Whether there is one at all; a broken one counts, so that its fault gets reported. */
bool sdk_has_torch(struct sdk *sdk);
/* Reads a `torch` package folder or a libtorch root. For a libtorch, `LIBTORCH_INCLUDE` and
 * `LIBTORCH_LIB` replace the root; `LIBTORCH_CXX11_ABI` replaces the ABI that was read. */
struct error *torch_open(struct arena *a, const char *root, struct torch *out);
/* Whether `library_dir` has the shared or static library `name` ("torch_cuda"). */
bool torch_has_library(struct arena *a, const struct torch *torch, const char *name);
/* The defines that make pybind11 share its types with this torch; none from 2.9 on. */
void torch_pybind11_defines(struct arena *a, const struct torch *torch, struct strlist *defines);

#endif
