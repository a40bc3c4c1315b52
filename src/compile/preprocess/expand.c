#include "compile/preprocess/expand.h"

#include "compile/preprocess/headers.h"
#include "compile/preprocess/macros.h"
#include "compile/preprocess/pragmas.h"

enum { DEEPEST_CALL = 200 };

struct range {
    size_t first, count;
};

struct argument {
    struct range written, expanded;
    struct pp_token string; /* PP_END until a `#` asks for it */
    bool is_expanded, is_omitted;
};

/* The room for one call of a macro. Later calls use it again. */
struct pp_call {
    VEC(struct argument) arguments;
    struct pp_tokens written, expanded, result;
    struct pp_call *next_spare;
};

static const struct pp_token seam = {"", .kind = PP_SEAM}, end = {"", .kind = PP_END};

static struct pp_token padding_for(const struct pp_token *token) {
    return (struct pp_token){"", .kind = PP_PADDING, .flags = token->flags & PP_AFTER_BLANK};
}

static struct pp_call *call_begin(struct preprocessor *p) {
    struct pp_call *call = p->spare_calls ? p->spare_calls : ARENA_NEW(p->arena, struct pp_call);
    p->spare_calls = call->next_spare;
    call->arguments.count = call->written.count = call->expanded.count = call->result.count = 0;
    return call;
}

static void push_context(struct preprocessor *p, struct pp_context context) {
    *VEC_ADD(p->arena, &p->contexts) = context;
}

static void push_token(struct preprocessor *p, const struct pp_token *token) {
    push_context(p, (struct pp_context){.name = *token, .has_name_pending = true});
}

static struct pp_context *top_context(const struct preprocessor *p) {
    return &p->contexts.items[p->contexts.count - 1];
}

static void pop_context(struct preprocessor *p) {
    struct pp_context *context = &p->contexts.items[--p->contexts.count];
    if (context->macro)
        context->macro->is_expanding = false;
    if (context->call) {
        context->call->next_spare = p->spare_calls;
        p->spare_calls = context->call;
    }
}

static void mark_predefined(struct pp_token *token, const struct pp_token *macro_name) {
    token->flags |= PP_PREDEFINED;
    token->system = macro_name->system;
}

/* False at the context's end. */
static bool take_from(struct pp_context *context, struct pp_token *token) {
    if (context->has_name_pending) {
        context->has_name_pending = false;
        *token = context->name;
        return true;
    }
    if (context->at == context->end)
        return false;
    *token = *context->at++;
    if (!context->macro)
        return true;
    token->line = context->name.line;
    token->column = context->name.column;
    if (context->macro->is_predefined && !context->call)
        mark_predefined(token, &context->name);
    return true;
}

/* The last token that was read comes again. */
static void put_back(struct preprocessor *p, const struct pp_token *token) {
    if (!p->contexts.count) {
        p->lookahead = *token;
        p->has_lookahead = true;
    } else if (top_context(p)->at) {
        top_context(p)->at--;
    } else {
        top_context(p)->has_name_pending = true;
    }
}

static void spend(struct preprocessor *p, uint64_t work) {
    if (work > p->work_left)
        pp_give_up(p, "a macro that expands too far");
    else
        p->work_left -= work;
}

static void paste_two(struct preprocessor *p, struct pp_token *left, const struct pp_token *right) {
    uint32_t size = left->size + right->size;
    char *text = arena_alloc(p->arena, (size_t)size + 1);
    struct pp_lexer lexer = pp_lexer_start(text, NULL, p->has_spaceship);
    struct pp_token whole;
    spend(p, size);
    memcpy(text, left->text, left->size);
    memcpy(text + left->size, right->text, right->size);
    pp_lex(&lexer, &whole);
    if (whole.size != size)
        pp_give_up(p, "a `##` that gives no token");
    else
        pp_check_token(p, &whole);
    p->latest_system = (unsigned char)p->file->lexer.system;
    left->text = text;
    left->size = size;
    left->kind = whole.kind;
    left->flags &= PP_AFTER_BLANK | PP_PREDEFINED;
}

