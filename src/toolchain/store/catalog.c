#include "toolchain/store/catalog.h"

#include "base/os/system.h"

static const struct store_platform platforms[] = {
    {"linux-x86_64", "linux-64", "linux", "x86_64", "linux-64", "x86_64-manylinux_2_28",
     "manylinux_2_28_x86_64 manylinux_2_27_x86_64 manylinux_2_25_x86_64 manylinux2014_x86_64"},
    {"linux-sbsa", "linux-aarch64", "linux", "aarch64", "linux-aarch64", "aarch64-manylinux_2_28",
     "manylinux_2_28_aarch64 manylinux_2_27_aarch64 manylinux_2_25_aarch64 manylinux2014_aarch64"},
    {"windows-x86_64", "win-64", "windows", "x86_64", "win-64", "x86_64-pc-windows-msvc",
     "win_amd64"},
    {"macos-arm64", "osx-arm64", "macos", "aarch64", NULL, "aarch64-apple-darwin",
     "macosx_14_0_arm64"},
    {"macos-x86_64", "osx-64", "macos", "x86_64", NULL, "x86_64-apple-darwin",
     "macosx_14_0_x86_64"},
};

const struct store_platform *store_host_platform(void) {
    for (size_t i = 0; i < ARRAY_LEN(platforms); i++)
        if (str_eq(platforms[i].system, os_name()) && str_eq(platforms[i].machine, os_machine()))
            return &platforms[i];
    return NULL;
}

struct error *store_platform_named(struct arena *a, const char *name,
                                   const struct store_platform **out) {
    struct strlist names = {0};
    *out = name ? NULL : store_host_platform();
    for (size_t i = 0; i < ARRAY_LEN(platforms); i++) {
        if (str_eq(name, platforms[i].name) || str_eq(name, platforms[i].alias))
            *out = &platforms[i];
        strlist_add(a, &names, platforms[i].name);
    }
    if (*out)
        return NULL;
    return error_hint(
        a,
        error_usage(a, "no toolkits are known for the platform `%s`", name ? name : os_machine()),
        "the platforms are %s", strlist_join(a, &names, ", "));
}

static const struct cuda_part parts[] = {
    {"nvcc", "cuda_nvcc", "cuda-nvcc-impl", "nvcc", "bin/nvcc*", .basic = true},
    {"cudart", "cuda_cudart", "cuda-cudart-dev cuda-driver-dev", "cudart", "include/cuda_runtime.h",
     .basic = true},
    {"cccl", "cuda_cccl cccl", "cuda-cccl", "cccl", "include/**/nv/target", .basic = true},
    /* Before CUDA 13 these two come inside nvcc's archive. */
    {"crt", "cuda_crt", "cuda-nvcc-impl", "crt", "include/crt/host_config.h", .basic = true},
    {"nvvm", "libnvvm", "cuda-nvcc-impl", "nvvm", "nvvm/bin/cicc*", .basic = true},

    {"cublas", "libcublas", "libcublas-dev", "cublas", "include/cublas_v2.h"},
    {"cufft", "libcufft", "libcufft-dev", "cufft", "include/cufft.h"},
    {"cufile", "libcufile", "libcufile-dev", "cufile", "include/cufile.h", .linux_only = true},
    {"cuobjdump", "cuda_cuobjdump", "cuda-cuobjdump", "nvidia-cuda-cuobjdump", "bin/cuobjdump*"},
    {"cupti", "cuda_cupti", "cuda-cupti-dev", "cupti", "include/cupti.h"},
    {"curand", "libcurand", "libcurand-dev", "curand", "include/curand.h"},
    {"cusolver", "libcusolver", "libcusolver-dev", "cusolver", "include/cusolverDn.h",
     "cublas cusparse"},
    {"cusparse", "libcusparse", "libcusparse-dev", "cusparse", "include/cusparse.h", "nvjitlink"},
    {"cuxxfilt", "cuda_cuxxfilt", "cuda-cuxxfilt", "cuxxfilt", "bin/cu++filt*"},
    {"npp", "libnpp", "libnpp-dev", "npp", "include/npp.h"},
    {"nvdisasm", "cuda_nvdisasm", "cuda-nvdisasm", "nvidia-cuda-nvdisasm", "bin/nvdisasm*"},
    {"nvfatbin", "libnvfatbin", "libnvfatbin-dev", "nvfatbin", "include/nvFatbin.h", .since = 1204},
    {"nvjitlink", "libnvjitlink", "libnvjitlink-dev", "nvjitlink", "include/nvJitLink.h",
     .since = 1200},
    {"nvjpeg", "libnvjpeg", "libnvjpeg-dev", "nvjpeg", "include/nvjpeg.h"},
    {"nvml", "cuda_nvml_dev", "cuda-nvml-dev", "nvml", "include/nvml.h"},
    {"nvptxcompiler", "libnvptxcompiler", "cuda-nvcc-impl", "nvptxcompiler",
     "include/nvPTXCompiler.h"},
    {"nvrtc", "cuda_nvrtc", "cuda-nvrtc-dev", "nvrtc", "include/nvrtc.h"},
    {"nvtx", "cuda_nvtx", "cuda-nvtx-dev", "nvtx", "include/nvtx3/nvToolsExt.h"},
    {"profiler-api", "cuda_profiler_api", "cuda-profiler-api", "profiler",
     "include/cuda_profiler_api.h"},

    {"cublas-headers", "libcublas", "libcublas-dev", "cublas", "include/cublas_v2.h",
     .headers_only = true},
    {"cusolver-headers", "libcusolver", "libcusolver-dev", "cusolver", "include/cusolverDn.h",
     .headers_only = true},
    {"cusparse-headers", "libcusparse", "libcusparse-dev", "cusparse", "include/cusparse.h",
     .headers_only = true},
};

