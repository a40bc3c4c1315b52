/* What Cargo tells of a crate: its manifest, features, target and profile. */
#include "driver/cargo/crate.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"

#include <string.h>

#define TABLE "package.metadata.warpwheel"

static const char *const crate_keys[] = {
    "torch", "backends", "arch", "features", "download-feature", "docs-feature", NULL,
};

bool crate_has_feature(struct arena *a, const char *feature) {
    return feature && os_env(str_printf(a, "CARGO_FEATURE_%s",
                                        str_replace(a, str_upper(a, feature), "-", "_")));
}

/* A misspelt feature would never be on, and nothing would say why. */
static struct error *check_feature(struct arena *a, const struct toml_value *root,
                                   const char *feature, struct toml_place place) {
    if (toml_get(toml_get(root, "features"), feature) ||
        toml_get(toml_get(toml_get(root, "dependencies"), feature), "optional"))
        return NULL;
    return error_hint(
        a, toml_error(a, place, "the crate has no feature `%s` in `[features]`", feature),
        "add it there, or correct the name");
}

static struct error *read_feature_key(struct arena *a, const struct toml_value *root,
                                      const char *key, const char **out) {
    const struct toml_value *value = toml_get(toml_find(root, TABLE), key);
    TRY(toml_as_text(a, key, value, out));
    return value ? check_feature(a, root, *out, value->place) : NULL;
}

static struct error *read_torch_version(struct arena *a, struct crate *crate) {
    const struct toml_value *value = toml_get(crate->table, "torch");
    TRY(toml_as_text(a, "torch", value, &crate->torch_version));
    struct release release;
    if (!value || (release_parse(crate->torch_version, &release) && release.parts > 1 &&
                   str_eq(release_text(a, release), crate->torch_version)))
        return NULL;
    return toml_error(a, value->place, "`torch` must be a version such as \"2.11\" or \"2.11.0\"");
}

static struct error *apply_features(struct arena *a, const struct crate *crate,
                                    const struct scope *scope, struct extension *extension) {
    const struct toml_value *features = toml_get(crate->table, "features");
    for (size_t i = 0; features && i < features->table.count; i++) {
        const struct map_entry *feature = &features->table.items[i];
        if (scope->facts && !crate_has_feature(a, feature->key))
            continue;
        const char *name = str_printf(a, TABLE ".features.%s", feature->key);
        TRY(toml_expect_table(a, name, feature->value));
        TRY(extension_apply(a, scope, name, feature->value, NULL, extension));
    }
    return NULL;
}

struct error *crate_resolve(struct arena *a, struct crate *crate, const struct facts *facts) {
    struct scope scope = {.facts = facts, .project_dir = crate->cell.project_dir};
    const char *package = os_env("CARGO_PKG_NAME");
    struct extension *extension = &crate->extension;
    *extension = (struct extension){
        .name = str_printf(a, "%s_shim", str_replace(a, package ? package : "crate", "-", "_"))};
    if (crate->torch_version)
        strlist_add(a, &extension->uses, "torch");
    TRY(extension_apply(a, &scope, TABLE, crate->table, crate_keys, extension));
    return apply_features(a, crate, &scope, extension);
}

struct error *crate_read_manifest(struct arena *a, struct crate *crate) {
    crate->manifest = path_join(a, crate->cell.project_dir, "Cargo.toml");
    struct toml_value *root;
    TRY(toml_read_file(a, crate->manifest, &root));
    crate->table = toml_find(root, TABLE);
    if (!crate->table)
        return error_hint(a, error_usage(a, "`%s` has no `[" TABLE "]`", crate->manifest),
                          "add that table, with keys such as `torch = \"2.11\"` and "
                          "`sources = [\"csrc/*.cpp\"]`");
    TRY(toml_expect_table(a, TABLE, crate->table));
    TRY(read_torch_version(a, crate));
    TRY(read_feature_key(a, root, "download-feature", &crate->download_feature));
    TRY(read_feature_key(a, root, "docs-feature", &crate->docs_feature));
    TRY(toml_as_list(a, "backends", toml_get(crate->table, "backends"), &crate->vendors));
    struct strlist archs = {0};
    TRY(toml_as_list(a, "arch", toml_get(crate->table, "arch"), &archs));
    crate->cell.target.file_arch = crate->cell.settings.arch =
        archs.count ? strlist_join(a, &archs, ";") : NULL;

    const struct toml_value *features = toml_get(crate->table, "features");
    if (features)
        TRY(toml_expect_table(a, "features", features));
    for (size_t i = 0; features && i < features->table.count; i++) {
        const struct toml_value *value = features->table.items[i].value;
        TRY(check_feature(a, root, features->table.items[i].key, value->key_place));
    }
    /* With no facts every table is checked, whatever its feature or condition. */
    return crate_resolve(a, crate, NULL);
}

/* Cargo's target and profile, with variables named as the `cc` crate has taught users to. */

static bool is_cross(const struct crate *crate) {
    return os_env("HOST") && !str_eq(os_env("HOST"), crate->triple);
}

static const char *target_variable(struct arena *a, struct crate *crate, const char *name) {
    const char *const spellings[] = {
        str_printf(a, "%s_%s", name, crate->triple),
        str_printf(a, "%s_%s", name, str_replace(a, crate->triple, "-", "_")),
        str_printf(a, "%s_%s", is_cross(crate) ? "TARGET" : "HOST", name),
        name,
    };
    for (size_t i = 0; i < ARRAY_LEN(spellings); i++)
        if (os_env(spellings[i]))
            return str_dup(a, os_env(spellings[i]));
    return NULL;
}

/* `aarch64-unknown-linux-gnu` is served by `aarch64-linux-gnu-g++`. */
static const char *tool_for_triple(struct arena *a, struct crate *crate, const char *variable,
                                   const char *program) {
    const char *given = target_variable(a, crate, variable);
    if (given || !is_cross(crate))
        return given;
    return str_printf(a, "%s-%s", str_replace(a, crate->triple, "-unknown-", "-"), program);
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
    crate->platform = is_cross(crate) ? store_platform(a, crate->triple) : NULL;
    os_set_env("CXX", tool_for_triple(a, crate, "CXX", "g++"));
    os_set_env("CC", tool_for_triple(a, crate, "CC", "gcc"));
    os_set_env("CXXFLAGS", target_variable(a, crate, "CXXFLAGS"));
    os_set_env("CFLAGS", target_variable(a, crate, "CFLAGS"));
    const char *archiver = tool_for_triple(a, crate, "AR", "ar");
    if (!flags_split(a, archiver ? archiver : "ar", &crate->archiver) || !crate->archiver.count)
        return error_usage(a, "`AR` is `%s`, which is not a command", archiver);
    return read_profile(a, crate);
}

struct error *crate_add_target_flags(struct arena *a, struct crate *crate) {
    if (!is_cross(crate))
        return NULL;
    const struct compiler *compiler;
    TRY(target_cxx_compiler(&crate->cell.target, &compiler));
    if (compiler->family == COMPILER_CLANG)
        strlist_addf(a, &crate->extension.cxx_flags, "--target=%s", crate->triple);
    if (succeeded(target_c_compiler(&crate->cell.target, &compiler)) &&
        compiler->family == COMPILER_CLANG)
        strlist_addf(a, &crate->extension.c_flags, "--target=%s", crate->triple);
    return NULL;
}
