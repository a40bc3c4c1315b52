#include "compile/preprocess/macros.h"

/* `release` is the first gcc that has it. */
static const struct {
    const char *name;
    enum pp_builtin builtin;
    unsigned release;
} builtins[] = {
    {"__FILE__", PP_FILE},
    {"__LINE__", PP_LINE},
    {"__COUNTER__", PP_COUNTER},
    {"_Pragma", PP_PRAGMA},
    {"__has_include", PP_HAS_INCLUDE},
    {"__has_include_next", PP_HAS_INCLUDE},
    {"__has_attribute", PP_ASKS_COMPILER},
    {"__has_c_attribute", PP_ASKS_COMPILER},
    {"__has_cpp_attribute", PP_ASKS_COMPILER},
    {"__has_builtin", PP_ASKS_COMPILER},
    {"__has_feature", PP_ASKS_COMPILER, 14},
    {"__has_extension", PP_ASKS_COMPILER, 14},
    {"__has_embed", PP_UNSUPPORTED, 15},
    {"__FILE_NAME__", PP_UNSUPPORTED, 12},
    {"__BASE_FILE__", PP_UNSUPPORTED},
    {"__INCLUDE_LEVEL__", PP_UNSUPPORTED},
    {"__DATE__", PP_UNSUPPORTED},
    {"__TIME__", PP_UNSUPPORTED},
    {"__TIMESTAMP__", PP_UNSUPPORTED},
};

static struct pp_token name_token(const char *name) {
    return (struct pp_token){name, (uint32_t)strlen(name), .kind = PP_NAME};
}

void pp_macro_put(struct arena *a, struct strbuf *out, const char *name, size_t size,
                  const struct pp_macro *macro) {
    pp_put_text(a, out, name, size);
    pp_put_number(a, out, macro != NULL);
    if (!macro)
        return;
    const uint64_t numbers[] = {macro->is_function, macro->is_variadic, macro->is_predefined,
                                macro->parameter_count, macro->size};
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        pp_put_number(a, out, numbers[i]);
    if (macro->parameter_count)
        pp_put_text(a, out, macro->parameters, strlen(macro->parameters));
    for (const struct pp_token *at = macro->body; at < macro->body + macro->size; at++) {
        pp_put_text(a, out, at->text, at->size);
        pp_put_number(a, out, at->kind);
        pp_put_number(a, out, at->flags);
        pp_put_number(a, out, at->system);
        if (at->kind == PP_PARAMETER)
            pp_put_number(a, out, at->line);
    }
}

static struct pp_token take_body_token(struct pp_reader *reader, uint32_t parameter_count) {
    struct pp_token token = pp_take_text(reader);
    token.kind = (unsigned char)pp_take_number(reader, PP_OPTION_END);
    token.flags = (unsigned char)pp_take_number(reader, UINT8_MAX);
    token.system = (unsigned char)pp_take_number(reader, PP_SYSTEM_C);
    if (token.kind == PP_PARAMETER) {
        token.line = (uint32_t)pp_take_number(reader, UINT32_MAX);
        reader->is_damaged |= token.line >= parameter_count;
    }
    return token;
}

static struct pp_macro *take_macro(struct arena *a, struct pp_reader *reader) {
    struct pp_macro *macro = ARENA_NEW(a, struct pp_macro);
    macro->is_function = pp_take_number(reader, true);
    macro->is_variadic = pp_take_number(reader, true);
    macro->is_predefined = pp_take_number(reader, true);
    macro->parameter_count = (uint32_t)pp_take_number(reader, UINT32_MAX);
    macro->size = (uint32_t)pp_take_number(reader, (uint64_t)(reader->end - reader->at));
    macro->parameters = macro->parameter_count ? pp_take_text(reader).text : NULL;
    macro->body = arena_array(a, macro->size, sizeof *macro->body);
    for (uint32_t i = 0; i < macro->size; i++)
        macro->body[i] = take_body_token(reader, macro->parameter_count);
    return macro;
}

