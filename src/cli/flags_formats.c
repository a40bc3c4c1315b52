/* The answer of `flags`, spelled for a shell, JSON, CMake and Cargo. */
#include "cli/flags_view.h"

#include "base/run.h"
#include "cli/output.h"
#include "driver/cargo/cargo.h"
#include "toolchain/arch.h"
#include "toolchain/cuda.h"

#include <stdio.h>
#include <string.h>

const struct flags_language flags_languages[FLAGS_LANGUAGE_COUNT] = {
    {LANGUAGE_C, "c", "CC", "CFLAGS", "C"},
    {LANGUAGE_CXX, "cxx", "CXX", "CXXFLAGS", "CXX"},
    {LANGUAGE_CUDA, "cuda", "NVCC", "NVCCFLAGS", "CUDA"},
    {LANGUAGE_HIP, "hip", "HIPCC", "HIPFLAGS", "HIP"},
};

static void print_variable(struct arena *a, const char *name, const char *value) {
    printf("WARPWHEEL_%s=%s\n", name, shell_quote(a, value));
}

static struct error *print_shell(struct arena *a, struct flags_answer *answer) {
    for (size_t i = 0; i < FLAGS_LANGUAGE_COUNT; i++) {
        if (!answer->compilers[i])
            continue;
        print_variable(a, flags_languages[i].compiler_variable, answer->compilers[i]);
        print_variable(a, flags_languages[i].flags_variable, shell_join(a, &answer->flags[i]));
    }
    print_variable(a, "LDFLAGS", shell_join(a, &answer->link));
    return NULL;
}

static struct error *print_json(struct arena *a, struct flags_answer *answer) {
    const struct usage *usage = &answer->usage;
    json_t *compile = json_object();
    for (size_t i = 0; i < FLAGS_LANGUAGE_COUNT; i++)
        if (answer->compilers[i])
            json_object_set_new(compile, flags_languages[i].key,
                                json_pack("{so so}", "compiler",
                                          json_from_text(a, answer->compilers[i]), "flags",
                                          json_from_list(a, &answer->flags[i])));
    output_json(json_pack(
        "{so so so so so so so si}", "compile", compile, "link", json_from_list(a, &answer->link),
        "include_dirs", json_from_list(a, &usage->include_dirs), "defines",
        json_from_list(a, &usage->defines), "library_dirs", json_from_list(a, &usage->library_dirs),
        "libraries", json_from_list(a, &usage->libraries), "runtime_dirs",
        json_from_list(a, &usage->local_runtime_dirs), "cxx_standard", (int)usage->cxx_standard));
    return NULL;
}

static const char *cmake_escape(struct arena *a, const char *text) {
    struct strbuf out = {0};
    for (; *text; text++) {
        if (strchr("\\\"$;", *text))
            strbuf_add_char(a, &out, '\\');
        strbuf_add_char(a, &out, *text);
    }
    return strbuf_text(&out);
}

static void print_property(struct arena *a, const char *name, const struct strlist *values) {
    for (size_t i = 0; i < values->count; i++)
        printf("set_property(TARGET warpwheel::uses APPEND PROPERTY INTERFACE_%s \"%s\")\n", name,
               cmake_escape(a, values->items[i]));
}

/* `SHELL:` keeps CMake from dropping the words that occur twice. */
static void print_compile_options(struct arena *a, const char *language,
                                  const struct strlist *flags) {
    if (!flags->count)
        return;
    const char *words = str_replace(a, cmake_escape(a, shell_join(a, flags)), ">", "$<ANGLE-R>");
    printf("set_property(TARGET warpwheel::uses APPEND PROPERTY INTERFACE_COMPILE_OPTIONS "
           "\"$<$<COMPILE_LANGUAGE:%s>:SHELL:%s>\")\n",
           language, words);
}

