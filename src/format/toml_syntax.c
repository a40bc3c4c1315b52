/* Reading TOML's text, and writing a string in it. */
#include "format/toml.h"

#include "base/fs.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct toml_scanner {
    struct arena *a;
    const char *at, *end; /* a NUL stands at `end` */
    enum toml_dialect dialect;
    /* The last place that was worked out, so that finding the next one is not quadratic. */
    const char *placed;
    struct toml_place place;
};

static bool toml_is_control(char c) {
    return ((unsigned char)c < 0x20 && c != '\t') || c == 0x7F;
}

char *toml_quote(struct arena *a, const char *text) {
    struct strbuf quoted = {0};
    strbuf_add_char(a, &quoted, '"');
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            strbuf_addf(a, &quoted, "\\%c", *text);
        else if (toml_is_control(*text))
            strbuf_addf(a, &quoted, "\\u%04X", (unsigned)*text);
        else
            strbuf_add_char(a, &quoted, *text);
    }
    strbuf_add_char(a, &quoted, '"');
    return quoted.data;
}

/* Scalars: strings, numbers, dates and booleans. */

static bool continues_character(char c) {
    return ((unsigned char)c & 0xC0) == 0x80;
}

static struct toml_place toml_here(struct toml_scanner *s) {
    for (; s->placed < s->at; s->placed++) {
        if (*s->placed == '\n') {
            s->place.line++;
            s->place.column = 1;
        } else if (!continues_character(*s->placed)) {
            s->place.column++;
        }
    }
    return s->place;
}

static bool toml_take_newline(struct toml_scanner *s) {
    size_t size = *s->at == '\n' ? 1 : str_starts(s->at, "\r\n") ? 2 : 0;
    s->at += size;
    return size > 0;
}

static const char *describe_cursor(struct toml_scanner *s) {
    static const struct {
        const char *bytes, *description;
    } hard_to_see[] = {
        {"\n", "the end of the line"},
        {"\r\n", "the end of the line"},
        {"\r", "a carriage return with no line feed after it"},
        {"\xC2\xA0", "a no-break space (U+00A0) in place of a plain one"},
        {"\xE2\x80\x8B", "a zero-width space (U+200B)"},
        {"\xE3\x80\x80", "a full-width space (U+3000) in place of a plain one"},
        {"\xEF\xBB\xBF", "a byte order mark (U+FEFF)"},
        {"\xE2\x80\x9C", "a typographic quote in place of a straight `\"`"},
        {"\xE2\x80\x9D", "a typographic quote in place of a straight `\"`"},
        {"\xE2\x80\x98", "a typographic quote in place of a straight `'`"},
        {"\xE2\x80\x99", "a typographic quote in place of a straight `'`"},
    };
    if (s->at == s->end)
        return "the end of the file";
    for (size_t i = 0; i < ARRAY_LEN(hard_to_see); i++)
        if (str_starts(s->at, hard_to_see[i].bytes))
            return hard_to_see[i].description;
    if (toml_is_control(*s->at))
        return str_printf(s->a, "the control character U+%04X", (unsigned)*s->at);
    int size = 1;
    while (continues_character(s->at[size]))
        size++;
    return str_printf(s->a, "`%.*s`", size, s->at);
}

/* "expected WHAT, found ..." at the cursor. */
static struct error *toml_expected(struct toml_scanner *s, const char *what) {
    return toml_error(s->a, toml_here(s), "expected %s, found %s", what, describe_cursor(s));
}

static void add_utf8(struct arena *a, struct strbuf *text, uint32_t code) {
    static const unsigned char lead[] = {0x00, 0xC0, 0xE0, 0xF0};
    unsigned rest = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    strbuf_add_char(a, text, (char)(lead[rest] | code >> (6 * rest)));
    while (rest-- > 0)
        strbuf_add_char(a, text, (char)(0x80 | (code >> (6 * rest) & 0x3F)));
}

static struct error *bad_escape(struct toml_scanner *s, const char *what) {
    return error_hint(s->a, toml_expected(s, what),
                      "for a backslash write `\\\\`, or put the text in single quotes; "
                      "paths take `/` on every system");
}

