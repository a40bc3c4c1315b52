#include "project/condition.h"

#include "base/os/system.h"
#include "format/version.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

/* any := all ("|" all)*    all := term ("&" term)*    term := "!" term | "(" any ")" | NAME RANGE?
 */

enum { MAX_DEPTH = 64 };

const char *const vendor_names[] = {"cuda", "rocm", "metal", "ascend", "none", NULL};
const char *const versioned_names[] = {"cuda", "rocm", "metal", "ascend", "torch", "python", NULL};
static const char *const system_names[] = {"linux", "macos", "windows", NULL};
static const char *const machine_names[] = {"x86_64", "aarch64", NULL};

struct parser {
    struct arena *a;
    const struct scope *scope;
    const char *at;
    int depth;
};

struct strlist condition_builtin_names(struct arena *a) {
    struct strlist names = {0};
    strlist_add_array(a, &names, versioned_names);
    STRLIST_ADD(a, &names, "none", FREE_THREADED);
    strlist_add_array(a, &names, system_names);
    strlist_add_array(a, &names, machine_names);
    return names;
}

/* NULL if there is no such option. */
static const struct project_option *scope_option(const struct scope *scope, const char *name) {
    for (size_t i = 0; scope->options && i < scope->options->count; i++)
        if (str_eq(scope->options->items[i].name, name))
            return &scope->options->items[i];
    return NULL;
}

static struct error *facts_version(struct arena *a, const struct facts *facts, const char *name,
                                   const char **out) {
    *out = NULL;
    if (!facts->version || (str_in(name, vendor_names) && !strlist_has(&facts->vendors, name)))
        return NULL;
    return facts->version(a, facts->context, name, out);
}

/* Whether a built-in name, such as `cuda` or `linux`, holds. */
static struct error *facts_enabled(struct arena *a, const struct facts *facts, const char *name,
                                   bool *out) {
    if (str_eq(name, "none")) {
        *out = facts->vendors.count == (size_t)strlist_has(&facts->vendors, "none");
    } else if (str_in(name, vendor_names)) {
        *out = strlist_has(&facts->vendors, name);
    } else if (str_in(name, system_names)) {
        *out = str_eq(name, facts->system ? facts->system : os_name());
    } else if (str_in(name, machine_names)) {
        *out = str_eq(name, facts->machine ? facts->machine : os_machine());
    } else {
        const char *version;
        TRY(facts_version(a, facts, name, &version));
        *out = version != NULL;
    }
    return NULL;
}

static bool take(struct parser *p, char c) {
    p->at += strspn(p->at, " \t");
    if (*p->at != c)
        return false;
    p->at += 1 + ((c == '&' || c == '|') && p->at[1] == c);
    return true;
}

static struct error *expected(struct parser *p, const char *what) {
    struct error *err = error_usage(p->a, "expected %s %s", what,
                                    *p->at ? str_printf(p->a, "at `%s`", p->at) : "at the end");
    return error_hint(p->a, err, "conditions look like `cuda>=12.8 & !(windows | debug)`");
}

static struct error *unknown_name(struct parser *p, const char *name) {
    struct strlist names = condition_builtin_names(p->a);
    for (size_t i = 0; p->scope->options && i < p->scope->options->count; i++)
        strlist_add(p->a, &names, p->scope->options->items[i].name);
    struct error *err = error_usage(p->a, "`%s` is not a GPU vendor, a system or an option", name);
    const char *nearest = str_eq(name, "not") ? "!" : str_nearest(name, &names);
    if (nearest)
        return error_hint(p->a, err, "did you mean `%s`?", nearest);
    return error_hint(p->a, err, "the names are %s; add others in `[tool.warpwheel.options]`",
                      quoted_list(p->a, &names));
}

static struct error *test_option(struct parser *p, const struct project_option *option,
                                 const char *comparison, bool *out) {
    if (!*comparison) {
        *out = option->on;
        return NULL;
    }
    bool wants_equal = str_starts(comparison, "==");
    if (!wants_equal && !str_starts(comparison, "!="))
        return error_usage(p->a, "the option `%s` takes only `==` and `!=`", option->name);
    const char *wanted = str_trim(p->a, comparison + 2);
    bool state;
    bool equal = str_eq(wanted, option->value) ||
                 (option->is_switch && str_to_bool(wanted, &state) && state == option->on);
    *out = equal == wants_equal;
    return NULL;
}

