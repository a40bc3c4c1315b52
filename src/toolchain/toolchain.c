#include "toolchain/toolchain.h"

#include "base/path.h"
#include "base/run.h"
#include "toolchain/arch.h"
#include "toolchain/ascend.h"
#include "toolchain/cuda.h"
#include "toolchain/metal.h"
#include "toolchain/rocm.h"
#include "toolchain/windows/msvc.h"

static void add_compiler(struct arena *a, const struct compiler *compiler, struct strlist *argv) {
    strlist_add(a, argv, compiler->path);
    strlist_extend(a, argv, &compiler->flags);
}

static struct error *c_command(struct sdk *sdk, struct strlist *argv) {
    const struct compiler *compiler;
    TRY(sdk_c_compiler(sdk, &compiler));
    add_compiler(sdk->arena, compiler, argv);
    return NULL;
}

static struct error *cxx_command(struct sdk *sdk, struct strlist *argv) {
    const struct compiler *compiler;
    TRY(sdk_cxx_compiler(sdk, &compiler));
    add_compiler(sdk->arena, compiler, argv);
    return NULL;
}

static struct error *cuda_command(struct sdk *sdk, struct strlist *argv) {
    struct arena *a = sdk->arena;
    const struct cuda *cuda;
    const struct compiler *host;
    const struct arch_list *archs;
    TRY(sdk_cuda(sdk, &cuda));
    TRY(sdk_cuda_host_compiler(sdk, &host));
    TRY(sdk_cuda_archs(sdk, &archs));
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

static struct error *hip_command(struct sdk *sdk, struct strlist *argv) {
    const struct rocm *rocm;
    const struct strlist *archs;
    TRY(sdk_rocm(sdk, &rocm));
    TRY(sdk_hip_archs(sdk, &archs));
    STRLIST_ADD(sdk->arena, argv, rocm->hipcc, "-x", "hip");
    for (size_t i = 0; i < archs->count; i++)
        strlist_addf(sdk->arena, argv, "--offload-arch=%s", archs->items[i]);
    return NULL;
}

static struct error *ascend_command(struct sdk *sdk, struct strlist *argv) {
    struct arena *a = sdk->arena;
    const struct ascend *ascend;
    TRY(sdk_ascend(sdk, &ascend));
    if (!ascend->compiler)
        return error_hint(a,
                          error_new(a, "the CANN in `%s` has no `bisheng` compiler", ascend->root),
                          "install the whole CANN toolkit, not only its runtime");
    strlist_add(a, argv, ascend->compiler);
    strlist_addf(a, argv, "--npu-arch=%s", sdk_ascend_arch(sdk));
    return NULL;
}

static const struct {
    const char *name;
    const char *extensions[6];
    struct error *(*command)(struct sdk *sdk, struct strlist *argv);
} languages[LANGUAGE_COUNT] = {
    [LANGUAGE_C] = {"c", {".c"}, c_command},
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

struct error *toolchain_command(struct sdk *sdk, enum language language, struct strlist *argv) {
    return languages[language].command(sdk, argv);
}
