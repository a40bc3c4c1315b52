/* The entries of `uses` for the system's libraries: `openmp`, `pkg:` and `cmake:`. */
#include "toolchain/uses/uses.h"

#include "base/embedded.h"
#include "base/fs.h"
#include "base/json.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "toolchain/cuda.h"
#include "toolchain/probe.h"
#include "toolchain/python.h"
#include "toolchain/search.h"

#include <string.h>

/* `openmp` and `pkg:NAME`. */

struct error *use_openmp(struct resolver *r, const struct use *use) {
    (void)use;
    const struct compiler *cxx;
    TRY(target_cxx_compiler(r->target, &cxx));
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
    struct strlist dirs = {0}, prefixes = target_prefixes(r->target);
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

/* `cmake:NAME`: CMake finds the package in a throw-away project, and tells how it would be used. */

#define API_DIR "build/.cmake/api/v1"

/* The answer is kept as lines: `version=`, `dir=`, `compile=` and `link=`, the last two quoted
 * for a shell. */

static struct strlist search_prefixes(struct resolver *r) {
    struct strlist prefixes = path_list_split(r->a, os_env("CMAKE_PREFIX_PATH"));
    for (size_t i = 0; i < prefixes.count; i++)
        prefixes.items[i] = fs_absolute(r->a, prefixes.items[i]);
    struct strlist environments = target_prefixes(r->target);
    strlist_extend(r->a, &prefixes, &environments);
    const struct python *python = target_optional_python(r->target);
    if (python)
        strlist_extend(r->a, &prefixes, &python->site_dirs);
    return prefixes;
}

static const char *lowest_version(struct arena *a, const char *range) {
    struct strlist clauses = str_split(a, range ? range : "", ",");
    for (size_t i = 0; i < clauses.count; i++) {
        const char *clause = str_replace(a, clauses.items[i], " ", "");
        struct release version;
        if ((str_starts(clause, ">=") || str_starts(clause, "==") || str_starts(clause, "~=")) &&
            release_parse(clause + 2, &version))
            return release_text(a, version);
    }
    return "";
}

/* A package that depends on Python or CUDA would otherwise pick another than the build's. */
static void add_found_sdks(struct resolver *r, struct strlist *argv) {
    const struct python *python = target_optional_python(r->target);
    for (const char *const *name = ARGV("Python", "Python3", "PYTHON"); python && *name; name++)
        strlist_addf(r->a, argv, "-D%s_EXECUTABLE=%s", *name, python->executable);
    const struct cuda *cuda = target_found(r->target)->cuda;
    if (cuda)
        strlist_addf(r->a, argv, "-DCUDAToolkit_ROOT=%s", cuda->root);
}

static struct error *configure_command(struct resolver *r, const struct use *use,
                                       const struct strlist *prefixes, struct strlist *argv) {
    struct arena *a = r->a;
    const char *cmake = target_tool(r->target, "cmake"), *ninja = target_tool(r->target, "ninja");
    if (!cmake)
        return error_hint(a, error_new(a, "`%s` needs CMake, which is not installed", use->text),
                          "run `pip install cmake`, or add `cmake` to `build-system.requires`");
    const struct compiler *c, *cxx;
    TRY(target_c_compiler(r->target, &c));
    TRY(target_cxx_compiler(r->target, &cxx));
    STRLIST_ADD(a, argv, cmake, "-S", ".", "-B", "build", "-Wno-dev", "--no-warn-unused-cli",
                "-DCMAKE_BUILD_TYPE=Release",
                "-DCMAKE_CXX_FLAGS_RELEASE=", str_printf(a, "-DCMAKE_C_COMPILER=%s", c->path),
                str_printf(a, "-DCMAKE_CXX_COMPILER=%s", cxx->path),
                str_printf(a, "-DCMAKE_PREFIX_PATH=%s", strlist_join(a, prefixes, ";")),
                str_printf(a, "-DWW_NAME=%s", use->name),
                str_printf(a, "-DWW_LOWEST=%s", lowest_version(a, use->range)),
                str_printf(a, "-DWW_COMPONENTS=%s", strlist_join(a, &use->components, ";")));
    /* For cl, CMake has defaults in these too, which would come back as the package's. */
    if (os_is_windows())
        STRLIST_ADD(a, argv, "-DCMAKE_CXX_FLAGS=", "-DCMAKE_CXX_STANDARD_LIBRARIES=");
    add_found_sdks(r, argv);
    if (ninja)
        STRLIST_ADD(a, argv, "-GNinja", str_printf(a, "-DCMAKE_MAKE_PROGRAM=%s", ninja));
    return NULL;
}

static json_t *load_reply(struct arena *a, const char *dir, const char *pattern) {
    struct strlist files = newest_first(a, path_join(a, dir, API_DIR "/reply"), pattern);
    return files.count ? json_try_read(a, files.items[0]) : NULL;
}

/* The value of `key` in each object of an array. */
static struct strlist column(struct arena *a, json_t *array, const char *key) {
    struct strlist values = {0};
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *value = json_text_at(a, json_array_get(array, i), key);
        if (value)
            strlist_add(a, &values, value);
    }
    return values;
}

