/* `openmp` and `pkg:NAME`. */
#include "toolchain/uses/uses.h"

#include "base/fs.h"
#include "base/outcome.h"
#include "base/path.h"
#include "base/run.h"
#include "toolchain/found.h"
#include "toolchain/probe.h"

struct error *use_openmp(struct resolver *r, const struct use *use) {
    (void)use;
    const struct compiler *cxx;
    TRY(sdk_cxx_compiler(r->sdk, &cxx));
    if (os_is_windows()) {
        add_host_flag(r, "-openmp"); /* which also names the runtime to the linker */
        return NULL;
    }
    const char *ignored;
    struct error *err = probe_argv(
        r->a,
        ARGV(cxx->path, "-fopenmp", "-fsyntax-only", "-include", "omp.h", "-x", "c++", "/dev/null"),
        &ignored);
    if (err)
        return error_hint(r->a, error_wrap(r->a, err, "%s has no OpenMP", compiler_text(r->a, cxx)),
                          "install its runtime (`apt install libomp-dev` for clang), or use gcc");
    /* Not for hipcc, whose runtime would be a second one beside the host compiler's. */
    strlist_add_unique(r->a, &r->usage->flags[LANGUAGE_C], "-fopenmp");
    strlist_add_unique(r->a, &r->usage->flags[LANGUAGE_CXX], "-fopenmp");
    strlist_add_unique(r->a, &r->usage->flags[LANGUAGE_OBJCXX], "-fopenmp");
    strlist_add_unique(r->a, &r->usage->flags[LANGUAGE_CUDA], "-Xcompiler=-fopenmp");
    strlist_add_unique(r->a, &r->usage->link_flags, "-fopenmp");
    return NULL;
}

struct pkg_config {
    const char *program;
    const char *search_path;
};

static const char *pkg_search_path(struct resolver *r) {
    struct strlist dirs = {0}, prefixes = sdk_prefixes(r->sdk);
    if (os_env("PKG_CONFIG_PATH"))
        strlist_add(r->a, &dirs, os_env("PKG_CONFIG_PATH"));
    for (size_t i = 0; i < prefixes.count; i++)
        STRLIST_ADD(r->a, &dirs, path_join(r->a, prefixes.items[i], "lib/pkgconfig"),
                    path_join(r->a, prefixes.items[i], "share/pkgconfig"));
    return strlist_join(r->a, &dirs, (const char[]){os_path_list_separator(), 0});
}

static struct error *ask(struct arena *a, const struct pkg_config *tool, const char *question,
                         const char *name, const char **answer) {
    struct os_command command = {0};
    STRLIST_ADD(a, &command.argv, tool->program, question, name);
    strlist_addf(a, &command.env, "PKG_CONFIG_PATH=%s", tool->search_path);
    TRY(run_capture(a, &command, answer));
    *answer = str_trim(a, *answer);
    return NULL;
}

static struct error *ask_words(struct arena *a, const struct pkg_config *tool, const char *question,
                               const char *name, struct strlist *words) {
    const char *answer;
    TRY(ask(a, tool, question, name, &answer));
    if (!shell_split(a, answer, words))
        return error_new(a, "`pkg-config %s %s` printed an unclosed quote", question, name);
    return NULL;
}

static struct error *unknown_package(struct arena *a, const struct pkg_config *tool,
                                     const char *name) {
    const char *built_in = "";
    (void)ask(a, tool, "--variable=pc_path", "pkg-config", &built_in);
    struct strlist dirs =
        str_split(a, str_printf(a, "%s:%s", tool->search_path, built_in ? built_in : ""), ":");
    return error_hint(
        a, error_new(a, "pkg-config does not know `%s`; looked in %s", name, quoted_list(a, &dirs)),
        "install the development package that has `%s.pc`, or add its folder to "
        "`PKG_CONFIG_PATH`",
        name);
}

struct error *use_pkg(struct resolver *r, const struct use *use) {
    struct arena *a = r->a;
    const char *name = os_env("PKG_CONFIG") ? os_env("PKG_CONFIG") : "pkg-config";
    struct pkg_config tool = {fs_which(a, name), pkg_search_path(r)};
    if (!tool.program && !os_env("PKG_CONFIG"))
        tool.program = fs_which(a, "pkgconf");
    if (!tool.program)
        return error_hint(a, error_new(a, "`%s` needs the program `%s`", use->text, name),
                          "install it (`apt install pkg-config`)");
    const char *version, *where = "";
    if (failed(ask(a, &tool, "--modversion", use->name, &version)))
        return unknown_package(a, &tool, use->name);
    if (use->range)
        TRY(ask(a, &tool, "--variable=pcfiledir", use->name, &where));
    TRY(check_version(r, use, version, where));

    struct strlist compile_words = {0}, link_words = {0};
    TRY(ask_words(a, &tool, "--cflags", use->name, &compile_words));
    TRY(ask_words(a, &tool, "--libs", use->name, &link_words));
    add_compile_words(r, &compile_words);
    add_link_words(r, &link_words);
    return NULL;
}
