/* Files and their directives. */
#include "compile/preprocess/condition.h"
#include "compile/preprocess/expand.h"
#include "compile/preprocess/macros.h"
#include "compile/preprocess/pragmas.h"
#include "compile/preprocess/recording.h"

static void write_in_file(struct preprocessor *p) {
    p->writer.file = p->file->header->escaped_path;
    p->writer.file_number = pp_header_number(p, p->file->header);
}

static void enter_file(struct preprocessor *p, struct pp_found found) {
    const struct pp_file *includer = p->file;
    if (!pp_header_open(p, found))
        return;
    pp_file_push(p, found);
    struct pp_file *file = p->file;
    enum pp_system system = file->lexer.system;
    file->lexer = pp_lexer_start(found.header->text.start, &found.header->text, p->has_spaceship);
    file->lexer.system = system;
    bool is_source = file->depth == 1;
    if (!is_source)
        pp_write_move(&p->writer, includer->lexer.line, includer->lexer.system);
    write_in_file(p);
    pp_write_marker(&p->writer, 1, is_source ? "" : " 1", system);
    pp_recording_enter(p);
}

/* From gcc 15 on, `-Wall` warns of a guard whose `#define` is misspelt. */
static void keep_guard(struct preprocessor *p, const struct pp_token *guard) {
    pp_header_set_guard(p, p->file->header, guard);
    if (p->dialect->release >= 15 && p->file->defines_second && guard->kind == PP_NAME &&
        !guard->system && !pp_macro_find(p, guard))
        pp_give_up(p, "a guard that it does not define");
}

static void leave_file(struct preprocessor *p) {
    struct pp_file *file = p->file, *includer = file->includer;
    if (p->conditions.count != file->outer_conditions)
        pp_give_up(p, "an `#if` without its `#endif`");
    if (file->outer_lines == 1)
        keep_guard(p, &file->guard);
    pp_recording_leave(p);
    pp_file_pop(p);
    write_in_file(p);
    if (file->depth > 1)
        pp_write_marker(&p->writer, includer->lexer.line ? includer->lexer.line + 1 : 0, " 2",
                        includer->lexer.system);
}

/* Passes the rest of a directive that does not count. */
static void skip_directive(struct preprocessor *p) {
    struct pp_lexer *lexer = &p->file->lexer;
    struct pp_token token;
    for (pp_lex(lexer, &token); token.kind != PP_END; pp_lex(lexer, &token))
        if (token.kind == PP_INVALID)
            pp_check_token(p, &token);
}

static void expect_end(struct preprocessor *p) {
    if (pp_next_unexpanded(p).kind != PP_END)
        pp_give_up(p, "more words after a directive");
}

/* `X`, if the condition is `!defined X` or `!defined(X)`. */
static struct pp_token guard_of_condition(struct pp_lexer lexer) {
    struct pp_token words[6];
    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        pp_lex(&lexer, &words[i]);
    bool is_enclosed = pp_is(&words[2], "(") && pp_is(&words[4], ")");
    bool is_guard = pp_is(&words[0], "!") && pp_is(&words[1], "defined") &&
                    words[is_enclosed ? 5 : 3].kind == PP_END;
    return is_guard ? words[2 + is_enclosed] : (struct pp_token){""};
}

static bool test_holds(struct preprocessor *p, const struct pp_token *directive) {
    struct pp_file *file = p->file;
    bool is_outer = p->conditions.count == file->outer_conditions;
    if (pp_is(directive, "if")) {
        if (is_outer)
            file->guard = guard_of_condition(file->lexer);
        return pp_condition_holds(p);
    }
    struct pp_token name = pp_next_unexpanded(p);
    if (name.kind != PP_NAME || pp_is_operator_name(&name)) {
        pp_give_up(p, "an unusual condition");
        return false;
    }
    expect_end(p);
    if (is_outer && pp_is(directive, "ifndef"))
        file->guard = name;
    return (pp_macro_find(p, &name) != NULL) == pp_is(directive, "ifdef");
}

static void open_condition(struct preprocessor *p, const struct pp_token *directive) {
    bool holds = !p->is_skipping && test_holds(p, directive);
    *VEC_ADD(p->arena, &p->conditions) =
        (struct pp_condition){holds || p->is_skipping, p->is_skipping};
    p->is_skipping = !holds;
}

