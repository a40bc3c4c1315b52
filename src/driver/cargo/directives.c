/* A usage, as `cargo:` lines. */
#include "driver/cargo/cargo.h"

#include "base/fs.h"
#include "base/path.h"
#include "toolchain/torch.h"

#include <string.h>

enum torch_rule {
    ALWAYS,
    IF_PRESENT,
    IF_USED,   /* the usage names it */
    IF_STATIC, /* and present: a static libtorch leaves its dependencies to us */
};

/* In link order. */
static const struct torch_library {
    const char *name;
    enum torch_rule rule;
    bool keep; /* it registers its kernels as it loads, so nothing need refer to it */
} torch_libraries[] = {
    {"torch_cuda", IF_PRESENT, true},
    {"torch_cuda_cu", IF_PRESENT, true},
    {"torch_cuda_cpp", IF_PRESENT, true},
    {"torch_hip", IF_PRESENT, true},
    {"torch_python", IF_USED},
    {"asmjit", IF_STATIC},
    {"clog", IF_STATIC},
    {"cpuinfo", IF_STATIC},
    {"dnnl", IF_STATIC},
    {"dnnl_graph", IF_STATIC},
    {"fbgemm", IF_STATIC},
    {"fmt", IF_STATIC},
    {"gloo", IF_STATIC},
    {"ittnotify", IF_STATIC},
    {"kineto", IF_STATIC},
    {"microkernels-prod", IF_STATIC},
    {"nnpack", IF_STATIC},
    {"onnx", IF_STATIC},
    {"onnx_proto", IF_STATIC},
    {"protobuf", IF_STATIC},
    {"pthreadpool", IF_STATIC},
    {"pytorch_qnnpack", IF_STATIC},
    {"sleef", IF_STATIC},
    {"tensorpipe", IF_STATIC},
    {"tensorpipe_uv", IF_STATIC},
    {"XNNPACK", IF_STATIC},
    {"torch_cpu", ALWAYS},
    {"torch", ALWAYS, true},
    {"c10", ALWAYS},
    {"c10_cuda", IF_PRESENT},
    {"c10_hip", IF_PRESENT},
};

struct link {
    struct arena *a;
    bool is_apple, is_msvc;
    struct strlist dirs, libraries;
    /* Cargo gives these only to the crate's own binaries, so they are published too. */
    struct strlist arguments;
};

static bool is_torch_library(const char *name) {
    for (size_t i = 0; i < ARRAY_LEN(torch_libraries); i++)
        if (torch_libraries[i].rule != IF_STATIC && str_eq(name, torch_libraries[i].name))
            return true;
    return false;
}

static struct error *add_torch_library(struct link *link, const struct torch *torch,
                                       const struct torch_library *library, bool is_static) {
    struct arena *a = link->a;
    const char *path = link->is_msvc
                           ? str_printf(a, "%s/%s.lib", torch->library_dir, library->name)
                           : str_printf(a, "%s/lib%s.a", torch->library_dir, library->name);
    if (is_static && !fs_exists(path))
        return library->rule != ALWAYS
                   ? NULL
                   : error_hint(
                         a, error_new(a, "`LIBTORCH_STATIC` is set, but there is no `%s`", path),
                         "unset it, or use a libtorch that was built as static libraries");
    strlist_addf(a, &link->libraries, "%s%s", is_static ? "static:+whole-archive,-bundle=" : "",
                 library->name);
    /* rustc links with `--as-needed`. */
    if (library->keep && !is_static && !link->is_apple && !link->is_msvc)
        STRLIST_ADD(a, &link->arguments, "-Wl,--push-state,--no-as-needed",
                    str_printf(a, "-l%s", library->name), "-Wl,--pop-state");
    /* link.exe keeps a DLL only for a symbol. This is `at::cuda::warp_size`. */
    if (link->is_msvc && str_eq(library->name, "torch_cuda"))
        strlist_add(a, &link->arguments, "-INCLUDE:?warp_size@cuda@at@@YAHXZ");
    return NULL;
}

