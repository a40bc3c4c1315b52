#include "compile/narrow/shape.h"

#include "base/str.h"

/* Stepping through tokens: over brackets, template arguments, attributes and qualified names. */

uint32_t syntax_after_group(const struct outline *outline, uint32_t at) {
    uint32_t partner = outline->tokens->items[at].partner;
    return (partner ? partner : at) + 1;
}

/* Only a name that was declared as a template opens an argument list; else `<` compares. */
static bool opens_arguments(const struct outline *outline, uint32_t at) {
    uint32_t before = word_at(outline, at - 1);
    if (word_at(outline, at) != '<')
        return false;
    if (before == WORD_TEMPLATE || before == WORD_CAST)
        return true;
    return word_is_name(before) && (traits_at(outline, at - 1) & NAME_TEMPLATE ||
                                    word_at(outline, at - 2) == WORD_TEMPLATE);
}

/* Past the `>` that closes the `<` at `at`, or 0 if none does. */
static uint32_t syntax_after_arguments(const struct outline *outline, uint32_t at) {
    unsigned depth = 1;
    for (at++; !word_ends_everything(word_at(outline, at)); at = syntax_after_group(outline, at)) {
        if (opens_arguments(outline, at))
            depth++;
        else if (word_at(outline, at) == '>' && !--depth)
            return at + 1;
    }
    return 0;
}

uint32_t syntax_skip(const struct outline *outline, uint32_t at) {
    uint32_t next = syntax_after_group(outline, at);
    uint32_t past = opens_arguments(outline, next) ? syntax_after_arguments(outline, next) : 0;
    return past ? past : next;
}

uint32_t syntax_item_end(const struct outline *outline, uint32_t at) {
    for (uint32_t word;
         (word = word_at(outline, at)) != ',' && word != '>' && !word_ends_everything(word);)
        at = syntax_skip(outline, at);
    return at;
}

bool syntax_has(const struct outline *outline, uint32_t at, uint32_t end, uint32_t word) {
    for (; at < end; at++)
        if (word_at(outline, at) == word)
            return true;
    return false;
}

bool syntax_spells(const struct outline *outline, uint32_t at, uint32_t end, const char *text) {
    for (; at < end; at++)
        if (tokens_spell(outline->tokens, at, text))
            return true;
    return false;
}

bool syntax_is_smart_pointer(const struct outline *outline, uint32_t at) {
    const struct token *token = &outline->tokens->items[at];
    const char *end = outline->tokens->text + token->offset + token->size;
    return token->size > 4 && (str_starts(end - 4, "_ptr") || str_starts(end - 3, "Ptr"));
}

bool syntax_has_list(const struct outline *outline, uint32_t at, uint32_t end) {
    for (; at < end; at++) {
        if (tokens_spell(outline->tokens, at, "initializer_list"))
            return true;
        if (word_at(outline, at) != WORD_BUILTIN_TYPE || !tokens_spell(outline->tokens, at, "auto"))
            continue;
        uint32_t name = at + 1;
        while (name < end && !word_is_name(word_at(outline, name)) && name < at + 3)
            name++;
        if (word_at(outline, name + 1) == '=' && word_at(outline, name + 2) == '{')
            return true;
    }
    return false;
}

static bool is_specifier_or_reference(uint32_t word) {
    return word == '&' || word == WORD_AND || word == WORD_CONST || word == WORD_VOLATILE ||
           word == WORD_STATIC || word == WORD_STORAGE || word == WORD_CONSTEXPR ||
           word == WORD_INLINE;
}

bool syntax_has_binding(const struct outline *outline, uint32_t at, uint32_t end) {
    for (; at < end; at++) {
        if (word_at(outline, at) != WORD_BUILTIN_TYPE || !tokens_spell(outline->tokens, at, "auto"))
            continue;
        uint32_t next = at;
        do
            next = syntax_skip_attributes(outline, next + 1);
        while (is_specifier_or_reference(word_at(outline, next)));
        if (word_at(outline, next) == '[')
            return true;
    }
    return false;
}

bool syntax_has_lambda(const struct outline *outline, uint32_t at, uint32_t end) {
    for (; at < end; at++) {
        if (word_at(outline, at) != '[')
            continue;
        uint32_t before = word_at(outline, at - 1);
        if (!word_is_name(before) && before != WORD_OPERATOR && before != '[' && before != ']' &&
            before != ')' && before != WORD_BUILTIN_TYPE && word_at(outline, at + 1) != '[')
            return true;
    }
    return false;
}

uint32_t syntax_skip_attributes(const struct outline *outline, uint32_t at) {
    for (;;) {
        uint32_t word = word_at(outline, at), next = word_at(outline, at + 1);
        if (word == WORD_ATTRIBUTE && next == '(')
            at = syntax_after_group(outline, at + 1);
        else if (word == '[' && next == '[')
            at = syntax_after_group(outline, at);
        else
            return at;
    }
}

