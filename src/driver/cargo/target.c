/* Cargo's target and profile, with variables named as the `cc` crate has taught users to. */
#include "driver/cargo/crate.h"

#include "base/fs.h"
#include "base/run.h"

#include <string.h>

static bool is_cross(const struct crate *crate) {
    return os_env("HOST") && !str_eq(os_env("HOST"), crate->target);
}

static const char *target_variable(struct arena *a, struct crate *crate, const char *name) {
    const char *const spellings[] = {
        str_printf(a, "%s_%s", name, crate->target),
        str_printf(a, "%s_%s", name, str_replace(a, crate->target, "-", "_")),
        str_printf(a, "%s_%s", is_cross(crate) ? "TARGET" : "HOST", name),
        name,
    };
    for (size_t i = 0; i < ARRAY_LEN(spellings); i++)
        if (os_env(spellings[i]))
            return str_dup(a, os_env(spellings[i]));
    return NULL;
}

/* `aarch64-unknown-linux-gnu` is served by `aarch64-linux-gnu-g++`. */
static const char *target_tool(struct arena *a, struct crate *crate, const char *variable,
                               const char *program) {
    const char *given = target_variable(a, crate, variable);
    if (given || !is_cross(crate))
        return given;
    return str_printf(a, "%s-%s", str_replace(a, crate->target, "-unknown-", "-"), program);
}

static struct error *read_profile(struct arena *a, struct crate *crate) {
    const char *level = os_env("OPT_LEVEL"), *debug = os_env("DEBUG");
    if (level && !str_in(level, ARGV("0", "1", "2", "3", "s", "z")))
        return error_usage(a, "`OPT_LEVEL` is `%s`, which is none of Cargo's levels", level);
    crate->profile = (struct build_type){
        .optimization = str_printf(a, "-O%s",
                                   str_eq(level, "z") ? "s"
                                   : level            ? level
                                                      : "0"),
        .debug_info = debug && !str_in(debug, ARGV("false", "0", "none")),
        .asserts = true,
    };
    return NULL;
}

static const char *store_platform(struct arena *a, const char *target) {
    bool is_arm = str_starts(target, "aarch64-");
    if (strstr(target, "-apple-"))
        return is_arm ? "macos-arm64" : "macos-x86_64";
    return str_printf(a, "%s-%.*s", strstr(target, "-windows-") ? "windows" : "linux",
                      (int)strcspn(target, "-"), target);
}

struct error *crate_read_target(struct arena *a, struct crate *crate) {
    crate->platform = is_cross(crate) ? store_platform(a, crate->target) : NULL;
    os_set_env("CXX", target_tool(a, crate, "CXX", "g++"));
    os_set_env("CC", target_tool(a, crate, "CC", "gcc"));
    os_set_env("CXXFLAGS", target_variable(a, crate, "CXXFLAGS"));
    os_set_env("CFLAGS", target_variable(a, crate, "CFLAGS"));
    const char *archiver = target_tool(a, crate, "AR", "ar");
    if (!flags_split(a, archiver ? archiver : "ar", &crate->archiver) || !crate->archiver.count)
        return error_usage(a, "`AR` is `%s`, which is not a command", archiver);
    return read_profile(a, crate);
}

struct error *crate_add_target_flags(struct arena *a, struct crate *crate) {
    if (!is_cross(crate))
        return NULL;
    const struct compiler *compiler;
    TRY(sdk_cxx_compiler(&crate->cell.sdk, &compiler));
    if (compiler->family == COMPILER_CLANG)
        strlist_addf(a, &crate->extension.cxx_flags, "--target=%s", crate->target);
    if (!sdk_c_compiler(&crate->cell.sdk, &compiler) && compiler->family == COMPILER_CLANG)
        strlist_addf(a, &crate->extension.c_flags, "--target=%s", crate->target);
    return NULL;
}