static struct error *add_torch(struct link *link, const struct torch *torch,
                               const struct usage *usage) {
    bool is_static = libtorch_switch("LIBTORCH_STATIC");
    for (size_t i = 0; i < ARRAY_LEN(torch_libraries); i++) {
        const struct torch_library *library = &torch_libraries[i];
        const bool applies[] = {
            [ALWAYS] = true,
            [IF_PRESENT] = torch_has_library(link->a, torch, library->name),
            [IF_USED] = strlist_has(&usage->libraries, library->name),
            [IF_STATIC] = is_static,
        };
        if (applies[library->rule])
            TRY(add_torch_library(link, torch, library, is_static && library->rule != IF_USED));
    }
    return NULL;
}

static void add_library(struct link *link, const char *library) {
    struct arena *a = link->a;
    if (link->is_msvc && !path_is_absolute(library) && str_ends(library, ".lib"))
        library = path_stem(a, library);
    const char *file = path_is_absolute(library) ? path_base(library) : str_after(library, ":");
    if (path_is_absolute(library))
        strlist_add_unique(a, &link->dirs, path_dir(a, library));
    if (file)
        library =
            str_printf(a, "%s=%s",
                       str_ends(file, ".a") ? "static:+verbatim,-bundle" : "dylib:+verbatim", file);
    strlist_add_unique(a, &link->libraries, library);
}

static void add_search_path(struct link *link, const char *dir) {
    if (link->is_msvc || str_in(dir, (const char *const[]){"/usr/lib", "/usr/lib64", NULL}))
        return;
    if (strchr(dir, ','))
        STRLIST_ADD(link->a, &link->arguments, "-Xlinker", "-rpath", "-Xlinker", dir);
    else
        strlist_addf(link->a, &link->arguments, "-Wl,-rpath,%s", dir);
}

static void add_lines(struct arena *a, struct strlist *out, const char *prefix,
                      const struct strlist *values) {
    for (size_t i = 0; i < values->count; i++)
        strlist_addf(a, out, "cargo:%s%s", prefix, values->items[i]);
}

struct error *cargo_link_directives(struct target *target, const struct usage *usage,
                                    const char *triple, struct strlist *directives) {
    struct arena *a = target->arena;
    struct link link = {
        .a = a, .is_apple = strstr(triple, "-apple-"), .is_msvc = str_ends(triple, "-msvc")};
    strlist_extend(a, &link.dirs, &usage->library_dirs);
    const struct torch *torch = NULL;
    if (usage->torch) {
        TRY(target_torch(target, &torch));
        TRY(add_torch(&link, torch, usage));
    }
    for (size_t i = 0; i < usage->libraries.count; i++)
        if (!torch || !is_torch_library(usage->libraries.items[i]))
            add_library(&link, usage->libraries.items[i]);
    if (torch && !link.is_apple && !link.is_msvc)
        add_library(&link, "gomp");
    if (!link.is_msvc)
        add_library(&link, link.is_apple ? "c++" : "stdc++");
    for (size_t i = 0; i < usage->local_runtime_dirs.count; i++)
        add_search_path(&link, usage->local_runtime_dirs.items[i]);
    strlist_extend(a, &link.arguments, &usage->link_flags);

    add_lines(a, directives, "rustc-link-search=native=", &link.dirs);
    add_lines(a, directives, "rustc-link-lib=", &link.libraries);
    add_lines(a, directives, "rustc-link-arg=", &link.arguments);
    if (torch)
        strlist_addf(a, directives, "cargo:libtorch_lib=%s", torch->library_dir);
    /* Separated as in `CARGO_ENCODED_RUSTFLAGS`. */
    strlist_addf(a, directives, "cargo:warpwheel_link_args=%s",
                 strlist_join(a, &link.arguments, "\x1f"));
    for (size_t i = 0; i < directives->count; i++)
        if (strpbrk(directives->items[i], "\r\n"))
            return error_usage(a, "Cargo cannot be given a path or flag with a line break: `%s`",
                               str_replace(a, directives->items[i], "\n", "\\n"));
    return NULL;
}
