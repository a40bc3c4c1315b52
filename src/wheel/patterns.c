#include "wheel/patterns.h"

#include "base/path.h"
#include "format/symbol.h"

#include <string.h>

/* `path_matches` stops a wildcard at each separator, so those become an ordinary character. */
static const char *as_one_component(struct arena *a, const char *text) {
    return str_replace(a, text, "/", "\x1f");
}

static bool matches(struct arena *a, const char *pattern, const char *text) {
    return path_matches(as_one_component(a, pattern), as_one_component(a, text));
}

bool patterns_match(struct arena *a, const struct strlist *patterns, const char *text) {
    for (size_t i = 0; i < patterns->count; i++)
        if (matches(a, patterns->items[i], text))
            return true;
    return false;
}

bool patterns_match_library(struct arena *a, const struct strlist *patterns, const char *library) {
    const char *lower = str_lower(a, library);
    for (size_t i = 0; i < patterns->count; i++) {
        const char *pattern = patterns->items[i];
        if (str_ends(lower, ".dll") && matches(a, str_lower(a, pattern), lower))
            return true;
        if (matches(a, pattern, library) ||
            (strstr(pattern, ".so") && matches(a, str_printf(a, "%s.[0-9]*", pattern), library)))
            return true;
    }
    return false;
}

bool patterns_match_binary(struct arena *a, const struct strlist *patterns, const char *member) {
    const char *file = path_base(member);
    const char *stem = str_slice(a, member, (size_t)(file - member) + strcspn(file, "."));
    for (size_t i = 0; i < patterns->count; i++)
        if (matches(a, path_join(a, path_normalize(a, patterns->items[i]), "*"), member))
            return true;
    return patterns_match_library(a, patterns, member) ||
           patterns_match_library(a, patterns, file) ||
           patterns_match(a, patterns, str_replace(a, stem, "/", "."));
}

bool patterns_match_symbol(struct arena *a, const struct strlist *patterns, const char *symbol) {
    return patterns_match(a, patterns, symbol) ||
           patterns_match(a, patterns, symbol_demangle(a, symbol)) ||
           patterns_match(a, patterns, symbol_bare_name(a, symbol));
}
