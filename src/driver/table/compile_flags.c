/* A compile's flags. Ours come first, then the project's, then the environment's: the last wins. */
#include "driver/table/module.h"

#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "base/windows_words.h"
#include "driver/table/macos.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_CXX_STANDARD = 17 };

static const struct build_type build_types[] = {
    {"Release", "-O3", false, false},
    {"Debug", "-O0", true, true},
    {"RelWithDebInfo", "-O2", true, false},
    {"MinSizeRel", "-Os", false, false},
};

static const struct language_rules {
    bool is_cxx;
    size_t own_flags; /* their offset in `struct extension`; 0 if it has no key for them */
    const char *variables[3];
} languages[LANGUAGE_COUNT] = {
    [LANGUAGE_C] = {false, offsetof(struct extension, c_flags), {"CPPFLAGS", "CFLAGS"}},
    [LANGUAGE_CXX] = {true, offsetof(struct extension, cxx_flags), {"CPPFLAGS", "CXXFLAGS"}},
    [LANGUAGE_CUDA] = {true, offsetof(struct extension, nvcc_flags), {"CUDAFLAGS"}},
    [LANGUAGE_HIP] = {true, offsetof(struct extension, hip_flags), {"HIPFLAGS"}},
    [LANGUAGE_OBJCXX] = {true, offsetof(struct extension, cxx_flags), {"CPPFLAGS", "OBJCXXFLAGS"}},
    [LANGUAGE_METAL] = {false, 0, {"METALFLAGS"}},
    [LANGUAGE_ASCEND] = {true, 0, {"ASCFLAGS"}},
};

static const char *const nvcc_arch_options[] = {"-gencode", "--generate-code", "-arch",
                                                "--gpu-architecture", NULL};
static const char *const standard_options[] = {"-std", "--std", "-std:", "/std:", NULL};

static const struct build_type *build_type_of(const struct cell *cell,
                                              const struct module *module) {
    if (module->build_type)
        return module->build_type;
    for (size_t i = 0; i < ARRAY_LEN(build_types); i++)
        if (str_eq(cell->settings.build_type, build_types[i].name))
            return &build_types[i];
    return &build_types[0];
}

static struct error *users_flags(struct arena *a, const struct module *module,
                                 enum language language, struct strlist *flags) {
    const struct language_rules *rules = &languages[language];
    if (rules->own_flags)
        strlist_extend(a, flags,
                       (const void *)((const char *)module->extension + rules->own_flags));
    for (const char *const *name = rules->variables; *name; name++)
        TRY(flags_from_variable(a, *name, flags));
    if (os_is_windows())
        windows_keep_debug_info_in_objects(a, flags);
    return NULL;
}

/* Whether it is for another tool, as in `-Xcompiler -O2`. */
static bool is_passed_on(const struct strlist *flags, size_t index) {
    const char *before = index ? flags->items[index - 1] : "";
    return (str_starts(before, "-X") || str_ends(before, "-options")) && !strchr(before, '=');
}

/* If the flag at `*index` is one of `options`, as `-x=VALUE`, `-x VALUE` or cl's `-x:VALUE`, gives
 * the value and leaves `*index` at the word that holds it. */
static const char *option_value(const struct strlist *flags, size_t *index,
                                const char *const *options) {
    if (is_passed_on(flags, *index))
        return NULL;
    for (; *options; options++) {
        const char *rest = str_after(flags->items[*index], *options);
        if (rest && str_ends(*options, ":"))
            return rest;
        if (rest && *rest == '=')
            return rest + 1;
        if (rest && !*rest && *index + 1 < flags->count)
            return flags->items[++*index];
    }
    return NULL;
}

static const char *last_value(const struct strlist *flags, const char *const *options) {
    const char *last = NULL;
    for (size_t i = 0; i < flags->count; i++) {
        const char *value = option_value(flags, &i, options);
        last = value ? value : last;
    }
    return last;
}

static void add_all_but(struct arena *a, struct strlist *argv, const struct strlist *flags,
                        const char *const *options) {
    for (size_t i = 0; i < flags->count; i++)
        if (!option_value(flags, &i, options))
            strlist_add(a, argv, flags->items[i]);
}

