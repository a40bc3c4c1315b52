#include "toolchain/release.h"

#include "base/str.h"

#include <ctype.h>
#include <string.h>

enum { MAX_DIGITS = 9 };

/* Gives the first character that is no part of the release, or NULL if there is none. */
static const char *scan(const char *text, struct release *out) {
    *out = (struct release){0};
    unsigned *fields[] = {&out->major, &out->minor, &out->patch};
    while (text && out->parts < ARRAY_LEN(fields)) {
        const char *digits = out->parts ? str_after(text, ".") : text;
        size_t count = digits ? strspn(digits, "0123456789") : 0;
        if (count == 0 || count > MAX_DIGITS)
            break;
        unsigned *field = fields[out->parts++];
        for (size_t i = 0; i < count; i++)
            *field = *field * 10 + (unsigned)(digits[i] - '0');
        text = digits + count;
    }
    return out->parts ? text : NULL;
}

bool release_parse(const char *text, struct release *out) {
    return scan(text, out) != NULL;
}

struct release release_minor_of(const char *text) {
    struct release release = {0};
    if (text && !text[strspn(text, "0123456789.")])
        release_parse(text, &release);
    release.parts = release.parts > 2 ? 2 : release.parts;
    return release;
}

static int compare_parts(struct release left, struct release right, unsigned parts) {
    const unsigned lefts[] = {left.major, left.minor, left.patch};
    const unsigned rights[] = {right.major, right.minor, right.patch};
    for (unsigned i = 0; i < parts && i < ARRAY_LEN(lefts); i++)
        if (lefts[i] != rights[i])
            return lefts[i] < rights[i] ? -1 : 1;
    return 0;
}

int release_compare(struct release left, struct release right) {
    return compare_parts(left, right, 3);
}

bool release_at_least(struct release release, unsigned major, unsigned minor) {
    return compare_parts(release, (struct release){major, minor, 0, 2}, 2) >= 0;
}

bool release_starts(struct release release, struct release prefix) {
    return compare_parts(release, prefix, prefix.parts) == 0;
}

char *release_text(struct arena *a, struct release release) {
    switch (release.parts) {
    case 0:
        return str_dup(a, "of unknown version");
    case 1:
        return str_printf(a, "%u", release.major);
    case 2:
        return release_minor_text(a, release);
    default:
        return str_printf(a, "%u.%u.%u", release.major, release.minor, release.patch);
    }
}

char *release_minor_text(struct arena *a, struct release release) {
    return str_printf(a, "%u.%u", release.major, release.minor);
}

static const struct comparison {
    const char *sign;
    bool below, equal, above;
} comparisons[] = {
    {">=", false, true, true}, {"<=", true, true, false}, {"==", false, true, false},
    {"!=", true, false, true}, {">", false, false, true}, {"<", true, false, false},
    {"~=", false, true, true},
};

static const char *skip_spaces(const char *text) {
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

/* Judges one clause. Gives the start of the next, or NULL if this one is malformed. */
static const char *judge_clause(const char *text, struct release release, bool *admitted) {
    for (size_t i = 0; i < ARRAY_LEN(comparisons); i++) {
        const struct comparison *comparison = &comparisons[i];
        const char *rest = str_after(skip_spaces(text), comparison->sign);
        if (!rest)
            continue;
        struct release bound;
        rest = scan(skip_spaces(rest), &bound);
        if (!rest)
            return NULL;
        int order = compare_parts(release, bound, bound.parts);
        *admitted &= order < 0 ? comparison->below : order ? comparison->above : comparison->equal;
        if (str_eq(comparison->sign, "~=")) {
            if (bound.parts < 2)
                return NULL;
            *admitted &= compare_parts(release, bound, bound.parts - 1) == 0;
        }
        rest = skip_spaces(str_starts(rest, ".*") ? rest + 2 : rest);
        if (*rest == ',' && rest[1])
            return rest + 1;
        return *rest ? NULL : rest;
    }
    return NULL;
}

static bool judge(const char *range, struct release release, bool *admitted) {
    *admitted = true;
    while (range && *range) {
        range = judge_clause(range, release, admitted);
        if (!range)
            return false;
    }
    return true;
}

struct error *release_range_check(struct arena *a, const char *range) {
    bool admitted;
    if (judge(range, (struct release){0}, &admitted))
        return NULL;
    return error_hint(a, error_usage(a, "`%s` is not a range of versions", range),
                      "write it like `>=12,<13` or `==12.9`");
}

bool release_in_range(struct release release, const char *range) {
    bool admitted;
    return judge(range, release, &admitted) && admitted;
}