static void bind_name(struct preprocessor *p, const struct pp_token *name, struct pp_macro *macro) {
    p->macro_shapes[pp_name_shape(name)] = true;
    map_insert(p->arena, &p->macros, name->text, name->size)->value = macro;
}

void pp_macros_take(struct preprocessor *p, struct pp_reader *reader) {
    while (reader->at < reader->end && !reader->is_damaged) {
        struct pp_token name = pp_take_text(reader);
        struct pp_macro *macro = pp_take_number(reader, true) ? take_macro(p->arena, reader) : NULL;
        if (name.size)
            bind_name(p, &name, macro);
    }
}

void pp_macros_add_to_history(struct preprocessor *p, const char *written, size_t size) {
    struct digest digest = hash_bytes(written, size);
    hasher_add(&p->macro_history, &digest, sizeof digest);
}

/* A reserved name, such as `__CUDA_ARCH__`, is meant for libraries, so each value of it gets
 * recordings of its own. */
static void set_macro(struct preprocessor *p, const struct pp_token *name, struct pp_macro *macro) {
    bind_name(p, name, macro);
    if (p->log) {
        map_insert(p->log->arena, &p->log->changed, name->text, name->size)->value = macro;
    } else if (name->text[0] != '_') {
        map_insert(p->arena, &p->own_macros, name->text, name->size);
    } else {
        struct strbuf written = {0};
        pp_macro_put(p->arena, &written, name->text, name->size, macro);
        pp_macros_add_to_history(p, written.data, written.size);
    }
}

void pp_macros_start(struct preprocessor *p) {
    hasher_start(&p->macro_history);
    for (size_t i = 0; i < ARRAY_LEN(builtins); i++) {
        struct pp_token name = name_token(builtins[i].name);
        struct pp_macro macro = {.builtin = builtins[i].builtin};
        if (p->dialect->release >= builtins[i].release)
            bind_name(p, &name, arena_copy(p->arena, &macro, sizeof macro));
    }
}

static bool is_one_of(const struct pp_token *token, const char *const *names) {
    for (; *names; names++)
        if (token->text[0] == **names && pp_is(token, *names))
            return true;
    return false;
}

bool pp_is_operator_name(const struct pp_token *token) {
    static const char *const names[] = {"and",    "and_eq", "bitand", "bitor", "compl",  "not",
                                        "not_eq", "or",     "or_eq",  "xor",   "xor_eq", NULL};
    return is_one_of(token, names);
}

static bool is_variadic_word(const struct pp_token *token) {
    return token->text[0] == '_' && (pp_is(token, "__VA_ARGS__") || pp_is(token, "__VA_OPT__"));
}

/* In `"%"PRId64`, gcc takes a macro for a token of its own, and warns. */
static bool has_macro_as_suffix(const struct preprocessor *p, const struct pp_token *literal) {
    struct pp_token suffix = {literal->text + literal->size};
    for (; pp_is_name_character(suffix.text[-1]); suffix.text--)
        suffix.size++;
    return suffix.size && pp_macro_find(p, &suffix);
}

void pp_check_token(struct preprocessor *p, const struct pp_token *token) {
    if (token->kind == PP_STRAY || token->kind == PP_INVALID)
        pp_give_up(p, "an unusual character, literal or comment");
    else if ((token->kind == PP_STRING || token->kind == PP_CHARACTER) &&
             has_macro_as_suffix(p, token))
        pp_give_up(p, "a macro that touches a literal");
    else if (token->kind == PP_NAME && is_variadic_word(token))
        pp_warn(p, "`__VA_ARGS__` or `__VA_OPT__` out of place");
}

/* The words of a `#define`, on their way into a macro. */
struct definition {
    struct preprocessor *p;
    const struct pp_token *at, *end;
    struct pp_macro *macro;
};

static bool take(struct definition *d, const char *text) {
    bool is_next = d->at < d->end && pp_is(d->at, text);
    d->at += is_next;
    return is_next;
}

