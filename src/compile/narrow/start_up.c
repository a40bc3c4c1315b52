#include "compile/narrow/start_up.h"

#include "compile/narrow/prerequisites.h"

#include <string.h>

/* An alias may come before the definition that makes its class active. */
static bool is_active(const struct subject *subject, uint32_t at) {
    return (traits_at(subject->outline, at) |
            prerequisites_aliased_traits(subject->outline, word_of(subject, at))) &
           NAME_ACTIVE;
}

/* Neither what a pointer points to, nor a name that is being declared. */
static bool may_be_object_type(const struct outline *outline, uint32_t at) {
    uint32_t before = word_at(outline, at - 1);
    return word_at(outline, at + 1) != '*' && before != '*' && before != WORD_BUILTIN_TYPE &&
           !word_is_name(before);
}

bool start_up_names_active_type(const struct subject *subject, uint32_t at, uint32_t end) {
    for (; at < end; at++) {
        if (word_of(subject, at) == WORD_DECLTYPE && word_of(subject, at + 2) != WORD_LITERAL &&
            word_of(subject, at + 2) != WORD_SIZEOF)
            return true;
        if (is_active(subject, at) && at != subject->shape->name.last &&
            may_be_object_type(subject->outline, at))
            return true;
    }
    return false;
}

static bool holds_active_type(const struct outline *outline, const struct decl *decl) {
    for (uint32_t at = decl->first; at < decl_head_end(decl); at++)
        if (traits_at(outline, at) & NAME_ACTIVE && at != decl->declarator &&
            may_be_object_type(outline, at))
            return true;
    return false;
}

/* The class or alias whose objects hold those of the types that it names, or NULL. */
static const struct decl *holder_of(const struct outline *outline, const struct decl *decl) {
    if (decl->signature_end || decl->is_static || decl->is_enum)
        return NULL;
    if (decl->names.count &&
        outline->names[decl->names.items[0]].traits & (NAME_CLASS | NAME_ALIAS) &&
        !decl->is_variable && (decl->kind == DECL_TYPE || decl->kind == DECL_NAMED))
        return decl;
    return decl->is_member && decl->kind == DECL_FIXED ? decl->outer : NULL;
}

/* True if that made another type active. */
static bool pass_activity_on(struct outline *outline, const struct decl *decl) {
    const struct decl *holder = holder_of(outline, decl);
    bool has_grown = false;
    for (size_t i = 0; holder && i < holder->names.count; i++) {
        struct name *name = &outline->names[holder->names.items[i]];
        if (!(name->traits & NAME_ACTIVE) && holds_active_type(outline, decl)) {
            name->traits |= NAME_ACTIVE;
            has_grown = true;
        }
    }
    return has_grown;
}

void start_up_reconsider(struct outline *outline) {
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (size_t i = 0; i < outline->decls.count; i++)
            has_grown |= pass_activity_on(outline, outline->decls.items[i]);
    }
    for (size_t i = 0; i < outline->decls.count; i++) {
        struct decl *decl = outline->decls.items[i];
        if (!decl->seems_constant || !holds_active_type(outline, decl))
            continue;
        decl->runs_at_start_up = true;
        if (!decl->is_templated)
            decl_anchor(decl);
    }
}

/* As in `int{3}` and `Key("a")`, where a parameter would go on with its name. */
static bool makes_temporary(const struct subject *subject, uint32_t after_type) {
    uint32_t next = word_of(subject, after_type), inner = word_of(subject, after_type + 1);
    return next == '{' || (next == '(' && inner != '*' && inner != '&');
}

/* A value may be spelled like some class; a static function is seldom only declared. */
static bool may_be_value(const struct subject *subject, const struct qualified_name *name) {
    const struct outline *outline = subject->outline;
    const struct shape *shape = subject->shape;
    unsigned traits = traits_at(outline, name->last), outer = traits_at(outline, name->qualifier);
    bool is_member = outer & (NAME_CLASS | NAME_ALIAS) && !(outer & NAME_NAMESPACE);
    return is_active(subject, shape->type.last) &&
           ((shape->has[WORD_STATIC] && !shape->has[WORD_INLINE]) ||
            (!word_is_name(word_of(subject, name->end)) &&
             (traits & NAME_VALUE || (is_member && !(traits & NAME_MEMBER_TYPE)))));
}

bool start_up_constructs_variable(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    struct qualified_name type;
    if (shape->function_body || shape->initializer || subject->decl->is_member ||
        shape->is_template || shape->has[WORD_EXTERN] || shape->is_instantiation ||
        !word_is_name(word_of(subject, shape->name.last)))
        return false;
    uint32_t start = syntax_skip_attributes(subject->outline, shape->parameters + 1);
    start += word_of(subject, start) == WORD_TYPENAME;
    uint32_t first = word_of(subject, start);
    if (first == WORD_BUILTIN_TYPE)
        return makes_temporary(subject, start + 1);
    if (first == WORD_DECLTYPE)
        return is_active(subject, shape->type.last);
    syntax_read_name(subject->outline, start, &type);
    if (!type.last)
        return first != ')' && first != WORD_ELLIPSIS &&
               (first < WORD_CLASS || first >= WORD_CAST || first == WORD_NOEXCEPT ||
                first == WORD_REQUIRES);
    return !is_type_name(subject, type.last) || may_be_value(subject, &type) ||
           word_of(subject, type.end) == '.' || makes_temporary(subject, type.end);
}

