#include "base/fs.h"
#include "base/path.h"
#include "base/run.h"
#include "project/file_rules.h"
#include "project/settings_table.h"

#include <ctype.h>
#include <string.h>

/* Lists that are written as one string. */

/* Gives trimmed pieces. Nothing is split within `[a, b]` or `{a, b}`. */
static struct strlist split(struct arena *a, const char *text, const char *separators) {
    struct strlist pieces = {0};
    while (*text) {
        size_t size = 0;
        for (int depth = 0; text[size] && (depth > 0 || !strchr(separators, text[size])); size++)
            depth += (strchr("[{", text[size]) != NULL) - (strchr("]}", text[size]) != NULL);
        const char *piece = str_trim(a, str_slice(a, text, size));
        if (*piece)
            strlist_add(a, &pieces, piece);
        text += size + (text[size] != '\0');
    }
    return pieces;
}

static struct error *hint_items(struct arena *a, struct error *err, const struct strlist *items) {
    struct strlist quoted = {0};
    for (size_t i = 0; i < items->count; i++)
        strlist_add(a, &quoted, toml_quote(a, items->items[i]));
    return error_hint(a, err, "several values make a list: `[%s]`", strlist_join(a, &quoted, ", "));
}

struct error *list_hint(struct arena *a, struct error *err, const char *text) {
    struct strlist words = split(a, text, LIST_SEPARATORS);
    return words.count > 1 ? hint_items(a, err, &words) : err;
}

static struct error *several(struct arena *a, const char *key, const struct toml_value *value,
                             const struct strlist *items) {
    return hint_items(a, toml_error(a, value->place, "`%s` has several values in one string", key),
                      items);
}

struct error *list_read_words(struct arena *a, const char *key, const struct toml_value *value,
                              const char *separators, struct strlist *out) {
    TRY(toml_as_list(a, key, value, out));
    if (!value || value->type != TOML_STRING)
        return NULL;
    struct strlist words = split(a, value->text, separators);
    if (words.count > 1)
        return several(a, key, value, &words);
    /* The line's end in a multi-line string is no part of the item. */
    if (words.count && strchr(value->text, '\n'))
        out->items[out->count - 1] = words.items[0];
    return NULL;
}

/* `notes.txt`, `docs/` or a pattern for all of a folder, but not `my` or `v1.2`. */
static bool looks_complete(const char *word) {
    const char *dot = strrchr(path_base(word), '.');
    return (dot && (isalpha((unsigned char)dot[1]) || path_is_pattern(dot))) ||
           str_ends(word, "/") || str_ends(word, "/*") || str_ends(word, "/**");
}

static bool words_are_paths(struct arena *a, const char *dir, const struct strlist *words) {
    bool all = true;
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        /* No name goes on with a space after `*.key` or `docs/`. */
        if (i + 1 < words->count && looks_complete(word) &&
            (path_is_pattern(word) || str_ends(word, "/")))
            return true;
        all = all && (looks_complete(word) || fs_exists(path_join(a, dir, word)));
    }
    return all;
}

static bool names_a_file(struct arena *a, const char *dir, const char *pattern) {
    pattern = path_normalize(a, pattern);
    return fs_exists(path_join(a, dir, pattern)) ||
           files_glob(a, dir, path_join(a, "**", pattern + (*pattern == '/'))).count;
}

struct error *list_read_paths(struct arena *a, const char *key, const struct toml_value *value,
                              struct strlist *out) {
    TRY(list_read_words(a, key, value, "\n", out));
    if (!value || value->type != TOML_STRING)
        return NULL;
    const char *text = out->items[out->count - 1], *dir = path_dir(a, value->place.file);
    struct strlist items = split(a, text, ",;"), words = split(a, text, ",; \t");
    bool has_commas = items.count > 1 && strstr(text, ", ");
    if (words.count < 2 || !(has_commas || words_are_paths(a, dir, &words)) ||
        names_a_file(a, dir, text))
        return NULL;
    return several(a, key, value, items.count > 1 ? &items : &words);
}

static bool has_comma_before_space(const char *text) {
    for (; *text; text++)
        if (*text == ',' && isspace((unsigned char)text[1]))
            return true;
    return false;
}

/* For the `macros` that a string gave when it was split as by a shell. */
static struct error *list_check_macros(struct arena *a, const char *key,
                                       const struct toml_value *value,
                                       const struct strlist *macros) {
    struct strlist meant = {0};
    bool has_commas = false;
    for (size_t i = 0; i < macros->count; i++) {
        const char *macro = macros->items[i];
        bool ends_in_comma = str_ends(macro, ",") && !str_ends(macro, "=,");
        has_commas = has_commas || (ends_in_comma && i + 1 < macros->count);
        if (!str_eq(macro, ","))
            strlist_add(a, &meant, str_slice(a, macro, strlen(macro) - ends_in_comma));
    }
    /* A comma with no space after it was quoted, and is part of the macro. */
    return has_commas && has_comma_before_space(value->text) ? several(a, key, value, &meant)
                                                             : NULL;
}

