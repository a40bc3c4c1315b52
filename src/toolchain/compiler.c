/* The host's C and C++ compilers, the one that nvcc is given, and each language's command. */
#include "toolchain/compiler.h"

#include "base/fs.h"
#include "base/os/system.h"
#include "base/path.h"
#include "base/run.h"
#include "toolchain/arch.h"
#include "toolchain/cuda.h"
#include "toolchain/msvc.h"
#include "toolchain/search.h"
#include "toolchain/vendors.h"

#include <string.h>

static struct error *find_compiler(struct arena *a, enum language language, struct compiler *out) {
    bool is_c = language == LANGUAGE_C;
    const char *variable = is_c ? "CC" : "CXX";
    if (os_env(variable)) {
        struct error *err = compiler_open(a, os_env(variable), language, out);
        out->origin = str_printf(a, "`%s`", variable);
        return error_hint(a,
                          error_wrap(a, err, "cannot use the compiler that `%s` names", variable),
                          "correct `%s`, or unset it", variable);
    }
    const char *const *names = is_c ? ARGV("cc", "gcc", "clang") : ARGV("c++", "g++", "clang++");
    struct error *first_fault = NULL;
    for (; *names; names++) {
        struct error *err = compiler_open(a, *names, language, out);
        out->origin = "`PATH`";
        if (!err)
            return NULL;
        first_fault = first_fault ? first_fault : err;
    }
    return error_hint(a, error_wrap(a, first_fault, "no %s compiler was found", is_c ? "C" : "C++"),
                      "install one (`apt install g++`, `dnf install gcc-c++`), or set `%s`",
                      variable);
}

static void add_programs(struct arena *a, struct strlist *out, const char *name) {
    const char *program = real_program(a, name);
    if (program)
        strlist_add_unique(a, out, program);
}

struct strlist compiler_candidates(struct arena *a) {
    enum { NEWEST_NUMBER = 30 };
    if (os_is_windows())
        return msvc_toolsets(a);
    struct strlist programs = {0};
    add_programs(a, &programs, "g++");
    for (unsigned number = NEWEST_NUMBER; number >= OLDEST_GCC; number--)
        add_programs(a, &programs, str_printf(a, "g++-%u", number));
    struct strlist toolsets = newest_first(a, system_path(a, "/"), "opt/rh/*/root/usr/bin/g++");
    strlist_extend(a, &programs, &toolsets);
    add_programs(a, &programs, "clang++");
    for (unsigned number = NEWEST_NUMBER; number >= OLDEST_CLANG; number--)
        add_programs(a, &programs, str_printf(a, "clang++-%u", number));
    return programs;
}

static struct error *choose_gcc(struct target *target, unsigned *major) {
    struct arena *a = target->arena;
    const struct cuda *cuda = target_found(target)->cuda;
    *major = MANYLINUX_NEWEST_GCC;
    if (!cuda && target->enabled[VENDOR_CUDA])
        TRY(target_cuda(target, &cuda));
    if (cuda && str_eq(cuda->include_dir, "/usr/include"))
        return error_hint(a,
                          error_new(a,
                                    "a manylinux build cannot use the CUDA toolkit whose headers "
                                    "are among the system's, in `/usr/include`"),
                          "install another with `warpwheel toolkit install cuda@%s`, and give its "
                          "root to `--cuda`",
                          release_minor_text(a, cuda->version));
    if (cuda && cuda->max_gcc && cuda->max_gcc < *major)
        *major = cuda->max_gcc;
    return NULL;
}

static void note_unused_variables(struct target *target) {
    struct strlist set = {0};
    for (const char *const *name = ARGV("CC", "CXX", "CUDAHOSTCXX", "NVCC_CCBIN"); *name; name++)
        if (os_env(*name))
            strlist_add(target->arena, &set, *name);
    if (set.count)
        target_note(target, "a manylinux build has its own compilers, and ignores %s",
                    quoted_list(target->arena, &set));
}