static void paste_all(struct preprocessor *p, struct pp_token left) {
    struct pp_token right = left;
    left.flags &= (unsigned char)~PP_PASTES;
    while (!p->doubt && right.flags & PP_PASTES) {
        if (!take_from(top_context(p), &right) || pp_is_padding(&right))
            pp_give_up(p, "an unusual `##`");
        else
            paste_two(p, &left, &right);
    }
    push_token(p, &left);
}

/* False if it gave a padding for a context that ended or a token that it pasted. */
static bool read_context(struct preprocessor *p, struct pp_token *token) {
    if (!take_from(top_context(p), token)) {
        pop_context(p);
        *token = seam;
        return false;
    }
    if (!(token->flags & PP_PASTES))
        return true;
    paste_all(p, *token);
    *token = padding_for(token);
    return false;
}

/* Gives the macro that the token names, unless that is being expanded already. */
static struct pp_macro *next_raw(struct preprocessor *p, struct pp_token *token) {
    for (bool is_read = false; !is_read;) {
        is_read = true;
        if (p->doubt)
            *token = end;
        else if (!p->contexts.count)
            p->read(p, token);
        else
            is_read = read_context(p, token) || !pp_in_directive(p);
    }
    if (token->kind != PP_NAME || token->flags & PP_NEVER_EXPANDS)
        return NULL;
    struct pp_macro *macro = pp_macro_find(p, token);
    if (!macro || !macro->is_expanding)
        return macro;
    token->flags |= PP_NEVER_EXPANDS;
    return NULL;
}

struct pp_token pp_next_unexpanded(struct preprocessor *p) {
    struct pp_token token;
    do
        next_raw(p, &token);
    while (pp_is_padding(&token));
    return token;
}

struct pp_token pp_next_solid(struct preprocessor *p) {
    struct pp_token token;
    do
        pp_next(p, &token);
    while (pp_is_padding(&token));
    return token;
}

/* The arguments of a call. */

static bool take_open_parenthesis(struct preprocessor *p) {
    struct pp_token token, padding = end;
    for (next_raw(p, &token); pp_is_padding(&token); next_raw(p, &token))
        if (padding.kind != PP_PADDING ||
            (token.kind == PP_SEAM && !(padding.flags & PP_AFTER_BLANK)))
            padding = token;
    if (pp_is(&token, "("))
        return true;
    if (p->doubt || (token.kind == PP_END && !p->contexts.count))
        return false;
    put_back(p, &token);
    if (padding.kind != PP_END)
        push_token(p, &padding);
    return false;
}

/* Gives the token that ends it. */
static struct pp_token read_argument(struct preprocessor *p, struct pp_call *call,
                                     bool takes_commas) {
    struct pp_tokens *written = &call->written;
    struct range range = {written->count};
    struct pp_token token;
    for (size_t depth = 0; next_raw(p, &token), token.kind != PP_END;) {
        char mark = token.kind == PP_PUNCTUATOR ? token.text[0] : '\0';
        if (!depth && (mark == ')' || (mark == ',' && !takes_commas)))
            break;
        depth += mark == '(';
        depth -= mark == ')';
        if (written->count > range.first || !pp_is_padding(&token))
            pp_tokens_add(p->arena, written, &token);
    }
    while (written->count > range.first && pp_is_padding(&written->items[written->count - 1]))
        written->count--;
    range.count = written->count - range.first;
    pp_tokens_add(p->arena, written, &end);
    VEC_ADD(p->arena, &call->arguments)->written = range;
    return token;
}

static bool read_arguments(struct preprocessor *p, const struct pp_macro *macro,
                           struct pp_call *call) {
    size_t wanted = macro->parameter_count;
    struct pp_token last;
    do
        last = read_argument(p, call, macro->is_variadic && call->arguments.count + 1 == wanted);
    while (pp_is(&last, ","));
    bool is_empty = call->arguments.count == 1 && !call->arguments.items[0].written.count;
    if (macro->is_variadic && call->arguments.count + 1 == wanted) {
        *VEC_ADD(p->arena, &call->arguments) =
            (struct argument){{call->written.count - 1}, .is_omitted = true};
    } else if (macro->is_variadic && is_empty && !p->is_strict) {
        call->arguments.items[0].is_omitted = true;
    }
    return last.kind != PP_END && (call->arguments.count == wanted || (!wanted && is_empty));
}

