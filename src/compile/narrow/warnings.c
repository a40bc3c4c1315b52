#include "compile/narrow/warnings.h"

#include <string.h>

static const char *const silencing_flags[] = {"-w", "-Wno-everything", NULL};
static const char *const hiding_flags[] = {"-Wno-delete-incomplete", "-Wno-undefined-inline",
                                           "-fno-diagnostics-show-option", NULL};

bool missing_definition_is_reported(const char *messages) {
    return strstr(messages, "used but never defined") || strstr(messages, "-Wundefined-inline") ||
           strstr(messages, "-Wdelete-incomplete");
}

bool flags_silence_warnings(const struct strlist *words) {
    for (size_t i = 0; i < words->count; i++)
        if (str_in(words->items[i], silencing_flags))
            return true;
    return false;
}

struct strlist missing_definition_unmute(struct arena *a, const struct strlist *words) {
    struct strlist kept = {0};
    /* A warning that was not to be seen must not fail the compile either. */
    bool drops_errors = flags_silence_warnings(words);
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        if (!str_in(word, silencing_flags) && !str_in(word, hiding_flags) &&
            !(drops_errors && str_starts(word, "-Werror")))
            strlist_add(a, &kept, word);
    }
    return kept;
}
