#include "project/lists.h"

#include "base/fs.h"
#include "base/path.h"
#include "project/file_rules.h"

#include <ctype.h>
#include <string.h>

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

struct error *list_check_macros(struct arena *a, const char *key, const struct toml_value *value,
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
    /* Without the space, the comma was quoted. */
    return has_commas && has_comma_before_space(value->text) ? several(a, key, value, &meant)
                                                             : NULL;
}