static void expand_argument(struct preprocessor *p, struct pp_call *call, size_t number) {
    struct argument *argument = &call->arguments.items[number];
    const struct pp_token *first = call->written.items + argument->written.first;
    struct pp_token token;
    if (argument->is_expanded)
        return;
    argument->is_expanded = true;
    argument->expanded.first = call->expanded.count;
    push_context(p, (struct pp_context){first, first + argument->written.count + 1});
    p->open_expansions++;
    for (pp_next(p, &token); token.kind != PP_END; pp_next(p, &token))
        pp_tokens_add(p->arena, &call->expanded, &token);
    p->open_expansions--;
    pop_context(p);
    argument->expanded.count = call->expanded.count - argument->expanded.first;
}

/* Putting the arguments into the body. */

struct substitution {
    struct preprocessor *p;
    const struct pp_macro *macro;
    const struct pp_token *name;
    struct pp_call *call;
    size_t option_start; /* of the open `__VA_OPT__` in the result; SIZE_MAX outside one */
};

static void add_result(struct substitution *s, struct pp_token token) {
    pp_tokens_add(s->p->arena, &s->call->result, &token);
}

static bool follows_paste(const struct pp_macro *macro, const struct pp_token *token) {
    return token > macro->body && token[-1].flags & PP_PASTES;
}

static bool takes_expanded(const struct pp_macro *macro, const struct pp_token *parameter) {
    return !(parameter->flags & (PP_PASTES | PP_STRINGIFIES)) && !follows_paste(macro, parameter);
}

static struct pp_token stringify(struct preprocessor *p, const struct pp_token *at, size_t count) {
    struct strbuf text = {0};
    enum pp_spacing spacing = PP_SPACING_OPEN;
    strbuf_add_char(p->arena, &text, '"');
    for (; count--; at++) {
        if (pp_is_padding(at)) {
            spacing = pp_spacing_after(spacing, at);
            continue;
        }
        if (text.size > 1 && pp_has_blank(spacing, at))
            strbuf_add_char(p->arena, &text, ' ');
        spacing = PP_SPACING_OPEN;
        if (at->kind == PP_STRING || at->kind == PP_CHARACTER)
            strbuf_add(p->arena, &text,
                       path_map_escape(p->arena, str_slice(p->arena, at->text, at->size)));
        else
            strbuf_add_bytes(p->arena, &text, at->text, at->size);
    }
    strbuf_add_char(p->arena, &text, '"');
    spend(p, text.size);
    return (struct pp_token){text.data, (uint32_t)text.size, .kind = PP_STRING,
                             .system = p->latest_system};
}

/* For a parameter after `##`. An empty argument leaves the left side alone, and in
 * `, ## __VA_ARGS__` an omitted one takes the comma with it. */
static void settle_paste(struct substitution *s, const struct pp_token *parameter) {
    struct pp_tokens *result = &s->call->result;
    const struct argument *argument = &s->call->arguments.items[parameter->line];
    if (!result->count || parameter->flags & (PP_PASTES | PP_STRINGIFIES) ||
        result->count == s->option_start)
        return;
    struct pp_token *last = &result->items[result->count - 1];
    bool is_comma = s->macro->is_variadic && parameter->line + 1 == s->macro->parameter_count &&
                    pp_is(last, ",");
    if (is_comma && argument->is_omitted)
        result->count--;
    else if (is_comma || !argument->written.count)
        last->flags &= (unsigned char)~PP_PASTES;
}

static void add_left_padding(struct substitution *s, const struct pp_token *token) {
    if ((!pp_in_directive(s->p) || s->p->pads_in_directive) && token > s->macro->body &&
        !follows_paste(s->macro, token) && s->call->result.count != s->option_start)
        add_result(s, padding_for(token));
}

