/* Finding Microsoft's toolsets, and entering one. */
#include "toolchain/msvc.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "base/windows_words.h"
#include "toolchain/probe.h"
#include "toolchain/search.h"

#include <stdlib.h>
#include <string.h>

/* What `vcvarsall.bat` sets. It takes seconds, so its answer is remembered. */

enum { TIMEOUT_SECONDS = 300 };

static const char *const list_variables[] = {"Path", "INCLUDE", "EXTERNAL_INCLUDE",
                                             "LIB",  "LIBPATH", NULL};
/* Those that compilers, CMake, setuptools and torch read. */
static const char *const plain_variables[] = {"VSINSTALLDIR",        "VCINSTALLDIR",
                                              "VCToolsInstallDir",   "VCToolsVersion",
                                              "VCToolsRedistDir",    "VSCMD_VER",
                                              "VSCMD_ARG_HOST_ARCH", "VSCMD_ARG_TGT_ARCH",
                                              "WindowsSdkDir",       "WindowsSDKVersion",
                                              "UniversalCRTSdkDir",  "UCRTVersion",
                                              "VisualStudioVersion", NULL};

/* "x64" or "arm64" */
static const char *msvc_architecture(void) {
    return str_eq(os_machine(), "aarch64") ? "arm64" : "x64";
}

static const char *system_folders(struct arena *a) {
    const char *root = os_env("SystemRoot") ? os_env("SystemRoot") : "C:\\Windows";
    return str_printf(a, "%s\\System32;%s;%s\\System32\\WindowsPowerShell\\v1.0", root, root, root);
}

/* From a blank state, so that the answer does not depend on the prompt that we started in. The
 * script's path goes through a variable, where no character of it means anything to cmd.exe. */
static struct error *run_script(struct arena *a, const char *script, const char *toolset,
                                const char **out) {
    struct os_command command = {.is_verbatim = true, .timeout_seconds = TIMEOUT_SECONDS};
    STRLIST_ADD(a, &command.argv, "cmd.exe", "/d", "/u", "/s", "/c",
                str_printf(a, "\"\"%%WARPWHEEL_VCVARS%%\" %s -vcvars_ver=%s && set\"",
                           msvc_architecture(), toolset));
    strlist_add_array(a, &command.env, list_variables + 1);
    strlist_add_array(a, &command.env, plain_variables);
    STRLIST_ADD(a, &command.env, str_printf(a, "PATH=%s", system_folders(a)),
                str_printf(a, "WARPWHEEL_VCVARS=%s", path_to_native(a, script)),
                "VSCMD_SKIP_SENDTELEMETRY=1", "__VSCMD_PREINIT_PATH");
    struct os_result result = {0};
    TRY(os_run(a, &command, &result));
    *out = windows_text_from_utf16(a, strbuf_text(&result.out), result.out.size);
    if (result.status == 0 && !result.timed_out)
        return NULL;
    return error_new(a, "`%s` failed: %s", script, str_trim(a, *out));
}

static const char *value_in(struct arena *a, const char *settings, const char *name) {
    struct strlist lines = str_lines(a, settings);
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i], *sign = strchr(line, '=');
        if (sign && str_eq_nocase(str_slice(a, line, (size_t)(sign - line)), name))
            return sign + 1;
    }
    return NULL;
}

/* The rest of the environment is the user's, and is not written to the cache. */
static void keep_known(struct arena *a, const char *output, const char *const *names,
                       struct strbuf *kept) {
    for (; *names; names++) {
        const char *value = value_in(a, output, *names);
        if (value)
            strbuf_addf(a, kept, "%s=%s\n", *names, value);
    }
}