/* `ATen/cuda/CUDAContextLight.h` includes these, whether or not an extension uses them. */
static const char torch_parts[] = "cublas-headers cusolver-headers cusparse-headers";

static const struct cuda_part *part_named(struct arena *a, const char *name) {
    const char *dashed = str_replace(a, str_lower(a, name), "_", "-");
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        struct strlist keys = str_split(a, parts[i].nvidia, " ");
        if (str_eq(dashed, parts[i].name) || strlist_has(&keys, name))
            return &parts[i];
    }
    return NULL;
}

static struct error *unknown_part(struct arena *a, const char *name) {
    struct strlist names = {0};
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        if (!parts[i].headers_only)
            strlist_add(a, &names, parts[i].name);
    strlist_add(a, &names, "torch");
    struct error *err = error_usage(a, "unknown component `%s`", name);
    const char *nearest = str_nearest(name, &names);
    if (nearest)
        return error_hint(a, err, "did you mean `%s`?", nearest);
    return error_hint(a, err, "the components are %s", strlist_join(a, &names, ", "));
}

static struct error *add_parts(struct arena *a, const char *text, struct strlist *out) {
    struct strlist names = str_split(a, text, ", ");
    for (size_t i = 0; i < names.count; i++) {
        if (str_eq(names.items[i], "torch")) {
            TRY(add_parts(a, torch_parts, out));
            continue;
        }
        const struct cuda_part *part = part_named(a, names.items[i]);
        if (!part)
            return unknown_part(a, names.items[i]);
        strlist_add_unique(a, out, part->name);
        if (part->needs)
            TRY(add_parts(a, part->needs, out));
    }
    return NULL;
}

struct error *cuda_parts_expand(struct arena *a, const struct strlist *names, struct strlist *out) {
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        if (parts[i].basic)
            strlist_add_unique(a, out, parts[i].name);
    for (size_t i = 0; i < names->count; i++)
        TRY(add_parts(a, names->items[i], out));
    return NULL;
}

struct cuda_parts cuda_parts_missing(struct arena *a, const struct strlist *wanted,
                                     const struct strlist *present) {
    struct cuda_parts missing = {0};
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        const struct cuda_part *part = &parts[i];
        if (!strlist_has(wanted, part->name) || strlist_has(present, part->name))
            continue;
        const char *whole = part_named(a, str_split(a, part->nvidia, " ").items[0])->name;
        if (part->headers_only && (strlist_has(wanted, whole) || strlist_has(present, whole)))
            continue;
        *VEC_ADD(a, &missing) = part;
    }
    return missing;
}
