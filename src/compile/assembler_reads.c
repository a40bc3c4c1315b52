#include "compile/assembler_reads.h"

#include "base/run.h"
#include "compile/markers.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool is_name_character(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '$';
}

/* Past blanks, line markers and pragmas. */
static const char *skip_space(const char *at) {
    while (isspace((unsigned char)*at)) {
        bool starts_directive = at[0] == '\n' && at[1] == '#';
        at += 1 + (starts_directive ? strcspn(at + 1, "\n") : 0);
    }
    return at;
}

static const char *add_escape(struct arena *a, const char *at, struct strbuf *out) {
    char *end = (char *)at + 1;
    unsigned long value = (unsigned char)*at;
    if (*at >= '0' && *at <= '7') {
        const char *digits =
            str_slice(a, at, strspn(at, "01234567") < 3 ? strspn(at, "01234567") : 3);
        value = strtoul(digits, NULL, 8);
        end = (char *)at + strlen(digits);
    } else if (*at == 'x' && isxdigit((unsigned char)at[1])) {
        value = strtoul(at + 1, &end, 16);
    } else if (strchr("ntrfv", *at)) {
        value = ' ';
    } else if (strchr("xouUN", *at)) {
        strbuf_add(a, out, ".macro"); /* a named or delimited escape is a doubt */
    }
    strbuf_add_char(a, out, value & 0xff ? (char)tolower((int)(value & 0xff)) : ' ');
    return end;
}

/* Adds the value of the literal at `at` in lower case. NULL if none starts there. */
static const char *add_literal(struct arena *a, const char *at, struct strbuf *out) {
    if (str_starts(at, "R\"")) {
        size_t delimiter = strcspn(at + 2, "(");
        const char *ending = str_printf(a, ")%.*s\"", (int)delimiter, at + 2);
        const char *end = at[2 + delimiter] ? strstr(at + 2 + delimiter, ending) : NULL;
        for (at += 2 + delimiter; end && ++at < end;)
            strbuf_add_char(a, out, (char)tolower((unsigned char)*at));
        return end ? end + strlen(ending) : NULL;
    }
    if (*at != '"')
        return NULL;
    const char *end = marker_skip_quoted(at);
    for (at++; at + 1 < end;)
        if (*at == '\\')
            at = add_escape(a, at + 1, out);
        else
            strbuf_add_char(a, out, (char)tolower((unsigned char)*at++));
    return end;
}

/* The literals that follow one another at `at` are one string. Gives where they end. */
static const char *add_literals(struct arena *a, const char *at, struct strbuf *out) {
    for (const char *next; (next = add_literal(a, at, out));)
        at = skip_space(next);
    return at;
}

/* The assembler's own macros, and gcc's `{att|intel}` choices, can join a directive from pieces. */
static bool may_read(const char *assembly) {
    for (const char *const *piece = ARGV("incbin", "include", ".macro", ".irp", ".altmacro");
         *piece; piece++)
        if (strstr(assembly, *piece))
            return true;
    for (const char *dot = assembly; (dot = strchr(dot, '.')); dot++) {
        size_t size = strspn(dot + 1, "inclubd");
        bool is_start = !strncmp(dot + 1, "incbin", size) || !strncmp(dot + 1, "include", size);
        if (is_start && size && strchr("{|}%", dot[1 + size]) && dot[1 + size])
            return true;
    }
    return false;
}

/* `at` follows a keyword. Text that a constant expression gives, as gcc 15 allows, is a doubt. */
static bool statement_may_read(const char *at, bool may_be_expression) {
    struct arena scratch = {0};
    struct strbuf assembly = {0};
    for (at = skip_space(at); is_name_character(*at); at = skip_space(at))
        while (is_name_character(*at))
            at++;
    bool reads = false;
    if (*at == '(') {
        at = skip_space(at + 1);
        add_literals(&scratch, at, &assembly);
        reads = (may_be_expression && *at == '(') || may_read(strbuf_text(&assembly));
    }
    arena_free(&scratch);
    return reads;
}

/* A keyword inside a string counts as well, which can only cost a compile. */
static bool any_may_read(const char *text, const char *keyword, bool may_be_expression) {
    for (const char *at = text; (at = strstr(at, keyword)); at++) {
        const char *start = at - text >= 2 && str_starts(at - 2, "__") ? at - 2 : at;
        const char *end = at + strlen(keyword);
        end += start < at && str_starts(end, "__") ? 2 : 0;
        if ((start == text || !is_name_character(start[-1])) && !is_name_character(*end) &&
            statement_may_read(end, may_be_expression))
            return true;
    }
    return false;
}

bool assembler_may_read_files(const char *text) {
    /* The name of a section goes to the assembler as it is, line breaks and all. */
    return any_may_read(text, "asm", true) || any_may_read(text, "section", false);
}
