/* The host compiler that nvcc is given. */
#include "toolchain/toolchain.h"

#include "base/fs.h"
#include "base/outcome.h"
#include "base/path.h"
#include "toolchain/cuda.h"
#include "toolchain/found.h"
#include "toolchain/manylinux.h"
#include "toolchain/windows/msvc.h"

#include <string.h>

/* The flags that nvcc takes from the environment. */
static struct strlist ambient_nvcc_flags(struct arena *a) {
    static const char *const variables[] = {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"};
    struct strlist flags = {0};
    for (size_t i = 0; i < ARRAY_LEN(variables); i++)
        if (os_env(variables[i]))
            flags_split(a, os_env(variables[i]), &flags);
    return flags;
}

const char *ambient_ccbin(struct arena *a) {
    struct strlist flags = ambient_nvcc_flags(a);
    const char *value = NULL;
    for (size_t i = 0; i < flags.count; i++) {
        const char *rest = str_after(flags.items[i], "-ccbin");
        rest = rest ? rest : str_after(flags.items[i], "--compiler-bindir");
        if (rest)
            value = *rest == '=' ? rest + 1 : flags.items[i + 1];
    }
    return value;
}

bool ambient_allows_any_host(struct arena *a) {
    struct strlist flags = ambient_nvcc_flags(a);
    return strlist_has(&flags, "-allow-unsupported-compiler") ||
           strlist_has(&flags, "--allow-unsupported-compiler");
}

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

static struct error *find_host(struct sdk *sdk, const struct cuda *cuda, struct compiler *out) {
    struct arena *a = sdk->arena;
    TRY(named_host(a, cuda, out));
    if (out->path || try_host(a, cuda, cuda->wrapper_ccbin, "nvcc's wrapper script", out))
        return NULL;
    const struct compiler *cxx;
    TRY(sdk_cxx_compiler(sdk, &cxx));
    *out = *cxx;
    if (is_accepted(a, cuda, cxx))
        return NULL;

    /* Debian and conda put a suitable compiler beside nvcc. */
    struct strlist others = newest_first(a, path_dir(a, cuda->nvcc), "*g++");
    struct strlist installed = compiler_candidates(a);
    strlist_extend(a, &others, &installed);
    for (size_t i = 0; i < others.count; i++) {
        if (try_host(a, cuda, others.items[i], "the compilers that nvcc takes", out)) {
            sdk_note(sdk, "giving nvcc `%s` (%s): %s", out->path, compiler_text(a, out),
                     refusal(a, cuda, cxx));
            return NULL;
        }
    }
    return advise(a, error_new(a, "no host compiler suits nvcc: %s", refusal(a, cuda, cxx)), cuda);
}

struct error *sdk_cuda_host_compiler(struct sdk *sdk, const struct compiler **out) {
    struct sdk_found *found = sdk_found(sdk);
    if (!found->cuda_host_compiler) {
        const struct cuda *cuda;
        struct compiler *host = ARENA_NEW(sdk->arena, struct compiler);
        TRY(sdk_cuda(sdk, &cuda));
        if (os_is_windows())
            TRY(msvc_find_cuda_host(sdk, host));
        else
            TRY(sdk->manylinux ? manylinux_host_compiler(sdk, host) : find_host(sdk, cuda, host));
        found->cuda_host_compiler = host;
    }
    *out = found->cuda_host_compiler;
    return NULL;
}
