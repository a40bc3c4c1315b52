/* Which compiler a command is, and the flags that variables give it. */
#ifndef WARPWHEEL_TOOLCHAIN_IDENTIFY_H
#define WARPWHEEL_TOOLCHAIN_IDENTIFY_H

#include "base/error.h"
#include "base/str.h"
#include "format/version.h"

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

enum compiler_family { COMPILER_GCC, COMPILER_CLANG, COMPILER_MSVC, COMPILER_CLANG_CL };

enum { OLDEST_GCC = 6, OLDEST_CLANG = 7 }; /* that any nvcc takes */

struct compiler {
    const char *path;     /* absolute; never a link to ccache or sccache */
    struct strlist flags; /* the words after the program in `CXX="g++ -m64"` */
    const char *origin;
    enum compiler_family family;
    struct release version;
};

/* The program, or the one that a launcher under its name would go on to run. NULL for none. */
const char *real_program(struct arena *a, const char *name);
/* Identifies a command such as `g++` or `ccache g++ -m64`. */
struct error *compiler_open(struct arena *a, const char *command, enum language language,
                            struct compiler *out);
const char *compiler_family_name(enum compiler_family family);
char *compiler_text(struct arena *a, const struct compiler *compiler); /* "gcc 12.2.0" */

/* Fills in the family and version of a `cl` or `clang-cl` at `compiler->path`. */
struct error *msvc_identify(struct arena *a, struct compiler *compiler);
bool is_cl(const char *path);
/* The folder `VC/Tools/MSVC/VERSION` that a `cl.exe` lies in, or NULL. */
const char *msvc_toolset_dir(struct arena *a, const char *cl);
/* The VERSION of that folder. */
struct release toolset_version(const char *cl);

/* The `-ccbin` that nvcc gets from its own variables, which a second one would clash with; or
 * NULL. */
const char *ambient_ccbin(struct arena *a);
/* Whether they have `-allow-unsupported-compiler`. */
bool ambient_allows_any_host(struct arena *a);

/* Splits the value of a variable such as `CXXFLAGS` as this system's programs would. False on an
 * unclosed quote. */
bool flags_split(struct arena *a, const char *text, struct strlist *words);
/* The words of a variable such as `LDFLAGS`. */
struct error *flags_from_variable(struct arena *a, const char *name, struct strlist *argv);

#endif