static void continue_condition(struct preprocessor *p, const struct pp_token *directive) {
    size_t open = p->conditions.count - p->file->outer_conditions;
    struct pp_condition *condition = open ? &p->conditions.items[p->conditions.count - 1] : NULL;
    bool ends = pp_is(directive, "endif"), is_else = pp_is(directive, "else");
    if (!condition || (condition->has_else && !ends)) {
        pp_give_up(p, "a branch without its `#if`");
        return;
    }
    if ((ends || is_else) && !condition->was_skipping) {
        pp_read_words(p, &p->file->lexer);
        if (p->words.count)
            pp_warn(p, "more words after a directive");
    }
    if (ends) {
        p->is_skipping = condition->was_skipping;
        p->conditions.count--;
        return;
    }
    p->file->outer_lines += open == 1;
    p->is_skipping = condition->is_settled || !(is_else || pp_condition_holds(p));
    condition->is_settled |= !p->is_skipping;
    condition->has_else = is_else;
}

static void define(struct preprocessor *p, const struct pp_token *directive) {
    p->file->defines_second |= p->file->directives == 2;
    pp_read_words(p, &p->file->lexer);
    (pp_is(directive, "define") ? pp_macro_define : pp_macro_undefine)(p, &p->words);
}

static void include(struct preprocessor *p, const struct pp_token *directive) {
    struct pp_found found = pp_find_named_header(p, pp_is(directive, "include_next"));
    expect_end(p);
    enter_file(p, found);
}

static void pragma(struct preprocessor *p, const struct pp_token *directive) {
    pp_read_words(p, &p->file->lexer);
    pp_pragma_directive(p, directive);
}

static void refuse(struct preprocessor *p, const struct pp_token *directive) {
    pp_give_up(p, str_printf(p->arena, "`#%.*s`", (int)directive->size, directive->text));
}

/* The most common come first. Any other is refused, unless it is skipped. */
static const struct directive {
    const char *name;
    void (*run)(struct preprocessor *p, const struct pp_token *directive);
    bool runs_when_skipping, may_be_in_arguments;
} directives[] = {
    {"include", include},
    {"define", define},
    {"endif", continue_condition, true, true},
    {"if", open_condition, true, true},
    {"pragma", pragma, false, true},
    {"ifdef", open_condition, true, true},
    {"ifndef", open_condition, true, true},
    {"else", continue_condition, true, true},
    {"elif", continue_condition, true, true},
    {"undef", define},
    {"include_next", include},
    {"elifdef", refuse, true},
    {"elifndef", refuse, true},
};

static const struct directive *directive_named(const struct pp_token *name) {
    static const struct directive other = {"", refuse};
    for (size_t i = 0; i < ARRAY_LEN(directives); i++)
        if (pp_is(name, directives[i].name))
            return &directives[i];
    return &other;
}

static void read_directive(struct preprocessor *p, const struct pp_token *hash) {
    struct pp_file *file = p->file;
    enum pp_stage stage = p->stage;
    struct pp_token name;
    file->lexer.is_in_directive = true;
    pp_lex(&file->lexer, &name);
    name.line = hash->line;
    file->directives += name.kind != PP_END;
    const struct directive *directive = directive_named(&name);
    if (name.kind == PP_INVALID)
        refuse(p, &name);
    else if (p->is_skipping && directive->run == include)
        pp_lex_header_name(&file->lexer, &name); /* in which `/` starts no comment */
    else if (name.kind != PP_END && (!p->is_skipping || directive->runs_when_skipping))
        (stage == PP_IN_TEXT || directive->may_be_in_arguments ? directive->run : refuse)(p, &name);
    if (p->file == file)
        skip_directive(p);
    file->lexer.is_in_directive = false;
    p->stage = stage;
}

static void start_line(struct preprocessor *p, struct pp_token *token) {
    if (p->stage == PP_IN_ARGUMENTS)
        token->flags |= PP_AFTER_BLANK;
    if (p->stage == PP_IN_TEXT)
        pp_write_line_start(&p->writer, token);
}

/* False if the token starts a directive or is skipped. */
static bool is_for_text(struct preprocessor *p, struct pp_token *token) {
    bool starts_line = token->flags & PP_STARTS_LINE;
    p->file->outer_lines += starts_line && p->conditions.count == p->file->outer_conditions;
    if (starts_line && pp_is(token, "#") && p->stage != PP_BEFORE_ARGUMENTS) {
        read_directive(p, token);
        return false;
    }
    if (p->is_skipping && !pp_in_directive(p)) {
        if (token->kind == PP_INVALID)
            pp_check_token(p, token);
        pp_skip_plain_line(&p->file->lexer);
        return false;
    }
    if (starts_line)
        start_line(p, token);
    if (token->kind != PP_PUNCTUATOR && (token->kind != PP_NAME || token->text[0] == '_'))
        pp_check_token(p, token);
    return true;
}

