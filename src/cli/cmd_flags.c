#include "base/os/system.h"
#include "base/run.h"
#include "cli/command.h"
#include "cli/output.h"
#include "driver/cargo/cargo.h"
#include "toolchain/arch.h"
#include "toolchain/compiler.h"
#include "toolchain/cuda.h"
#include "toolchain/target.h"
#include "toolchain/torch.h"
#include "toolchain/usage.h"

#include <stdio.h>
#include <string.h>

enum { FLAGS_LANGUAGE_COUNT = 4 };

struct flags_language {
    enum language language;
    const char *key, *compiler_variable, *flags_variable, *cmake;
};
extern const struct flags_language flags_languages[FLAGS_LANGUAGE_COUNT];

struct flags_answer {
    struct target target;
    struct usage usage;
    /* By row of `flags_languages`; the compiler is NULL for a language that is not in use. */
    const char *compilers[FLAGS_LANGUAGE_COUNT];
    struct strlist flags[FLAGS_LANGUAGE_COUNT];
    struct strlist link;
};

struct flags_format {
    const char *name;
    bool needs_commands; /* reads the answer's `compilers`, `flags` and `link` */
    struct error *(*print)(struct arena *a, struct flags_answer *answer);
};

/* The answer of `flags`, spelled for a shell, JSON, CMake and Cargo. */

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

static struct error *print_cmake_cuda(struct arena *a, struct target *target) {
    const struct cuda *cuda;
    const struct compiler *host;
    const struct arch_list *archs;
    TRY(target_cuda(target, &cuda));
    TRY(target_cuda_host_compiler(target, &host));
    TRY(target_cuda_archs(target, &archs));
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
        TRY(print_cmake_cuda(a, &answer->target));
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
    TRY(cargo_link_directives(&answer->target, &answer->usage,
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

static struct error *flags_format_named(struct arena *a, const char *name,
                                        const struct flags_format **out) {
    for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
        *out = &formats[i];
        if (str_eq(name, formats[i].name))
            return NULL;
    }
    return error_hint(a, error_usage(a, "unknown format `%s`", name),
                      "the formats are `shell`, `json`, `cmake` and `cargo`");
}

/* Finding the answer. */

struct flags_options {
    const char *format, *python, *cuda, *arch;
    bool offline, json;
};

static const struct option_spec options[] = {
    {"format", 0, OPTION_TEXT, offsetof(struct flags_options, format), "FORMAT",
     "shell (the default), json, cmake or cargo"},
    {"python", 0, OPTION_TEXT, offsetof(struct flags_options, python), "EXE",
     "The interpreter whose packages are used"},
    {"cuda", 0, OPTION_TEXT, offsetof(struct flags_options, cuda), "VERSION|ROOT",
     "The CUDA toolkit; a missing version is fetched"},
    {"arch", 0, OPTION_TEXT, offsetof(struct flags_options, arch), "LIST",
     "GPU architectures, such as '8.0;9.0+PTX'"},
    {"offline", 0, OPTION_FLAG, offsetof(struct flags_options, offline), NULL,
     "Fail instead of downloading"},
    {"json", 0, OPTION_FLAG, offsetof(struct flags_options, json), NULL,
     "The same as --format json"},
    {0},
};

static struct error *describe_language(struct arena *a, struct flags_answer *answer, size_t row) {
    enum language language = flags_languages[row].language;
    const struct usage *usage = &answer->usage;
    if ((language == LANGUAGE_CUDA && !usage->cuda) || (language == LANGUAGE_HIP && !usage->rocm))
        return NULL;
    struct strlist command = {0}, *flags = &answer->flags[row];
    TRY(toolchain_command(&answer->target, language, &command));
    answer->compilers[row] = command.items[0];
    strlist_add_array(a, flags, command.items + 1);
    if (language != LANGUAGE_C && usage->cxx_standard)
        strlist_add(a, flags,
                    usage_standard_flag(a, language, str_printf(a, "c++%u", usage->cxx_standard)));
    usage_compile_args(a, usage, language, flags);
    return NULL;
}

static struct error *discover(struct arena *a, const struct strlist *uses,
                              struct flags_answer *answer) {
    struct target *target = &answer->target;
    for (size_t i = 0; i < uses->count; i++)
        if (str_starts(uses->items[i], "step:"))
            return error_usage(a, "`%s` exists only inside a project's build", uses->items[i]);
    static const struct libtorch_search search = {.prefers_python = true};
    target->libtorch_search = &search;
    TRY(target_resolve(target, uses, false));
    return usage_resolve(target, uses, &answer->usage);
}

/* Cargo has its own spelling for all of this, and compiles nothing. */
static struct error *describe_commands(struct arena *a, struct flags_answer *answer) {
    for (size_t i = 0; i < FLAGS_LANGUAGE_COUNT; i++)
        TRY(describe_language(a, answer, i));
    /* Nothing refers to libtorch itself, yet it is what loads the GPU kernels. */
    if (answer->usage.torch && str_eq(os_name(), "linux"))
        strlist_add(a, &answer->usage.link_flags,
                    "-Wl,--push-state,--no-as-needed,-ltorch,--pop-state");
    usage_link_args(a, &answer->usage, &answer->link);
    const struct strlist *dirs = &answer->usage.local_runtime_dirs;
    for (size_t i = 0; !os_is_windows() && i < dirs->count; i++)
        STRLIST_ADD(a, &answer->link, "-Xlinker", "-rpath", "-Xlinker", dirs->items[i]);
    return NULL;
}

static struct error *run(struct arena *a, struct invocation *call) {
    const struct flags_options *given = call->options;
    const char *name = given->json ? "json" : given->format ? given->format : "shell";
    const struct flags_format *format = NULL;
    TRY(flags_format_named(a, name, &format));
    struct flags_answer answer = {.target = {.arena = a,
                                             .asked.python = given->python,
                                             .without_python = true,
                                             .asked.cuda = given->cuda,
                                             .asked.arch = given->arch,
                                             .offline = given->offline}};
    TRY(discover(a, &call->operands, &answer));
    if (format->needs_commands)
        TRY(describe_commands(a, &answer));
    return format->print(a, &answer);
}

const struct command command_flags = {
    .name = "flags",
    .operands = "USE...",
    .summary = "Print the compile and link flags for torch, cuda and the like",
    .notes = "The shell gets `WARPWHEEL_CC`, `WARPWHEEL_CXX`, `WARPWHEEL_NVCC`,\n"
             "`WARPWHEEL_HIPCC`, `WARPWHEEL_CFLAGS`, `WARPWHEEL_CXXFLAGS`,\n"
             "`WARPWHEEL_NVCCFLAGS`, `WARPWHEEL_HIPFLAGS` and `WARPWHEEL_LDFLAGS`. The JSON has\n"
             "`compile` (a `compiler` and `flags` for each language), `link`, `include_dirs`,\n"
             "`defines`, `cxx_standard`, `library_dirs`, `libraries` and `runtime_dirs`.",
    .options = options,
    .options_size = sizeof(struct flags_options),
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .run = run,
};
