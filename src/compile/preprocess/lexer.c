#include "compile/preprocess/lexer.h"

#include "base/str.h"

#include <stddef.h>

enum { LONGEST_RAW_DELIMITER = 16 };

/* gcc warns of the characters that change the direction of writing. */
static bool has_direction_mark(const char *text) {
    while ((text = strchr(text, '\xe2'))) {
        const unsigned char *next = (const unsigned char *)++text;
        if ((next[0] == 0x80 && ((next[1] >= 0xaa && next[1] <= 0xae) || (next[1] | 1) == 0x8f)) ||
            (next[0] == 0x81 && next[1] >= 0xa6 && next[1] <= 0xa9))
            return true;
    }
    return false;
}

static bool drop_carriage_returns(char *text) {
    char *out = strchr(text, '\r');
    if (!out)
        return true;
    for (const char *at = out; *at; at++) {
        if (*at != '\r')
            *out++ = *at;
        else if (at[1] != '\n')
            return false;
    }
    *out = '\0';
    return true;
}

static bool drop_splices(struct arena *a, char *text, struct pp_text *clean) {
    char *out = text;
    const char *done = text;
    for (const char *at = text; (at = strchr(at, '\\')); at++) {
        size_t blanks = strspn(at + 1, " \t\f\v");
        if (at[1 + blanks] != '\n' && at[1 + blanks])
            continue;
        if (blanks || !at[1] || !at[2])
            return false;
        memmove(out, done, (size_t)(at - done));
        out += at - done;
        done = at + 2;
        *VEC_ADD(a, &clean->splices) = out;
    }
    size_t rest = strlen(done) + 1;
    if (out != done)
        memmove(out, done, rest);
    *VEC_ADD(a, &clean->splices) = out + rest;
    return true;
}

bool pp_text_clean(struct arena *a, char *bytes, size_t size, struct pp_text *out) {
    char *text = bytes + (str_after_bom(bytes) - bytes);
    *out = (struct pp_text){text};
    return size < INT32_MAX && strlen(bytes) == size && !has_direction_mark(text) &&
           drop_carriage_returns(text) && !strstr(text, "?\?/") && drop_splices(a, text, out);
}

struct pp_lexer pp_lexer_start(const char *start, const struct pp_text *text, bool has_spaceship) {
    static const char *const none = NULL;
    return (struct pp_lexer){start,
                             start,
                             text ? text->splices.items : &none,
                             1,
                             .is_at_line_start = text != NULL,
                             .is_in_directive = !text,
                             .has_spaceship = has_spaceship};
}

static bool has_splice_up_to(const struct pp_lexer *lexer, const char *at) {
    return *lexer->splice && *lexer->splice <= at;
}

static void pass_splices(struct pp_lexer *lexer, const char *at) {
    for (; has_splice_up_to(lexer, at); lexer->splice++) {
        lexer->line++;
        if (*lexer->splice > lexer->line_start)
            lexer->line_start = *lexer->splice;
    }
}

static void pass_newlines(struct pp_lexer *lexer, const char *at, const char *end) {
    while ((at = memchr(at, '\n', (size_t)(end - at)))) {
        lexer->line++;
        lexer->line_start = ++at;
    }
}

/* NULL if it has no end, or if `-Wcomment` would speak. */
static const char *skip_comment(struct pp_lexer *lexer, const char *start) {
    if (start[1] == '/') {
        const char *end = start + strcspn(start, "\n");
        pass_splices(lexer, start);
        return !lexer->system && has_splice_up_to(lexer, end) ? NULL : end;
    }
    for (const char *at = start + 2; (at = strchr(at, '/')); at++) {
        if (at[-1] == '*' && at > start + 2) {
            pass_newlines(lexer, start, at);
            return at + 1;
        }
        if (!lexer->system && at[1] == '*' && at[2] != '/')
            return NULL;
    }
    return NULL;
}

