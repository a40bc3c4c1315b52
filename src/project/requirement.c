#include "project/requirement.h"

#include "base/os/system.h"

#include <ctype.h>
#include <string.h>

/* Environment markers: `python_version < "3.11" and sys_platform == "linux"`. */

enum { MAX_DEPTH = 64 };

struct operand {
    const char *text;
    bool is_variable;
};

struct marker {
    const char *op; /* "and" or "or" over `terms`; anything else compares the operands */
    VEC(struct marker *) terms;
    struct operand left, right;
};

struct parser {
    struct arena *a;
    const char *text, *at;
};

static const struct variable {
    const char *name, *old_name;
    bool is_version;
} variables[] = {
    {"python_version", NULL, true},
    {"python_full_version", NULL, true},
    {"implementation_version", NULL, true},
    {"platform_release", NULL, true},
    {"implementation_name"},
    {"os_name", "os.name"},
    {"sys_platform", "sys.platform"},
    {"platform_system"},
    {"platform_version", "platform.version"},
    {"platform_machine", "platform.machine"},
    {"platform_python_implementation", "platform.python_implementation"},
    {"platform_python_implementation", "python_implementation"},
    {"extra"},
};

static const struct variable *find_variable(const char *name) {
    for (size_t i = 0; i < ARRAY_LEN(variables); i++)
        if (str_eq(name, variables[i].name) || str_eq(name, variables[i].old_name))
            return &variables[i];
    return NULL;
}

static struct error *expected(struct parser *p, const char *what) {
    return error_usage(p->a, "in the marker `%s`, expected %s %s", p->text, what,
                       *p->at ? str_printf(p->a, "at `%s`", p->at) : "at the end");
}

static bool is_word_character(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '.';
}

static bool take(struct parser *p, const char *token) {
    p->at += strspn(p->at, " \t");
    const char *rest = str_after(p->at, token);
    if (!rest || (is_word_character(*token) && is_word_character(*rest)))
        return false;
    p->at = rest;
    return true;
}

static struct error *parse_operand(struct parser *p, struct operand *out) {
    if (take(p, "\"") || take(p, "'")) {
        size_t size = strcspn(p->at, p->at[-1] == '"' ? "\"\r\n" : "'\r\n");
        if (p->at[size] != p->at[-1])
            return expected(p, "a closing quote for the text");
        out->text = str_slice(p->a, p->at, size);
        p->at += size + 1;
        return NULL;
    }
    size_t size = 0;
    while (is_word_character(p->at[size]))
        size++;
    const struct variable *variable = find_variable(str_slice(p->a, p->at, size));
    if (!variable)
        return expected(p, "a quoted text or a variable such as `python_version`");
    *out = (struct operand){variable->name, true};
    p->at += size;
    return NULL;
}

static struct error *parse_comparison(struct parser *p, struct marker *out) {
    static const char *const operators[] = {"===", "==", "~=", "!=", "<=", ">=", "<", ">", "in"};
    TRY(parse_operand(p, &out->left));
    for (size_t i = 0; !out->op && i < ARRAY_LEN(operators); i++)
        if (take(p, operators[i]))
            out->op = operators[i];
    if (!out->op && take(p, "not") && take(p, "in"))
        out->op = "not in";
    if (!out->op)
        return expected(p, "a comparison such as `==`");
    return parse_operand(p, &out->right);
}

static struct error *parse_joined(struct parser *p, const char *op, int depth, struct marker **out);

static struct error *parse_atom(struct parser *p, int depth, struct marker **out) {
    if (!take(p, "(")) {
        *out = ARENA_NEW(p->a, struct marker);
        return parse_comparison(p, *out);
    }
    if (depth >= MAX_DEPTH)
        return error_usage(p->a,
                           "in the marker `%s`, the parentheses go over the limit of %d levels",
                           p->text, MAX_DEPTH);
    TRY(parse_joined(p, "or", depth + 1, out));
    return take(p, ")") ? NULL : expected(p, "`)`");
}

static struct error *parse_joined(struct parser *p, const char *op, int depth,
                                  struct marker **out) {
    struct marker *joined = ARENA_NEW(p->a, struct marker);
    joined->op = op;
    do {
        struct marker **term = VEC_ADD(p->a, &joined->terms);
        TRY(str_eq(op, "or") ? parse_joined(p, "and", depth, term) : parse_atom(p, depth, term));
    } while (take(p, op));
    *out = joined->terms.count == 1 ? joined->terms.items[0] : joined;
    return NULL;
}

/* Errors are usage errors. */
static struct error *marker_parse(struct arena *a, const char *text, struct marker **out) {
    text = str_trim(a, text);
    struct parser p = {a, text, text};
    TRY(parse_joined(&p, "or", 0, out));
    return *p.at ? expected(&p, "`and` or `or`") : NULL;
}

static const char *operand_text(struct arena *a, const struct operand *operand) {
    const char *quote = operand->is_variable ? "" : strchr(operand->text, '"') ? "'" : "\"";
    return str_printf(a, "%s%s%s", quote, operand->text, quote);
}

char *marker_text(struct arena *a, const struct marker *marker) {
    if (!marker->terms.count)
        return str_printf(a, "%s %s %s", operand_text(a, &marker->left), marker->op,
                          operand_text(a, &marker->right));
    struct strlist terms = {0};
    for (size_t i = 0; i < marker->terms.count; i++) {
        const struct marker *term = marker->terms.items[i];
        const char *text = marker_text(a, term);
        strlist_add(a, &terms, term->terms.count ? str_printf(a, "(%s)", text) : text);
    }
    return strlist_join(a, &terms, str_printf(a, " %s ", marker->op));
}

