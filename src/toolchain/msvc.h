/* Microsoft's C++ toolsets, found without a developer prompt. One toolset serves a whole build,
 * since its headers and libraries reach the compiler through the environment. */
#ifndef WARPWHEEL_TOOLCHAIN_MSVC_H
#define WARPWHEEL_TOOLCHAIN_MSVC_H

#include "toolchain/cuda.h"
#include "toolchain/identify.h"

/* The `cl.exe` of each installed toolset, newest first. */
struct strlist msvc_toolsets(struct arena *a);

/* The toolset for this build: one that this build's nvcc accepts, if there is any. Its variables
 * become part of our environment, and so of every child's. */
struct error *target_msvc(struct target *target, const struct compiler **out);
/* What `CC` or `CXX` names if that is clang-cl, else the toolset. */
struct error *msvc_find_compiler(struct target *target, const char *variable, struct compiler *out);
/* The toolset, or an error if nvcc does not accept it. */
struct error *msvc_find_cuda_host(struct target *target, struct compiler *out);
/* What every command of that nvcc needs, to work with the toolset. */
void msvc_add_nvcc_flags(struct arena *a, const struct cuda *cuda, struct strlist *argv);
/* The same before the present value of the variable `name`, for other build systems. */
const char *msvc_nvcc_variable(struct arena *a, const struct cuda *cuda, const char *name);

#endif
