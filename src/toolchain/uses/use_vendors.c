/* `rocm`, `metal` and `ascend`, each with an optional library or framework after a colon. */
#include "toolchain/uses/uses.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "toolchain/ascend.h"
#include "toolchain/found.h"
#include "toolchain/metal.h"
#include "toolchain/rocm.h"
#include "toolchain/torch.h"

static struct error *link_from(struct resolver *r, const char *dir, const char *name,
                               const char *advice) {
    const char *item = shared_library_in(r->a, dir, name);
    if (!item)
        return error_hint(r->a, error_new(r->a, "there is no `lib%s.so` in `%s`", name, dir), "%s",
                          advice);
    add_library_dir(r, dir);
    add_library(r, item);
    return NULL;
}

static struct error *add_torch_on_rocm(struct resolver *r) {
    const struct torch *torch;
    TRY(sdk_torch(r->sdk, &torch));
    if (!torch->hip.parts)
        return NULL;
    add_define(r, "USE_ROCM=1");
    add_define(r, "HIPBLAS_V2");
    STRLIST_ADD(r->a, &r->usage->flags[LANGUAGE_HIP], "-DCUDA_HAS_FP16=1",
                "-D__HIP_NO_HALF_OPERATORS__=1", "-D__HIP_NO_HALF_CONVERSIONS__=1",
                "-DHIP_ENABLE_WARP_SYNC_BUILTINS=1");
    const char *thh = path_join(r->a, torch->include_dirs.items[0], "THH");
    if (fs_is_dir(thh))
        add_include_dir(r, thh);
    add_library(r, "c10_hip");
    add_library(r, "torch_hip");
    return NULL;
}

struct error *use_rocm(struct resolver *r, const struct use *use) {
    const struct rocm *rocm;
    TRY(sdk_rocm(r->sdk, &rocm));
    if (!r->usage->rocm) {
        r->usage->rocm = true;
        add_include_dir(r, rocm->include_dir);
        add_define(r, "__HIP_PLATFORM_AMD__=1");
        if (r->usage->torch)
            TRY(add_torch_on_rocm(r));
        add_library_dir(r, rocm->library_dir);
        add_library(r, rocm->runtime);
    }
    if (!use->name)
        return NULL;
    return link_from(r, rocm->library_dir, use->name,
                     str_printf(r->a, "install ROCm's development package of %s", use->name));
}

struct error *use_hipified_cuda(struct resolver *r, const struct use *use) {
    /* What hipify turns each component's calls into; NULL where the HIP runtime has them. */
    static const struct {
        const char *cuda, *rocm;
    } counterparts[] = {
        {"driver", NULL},          {"cudart", NULL},          {"cublas", "hipblas"},
        {"cublasLt", "hipblaslt"}, {"cufft", "hipfft"},       {"curand", "hiprand"},
        {"cusolver", "hipsolver"}, {"cusparse", "hipsparse"}, {"nvrtc", "hiprtc"},
        {"nccl", "rccl"},          {"nvtx", "roctx64"},
    };
    r->usage->hipify = true;
    struct use rocm = {.text = use->text, .kind = "rocm"};
    if (!use->name)
        return use_rocm(r, &rocm);
    for (size_t i = 0; i < ARRAY_LEN(counterparts); i++) {
        rocm.name = counterparts[i].rocm;
        if (str_eq_nocase(counterparts[i].cuda, use->name))
            return use_rocm(r, &rocm);
    }
    return error_hint(r->a, error_new(r->a, "`%s` has no counterpart on a ROCm torch", use->text),
                      "move it to `when.cuda.uses`, which holds only for NVIDIA's GPUs");
}

static void add_framework(struct resolver *r, const char *name) {
    strlist_add_unique(r->a, &r->usage->link_flags, str_printf(r->a, "-Wl,-framework,%s", name));
}

struct error *use_metal(struct resolver *r, const struct use *use) {
    const struct metal *metal;
    TRY(sdk_metal(r->sdk, &metal));
    add_framework(r, "Metal");
    add_framework(r, "Foundation");
    if (!use->name)
        return NULL;
    const char *frameworks = path_join(r->a, metal->root, "System/Library/Frameworks");
    if (!fs_is_dir(str_printf(r->a, "%s/%s.framework", frameworks, use->name)))
        return error_new(r->a, "there is no framework `%s` in `%s`", use->name, frameworks);
    add_framework(r, use->name);
    return NULL;
}

struct error *use_ascend(struct resolver *r, const struct use *use) {
    static const char advice[] = "install the whole CANN toolkit";
    const struct ascend *ascend;
    TRY(sdk_ascend(r->sdk, &ascend));
    add_include_dir(r, ascend->include_dir);
    TRY(link_from(r, ascend->library_dir, "ascendcl", advice));
    return use->name ? link_from(r, ascend->library_dir, use->name, advice) : NULL;
}
