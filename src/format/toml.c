/* The structure of a TOML document: keys, tables and arrays. */
#include "format/toml.h"

#include "base/fs.h"
#include "format/toml_scan.h"

#include <ctype.h>
#include <string.h>

enum { MAX_DEPTH = 128, MAX_FILE_SIZE = 4 << 20 };

/* How a table or array came to be, which decides what may still add to it. */
enum origin {
    ORIGIN_VALUE,    /* after an `=`: complete */
    ORIGIN_IMPLICIT, /* only passed through by a header */
    ORIGIN_HEADER,
    ORIGIN_DOTTED,
};

/* A key's parts are kept as strings, which carry their size and place. */
struct key {
    VEC_FIELDS(struct toml_value);
};

static void skip_spaces(struct toml_scanner *s) {
    s->at += strspn(s->at, " \t");
}

static bool take(struct toml_scanner *s, char c) {
    if (*s->at != c)
        return false;
    s->at++;
    return true;
}

/* Stops at a control character too, which whatever reads on will refuse. */
static void skip_spaces_and_comment(struct toml_scanner *s) {
    skip_spaces(s);
    if (*s->at == '#')
        while (!toml_is_control(*s->at))
            s->at++;
}

static void skip_blank_lines(struct toml_scanner *s) {
    do
        skip_spaces_and_comment(s);
    while (toml_take_newline(s));
}

static struct error *too_deep(struct toml_scanner *s) {
    return toml_error(s->a, toml_here(s), "nested more than %d levels deep", MAX_DEPTH);
}

static struct error *scan_key_part(struct toml_scanner *s, struct toml_value *part) {
    part->place = toml_here(s);
    if (*s->at == '"' || *s->at == '\'')
        return toml_scan_string(s, false, part);
    const char *start = s->at;
    while (isalnum((unsigned char)*s->at) || *s->at == '_' || *s->at == '-')
        s->at++;
    part->text_size = (size_t)(s->at - start);
    part->text = str_slice(s->a, start, part->text_size);
    return part->text_size ? NULL : toml_expected(s, "a key");
}

static struct error *scan_key(struct toml_scanner *s, size_t depth, struct key *key) {
    do {
        if (depth + key->count >= MAX_DEPTH)
            return too_deep(s);
        skip_spaces(s);
        TRY(scan_key_part(s, VEC_ADD(s->a, key)));
        skip_spaces(s);
    } while (take(s, '.'));
    return NULL;
}

static struct toml_value *new_value(struct arena *a, enum toml_type type, enum origin origin,
                                    struct toml_place place) {
    struct toml_value *value = ARENA_NEW(a, struct toml_value);
    value->type = type;
    value->origin = (int)origin;
    value->place = value->key_place = place;
    return value;
}

static struct toml_value *find_child(const struct toml_value *table,
                                     const struct toml_value *name) {
    struct map_entry *entry = map_find(&table->table, name->text, name->text_size);
    return entry ? entry->value : NULL;
}

/* The child of that name; if there is none, a new one of that type and origin. */
static struct toml_value *child_or_new(struct arena *a, struct toml_value *table,
                                       const struct toml_value *name, enum toml_type type,
                                       enum origin origin) {
    struct toml_value *child = find_child(table, name);
    if (!child) {
        child = new_value(a, type, origin, name->place);
        map_insert(a, &table->table, name->text, name->text_size)->value = child;
    }
    return child;
}

static struct error *already_defined(struct arena *a, const struct toml_value *name,
                                     const struct toml_value *first) {
    return toml_error(a, name->place, "`%s` is already defined, as %s on line %u", name->text,
                      toml_type_name(first), first->key_place.line);
}

static struct error *scan_value(struct toml_scanner *s, size_t depth, struct toml_value *out);

static struct error *scan_pair(struct toml_scanner *s, size_t depth, struct toml_value *table) {
    struct key key = {0};
    TRY(scan_key(s, depth, &key));
    if (!take(s, '='))
        return toml_expected(s, "`=` after the key");
    skip_spaces(s);
    const struct toml_value *name = key.items;
    for (; name < key.items + key.count - 1; name++) {
        table = child_or_new(s->a, table, name, TOML_TABLE, ORIGIN_DOTTED);
        if (table->origin != ORIGIN_DOTTED && table->origin != ORIGIN_IMPLICIT)
            return already_defined(s->a, name, table);
        table->origin = ORIGIN_DOTTED;
    }
    const struct toml_value *first = find_child(table, name);
    if (first)
        return already_defined(s->a, name, first);
    return scan_value(s, depth + key.count,
                      child_or_new(s->a, table, name, TOML_TABLE, ORIGIN_VALUE));
}

static struct error *scan_array(struct toml_scanner *s, size_t depth, struct toml_value *out) {
    out->type = TOML_ARRAY;
    for (skip_blank_lines(s); !take(s, ']'); skip_blank_lines(s)) {
        struct toml_value *item = new_value(s->a, TOML_TABLE, ORIGIN_VALUE, toml_here(s));
        *VEC_ADD(s->a, &out->array) = item;
        TRY(scan_value(s, depth + 1, item));
        skip_blank_lines(s);
        if (!take(s, ',') && *s->at != ']')
            return toml_expected(s, "`,` or `]`");
    }
    return NULL;
}