static const char *operand_value(const struct operand *operand, const struct map *environment) {
    const char *value = operand->is_variable ? map_get(environment, operand->text) : operand->text;
    return value ? value : "";
}

static bool comparison_holds(struct arena *a, const struct marker *marker,
                             const struct map *environment) {
    const char *left = operand_value(&marker->left, environment);
    const char *right = operand_value(&marker->right, environment);
    const struct operand *named = marker->left.is_variable ? &marker->left : &marker->right;
    const struct variable *variable = named->is_variable ? find_variable(named->text) : NULL;
    if (variable && str_eq(variable->name, "extra")) {
        left = name_normalize(a, left);
        right = name_normalize(a, right);
    }
    if (str_ends(marker->op, "in"))
        return (strstr(right, left) != NULL) == str_eq(marker->op, "in");
    struct specifiers set;
    if (variable && variable->is_version &&
        succeeded(specifiers_parse(a, str_printf(a, "%s%s", marker->op, right), &set)))
        return specifiers_allow(a, &set, left);
    /* Texts have no order, so `<=` and `>=` ask only whether they are equal. */
    if (str_eq(marker->op, "!="))
        return !str_eq(left, right);
    return str_ends(marker->op, "=") && str_eq(left, right);
}

bool marker_holds(struct arena *a, const struct marker *marker, const struct map *environment) {
    if (!marker)
        return true;
    if (!marker->terms.count)
        return comparison_holds(a, marker, environment);
    bool decisive = str_eq(marker->op, "or");
    for (size_t i = 0; i < marker->terms.count; i++)
        if (marker_holds(a, marker->terms.items[i], environment) == decisive)
            return decisive;
    return !decisive;
}

struct map marker_environment(struct arena *a, const char *python_version) {
    static const struct system {
        const char *name, *os_name, *sys_platform, *platform_system, *x86_64, *aarch64;
    } systems[] = {
        {"linux", "posix", "linux", "Linux", "x86_64", "aarch64"},
        {"macos", "posix", "darwin", "Darwin", "x86_64", "arm64"},
        {"windows", "nt", "win32", "Windows", "AMD64", "ARM64"},
    };
    const struct system *host = systems;
    for (size_t i = 0; i < ARRAY_LEN(systems); i++)
        if (str_eq(systems[i].name, os_name()))
            host = &systems[i];
    struct strlist numbers = str_split(a, python_version, ".");
    numbers.count = numbers.count < 2 ? numbers.count : 2;
    const char *const values[][2] = {
        {"python_version", strlist_join(a, &numbers, ".")},
        {"python_full_version", python_version},
        {"implementation_version", python_version},
        {"implementation_name", "cpython"},
        {"platform_python_implementation", "CPython"},
        {"os_name", host->os_name},
        {"sys_platform", host->sys_platform},
        {"platform_system", host->platform_system},
        {"platform_machine", str_eq(os_machine(), "x86_64") ? host->x86_64 : host->aarch64},
    };
    struct map environment = {0};
    for (size_t i = 0; i < ARRAY_LEN(values); i++)
        map_put(a, &environment, values[i][0], str_dup(a, values[i][1]));
    return environment;
}

struct marker *marker_with_extra(struct arena *a, struct marker *marker, const char *extra) {
    struct marker *test = ARENA_NEW(a, struct marker);
    *test = (struct marker){.op = "==", .left = {"extra", true}, .right = {extra, false}};
    if (!marker)
        return test;
    struct marker *both = ARENA_NEW(a, struct marker);
    both->op = "and";
    *VEC_ADD(a, &both->terms) = marker;
    *VEC_ADD(a, &both->terms) = test;
    return both;
}

/* Names and requirements. */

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

static bool take_char(const char **at, char c) {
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
    if (!take_char(at, '[') || take_char(at, ']'))
        return NULL;
    do {
        const char *extra;
        TRY(parse_name(a, at, &extra));
        strlist_add_unique(a, extras, extra);
    } while (take_char(at, ','));
    return take_char(at, ']') ? NULL : error_usage(a, "expected `,` or `]` after an extra");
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
    bool bracketed = take_char(at, '(');
    size_t size = strcspn(*at, ";)");
    const char *text = str_slice(a, *at, size);
    *at += size;
    TRY(specifiers_parse(a, text, out));
    size_t commas = 0;
    for (const char *c = text; *c; c++)
        commas += *c == ',';
    if (commas > out->count - (out->count && !str_ends(str_trim(a, text), ",")) || *text == ',')
        return error_usage(a, "there is a comma too many");
    return !bracketed || take_char(at, ')') ? NULL : error_usage(a, "expected `)`");
}

static struct error *parse(struct arena *a, const char *at, struct requirement *out) {
    if (strpbrk(at, "\r\n"))
        return error_usage(a, "it has more than one line");
    TRY(parse_name(a, &at, &out->name));
    TRY(parse_extras(a, &at, &out->extras));
    TRY(take_char(&at, '@') ? parse_url(a, &at, &out->url)
                            : parse_versions(a, &at, &out->specifiers));
    if (take_char(&at, ';'))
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
    return succeeded(requirement_parse(a, text, &requirement)) &&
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