/* Reads a TOML table into a struct, as its rows in settings_table.c say. */

/* One key being read. */
struct field {
    const struct settings_reader *reader;
    const struct setting *row;
    void *target;
};

/* Expands and checks one text. NULL: it names something absent, and is to be left out. */
static struct error *finish_text(const struct field *field, struct toml_place place,
                                 const char **text) {
    struct arena *a = field->reader->a;
    struct error *err = placeholders_expand(a, field->reader->scope, *text, text);
    bool awaits_facts = !err && !field->reader->scope->facts && strchr(*text, '{');
    if (!err && *text && !awaits_facts && field->row->check)
        err = field->row->check(a, text);
    return toml_locate(a, place, err);
}

static struct error *read_text(const struct field *field, const struct toml_value *value) {
    const char *text = NULL, **target = field->target;
    if (value->type == TOML_BOOLEAN && field->row->kind == SETTING_TEXT_OR_OFF) {
        *target = NULL;
        text = value->text;
        return value->boolean ? finish_text(field, value->place, &text) : NULL;
    }
    TRY(toml_as_text(field->reader->a, field->row->key, value, &text));
    TRY(finish_text(field, value->place, &text));
    if (text)
        *target = text;
    return NULL;
}

static struct error *read_template(const struct field *field, const struct toml_value *value) {
    struct arena *a = field->reader->a;
    const char **target = field->target, *unused;
    struct scope without_facts = *field->reader->scope;
    without_facts.facts = NULL;
    TRY(toml_as_text(a, field->row->key, value, target));
    return toml_locate(a, value->place, placeholders_expand(a, &without_facts, *target, &unused));
}

/* "torch, cuda>=12,<13 cmake:Boost[json,url]" has three: a new one starts with a letter. */
static void split_names(struct arena *a, const char *text, struct strlist *names) {
    static const char separators[] = ",; \t";
    bool in_brackets = false;
    const char *start = text + strspn(text, separators);
    for (const char *at = start; *start; at++) {
        in_brackets = *at == '[' || (in_brackets && *at != ']');
        const char *next = at + strspn(at, separators);
        if (!*next || (next > at && !in_brackets && isalpha((unsigned char)*next))) {
            strlist_add(a, names, str_slice(a, start, (size_t)(at - start)));
            start = at = next;
        }
    }
}

static struct error *split_items(const struct field *field, const struct toml_value *value,
                                 struct strlist *items) {
    struct arena *a = field->reader->a;
    const char *key = field->row->key;
    enum setting_kind kind = field->row->kind;
    if (value->type == TOML_STRING && kind == SETTING_NAMES) {
        split_names(a, value->text, items);
        return NULL;
    }
    if (kind == SETTING_PATHS)
        return list_read_paths(a, key, value, items);
    if (value->type != TOML_STRING || (kind != SETTING_FLAGS && kind != SETTING_MACROS))
        return toml_as_list(a, key, value, items);
    if (!shell_split(a, value->text, items))
        return toml_error(a, value->place, "`%s` has an unclosed quote", key);
    return kind == SETTING_MACROS ? list_check_macros(a, key, value, items) : NULL;
}

static struct error *read_list(const struct field *field, const struct toml_value *value) {
    struct strlist items = {0};
    TRY(split_items(field, value, &items));
    for (size_t i = 0; i < items.count; i++) {
        const char *text = items.items[i];
        TRY(finish_text(field, toml_item(value, i)->place, &text));
        if (text && *text)
            strlist_add(field->reader->a, field->target, text);
    }
    return NULL;
}

/* A value that is written as a list is appended, and one written as a string replaces the old one.
 */
static struct error *read_joined(const struct field *field, const struct toml_value *value) {
    const char **target = field->target;
    struct strlist items = {0};
    if (*target && value->type == TOML_ARRAY)
        strlist_add(field->reader->a, &items, *target);
    TRY(read_list(&(struct field){field->reader, field->row, &items}, value));
    *target = items.count ? strlist_join(field->reader->a, &items, ";") : NULL;
    return NULL;
}

static struct error *read_macro_table(const struct field *field, const struct toml_value *table) {
    struct arena *a = field->reader->a;
    for (size_t i = 0; i < table->table.count; i++) {
        const char *text = table->table.items[i].key, *content = NULL;
        const struct toml_value *value = table->table.items[i].value;
        if (value->type != TOML_BOOLEAN) {
            TRY(toml_as_text(a, text, value, &content));
            text = str_printf(a, "%s=%s", text, content);
        }
        TRY(finish_text(field, value->place, &text));
        if (text && (content || value->boolean))
            strlist_add(a, field->target, text);
    }
    return NULL;
}