static struct error *scan_inline_table(struct toml_scanner *s, size_t depth,
                                       struct toml_value *out) {
    void (*skip)(struct toml_scanner *) = s->dialect == TOML_1_0 ? skip_spaces : skip_blank_lines;
    out->type = TOML_TABLE;
    bool after_comma = false;
    for (skip(s); *s->at != '}'; skip(s)) {
        TRY(scan_pair(s, depth, out));
        skip(s);
        after_comma = take(s, ',');
        if (!after_comma && *s->at != '}')
            return toml_expected(s, "`,` or `}`");
    }
    if (after_comma && s->dialect == TOML_1_0)
        return toml_expected(s, "a key");
    s->at++;
    return NULL;
}

static struct error *scan_value(struct toml_scanner *s, size_t depth, struct toml_value *out) {
    if (depth > MAX_DEPTH)
        return too_deep(s);
    out->place = toml_here(s);
    if (*s->at == '"' || *s->at == '\'')
        return toml_scan_string(s, true, out);
    if (take(s, '['))
        return scan_array(s, depth, out);
    if (take(s, '{'))
        return scan_inline_table(s, depth, out);
    return toml_scan_bare_value(s, out);
}

static struct error *define_table(struct arena *a, struct toml_value **table,
                                  const struct toml_value *name) {
    struct toml_value *child = child_or_new(a, *table, name, TOML_TABLE, ORIGIN_IMPLICIT);
    if (child->origin != ORIGIN_IMPLICIT)
        return already_defined(a, name, child);
    child->origin = ORIGIN_HEADER;
    child->place = child->key_place = name->place;
    *table = child;
    return NULL;
}

static struct error *append_table(struct arena *a, struct toml_value **table,
                                  const struct toml_value *name) {
    struct toml_value *array = child_or_new(a, *table, name, TOML_ARRAY, ORIGIN_HEADER);
    if (array->type != TOML_ARRAY || array->origin != ORIGIN_HEADER)
        return already_defined(a, name, array);
    *table = new_value(a, TOML_TABLE, ORIGIN_HEADER, name->place);
    *VEC_ADD(a, &array->array) = *table;
    return NULL;
}

/* Moves `table` from the root to the table that the header names. */
static struct error *scan_header(struct toml_scanner *s, struct toml_value **table) {
    bool is_array = take(s, '[');
    struct key key = {0};
    TRY(scan_key(s, 0, &key));
    if (!take(s, ']') || (is_array && !take(s, ']')))
        return toml_expected(s, is_array ? "`]]`" : "`]`");
    const struct toml_value *name = key.items;
    for (; name < key.items + key.count - 1; name++) {
        struct toml_value *child = child_or_new(s->a, *table, name, TOML_TABLE, ORIGIN_IMPLICIT);
        if (child->origin == ORIGIN_VALUE)
            return already_defined(s->a, name, child);
        *table = child->type == TOML_ARRAY ? child->array.items[child->array.count - 1] : child;
    }
    return is_array ? append_table(s->a, table, name) : define_table(s->a, table, name);
}

static struct error *check_encoding(struct toml_scanner *s) {
    if (str_is_utf8(s->at, (size_t)(s->end - s->at)))
        return NULL;
    bool is_utf16 = str_starts(s->at, "\xFF\xFE") || str_starts(s->at, "\xFE\xFF");
    for (const char *newline; (newline = memchr(s->at, '\n', (size_t)(s->end - s->at))) &&
                              str_is_utf8(s->at, (size_t)(newline - s->at));)
        s->at = newline + 1;
    struct error *err = toml_error(s->a, toml_here(s), "%s",
                                   is_utf16 ? "the file is UTF-16, and TOML must be UTF-8"
                                            : "this line is not UTF-8, which TOML must be");
    return error_hint(s->a, err, "save the file with the encoding UTF-8");
}

struct error *toml_parse(struct arena *a, const char *file, const char *text, size_t size,
                         enum toml_dialect dialect, struct toml_value **root) {
    char *copy = arena_alloc(a, size + 1);
    memcpy(copy, text, size);
    const char *start = str_after_bom(copy);
    struct toml_scanner s = {a, start, copy + size, dialect, start, {file, 1, 1}};
    TRY(check_encoding(&s));
    struct toml_value *document = new_value(a, TOML_TABLE, ORIGIN_HEADER, s.place);
    struct toml_value *table = document;
    for (skip_blank_lines(&s); s.at < s.end; skip_blank_lines(&s)) {
        if (take(&s, '[')) {
            table = document;
            TRY(scan_header(&s, &table));
        } else {
            TRY(scan_pair(&s, 0, table));
        }
        skip_spaces_and_comment(&s);
        if (s.at < s.end && !toml_take_newline(&s))
            return toml_expected(&s, "the end of the line");
    }
    *root = document;
    return NULL;
}

struct error *toml_read_file(struct arena *a, const char *path, struct toml_value **root) {
    char *text;
    size_t size;
    if (os_stat(path).size > MAX_FILE_SIZE)
        return error_usage(a, "`%s` is over the limit of %s", path,
                           str_from_size(a, MAX_FILE_SIZE));
    TRY(fs_read(a, path, &text, &size));
    return toml_parse(a, path, text, size, TOML_1_1, root);
}
