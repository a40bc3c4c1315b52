#include "compile/narrow/emit.h"

#include <string.h>

struct writer {
    struct arena *arena;
    const struct tokens *tokens;
    struct strbuf *out;
    struct strlist pragmas; /* met since the last token that was written */
    const struct span *span;
    uint32_t line, previous, placeholders;
};

static bool *kept_tokens(struct arena *a, const struct outline *outline) {
    const struct tokens *tokens = outline->tokens;
    bool *kept = arena_array(a, tokens->end + 1, sizeof *kept);
    for (size_t i = 0; i < outline->decls.count; i++) {
        const struct decl *decl = outline->decls.items[i];
        if (!decl->need)
            continue;
        uint32_t head_end = decl->body ? decl->body + 1 : decl->end;
        uint32_t tail = decl->body ? tokens->items[decl->body].partner : decl->end;
        memset(kept + decl->first, true, head_end - decl->first);
        memset(kept + tail, true, decl->end - tail);
    }
    return kept;
}

/* These speak of the statement or declaration that follows, and go where it goes. */
static bool binds_to_next(const char *pragma) {
    static const char *const words[] = {"nv_exec_check_disable",
                                        "hd_warning_disable",
                                        "unroll",
                                        "nounroll",
                                        "omp ",
                                        "GCC unroll",
                                        "GCC ivdep",
                                        "clang loop"};
    static const char *const standing_alone[] = {"omp threadprivate",  "omp declare reduction",
                                                 "omp declare target", "omp declare mapper",
                                                 "omp begin",          "omp end",
                                                 "omp requires"};
    const char *rest = str_after(pragma, "#pragma ");
    for (size_t i = 0; rest && i < ARRAY_LEN(standing_alone); i++)
        if (str_starts(rest, standing_alone[i]))
            return false;
    for (size_t i = 0; rest && i < ARRAY_LEN(words); i++)
        if (str_starts(rest, words[i]))
            return true;
    return false;
}

/* Warning settings around nothing are dropped, so that they do not tell Pythons apart. */
static void queue_pragma(struct writer *writer, const char *text) {
    struct strlist *queued = &writer->pragmas;
    size_t count = queued->count;
    while (count && str_starts(queued->items[count - 1], "#pragma GCC diagnostic ignored"))
        count--;
    if (count && str_eq(text, "#pragma GCC diagnostic pop") &&
        str_eq(queued->items[count - 1], "#pragma GCC diagnostic push"))
        queued->count = count - 1;
    else
        strlist_add(writer->arena, queued, text);
}

static void write_marker(struct writer *writer, const struct span *span, uint32_t line) {
    strbuf_addf(writer->arena, writer->out, "%s# %u %s%s%s\n", writer->out->size ? "\n" : "", line,
                span->file->spelling, span->is_system ? " 3" : "", span->is_c ? " 4" : "");
    writer->span = span;
    writer->line = line;
}

static void write_pragmas(struct writer *writer) {
    for (size_t i = 0; i < writer->pragmas.count; i++)
        strbuf_addf(writer->arena, writer->out, "\n%s", writer->pragmas.items[i]);
    writer->pragmas.count = 0;
}

static bool is_same_origin(const struct span *left, const struct span *right) {
    return left->file == right->file && left->is_system == right->is_system &&
           left->is_c == right->is_c;
}

/* A macro can put thousands of declarations on one line; past this, columns are not kept. */
enum { MAX_INDENT = 200, MAX_BLANK_LINES = 8 };

static void move_to(struct writer *writer, const struct span *span, const struct token *token) {
    const char *text = writer->tokens->text, *start = text + token->offset;
    bool is_near = is_same_origin(span, writer->span) && !writer->pragmas.count &&
                   token->line > writer->line && token->line - writer->line < MAX_BLANK_LINES;
    if (writer->pragmas.count && !is_same_origin(span, writer->span))
        write_marker(writer, span, token->line);
    write_pragmas(writer);
    if (!is_near)
        write_marker(writer, span, token->line);
    for (; writer->line < token->line; writer->line++)
        strbuf_add_char(writer->arena, writer->out, '\n');
    for (const char *at = start; at > text && at[-1] != '\n' && start - at < MAX_INDENT; at--)
        strbuf_add_char(writer->arena, writer->out, ' ');
}

static void write_token(struct writer *writer, const struct span *span, uint32_t at) {
    const struct token *token = &writer->tokens->items[at], *before = token - 1;
    const char *text = writer->tokens->text;
    uint32_t from = before->offset + before->size;
    if (writer->previous != at - 1 || memchr(text + from, '\n', token->offset - from)) {
        move_to(writer, span, token);
        from = token->offset;
    }
    strbuf_add_bytes(writer->arena, writer->out, text + from, token->offset + token->size - from);
    for (uint32_t i = 0; token->word == WORD_LITERAL && i < token->size; i++)
        writer->line += text[token->offset + i] == '\n';
    writer->previous = at;
}

/* No call can choose this function, but it ends a lookup just as the one left out did. */
static void write_placeholder(struct writer *writer, const struct span *span,
                              const struct decl *decl) {
    const struct token *name = &writer->tokens->items[decl->name_at];
    write_pragmas(writer);
    write_marker(writer, span, name->line);
    strbuf_addf(writer->arena, writer->out,
                "template <class __T> void %.*s(typename __T::__left_out_%u);", (int)name->size,
                writer->tokens->text + name->offset, ++writer->placeholders);
}

size_t emit_kept(struct arena *a, const struct outline *outline, struct strbuf *out) {
    const struct tokens *tokens = outline->tokens;
    const bool *kept = kept_tokens(a, outline);
    const struct span *span = tokens->spans.items, *last_span = span + tokens->spans.count - 1;
    struct writer writer = {a, tokens, out};
    size_t pragma = 0, decl = 0, written = 0;
    write_marker(&writer, span, 1); /* the first one names the source */
    for (uint32_t at = FIRST_TOKEN; at <= tokens->end; at++) {
        for (; pragma < tokens->pragmas.count && tokens->pragmas.items[pragma].before == at;
             pragma++)
            if (kept[at] || !binds_to_next(tokens->pragmas.items[pragma].text))
                queue_pragma(&writer, tokens->pragmas.items[pragma].text);
        while (span < last_span && span[1].first <= at)
            span++;
        if (kept[at])
            write_token(&writer, span, at);
        written += kept[at];
        for (; decl < outline->decls.count && outline->decls.items[decl]->first == at; decl++)
            if (outline->decls.items[decl]->hides_name)
                write_placeholder(&writer, span, outline->decls.items[decl]);
    }
    write_pragmas(&writer);
    strbuf_add_char(a, out, '\n');
    return written;
}