static const char *compile_line(struct arena *a, json_t *target) {
    json_t *group = json_array_get(json_object_get(target, "compileGroups"), 0);
    struct strlist words = column(a, json_object_get(group, "compileCommandFragments"), "fragment");
    struct strlist defines = column(a, json_object_get(group, "defines"), "define");
    struct strlist includes = column(a, json_object_get(group, "includes"), "path");
    for (size_t i = 0; i < defines.count; i++)
        STRLIST_ADD(a, &words, "-D", shell_quote(a, defines.items[i]));
    for (size_t i = 0; i < includes.count; i++)
        STRLIST_ADD(a, &words, "-I", shell_quote(a, includes.items[i]));
    /* No flag is given when the compiler's default standard is enough. */
    const char *standard =
        json_string_value(json_object_get(json_object_get(group, "languageStandard"), "standard"));
    if (standard)
        strlist_addf(a, &words, "-std=c++%s", standard);
    return strlist_join(a, &words, " ");
}

static const char *link_line(struct arena *a, json_t *target, struct probe *probe) {
    json_t *fragments = json_object_get(json_object_get(target, "link"), "commandFragments");
    struct strlist words = {0}, kept = {0}, texts = column(a, fragments, "fragment");
    flags_split(a, strlist_join(a, &texts, " "), &words);
    for (size_t i = 0; i < words.count; i++) {
        if (path_is_absolute(words.items[i]))
            strlist_add(a, &probe->watched, words.items[i]);
        /* These are the probe's own, as a program. */
        if (!str_in(words.items[i], ARGV("-rdynamic", "/subsystem:console")))
            strlist_add(a, &kept, words.items[i]);
    }
    return shell_join(a, &kept);
}

static void watch_package_files(struct arena *a, const char *dir, struct probe *probe) {
    json_t *reply = load_reply(a, dir, "cmakeFiles-v1-*.json");
    json_t *inputs = json_object_get(reply, "inputs");
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        json_t *input = json_array_get(inputs, i);
        const char *path = json_string_value(json_object_get(input, "path"));
        if (path && json_is_true(json_object_get(input, "isExternal")) &&
            !json_is_true(json_object_get(input, "isCMake")))
            strlist_add_unique(a, &probe->watched, str_dup(a, path));
    }
    json_decref(reply);
}

