#include "compile/markers.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

const char *marker_skip_quoted(const char *quote) {
    const char *at = quote + 1;
    while (*at && *at != *quote && *at != '\n')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return at + (*at == *quote);
}

bool marker_read(const char *text, struct marker *out) {
    char *name;
    if (text[0] != '#' || text[1] != ' ' || !isdigit((unsigned char)text[2]))
        return false;
    *out = (struct marker){(uint32_t)strtoul(text + 2, &name, 10)};
    if (name[0] != ' ' || name[1] != '"')
        return false;
    const char *flags = marker_skip_quoted(name + 1);
    out->quoted = name + 1;
    out->quoted_size = (size_t)(flags - out->quoted);
    out->is_working_folder = out->quoted_size > 2 && flags[-2] == '/';
    for (; *flags && *flags != '\n'; flags++) {
        out->enters |= *flags == '1';
        out->is_system |= *flags == '3';
        out->is_c |= *flags == '4';
    }
    return true;
}

const char *marker_next(const char *text, struct marker *marker) {
    for (; text; text = strstr(text, "\n# ")) {
        text += *text == '\n';
        if (marker_read(text, marker))
            return text;
    }
    return NULL;
}

static bool is_octal(char c) {
    return c >= '0' && c <= '7';
}

char *marker_path(struct arena *a, const struct marker *marker) {
    char *path = arena_alloc(a, marker->quoted_size + 1), *out = path;
    const char *end = marker->quoted + marker->quoted_size - 1;
    for (const char *at = marker->quoted + 1; at < end; at++) {
        if (*at == '\\' && is_octal(at[1]) && is_octal(at[2]) && is_octal(at[3])) {
            *out++ = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
            at += 3;
        } else {
            at += *at == '\\';
            *out++ = *at;
        }
    }
    return path;
}
