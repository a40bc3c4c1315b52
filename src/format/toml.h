/* A TOML reader that remembers where each key and value stood. */
#ifndef WARPWHEEL_FORMAT_TOML_H
#define WARPWHEEL_FORMAT_TOML_H

#include "base/error.h"
#include "base/map.h"
#include "base/str.h"

enum toml_type {
    TOML_STRING,
    TOML_INTEGER,
    TOML_FLOAT,
    TOML_BOOLEAN,
    TOML_DATETIME,
    TOML_LOCAL_DATETIME,
    TOML_LOCAL_DATE,
    TOML_LOCAL_TIME,
    TOML_ARRAY,
    TOML_TABLE,
};

enum toml_dialect { TOML_1_1, TOML_1_0 };

/* Lines and columns count from 1, columns in characters. Line 0 is for a value from no file. */
struct toml_place {
    const char *file;
    unsigned line, column;
};

struct toml_value {
    enum toml_type type;
    struct toml_place place, key_place;
    /* A string's content, which may hold NULs; any other scalar as it was written ("3.10"). */
    const char *text;
    size_t text_size;
    int64_t integer;
    double real;
    bool boolean;
    VEC(struct toml_value *) array;
    struct map table; /* of `struct toml_value *`, in the file's order */
    int origin;       /* the reader's own note of what may still extend this value */
};

/* `file` only names the text in messages. All errors are usage errors. */
struct error *toml_parse(struct arena *a, const char *file, const char *text, size_t size,
                         enum toml_dialect dialect, struct toml_value **root);
/* Reads TOML 1.1, which includes 1.0. */
struct error *toml_read_file(struct arena *a, const char *path, struct toml_value **root);

/* NULL if `table` is NULL, is no table or lacks the key. */
struct toml_value *toml_get(const struct toml_value *table, const char *key);
/* The same along bare keys: "tool.warpwheel". */
struct toml_value *toml_find(const struct toml_value *table, const char *dotted_keys);
/* A value seen as a list: NULL has no item, and what is no array is its own only one. */
size_t toml_item_count(const struct toml_value *value);
const struct toml_value *toml_item(const struct toml_value *value, size_t index);
/* "a string", "a list" and so on. */
const char *toml_type_name(const struct toml_value *value);
/* `text` as a TOML string. */
char *toml_quote(struct arena *a, const char *text);

/* A usage error that starts with `file:line:column: `. */
struct error *toml_error(struct arena *a, struct toml_place place, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Puts the place in front of a usage error. Any other error, or NULL, passes through. */
struct error *toml_locate(struct arena *a, struct toml_place place, struct error *err);
/* For a key that `table_name` does not have; suggests the nearest of `valid`. */
struct error *toml_unknown_key(struct arena *a, const char *table_name, const char *key,
                               const struct toml_value *value, const struct strlist *valid);

/* Typed access; `key` is for messages. A NULL value leaves `out` as it is. A number counts as the
 * text that it was written with, and a lone string as a list of one, which is appended. */
struct error *toml_as_text(struct arena *a, const char *key, const struct toml_value *value,
                           const char **out);
struct error *toml_as_list(struct arena *a, const char *key, const struct toml_value *value,
                           struct strlist *out);
struct error *toml_as_bool(struct arena *a, const char *key, const struct toml_value *value,
                           bool *out);
struct error *toml_expect_table(struct arena *a, const char *key, const struct toml_value *value);
/* Fails on the first key of `table` that is not in `valid`, which ends with NULL. */
struct error *toml_check_keys(struct arena *a, const char *table_name,
                              const struct toml_value *table, const char *const *valid);

#endif