static struct error *configure(struct arena *a, const struct strlist *argv, const char *dir,
                               struct probe *probe, const char **answer) {
    TRY(fs_write_text(a, path_join(a, dir, "CMakeLists.txt"), embedded_text("find_package.cmake")));
    TRY(fs_write_text(a, path_join(a, dir, API_DIR "/query/codemodel-v2"), ""));
    TRY(fs_write_text(a, path_join(a, dir, API_DIR "/query/cmakeFiles-v1"), ""));
    /* The user's own flags reach the compiler directly, and must not come back as the package's. */
    struct os_command command = {.argv = *argv, .cwd = dir};
    STRLIST_ADD(a, &command.env, "CFLAGS", "CXXFLAGS", "LDFLAGS", "CMAKE_GENERATOR");
    struct os_result result = {0};
    TRY(os_run(a, &command, &result));
    if (result.status != 0)
        return error_new(a, "%s", str_trim(a, strbuf_text(&result.err)));

    const char *found = fs_try_read(a, path_join(a, dir, "build/found.txt"));
    json_t *target = found ? load_reply(a, dir, "target-probe-*.json") : NULL;
    if (!target)
        return error_new(a, "CMake did not describe the package");
    *answer = str_printf(a, "%scompile=%s\nlink=%s\n", found, compile_line(a, target),
                         link_line(a, target, probe));
    json_decref(target);
    watch_package_files(a, dir, probe);
    return NULL;
}

static struct probe plan_probe(struct arena *a, const struct use *use, const struct strlist *argv,
                               const struct strlist *prefixes) {
    struct probe probe = {0};
    strlist_extend(a, &probe.key, argv);
    strlist_add(a, &probe.key, embedded_text("find_package.cmake"));
    probe_add_variables(a, &probe,
                        ARGV("PATH", "CMAKE_TOOLCHAIN_FILE", str_printf(a, "%s_DIR", use->name),
                             str_printf(a, "%s_ROOT", use->name),
                             str_printf(a, "%s_ROOT", str_upper(a, use->name))));
    strlist_add(a, &probe.watched, argv->items[0]);
    /* A copy installed later into an earlier prefix would be the one to take. */
    for (size_t i = 0; i < prefixes->count; i++)
        for (const char *const *below = ARGV("", "/lib", "/lib/cmake", "/share", "/share/cmake");
             *below; below++)
            strlist_addf(a, &probe.watched, "%s%s", prefixes->items[i], *below);
    return probe;
}

static struct error *find_package(struct resolver *r, const struct use *use, const char **answer) {
    struct arena *a = r->a;
    struct strlist argv = {0}, prefixes = search_prefixes(r);
    TRY(configure_command(r, use, &prefixes, &argv));
    struct probe probe = plan_probe(a, use, &argv, &prefixes);
    *answer = probe_recall(a, &probe);
    if (*answer)
        return NULL;

    report_detail("asking CMake for `%s`", use->text);
    struct scratch_dir scratch;
    TRY(scratch_dir_begin(a, NULL, &scratch));
    struct error *err = configure(a, &argv, scratch.path, &probe, answer);
    scratch_dir_end(&scratch);
    if (!err) {
        probe_store(a, &probe, *answer);
        return NULL;
    }
    err = error_wrap(a, err, "cannot find `%s`; looked in CMake's standard places and %s",
                     use->text, quoted_list(a, &prefixes));
    return error_hint(a, err,
                      "install the development files of %s, or add its prefix to "
                      "`CMAKE_PREFIX_PATH`",
                      use->name);
}

static struct strlist words_of(struct arena *a, const char *answer, const char *label) {
    struct strlist words = {0};
    const char *line = line_after(a, answer, label);
    if (line)
        shell_split(a, line, &words);
    return words;
}

struct error *use_cmake(struct resolver *r, const struct use *use) {
    struct arena *a = r->a;
    const char *answer;
    TRY(find_package(r, use, &answer));
    const char *dir = line_after(a, answer, "dir=");
    bool has_dir = dir && *dir;
    TRY(check_version(r, use, line_after(a, answer, "version="),
                      has_dir ? dir : "CMake's search path"));
    if (has_dir)
        strlist_addf(a, &r->usage->cmake_defines, "%s_DIR=%s", use->name, dir);
    struct strlist compile_words = words_of(a, answer, "compile=");
    struct strlist link_words = words_of(a, answer, "link=");
    add_compile_words(r, &compile_words);
    add_link_words(r, &link_words);
    return NULL;
}