/* The count of parameters, if it is none of them. */
static uint32_t parameter_number(const struct preprocessor *p, const struct pp_token *token) {
    uint32_t number = 0;
    while (number < p->parameters.count && !pp_spell_alike(&p->parameters.items[number], token))
        number++;
    return number;
}

static bool read_parameter(struct definition *d) {
    struct preprocessor *p = d->p;
    struct pp_token name = name_token("__VA_ARGS__");
    bool is_named = d->at < d->end && d->at->kind == PP_NAME;
    if (is_named)
        name = *d->at++;
    d->macro->is_variadic = take(d, "...");
    if (is_named ? is_variadic_word(&name) || pp_is_operator_name(&name) : !d->macro->is_variadic)
        return false;
    pp_tokens_add(p->arena, &p->parameters, &name);
    return parameter_number(p, &name) == d->macro->parameter_count++;
}

static bool read_parameters(struct definition *d) {
    struct strbuf names = {0};
    if (take(d, ")"))
        return true;
    do {
        if (!read_parameter(d))
            return false;
        const struct pp_token *name = &d->p->parameters.items[d->p->parameters.count - 1];
        strbuf_add_bytes(d->p->arena, &names, name->text, name->size);
        strbuf_add_char(d->p->arena, &names, ',');
    } while (!d->macro->is_variadic && take(d, ","));
    d->macro->parameters = names.data;
    return take(d, ")");
}

static struct pp_token read_operand(struct definition *d) {
    struct pp_token token = *d->at++;
    uint32_t number = parameter_number(d->p, &token);
    if (token.kind == PP_NAME && number < d->macro->parameter_count) {
        token.kind = PP_PARAMETER;
        token.line = number;
    } else if (d->macro->is_variadic && pp_is(&token, "__VA_OPT__") && take(d, "(")) {
        token.kind = PP_OPTION_START;
    } else {
        pp_check_token(d->p, &token);
    }
    return token;
}

/* Takes a `#` before the token and a `##` after it into its flags. */
static bool read_body_token(struct definition *d, struct pp_token *token) {
    *token = read_operand(d);
    if (d->macro->is_function && pp_is(token, "#")) {
        unsigned char blank = token->flags & PP_AFTER_BLANK;
        if (d->at == d->end || (*token = read_operand(d)).kind != PP_PARAMETER)
            return false;
        token->flags =
            blank | PP_STRINGIFIES | (token->flags & PP_AFTER_BLANK ? PP_INNER_BLANK : 0);
    }
    if (!take(d, "##"))
        return !pp_is(token, "##");
    token->flags |= PP_PASTES | (d->at[-1].flags & PP_AFTER_BLANK ? PP_INNER_BLANK : 0);
    return d->at < d->end;
}

/* False if `__VA_OPT__` is nested or open, or has `##` at an edge. */
static bool close_options(struct pp_macro *macro) {
    unsigned depth = 0;
    for (uint32_t i = 0; i < macro->size; i++) {
        struct pp_token *token = &macro->body[i];
        if (token->kind == PP_OPTION_START && depth++)
            return false;
        depth += depth && pp_is(token, "(");
        if (depth && pp_is(token, ")") && !--depth)
            token->kind = PP_OPTION_END;
        if (token->kind >= PP_OPTION_START &&
            (token->flags & PP_PASTES || (i && token[-1].flags & PP_PASTES)))
            return false;
    }
    return !depth;
}

static bool read_body(struct definition *d) {
    struct pp_macro *macro = d->macro;
    macro->body = arena_array(d->p->arena, (size_t)(d->end - d->at), sizeof *macro->body);
    while (d->at < d->end)
        if (!read_body_token(d, &macro->body[macro->size++]))
            return false;
    if (macro->size)
        macro->body[0].flags &= (unsigned char)~PP_AFTER_BLANK;
    return !macro->is_variadic || close_options(macro);
}

