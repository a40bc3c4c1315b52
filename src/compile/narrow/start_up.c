#include "compile/narrow/start_up.h"

#include <string.h>

bool start_up_names_active_type(const struct subject *subject, uint32_t at, uint32_t end) {
    for (; at < end; at++) {
        uint32_t before = word_of(subject, at - 1);
        if (traits_at(subject->outline, at) & NAME_ACTIVE && at != subject->shape->name.last &&
            word_of(subject, at + 1) != '*' && before != '*' && before != WORD_BUILTIN_TYPE &&
            !word_is_name(before))
            return true;
    }
    return false;
}

bool start_up_constructs_variable(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    struct qualified_name type;
    if (shape->function_body || shape->initializer || subject->decl->is_member ||
        shape->is_template || shape->has[WORD_EXTERN] || shape->is_instantiation ||
        !word_is_name(word_of(subject, shape->name.last)))
        return false;
    uint32_t start = syntax_skip_attributes(subject->outline, shape->parameters + 1);
    uint32_t first = word_of(subject, start);
    syntax_read_name(subject->outline, start, &type);
    if (!type.last)
        return first != ')' && first != WORD_ELLIPSIS && (first < WORD_CLASS || first >= WORD_CAST);
    uint32_t next = word_of(subject, type.end), inner = word_of(subject, type.end + 1);
    /* A value may be spelled like some class; a static function is seldom only declared. */
    bool may_be_value = shape->has[WORD_STATIC] && !shape->has[WORD_INLINE] &&
                        traits_at(subject->outline, shape->type.last) & NAME_ACTIVE;
    return !is_type_name(subject, type.last) || may_be_value || next == '{' || next == '.' ||
           (next == '(' && inner != '*' && inner != '&');
}

/* `++count` and `registry << "x"`, but not a variable that is only listed in a table. */
static bool may_change_variable(const struct subject *subject, uint32_t at) {
    uint32_t before = word_of(subject, at - 1), next = word_of(subject, at + 1);
    bool is_listed = (before == '{' || before == ',' || before == '&' || before == '(' ||
                      before == ')' || before == WORD_SCOPE) &&
                     (next == ',' || word_ends_everything(next));
    unsigned traits = at == subject->shape->name.last ? 0 : traits_at(subject->outline, at);
    return (traits & NAME_MUTABLE && !is_listed) || (traits & NAME_OBJECT && before != '&');
}

static bool is_user_defined_literal(const struct tokens *tokens, uint32_t at) {
    const struct token *token = &tokens->items[at];
    const char *text = tokens->text + token->offset, *last = text + token->size - 1;
    return token->word == WORD_LITERAL && *text != '_' && *last != '"' && *last != '\'' &&
           memchr(text, '_', token->size);
}

static bool initializer_runs_code(const struct subject *subject) {
    for (uint32_t at = subject->shape->initializer; at < subject->shape->end; at++) {
        uint32_t word = word_of(subject, at);
        if (word == WORD_CAST || word == WORD_SIZEOF)
            at = syntax_skip(subject->outline, at);
        else if (word == WORD_OTHER_KEYWORD || may_change_variable(subject, at) ||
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
