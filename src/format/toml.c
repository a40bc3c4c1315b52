/* Looking things up in a TOML document, with errors that point into it. */
#include "format/toml.h"

#include <string.h>

struct toml_value *toml_get(const struct toml_value *table, const char *key) {
    return table && table->type == TOML_TABLE ? map_get(&table->table, key) : NULL;
}

struct toml_value *toml_find(const struct toml_value *table, const char *dotted_keys) {
    const char *dot = strchr(dotted_keys, '.');
    if (!dot || !table)
        return toml_get(table, dotted_keys);
    const struct map_entry *entry =
        map_find(&table->table, dotted_keys, (size_t)(dot - dotted_keys));
    return entry ? toml_find(entry->value, dot + 1) : NULL;
}

const char *toml_type_name(const struct toml_value *value) {
    static const char *const names[] = {
        [TOML_STRING] = "a string",   [TOML_INTEGER] = "a number",
        [TOML_FLOAT] = "a number",    [TOML_BOOLEAN] = "a boolean",
        [TOML_DATETIME] = "a date",   [TOML_LOCAL_DATETIME] = "a date",
        [TOML_LOCAL_DATE] = "a date", [TOML_LOCAL_TIME] = "a time",
        [TOML_ARRAY] = "a list",      [TOML_TABLE] = "a table",
    };
    return names[value->type];
}

struct error *toml_error(struct arena *a, struct toml_place place, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *message = str_vprintf(a, format, args);
    va_end(args);
    if (!place.file)
        return error_usage(a, "%s", message);
    if (!place.line)
        return error_usage(a, "%s: %s", place.file, message);
    return error_usage(a, "%s:%u:%u: %s", place.file, place.line, place.column, message);
}

struct error *toml_locate(struct arena *a, struct toml_place place, struct error *err) {
    if (err && err->kind == ERROR_USAGE)
        err->message = toml_error(a, place, "%s", err->message)->message;
    return err;
}

struct error *toml_unknown_key(struct arena *a, const char *table_name, const char *key,
                               const struct toml_value *value, const struct strlist *valid) {
    struct error *err =
        toml_error(a, value->key_place, "unknown key `%s` in `%s`", key, table_name);
    const char *respelled = str_lower(a, str_replace(a, key, "_", "-"));
    const char *nearest = strlist_has(valid, respelled) ? respelled : str_nearest(respelled, valid);
    if (nearest)
        return error_hint(a, err, "did you mean `%s`?", nearest);
    return error_hint(a, err, "the keys are %s", quoted_list(a, valid));
}

static struct error *wrong_type(struct arena *a, const char *key, const struct toml_value *value,
                                const char *wanted) {
    return toml_error(a, value->place, "`%s` must be %s, not %s", key, wanted,
                      toml_type_name(value));
}

static bool is_text(const struct toml_value *value) {
    return value->type == TOML_STRING || value->type == TOML_INTEGER || value->type == TOML_FLOAT;
}

struct error *toml_as_text(struct arena *a, const char *key, const struct toml_value *value,
                           const char **out) {
    if (!value)
        return NULL;
    if (!is_text(value))
        return wrong_type(a, key, value, "a string");
    if (strlen(value->text) != value->text_size)
        return toml_error(a, value->place, "`%s` cannot hold a NUL character", key);
    *out = value->text;
    return NULL;
}

size_t toml_item_count(const struct toml_value *value) {
    return !value ? 0 : value->type == TOML_ARRAY ? value->array.count : 1;
}

const struct toml_value *toml_item(const struct toml_value *value, size_t index) {
    return value->type == TOML_ARRAY ? value->array.items[index] : value;
}

struct error *toml_as_list(struct arena *a, const char *key, const struct toml_value *value,
                           struct strlist *out) {
    for (size_t i = 0; i < toml_item_count(value); i++) {
        const struct toml_value *item = toml_item(value, i);
        if (item == value && !is_text(item))
            return wrong_type(a, key, value, "a list of strings");
        if (!is_text(item))
            return toml_error(a, item->place, "each item of `%s` must be a string, not %s", key,
                              toml_type_name(item));
        const char *text = NULL;
        TRY(toml_as_text(a, key, item, &text));
        strlist_add(a, out, text);
    }
    return NULL;
}

struct error *toml_as_bool(struct arena *a, const char *key, const struct toml_value *value,
                           bool *out) {
    if (!value || (value->text && str_to_bool(value->text, out)))
        return NULL;
    if (value->text)
        return toml_error(a, value->place, "`%s` must be `true` or `false`, not `%s`", key,
                          value->text);
    return wrong_type(a, key, value, "`true` or `false`");
}

struct error *toml_expect_table(struct arena *a, const char *key, const struct toml_value *value) {
    return !value || value->type == TOML_TABLE ? NULL : wrong_type(a, key, value, "a table");
}

struct error *toml_check_keys(struct arena *a, const char *table_name,
                              const struct toml_value *table, const char *const *valid) {
    TRY(toml_expect_table(a, table_name, table));
    for (size_t i = 0; table && i < table->table.count; i++) {
        const struct map_entry *entry = &table->table.items[i];
        if (str_in(entry->key, valid))
            continue;
        struct strlist names = {0};
        strlist_add_array(a, &names, valid);
        return toml_unknown_key(a, table_name, entry->key, entry->value, &names);
    }
    return NULL;
}