static bool are_alike(const struct pp_macro *left, const struct pp_macro *right) {
    if (left->size != right->size || left->is_function != right->is_function ||
        left->is_variadic != right->is_variadic || !str_eq(left->parameters, right->parameters))
        return false;
    for (uint32_t i = 0; i < left->size; i++)
        if (!pp_spell_alike(&left->body[i], &right->body[i]) ||
            left->body[i].flags != right->body[i].flags)
            return false;
    return true;
}

/* Whether gcc may warn of any change to the macro. */
static bool is_reserved(const struct pp_token *name, const struct pp_macro *macro) {
    static const char *const free_names[] = {"__STDC_FORMAT_MACROS", "__STDC_LIMIT_MACROS",
                                             "__STDC_CONSTANT_MACROS", NULL};
    return macro->is_predefined ||
           (str_starts(name->text, "__STDC_") && !is_one_of(name, free_names));
}

static bool may_change(struct preprocessor *p, const struct pp_tokens *words) {
    const struct pp_token *name = words->items;
    if (!words->count || name->kind != PP_NAME || pp_is(name, "defined") ||
        pp_is_operator_name(name) || is_variadic_word(name))
        return false;
    const struct pp_macro *old = pp_macro_find(p, name);
    if (old && is_reserved(name, old))
        pp_warn(p, "a change to one of the compiler's macros");
    return !old || !old->builtin;
}

void pp_macro_define(struct preprocessor *p, const struct pp_tokens *words) {
    if (!may_change(p, words)) {
        pp_give_up(p, "a macro with an unusual name");
        return;
    }
    struct pp_macro *macro = ARENA_NEW(p->arena, struct pp_macro);
    struct definition d = {p, words->items + 1, words->items + words->count, macro};
    bool touches_name = d.at < d.end && !(d.at->flags & PP_AFTER_BLANK);
    p->parameters.count = 0;
    macro->is_predefined = p->defines_predefined;
    macro->is_function = touches_name && take(&d, "(");
    if ((touches_name && !(macro->is_function && read_parameters(&d))) || !read_body(&d))
        pp_give_up(p, "an unusual definition");
    const struct pp_macro *old = pp_macro_find(p, words->items);
    if (old && !are_alike(old, macro))
        pp_warn(p, "another definition of a macro");
    set_macro(p, words->items, macro);
}

void pp_macro_undefine(struct preprocessor *p, const struct pp_tokens *words) {
    if (!may_change(p, words) || words->count > 1)
        pp_give_up(p, "an unusual `#undef`");
    else
        set_macro(p, words->items, NULL);
}

struct pushed_macro {
    struct pp_macro *macro;
    struct pushed_macro *below;
};

void pp_macro_push(struct preprocessor *p, const struct pp_token *name) {
    struct map_entry *top = map_insert(p->arena, &p->pushed_macros, name->text, name->size);
    struct pushed_macro pushed = {pp_macro_find(p, name), top->value};
    if (pushed.macro && pushed.macro->builtin)
        pp_give_up(p, "a change to one of the compiler's macros");
    top->value = arena_copy(p->arena, &pushed, sizeof pushed);
    p->open_pushes++;
}

/* gcc reads the definition again, so this file now spells its tokens. */
void pp_macro_pop(struct preprocessor *p, const struct pp_token *name) {
    struct map_entry *top = map_find(&p->pushed_macros, name->text, name->size);
    const struct pushed_macro *pushed = top ? top->value : NULL;
    if (!pushed)
        return;
    const struct pp_macro *old = pp_macro_find(p, name);
    if ((old && old->is_expanding) || (pushed->macro && pushed->macro->is_expanding))
        pp_give_up(p, "a macro that replaces itself");
    top->value = pushed->below;
    p->open_pushes--;
    struct pp_macro *macro =
        pushed->macro ? arena_copy(p->arena, pushed->macro, sizeof *macro) : NULL;
    if (macro) {
        macro->body = arena_copy(p->arena, macro->body, macro->size * sizeof *macro->body);
        macro->is_predefined = false;
        for (uint32_t i = 0; i < macro->size; i++)
            macro->body[i].system = (unsigned char)p->file->lexer.system;
    }
    set_macro(p, name, macro);
}
