/* The host's C and C++ compilers. The one that nvcc is given is in cuda_host.c. */
#include "toolchain/toolchain.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "base/windows_words.h"
#include "toolchain/found.h"
#include "toolchain/manylinux.h"
#include "toolchain/probe.h"
#include "toolchain/windows/msvc.h"

#include <string.h>

static bool is_launcher(const char *path) {
    return str_in(path_base(path),
                  ARGV("ccache", "sccache", "distcc", "icecc", "ccache.exe", "sccache.exe"));
}

static bool is_disguised_launcher(struct arena *a, const char *path) {
    const char *real = os_real_path(a, path);
    return real && is_launcher(real);
}

/* The program, or the one that a launcher under its name would go on to run. */
static const char *real_program(struct arena *a, const char *name) {
    if (os_is_windows())
        return fs_which(a, name);
    if (strchr(name, '/') && !is_disguised_launcher(a, name))
        return fs_is_file(name) ? fs_absolute(a, name) : NULL;
    struct strlist programs = programs_on_path(a, path_base(name));
    for (size_t i = 0; i < programs.count; i++)
        if (!is_disguised_launcher(a, programs.items[i]))
            return programs.items[i];
    return NULL;
}

/* Predefined macros tell the truth where a name (`c++`) or a vendor's banner does not. */
static struct error *identify(struct arena *a, enum language language, struct compiler *compiler) {
    const char *macros;
    TRY(probe_argv(
        a,
        ARGV(compiler->path, "-dM", "-E", "-x", language == LANGUAGE_C ? "c" : "c++", "/dev/null"),
        &macros));
    compiler->family = COMPILER_CLANG;
    if (release_from_macros(a, macros,
                            ARGV("__clang_major__", "__clang_minor__", "__clang_patchlevel__"),
                            &compiler->version))
        return NULL;
    compiler->family = COMPILER_GCC;
    if (release_from_macros(a, macros, ARGV("__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__"),
                            &compiler->version))
        return NULL;
    return error_new(a, "`%s` is neither gcc nor clang", compiler->path);
}

bool flags_split(struct arena *a, const char *text, struct strlist *words) {
    if (!os_is_windows())
        return shell_split(a, text, words);
    struct strlist more = windows_split(a, text);
    strlist_extend(a, words, &more);
    return true;
}

struct error *compiler_open(struct arena *a, const char *command, enum language language,
                            struct compiler *out) {
    *out = (struct compiler){0};
    struct strlist words = {0};
    if (path_base(command) != command && fs_is_file(command))
        strlist_add(a, &words, command);
    else if (!flags_split(a, command, &words) || words.count == 0)
        return error_new(a, "`%s` is not a command", command);
    size_t first = words.count > 1 && is_launcher(words.items[0]) ? 1 : 0;
    out->path = real_program(a, words.items[first]);
    if (!out->path)
        return error_new(a, "there is no program `%s`", words.items[first]);
    strlist_add_array(a, &out->flags, words.items + first + 1);
    return os_is_windows() ? msvc_identify(a, out) : identify(a, language, out);
}

const char *compiler_family_name(enum compiler_family family) {
    static const char *const names[] = {[COMPILER_GCC] = "gcc",
                                        [COMPILER_CLANG] = "clang",
                                        [COMPILER_MSVC] = "MSVC",
                                        [COMPILER_CLANG_CL] = "clang-cl"};
    return names[family];
}

char *compiler_text(struct arena *a, const struct compiler *compiler) {
    return str_printf(a, "%s %s", compiler_family_name(compiler->family),
                      release_text(a, compiler->version));
}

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

static struct error *find_once(struct sdk *sdk, enum language language,
                               const struct compiler **kept, const struct compiler **out) {
    struct arena *a = sdk->arena;
    if (!*kept) {
        struct compiler *compiler = ARENA_NEW(a, struct compiler);
        if (os_is_windows())
            TRY(msvc_find_compiler(sdk, language == LANGUAGE_C ? "CC" : "CXX", compiler));
        else
            TRY(sdk->manylinux ? manylinux_compiler(sdk, language, compiler)
                               : find_compiler(a, language, compiler));
        *kept = compiler;
    }
    *out = *kept;
    return NULL;
}

struct error *sdk_c_compiler(struct sdk *sdk, const struct compiler **out) {
    return find_once(sdk, LANGUAGE_C, &sdk_found(sdk)->c_compiler, out);
}

struct error *sdk_cxx_compiler(struct sdk *sdk, const struct compiler **out) {
    return find_once(sdk, LANGUAGE_CXX, &sdk_found(sdk)->cxx_compiler, out);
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
