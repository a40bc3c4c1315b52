#include "project/version.h"

#include "base/str.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static bool is_separator(char c) {
    return c == '.' || c == '-' || c == '_';
}

/* A number too big to hold is left unread, which fails the whole version. */
static bool take_number(const char **at, uint64_t *out) {
    uint64_t value = 0;
    const char *end = *at;
    for (; isdigit((unsigned char)*end); end++) {
        if (value > (UINT64_MAX - 9) / 10)
            return false;
        value = value * 10 + (uint64_t)(*end - '0');
    }
    if (end == *at)
        return false;
    *at = end;
    *out = value;
    return true;
}

/* A word such as `post` with its optional number, and an optional separator before each. */
static bool take_suffix(const char **at, const char *word, uint64_t *number) {
    const char *rest = str_after(*at + is_separator(**at), word);
    if (!rest)
        return false;
    *at = rest + is_separator(*rest);
    take_number(at, number);
    return true;
}

static void take_phase(const char **at, struct version *out) {
    static const struct {
        const char *word;
        enum version_phase phase;
    } spellings[] = {
        {"alpha", VERSION_ALPHA},  {"a", VERSION_ALPHA},           {"beta", VERSION_BETA},
        {"b", VERSION_BETA},       {"preview", VERSION_CANDIDATE}, {"pre", VERSION_CANDIDATE},
        {"rc", VERSION_CANDIDATE}, {"c", VERSION_CANDIDATE},
    };
    out->phase = VERSION_FINAL;
    for (size_t i = 0; i < ARRAY_LEN(spellings) && out->phase == VERSION_FINAL; i++)
        if (take_suffix(at, spellings[i].word, &out->pre))
            out->phase = spellings[i].phase;
}

static bool take_post(const char **at, uint64_t *number) {
    if (**at == '-' && isdigit((unsigned char)(*at)[1])) {
        const char *digits = *at + 1;
        bool fits = take_number(&digits, number);
        *at = fits ? digits : *at;
        return fits;
    }
    return take_suffix(at, "post", number) || take_suffix(at, "rev", number) ||
           take_suffix(at, "r", number);
}

static const char *normalize_local(struct arena *a, const char *at) {
    struct strbuf local = {0};
    for (;; at++) {
        size_t size = strspn(at, "abcdefghijklmnopqrstuvwxyz0123456789");
        if (!size)
            return NULL;
        if (strspn(at, "0123456789") == size)
            for (; size > 1 && *at == '0'; size--)
                at++;
        strbuf_add_bytes(a, &local, at, size);
        at += size;
        if (!is_separator(*at))
            return *at ? NULL : local.data;
        strbuf_add_char(a, &local, '.');
    }
}

bool version_parse(struct arena *a, const char *text, struct version *out) {
    *out = (struct version){0};
    const char *at = str_lower(a, str_trim(a, text));
    at += *at == 'v';
    if (at[strspn(at, "0123456789")] == '!' && (!take_number(&at, &out->epoch) || *at++ != '!'))
        return false;
    for (;; at++) {
        if (!take_number(&at, VEC_ADD(a, &out->release)))
            return false;
        if (*at != '.' || !isdigit((unsigned char)at[1]))
            break;
    }
    take_phase(&at, out);
    out->is_post = take_post(&at, &out->post);
    out->is_dev = take_suffix(&at, "dev", &out->dev);
    if (*at != '+')
        return !*at;
    out->local = normalize_local(a, at + 1);
    return out->local != NULL;
}

char *version_text(struct arena *a, const struct version *version) {
    static const char *const phases[] = {"a", "b", "rc"};
    struct strbuf text = {0};
    if (version->epoch)
        strbuf_addf(a, &text, "%" PRIu64 "!", version->epoch);
    for (size_t i = 0; i < version->release.count; i++)
        strbuf_addf(a, &text, "%s%" PRIu64, i ? "." : "", version->release.items[i]);
    if (version->phase < VERSION_FINAL)
        strbuf_addf(a, &text, "%s%" PRIu64, phases[version->phase], version->pre);
    if (version->is_post)
        strbuf_addf(a, &text, ".post%" PRIu64, version->post);
    if (version->is_dev)
        strbuf_addf(a, &text, ".dev%" PRIu64, version->dev);
    if (version->local)
        strbuf_addf(a, &text, "+%s", version->local);
    return text.data;
}

char *version_normalize(struct arena *a, const char *text) {
    struct version version;
    return version_parse(a, text, &version) ? version_text(a, &version) : NULL;
}

char *version_public(struct arena *a, const char *text) {
    return str_slice(a, text, strcspn(text, "+"));
}

uint64_t version_part(const struct version *version, size_t index) {
    return index < version->release.count ? version->release.items[index] : 0;
}

static int compare_numbers(uint64_t left, uint64_t right) {
    return (left > right) - (left < right);
}

int version_compare_release(const struct version *left, const struct version *right, size_t parts) {
    int order = compare_numbers(left->epoch, right->epoch);
    for (size_t i = 0; !order && i < parts && (i < left->release.count || i < right->release.count);
         i++)
        order = compare_numbers(version_part(left, i), version_part(right, i));
    return order;
}

/* Numbers sort above words, and a longer label above its own start. */
static int compare_locals(const char *left, const char *right) {
    while (*left && *right) {
        size_t left_size = strcspn(left, "."), right_size = strcspn(right, ".");
        bool left_is_number = strspn(left, "0123456789") == left_size;
        int order = left_is_number - (strspn(right, "0123456789") == right_size);
        if (!order && left_is_number)
            order = compare_numbers(left_size, right_size);
        if (!order)
            order = memcmp(left, right, left_size < right_size ? left_size : right_size);
        if (!order)
            order = compare_numbers(left_size, right_size);
        if (order)
            return order < 0 ? -1 : 1;
        left += left_size + (left[left_size] == '.');
        right += right_size + (right[right_size] == '.');
    }
    return (*left != 0) - (*right != 0);
}

/* A development release of a final version comes before even its alphas. */
static uint64_t phase_rank(const struct version *version) {
    bool only_dev = version->phase == VERSION_FINAL && !version->is_post && version->is_dev;
    return only_dev ? 0 : (uint64_t)version->phase + 1;
}

int version_compare(const struct version *left, const struct version *right) {
    const uint64_t ranks[][2] = {
        {phase_rank(left), phase_rank(right)}, {left->pre, right->pre},
        {left->is_post, right->is_post},       {left->post, right->post},
        {!left->is_dev, !right->is_dev},       {left->dev, right->dev},
    };
    int order = version_compare_release(left, right, SIZE_MAX);
    for (size_t i = 0; !order && i < ARRAY_LEN(ranks); i++)
        order = compare_numbers(ranks[i][0], ranks[i][1]);
    if (order)
        return order;
    return compare_locals(left->local ? left->local : "", right->local ? right->local : "");
}

bool specifier_is_ceiling(const struct specifier *specifier) {
    enum specifier_operator op = specifier->op;
    return op != SPECIFIER_AT_LEAST && op != SPECIFIER_ABOVE && op != SPECIFIER_NOT_EQUAL;
}