static struct error *print_cmake_cuda(struct arena *a, struct sdk *sdk) {
    const struct cuda *cuda;
    const struct compiler *host;
    const struct arch_list *archs;
    TRY(sdk_cuda(sdk, &cuda));
    TRY(sdk_cuda_host_compiler(sdk, &host));
    TRY(sdk_cuda_archs(sdk, &archs));
    printf("set(CUDAToolkit_ROOT \"%s\")\n", cmake_escape(a, cuda->root));
    printf("set(CMAKE_CUDA_COMPILER \"%s\")\n", cmake_escape(a, cuda->nvcc));
    printf("set(CMAKE_CUDA_HOST_COMPILER \"%s\")\n", cmake_escape(a, host->path));
    printf("set(CMAKE_CUDA_ARCHITECTURES \"%s\")\n", arch_list_cmake(a, archs));
    /* The target links the runtime that suits torch. */
    puts("set(CMAKE_CUDA_RUNTIME_LIBRARY None)");
    return NULL;
}

static struct error *print_cmake(struct arena *a, struct flags_answer *answer) {
    const struct usage *usage = &answer->usage;
    if (usage->cuda)
        TRY(print_cmake_cuda(a, &answer->sdk));
    puts("add_library(warpwheel::uses INTERFACE IMPORTED)");
    print_property(a, "INCLUDE_DIRECTORIES", &usage->include_dirs);
    print_property(a, "COMPILE_DEFINITIONS", &usage->defines);
    for (size_t i = 0; i < FLAGS_LANGUAGE_COUNT; i++)
        if (answer->compilers[i])
            print_compile_options(a, flags_languages[i].cmake,
                                  &usage->flags[flags_languages[i].language]);
    struct strlist features = {0}, libraries = {0}, link_options = {0};
    if (usage->cxx_standard)
        strlist_addf(a, &features, "cxx_std_%u", usage->cxx_standard);
    print_property(a, "COMPILE_FEATURES", &features);
    /* Not link directories, which CMake would put in the search path, stubs and all. */
    for (size_t i = 0; i < usage->library_dirs.count; i++)
        strlist_addf(a, &link_options, "%s%s", os_is_windows() ? "-LIBPATH:" : "-L",
                     usage->library_dirs.items[i]);
    for (size_t i = 0; !os_is_windows() && i < usage->local_runtime_dirs.count; i++)
        strlist_addf(a, &link_options, "SHELL:-Xlinker -rpath -Xlinker %s",
                     shell_quote(a, usage->local_runtime_dirs.items[i]));
    print_property(a, "LINK_OPTIONS", &link_options);
    for (size_t i = 0; i < usage->libraries.count; i++)
        strlist_addf(a, &libraries, "%s%s",
                     os_is_windows() || *usage->libraries.items[i] == '/' ? "" : "-l",
                     usage->libraries.items[i]);
    strlist_extend(a, &libraries, &usage->link_flags);
    print_property(a, "LINK_LIBRARIES", &libraries);
    return NULL;
}

static struct error *print_cargo(struct arena *a, struct flags_answer *answer) {
    const char *host = os_is_windows()              ? "-pc-windows-msvc"
                       : str_eq(os_name(), "macos") ? "-apple-darwin"
                                                    : "-unknown-linux-gnu";
    struct strlist directives = {0};
    TRY(cargo_link_directives(&answer->sdk, &answer->usage,
                              os_env("TARGET") ? os_env("TARGET") : host, &directives));
    puts(strlist_join(a, &directives, "\n"));
    return NULL;
}

static const struct flags_format formats[] = {
    {"shell", true, print_shell},
    {"json", true, print_json},
    {"cmake", true, print_cmake},
    {"cargo", false, print_cargo},
};

struct error *flags_format_named(struct arena *a, const char *name,
                                 const struct flags_format **out) {
    for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
        *out = &formats[i];
        if (str_eq(name, formats[i].name))
            return NULL;
    }
    return error_hint(a, error_usage(a, "unknown format `%s`", name),
                      "the formats are `shell`, `json`, `cmake` and `cargo`");
}
