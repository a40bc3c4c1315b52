/* Config-settings, turned into TOML values so that the file's own reader judges them. */
#include "project/settings_table.h"

#include <string.h>

static const struct toml_place nowhere = {"--config-settings", 0, 0};

static struct toml_value *child(struct arena *a, struct toml_value *table, const char *key) {
    struct toml_value *value = toml_get(table, key);
    if (!value) {
        value = ARENA_NEW(a, struct toml_value);
        *value = (struct toml_value){.type = TOML_TABLE, .place = nowhere, .key_place = nowhere};
        map_put(a, &table->table, key, value);
    }
    return value;
}

/* A key that is given again adds to a list, and replaces anything else. */
static void put(struct arena *a, struct toml_value *table, const char *key, const char *text,
                const struct setting *row) {
    struct toml_value *value = child(a, table, key);
    enum setting_kind kind = row ? row->kind : SETTING_TEXT;
    if (kind == SETTING_PATHS || kind == SETTING_INCLUDES) {
        value->type = TOML_ARRAY;
        struct toml_value *item = ARENA_NEW(a, struct toml_value);
        *item = (struct toml_value){TOML_STRING, nowhere, nowhere, text, strlen(text)};
        *VEC_ADD(a, &value->array) = item;
        return;
    }
    if (value->text && (kind == SETTING_NAMES || kind == SETTING_FLAGS || kind == SETTING_MACROS))
        text = str_printf(a, "%s %s", value->text, text);
    *value = (struct toml_value){TOML_STRING, nowhere, nowhere, text, strlen(text)};
}

static bool holds_value(const struct setting *row) {
    return row && row->kind != SETTING_STRUCTURE && row->kind != SETTING_WHEN &&
           !str_eq(row->key, "name");
}

static struct error *unknown_setting(struct arena *a, const char *key,
                                     const struct toml_value *options) {
    struct strlist valid = {0};
    for (const struct setting *row = top_settings; row->key; row++)
        if (holds_value(row))
            strlist_add(a, &valid, row->key);
    for (size_t i = 0; options && i < options->table.count; i++)
        strlist_add(a, &valid, options->table.items[i].key);
    const char *listed = quoted_list(a, &valid);
    for (const struct setting *row = extension_settings; row->key; row++)
        if (holds_value(row))
            strlist_addf(a, &valid, "defaults.%s", row->key);
    const char *nearest = holds_value(setting_find(extension_settings, key))
                              ? str_printf(a, "defaults.%s", key)
                              : str_nearest(key, &valid);
    struct error *err = error_usage(a, "unknown config setting `%s`", key);
    if (nearest)
        return error_hint(a, err, "did you mean `%s`?", nearest);
    return error_hint(a, err, "this project takes %s, `defaults.KEY` and `cmake.define.VAR`",
                      listed);
}

static struct error *sort_in(struct arena *a, struct toml_value *root, const char *key,
                             const char *text, const struct toml_value *options) {
    const char *option = str_starts(key, "options.") ? str_after(key, "options.") : key;
    const char *variable = str_after(key, "cmake.define."), *shared = str_after(key, "defaults.");
    const struct setting *top_row = setting_find(top_settings, key);
    const struct setting *shared_row = setting_find(extension_settings, shared);
    if (holds_value(top_row))
        put(a, child(a, root, "top"), key, text, top_row);
    else if (toml_get(options, option))
        put(a, child(a, root, "options"), option, text, NULL);
    else if (holds_value(shared_row))
        put(a, child(a, root, "defaults"), shared, text, shared_row);
    else if (variable)
        put(a, child(a, child(a, root, "cmake"), "define"), variable, text, NULL);
    else
        return unknown_setting(a, key, options);
    return NULL;
}

struct error *overrides_parse(struct arena *a, const struct strlist *overrides,
                              const struct toml_value *options, const struct toml_value **out) {
    struct toml_value *root = ARENA_NEW(a, struct toml_value);
    root->type = TOML_TABLE;
    for (size_t i = 0; overrides && i < overrides->count; i++) {
        const char *item = overrides->items[i], *equals = strchr(item, '=');
        if (!equals)
            return error_usage(a, "the config setting `%s` needs a value: `%s=VALUE`", item, item);
        TRY(sort_in(a, root, str_slice(a, item, (size_t)(equals - item)), equals + 1, options));
    }
    *out = root;
    return NULL;
}
