#include "format/toml_scan.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool continues_character(char c) {
    return ((unsigned char)c & 0xC0) == 0x80;
}

struct toml_place toml_here(struct toml_scanner *s) {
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

bool toml_is_control(char c) {
    return ((unsigned char)c < 0x20 && c != '\t') || c == 0x7F;
}

bool toml_take_newline(struct toml_scanner *s) {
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

struct error *toml_expected(struct toml_scanner *s, const char *what) {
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

struct error *toml_scan_string(struct toml_scanner *s, bool allow_multiline,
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

static bool take(const char **at, const char *choices) {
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
    int month = year >= 0 && take(at, "-") ? take_field(at, 2, 1, 12) : -1;
    if (month < 1 || !take(at, "-"))
        return false;
    bool leap_day = month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return take_field(at, 2, 1, days[month - 1] + leap_day) >= 0;
}

static bool take_hour_and_minute(const char **at) {
    return take_field(at, 2, 0, 23) >= 0 && take(at, ":") && take_field(at, 2, 0, 59) >= 0;
}

static bool take_time(const char **at, enum toml_dialect dialect) {
    if (!take_hour_and_minute(at))
        return false;
    if (!take(at, ":"))
        return dialect != TOML_1_0;
    if (take_field(at, 2, 0, 60) < 0)
        return false;
    if (!take(at, "."))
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
    if (!take(&at, "Tt ") || !take_time(&at, dialect))
        return false;
    if (!*at)
        return true;
    out->type = TOML_DATETIME;
    return (take(&at, "Zz") || (take(&at, "+-") && take_hour_and_minute(&at))) && !*at;
}

/* Digits, with single underscores between them. */
static bool take_digits(const char **at, const char *digits) {
    if (!take(at, digits))
        return false;
    for (;;) {
        bool underscore = take(at, "_");
        if (!take(at, digits))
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
    take(&at, "+-");
    if (!str_eq(at, "inf") && !str_eq(at, "nan")) {
        if (!take(&at, "0") && !take_digits(&at, decimal))
            return false;
        if (!*at)
            return convert_integer(a, text, 10, out);
        if (take(&at, ".") && !take_digits(&at, decimal))
            return false;
        if (take(&at, "eE")) {
            take(&at, "+-");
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

struct error *toml_scan_bare_value(struct toml_scanner *s, struct toml_value *out) {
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
