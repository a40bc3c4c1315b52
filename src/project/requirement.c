#include "project/requirement.h"

#include <ctype.h>
#include <string.h>

static bool is_name_separator(char c) {
    return c == '-' || c == '_' || c == '.';
}

static size_t name_span(const char *text) {
    size_t size = 0;
    while (isalnum((unsigned char)text[size]) || is_name_separator(text[size]))
        size++;
    return size;
}

bool name_is_valid(const char *name) {
    size_t size = name_span(name);
    return size && !name[size] && !is_name_separator(*name) && !is_name_separator(name[size - 1]);
}

char *name_normalize(struct arena *a, const char *name) {
    char *normal = str_lower(a, name), *end = normal;
    for (const char *at = normal; *at; at++) {
        if (!is_name_separator(*at))
            *end++ = *at;
        else if (end == normal || end[-1] != '-')
            *end++ = '-';
    }
    *end = '\0';
    return normal;
}

char *name_for_file(struct arena *a, const char *name) {
    return str_replace(a, name_normalize(a, name), "-", "_");
}

static bool take(const char **at, char c) {
    *at += strspn(*at, " \t");
    if (**at != c)
        return false;
    ++*at;
    return true;
}

static struct error *parse_name(struct arena *a, const char **at, const char **out) {
    *at += strspn(*at, " \t");
    size_t size = name_span(*at);
    *out = str_slice(a, *at, size);
    if (!name_is_valid(*out))
        return error_usage(a, "expected a name at `%s`", *at);
    *at += size;
    return NULL;
}

static struct error *parse_extras(struct arena *a, const char **at, struct strlist *extras) {
    if (!take(at, '[') || take(at, ']'))
        return NULL;
    do {
        const char *extra;
        TRY(parse_name(a, at, &extra));
        strlist_add_unique(a, extras, extra);
    } while (take(at, ','));
    return take(at, ']') ? NULL : error_usage(a, "expected `,` or `]` after an extra");
}

static struct error *parse_url(struct arena *a, const char **at, const char **url) {
    *at += strspn(*at, " \t");
    size_t size = strcspn(*at, " \t");
    if (!size)
        return error_usage(a, "expected a URL after `@`");
    *url = str_slice(a, *at, size);
    *at += size;
    return NULL;
}

static struct error *parse_versions(struct arena *a, const char **at, struct specifiers *out) {
    bool bracketed = take(at, '(');
    size_t size = strcspn(*at, ";)");
    const char *text = str_slice(a, *at, size);
    *at += size;
    TRY(specifiers_parse(a, text, out));
    size_t commas = 0;
    for (const char *c = text; *c; c++)
        commas += *c == ',';
    if (commas > out->count - (out->count && !str_ends(str_trim(a, text), ",")) || *text == ',')
        return error_usage(a, "there is a comma too many");
    return !bracketed || take(at, ')') ? NULL : error_usage(a, "expected `)`");
}

static struct error *parse(struct arena *a, const char *at, struct requirement *out) {
    if (strpbrk(at, "\r\n"))
        return error_usage(a, "it has more than one line");
    TRY(parse_name(a, &at, &out->name));
    TRY(parse_extras(a, &at, &out->extras));
    TRY(take(&at, '@') ? parse_url(a, &at, &out->url) : parse_versions(a, &at, &out->specifiers));
    if (take(&at, ';'))
        return marker_parse(a, at, &out->marker);
    return *at ? error_usage(a, "expected `;` or the end at `%s`", at) : NULL;
}

struct error *requirement_parse(struct arena *a, const char *text, struct requirement *out) {
    *out = (struct requirement){0};
    return error_wrap(a, parse(a, text, out), "`%s` is not a valid requirement", text);
}

char *requirement_text(struct arena *a, const struct requirement *requirement) {
    struct strbuf text = {0};
    strbuf_add(a, &text, requirement->name);
    if (requirement->extras.count)
        strbuf_addf(a, &text, "[%s]", strlist_join(a, &requirement->extras, ","));
    strbuf_add(a, &text, specifiers_text(a, &requirement->specifiers));
    if (requirement->url)
        strbuf_addf(a, &text, " @ %s%s", requirement->url, requirement->marker ? " " : "");
    if (requirement->marker)
        strbuf_addf(a, &text, "; %s", marker_text(a, requirement->marker));
    return text.data;
}

bool requirement_names(struct arena *a, const char *text, const char *name) {
    struct requirement requirement;
    return !requirement_parse(a, text, &requirement) &&
           str_eq(name_normalize(a, requirement.name), name_normalize(a, name));
}

bool name_is_dotted_identifier(const char *name) {
    bool starts_part = true;
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        bool is_letter = isalpha(*at) || *at == '_' || *at >= 0x80;
        if (!is_letter && (starts_part || (!isdigit(*at) && *at != '.')))
            return false;
        starts_part = *at == '.';
    }
    return !starts_part;
}

bool name_is_identifier(const char *name) {
    return name_is_dotted_identifier(name) && !strchr(name, '.');
}

bool requirement_applies_with(struct arena *a, const struct requirement *requirement,
                              const struct requirement *other) {
    return !requirement->marker || (other->marker && str_eq(marker_text(a, requirement->marker),
                                                            marker_text(a, other->marker)));
}

bool requirement_starts_at(struct arena *a, const struct requirement *requirement,
                           const char *floor) {
    struct version version;
    if (!version_parse(a, floor, &version))
        return false;
    for (size_t i = 0; i < requirement->specifiers.count; i++) {
        const struct specifier *specifier = &requirement->specifiers.items[i];
        enum specifier_operator op = specifier->op;
        if (op != SPECIFIER_AT_MOST && op != SPECIFIER_BELOW && op != SPECIFIER_NOT_EQUAL &&
            version_compare_release(&specifier->version, &version, 2) >= 0)
            return true;
    }
    return requirement->url != NULL;
}
