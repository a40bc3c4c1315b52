/* The compiler for each kind of source. */
#ifndef WARPWHEEL_TOOLCHAIN_COMPILER_H
#define WARPWHEEL_TOOLCHAIN_COMPILER_H

#include "toolchain/identify.h"
#include "toolchain/store/store.h"
#include "toolchain/target.h"

/* By the file's extension; false if it is no source. */
bool language_of(const char *path, enum language *out);
const char *language_name(enum language language); /* "c", "cxx", "cuda" ... */

/* `CC` or `CXX`, else the system's. */
struct error *target_c_compiler(struct target *target, const struct compiler **out);
struct error *target_cxx_compiler(struct target *target, const struct compiler **out);
/* `link.exe`, or the `lld-link.exe` that comes with clang-cl. With `-lib` it writes archives. */
struct error *msvc_linker(struct target *target, const char **out);
/* One that this build's nvcc accepts: the C++ compiler if it can be. */
struct error *target_cuda_host_compiler(struct target *target, const struct compiler **out);

/* The C++ compilers that are installed: the usual names, then the numbered ones, newest first. */
struct strlist compiler_candidates(struct arena *a);

/* Adds the compiler and the flags that only discovery can know: nvcc's `-ccbin` and `-gencode`,
 * hipcc's `-x hip` and `--offload-arch`, bisheng's `--npu-arch`. The caller adds optimisation,
 * `-fPIC`, the usage, the user's flags and `-c SOURCE -o OBJECT`. All take `-MD -MF FILE`.
 * Modules are linked by the `LANGUAGE_CXX` command. On Windows, C and C++ have cl's flags instead,
 * and `msvc_linker` links. */
struct error *toolchain_command(struct target *target, enum language language,
                                struct strlist *argv);

/* The compilers of a build for a manylinux policy: see `target.manylinux`. */

/* From the store, which fetches it if need be. Vendors must be chosen, as it has to suit nvcc. */
struct error *target_manylinux(struct target *target, const struct toolkit **out);

#endif
