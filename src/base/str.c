#include "base/str.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *str_dup(struct arena *a, const char *text) {
    return text ? str_slice(a, text, strlen(text)) : NULL;
}

char *str_slice(struct arena *a, const char *start, size_t length) {
    char *copy = arena_alloc(a, length + 1);
    return length ? memcpy(copy, start, length) : copy;
}

char *str_vprintf(struct arena *a, const char *format, va_list args) {
    char small[256];
    va_list again;
    va_copy(again, args);
    int length = vsnprintf(small, sizeof small, format, again);
    va_end(again);
    if (length < (int)sizeof small)
        return str_slice(a, small, length < 0 ? 0 : (size_t)length);
    char *text = arena_alloc(a, (size_t)length + 1);
    vsnprintf(text, (size_t)length + 1, format, args);
    return text;
}

char *str_printf(struct arena *a, const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = str_vprintf(a, format, args);
    va_end(args);
    return text;
}

char *str_trim(struct arena *a, const char *text) {
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    return str_slice(a, text, length);
}

static char *convert_each(struct arena *a, const char *text, int (*convert)(int)) {
    char *copy = str_slice(a, text, strlen(text));
    for (char *c = copy; *c; c++)
        *c = (char)convert((unsigned char)*c);
    return copy;
}

char *str_lower(struct arena *a, const char *text) {
    return convert_each(a, text, tolower);
}

char *str_upper(struct arena *a, const char *text) {
    return convert_each(a, text, toupper);
}

char *str_replace(struct arena *a, const char *text, const char *from, const char *to) {
    struct strbuf out = {0};
    for (const char *hit; *from && (hit = strstr(text, from)); text = hit + strlen(from)) {
        strbuf_add_bytes(a, &out, text, (size_t)(hit - text));
        strbuf_add(a, &out, to);
    }
    strbuf_add(a, &out, text);
    return out.data;
}

bool str_eq(const char *left, const char *right) {
    return left && right ? strcmp(left, right) == 0 : left == right;
}

bool str_eq_nocase(const char *left, const char *right) {
    if (!left || !right)
        return left == right;
    while (*left && tolower((unsigned char)*left) == tolower((unsigned char)*right)) {
        left++;
        right++;
    }
    return *left == *right;
}

bool str_starts(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool str_ends(const char *text, const char *suffix) {
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *str_after(const char *text, const char *prefix) {
    return str_starts(text, prefix) ? text + strlen(prefix) : NULL;
}

bool str_in(const char *text, const char *const *choices) {
    for (; *choices; choices++)
        if (str_eq(text, *choices))
            return true;
    return false;
}

/* The length of the character at `bytes`, or 0 if it is not well-formed UTF-8. */
static size_t utf8_length(const unsigned char *bytes, size_t size) {
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes[0] < 0x80)
        return 1;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > size)
        return 0;
    uint32_t code = bytes[0] & (0x7fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fu);
    }
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < lowest[length] || code > 0x10ffff || is_surrogate ? 0 : length;
}

bool str_is_utf8(const char *bytes, size_t size) {
    for (size_t at = 0, length; at < size; at += length) {
        length = utf8_length((const unsigned char *)bytes + at, size - at);
        if (!length)
            return false;
    }
    return true;
}

const char *str_after_bom(const char *text) {
    const char *rest = str_after(text, "\xEF\xBB\xBF");
    return rest ? rest : text;
}

char *str_escaped(struct arena *a, const char *text) {
    const unsigned char *bytes = (const unsigned char *)text;
    struct strbuf out = {0};
    strbuf_add(a, &out, "");
    for (size_t at = 0, size = strlen(text); at < size;) {
        size_t length = utf8_length(bytes + at, size - at);
        unsigned char c = bytes[at];
        bool is_control = (c < 0x20 && c != '\n' && c != '\t') || c == 0x7f ||
                          (c == 0xc2 && bytes[at + 1] < 0xa0);
        if (length && !is_control) {
            strbuf_add_bytes(a, &out, text + at, length);
            at += length;
        } else {
            strbuf_addf(a, &out, "\\x%02x", c);
            at++;
        }
    }
    return out.data;
}

char *str_printable(struct arena *a, const char *text) {
    return str_escaped(a, str_without_secrets(a, text));
}

const char *bytes_find(const void *bytes, size_t size, const char *needle) {
    const char *at = bytes;
    size_t length = strlen(needle);
    if (!length)
        return at;
    while (size >= length) {
        const char *hit = memchr(at, needle[0], size - length + 1);
        if (!hit || memcmp(hit, needle, length) == 0)
            return hit;
        size -= (size_t)(hit + 1 - at);
        at = hit + 1;
    }
    return NULL;
}

bool str_to_u64(const char *text, uint64_t *out) {
    uint64_t value = 0;
    if (!*text)
        return false;
    for (; *text; text++) {
        unsigned digit = (unsigned)(*text - '0');
        if (digit > 9 || value > (UINT64_MAX - digit) / 10)
            return false;
        value = value * 10 + digit;
    }
    *out = value;
    return true;
}

bool str_to_size(const char *text, uint64_t *out) {
    static const char units[] = "kmgt";
    char *end;
    double value = strtod(text, &end);
    if (end == text || end != text + strspn(text, "0123456789."))
        return false;
    end += strspn(end, " ");
    const char *unit = *end ? strchr(units, tolower((unsigned char)*end)) : NULL;
    if (unit) {
        value *= (double)(1ull << 10 * (unit - units + 1));
        end += tolower((unsigned char)end[1]) == 'i' ? 2 : 1;
    }
    if ((*end && !str_eq_nocase(end, "b")) || value >= 0x1p63)
        return false;
    *out = (uint64_t)value;
    return true;
}

bool str_to_bool(const char *text, bool *out) {
    static const char *const words[] = {"0", "1", "false", "true", "off", "on", "no", "yes"};
    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        if (str_eq_nocase(text, words[i])) {
            *out = i % 2;
            return true;
        }
    return false;
}

bool str_is_on(const char *text) {
    bool on = false;
    return text && *text && (!str_to_bool(text, &on) || on);
}

char *str_from_size(struct arena *a, uint64_t bytes) {
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    if (bytes < 1024)
        return str_printf(a, "%u B", (unsigned)bytes);
    double value = (double)bytes / 1024;
    size_t unit = 0;
    for (; value >= 1024 && unit + 1 < ARRAY_LEN(units); unit++)
        value /= 1024;
    return str_printf(a, "%.1f %s", value, units[unit]);
}

char *str_from_seconds(struct arena *a, double seconds) {
    if (seconds < 60)
        return str_printf(a, "%.*fs", seconds < 1 ? 2 : 1, seconds);
    unsigned whole = (unsigned)seconds;
    if (whole < 3600)
        return str_printf(a, "%um %02us", whole / 60, whole % 60);
    return str_printf(a, "%uh %02um", whole / 3600, whole / 60 % 60);
}

const char *str_plural(size_t count) {
    return count == 1 ? "" : "s";
}