struct error *target_manylinux(struct target *target, const struct toolkit **out) {
    struct arena *a = target->arena;
    struct target_found *found = target_found(target);
    if (!found->manylinux) {
        struct toolkit *toolkit = ARENA_NEW(a, struct toolkit);
        unsigned major;
        TRY(choose_gcc(target, &major));
        struct toolkit_request request = {.kind = TOOLKIT_MANYLINUX,
                                          .version = target->manylinux,
                                          .variant = str_printf(a, "gcc%u", major),
                                          .offline = target->offline};
        TRY(toolkit_ensure(a, &request, toolkit));
        note_unused_variables(target);
        found->manylinux = toolkit;
    }
    *out = found->manylinux;
    return NULL;
}

static struct error *manylinux_compiler(struct target *target, enum language language,
                                        struct compiler *out) {
    struct arena *a = target->arena;
    const struct toolkit *toolkit;
    TRY(target_manylinux(target, &toolkit));
    struct error *err = compiler_open(
        a, manylinux_tool(a, toolkit, language == LANGUAGE_C ? "gcc" : "g++"), language, out);
    out->origin = toolkit->name;
    /* Its libstdc++ must come before one in a folder of the user's, as conda's Python names. */
    struct strlist own_dirs = newest_first(a, toolkit->root, "lib/gcc/*/*");
    if (own_dirs.count)
        strlist_addf(a, &out->flags, "-L%s", own_dirs.items[0]);
    return error_hint(a, error_wrap(a, err, "cannot use %s", toolkit->name),
                      "run `warpwheel toolkit remove %s`, and build again", toolkit->name);
}

static struct error *manylinux_host_compiler(struct target *target, struct compiler *out) {
    struct arena *a = target->arena;
    if (!ambient_ccbin(a))
        return manylinux_compiler(target, LANGUAGE_CXX, out);
    return error_hint(a,
                      error_usage(a, "a manylinux build cannot give nvcc `%s`", ambient_ccbin(a)),
                      "take `-ccbin` out of `NVCC_PREPEND_FLAGS` and `NVCC_APPEND_FLAGS`");
}

static struct error *find_once(struct target *target, enum language language,
                               const struct compiler **kept, const struct compiler **out) {
    struct arena *a = target->arena;
    if (!*kept) {
        struct compiler *compiler = ARENA_NEW(a, struct compiler);
        if (os_is_windows())
            TRY(msvc_find_compiler(target, language == LANGUAGE_C ? "CC" : "CXX", compiler));
        else
            TRY(target->manylinux ? manylinux_compiler(target, language, compiler)
                                  : find_compiler(a, language, compiler));
        *kept = compiler;
    }
    *out = *kept;
    return NULL;
}

struct error *target_c_compiler(struct target *target, const struct compiler **out) {
    return find_once(target, LANGUAGE_C, &target_found(target)->c_compiler, out);
}

struct error *target_cxx_compiler(struct target *target, const struct compiler **out) {
    return find_once(target, LANGUAGE_CXX, &target_found(target)->cxx_compiler, out);
}

struct error *msvc_linker(struct target *target, const char **out) {
    struct arena *a = target->arena;
    const struct compiler *compiler = NULL;
    TRY(target_cxx_compiler(target, &compiler));
    *out = path_join(a, path_dir(a, compiler->path), "lld-link.exe");
    if (compiler->family == COMPILER_CLANG_CL && fs_is_file(*out))
        return NULL;
    TRY(target_msvc(target, &compiler));
    *out = path_join(a, path_dir(a, compiler->path), "link.exe");
    return fs_is_file(*out) ? NULL : error_new(a, "there is no linker `%s`", *out);
}

/* The host compiler that nvcc is given. */

static bool is_accepted(struct arena *a, const struct cuda *cuda, const struct compiler *compiler) {
    if (ambient_allows_any_host(a))
        return true;
    bool is_gcc = compiler->family == COMPILER_GCC;
    unsigned newest = is_gcc ? cuda->max_gcc : cuda->max_clang, major = compiler->version.major;
    return major >= (is_gcc ? OLDEST_GCC : OLDEST_CLANG) && (!newest || major <= newest);
}