static void add_argument(struct substitution *s, const struct pp_token *parameter) {
    struct pp_call *call = s->call;
    const struct argument *argument = &call->arguments.items[parameter->line];
    bool is_expanded = takes_expanded(s->macro, parameter);
    struct range range = is_expanded ? argument->expanded : argument->written;
    const struct pp_token *tokens = (is_expanded ? &call->expanded : &call->written)->items;
    if (follows_paste(s->macro, parameter))
        settle_paste(s, parameter);
    add_left_padding(s, parameter);
    if (parameter->flags & PP_STRINGIFIES)
        add_result(s, argument->string);
    else
        for (size_t i = range.first; i < range.first + range.count; i++)
            if (call->result.count != s->option_start || !pp_is_padding(&tokens[i]))
                add_result(s, tokens[i]);
    if (parameter->flags & PP_PASTES && (range.count || parameter->flags & PP_STRINGIFIES))
        call->result.items[call->result.count - 1].flags |= PP_PASTES;
    if (!(parameter->flags & PP_PASTES) && !pp_in_directive(s->p))
        add_result(s, seam);
}

static bool has_variadic_tokens(struct substitution *s) {
    size_t last = s->macro->parameter_count - 1;
    expand_argument(s->p, s->call, last);
    struct range range = s->call->arguments.items[last].expanded;
    for (size_t i = range.first; i < range.first + range.count; i++)
        if (!pp_is_padding(&s->call->expanded.items[i]))
            return true;
    return false;
}

/* Gives the last token that it has dealt with. */
static const struct pp_token *add_body_token(struct substitution *s, const struct pp_token *at) {
    struct pp_tokens *result = &s->call->result;
    if (at->kind == PP_PARAMETER) {
        add_argument(s, at);
    } else if (at->kind == PP_OPTION_START) {
        if (at > s->macro->body)
            add_result(s, padding_for(at));
        s->option_start = result->count;
        for (bool is_left_out = !has_variadic_tokens(s);
             is_left_out && at[1].kind != PP_OPTION_END;)
            at++;
    } else if (at->kind == PP_OPTION_END) {
        while (s->p->dialect->release < 12 && result->count > s->option_start &&
               pp_is_padding(&result->items[result->count - 1]))
            result->count--;
        s->option_start = SIZE_MAX;
        add_result(s, seam);
    } else {
        add_result(s, *at);
        if (s->macro->is_predefined)
            mark_predefined(&result->items[result->count - 1], s->name);
    }
    return at;
}

static void prepare_argument(struct substitution *s, const struct pp_token *parameter) {
    struct argument *argument = &s->call->arguments.items[parameter->line];
    if (takes_expanded(s->macro, parameter))
        expand_argument(s->p, s->call, parameter->line);
    else if (parameter->flags & PP_STRINGIFIES && argument->string.kind == PP_END)
        argument->string = stringify(s->p, s->call->written.items + argument->written.first,
                                     argument->written.count);
}

/* All arguments are expanded first, in this order, which `__COUNTER__` can tell. */
static void substitute(struct substitution *s) {
    const struct pp_token *body = s->macro->body, *body_end = body + s->macro->size;
    for (const struct pp_token *at = body; at < body_end; at++)
        if (at->kind == PP_PARAMETER)
            prepare_argument(s, at);
    for (const struct pp_token *at = body; at < body_end && !s->p->doubt; at++) {
        size_t before = s->call->result.count;
        at = add_body_token(s, at);
        spend(s->p, s->call->result.count > before ? s->call->result.count - before : 0);
    }
}

static bool enter_function(struct preprocessor *p, struct pp_macro *macro,
                           const struct pp_token *name) {
    p->stage = PP_BEFORE_ARGUMENTS;
    bool is_call = take_open_parenthesis(p);
    struct pp_call *call = is_call ? call_begin(p) : NULL;
    p->stage = PP_IN_ARGUMENTS;
    if (is_call && !read_arguments(p, macro, call))
        pp_give_up(p, "a macro with the wrong arguments");
    p->stage = PP_IN_TEXT;
    if (!is_call || p->doubt)
        return false;
    substitute(&(struct substitution){p, macro, name, call, SIZE_MAX});
    const struct pp_token *first = call->result.count ? call->result.items : &end;
    push_context(p, (struct pp_context){first, first + call->result.count, macro, call, *name});
    return true;
}