/* Gives the next token's flags. It stops at a comment that it cannot pass. */
static unsigned char skip_blanks(struct pp_lexer *lexer) {
    unsigned char flags = lexer->is_at_line_start ? PP_STARTS_LINE : 0;
    const char *at = lexer->at, *end;
    for (;;) {
        if (*at == ' ' || *at == '\t' || *at == '\f' || *at == '\v') {
            flags |= PP_AFTER_BLANK;
            for (at++; *at == ' ';)
                at++;
        } else if (*at == '\n' && !lexer->is_in_directive) {
            flags = PP_STARTS_LINE;
            lexer->line++;
            lexer->line_start = ++at;
        } else if (*at == '/' && (at[1] == '/' || at[1] == '*') &&
                   (end = skip_comment(lexer, at))) {
            flags |= PP_AFTER_BLANK;
            at = end;
        } else {
            break;
        }
    }
    lexer->is_at_line_start = false;
    lexer->at = at;
    pass_splices(lexer, at);
    return flags;
}

static const char *skip_name(const char *at) {
    while (pp_is_name_character(*at))
        at++;
    return at;
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static enum pp_kind read_number(struct pp_lexer *lexer) {
    const char *at = lexer->at;
    while (pp_is_name_character(*at) || *at == '.' ||
           (*at == '\'' && pp_is_name_character(at[1])) ||
           ((*at == '+' || *at == '-') && strchr("eEpP", at[-1])))
        at++;
    bool has_odd_separator = (*at == '\'' && at[1] == '\'');
    for (const char *sign = lexer->at + 2; sign < at; sign++)
        has_odd_separator |= (*sign == '+' || *sign == '-') && sign[-2] == '\'';
    lexer->at = at;
    return has_odd_separator ? PP_INVALID : PP_NUMBER;
}

static bool is_trigraph(const char *at) {
    return at[0] == '?' && at[1] == '?' && at[2] && strchr("=/'()!<>-", at[2]);
}

static const char *skip_suffix(const char *at) {
    return is_digit(*at) ? at : skip_name(at);
}

/* gcc puts the splices of a raw string back, which matters even to a skipped one if they stand in
 * its delimiters. */
static enum pp_kind read_raw_string(struct pp_lexer *lexer, const char *quote) {
    const char *open = skip_name(quote + 1), *close = open;
    size_t size = (size_t)(open - quote - 1);
    lexer->at = open;
    if (*open != '(' || size > LONGEST_RAW_DELIMITER || has_splice_up_to(lexer, open))
        return PP_INVALID;
    while ((close = strchr(close + 1, ')')))
        if (strncmp(close + 1, quote + 1, size) == 0 && close[1 + size] == '"')
            break;
    if (!close || (lexer->is_in_directive && memchr(quote, '\n', (size_t)(close - quote))))
        return PP_INVALID;
    bool has_splice = has_splice_up_to(lexer, close);
    pass_splices(lexer, close);
    pass_newlines(lexer, quote, close);
    lexer->at = skip_suffix(close + size + 2);
    return has_splice_up_to(lexer, close + size + 1) ? PP_INVALID
           : has_splice                              ? PP_STRAY
                                                     : PP_STRING;
}

static enum pp_kind read_literal(struct pp_lexer *lexer, const char *quote) {
    const char *at = quote + 1;
    if (quote > lexer->at && quote[-1] == 'R')
        return read_raw_string(lexer, quote);
    bool has_trigraph = false;
    for (; *at && *at != '\n' && *at != *quote; at++) {
        at += *at == '\\' && at[1] && at[1] != '\n';
        has_trigraph |= is_trigraph(at);
    }
    bool is_closed = *at == *quote;
    lexer->at = is_closed ? skip_suffix(at + 1) : at;
    if (!is_closed || has_trigraph)
        return lexer->system ? PP_STRAY : PP_INVALID;
    return *quote == '"' ? PP_STRING : PP_CHARACTER;
}

static bool is_literal_prefix(const char *start, const char *end) {
    end -= *end == '"' && end[-1] == 'R';
    ptrdiff_t size = end - start;
    return !size || (size == 1 && strchr("LuU", *start)) || (size == 2 && str_starts(start, "u8"));
}

/* 0 for a character that starts none, and for the digraphs. */
static size_t punctuator_size(const char *at, bool has_spaceship) {
    switch (*at) {
    case '(':
    case ')':
    case '[':
    case ']':
    case '{':
    case '}':
    case ';':
    case ',':
    case '~':
    case '?':
        return 1;
    case ':':
        return at[1] == '>' ? 0 : 1 + (at[1] == ':');
    case '<':
        if (at[1] == '%' || (at[1] == ':' && (at[2] != ':' || at[3] == ':' || at[3] == '>')))
            return 0;
        if (at[1] == '=')
            return 2 + (has_spaceship && at[2] == '>');
        return at[1] == '<' ? 2 + (at[2] == '=') : 1;
    case '>':
        return at[1] == '>' ? 2 + (at[2] == '=') : 1 + (at[1] == '=');
    case '-':
        return at[1] == '>' ? 2 + (at[2] == '*') : 1 + (at[1] == '-' || at[1] == '=');
    case '+':
    case '&':
    case '|':
        return 1 + (at[1] == at[0] || at[1] == '=');
    case '%':
        return at[1] == '>' || at[1] == ':' ? 0 : 1 + (at[1] == '=');
    case '*':
    case '/':
    case '^':
    case '!':
    case '=':
        return 1 + (at[1] == '=');
    case '.':
        return at[1] == '.' && at[2] == '.' ? 3 : 1 + (at[1] == '*');
    case '#':
        return 1 + (at[1] == '#');
    default:
        return 0;
    }
}

static bool is_ascii(char c) {
    return (unsigned char)c < 0x80;
}

/* gcc takes these for parts of names, and checks them even where `#if` skips them. After a `$`, an
 * `R"` starts no raw string. */
static bool extends_name(const char *at) {
    return !is_ascii(*at) || (*at == '\\' && at[1] && strchr("uUN", at[1])) ||
           (*at == '$' && *skip_name(at + 1) == '"');
}

static enum pp_kind read_token(struct pp_lexer *lexer) {
    const char *at = lexer->at;
    if (is_digit(at[at[0] == '.']))
        return read_number(lexer);
    if (pp_is_name_character(*at) || *at == '"' || *at == '\'') {
        const char *end = skip_name(at);
        if ((*end == '"' || *end == '\'') && (end == at || is_literal_prefix(at, end)))
            return read_literal(lexer, end);
        lexer->at = end;
        return PP_NAME;
    }
    if (!*at || *at == '\n')
        return PP_END;
    size_t size = punctuator_size(at, lexer->has_spaceship);
    lexer->at += size ? size : 1;
    if ((at[0] == '/' && (at[1] == '/' || at[1] == '*')) || is_trigraph(at) ||
        (at[0] == '%' && at[1] == ':') || (!size && extends_name(at)))
        return PP_INVALID;
    return size ? PP_PUNCTUATOR : PP_STRAY;
}

void pp_lex(struct pp_lexer *lexer, struct pp_token *token) {
    token->flags = skip_blanks(lexer);
    token->text = lexer->at;
    token->line = lexer->line;
    token->column = (uint32_t)(lexer->at - lexer->line_start) + 1;
    token->system = (unsigned char)lexer->system;
    token->kind = (unsigned char)read_token(lexer);
    token->size = (uint32_t)(lexer->at - token->text);
}

bool pp_lex_header_name(struct pp_lexer *lexer, struct pp_token *token) {
    struct pp_lexer ahead = *lexer;
    skip_blanks(&ahead);
    const char *start = ahead.at, *ends = *start == '<' ? ">\n?" : *start == '"' ? "\"\n?" : NULL;
    size_t size = ends ? 1 + strcspn(start + 1, ends) : 0;
    if (!ends || start[size] != ends[0])
        return false;
    ahead.at += ++size;
    *token = (struct pp_token){start, (uint32_t)size, ahead.line, .kind = PP_STRING};
    *lexer = ahead;
    return true;
}

void pp_skip_plain_line(struct pp_lexer *lexer) {
    const char *end = lexer->at, *stop = end + strcspn(end, "\n\"'/?\\");
    while (end < stop && is_ascii(*end))
        end++;
    if (*end == '\n')
        lexer->at = end;
}

enum pp_spacing pp_spacing_after(enum pp_spacing spacing, const struct pp_token *padding) {
    if (padding->kind == PP_SEAM)
        return spacing == PP_SPACING_BLANK ? spacing : PP_SPACING_OPEN;
    if (spacing != PP_SPACING_OPEN)
        return spacing;
    return padding->flags & PP_AFTER_BLANK ? PP_SPACING_BLANK : PP_SPACING_TIGHT;
}
