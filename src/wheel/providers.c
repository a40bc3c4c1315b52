#include "wheel/providers.h"

#include "base/path.h"
#include "toolchain/nvidia.h"
#include "wheel/policy.h"

#define PATTERNS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* DLLs are matched in lower case. NVIDIA's packages have their own table, in toolchain/nvidia.h. */
static const struct provider_row {
    enum provider_kind kind;
    const char *label, *package, *dir;
    const char *const *patterns;
} rows[] = {
    {PROVIDER_DRIVER, "the NVIDIA driver", NULL, NULL,
     PATTERNS("libcuda.so*", "libnvidia-*.so*", "libnvcuvid.so*", "libnvoptix.so*",
              "libcudadebugger.so*", "nvcuda.dll", "nvml.dll", "nvcuvid.dll", "nvapi64.dll",
              "nvencodeapi64.dll")},
    {PROVIDER_DRIVER, "the Ascend driver", NULL, NULL,
     PATTERNS("libascend_hal.so*", "libdcmi.so*")},
    {PROVIDER_TORCH, "torch", "torch", "torch/lib",
     PATTERNS("libtorch.so", "libtorch_cpu.so", "libtorch_cuda*.so", "libtorch_hip.so",
              "libtorch_xpu.so", "libtorch_python.so", "libtorch_global_deps.so",
              "libtorch_nvshmem.so", "libc10.so", "libc10_*.so", "libshm.so", "libcaffe2_nvrtc.so",
              "torch.dll", "torch_cpu.dll", "torch_cuda*.dll", "torch_hip.dll", "torch_xpu.dll",
              "torch_python.dll", "c10.dll", "c10_*.dll", "shm.dll", "caffe2_nvrtc.dll")},
    {PROVIDER_TORCH, "torch-npu", "torch-npu", "torch_npu/lib", PATTERNS("libtorch_npu.so")},
    {PROVIDER_PYTHON, "Python", NULL, NULL, PATTERNS("libpython3*.so*", "python3*.dll")},
    {PROVIDER_VENDOR, "ROCm", NULL, NULL,
     PATTERNS("libamdhip64.so*", "libamd_comgr.so*", "libamd_smi.so*", "libhsa-runtime64.so*",
              "libhiprtc*.so*", "libhipblas*.so*", "libhipfft*.so*", "libhiprand.so*",
              "libhipsolver.so*", "libhipsparse*.so*", "libhiptensor.so*", "librocblas.so*",
              "librocfft.so*", "librocrand.so*", "librocsolver.so*", "librocsparse.so*",
              "librocm_smi64.so*", "librocm-core.so*", "librocprofiler*.so*", "libroctracer64.so*",
              "libroctx64.so*", "librccl.so*", "libMIOpen.so*", "amdhip64*.dll", "amd_comgr*.dll",
              "hiprtc*.dll", "hipblas*.dll", "rocblas.dll")},
    {PROVIDER_VENDOR, "Ascend CANN", NULL, NULL,
     PATTERNS("libascendcl.so", "libacl_*.so", "libhccl.so", "libnnopbase.so", "libopapi*.so",
              "libmsprofiler.so", "libmspti.so")},
    {PROVIDER_SYSTEM, "the Visual C++ runtime", NULL, NULL,
     PATTERNS("vcruntime140*.dll", "msvcp140*.dll", "vcomp140.dll", "concrt140.dll")},
    {PROVIDER_SYSTEM, "Windows", NULL, NULL,
     PATTERNS("api-ms-win-*.dll", "ext-ms-*.dll", "advapi32.dll", "bcrypt*.dll", "cfgmgr32.dll",
              "comctl32.dll", "comdlg32.dll", "crypt32.dll", "d3d*.dll", "dbghelp.dll", "dxgi.dll",
              "gdi32.dll", "imagehlp.dll", "imm32.dll", "iphlpapi.dll", "kernel32.dll",
              "msvcrt.dll", "mswsock.dll", "ncrypt.dll", "netapi32.dll", "ntdll.dll", "ole32.dll",
              "oleaut32.dll", "opengl32.dll", "powrprof.dll", "psapi.dll", "rpcrt4.dll",
              "secur32.dll", "setupapi.dll", "shell32.dll", "shlwapi.dll", "ucrtbase.dll",
              "user32.dll", "userenv.dll", "version.dll", "winhttp.dll", "winmm.dll",
              "wintrust.dll", "ws2_32.dll", "wsock32.dll")},
    {PROVIDER_SYSTEM, "the system", NULL, NULL, PATTERNS("libc.musl-*.so.1", "ld-musl-*.so.1")},
};

static const unsigned pip_cuda_majors[] = {13, 12};

static struct provider from_row(struct arena *a, const struct provider_row *row) {
    struct provider provider = {row->kind, row->label, row->package};
    if (row->dir)
        strlist_add(a, &provider.dirs, row->dir);
    return provider;
}

static struct provider from_nvidia(struct arena *a, const struct nvidia_component *component,
                                   const char *name, unsigned cuda_major) {
    if (component->packaging == NVIDIA_DRIVER)
        return from_row(a, &rows[0]);
    struct provider provider = {.kind = PROVIDER_NVIDIA, .cuda_major = nvidia_soname_major(name)};
    unsigned major = provider.cuda_major ? provider.cuda_major : cuda_major;
    if (major) {
        provider.label = provider.package = nvidia_package(a, component, major);
        strlist_add(a, &provider.dirs, nvidia_library_dir(a, component, major));
        return provider;
    }
    provider.label = str_printf(a, "NVIDIA's %s package", component->stem);
    for (size_t i = 0; i < ARRAY_LEN(pip_cuda_majors); i++)
        strlist_add_unique(a, &provider.dirs, nvidia_library_dir(a, component, pip_cuda_majors[i]));
    return provider;
}

struct provider provider_of(struct arena *a, const char *name, unsigned cuda_major) {
    if (policy_for_library(name) != POLICY_NONE)
        return (struct provider){PROVIDER_SYSTEM, "the system"};
    const char *lower = str_lower(a, name);
    const char *key = str_ends(lower, ".dll") ? lower : name;
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        if (path_matches_any(rows[i].patterns, key))
            return from_row(a, &rows[i]);
    const struct nvidia_component *component = nvidia_by_soname(name);
    if (component)
        return from_nvidia(a, component, name, cuda_major);
    return (struct provider){PROVIDER_NONE, "nothing"};
}

struct provider provider_beside(struct arena *a, const char *name, unsigned cuda_major,
                                const struct strlist *needed) {
    if (!str_eq(name, "libgomp.so.1"))
        return provider_of(a, name, cuda_major);
    for (size_t i = 0; i < needed->count; i++) {
        struct provider provider = provider_of(a, needed->items[i], cuda_major);
        if (str_eq(provider.package, "torch"))
            return provider;
    }
    return provider_of(a, name, cuda_major);
}

bool provider_yields_to_packages(const struct provider *provider) {
    return provider->kind == PROVIDER_NONE || provider->kind == PROVIDER_VENDOR;
}