static void set_variable(struct arena *a, struct strlist *variables, const char *name,
                         const char *value) {
    const char *prefix = str_printf(a, "%s=", name), *text = str_printf(a, "%s%s", prefix, value);
    for (size_t i = 0; i < variables->count; i++) {
        if (str_starts(variables->items[i], prefix)) {
            variables->items[i] = text;
            return;
        }
    }
    strlist_add(a, variables, text);
}

static struct error *read_variables(const struct field *field, const struct toml_value *table) {
    struct arena *a = field->reader->a;
    TRY(error_hint(a, toml_expect_table(a, field->row->key, table),
                   "write a line such as `define.NAME = \"value\"` for each"));
    for (size_t i = 0; i < table->table.count; i++) {
        const char *name = table->table.items[i].key;
        const struct toml_value *value = table->table.items[i].value;
        if (!*name || strpbrk(name, "= \t\r\n"))
            return toml_error(a, value->key_place, "`%s` cannot name a CMake variable", name);
        struct strlist items = {0};
        if (value->type == TOML_BOOLEAN)
            strlist_add(a, &items, value->boolean ? "ON" : "OFF");
        else
            TRY(toml_as_list(a, name, value, &items));
        const char *text = strlist_join(a, &items, ";");
        TRY(finish_text(field, value->place, &text));
        if (text)
            set_variable(a, field->target, name, text);
    }
    return NULL;
}

static struct error *read_include(const struct field *field, const struct toml_value *item,
                                  bool is_alone) {
    static const char *const keys[] = {"from", "to", NULL};
    struct arena *a = field->reader->a;
    struct include_rule rule = {.place = item->place};
    if (item->type == TOML_TABLE) {
        TRY(toml_check_keys(a, field->row->key, item, keys));
        TRY(toml_as_text(a, "from", toml_get(item, "from"), &rule.from));
        TRY(toml_as_text(a, "to", toml_get(item, "to"), &rule.to));
        if (!rule.from || !rule.to)
            return toml_error(a, item->place, "a table in `include` needs `from` and `to`");
        TRY(toml_locate(a, item->place, setting_check_wheel_folder(a, &rule.to)));
    } else if (is_alone && item->type == TOML_STRING) {
        struct strlist one = {0};
        TRY(list_read_paths(a, field->row->key, item, &one));
        rule.from = one.items[0];
    } else {
        TRY(toml_as_text(a, field->row->key, item, &rule.from));
    }
    TRY(finish_text(field, item->place, &rule.from));
    if (rule.from)
        *VEC_ADD(a, (struct include_rules *)field->target) = rule;
    return NULL;
}

static struct error *read_includes(const struct field *field, const struct toml_value *value) {
    if (field->reader->replace_lists)
        *(struct include_rules *)field->target = (struct include_rules){0};
    for (size_t i = 0; i < toml_item_count(value); i++)
        TRY(read_include(field, toml_item(value, i), value->type != TOML_ARRAY));
    return NULL;
}

static struct error *read_files(const struct field *field, const struct toml_value *table) {
    static const char example[] =
        "write `files.\"csrc/fast.cu\".nvcc-flags = [\"--use_fast_math\"]`";
    struct arena *a = field->reader->a;
    TRY(error_hint(a, toml_expect_table(a, field->row->key, table), example));
    for (size_t i = 0; i < table->table.count; i++) {
        const struct toml_value *keys = table->table.items[i].value;
        struct file_flags entry = {table->table.items[i].key, keys->key_place};
        struct settings_reader reader = {a, field->reader->scope, file_settings,
                                         str_printf(a, "files.%s", toml_quote(a, entry.pattern))};
        TRY(error_hint(a, toml_expect_table(a, reader.table_name, keys), example));
        TRY(settings_read(&reader, keys, &entry));
        TRY(finish_text(field, entry.place, &entry.pattern));
        if (entry.pattern)
            *VEC_ADD(a, (struct file_flags_list *)field->target) = entry;
    }
    return NULL;
}

static struct error *read_field(const struct field *field, const struct toml_value *value) {
    struct arena *a = field->reader->a;
    switch (field->row->kind) {
    case SETTING_TEXT:
    case SETTING_TEXT_OR_OFF:
        return read_text(field, value);
    case SETTING_TEMPLATE:
        return read_template(field, value);
    case SETTING_JOINED:
        return read_joined(field, value);
    case SETTING_BOOL:
        return toml_as_bool(a, field->row->key, value, field->target);
    case SETTING_MACROS:
        return value->type == TOML_TABLE ? read_macro_table(field, value) : read_list(field, value);
    case SETTING_PATHS:
    case SETTING_NAMES:
    case SETTING_FLAGS:
        if (field->reader->replace_lists)
            *(struct strlist *)field->target = (struct strlist){0};
        return read_list(field, value);
    case SETTING_VARIABLES:
        return read_variables(field, value);
    case SETTING_INCLUDES:
        return read_includes(field, value);
    case SETTING_FILES:
        return read_files(field, value);
    case SETTING_STRUCTURE:
    case SETTING_WHEN:
        break;
    }
    return NULL;
}