/* The `(` of an operator's parameters, or the `;` of a using-declaration. */
static uint32_t after_operator(const struct outline *outline, uint32_t at) {
    at = word_at(outline, at + 1) == '(' ? syntax_after_group(outline, at + 1) : at + 1;
    while (word_at(outline, at) != '(' && !word_ends_everything(word_at(outline, at)))
        at = word_at(outline, at) == WORD_DECLTYPE ? syntax_after_group(outline, at + 1)
                                                   : syntax_skip(outline, at);
    return at;
}

void syntax_read_name(const struct outline *outline, uint32_t at, struct qualified_name *out) {
    *out = (struct qualified_name){at, at};
    for (at += word_at(outline, at) == WORD_SCOPE;; at = out->end + 1) {
        at += at > out->first && word_at(outline, at) == WORD_TEMPLATE;
        uint32_t word = word_at(outline, at);
        if (!word_is_name(word) && word != WORD_OPERATOR && word != '~')
            return;
        out->qualifier = out->last;
        out->last = at;
        out->arguments = 0;
        if (!word_is_name(word)) {
            out->end = word == '~' ? syntax_skip(outline, at + 1) : after_operator(outline, at);
            return;
        }
        uint32_t past =
            word_at(outline, at + 1) == '<' ? syntax_after_arguments(outline, at + 1) : 0;
        out->arguments = past ? at + 1 : 0;
        out->end = past ? past : at + 1;
        if (word_at(outline, out->end) != WORD_SCOPE)
            return;
    }
}

uint32_t syntax_name_start(const struct outline *outline, uint32_t at) {
    while (word_at(outline, at - 1) == WORD_SCOPE)
        at -= word_is_name(word_at(outline, at - 2)) ? 2 : 1;
    return at;
}

bool syntax_read_type(const struct outline *outline, uint32_t at, struct qualified_name *out) {
    bool is_const = false;
    at = syntax_skip_attributes(outline, at);
    for (uint32_t word; (word = word_at(outline, at)) == WORD_CONST || word == WORD_VOLATILE ||
                        word_is_type_key(word);
         at++)
        is_const |= word == WORD_CONST;
    syntax_read_name(outline, at, out);
    return is_const || word_at(outline, out->end) == WORD_CONST;
}

/* The shape of one declaration. */

struct reader {
    struct arena *arena;
    struct outline *outline;
    struct shape *shape;
    uint32_t at, class_name;
};

static uint32_t peek(const struct reader *reader, uint32_t ahead) {
    return word_at(reader->outline, reader->at + ahead);
}

static void step(struct reader *reader) {
    reader->at = syntax_after_group(reader->outline, reader->at);
}

static bool spells_any(const struct reader *reader, const char *const *words) {
    for (; *words; words++)
        if (tokens_spell(reader->outline->tokens, reader->at, *words))
            return true;
    return false;
}

static void read_attributes(struct reader *reader) {
    static const char *const anchors[] = {"constructor", "destructor", "used",
                                          "retain",      "section",    "alias",
                                          "ifunc",       "dllexport",  NULL};
    static const char *const spaces[] = {"device", "constant", "managed", "shared", NULL};
    struct shape *shape = reader->shape;
    for (uint32_t end = syntax_skip_attributes(reader->outline, reader->at); reader->at < end;
         reader->at++) {
        if (!word_is_name(peek(reader, 0)))
            continue;
        shape->is_kernel |= tokens_spell(reader->outline->tokens, reader->at, "global");
        shape->is_anchored |= spells_any(reader, anchors);
        shape->is_on_device |= spells_any(reader, spaces);
    }
}

static void skip_constraint(struct reader *reader) {
    do {
        struct qualified_name name;
        syntax_read_name(reader->outline, ++reader->at, &name);
        if (peek(reader, 0) == WORD_REQUIRES) {
            reader->at++;
            if (peek(reader, 0) == '(')
                step(reader);
        } else if (name.last) {
            reader->at = name.end;
            /* A compiler's trait, such as `__is_enum(T)`, has parentheses still to come. */
            if (peek(reader, 0) != '(' || name.arguments)
                continue;
        }
        if (!word_ends_everything(peek(reader, 0)))
            step(reader);
    } while (peek(reader, 0) == WORD_AND || peek(reader, 0) == WORD_OR);
}

static void note_template(struct outline *outline, uint32_t at) {
    if (word_is_name(word_at(outline, at)))
        outline->names[word_at(outline, at)].traits |= NAME_TEMPLATE;
}