static struct error *read_settings(struct arena *a, const char *toolset_dir, const char **out) {
    const char *script =
        path_normalize(a, path_join(a, toolset_dir, "../../../Auxiliary/Build/vcvarsall.bat"));
    struct probe probe = {0};
    STRLIST_ADD(a, &probe.key, script, toolset_dir, msvc_architecture());
    STRLIST_ADD(a, &probe.watched, script, toolset_dir);
    *out = probe_recall(a, &probe);
    if (*out)
        return NULL;
    const char *output = NULL;
    struct strbuf kept = {0};
    TRY(run_script(a, script, path_base(toolset_dir), &output));
    keep_known(a, output, list_variables, &kept);
    keep_known(a, output, plain_variables, &kept);
    *out = strbuf_text(&kept);
    const char *sdk_dir = value_in(a, *out, "WindowsSdkDir");
    if (!sdk_dir || !value_in(a, *out, "INCLUDE"))
        return error_hint(a, error_new(a, "`%s` found no Windows SDK", script),
                          "add one under \"Individual components\" in the Visual Studio Installer");
    strlist_add(a, &probe.watched, path_join(a, sdk_dir, "Include"));
    probe_store(a, &probe, *out);
    return NULL;
}

static bool is_within(struct arena *a, const char *dir, const char *variable) {
    return os_env(variable) && path_below(dir, path_normalize(a, os_env(variable)));
}

/* The toolset's folders go first. The user's own stay, but not those of another prompt. */
static void extend_list(struct arena *a, const char *name, const char *value) {
    struct strlist dirs = {0}, added = path_list_split(a, value);
    struct strlist present = path_list_split(a, os_env(name));
    struct strlist given = path_list_split(a, system_folders(a));
    for (size_t i = 0; i < added.count; i++)
        if (!strlist_has(&given, added.items[i]))
            strlist_add(a, &dirs, added.items[i]);
    for (size_t i = 0; i < present.count; i++)
        if (!is_within(a, present.items[i], "VCINSTALLDIR") &&
            !is_within(a, present.items[i], "WindowsSdkDir"))
            strlist_add_unique(a, &dirs, present.items[i]);
    os_set_env(name, dirs.count ? path_list_join(a, &dirs) : NULL);
}

/* Sets the variables that a developer prompt for that toolset would have. */
static struct error *msvc_enter(struct arena *a, const char *toolset_dir) {
    const char *settings = NULL;
    TRY(error_wrap(a, read_settings(a, toolset_dir, &settings), "cannot set up MSVC %s",
                   path_base(toolset_dir)));
    for (const char *const *name = list_variables; *name; name++)
        extend_list(a, *name, value_in(a, settings, *name));
    for (const char *const *name = plain_variables; *name; name++)
        os_set_env(*name, value_in(a, settings, *name));
    return NULL;
}

static const char *find_vswhere(struct arena *a) {
    const char *path =
        path_join(a, program_files(a, true), "Microsoft Visual Studio/Installer/vswhere.exe");
    return fs_is_file(path) ? path : fs_which(a, "vswhere");
}

static int newest_toolset_first(const void *left_item, const void *right_item) {
    const char *left = *(const char *const *)left_item, *right = *(const char *const *)right_item;
    int order = release_compare(toolset_version(right), toolset_version(left));
    return order ? order : strcmp(left, right);
}

static struct strlist toolsets_among(struct arena *a, const char *const *vswhere_command) {
    const char *answer = NULL, *machine = msvc_architecture();
    const char *pattern = str_printf(a, "VC/Tools/MSVC/*/bin/Host%s/%s/cl.exe", machine, machine);
    struct strlist toolsets = {0};
    if (failed(run_argv(a, vswhere_command, &answer)))
        return toolsets;
    struct strlist installations = str_split(a, answer, "\r\n");
    for (size_t i = 0; i < installations.count; i++) {
        struct strlist more = newest_first(a, path_from_native(a, installations.items[i]), pattern);
        strlist_extend(a, &toolsets, &more);
    }
    if (toolsets.count)
        qsort((void *)toolsets.items, toolsets.count, sizeof *toolsets.items, newest_toolset_first);
    return toolsets;
}