static const char *refusal(struct arena *a, const struct cuda *cuda, const struct compiler *host) {
    return str_printf(a, "CUDA %s takes gcc up to %u and clang up to %u, and `%s` is %s",
                      release_minor_text(a, cuda->version), cuda->max_gcc, cuda->max_clang,
                      host->path, compiler_text(a, host));
}

static struct error *advise(struct arena *a, struct error *err, const struct cuda *cuda) {
    return error_hint(a, err,
                      "install one that it takes (`apt install g++-%u`, `conda install gxx=%u`), "
                      "or at your own risk set `NVCC_APPEND_FLAGS=-allow-unsupported-compiler`",
                      cuda->max_gcc, cuda->max_gcc);
}

/* nvcc takes a folder in place of a program. */
static struct error *open_ccbin(struct arena *a, const char *ccbin, struct compiler *out) {
    const char *program =
        strchr(ccbin, '/') && fs_is_dir(ccbin) ? path_join(a, ccbin, "g++") : ccbin;
    return compiler_open(a, program, LANGUAGE_CXX, out);
}

/* Leaves `out->path` NULL if the user named none. */
static struct error *named_host(struct arena *a, const struct cuda *cuda, struct compiler *out) {
    const struct {
        const char *origin, *value;
    } sources[] = {
        {"`-ccbin` in `NVCC_PREPEND_FLAGS` or `NVCC_APPEND_FLAGS`", ambient_ccbin(a)},
        {"`CUDAHOSTCXX`", os_env("CUDAHOSTCXX")},
        {"`NVCC_CCBIN`", os_env("NVCC_CCBIN")},
    };
    for (size_t i = 0; i < ARRAY_LEN(sources); i++) {
        if (!sources[i].value)
            continue;
        struct error *err = open_ccbin(a, sources[i].value, out);
        if (!err && !is_accepted(a, cuda, out))
            err = advise(a, error_new(a, "%s", refusal(a, cuda, out)), cuda);
        out->origin = sources[i].origin;
        return error_wrap(a, err, "nvcc cannot use the host compiler from %s", out->origin);
    }
    return NULL;
}

static bool try_host(struct arena *a, const struct cuda *cuda, const char *program,
                     const char *origin, struct compiler *out) {
    if (!program || failed(open_ccbin(a, program, out)))
        return false;
    out->origin = origin;
    return is_accepted(a, cuda, out);
}

static struct error *find_host(struct target *target, const struct cuda *cuda,
                               struct compiler *out) {
    struct arena *a = target->arena;
    TRY(named_host(a, cuda, out));
    if (out->path || try_host(a, cuda, cuda->wrapper_ccbin, "nvcc's wrapper script", out))
        return NULL;
    const struct compiler *cxx;
    TRY(target_cxx_compiler(target, &cxx));
    *out = *cxx;
    if (is_accepted(a, cuda, cxx))
        return NULL;

    /* Debian and conda put a suitable compiler beside nvcc. */
    struct strlist others = newest_first(a, path_dir(a, cuda->nvcc), "*g++");
    struct strlist installed = compiler_candidates(a);
    strlist_extend(a, &others, &installed);
    for (size_t i = 0; i < others.count; i++) {
        if (try_host(a, cuda, others.items[i], "the compilers that nvcc takes", out)) {
            target_note(target, "giving nvcc `%s` (%s): %s", out->path, compiler_text(a, out),
                        refusal(a, cuda, cxx));
            return NULL;
        }
    }
    return advise(a, error_new(a, "no host compiler suits nvcc: %s", refusal(a, cuda, cxx)), cuda);
}

struct error *target_cuda_host_compiler(struct target *target, const struct compiler **out) {
    struct target_found *found = target_found(target);
    if (!found->cuda_host_compiler) {
        const struct cuda *cuda;
        struct compiler *host = ARENA_NEW(target->arena, struct compiler);
        TRY(target_cuda(target, &cuda));
        if (os_is_windows())
            TRY(msvc_find_cuda_host(target, host));
        else
            TRY(target->manylinux ? manylinux_host_compiler(target, host)
                                  : find_host(target, cuda, host));
        found->cuda_host_compiler = host;
    }
    *out = found->cuda_host_compiler;
    return NULL;
}