static void read_token(struct preprocessor *p, struct pp_token *token) {
    do {
        if (p->doubt)
            *token = (struct pp_token){""};
        else if (p->has_lookahead)
            *token = p->lookahead;
        else
            pp_lex(&p->file->lexer, token);
        if (token->flags & PP_STARTS_LINE && !p->has_lookahead && p->stage == PP_IN_TEXT)
            p->line_start = *token;
        p->has_lookahead = false;
    } while (token->kind != PP_END && !is_for_text(p, token));
    p->latest_system = token->system;
}

/* Reads on until the file that is now open has ended. */
static void write_file(struct preprocessor *p) {
    const struct pp_file *last = p->file;
    while (!p->doubt) {
        struct pp_token token;
        pp_next(p, &token);
        if (token.kind != PP_END)
            pp_write_token(&p->writer, &token);
        else if (p->file != last)
            leave_file(p);
        else
            return;
    }
}

static void read_whole(struct preprocessor *p, struct pp_found found) {
    const struct pp_file *includer = p->file;
    enter_file(p, found);
    if (p->file == includer)
        return;
    write_file(p);
    leave_file(p);
}

/* Such a file has directives alone, and stands at line 0 when they have been read. */
static void read_definitions(struct preprocessor *p, const char *name, const char *lines) {
    struct pp_header header = {name, name};
    struct pp_file file = {arena_copy(p->arena, &header, sizeof header), .depth = 1,
                           .is_command_line = true};
    p->file = arena_copy(p->arena, &file, sizeof file);
    p->writer.file = name;
    pp_write_marker(&p->writer, 0, "", PP_USER);
    if (!pp_text_clean(p->arena, str_dup(p->arena, lines), strlen(lines), &p->file->header->text))
        pp_give_up(p, "unusual bytes");
    p->file->lexer =
        pp_lexer_start(p->file->header->text.start, &p->file->header->text, p->has_spaceship);
    write_file(p);
    p->file->lexer.line = 0;
}

static void start(struct preprocessor *p) {
    const struct pp_dialect *dialect = p->dialect;
    p->writer.file = path_map_escape(p->arena, p->request->source);
    pp_write_marker(&p->writer, 0, "", PP_USER);
    if (dialect->working_folder)
        strbuf_addf(p->arena, &p->writer.text, "# 1 %s\n", dialect->working_folder);
    p->has_spaceship = strstr(dialect->predefined, "#define __cpp_impl_three_way_comparison ");
    p->has_openmp = strstr(dialect->predefined, "#define _OPENMP ");
    p->has_openacc = strstr(dialect->predefined, "#define _OPENACC ");
    p->is_strict = strstr(dialect->predefined, "#define __STRICT_ANSI__ ");
    pp_macros_start(p);
    p->defines_predefined = true;
    read_definitions(p, "<built-in>", dialect->predefined);
    p->defines_predefined = false;
    read_definitions(p, "<command-line>", dialect->defines);
}

const char *preprocess(struct arena *a, const struct pp_request *request, struct strbuf *text) {
    enum { FREE_WORK = 1 << 20 };
    const struct pp_dialect *dialect = request->dialect;
    struct preprocessor *p = ARENA_NEW(a, struct preprocessor);
    p->arena = a;
    p->request = request;
    p->dialect = dialect;
    p->writer = (struct pp_writer){a, *text, .follows_each_token = dialect->release >= 13};
    p->work_left = FREE_WORK;
    p->options.targets = "";
    p->search = (struct header_search){request->inputs_arena, request->inputs};
    p->names_in_folders = arena_array(a, dialect->folders.count, sizeof *p->names_in_folders);
    p->read = read_token;
    start(p);
    struct pp_found source = pp_header_at(p, request->source);
    inputs_add(p->search.arena, p->search.inputs, INPUT_OWN, request->source);
    if (dialect->reads_predef_header)
        read_whole(p, pp_header_find(p, "stdc-predef.h", PP_SEARCH_ANGLED, false));
    for (size_t i = 0; i < request->forced.count; i++)
        read_whole(p, pp_header_find(p, request->forced.items[i], PP_SEARCH_FORCED, false));
    p->file->depth = 0;
    read_whole(p, source);
    if (p->writer.has_far_column)
        pp_give_up(p, "a line so long that gcc loses its columns");
    if (p->writer.is_line_open)
        strbuf_add_char(a, &p->writer.text, '\n');
    if (request->replayed_size)
        *request->replayed_size = p->replayed_size;
    *text = p->writer.text;
    return p->doubt;
}
