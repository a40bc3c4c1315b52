#include "compile/narrow/tokens.h"

#include "base/str.h"
#include "compile/markers.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#define AS_ROW(name, text) {WORD_##name, text},
struct spelling {
    uint32_t word;
    const char *text;
};
static const struct spelling punctuators[] = {PUNCTUATORS(AS_ROW)};
static const struct spelling keywords[] = {
    KEYWORDS(AS_ROW){WORD_LITERAL, "true false nullptr __null"}};

/* Most names are short, and were met a moment ago. */
enum { SHORT_NAME = 16, RECENT_BITS = 12 };

struct recent_name {
    uint64_t spelling[SHORT_NAME / sizeof(uint64_t)]; /* padded with zeros */
    uint32_t word;
};

/* What a token that starts with a character can be. */
enum start { START_OTHER, START_NAME, START_SINGLE, START_BLANK };

struct lexer {
    struct arena *arena;
    struct tokens *out;
    const char *at, *end;
    uint32_t line;
    bool reached_source;
    uint32_t innermost; /* of the brackets that are open; or 0 */
    struct recent_name *recent;
    unsigned char starts[UCHAR_MAX + 1];
    bool is_in_name[UCHAR_MAX + 1];
};

static bool is_name_character(char c) {
    unsigned char u = (unsigned char)c;
    return (unsigned)((u | 32) - 'a') < 26 || (unsigned)(u - '0') < 10 || u == '_' || u == '$' ||
           u >= 128 || u == '\\';
}

static uint32_t *word_number(struct arena *a, struct tokens *tokens, const char *text,
                             size_t size) {
    struct map_entry *entry = map_insert(a, &tokens->words, text, size);
    if (!entry->value)
        entry->value = ARENA_NEW(a, uint32_t);
    return entry->value;
}

static void add_keywords(struct arena *a, struct tokens *tokens) {
    for (size_t i = 0; i < ARRAY_LEN(keywords); i++) {
        struct strlist words = str_split(a, keywords[i].text, " ");
        for (size_t j = 0; j < words.count; j++)
            *word_number(a, tokens, words.items[j], strlen(words.items[j])) = keywords[i].word;
    }
}

static const struct source_file *file_of(struct lexer *lexer, const struct marker *marker) {
    struct arena *a = lexer->arena;
    struct map_entry *entry =
        map_insert(a, &lexer->out->files, marker->quoted, marker->quoted_size);
    if (!entry->value) {
        struct source_file file = {marker_path(a, marker),
                                   str_slice(a, marker->quoted, marker->quoted_size)};
        entry->value = arena_copy(a, &file, sizeof file);
    }
    return entry->value;
}

static void follow_marker(struct lexer *lexer, const struct marker *marker) {
    struct tokens *out = lexer->out;
    if (marker->is_working_folder)
        return;
    struct span span = {out->end, file_of(lexer, marker), marker->is_system, marker->is_c};
    lexer->line = marker->line - 1; /* its own newline comes next */
    lexer->reached_source |= out->spans.count && span.file == out->files.items[0].value;
    span.is_preamble = !lexer->reached_source;
    if (out->spans.count > 1 && out->spans.items[out->spans.count - 1].first == out->end)
        out->spans.count--;
    *VEC_ADD(lexer->arena, &out->spans) = span;
}

static void read_directive(struct lexer *lexer) {
    size_t length = strcspn(lexer->at, "\n");
    struct marker marker;
    if (marker_read(lexer->at, &marker))
        follow_marker(lexer, &marker);
    else
        *VEC_ADD(lexer->arena, &lexer->out->pragmas) =
            (struct pragma){lexer->out->end, str_slice(lexer->arena, lexer->at, length)};
    lexer->at += length;
}

static const char *skip_name(const char *at) {
    while (is_name_character(*at))
        at++;
    return at;
}

static void note_suffix(struct lexer *lexer, const char *start, const char *end) {
    if (start < end && lexer->out->items[lexer->out->end - 1].word != WORD_OPERATOR)
        map_insert(lexer->arena, &lexer->out->suffixes, start, (size_t)(end - start));
}

static const char *skip_number(struct lexer *lexer, const char *at) {
    const char *start = at;
    while (is_name_character(*at) || *at == '.' || (*at == '\'' && is_name_character(at[1])) ||
           ((*at == '+' || *at == '-') && strchr("eEpP", at[-1])))
        at++;
    const char *suffix = memchr(start, '_', (size_t)(at - start));
    if (!suffix)
        for (suffix = at; isalpha((unsigned char)suffix[-1]);)
            suffix--;
    if (start[0] == '0' && (start[1] | 32) == 'x' && !memchr(start, '.', (size_t)(at - start)))
        while (suffix < at && (isxdigit((unsigned char)*suffix) || suffix < start + 2))
            suffix++;
    note_suffix(lexer, suffix, at);
    return at;
}

static const char *skip_raw_string(struct lexer *lexer, const char *quote) {
    struct arena *a = lexer->arena;
    const char *ending = str_printf(a, ")%s\"", str_slice(a, quote + 1, strcspn(quote + 1, "(")));
    const char *end = strstr(quote, ending);
    end = end ? end + strlen(ending) : lexer->end;
    for (; quote < end; quote++)
        lexer->line += *quote == '\n';
    return end;
}

static const char *skip_text_literal(struct lexer *lexer, const char *quote, bool is_raw) {
    const char *suffix = is_raw ? skip_raw_string(lexer, quote) : marker_skip_quoted(quote);
    const char *end = skip_name(suffix);
    note_suffix(lexer, suffix, end);
    return end;
}

static bool is_literal_prefix(const char *start, const char *end) {
    return (*end == '"' || *end == '\'') && end - start <= 3 &&
           start + strspn(start, "uU8LR") == end;
}