static void add_compiler(struct arena *a, const struct compiler *compiler, struct strlist *argv) {
    strlist_add(a, argv, compiler->path);
    strlist_extend(a, argv, &compiler->flags);
}

static struct error *c_command(struct target *target, struct strlist *argv) {
    const struct compiler *compiler;
    TRY(target_c_compiler(target, &compiler));
    add_compiler(target->arena, compiler, argv);
    return NULL;
}

static struct error *cxx_command(struct target *target, struct strlist *argv) {
    const struct compiler *compiler;
    TRY(target_cxx_compiler(target, &compiler));
    add_compiler(target->arena, compiler, argv);
    return NULL;
}

static struct error *cuda_command(struct target *target, struct strlist *argv) {
    struct arena *a = target->arena;
    const struct cuda *cuda;
    const struct compiler *host;
    const struct arch_list *archs;
    TRY(target_cuda(target, &cuda));
    TRY(target_cuda_host_compiler(target, &host));
    TRY(target_cuda_archs(target, &archs));
    strlist_add(a, argv, cuda->nvcc);
    if (!ambient_ccbin(a))
        STRLIST_ADD(a, argv, "-ccbin", host->path);
    if (os_is_windows())
        msvc_add_nvcc_flags(a, cuda, argv);
    for (size_t i = 0; i < host->flags.count; i++)
        strlist_addf(a, argv, "-Xcompiler=%s", str_replace(a, host->flags.items[i], ",", "\\,"));
    arch_gencode_flags(a, archs, argv);
    return NULL;
}

static struct error *hip_command(struct target *target, struct strlist *argv) {
    const struct rocm *rocm;
    const struct strlist *archs;
    TRY(target_rocm(target, &rocm));
    TRY(target_hip_archs(target, &archs));
    strlist_add(target->arena, argv, rocm->compiler);
    strlist_extend(target->arena, argv, &rocm->flags);
    STRLIST_ADD(target->arena, argv, "-x", "hip");
    for (size_t i = 0; i < archs->count; i++)
        strlist_addf(target->arena, argv, "--offload-arch=%s", archs->items[i]);
    return NULL;
}

static struct error *ascend_command(struct target *target, struct strlist *argv) {
    struct arena *a = target->arena;
    const struct ascend *ascend;
    TRY(target_ascend(target, &ascend));
    if (!ascend->compiler)
        return error_hint(a,
                          error_new(a, "the CANN in `%s` has no `bisheng` compiler", ascend->root),
                          "install the whole CANN toolkit, not only its runtime");
    strlist_add(a, argv, ascend->compiler);
    strlist_addf(a, argv, "--npu-arch=%s", target_ascend_arch(target));
    return NULL;
}

static const struct {
    const char *name;
    const char *extensions[6];
    struct error *(*command)(struct target *target, struct strlist *argv);
} languages[LANGUAGE_COUNT] = {
    [LANGUAGE_C] = {"c", {".c", ".S", ".s"}, c_command},
    [LANGUAGE_CXX] = {"cxx", {".cpp", ".cc", ".cxx", ".c++", ".C"}, cxx_command},
    [LANGUAGE_CUDA] = {"cuda", {".cu"}, cuda_command},
    [LANGUAGE_HIP] = {"hip", {".hip"}, hip_command},
    [LANGUAGE_OBJCXX] = {"objcxx", {".mm"}, cxx_command},
    [LANGUAGE_METAL] = {"metal", {".metal"}, metal_compile_command},
    [LANGUAGE_ASCEND] = {"ascend", {".asc"}, ascend_command},
};

bool language_of(const char *path, enum language *out) {
    for (enum language language = 0; language < LANGUAGE_COUNT; language++) {
        if (str_in(path_extension(path), languages[language].extensions)) {
            *out = language;
            return true;
        }
    }
    return false;
}

const char *language_name(enum language language) {
    return languages[language].name;
}

struct error *toolchain_command(struct target *target, enum language language,
                                struct strlist *argv) {
    return languages[language].command(target, argv);
}