/* `-products *` takes in the Build Tools. A preview serves only where no release is installed. */
struct strlist msvc_toolsets(struct arena *a) {
    const char *vswhere = find_vswhere(a);
    if (!vswhere)
        return (struct strlist){0};
    const char *command[] = {vswhere,     "-products",        "*",  "-utf8",
                             "-property", "installationPath", NULL, NULL};
    struct strlist toolsets = toolsets_among(a, command);
    command[ARRAY_LEN(command) - 2] = "-prerelease";
    return toolsets.count ? toolsets : toolsets_among(a, command);
}

static bool is_accepted(struct arena *a, const struct cuda *cuda, const struct compiler *cl) {
    unsigned number = cl->version.major * 100 + cl->version.minor;
    return !cuda || !cuda->max_msvc || ambient_allows_any_host(a) ||
           (number >= cuda->min_msvc && number <= cuda->max_msvc);
}

static const char *refusal(struct arena *a, const struct cuda *cuda, const struct compiler *cl) {
    return str_printf(a, "CUDA %s takes MSVC %u.%u to %u.%u, and `%s` is %s",
                      release_minor_text(a, cuda->version), cuda->min_msvc / 100,
                      cuda->min_msvc % 100, cuda->max_msvc / 100, cuda->max_msvc % 100, cl->path,
                      compiler_text(a, cl));
}

/* Leaves `out->path` NULL unless a variable has the path of a cl, or for nvcc of its folder. */
static struct error *open_named(struct arena *a, const struct cuda *cuda, struct compiler *out) {
    const struct {
        const char *origin, *value;
    } sources[] = {
        {"`-ccbin` in `NVCC_PREPEND_FLAGS` or `NVCC_APPEND_FLAGS`", cuda ? ambient_ccbin(a) : NULL},
        {"`CUDAHOSTCXX`", cuda ? os_env("CUDAHOSTCXX") : NULL},
        {"`NVCC_CCBIN`", cuda ? os_env("NVCC_CCBIN") : NULL},
        {"`CXX`", os_env("CXX")},
        {"`CC`", os_env("CC")},
    };
    for (size_t i = 0; i < ARRAY_LEN(sources); i++) {
        const char *path = path_from_native(a, sources[i].value);
        if (path && fs_is_dir(path))
            path = path_join(a, path, "cl.exe");
        if (!path || !strchr(path, '/') || !is_cl(path))
            continue;
        struct error *err = compiler_open(a, path, LANGUAGE_CXX, out);
        out->origin = sources[i].origin;
        return error_wrap(a, err, "cannot use the compiler from %s", out->origin);
    }
    return NULL;
}

/* The plain "Developer Command Prompt" is for 32-bit programs, and does not count. */
static bool open_prompts(struct arena *a, struct compiler *out) {
    const char *target = os_env("VSCMD_ARG_TGT_ARCH");
    if (!os_env("INCLUDE") || (target && !str_eq_nocase(target, msvc_architecture())) ||
        failed(compiler_open(a, "cl", LANGUAGE_CXX, out)))
        return false;
    out->origin = "the developer prompt";
    return true;
}

static struct error *none_installed(struct arena *a) {
    const char *vswhere = find_vswhere(a);
    struct error *err = vswhere ? error_new(a,
                                            "no Visual Studio that `%s` lists has a C++ "
                                            "compiler for %s",
                                            vswhere, msvc_architecture())
                                : error_new(a, "Visual Studio was not found: there is no "
                                               "`vswhere.exe`, and this is no developer prompt");
    return error_hint(a, err,
                      "install the Visual Studio Build Tools with the workload \"Desktop "
                      "development with C++\"");
}