static struct error *scan_code_point(struct toml_scanner *s, size_t digits, struct strbuf *text) {
    struct toml_place place = toml_here(s);
    const char *start = ++s->at;
    for (size_t i = 0; i < digits; i++, s->at++)
        if (!isxdigit((unsigned char)*s->at))
            return bad_escape(s, "a hexadecimal digit");
    unsigned long code = strtoul(str_slice(s->a, start, digits), NULL, 16);
    if (code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF))
        return toml_error(s->a, place, "U+%04lX is not a character", code);
    add_utf8(s->a, text, (uint32_t)code);
    return NULL;
}

/* A backslash that ends a line swallows all white space that follows it. */
static bool skip_continuation(struct toml_scanner *s) {
    const char *after = s->at + strspn(s->at, " \t");
    if (*after != '\n' && !str_starts(after, "\r\n"))
        return false;
    do
        s->at += strspn(s->at, " \t");
    while (toml_take_newline(s));
    return true;
}

static struct error *scan_escape(struct toml_scanner *s, bool multiline, struct strbuf *text) {
    static const char letters[] = "btnfr\"\\e", meanings[] = "\b\t\n\f\r\"\\\x1B";
    char letter = *++s->at;
    if (multiline && skip_continuation(s))
        return NULL;
    if ((letter == 'e' || letter == 'x') && s->dialect == TOML_1_0)
        return bad_escape(s, "an escape of TOML 1.0");
    if (letter == 'x' || letter == 'u' || letter == 'U')
        return scan_code_point(s, letter == 'x' ? 2 : letter == 'u' ? 4 : 8, text);
    const char *known = letter ? strchr(letters, letter) : NULL;
    if (!known)
        return bad_escape(s, "an escape such as `\\n` after the backslash");
    strbuf_add_char(s->a, text, meanings[known - letters]);
    s->at++;
    return NULL;
}

/* Up to two quotes may stand just before the three that close a multi-line string. */
static bool scan_quotes(struct toml_scanner *s, char quote, struct strbuf *text) {
    size_t run = 0;
    while (run < 5 && s->at[run] == quote)
        run++;
    strbuf_add_bytes(s->a, text, s->at, run >= 3 ? run - 3 : run);
    s->at += run;
    return run >= 3;
}

/* The cursor is on the opening quote. */
static struct error *toml_scan_string(struct toml_scanner *s, bool allow_multiline,
                                      struct toml_value *out) {
    struct toml_place start = toml_here(s);
    char quote = *s->at++;
    bool multiline = allow_multiline && s->at[0] == quote && s->at[1] == quote;
    if (multiline) {
        s->at += 2;
        toml_take_newline(s);
    }
    struct strbuf text = {0};
    for (bool closed = false; !closed;) {
        if (*s->at == quote && multiline) {
            closed = scan_quotes(s, quote, &text);
        } else if (*s->at == quote) {
            s->at++;
            closed = true;
        } else if (*s->at == '\\' && quote == '"') {
            TRY(scan_escape(s, multiline, &text));
        } else if (multiline && toml_take_newline(s)) {
            strbuf_add_char(s->a, &text, '\n');
        } else if (multiline && s->at == s->end) {
            return toml_error(s->a, start, "this string is never closed");
        } else if (toml_is_control(*s->at)) {
            return toml_expected(s, quote == '"' ? "the closing `\"`" : "the closing `'`");
        } else {
            strbuf_add_char(s->a, &text, *s->at++);
        }
    }
    out->type = TOML_STRING;
    out->text = strbuf_text(&text);
    out->text_size = text.size;
    return NULL;
}

static bool take_one_of(const char **at, const char *choices) {
    if (!**at || !strchr(choices, **at))
        return false;
    ++*at;
    return true;
}

/* Exactly `digits` digits, whose value lies in the range; else -1. */
static int take_field(const char **at, int digits, int low, int high) {
    int value = 0;
    for (; digits > 0; digits--, ++*at) {
        if (!isdigit((unsigned char)**at))
            return -1;
        value = value * 10 + (**at - '0');
    }
    return value >= low && value <= high ? value : -1;
}

static bool take_date(const char **at) {
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    int year = take_field(at, 4, 0, 9999);
    int month = year >= 0 && take_one_of(at, "-") ? take_field(at, 2, 1, 12) : -1;
    if (month < 1 || !take_one_of(at, "-"))
        return false;
    bool leap_day = month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return take_field(at, 2, 1, days[month - 1] + leap_day) >= 0;
}

static bool take_hour_and_minute(const char **at) {
    return take_field(at, 2, 0, 23) >= 0 && take_one_of(at, ":") && take_field(at, 2, 0, 59) >= 0;
}

