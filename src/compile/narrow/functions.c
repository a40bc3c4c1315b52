#include "compile/narrow/functions.h"

#include "compile/narrow/prerequisites.h"

bool function_is_always_explicit(const struct subject *subject) {
    for (uint32_t at = subject->decl->first; at < subject->shape->name.first; at++)
        if (word_of(subject, at) == WORD_EXPLICIT)
            return word_of(subject, at + 1) != '(';
    return false;
}

bool parameter_is_optional(const struct subject *subject, uint32_t at, uint32_t end) {
    return at == end || syntax_has(subject->outline, at, end, '=') ||
           syntax_has(subject->outline, at, end, WORD_ELLIPSIS);
}

bool constructor_is_converting(const struct subject *subject) {
    const struct outline *outline = subject->outline;
    struct qualified_name type;
    uint32_t first = subject->shape->parameters + 1, end = syntax_item_end(outline, first);
    syntax_read_type(outline, first, &type);
    bool copies = word_of(subject, type.last) == word_of(subject, subject->shape->name.last) &&
                  type.first == type.last && !syntax_has(outline, type.end, end, '*');
    return end > first && !function_is_always_explicit(subject) && !copies &&
           (word_of(subject, end) != ',' || syntax_has(outline, first, end, WORD_ELLIPSIS) ||
            parameter_is_optional(subject, end + 1, syntax_item_end(outline, end + 1)));
}

bool subject_is_emitted_anyway(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    if (shape->is_instantiation)
        return !shape->has[WORD_EXTERN];
    if (shape->is_template)
        return false;
    return shape->is_kernel ||
           (shape->function_body && !subject->decl->is_member && !shape->has[WORD_INLINE] &&
            !shape->has[WORD_STATIC] && !shape->has[WORD_CONSTEXPR]);
}

bool function_deduces_its_type(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    uint32_t after = syntax_after_group(subject->outline, shape->parameters);
    uint32_t end = shape->member_initializers ? shape->member_initializers : shape->function_body;
    uint32_t arrow = after;
    while (arrow < end && word_of(subject, arrow) != WORD_ARROW)
        arrow = syntax_after_group(subject->outline, arrow);
    return arrow < end
               ? syntax_spells(subject->outline, arrow, end, "auto")
               : syntax_spells(subject->outline, subject->decl->first, shape->parameters, "auto");
}

/* Whether the function's body matters only if it is called at run time. */
static bool is_body_only_code(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    return shape->function_body && !shape->is_unclear && !shape->is_anchored && !shape->is_kernel &&
           !shape->has[WORD_CONSTEXPR] && !subject_is_emitted_anyway(subject) &&
           syntax_after_group(subject->outline, shape->function_body) == shape->end &&
           !function_deduces_its_type(subject);
}

/* Whether the function's signature ends with its parameters, and says all about a call. */
static bool is_plainly_declared(const struct subject *subject) {
    const struct decl *decl = subject->decl;
    uint32_t next = word_of(subject, decl->signature_end);
    return !decl->is_templated && !decl->is_on_device && !subject->shape->has[WORD_CONSTEXPR] &&
           (next == ';' || (decl->code && (next == ':' || next == '{')));
}

/* 0 if the parameter names a member. */
static uint32_t end_of_first_parameter(const struct subject *subject) {
    const struct outline *outline = subject->outline;
    uint32_t first = subject->shape->parameters + 1, end = first;
    for (uint32_t limit = syntax_item_end(outline, first);
         end < limit && word_of(subject, end) != '=';)
        end = syntax_skip(outline, end);
    for (uint32_t at = first; at < end; at++)
        if (outline_member(outline, subject->class_name, word_of(subject, at)) &&
            (at + 1 < end || at == first))
            return 0;
    return end;
}

static unsigned traits_from_destructor(const struct subject *subject) {
    const struct outline *outline = subject->outline;
    const struct decl *class = subject->decl->outer;
    unsigned traits = syntax_has(outline, class->first, class->body, WORD_CLASS) ? NAME_UNDYING : 0;
    for (uint32_t at = class->body + 1; at < subject->decl->first;
         at = syntax_after_group(outline, at))
        if (word_of(subject, at) == WORD_ACCESS && word_of(subject, at + 1) == ':')
            traits = tokens_spell(outline->tokens, at, "public")    ? 0
                     : tokens_spell(outline->tokens, at, "private") ? NAME_UNDYING
                                                                    : NAME_BASE_ONLY;
    return tokens_spell(outline->tokens, subject->decl->end - 2, "delete") ? NAME_UNDYING : traits;
}

