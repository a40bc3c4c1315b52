#include "project/facts.h"

#include "format/version.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

/* Those that only the caller can know; `NAME.root` is too. */
static const char *const callers_names[] = {"stage", "python", "arch", NULL};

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