static bool asks_for_debug_info(const struct strlist *flags) {
    for (size_t i = 0; i < flags->count; i++) {
        const char *flag = flags->items[i];
        bool is_debug =
            str_starts(flag, "-g") && !str_starts(flag, "-gencode") && !str_eq(flag, "-g0");
        if (is_debug || str_in(flag, ARGV("-G", "--debug", "-Xcompiler=-g")) ||
            windows_find_debug_flag(flag))
            return true;
    }
    return false;
}

struct error *module_read_flags(struct arena *a, const struct cell *cell, struct module *module) {
    struct strlist flags[LANGUAGE_COUNT] = {0};
    module->has_debug_info = build_type_of(cell, module)->debug_info;
    for (enum language language = LANGUAGE_C; language < LANGUAGE_COUNT; language++) {
        if (module_has(module, language))
            TRY(users_flags(a, module, language, &flags[language]));
        module->has_debug_info |= asks_for_debug_info(&flags[language]);
    }
    const struct strlist *nvcc = &flags[LANGUAGE_CUDA];
    const char *rdc = last_value(nvcc, ARGV("-rdc", "--relocatable-device-code"));
    module->rdc = module->extension->rdc || str_eq(rdc, "true") ||
                  strlist_has(&flags[LANGUAGE_HIP], "-fgpu-rdc");
    module->own_archs = last_value(nvcc, nvcc_arch_options) != NULL;
    if (module->own_archs)
        report_note("the nvcc flags of `%s` name architectures, which replace the build's",
                    module->extension->name);
    return NULL;
}

struct error *module_compiler(struct arena *a, struct cell *cell, const struct module *module,
                              enum language language, struct strlist *argv) {
    struct strlist command = {0};
    TRY(toolchain_command(&cell->sdk, language, &command));
    if (language == LANGUAGE_CUDA && module->own_archs)
        add_all_but(a, argv, &command, nvcc_arch_options);
    else
        strlist_extend(a, argv, &command);
    return NULL;
}

/* The user's last `-std`, raised to what the things that are used need. */
static const char *choose_standard(struct arena *a, const struct module *module,
                                   enum language language, const struct strlist *flags) {
    unsigned needed = module->usage.cxx_standard;
    const char *given = last_value(flags, standard_options);
    if (!given)
        return str_printf(a, "c++%u",
                          needed > DEFAULT_CXX_STANDARD ? needed : DEFAULT_CXX_STANDARD);
    unsigned year = usage_standard_year(given);
    if (!needed || !year || year >= 2000 + needed)
        return given;
    const char *raised = str_printf(a, "%s++%u", str_starts(given, "gnu") ? "gnu" : "c", needed);
    report_note("`-std=%s` was raised to `%s` for the %s sources of `%s`, because %s needs it",
                given, raised, language_name(language), module->extension->name,
                module->usage.torch ? "this torch" : "a library that it uses");
    return raised;
}

/* NULL where the user's flags can stay as they are. */
static const char *standard_to_spell(struct arena *a, const struct module *module,
                                     enum language language, const struct strlist *flags) {
    if (languages[language].is_cxx)
        return choose_standard(a, module, language, flags);
    return os_is_windows() ? last_value(flags, standard_options) : NULL;
}

static bool sets_nvcc_optimization(const struct strlist *flags) {
    for (size_t i = 0; i < flags->count; i++)
        if (!is_passed_on(flags, i) &&
            (str_starts(flags->items[i], "-O") || str_starts(flags->items[i], "--optimize")))
            return true;
    return false;
}

static struct strlist host_flags(struct arena *a, const struct build_type *type,
                                 enum language language) {
    if (os_is_windows())
        return windows_host_flags(a, type, language);
    struct strlist flags = {0};
    if (language != LANGUAGE_CUDA)
        strlist_add(a, &flags, type->optimization);
    strlist_add(a, &flags, "-fPIC");
    return flags;
}

/* nvcc has no `-Os` of its own. */
static const char *nvcc_optimization(struct arena *a, const char *level) {
    if (!str_eq(level, "-Os"))
        return level;
    return str_printf(a, "-Xcompiler=%s", os_is_windows() ? windows_optimization(level) : level);
}