static void read_template_header(struct reader *reader) {
    struct outline *outline = reader->outline;
    struct shape *shape = reader->shape;
    uint32_t first = reader->at++;
    if (peek(reader, 0) != '<') {
        shape->is_instantiation = true;
        return;
    }
    for (uint32_t at = first, end = syntax_after_arguments(outline, reader->at); at + 2 < end;
         at++) {
        uint32_t key = word_at(outline, at + 1);
        if (word_at(outline, at) == '>' && (key == WORD_CLASS || key == WORD_TYPENAME))
            note_template(outline, at + 2);
    }
    shape->header_end = syntax_after_arguments(
        outline, reader->at); /* read again, with the template parameters known */
    shape->header = shape->header ? shape->header : first;
    shape->is_unclear |= !shape->header_end;
    shape->is_template |= peek(reader, 1) != '>';
    reader->at = shape->header_end ? shape->header_end : reader->at;
}

/* `struct X`, whether it defines X, declares it, or only names it. */
static void read_type_key(struct reader *reader) {
    struct shape *shape = reader->shape;
    uint32_t key = reader->at++;
    reader->at += peek(reader, 0) == WORD_CLASS || peek(reader, 0) == WORD_STRUCT;
    read_attributes(reader);
    syntax_read_name(reader->outline, reader->at, &shape->type);
    reader->at = shape->type.end;
    reader->at += tokens_spell(reader->outline->tokens, reader->at, "final");
    if (shape->header && (peek(reader, 0) == ':' || peek(reader, 0) == '{'))
        note_template(reader->outline, shape->type.last);
    if (peek(reader, 0) == ':')
        while (peek(reader, 0) != '{' && !word_ends_everything(peek(reader, 0)))
            reader->at = syntax_skip(reader->outline, reader->at);
    if (peek(reader, 0) == '{' || peek(reader, 0) == ';')
        shape->type_key = key;
    if (peek(reader, 0) == '{') {
        shape->type_body = reader->at;
        step(reader);
    }
}

/* Whether it is a constructor, a destructor, a conversion or a deduction guide, before which no
 * type comes. */
static bool needs_no_type(const struct reader *reader, const struct qualified_name *name) {
    const struct outline *outline = reader->outline;
    uint32_t word = word_at(outline, name->last), next = word_at(outline, name->end);
    if (!word_is_name(word))
        return true;
    if (next != '(' && next != WORD_ATTRIBUTE)
        return false;
    if (name->qualifier)
        return word == word_at(outline, name->qualifier);
    return word == reader->class_name ||
           word_at(outline, syntax_after_group(outline, name->end)) == WORD_ARROW;
}

static void read_keyword(struct reader *reader, uint32_t word) {
    reader->shape->has[word] = true;
    if (word_is_type_key(word))
        read_type_key(reader);
    else if (word == WORD_TEMPLATE)
        read_template_header(reader);
    else if (word == WORD_REQUIRES)
        skip_constraint(reader);
    else if ((word == WORD_EXTERN && peek(reader, 1) == WORD_LITERAL) ||
             (peek(reader, 1) == '(' && (word == WORD_DECLTYPE || word == WORD_EXPLICIT)))
        reader->at = syntax_after_group(reader->outline, reader->at + 1);
    else
        reader->at++;
}

/* Up to the first declarator. */
static void read_specifiers(struct reader *reader) {
    for (bool has_type = false; !reader->shape->is_unclear;) {
        read_attributes(reader);
        uint32_t word = peek(reader, 0);
        struct qualified_name name;
        syntax_read_name(reader->outline, reader->at, &name);
        if (name.last ? has_type || needs_no_type(reader, &name)
                      : word < WORD_CLASS || word >= WORD_CAST)
            return;
        if (name.last) {
            reader->shape->type = name;
            reader->at = name.end;
            has_type = true;
            continue;
        }
        read_keyword(reader, word);
        has_type |= word_is_type_key(word) || word == WORD_BUILTIN_TYPE || word == WORD_USING ||
                    word == WORD_CONCEPT ||
                    (word == WORD_DECLTYPE && peek(reader, 0) != WORD_SCOPE);
    }
}

/* Reads up to the name, which may stand in parentheses; `reader->at` then passes those too.
 * Gives the `(` of the parameters if the name is a function's. */
static uint32_t read_declarator(struct reader *reader, struct qualified_name *name) {
    uint32_t outermost = 0;
    bool is_indirect = false;
    for (;; reader->at++) {
        read_attributes(reader);
        syntax_read_name(reader->outline, reader->at, name);
        uint32_t word = peek(reader, 0);
        if (name->last && word_at(reader->outline, name->end) == WORD_SCOPE)
            reader->at = name->end; /* a pointer to member */
        else if (word == '(')
            outermost = outermost ? outermost : reader->at;
        else if (word == '*' || word == '&' || word == WORD_AND)
            is_indirect |= outermost != 0;
        else if (word != WORD_CONST && word != WORD_VOLATILE)
            break;
    }
    reader->at = name->end;
    read_attributes(reader);
    uint32_t parameters = peek(reader, 0) == '(' ? reader->at : 0;
    if (outermost)
        reader->at = syntax_after_group(reader->outline, outermost);
    return !parameters && !is_indirect && peek(reader, 0) == '(' ? reader->at : parameters;
}

