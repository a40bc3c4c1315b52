/* The compiler for each kind of source. */
#ifndef WARPWHEEL_TOOLCHAIN_COMPILER_H
#define WARPWHEEL_TOOLCHAIN_COMPILER_H

#include "toolchain/store/store.h"
#include "toolchain/target.h"

enum language {
    LANGUAGE_C,
    LANGUAGE_CXX,
    LANGUAGE_CUDA,
    LANGUAGE_HIP,
    LANGUAGE_OBJCXX, /* .mm */
    LANGUAGE_METAL,  /* .metal: compiles to `.air`, which goes to `metal_library_command` */
    LANGUAGE_ASCEND, /* .asc */
    LANGUAGE_COUNT,
};

/* By the file's extension; false if it is no source. */
bool language_of(const char *path, enum language *out);
const char *language_name(enum language language); /* "c", "cxx", "cuda" ... */

enum compiler_family { COMPILER_GCC, COMPILER_CLANG, COMPILER_MSVC, COMPILER_CLANG_CL };

enum { OLDEST_GCC = 6, OLDEST_CLANG = 7 }; /* that any nvcc takes */

struct compiler {
    const char *path;     /* absolute; never a link to ccache or sccache */
    struct strlist flags; /* the words after the program in `CXX="g++ -m64"` */
    const char *origin;
    enum compiler_family family;
    struct release version;
};

/* `CC` or `CXX`, else the system's. */
struct error *target_c_compiler(struct target *target, const struct compiler **out);
struct error *target_cxx_compiler(struct target *target, const struct compiler **out);
/* One that this build's nvcc accepts: the C++ compiler if it can be. */
struct error *target_cuda_host_compiler(struct target *target, const struct compiler **out);

/* Identifies a command such as `g++` or `ccache g++ -m64`. */
struct error *compiler_open(struct arena *a, const char *command, enum language language,
                            struct compiler *out);
const char *compiler_family_name(enum compiler_family family);
char *compiler_text(struct arena *a, const struct compiler *compiler); /* "gcc 12.2.0" */
/* The C++ compilers that are installed: the usual names, then the numbered ones, newest first. */
struct strlist compiler_candidates(struct arena *a);

/* The `-ccbin` that nvcc gets from its own variables, which a second one would clash with; or
 * NULL. */
const char *ambient_ccbin(struct arena *a);
/* Whether they have `-allow-unsupported-compiler`. */
bool ambient_allows_any_host(struct arena *a);

/* Splits the value of a variable such as `CXXFLAGS` as this system's programs would. False on an
 * unclosed quote. */
bool flags_split(struct arena *a, const char *text, struct strlist *words);

/* Adds the compiler and the flags that only discovery can know: nvcc's `-ccbin` and `-gencode`,
 * hipcc's `-x hip` and `--offload-arch`, bisheng's `--npu-arch`. The caller adds optimisation,
 * `-fPIC`, the usage, the user's flags and `-c SOURCE -o OBJECT`. All take `-MD -MF FILE`.
 * Modules are linked by the `LANGUAGE_CXX` command. On Windows, C and C++ have cl's flags instead,
 * and `msvc_linker` links. */
struct error *toolchain_command(struct target *target, enum language language,
                                struct strlist *argv);

/* The words of a variable such as `LDFLAGS`. */
struct error *flags_from_variable(struct arena *a, const char *name, struct strlist *argv);

/* The compilers of a build for a manylinux policy: see `target.manylinux`. */

/* From the store, which fetches it if need be. Vendors must be chosen, as it has to suit nvcc. */
struct error *target_manylinux(struct target *target, const struct toolkit **out);

#endif
