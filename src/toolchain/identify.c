#include "toolchain/identify.h"

#include "base/fs.h"
#include "base/os/system.h"
#include "base/path.h"
#include "base/run.h"
#include "base/windows_words.h"
#include "toolchain/probe.h"
#include "toolchain/search.h"

#include <string.h>

static bool is_launcher(const char *path) {
    return str_in(path_base(path),
                  ARGV("ccache", "sccache", "distcc", "icecc", "ccache.exe", "sccache.exe"));
}

static bool is_disguised_launcher(struct arena *a, const char *path) {
    const char *real = os_real_path(a, path);
    return real && is_launcher(real);
}

const char *real_program(struct arena *a, const char *name) {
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

const char *msvc_toolset_dir(struct arena *a, const char *cl) {
    const char *dir = path_normalize(a, path_join(a, cl, "../../../.."));
    return str_ends(path_dir(a, dir), "/VC/Tools/MSVC") ? dir : NULL;
}

struct release toolset_version(const char *cl) {
    const char *marker = "/MSVC/", *number = NULL;
    for (const char *at = cl; (at = strstr(at, marker)); at++)
        number = at + strlen(marker);
    struct release version = {0};
    release_parse(number, &version);
    return version;
}

static bool is_clang_cl(struct arena *a, const char *path) {
    return str_starts(str_lower(a, path_base(path)), "clang-cl");
}

bool is_cl(const char *path) {
    return str_eq_nocase(path_base(path), "cl") || str_eq_nocase(path_base(path), "cl.exe");
}

/* Toolset 14.N has compiler 19.N, whose `_MSC_VER` is 1900 + N. */
enum { COMPILER_MAJOR = 19 };

struct error *msvc_identify(struct arena *a, struct compiler *compiler) {
    bool is_clang = is_clang_cl(a, compiler->path);
    if (!is_clang && !is_cl(compiler->path))
        return error_new(a, "`%s` is neither cl nor clang-cl, which modules for Windows need",
                         compiler->path);
    compiler->family = is_clang ? COMPILER_CLANG_CL : COMPILER_MSVC;
    if (!is_clang && msvc_toolset_dir(a, compiler->path)) {
        compiler->version = toolset_version(compiler->path);
        compiler->version.major = COMPILER_MAJOR;
        return NULL;
    }
    /* cl's banner may be in any language, but its first dotted number is the version. */
    const char *banner = NULL;
    TRY(probe_argv(a, ARGV(compiler->path, is_clang ? "--version" : NULL), &banner));
    struct strlist words = str_split(a, banner, " \r\n");
    for (size_t i = 0; i < words.count; i++)
        if (release_parse(words.items[i], &compiler->version) && compiler->version.parts == 3)
            return NULL;
    return error_new(a, "`%s` does not say its version", compiler->path);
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

struct error *flags_from_variable(struct arena *a, const char *name, struct strlist *argv) {
    const char *text = os_env(name);
    if (text && !flags_split(a, text, argv))
        return error_usage(a, "`%s` has a quote that is never closed: `%s`", name, text);
    return NULL;
}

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