/* The compiler's own macros. */

/* NULL unless `(name)` or `(scope::name)` follows. */
static const char *read_tested_name(struct preprocessor *p) {
    struct pp_token open = pp_next_solid(p), name = pp_next_solid(p), next = pp_next_solid(p);
    const char *text = str_slice(p->arena, name.text, name.size);
    if (name.kind == PP_NAME && pp_is(&next, "::")) {
        name = pp_next_solid(p);
        next = pp_next_solid(p);
        text = str_printf(p->arena, "%s::%.*s", text, (int)name.size, name.text);
    }
    return pp_is(&open, "(") && name.kind == PP_NAME && pp_is(&next, ")") ? text : NULL;
}

static const char *ask_compiler(struct preprocessor *p, const struct pp_token *test) {
    const char *name = read_tested_name(p);
    return name ? pp_ask(p, str_slice(p->arena, test->text, test->size), name, NULL) : NULL;
}

static const char *builtin_text(struct preprocessor *p, enum pp_builtin builtin,
                                const struct pp_token *name) {
    switch (builtin) {
    case PP_FILE:
        return pp_file_literal(p);
    case PP_LINE:
        return str_printf(p->arena, "%u", (unsigned)(p->object_line ? p->object_line : name->line));
    case PP_COUNTER:
        return str_printf(p->arena, "%u", p->counter++);
    case PP_ASKS_COMPILER:
        return ask_compiler(p, name);
    default:
        return NULL;
    }
}

static bool enter_pragma(struct preprocessor *p, struct pp_token *name) {
    /* gcc 11 does not wait until an argument is in its place. */
    if ((p->open_expansions && p->dialect->release >= 12) || pp_in_directive(p))
        return false;
    struct pp_token open = pp_next_solid(p), literal = pp_next_solid(p), close = pp_next_solid(p);
    if (pp_is(&open, "(") && literal.kind == PP_STRING && literal.text[0] == '"' &&
        literal.text[literal.size - 1] == '"' && pp_is(&close, ")"))
        pp_pragma_operator(p, name, &literal);
    else
        pp_give_up(p, "an unusual `_Pragma`");
    push_token(p, &seam);
    return true;
}

static bool enter_builtin(struct preprocessor *p, enum pp_builtin builtin, struct pp_token *name) {
    if (builtin == PP_PRAGMA)
        return enter_pragma(p, name);
    if (builtin == PP_HAS_INCLUDE && pp_in_directive(p) && !p->open_expansions)
        return false; /* the condition's reader takes it */
    const char *text = builtin_text(p, builtin, name);
    if (!text) {
        pp_give_up(p, str_printf(p->arena, "this use of `%.*s`", (int)name->size, name->text));
        return false;
    }
    p->latest_system = name->system;
    push_token(p, &(struct pp_token){text, (uint32_t)strlen(text), name->line, name->column,
                                     *text == '"' ? PP_STRING : PP_NUMBER,
                                     p->contexts.count ? PP_PREDEFINED : 0, name->system});
    return true;
}

/* False if the name stays as it is. */
static bool enter(struct preprocessor *p, struct pp_macro *macro, struct pp_token *name) {
    if (macro->builtin)
        return enter_builtin(p, macro->builtin, name);
    if (!macro->is_function)
        push_context(
            p, (struct pp_context){macro->body, macro->body + macro->size, macro, .name = *name});
    else if (!enter_function(p, macro, name))
        return false;
    spend(p, macro->size);
    macro->is_expanding = true;
    return true;
}

void pp_next(struct preprocessor *p, struct pp_token *token) {
    for (struct pp_macro *macro; (macro = next_raw(p, token));) {
        if (!p->open_calls && !p->contexts.count)
            p->object_line = macro->is_function ? 0 : token->line;
        if (++p->open_calls > DEEPEST_CALL)
            pp_give_up(p, "macros that are nested too deeply");
        bool is_entered = !p->doubt && enter(p, macro, token);
        p->open_calls--;
        if (is_entered && !pp_in_directive(p))
            *token = padding_for(token);
        if (!is_entered || !pp_in_directive(p))
            return;
    }
}