static struct error *unknown_key(const struct settings_reader *reader, const char *key,
                                 const struct toml_value *value) {
    static const struct {
        const struct setting *rows;
        const char *name;
    } homes[] = {
        {top_settings, "[tool.warpwheel]"},
        {extension_settings, "[[tool.warpwheel.extension]]"},
        {generate_settings, "[[tool.warpwheel.generate]]"},
        {cmake_settings, "[[tool.warpwheel.cmake]]"},
        {repair_settings_rows, "[tool.warpwheel.repair]"},
    };
    struct strlist valid = setting_keys(reader->a, reader->rows);
    if (reader->other_keys)
        strlist_add_array(reader->a, &valid, reader->other_keys);
    struct error *err = toml_unknown_key(reader->a, reader->table_name, key, value, &valid);
    for (size_t i = 0; i < ARRAY_LEN(homes); i++)
        if (setting_find(homes[i].rows, key))
            return error_hint(reader->a, err, "`%s` is a key of `%s`", key, homes[i].name);
    return err;
}

static struct error *refuse_conditional(struct arena *a, const char *key,
                                        const struct toml_value *value) {
    struct error *err = toml_error(a, value->key_place, "`%s` cannot be set under `when`", key);
    if (str_in(key, ARGV("repair", "matrix", "defaults")))
        return error_hint(a, err, "it has a `when` of its own: write `%s.when.CONDITION.KEY`", key);
    if (str_in(key, ARGV("manylinux", "launcher", "build-constraints")))
        return error_hint(
            a, err, "for some cells, write `matrix.when.CONDITION.config-settings.warpwheel.%s`",
            key);
    if (str_in(key, ARGV("python", "cuda", "rocm", "torch", "platforms")))
        return error_hint(a, err,
                          "list all its values in the matrix, and drop cells with `exclude`");
    return err;
}

static struct error *read_table(const struct settings_reader *reader,
                                const struct toml_value *table, bool conditional, void *target);

static struct error *read_when(const struct settings_reader *reader, const struct toml_value *when,
                               void *target) {
    struct arena *a = reader->a;
    TRY(toml_expect_table(a, "when", when));
    for (size_t i = 0; i < when->table.count; i++) {
        const char *condition = when->table.items[i].key;
        const struct toml_value *table = when->table.items[i].value;
        bool holds;
        TRY(toml_locate(a, table->key_place, condition_holds(a, reader->scope, condition, &holds)));
        TRY(toml_expect_table(a, str_printf(a, "when.%s", toml_quote(a, condition)), table));
        if (holds || reader->when == WHEN_ALL)
            TRY(read_table(reader, table, true, target));
    }
    return NULL;
}

static struct error *read_table(const struct settings_reader *reader,
                                const struct toml_value *table, bool conditional, void *target) {
    for (size_t i = 0; i < table->table.count; i++) {
        const char *key = table->table.items[i].key;
        const struct toml_value *value = table->table.items[i].value;
        if (!conditional && reader->other_keys && str_in(key, reader->other_keys))
            continue;
        const struct setting *row = setting_find(reader->rows, key);
        if (!row)
            return unknown_key(reader, key, value);
        if (conditional && row->unconditional)
            return refuse_conditional(reader->a, key, value);
        TRY(read_field(&(struct field){reader, row, (char *)target + row->offset}, value));
    }
    const struct toml_value *when = toml_get(table, "when");
    return when && reader->when != WHEN_NONE ? read_when(reader, when, target) : NULL;
}

struct error *settings_read(const struct settings_reader *reader, const struct toml_value *table,
                            void *target) {
    TRY(toml_expect_table(reader->a, reader->table_name, table));
    return table ? read_table(reader, table, false, target) : NULL;
}

struct error *settings_read_plain(struct arena *a, const struct settings *settings,
                                  const struct setting *rows, const char *table_name,
                                  const struct toml_value *table, void *target) {
    struct scope scope = {NULL, &settings->options, settings->project_dir};
    return settings_read(&(struct settings_reader){a, &scope, rows, table_name, NULL, WHEN_NONE},
                         table, target);
}

struct error *settings_check_keys(struct arena *a, const char *table_name,
                                  const struct toml_value *table, const struct setting *rows) {
    return toml_check_keys(a, table_name, table, setting_keys(a, rows).items);
}