static bool take_time(const char **at, enum toml_dialect dialect) {
    if (!take_hour_and_minute(at))
        return false;
    if (!take_one_of(at, ":"))
        return dialect != TOML_1_0;
    if (take_field(at, 2, 0, 60) < 0)
        return false;
    if (!take_one_of(at, "."))
        return true;
    size_t digits = strspn(*at, "0123456789");
    *at += digits;
    return digits > 0;
}

static bool parse_moment(const char *text, enum toml_dialect dialect, struct toml_value *out) {
    const char *at = text;
    out->type = TOML_LOCAL_TIME;
    if (take_time(&at, dialect))
        return !*at;
    at = text;
    out->type = TOML_LOCAL_DATE;
    if (!take_date(&at))
        return false;
    if (!*at)
        return true;
    out->type = TOML_LOCAL_DATETIME;
    if (!take_one_of(&at, "Tt ") || !take_time(&at, dialect))
        return false;
    if (!*at)
        return true;
    out->type = TOML_DATETIME;
    return (take_one_of(&at, "Zz") || (take_one_of(&at, "+-") && take_hour_and_minute(&at))) &&
           !*at;
}

/* Digits, with single underscores between them. */
static bool take_digits(const char **at, const char *digits) {
    if (!take_one_of(at, digits))
        return false;
    for (;;) {
        bool underscore = take_one_of(at, "_");
        if (!take_one_of(at, digits))
            return !underscore;
    }
}

static bool convert_integer(struct arena *a, const char *digits, int base, struct toml_value *out) {
    const char *plain = str_replace(a, digits, "_", "");
    errno = 0;
    out->type = TOML_INTEGER;
    out->integer = strtoll(plain, NULL, base);
    return errno == 0;
}

static bool parse_number(struct arena *a, const char *text, struct toml_value *out) {
    static const char decimal[] = "0123456789";
    static const struct {
        const char *prefix, *digits;
        int base;
    } bases[] = {{"0x", "0123456789abcdefABCDEF", 16}, {"0o", "01234567", 8}, {"0b", "01", 2}};
    for (size_t i = 0; i < ARRAY_LEN(bases); i++) {
        const char *digits = str_after(text, bases[i].prefix), *end = digits;
        if (digits)
            return take_digits(&end, bases[i].digits) && !*end &&
                   convert_integer(a, digits, bases[i].base, out);
    }
    const char *at = text;
    take_one_of(&at, "+-");
    if (!str_eq(at, "inf") && !str_eq(at, "nan")) {
        if (!take_one_of(&at, "0") && !take_digits(&at, decimal))
            return false;
        if (!*at)
            return convert_integer(a, text, 10, out);
        if (take_one_of(&at, ".") && !take_digits(&at, decimal))
            return false;
        if (take_one_of(&at, "eE")) {
            take_one_of(&at, "+-");
            if (!take_digits(&at, decimal))
                return false;
        }
        if (*at)
            return false;
    }
    out->type = TOML_FLOAT;
    out->real = strtod(str_replace(a, text, "_", ""), NULL);
    return true;
}

static void skip_word(struct toml_scanner *s) {
    while (isalnum((unsigned char)*s->at) || (*s->at && strchr("_+-.:", *s->at)))
        s->at++;
}

/* A boolean, a number, a date or a time. */
static struct error *toml_scan_bare_value(struct toml_scanner *s, struct toml_value *out) {
    const char *start = s->at, *date_end = start;
    skip_word(s);
    if (s->at == start)
        return toml_expected(s, "a value");
    if (take_date(&date_end) && date_end == s->at && *s->at == ' ' &&
        isdigit((unsigned char)s->at[1])) {
        s->at++;
        skip_word(s);
    }
    out->text_size = (size_t)(s->at - start);
    out->text = str_slice(s->a, start, out->text_size);
    out->type = TOML_BOOLEAN;
    out->boolean = str_eq(out->text, "true");
    if (out->boolean || str_eq(out->text, "false") || parse_number(s->a, out->text, out) ||
        parse_moment(out->text, s->dialect, out))
        return NULL;
    struct error *err = toml_error(s->a, out->place, "`%s` is not a valid TOML value", out->text);
    bool meaning;
    if (isalpha((unsigned char)*start) && str_to_bool(out->text, &meaning))
        return error_hint(s->a, err, "write `%s`", meaning ? "true" : "false");
    return error_hint(s->a, err, "text needs quotes around it");
}

/* The structure of a TOML document: keys, tables and arrays. */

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
