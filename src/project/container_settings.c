#include "project/container_settings.h"

#include "base/path.h"
#include "project/matrix_settings.h"

#include <ctype.h>
#include <string.h>

const struct setting container_settings[] = {
    {"image", SETTING_TEXT_OR_OFF, 0, "The image, or false to build on this machine"},
    {"engine", SETTING_TEXT, 0, "The program that runs it: docker or podman"},
    {"pass-env", SETTING_PATHS, 0, "Variables to pass in, by name or pattern"},
    {"mounts", SETTING_PATHS, 0, "More folders to mount"},
    {"options", SETTING_PATHS, 0, "More flags for the engine's run"},
    {0},
};

/* The 13 of `cu13`; 0 for any other key. */
static unsigned major_of_key(const char *key) {
    const char *digits = str_after(key, "cu");
    uint64_t major = 0;
    return digits && str_to_u64(digits, &major) && major < 100 ? (unsigned)major : 0;
}

static struct error *read_image(struct arena *a, const char *key, const struct toml_value *value,
                                struct container_settings *out) {
    out->image_place = value->place;
    if (value->type == TOML_BOOLEAN && !value->boolean) {
        out->image = NULL;
        return NULL;
    }
    TRY(toml_as_text(a, key, value, &out->image));
    if ((isalnum((unsigned char)*out->image) || *out->image == '{') &&
        !strpbrk(out->image, " \t\r\n"))
        return NULL;
    return error_hint(a, toml_error(a, value->place, "`%s` is not an image's name", out->image),
                      "flags for the engine go in `container.options`");
}

/* The text is not quoted back: `NAME=VALUE` may hold a secret. */
static struct error *read_names(struct arena *a, const struct toml_value *value,
                                struct strlist *out) {
    TRY(toml_as_list(a, "pass-env", value, out));
    for (size_t i = 0; i < toml_item_count(value); i++) {
        const struct toml_value *item = toml_item(value, i);
        const char *end = item->text;
        while (isalnum((unsigned char)*end) || *end == '_' || *end == '*')
            end++;
        if (*end || end == item->text)
            return error_hint(
                a, toml_error(a, item->place, "`pass-env` takes names of variables, and no values"),
                "write `NAME` or `PREFIX_*`; values go in the matrix table's `env`");
    }
    return NULL;
}

static struct error *read_mounts(struct arena *a, const struct toml_value *value,
                                 struct strlist *out) {
    struct strlist dirs = {0};
    TRY(toml_as_list(a, "mounts", value, &dirs));
    for (size_t i = 0; i < dirs.count; i++)
        strlist_add(a, out, path_join(a, path_dir(a, value->place.file), dirs.items[i]));
    return NULL;
}

static struct error *check_keys(struct arena *a, const struct toml_value *table, bool is_top) {
    struct strlist valid = setting_keys(a, container_settings);
    STRLIST_ADD(a, &valid, "cu12", "cu13");
    if (is_top)
        strlist_add_array(a, &valid, platform_names);
    for (size_t i = 0; i < table->table.count; i++) {
        const struct map_entry *entry = &table->table.items[i];
        if (!strlist_has(&valid, entry->key) && !major_of_key(entry->key))
            return toml_unknown_key(a, "container", entry->key, entry->value, &valid);
    }
    return NULL;
}

/* The whole of `container`, or a platform's part. Lists grow, and the image is replaced. */
static struct error *read_level(struct arena *a, const struct toml_value *value, bool is_top,
                                unsigned cuda_major, struct container_settings *out) {
    if (value->type != TOML_TABLE)
        return read_image(a, "container", value, out);
    TRY(check_keys(a, value, is_top));
    if (toml_get(value, "image"))
        TRY(read_image(a, "image", toml_get(value, "image"), out));
    for (size_t i = 0; i < value->table.count; i++) {
        const struct map_entry *entry = &value->table.items[i];
        struct container_settings unused = {0};
        unsigned major = major_of_key(entry->key);
        if (major)
            TRY(read_image(a, entry->key, entry->value, major == cuda_major ? out : &unused));
    }
    TRY(toml_as_text(a, "engine", toml_get(value, "engine"), &out->engine));
    TRY(read_names(a, toml_get(value, "pass-env"), &out->pass_env));
    TRY(read_mounts(a, toml_get(value, "mounts"), &out->mounts));
    return toml_as_list(a, "options", toml_get(value, "options"), &out->options);
}

struct error *container_settings_read(struct arena *a, const struct toml_value *value,
                                      const char *platform, unsigned cuda_major,
                                      struct container_settings *out) {
    *out = (struct container_settings){0};
    if (!value)
        return NULL;
    TRY(read_level(a, value, true, cuda_major, out));
    for (const char *const *name = platform_names; *name; name++) {
        struct container_settings unused = {0};
        if (toml_get(value, *name))
            TRY(read_level(a, toml_get(value, *name), false, cuda_major,
                           str_eq(*name, platform) ? out : &unused));
    }
    return NULL;
}