/* Any operand may be changed, or meet an overloaded operator, and so may a temporary. A name is
 * harmless only as a type, or where a table lists it, perhaps in a cast. */
static bool may_run_through(const struct subject *subject, uint32_t at) {
    unsigned traits = traits_at(subject->outline, at);
    uint32_t after = at + 1, next = word_of(subject, after);
    bool is_type = is_type_name(subject, at) && !(traits & NAME_VALUE);
    if (!word_is_name(word_of(subject, at)) || next == WORD_SCOPE ||
        (is_type && (next == '*' || next == ')')))
        return false;
    uint32_t before = word_of(subject, syntax_name_start(subject->outline, at) - 1);
    bool is_temporary = is_type && next == '{';
    if (is_temporary)
        after = syntax_after_group(subject->outline, after);
    while (word_of(subject, after) == ')')
        after++;
    next = word_of(subject, after);
    bool is_listed = (before == '{' || before == ',' || before == '&' || before == '(' ||
                      before == ')' || (is_temporary && before == '=')) &&
                     (next == ',' || next == '}' || next == ';');
    return !is_listed || (traits & NAME_OBJECT && before != '&');
}

static bool is_user_defined_literal(const struct tokens *tokens, uint32_t at) {
    const struct token *token = &tokens->items[at];
    const char *text = tokens->text + token->offset, *last = text + token->size - 1;
    return token->word == WORD_LITERAL && *text != '_' && *last != '"' && *last != '\'' &&
           memchr(text, '_', token->size);
}

/* The result of a cast to an enumeration may meet an overloaded operator too. */
static bool casts_to_class(const struct subject *subject, uint32_t at) {
    uint32_t start = syntax_name_start(subject->outline, at), next = word_of(subject, at + 1);
    return (traits_at(subject->outline, at) |
            prerequisites_aliased_traits(subject->outline, word_of(subject, at))) &
               NAME_CLASS &&
           (next == ')' || next == '>') && word_of(subject, start - 2) != WORD_SIZEOF;
}

static bool initializer_runs_code(const struct subject *subject) {
    for (uint32_t at = subject->shape->initializer; at < subject->shape->end; at++)
        if (casts_to_class(subject, at))
            return true;
    for (uint32_t at = subject->shape->initializer; at < subject->shape->end; at++) {
        uint32_t word = word_of(subject, at);
        if (word == WORD_CAST || word == WORD_SIZEOF)
            at = syntax_skip(subject->outline, at);
        else if (word == WORD_OTHER_KEYWORD || may_run_through(subject, at) ||
                 is_user_defined_literal(subject->outline->tokens, at) ||
                 (word_of(subject, at + 1) == '(' &&
                  (word_is_name(word) || word == '>' || word == '}' || word == ']' ||
                   (word == ')' && word_is_name(word_of(subject, at - 1)) &&
                    !is_type_name(subject, at - 1)))))
            return true;
    }
    return false;
}

bool start_up_takes_code(const struct subject *subject) {
    return start_up_names_active_type(subject, subject->decl->first, subject->decl->end) ||
           (subject->shape->initializer && initializer_runs_code(subject));
}

bool start_up_depends_on_argument(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    const struct decl *decl = subject->decl;
    uint32_t type = word_of(subject, shape->type.first);
    if (!shape->type.last || word_of(subject, shape->type.end) == '*')
        return false;
    return subject_has_parameter(subject, type) ||
           (decl->is_member &&
            syntax_has(subject->outline, decl->outer->first, decl->outer->body, type));
}

bool start_up_body_has_code(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    if (!shape->type_body || shape->has[WORD_ENUM])
        return false;
    uint32_t enumerators_end = 0; /* An `=` among enumerators gives a constant, and runs nothing. */
    for (uint32_t at = shape->type.end; at < syntax_after_group(subject->outline, shape->type_body);
         at++) {
        uint32_t word = word_of(subject, at), next = word_of(subject, at + 1);
        if (word == WORD_ENUM && next == '{')
            enumerators_end = syntax_after_group(subject->outline, at + 1);
        if (word == WORD_STATIC || word == WORD_FRIEND || word == WORD_VIRTUAL ||
            word == WORD_OPERATOR || word == '~' || (word == '=' && at >= enumerators_end) ||
            (word == ')' && next == '{') ||
            (word == word_of(subject, shape->type.last) && next == '('))
            return true;
    }
    return false;
}
