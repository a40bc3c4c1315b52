/* What `vcvarsall.bat` sets. It takes seconds, so its answer is remembered. */
#include "toolchain/windows/msvc.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "base/windows_words.h"
#include "toolchain/found.h"
#include "toolchain/probe.h"

#include <string.h>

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

const char *msvc_architecture(void) {
    return str_eq(os_machine(), "aarch64") ? "arm64" : "x64";
}

const char *msvc_toolset_dir(struct arena *a, const char *cl) {
    const char *dir = path_normalize(a, path_join(a, cl, "../../../.."));
    return str_ends(path_dir(a, dir), "/VC/Tools/MSVC") ? dir : NULL;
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

struct error *msvc_enter(struct arena *a, const char *toolset_dir) {
    const char *settings = NULL;
    TRY(error_wrap(a, read_settings(a, toolset_dir, &settings), "cannot set up MSVC %s",
                   path_base(toolset_dir)));
    for (const char *const *name = list_variables; *name; name++)
        extend_list(a, *name, value_in(a, settings, *name));
    for (const char *const *name = plain_variables; *name; name++)
        os_set_env(*name, value_in(a, settings, *name));
    return NULL;
}
