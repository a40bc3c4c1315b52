#include "compile/preprocess/writer.h"

enum { MOST_BLANK_LINES = 7, LAST_SAFE_COLUMN = 4000 };

/* The common case takes no call. */
static char *room_for(struct pp_writer *writer, size_t size) {
    struct strbuf *text = &writer->text;
    if (text->capacity - text->size <= size) {
        text->capacity = 2 * (text->size + size + 1);
        char *grown = arena_alloc(writer->arena, text->capacity);
        text->data = text->size ? memcpy(grown, text->data, text->size) : grown;
    }
    text->size += size;
    return text->data + text->size - size;
}

void pp_write_bytes(struct pp_writer *writer, const char *bytes, size_t size) {
    memcpy(room_for(writer, size), bytes, size);
}

static void write_text(struct pp_writer *writer, const char *text) {
    pp_write_bytes(writer, text, strlen(text));
}

static void write_number(struct pp_writer *writer, uint32_t number) {
    if (number >= 10)
        write_number(writer, number / 10);
    *room_for(writer, 1) = (char)('0' + number % 10);
}

static void end_line(struct pp_writer *writer) {
    if (writer->is_line_open) {
        *room_for(writer, 1) = '\n';
        writer->line++;
    }
    writer->is_line_open = false;
}

void pp_write_marker(struct pp_writer *writer, uint32_t line, const char *flag,
                     enum pp_system system) {
    static const char *const endings[] = {"\n", " 3\n", " 3 4\n"};
    end_line(writer);
    write_text(writer, "# ");
    write_number(writer, line);
    write_text(writer, " \"");
    size_t start = writer->text.size;
    write_text(writer, writer->file);
    if (writer->notes_mentions)
        *VEC_ADD(writer->arena, &writer->mentions) =
            (struct pp_mention){start, writer->text.size, writer->file_number};
    write_text(writer, "\"");
    write_text(writer, flag);
    write_text(writer, endings[system]);
    writer->line = line;
}

bool pp_write_move(struct pp_writer *writer, uint32_t line, enum pp_system system) {
    end_line(writer);
    if (line < writer->line || line - writer->line > MOST_BLANK_LINES) {
        pp_write_marker(writer, line, "", system);
        return true;
    }
    for (; writer->line < line; writer->line++)
        *room_for(writer, 1) = '\n';
    return false;
}

/* The token's own blank is the last of those before its column. */
bool pp_write_line_start(struct pp_writer *writer, const struct pp_token *token) {
    bool has_marker = pp_write_move(writer, token->line, (enum pp_system)token->system);
    writer->has_far_column |= token->column > LAST_SAFE_COLUMN;
    if (token->column > 2 && !writer->has_far_column)
        memset(room_for(writer, token->column - 2), ' ', token->column - 2);
    writer->previous.kind = PP_END;
    writer->spacing = PP_SPACING_OPEN;
    writer->is_line_open = true;
    return has_marker;
}

static bool is_plain_literal(const struct pp_token *token) {
    return (token->kind == PP_STRING || token->kind == PP_CHARACTER) &&
           (token->text[0] == 'R' || !pp_is_name_character(token->text[0])) &&
           !pp_is_name_character(token->text[token->size - 1]);
}

static bool is_all_name_characters(const struct pp_token *token) {
    for (uint32_t i = 0; i < token->size; i++)
        if (!pp_is_name_character(token->text[i]))
            return false;
    return true;
}

static bool punctuator_could_join(const struct pp_token *left, const struct pp_token *right) {
    static const struct {
        const char *text, *followers;
    } joins[] = {{"=", "="},   {"!", "="},  {">", "=>"},  {"<", "=<%:"}, {"+", "=+"},
                 {"-", "=->"}, {"*", "="},  {"/", "=/*"}, {"%", "=:%"},  {"&", "=&"},
                 {"|", "=|"},  {"^", "="},  {">>", "="},  {"<<", "="},   {":", ":>"},
                 {"->", "*"},  {".", ".%"}, {"#", "#%"},  {"<=", ">"}};
    if (right->kind != PP_PUNCTUATOR)
        return right->kind == PP_NUMBER && pp_is(left, ".");
    for (size_t i = 0; i < ARRAY_LEN(joins); i++)
        if (left->text[0] == joins[i].text[0] && pp_is(left, joins[i].text))
            return strchr(joins[i].followers, right->text[0]) != NULL;
    return false;
}

/* Whether gcc keeps the two apart, lest they be read as one. */
static bool could_join(const struct pp_token *left, const struct pp_token *right) {
    switch (left->kind) {
    case PP_END:
        return pp_is(right, "#");
    case PP_NAME:
        return right->kind == PP_NAME || is_plain_literal(right) ||
               (right->kind == PP_NUMBER && is_all_name_characters(right));
    case PP_NUMBER:
        return right->kind == PP_NAME || right->kind == PP_NUMBER ||
               (right->kind == PP_CHARACTER && is_plain_literal(right)) ||
               (right->kind == PP_PUNCTUATOR && strchr(".+-", right->text[0]));
    case PP_STRING:
        return left->text[left->size - 1] == '"' && right->kind != PP_NUMBER &&
               pp_is_name_character(right->text[0]);
    default:
        return left->kind == PP_PUNCTUATOR && punctuator_could_join(left, right);
    }
}

/* True if it wrote a marker. */
static bool write_gap(struct pp_writer *writer, const struct pp_token *token) {
    if (!writer->is_after_padding && !(token->flags & PP_AFTER_BLANK))
        return false;
    bool moves = token->line != writer->line,
         has_marker = moves && pp_write_line_start(writer, token);
    if (moves || pp_has_blank(writer->spacing, token) || could_join(&writer->previous, token)) {
        *room_for(writer, 1) = ' ';
        writer->is_line_open = true;
    }
    return has_marker;
}

void pp_write_token(struct pp_writer *writer, const struct pp_token *token) {
    if (pp_is_padding(token)) {
        writer->is_after_padding = true;
        writer->spacing = pp_spacing_after(writer->spacing, token);
        return;
    }
    bool has_marker = write_gap(writer, token);
    writer->is_after_padding = false;
    writer->spacing = PP_SPACING_OPEN;
    writer->previous = *token;
    bool is_system = token->system != PP_USER;
    bool switches =
        !has_marker && writer->was_system != is_system && !(token->flags & PP_PREDEFINED);
    if (switches)
        pp_write_line_start(writer, token);
    if (switches || writer->follows_each_token)
        writer->was_system = is_system;
    pp_write_bytes(writer, token->text, token->size);
    writer->is_line_open = true;
    for (uint32_t i = 0; token->kind == PP_STRING && i < token->size; i++)
        writer->line += token->text[i] == '\n';
}

void pp_write_pragma(struct pp_writer *writer, uint32_t line, enum pp_system system,
                     const struct pp_tokens *words) {
    pp_write_move(writer, line, system);
    write_text(writer, "#pragma ");
    for (size_t i = 0; i < words->count; i++) {
        if (i && words->items[i].flags & PP_AFTER_BLANK)
            write_text(writer, " ");
        pp_write_bytes(writer, words->items[i].text, words->items[i].size);
    }
    writer->is_line_open = true;
    end_line(writer);
}
