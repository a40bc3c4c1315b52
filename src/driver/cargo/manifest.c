#include "driver/cargo/crate.h"

#include "base/path.h"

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
    return toml_error(a, place, "the crate has no feature `%s` in `[features]`", feature);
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
    TRY(toml_as_list(a, "backends", toml_get(crate->table, "backends"), &crate->backends));
    struct strlist archs = {0};
    TRY(toml_as_list(a, "arch", toml_get(crate->table, "arch"), &archs));
    crate->cell.sdk.file_arch = crate->cell.settings.arch =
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
