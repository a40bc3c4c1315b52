#include "project/version.h"

#include "base/str.h"

#include <string.h>

/* In the order of `enum specifier_operator`, which has the longer spellings first. */
static const char *const operators[] = {"===", "~=", "==", "!=", "<=", ">=", "<", ">"};

static bool is_prerelease(const struct version *version) {
    return version->phase != VERSION_FINAL || version->is_dev;
}

/* What is wrong with the version after the operator, or NULL. */
static const char *parse_operand(struct arena *a, struct specifier *out) {
    if (strpbrk(out->text, " \t\r\n;)"))
        return "clauses are joined by commas";
    if (out->op == SPECIFIER_IDENTICAL)
        return NULL;
    out->wildcard = str_ends(out->text, ".*");
    size_t size = strlen(out->text) - (out->wildcard ? 2 : 0);
    const struct version *version = &out->version;
    if (!version_parse(a, str_slice(a, out->text, size), &out->version))
        return "a version such as `1.2` must follow the operator";
    if ((out->wildcard || version->local) && out->op != SPECIFIER_EQUAL &&
        out->op != SPECIFIER_NOT_EQUAL)
        return "`.*` and `+local` go only with `==` and `!=`";
    if (out->wildcard && (is_prerelease(version) || version->is_post || version->local))
        return "`.*` can follow only release numbers";
    if (out->op == SPECIFIER_COMPATIBLE && version->release.count < 2)
        return "`~=` needs at least two numbers";
    return NULL;
}

static const char *parse_clause(struct arena *a, const char *clause, struct specifier *out) {
    for (size_t i = 0; i < ARRAY_LEN(operators); i++) {
        const char *operand = str_after(clause, operators[i]);
        if (operand) {
            out->op = (enum specifier_operator)i;
            out->text = str_trim(a, operand);
            return parse_operand(a, out);
        }
    }
    return "it must start with an operator such as `>=` or `==`";
}

struct error *specifiers_parse(struct arena *a, const char *text, struct specifiers *out) {
    *out = (struct specifiers){0};
    struct strlist clauses = str_split(a, text, ",");
    for (size_t i = 0; i < clauses.count; i++) {
        const char *clause = str_trim(a, clauses.items[i]);
        const char *fault = *clause ? parse_clause(a, clause, VEC_ADD(a, out)) : NULL;
        if (fault)
            return error_usage(a, "`%s` is not a version specifier: %s", clause, fault);
    }
    return NULL;
}

char *specifiers_text(struct arena *a, const struct specifiers *set) {
    struct strlist clauses = {0};
    for (size_t i = 0; i < set->count; i++)
        strlist_addf(a, &clauses, "%s%s", operators[set->items[i].op], set->items[i].text);
    return strlist_join(a, &clauses, ",");
}

static bool starts_alike(const struct version *candidate, const struct version *bound,
                         size_t parts) {
    return version_compare_release(candidate, bound, parts) == 0;
}

static bool order_fits(enum specifier_operator op, int order) {
    switch (op) {
    case SPECIFIER_NOT_EQUAL:
        return order != 0;
    case SPECIFIER_AT_MOST:
        return order <= 0;
    case SPECIFIER_COMPATIBLE:
    case SPECIFIER_AT_LEAST:
        return order >= 0;
    case SPECIFIER_BELOW:
        return order < 0;
    case SPECIFIER_ABOVE:
        return order > 0;
    default:
        return order == 0;
    }
}

static bool allows_release(const struct specifier *clause, struct version candidate) {
    size_t parts = clause->version.release.count;
    if (clause->op == SPECIFIER_COMPATIBLE &&
        !starts_alike(&candidate, &clause->version, parts - 1))
        return false;
    return order_fits(clause->op, version_compare_release(&candidate, &clause->version, parts));
}

static bool is_post_release_of(struct version candidate, const struct version *base) {
    bool was_post = candidate.is_post;
    candidate.is_post = candidate.is_dev = false;
    candidate.post = candidate.dev = 0;
    return was_post && version_compare(&candidate, base) == 0;
}

static bool allows_exactly(const struct specifier *clause, struct version candidate) {
    struct version bound = clause->version;
    if (clause->wildcard)
        return allows_release(clause, candidate);
    if (!bound.local)
        candidate.local = NULL;
    if (clause->op == SPECIFIER_COMPATIBLE && !allows_release(clause, candidate))
        return false;
    /* `<2` keeps out the pre-releases of 2, and `>2` its post-releases. */
    if (clause->op == SPECIFIER_BELOW && !is_prerelease(&bound))
        bound.is_dev = true;
    if (clause->op == SPECIFIER_ABOVE && is_post_release_of(candidate, &bound))
        return false;
    return order_fits(clause->op, version_compare(&candidate, &bound));
}

static bool all_allow(struct arena *a, const struct specifiers *set, const char *text,
                      bool (*allows)(const struct specifier *, struct version)) {
    struct version candidate;
    bool is_version = version_parse(a, text, &candidate);
    for (size_t i = 0; i < set->count; i++) {
        const struct specifier *clause = &set->items[i];
        if (clause->op == SPECIFIER_IDENTICAL ? !str_eq_nocase(clause->text, text)
                                              : !is_version || !allows(clause, candidate))
            return false;
    }
    return true;
}

bool specifiers_allow(struct arena *a, const struct specifiers *set, const char *version) {
    return all_allow(a, set, version, allows_exactly);
}

bool specifiers_allow_release(struct arena *a, const struct specifiers *set, const char *version) {
    return all_allow(a, set, version, allows_release);
}