static void add_nvcc_defaults(struct arena *a, const struct build_type *type,
                              const struct module *module, const struct strlist *users,
                              struct strlist *argv) {
    /* nvcc warns of an option that is given twice. */
    if (!sets_nvcc_optimization(users))
        strlist_add(a, argv, nvcc_optimization(a, type->optimization));
    struct strlist for_host = host_flags(a, type, LANGUAGE_CUDA);
    for (size_t i = 0; i < for_host.count; i++)
        strlist_addf(a, argv, "-Xcompiler=%s", for_host.items[i]);
    if (type->debug_info && !strlist_has(users, "-G"))
        strlist_add(a, argv, "-lineinfo");
    if (module->rdc)
        strlist_add(a, argv, "-rdc=true");
}

static void add_defaults(struct arena *a, const struct cell *cell, const struct module *module,
                         enum language language, const struct strlist *users,
                         struct strlist *argv) {
    const struct build_type *type = build_type_of(cell, module);
    struct strlist direct = host_flags(a, type, language);
    if (language == LANGUAGE_CUDA)
        add_nvcc_defaults(a, type, module, users, argv);
    else if (language != LANGUAGE_METAL)
        strlist_extend(a, argv, &direct);
    if (language == LANGUAGE_HIP && module->rdc)
        strlist_add(a, argv, "-fgpu-rdc");
    if (type->debug_info && !os_is_windows())
        strlist_add(a, argv, "-g");
    if (!type->asserts)
        strlist_add(a, argv, "-DNDEBUG");
}

static const char *escape(struct arena *a, const char *text, const char *special) {
    struct strbuf escaped = {0};
    for (; *text; text++) {
        if (strchr(special, *text))
            strbuf_add_char(a, &escaped, '\\');
        strbuf_add_char(a, &escaped, *text);
    }
    return strbuf_text(&escaped);
}

/* nvcc splits a value at its commas, and then hands it to a shell between double quotes. */
static const char *define_flag(struct arena *a, enum language language, const char *define) {
    if (language == LANGUAGE_CUDA) {
        define = os_is_windows() ? windows_guard_backslashes(a, define) : escape(a, define, "\\$`");
        define = escape(a, define, "\\,\"");
    }
    return str_printf(a, "-D%s", define);
}

static bool defines_name(const struct strlist *defines, const char *name) {
    for (size_t i = 0; i < defines->count; i++) {
        const char *rest = str_after(defines->items[i], name);
        if (rest && (!*rest || *rest == '='))
            return true;
    }
    return false;
}

static void add_module_defines(struct arena *a, const struct module *module, struct strlist *argv) {
    const struct extension *extension = module->extension;
    if (module->abi.define && !defines_name(&extension->defines, "Py_LIMITED_API"))
        strlist_addf(a, argv, "-D%s", module->abi.define);
    if (module->usage.torch && !defines_name(&extension->defines, "TORCH_EXTENSION_NAME"))
        strlist_addf(a, argv, "-DTORCH_EXTENSION_NAME=%s", module_last_name(module));
}

struct error *module_compile_command(struct arena *a, struct cell *cell,
                                     const struct module *module, enum language language,
                                     struct strlist *argv) {
    struct strlist users = {0};
    TRY(users_flags(a, module, language, &users));
    TRY(module_compiler(a, cell, module, language, argv));
    add_defaults(a, cell, module, language, &users, argv);
    if (language != LANGUAGE_METAL)
        TRY(macos_add_flags(a, cell, argv));
    const char *standard = standard_to_spell(a, module, language, &users);
    if (standard)
        strlist_add(a, argv, usage_standard_flag(a, language, standard));
    for (size_t i = 0; i < module->include_dirs.count; i++)
        strlist_addf(a, argv, "-I%s", cell_short_path(a, cell, module->include_dirs.items[i]));
    if (language != LANGUAGE_METAL) {
        usage_compile_args(a, &module->usage, language, argv);
        add_module_defines(a, module, argv);
    }
    const struct strlist *defines = &module->extension->defines;
    for (size_t i = 0; i < defines->count; i++)
        strlist_add(a, argv, define_flag(a, language, defines->items[i]));
    add_all_but(a, argv, &users, standard ? standard_options : (const char *const[]){NULL});
    return NULL;
}