static uint32_t read_punctuator(struct lexer *lexer) {
    const char *at = lexer->at;
    for (size_t i = 0; i < ARRAY_LEN(punctuators); i++) {
        const char *text = punctuators[i].text;
        if (at[0] == text[0] && at[1] == text[1] && (!text[2] || at[2] == text[2])) {
            lexer->at += text[2] ? 3 : 2;
            return punctuators[i].word;
        }
    }
    return (unsigned char)*lexer->at++;
}

static uint32_t look_up_name(struct lexer *lexer, const char *start, size_t size) {
    uint32_t *number = word_number(lexer->arena, lexer->out, start, size);
    if (!*number)
        *number = lexer->out->word_count++;
    return *number;
}

static uint32_t recall_name(struct lexer *lexer, const char *start, size_t size) {
    static const uint64_t ones_then_zeros[] = {UINT64_MAX, UINT64_MAX, 0, 0};
    uint64_t spelling[2], mask[2];
    if (size > SHORT_NAME || lexer->end - start < SHORT_NAME)
        return look_up_name(lexer, start, size);
    memcpy(spelling, start, SHORT_NAME);
    memcpy(mask, (const char *)ones_then_zeros + SHORT_NAME - size, SHORT_NAME);
    uint64_t head = spelling[0] & mask[0], tail = spelling[1] & mask[1];
    struct recent_name *recent =
        &lexer->recent[(head + 31 * tail) * 0x9e3779b97f4a7c15u >> (64 - RECENT_BITS)];
    if (recent->spelling[0] != head || recent->spelling[1] != tail)
        *recent = (struct recent_name){{head, tail}, look_up_name(lexer, start, size)};
    return recent->word;
}

static uint32_t read_word(struct lexer *lexer, enum start kind) {
    const char *start = lexer->at, *end = start;
    if (kind == START_SINGLE)
        return (unsigned char)*lexer->at++;
    if (kind != START_NAME && isdigit((unsigned char)start[start[0] == '.'])) {
        lexer->at = skip_number(lexer, start);
        return WORD_LITERAL;
    }
    while (lexer->is_in_name[(unsigned char)*end])
        end++;
    if (is_literal_prefix(start, end)) {
        lexer->at = skip_text_literal(lexer, end, end > start && end[-1] == 'R' && *end == '"');
        return WORD_LITERAL;
    }
    if (end == start)
        return read_punctuator(lexer);
    lexer->at = end;
    return recall_name(lexer, start, (size_t)(end - start));
}

/* Until a bracket is closed, its partner is the open one around it. */
static bool pair_bracket(struct lexer *lexer, uint32_t word) {
    struct tokens *out = lexer->out;
    if (word == '(' || word == '[' || word == '{') {
        out->items[out->end].partner = lexer->innermost;
        lexer->innermost = out->end;
    }
    if (word != ')' && word != ']' && word != '}')
        return true;
    if (!lexer->innermost)
        return false;
    struct token *open = &out->items[lexer->innermost];
    lexer->innermost = open->partner;
    open->partner = out->end;
    return open->word == (word == ')' ? '(' : word == ']' ? '[' : '{');
}

static bool read_token(struct lexer *lexer, enum start kind) {
    struct tokens *out = lexer->out;
    struct token token = {.offset = (uint32_t)(lexer->at - out->text), .line = lexer->line};
    token.word = read_word(lexer, kind);
    token.size = (uint32_t)(lexer->at - out->text) - token.offset;
    out->items[out->end] = token;
    bool is_fine = token.word != WORD_END && pair_bracket(lexer, token.word);
    out->end++;
    return is_fine;
}

static void sort_characters(struct lexer *lexer) {
    for (int c = 1; c <= UCHAR_MAX; c++) {
        lexer->is_in_name[c] = is_name_character((char)c);
        lexer->starts[c] = lexer->is_in_name[c] && !isdigit(c)    ? START_NAME
                           : strchr("()[]{},;*+~?", c)            ? START_SINGLE
                           : c == ' ' || (c >= '\t' && c <= '\r') ? START_BLANK
                                                                  : START_OTHER;
    }
}

bool tokens_read(struct arena *a, const char *text, size_t size, struct tokens *out) {
    enum { MARGINS = 16 };
    struct lexer lexer = {a, out, text, text + size};
    if (size > INT32_MAX)
        return false;
    /* Room for the worst case costs nothing, because pages that are never touched take no memory.
     */
    *out = (struct tokens){text, arena_array(a, size + MARGINS, sizeof *out->items), FIRST_TOKEN,
                           WORD_FIRST_NAME};
    lexer.recent = arena_array(a, 1 << RECENT_BITS, sizeof *lexer.recent);
    sort_characters(&lexer);
    add_keywords(a, out);
    while (lexer.at < lexer.end) {
        char c = *lexer.at;
        enum start kind = (enum start)lexer.starts[(unsigned char)c];
        if (kind == START_BLANK)
            lexer.line += *lexer.at++ == '\n';
        else if (c == '#' && (lexer.at == text || lexer.at[-1] == '\n'))
            read_directive(&lexer);
        else if (!out->spans.count || !read_token(&lexer, kind))
            return false;
    }
    return out->spans.count && !lexer.innermost;
}

uint32_t tokens_word(const struct tokens *tokens, const char *spelling, size_t size) {
    const struct map_entry *entry = map_find(&tokens->words, spelling, size);
    return entry ? *(const uint32_t *)entry->value : WORD_END;
}

const struct span *tokens_span(const struct tokens *tokens, uint32_t token) {
    size_t low = 0, high = tokens->spans.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (tokens->spans.items[middle].first <= token)
            low = middle;
        else
            high = middle;
    }
    return &tokens->spans.items[low];
}