static bool names_by_value(const struct subject *subject, uint32_t at, uint32_t end,
                           unsigned traits) {
    for (; at < end; at++)
        if (traits_at(subject->outline, at) & traits && word_of(subject, at + 1) != '*')
            return true;
    return false;
}

/* A sketch lacks the members and bases that would keep a temporary from being destroyed. A
 * template is taken to be like that only if its arguments are. */
void class_note_destruction(const struct subject *subject) {
    const struct decl *decl = subject->decl;
    struct name *names = subject->outline->names;
    bool is_data = decl->kind == DECL_FIXED && !subject->shape->parameters && !decl->is_static;
    if (decl->body && decl->bases && names_by_value(subject, decl->bases, decl->body, NAME_UNDYING))
        names[decl->names.items[0]].traits |= NAME_UNDYING;
    if (!decl->is_member || decl->is_templated)
        return;
    if (word_of(subject, decl->declarator) == '~')
        names[subject->class_name].traits |= traits_from_destructor(subject);
    else if (is_data &&
             names_by_value(subject, decl->first, decl->declarator, NAME_UNDYING | NAME_BASE_ONLY))
        names[subject->class_name].traits |= NAME_UNDYING;
}

static bool is_declared_pure(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    uint32_t end = shape->function_body ? shape->function_body : shape->end;
    for (uint32_t at = subject->decl->first; at < end; at++) {
        uint32_t before = word_of(subject, at - 1), next = word_of(subject, at + 1);
        if ((before == '(' || before == ',' || before == WORD_SCOPE) &&
            (next == ')' || next == ',' || next == ']') &&
            (tokens_spell(subject->outline->tokens, at, "const") ||
             tokens_spell(subject->outline->tokens, at, "pure")))
            return true;
    }
    return false;
}

static void describe_sketch(const struct subject *subject) {
    struct decl *decl = subject->decl;
    uint32_t name = word_of(subject, decl->declarator),
             before = word_of(subject, decl->declarator - 1);
    bool converts =
        decl->is_member && name == subject->class_name && constructor_is_converting(subject);
    if (decl->kind == DECL_OPERATOR && is_plainly_declared(subject) &&
        (before == '&' || before == WORD_BUILTIN_TYPE))
        decl->sketch_end = decl->signature_end;
    if (converts && is_plainly_declared(subject))
        decl->sketch_end = end_of_first_parameter(subject);
    if (decl->is_member)
        decl->outer->resists_sketch |=
            (converts && !decl->sketch_end) || (name == '~' && subject->shape->function_body);
}

static bool can_deduce_nothing(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    if (subject->decl->signature_end != shape->parameters + 2)
        return false;
    return shape->name.arguments ||
           (subject->decl->is_overload && shape->header &&
            !parameter_is_optional(subject, shape->header, shape->header_end));
}

static bool may_be_key_function(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    const struct decl *decl = subject->decl;
    return decl->is_member && !decl->is_templated && !shape->function_body && !shape->initializer &&
           (decl->is_virtual || shape->has[WORD_VIRTUAL] ||
            syntax_spells(subject->outline, decl->signature_end, shape->end, "override"));
}

void function_describe_code(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    struct decl *decl = subject->decl;
    decl->signature_end = syntax_after_group(subject->outline, shape->parameters);
    decl->interface_end = shape->function_body && !function_deduces_its_type(subject)
                              ? shape->function_body
                              : shape->end;
    decl->required_base = prerequisites_required_base(subject);
    decl->needs_arguments = decl->name_at && can_deduce_nothing(subject);
    decl->loses_definition = decl->is_member && !decl->is_inline &&
                             word_of(subject, decl->declarator) == subject->class_name;
    if (is_body_only_code(subject))
        decl->code = decl->loses_definition && shape->member_initializers
                         ? shape->member_initializers
                         : shape->function_body;
    uint32_t name = decl->is_member && !shape->has[WORD_FRIEND]
                        ? subject->class_name
                        : word_of(subject, decl_name_or_symbol(decl));
    if (shape->is_on_device && !shape->function_body)
        subject->outline->names[name].traits |= NAME_ON_DEVICE;
    decl->is_pure = is_declared_pure(subject);
    if (may_be_key_function(subject))
        subject->outline->names[subject->class_name].traits |= NAME_KEYED;
    describe_sketch(subject);
}
