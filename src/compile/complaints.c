#include "compile/complaints.h"

#include <stdlib.h>
#include <string.h>

/* `FILE:LINE:` or `FILE(LINE):`. Quoted source and NVIDIA's notes are indented. */
static bool read_leading_place(struct arena *a, const char *text, struct complaint *out) {
    for (const char *at = text; *text != ' ' && (at = strpbrk(at, ":(")); at++) {
        size_t digits = strspn(at + 1, "0123456789");
        if (!digits || !str_starts(at + 1 + digits, *at == ':' ? ":" : "):"))
            continue;
        out->file = str_slice(a, text, (size_t)(at - text));
        out->line = (uint32_t)strtoul(at + 1, NULL, 10);
        return true;
    }
    return false;
}

/* `instantiation of ... at line LINE of FILE`, where the error's own file goes without saying. */
static void read_trailing_place(struct arena *a, const char *text, struct complaint *out) {
    const char *at = strstr(text, " at line ");
    char *rest;
    if (!at)
        return;
    out->line = (uint32_t)strtoul(at + strlen(" at line "), &rest, 10);
    if (str_starts(rest, " of "))
        out->file = str_trim(a, rest + strlen(" of "));
}

static const char *error_of(struct arena *a, const char *text) {
    const char *at = *text == ' ' ? NULL : strstr(text, "error");
    const char *words = at ? strstr(at, ": ") : NULL;
    if (!words || (at > text && at[-1] != ' ') || (at[strlen("error")] != ':' && !strchr(at, '#')))
        return NULL;
    words = str_replace(a, str_replace(a, words + 2, "\xe2\x80\x98", "'"), "\xe2\x80\x99", "'");
    return str_replace(a, words, "\"", "'");
}

/* gcc gives the instantiation ahead of an error, and the others after it. */
static bool precedes_indirect_error(const char *text) {
    return strstr(text, " required from ") != NULL;
}

static bool follows_indirect_error(const char *text) {
    return strstr(text, " detected during") || strstr(text, "note: in instantiation of ") ||
           strstr(text, "note: while ") || str_starts(text, "<built-in>:");
}

struct complaints complaints_read(struct arena *a, const char *messages) {
    struct complaints all = {0};
    const char *file = "";
    size_t last_error = SIZE_MAX;
    bool is_indirect = false;
    for (const char *at = messages; *at; at += *at == '\n') {
        size_t size = strcspn(at, "\n");
        const char *text = str_without_colours(a, str_slice(a, at, size));
        struct complaint next = {file, .error = error_of(a, text),
                                 .offset = (size_t)(at - messages)};
        if (read_leading_place(a, text, &next))
            file = next.file;
        else if (next.error)
            next.file = "";
        else
            read_trailing_place(a, text, &next);
        if (next.error) {
            next.is_indirect = is_indirect;
            is_indirect = false;
            last_error = all.count;
        } else if (last_error != SIZE_MAX) {
            all.items[last_error].is_indirect |= follows_indirect_error(text);
        }
        is_indirect |= precedes_indirect_error(text);
        if (next.line || next.error)
            *VEC_ADD(a, &all) = next;
        at += size;
    }
    return all;
}