static struct error *test_version(struct parser *p, const char *name, const char *range, bool live,
                                  bool *out) {
    if (!str_in(name, versioned_names))
        return error_usage(p->a, "`%s` has no version", name);
    struct specifiers set;
    TRY(specifiers_parse(p->a, range, &set));
    const char *version = NULL;
    if (live)
        TRY(facts_version(p->a, p->scope->facts, name, &version));
    *out = version && specifiers_allow_release(p->a, &set, version);
    return NULL;
}

static struct error *parse_test(struct parser *p, bool live, bool *out) {
    const char *start = p->at;
    while (isalnum((unsigned char)*p->at) || *p->at == '_' || *p->at == '-')
        p->at++;
    if (p->at == start)
        return expected(p, "a name");
    const char *name = str_slice(p->a, start, (size_t)(p->at - start));
    p->at += strspn(p->at, " \t");
    size_t size = *p->at && strchr("<>=!~", *p->at) ? strcspn(p->at, "&|()") : 0;
    const char *comparison = str_slice(p->a, p->at, size);
    p->at += size;

    const struct project_option *option = scope_option(p->scope, name);
    if (option)
        return test_option(p, option, comparison, out);
    struct strlist builtin = condition_builtin_names(p->a);
    if (!strlist_has(&builtin, name))
        return unknown_name(p, name);
    if (*comparison)
        return test_version(p, name, comparison, live, out);
    return live ? facts_enabled(p->a, p->scope->facts, name, out) : NULL;
}

static struct error *parse_joined(struct parser *p, char joiner, bool live, bool *out);

/* Without `live` the result no longer matters, so no fact is asked for. */
static struct error *parse_term(struct parser *p, bool live, bool *out) {
    bool negated = false, value = false;
    while (take(p, '!'))
        negated = !negated;
    if (take(p, '(')) {
        if (++p->depth > MAX_DEPTH)
            return error_usage(p->a, "its parentheses go over the limit of %d levels", MAX_DEPTH);
        TRY(parse_joined(p, '|', live, &value));
        if (!take(p, ')'))
            return expected(p, "`)`");
        p->depth--;
    } else {
        TRY(parse_test(p, live, &value));
    }
    *out = value != negated;
    return NULL;
}

static struct error *parse_joined(struct parser *p, char joiner, bool live, bool *out) {
    bool decisive = joiner == '|', decided = false;
    do {
        bool value = false;
        TRY(joiner == '|' ? parse_joined(p, '&', live && !decided, &value)
                          : parse_term(p, live && !decided, &value));
        decided = decided || value == decisive;
    } while (take(p, joiner));
    *out = decided == decisive;
    return NULL;
}

struct error *condition_holds(struct arena *a, const struct scope *scope, const char *condition,
                              bool *out) {
    struct parser p = {a, scope, condition};
    struct error *err = parse_joined(&p, '|', scope->facts != NULL, out);
    if (!err && *p.at)
        err = expected(&p, "`&` or `|`");
    return error_wrap(a, err, "cannot use the condition `%s`", condition);
}

/* Placeholders. */

/* The placeholders whose values only the caller knows, besides `NAME.root`. */
static const char *const callers_names[] = {"stage", "generated", "python", "arch", NULL};

static struct strlist known_names(struct arena *a, const struct scope *scope) {
    static const char *const properties[] = {"enabled", "root", "version", "major", "minor"};
    struct strlist names = {0};
    strlist_add(a, &names, "project");
    strlist_add_array(a, &names, callers_names);
    for (const char *const *subject = versioned_names; *subject; subject++)
        for (size_t i = 0; i < ARRAY_LEN(properties); i++)
            strlist_addf(a, &names, "%s.%s", *subject, properties[i]);
    for (size_t i = 0; scope->options && i < scope->options->count; i++)
        strlist_add(a, &names, scope->options->items[i].name);
    return names;
}

