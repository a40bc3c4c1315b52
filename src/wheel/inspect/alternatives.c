#include "wheel/inspect/alternatives.h"

#include "base/path.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

/* The length of the name of a toolkit or of a kind of GPU, if a number follows it; else 0. */
static size_t label_word_size(const char *text) {
    static const char *const words[] = {"cuda", "cu", "rocm", "hip", "xpu", "sm", "gfx"};
    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        const char *rest = str_after(text, words[i]);
        if (rest && (*rest == '_' || *rest == '-'))
            rest++;
        if (rest && isdigit((unsigned char)*rest))
            return (size_t)(rest - text);
    }
    return 0;
}

/* A bare number is a label only if it tells the binary's CUDA, or a GPU that it has code for. */
static bool number_describes(struct arena *a, const char *text, const struct binary_facts *facts) {
    unsigned long number = strtoul(text, NULL, 10);
    if (facts->cuda_major && (number == facts->cuda_major || number / 10 == facts->cuda_major))
        return true;
    struct gpu_target_uses uses = {0};
    binary_add_targets(a, facts, &uses);
    for (size_t i = 0; number && i < uses.count; i++)
        if (uses.items[i].target.arch == number)
            return true;
    return false;
}

/* The length of a label such as `cuda12.9`, `cu12x`, `sm_90a` or `90a` at `text`, or 0. `before`
 * is the character before it. */
static size_t label_size(struct arena *a, char before, const char *text,
                         const struct binary_facts *facts) {
    size_t size = isalpha((unsigned char)before) ? 0 : label_word_size(text);
    bool is_number = isdigit((unsigned char)*text) && !isdigit((unsigned char)before) &&
                     !str_starts(text, "86_64");
    if (!size && !(is_number && number_describes(a, text, facts)))
        return 0;
    size += strspn(text + size, DIGITS);
    while ((text[size] == '.' || text[size] == '_') && isdigit((unsigned char)text[size + 1]))
        size += 1 + strspn(text + size + 1, DIGITS);
    size += text[size] && strchr("afx", text[size]);
    return isalnum((unsigned char)text[size]) ? 0 : size;
}

static const char *without_labels(struct arena *a, const struct surveyed_binary *binary) {
    struct strbuf family = {0};
    char before = '/';
    for (const char *at = str_lower(a, binary->installed); *at;) {
        size_t size = label_size(a, before, at, &binary->facts);
        strbuf_add_bytes(a, &family, size ? "*" : at, 1);
        at += size ? size : 1;
        before = at[-1];
    }
    return strbuf_text(&family);
}

static void find_families(struct arena *a, struct survey *survey) {
    struct map first_of_family = {0};
    for (size_t i = 0; i < survey->binaries.count; i++) {
        struct surveyed_binary *binary = &survey->binaries.items[i];
        const char *family = binary_is_loadable(&binary->facts) ? without_labels(a, binary) : "";
        if (!strchr(family, '*'))
            continue;
        struct surveyed_binary *first = map_get(&first_of_family, family);
        if (first)
            first->family = binary->family = family;
        else
            map_put(a, &first_of_family, family, binary);
    }
}

/* The loader makes no choice: a library that a binary outside any family needs is loaded. */
static void drop_linked(struct arena *a, struct survey *survey) {
    struct map linked = {0};
    for (size_t i = 0; i < survey->binaries.count; i++) {
        const struct surveyed_binary *user = &survey->binaries.items[i];
        for (size_t k = 0; !user->family && k < user->facts.needed.count; k++)
            map_add(a, &linked, user->facts.needed.items[k]);
    }
    for (size_t i = 0; i < survey->binaries.count; i++) {
        struct surveyed_binary *binary = &survey->binaries.items[i];
        /* Namesakes in several folders answer to the same need, and the search path chooses. */
        if (binary->family && strchr(path_base(binary->family), '*') &&
            map_has(&linked, path_base(binary->name)))
            binary->family = NULL;
    }
}

void alternatives_assign(struct arena *a, struct survey *survey) {
    find_families(a, survey);
    drop_linked(a, survey);
}

bool binary_is_alternative(const struct surveyed_binary *binary,
                           const struct surveyed_binary *other) {
    return binary->family && binary->member != other->member &&
           str_eq(binary->family, other->family);
}