static void read_function_body(struct reader *reader) {
    reader->shape->function_body = reader->at;
    step(reader);
    while (peek(reader, 0) == WORD_CATCH && peek(reader, 1) == '(') {
        reader->at++;
        step(reader);
        step(reader);
    }
}

static void skip_member_initializers(struct reader *reader) {
    reader->shape->member_initializers = reader->at;
    for (; !word_ends_everything(peek(reader, 0)); step(reader)) {
        uint32_t before = word_at(reader->outline, reader->at - 1);
        if (peek(reader, 0) == '{' && (before == ')' || before == '}' || before == WORD_ELLIPSIS))
            return;
    }
}

static void read_next_declarator(struct reader *reader) {
    struct qualified_name name;
    reader->at++;
    read_declarator(reader, &name);
    if (word_is_name(word_at(reader->outline, name.last)))
        *VEC_ADD(reader->arena, &reader->shape->other_names) = word_at(reader->outline, name.last);
    else if (peek(reader, 0) != ':') /* else a bit-field with no name */
        reader->shape->is_unclear = true;
}

/* From the first declarator's name to the end. */
static void read_rest(struct reader *reader) {
    struct shape *shape = reader->shape;
    while (!word_ends_everything(peek(reader, 0))) {
        uint32_t word = peek(reader, 0), before = word_at(reader->outline, reader->at - 1);
        bool may_have_body = shape->parameters && !shape->initializer;
        if (word == '{' && may_have_body) {
            read_function_body(reader);
            return;
        }
        /* A name after a brace starts a new declaration: this one was misread. */
        shape->is_unclear |= before == '}' && word >= WORD_CLASS && word != WORD_ATTRIBUTE;
        if (!shape->initializer && (word == '=' || word == '{'))
            shape->initializer = reader->at;
        if (word == ':' && may_have_body)
            skip_member_initializers(reader);
        else if (word == WORD_REQUIRES && !shape->initializer)
            skip_constraint(reader);
        else if (word == ',')
            read_next_declarator(reader);
        else if (word == WORD_ATTRIBUTE && peek(reader, 1) == '(')
            read_attributes(reader);
        else
            reader->at = syntax_skip(reader->outline, reader->at);
    }
    shape->is_unclear |= peek(reader, 0) != ';';
    reader->at += peek(reader, 0) == ';';
}

static bool has_auto_parameter(const struct outline *outline, uint32_t open) {
    for (uint32_t at = open + 1; open && at < outline->tokens->items[open].partner;
         at = syntax_after_group(outline, at))
        if (word_at(outline, at) == WORD_BUILTIN_TYPE && tokens_spell(outline->tokens, at, "auto"))
            return true;
    return false;
}

void shape_read(struct arena *a, struct outline *outline, uint32_t first, uint32_t limit,
                uint32_t class_name, struct shape *out) {
    struct reader reader = {a, outline, out, first, class_name};
    *out = (struct shape){0};
    read_specifiers(&reader);
    out->parameters = read_declarator(&reader, &out->name);
    out->is_template |= has_auto_parameter(outline, out->parameters);
    uint32_t declared = out->name.last ? out->name.last : out->type.last;
    if (out->is_template && !out->name.qualifier && word_at(outline, declared) != class_name)
        note_template(outline, declared);
    read_rest(&reader);
    if (reader.at <= first || reader.at > limit) {
        out->is_unclear = true;
        reader.at = limit;
    }
    out->end = reader.at;
}

static bool has_parameter(const struct outline *outline, const struct decl *decl, uint32_t word) {
    for (uint32_t at = decl->first; at < decl->header_end; at++) {
        uint32_t next = word_at(outline, at + 1), before = word_at(outline, at - 1);
        if (word_at(outline, at) == word && (next == ',' || next == '>' || next == '=') &&
            before >= WORD_LITERAL && before != WORD_SCOPE)
            return word_is_name(word);
    }
    return false;
}

bool subject_has_parameter(const struct subject *subject, uint32_t word) {
    return has_parameter(subject->outline, subject->decl, word);
}

bool decl_sees_parameter(const struct outline *outline, const struct decl *decl, uint32_t word) {
    return has_parameter(outline, decl, word) ||
           (decl->is_member && decl_sees_parameter(outline, decl->outer, word));
}