static struct error *check_name(struct arena *a, const struct scope *scope, const char *name) {
    struct strlist names = known_names(a, scope);
    if (strlist_has(&names, name))
        return NULL;
    struct error *err = error_usage(a, "unknown placeholder `{%s}`", name);
    const char *nearest = str_nearest(name, &names);
    if (nearest)
        return error_hint(a, err, "did you mean `{%s}`?", nearest);
    return error_hint(a, err, "for the braces themselves, write `{{%s}}`", name);
}

static struct error *ask_caller(struct arena *a, const struct facts *facts, const char *name,
                                const char **out) {
    return facts->placeholder ? facts->placeholder(a, facts->context, name, out) : NULL;
}

static struct error *version_property(struct arena *a, const struct facts *facts,
                                      const char *subject, const char *property, const char **out) {
    const char *text;
    struct version version;
    TRY(facts_version(a, facts, subject, &text));
    if (!text || !version_parse(a, text, &version))
        return NULL;
    version.local = NULL;
    if (str_eq(property, "version"))
        *out = version_text(a, &version);
    else
        *out = str_printf(a, "%" PRIu64, version_part(&version, str_eq(property, "minor")));
    return NULL;
}

static struct error *fact_value(struct arena *a, const struct facts *facts, const char *name,
                                const char **out) {
    const char *dot = strchr(name, '.');
    if (!dot)
        return ask_caller(a, facts, name, out);
    const char *subject = str_slice(a, name, (size_t)(dot - name)), *property = dot + 1;
    if (!str_eq(property, "enabled") && !str_eq(property, "root"))
        return version_property(a, facts, subject, property, out);
    bool enabled;
    TRY(facts_enabled(a, facts, subject, &enabled));
    if (str_eq(property, "root"))
        return enabled ? ask_caller(a, facts, name, out) : NULL;
    *out = enabled ? "ON" : "OFF";
    return NULL;
}

static struct error *look_up(struct arena *a, const struct scope *scope, const char *name,
                             const char **out) {
    TRY(check_name(a, scope, name));
    const struct project_option *option = scope_option(scope, name);
    *out = NULL;
    if (option)
        *out = option->value;
    else if (str_eq(name, "project"))
        *out = scope->project_dir;
    else if (!scope->facts)
        *out = str_printf(a, "{%s}", name);
    else
        return fact_value(a, scope->facts, name, out);
    return NULL;
}

/* The size of the `{name}` that starts here, or 0: `{0}` and `{a,b}` are C, not ours. */
static size_t placeholder_size(const char *at) {
    if (*at != '{' || !isalpha((unsigned char)at[1]))
        return 0;
    size_t size = 2;
    while (isalnum((unsigned char)at[size]) || (at[size] && strchr("_-.", at[size])))
        size++;
    return at[size] == '}' ? size + 1 : 0;
}

struct error *placeholders_expand(struct arena *a, const struct scope *scope, const char *text,
                                  const char **out) {
    struct strbuf expanded = {0};
    bool absent = false;
    while (*text) {
        size_t size = placeholder_size(text), inner = placeholder_size(text + 1);
        if (*text == '{' && inner && text[inner + 1] == '}') {
            strbuf_add_bytes(a, &expanded, text + 1, inner);
            text += inner + 2;
        } else if (*text == '$' && inner) { /* `${ORIGIN}` is for the linker or CMake */
            strbuf_add_bytes(a, &expanded, text, inner + 1);
            text += inner + 1;
        } else if (size) {
            const char *value;
            TRY(look_up(a, scope, str_slice(a, text + 1, size - 2), &value));
            absent = absent || !value;
            strbuf_add(a, &expanded, value ? value : "");
            text += size;
        } else {
            strbuf_add_char(a, &expanded, *text++);
        }
    }
    *out = absent ? NULL : strbuf_text(&expanded);
    return NULL;
}

struct error *placeholders_expand_list(struct arena *a, const struct scope *scope,
                                       const struct strlist *texts, struct strlist *out) {
    for (size_t i = 0; i < texts->count; i++) {
        const char *text = NULL;
        TRY(placeholders_expand(a, scope, texts->items[i], &text));
        if (text)
            strlist_add(a, out, text);
    }
    return NULL;
}