/* With no toolset that nvcc takes, gives the first: a build may have nothing for nvcc. */
static struct error *choose(struct target *target, const struct cuda *cuda,
                            const struct compiler *prompts, struct compiler *out) {
    struct arena *a = target->arena;
    TRY(open_named(a, cuda, out));
    if (out->path)
        return NULL;
    if (prompts)
        *out = *prompts;
    if (prompts && is_accepted(a, cuda, prompts))
        return NULL;
    struct strlist toolsets = msvc_toolsets(a);
    for (size_t i = 0; i < toolsets.count; i++) {
        struct compiler next = {.path = toolsets.items[i], .origin = "Visual Studio"};
        TRY(msvc_identify(a, &next));
        bool suits = is_accepted(a, cuda, &next);
        if (suits && out->path)
            target_note(target, "using %s: %s", compiler_text(a, &next), refusal(a, cuda, out));
        if (suits || !out->path)
            *out = next;
        if (suits)
            break;
    }
    return out->path ? NULL : none_installed(a);
}

struct error *target_msvc(struct target *target, const struct compiler **out) {
    struct arena *a = target->arena;
    struct target_found *found = target_found(target);
    if (!found->msvc) {
        const struct cuda *cuda = found->cuda;
        if (target->enabled[VENDOR_CUDA])
            TRY(target_cuda(target, &cuda));
        struct compiler prompts = {0}, *cl = ARENA_NEW(a, struct compiler);
        bool in_prompt = open_prompts(a, &prompts);
        TRY(choose(target, cuda, in_prompt ? &prompts : NULL, cl));
        const char *toolset_dir = msvc_toolset_dir(a, cl->path);
        if (toolset_dir && !(in_prompt && path_eq(prompts.path, cl->path)))
            TRY(msvc_enter(a, toolset_dir));
        found->msvc = cl;
    }
    *out = found->msvc;
    return NULL;
}

struct error *msvc_find_compiler(struct target *target, const char *variable,
                                 struct compiler *out) {
    struct arena *a = target->arena;
    const struct compiler *cl = NULL;
    const char *command = os_env(variable);
    /* clang-cl may be one of Visual Studio's programs, and may also do without them. */
    struct error *no_toolset = target_msvc(target, &cl);
    if (!command || is_cl(command)) {
        if (cl)
            *out = *cl;
        return no_toolset;
    }
    struct error *err = compiler_open(a, os_env(variable), LANGUAGE_CXX, out);
    out->origin = str_printf(a, "`%s`", variable);
    return error_hint(a, error_wrap(a, err, "cannot use the compiler that `%s` names", variable),
                      "correct `%s`, or unset it", variable);
}

struct error *msvc_find_cuda_host(struct target *target, struct compiler *out) {
    struct arena *a = target->arena;
    const struct cuda *cuda = NULL;
    const struct compiler *cl = NULL;
    TRY(target_cuda(target, &cuda));
    TRY(target_msvc(target, &cl));
    *out = *cl;
    if (is_accepted(a, cuda, cl))
        return NULL;
    return error_hint(a, error_new(a, "no host compiler suits nvcc: %s", refusal(a, cuda, cl)),
                      "add a toolset from 14.%u to 14.%u under \"Individual components\" in the "
                      "Visual Studio Installer, use another CUDA, or at your own risk set "
                      "`NVCC_APPEND_FLAGS=-allow-unsupported-compiler`",
                      cuda->min_msvc % 100, cuda->max_msvc % 100);
}

void msvc_add_nvcc_flags(struct arena *a, const struct cuda *cuda, struct strlist *argv) {
    /* Or nvcc would run Visual Studio's script again, for its default toolset. */
    strlist_add(a, argv, "--use-local-env");
    /* From this release on, CCCL's headers refuse cl's traditional preprocessor. */
    if (release_at_least(cuda->version, 13, 2))
        strlist_add(a, argv, "-Xcompiler=-Zc:preprocessor");
}

const char *msvc_nvcc_variable(struct arena *a, const struct cuda *cuda, const char *name) {
    struct strlist flags = {0};
    msvc_add_nvcc_flags(a, cuda, &flags);
    STRLIST_ADD(a, &flags, os_env(name));
    return strlist_join(a, &flags, " ");
}

/* Never by `PATH`, where Git for Windows has a `link.exe` that makes hard links. */
