#include "compile/narrow/functions.h"
#include "compile/narrow/prerequisites.h"
#include "compile/narrow/start_up.h"

/* The kind of each declaration, and the names that it declares. */

static void mark_class_active(const struct subject *subject) {
    if (subject->decl->is_member)
        subject->outline->names[subject->class_name].traits |= NAME_ACTIVE;
}

/* Keeps the classes around a member that runs at start-up, whether or not anything names them. */
static void anchor_classes(struct decl *decl) {
    for (; decl->is_member && !decl->is_templated; decl = decl->outer)
        decl->outer->kind = DECL_FIXED;
}

/* Without its first mention, the class would be declared by the next, in another namespace. */
static void note_class_mention(const struct subject *subject, struct name *name) {
    if (name->first_mention && name->first_mention->scope != subject->decl->scope)
        decl_anchor(name->first_mention);
}

static void note_passing_declarations(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    struct decl *decl = subject->decl;
    uint32_t end = shape->function_body ? shape->function_body : decl_head_end(decl);
    for (uint32_t at = decl_after_header(decl); at + 1 < end; at++) {
        uint32_t word = word_of(subject, at + 1), next = word_of(subject, at + 2);
        if (!word_is_type_key(word_of(subject, at)) || !word_is_name(word) ||
            word_of(subject, at - 1) == WORD_ENUM || at == shape->type_key || next == WORD_SCOPE ||
            next == '{')
            continue;
        struct name *name = &subject->outline->names[word];
        struct scope_set visible = scopes_visible(&subject->outline->scopes, decl->scope);
        if (name->traits & NAME_MEMBER_TYPE || scope_sets_meet(name->class_scopes, &visible))
            continue;
        note_class_mention(subject, name);
        name->first_mention = name->first_mention ? name->first_mention : decl;
    }
}

static void add_name(const struct subject *subject, uint32_t word, unsigned traits) {
    struct name *name = &subject->outline->names[word];
    struct scope_set home = scope_set_of(subject->decl->scope);
    if (!word_is_name(word))
        return;
    *VEC_ADD(subject->arena, &subject->decl->names) = word;
    name->traits |= traits;
    if (subject->decl->is_member && !subject->shape->has[WORD_FRIEND])
        outline_add_member(subject->arena, subject->outline, subject->class_name, word);
    if (!(traits & (NAME_CLASS | NAME_ALIAS)))
        return;
    if (traits == NAME_ALIAS &&
        (start_up_names_active_type(subject, subject->decl->first, subject->decl->end) ||
         start_up_body_has_code(subject)))
        name->traits |= NAME_ACTIVE;
    if (subject->decl->is_member) {
        name->traits |= NAME_MEMBER_TYPE;
        struct member *member =
            outline_add_member(subject->arena, subject->outline, subject->class_name, word);
        if (traits == NAME_CLASS && !subject->decl->outer->is_member &&
            !subject->decl->outer->owner)
            scope_set_extend(subject->arena, &member->class_scopes, &home);
    } else if (traits == NAME_CLASS) {
        if (name->first_mention && !scope_set_has(name->class_scopes, name->first_mention->scope))
            note_class_mention(subject, name);
        scope_set_extend(subject->arena, &name->class_scopes, &home);
    } else {
        prerequisites_note_alias(subject, word);
    }
}

/* `a::b::f` belongs to namespace `a::b`, and `C::f` to class `C`. False if `C` is only here by
 * `using`, which is too rare to follow. */
static bool follow_qualifiers(const struct subject *subject, const struct qualified_name *name) {
    const struct outline *outline = subject->outline;
    struct decl *decl = subject->decl;
    if (!name->qualifier || decl->is_member)
        return true;
    struct scope_set among = scopes_visible(&outline->scopes, decl->scope);
    for (uint32_t at = name->first; at < name->last; at = syntax_skip(outline, at)) {
        uint32_t word = word_of(subject, at);
        if (!word_is_name(word))
            continue;
        /* Of several namespaces called `detail`, the one right here hides the others. */
        struct scope_set here = scope_set_of(decl->scope);
        uint32_t scope = scopes_qualify(&outline->scopes, &here, word, &here);
        if (scope == GLOBAL_SCOPE)
            scope = scopes_qualify(&outline->scopes, &among, word, &among);
        else
            among = here;
        if (scope == GLOBAL_SCOPE) {
            if (name->qualifier == at && subject->shape->is_instantiation &&
                subject->shape->has[WORD_EXTERN])
                word = prerequisites_aliased_class(outline, word, decl->scope);
            decl->owner = name->qualifier == at ? word : word_of(subject, name->qualifier);
            bool is_placed = scope_sets_meet(outline->names[word].class_scopes,
                                             &outline->scopes.items[decl->scope].exports);
            decl->is_misplaced |= !is_placed;
            return is_placed;
        }
        decl->is_misplaced |= is_type_name(subject, at); /* the class may hide the namespace */
        decl->scope = scope;
    }
    return true;
}

static void add_enumerators(const struct subject *subject) {
    const struct token *items = subject->outline->tokens->items;
    uint32_t body = subject->shape->type_body;
    if (!body || word_is_type_key(word_of(subject, subject->shape->type_key + 1)))
        return; /* the enumerators of an `enum class` are found through its name */
    for (uint32_t at = body + 1; at < items[body].partner;
         at = syntax_after_group(subject->outline, at))
        if (at == body + 1 || items[at - 1].word == ',')
            add_name(subject, items[at].word, NAME_VALUE);
}

static enum decl_kind classify_type(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    struct decl *decl = subject->decl;
    struct name *name = &subject->outline->names[word_of(subject, shape->type.last)];
    bool is_placed = follow_qualifiers(subject, &shape->type);
    decl->is_enum = shape->has[WORD_ENUM];
    decl->was_declared = !decl->is_enum && scope_set_has(name->class_scopes, decl->scope);
    decl->is_signature_only = !shape->type_body && !shape->type.arguments;
    uint32_t colon =
        shape->type.end + tokens_spell(subject->outline->tokens, shape->type.end, "final");
    decl->bases = shape->type_body && word_of(subject, colon) == ':' ? colon : 0;
    decl->sketch_end = decl->is_enum ? 0 : decl->bases;
    add_name(subject, word_of(subject, shape->type.last), NAME_CLASS);
    if (decl->names.count && !decl->is_enum &&
        (start_up_names_active_type(subject, shape->type.end, shape->type_body) ||
         start_up_names_active_type(subject, shape->header, shape->header_end)))
        name->traits |= NAME_ACTIVE;
    for (uint32_t at = shape->type.end; decl->names.count && at < shape->type_body;
         at = syntax_skip(subject->outline, at))
        name->traits |= traits_at(subject->outline, at) & NAME_POLYMORPHIC;
    prerequisites_from_arguments(subject, shape->type.arguments);
    if (shape->is_instantiation && !shape->has[WORD_EXTERN]) {
        name->traits |= NAME_INSTANTIATED;
        return DECL_FIXED;
    }
    if (decl->is_enum)
        add_enumerators(subject);
    else if (decl->names.count)
        decl->body = shape->type_body;
    return decl->names.count && is_placed ? DECL_TYPE : DECL_FIXED;
}

static enum decl_kind classify_using(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    struct decl *decl = subject->decl;
    uint32_t name = word_of(subject, shape->name.last);
    decl->is_signature_only = !syntax_has(subject->outline, decl->first, shape->end, '(');
    if (shape->initializer) {
        add_name(subject, name, NAME_ALIAS);
        return DECL_NAMED;
    }
    if (decl->is_member) {
        /* It may be the constructors of a base. */
        if (is_type_name(subject, shape->name.last) ||
            name == word_of(subject, shape->name.qualifier) ||
            decl_sees_parameter(subject->outline, decl, name))
            prerequisites_note_conversion(subject);
        return DECL_FIXED;
    }
    if (name == WORD_OPERATOR) {
        decl->symbol = shape->name.last + 1;
        return DECL_OPERATOR;
    }
    if (is_type_name(subject, shape->name.last))
        prerequisites_note_alias(subject, name);
    for (size_t i = 0; i < shape->other_names.count; i++)
        prerequisites_note_unknown_alias(subject, shape->other_names.items[i]);
    add_name(subject, name, 0);
    return DECL_USING;
}

static enum special constructor_kind(const struct subject *subject) {
    struct qualified_name type;
    uint32_t first = subject->shape->parameters + 1;
    syntax_read_type(subject->outline, first, &type);
    if (parameter_is_optional(subject, first, syntax_item_end(subject->outline, first)) ||
        word_of(subject, type.last) == word_of(subject, subject->shape->name.last))
        return SPECIAL_COPYING;
    return constructor_is_converting(subject) ? SPECIAL_CONVERTING : SPECIAL_CONSTRUCTOR;
}

/* Whether a template's header has `enable_if_t<std::is_integral...`, as pybind11's `int_` does. */
static bool is_for_numbers(const struct subject *subject) {
    const struct tokens *tokens = subject->outline->tokens;
    for (uint32_t at = subject->shape->header; at < subject->shape->header_end; at++)
        if (tokens_spell(tokens, at, "enable_if_t") && tokens_spell(tokens, at + 4, "is_integral"))
            return syntax_item_end(subject->outline, at + 2) ==
                   syntax_skip(subject->outline, at + 4) + 2;
    return false;
}

static enum special operator_kind(const struct subject *subject) {
    uint32_t at = subject->shape->name.last;
    uint32_t class_name = subject->decl->owner ? subject->decl->owner : subject->class_name;
    if (word_of(subject, at) == '~' ||
        (word_of(subject, at + 1) == '=' &&
         syntax_has(subject->outline, at, syntax_after_group(subject->outline, at + 2),
                    class_name)))
        return SPECIAL_UPKEEP;
    return word_of(subject, at + 1) == '(' ? SPECIAL_CALL : SPECIAL_OPERATOR;
}

static void note_special(const struct subject *subject, enum special special) {
    subject->decl->special = special;
    prerequisites_from_parameters(subject);
}

/* Whether an operator converts to its template's parameter, or to an alias that may be that. */
static bool converts_to_parameter(const struct subject *subject) {
    struct qualified_name type;
    syntax_read_type(subject->outline, subject->shape->name.last + 1, &type);
    if (!subject->shape->is_template || word_of(subject, type.end) == '*')
        return false;
    if (type.arguments && traits_at(subject->outline, type.last) & NAME_ALIAS)
        return true;
    return !type.qualifier && subject_has_parameter(subject, word_of(subject, type.last));
}

static enum decl_kind classify_operator(const struct subject *subject) {
    struct decl *decl = subject->decl;
    mark_class_active(subject);
    decl->converts_to_anything = decl->is_member && converts_to_parameter(subject) &&
                                 !is_for_numbers(subject) && !function_is_always_explicit(subject);
    if (decl->is_member || decl->owner)
        note_special(subject, operator_kind(subject));
    if (decl->is_member)
        return DECL_FIXED;
    if (decl->owner)
        return DECL_FUNCTION; /* with no name: it goes where its class goes */
    decl->symbol = subject->shape->name.last + 1;
    if (word_of(subject, decl->symbol) != WORD_OTHER_KEYWORD) /* `new` and `delete` */
        prerequisites_from_parameters(subject);
    return DECL_OPERATOR;
}

/* A function with no return type, unless it is a constructor or an operator. */
static bool is_deduction_guide(const struct shape *shape) {
    return !shape->has[WORD_BUILTIN_TYPE] && !shape->has[WORD_DECLTYPE] && !shape->type.last;
}

static void describe_function(const struct subject *subject) {
    const struct outline *outline = subject->outline;
    const struct shape *shape = subject->shape;
    struct decl *decl = subject->decl;
    decl->name_at = shape->name.last;
    decl->parameters = shape->parameters;
    decl->is_overload = !is_deduction_guide(shape) && !shape->name.qualifier &&
                        !shape_is_specialisation(shape) && !decl->has_c_linkage &&
                        !shape->has[WORD_EXTERN] && !shape->other_names.count;
    /* A function may override a virtual one without saying so. */
    decl->is_virtual =
        shape->has[WORD_VIRTUAL] || (decl->is_member && decl->outer->bases && !shape->header &&
                                     traits_at(outline, decl->name_at) & NAME_VIRTUAL);
    decl->has_later_base =
        decl->is_member && decl->outer->bases && decl->is_templated && !shape->header;
    decl->is_signature_only =
        !shape->function_body && !syntax_has(outline, shape->parameters,
                                             syntax_after_group(outline, shape->parameters), '=');
}

static enum decl_kind classify_function(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    struct decl *decl = subject->decl;
    uint32_t name = word_of(subject, shape->name.last);
    /* In `int f(), x = g();` the rest is data. */
    if (subject_is_emitted_anyway(subject) ||
        (shape->other_names.count && (shape->initializer || !shape->has[WORD_EXTERN])))
        return DECL_FIXED;
    if (!word_is_name(name))
        return classify_operator(subject);
    if (name == subject->class_name || name == decl->owner)
        note_special(subject, constructor_kind(subject));
    if (name == subject->class_name) {
        mark_class_active(subject);
        if (constructor_is_converting(subject))
            prerequisites_note_conversion(subject);
        return DECL_FIXED;
    }
    if (name == decl->owner &&
        syntax_has(subject->outline, shape->parameters,
                   syntax_after_group(subject->outline, shape->parameters), '='))
        prerequisites_note_conversion(subject);
    if (name == decl->owner)
        return DECL_FUNCTION; /* a constructor goes where its class goes */
    if (decl->is_member && is_deduction_guide(shape))
        return DECL_FIXED;
    add_name(subject, name, 0);
    describe_function(subject);
    if (decl->is_member || decl->owner) {
        decl->member =
            outline_add_member(subject->arena, subject->outline,
                               decl->is_member ? subject->class_name : decl->owner, name);
        decl->member->is_virtual |= shape->has[WORD_VIRTUAL];
    }
    if (decl->is_member) {
        decl->earlier_namesake = decl->member->last_function;
        decl->member->last_function = decl;
    }
    if (is_deduction_guide(shape))
        prerequisites_from_guided_class(subject);
    if (shape->name.arguments)
        prerequisites_from_arguments(subject, shape->name.arguments);
    else if (decl->is_overload || (shape_is_specialisation(shape) && !decl->owner))
        prerequisites_from_parameters(subject);
    return DECL_FUNCTION;
}

/* A table or a constant that only this file can name, and that takes no code to set up. */
static bool is_plain_constant(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    bool is_internal =
        shape->has[WORD_STATIC] ||
        (shape->has[WORD_CONST] && !(traits_at(subject->outline, shape->name.last) & NAME_EXTERN) &&
         !shape->has[WORD_INLINE] &&
         !syntax_has(subject->outline, subject->decl->first, shape->name.first, '*'));
    return is_internal && shape->initializer && !start_up_takes_code(subject);
}

static enum decl_kind classify_data_member(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    if (shape->has[WORD_STATIC] && shape->has[WORD_CONSTEXPR])
        return DECL_NAMED;
    if (!shape->has[WORD_STATIC] && (shape->has[WORD_TYPENAME] || start_up_takes_code(subject)))
        mark_class_active(subject);
    if (shape->has[WORD_INLINE] && start_up_takes_code(subject))
        anchor_classes(subject->decl);
    return DECL_FIXED;
}

static enum decl_kind classify_variable(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    struct decl *decl = subject->decl;
    decl->is_variable = !shape->is_template && !decl->is_member;
    bool is_object = (!decl->is_member || shape->has[WORD_STATIC]) &&
                     (start_up_names_active_type(subject, decl->first, shape->end) ||
                      syntax_spells(subject->outline, decl->first, shape->name.first, "auto"));
    add_name(subject, word_of(subject, shape->name.last),
             (!decl->is_member || shape->has[WORD_STATIC] ? NAME_VALUE : 0) |
                 (is_object ? NAME_OBJECT : 0) | (shape->has[WORD_EXTERN] ? NAME_EXTERN : 0));
    decl->runs_at_start_up = (decl->is_member ? shape->has[WORD_INLINE] : shape->is_template) &&
                             !shape->has[WORD_CONSTEXPR] && !shape->has[WORD_CONCEPT] &&
                             (shape->parameters || start_up_takes_code(subject) ||
                              start_up_depends_on_argument(subject));
    decl->seems_constant = !shape->has[WORD_CONSTEXPR] && !shape->has[WORD_CONCEPT] &&
                           !decl->runs_at_start_up &&
                           (decl->is_member ? shape->has[WORD_INLINE] : shape->initializer != 0);
    prerequisites_from_arguments(subject, shape->name.arguments);
    if (decl->is_member)
        return classify_data_member(subject);
    if (shape->is_template)
        return DECL_NAMED;
    if (shape->is_on_device || subject_is_emitted_anyway(subject))
        return DECL_FIXED;
    bool is_only_declared = shape->has[WORD_EXTERN] && !shape->initializer && !shape->parameters &&
                            !(shape->other_names.count &&
                              syntax_has(subject->outline, shape->name.end, shape->end, '('));
    return shape->has[WORD_CONSTEXPR] || is_only_declared || is_plain_constant(subject)
               ? DECL_NAMED
               : DECL_FIXED;
}

static enum decl_kind classify_typedef(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    uint32_t name = word_of(subject, shape->name.last);
    /* `typedef struct tag ...` may be the first to declare the tag. */
    if (shape->has[WORD_STRUCT] || shape->has[WORD_UNION] || shape->has[WORD_CLASS] ||
        shape->has[WORD_ENUM])
        add_name(subject, word_of(subject, shape->type.last), NAME_ALIAS);
    if (shape->has[WORD_ENUM])
        add_enumerators(subject);
    add_name(subject, name, NAME_ALIAS);
    return word_is_name(name) && !start_up_body_has_code(subject) ? DECL_NAMED : DECL_FIXED;
}

/* A type and a variable of it at once. */
static enum decl_kind classify_type_with_variable(const struct subject *subject) {
    if (!subject->decl->is_member)
        add_name(subject, word_of(subject, subject->shape->type.last), NAME_ALIAS);
    return DECL_FIXED;
}

/* In any other operator, a punctuator follows the keyword. */
static bool has_conversion(const struct subject *subject, uint32_t at, uint32_t end) {
    for (; at < end; at++)
        if (word_of(subject, at) == WORD_OPERATOR &&
            (word_of(subject, at + 1) >= WORD_CLASS || word_of(subject, at + 1) == WORD_SCOPE))
            return true;
    return false;
}

/* The members of a class that has no name, or stands in a typedef or before a variable, get no
 * declarations of their own. Each is taken to do the most that its keywords allow. */
static void note_unread_body(const struct subject *subject) {
    const struct outline *outline = subject->outline;
    const struct shape *shape = subject->shape;
    struct decl *decl = subject->decl;
    uint32_t body = shape->type_body, end = syntax_after_group(outline, body);
    if (!start_up_body_has_code(subject) && !start_up_names_active_type(subject, body, end))
        return;
    mark_class_active(subject);
    if (word_is_name(word_of(subject, shape->type.last)))
        subject->outline->names[word_of(subject, shape->type.last)].traits |= NAME_ACTIVE;
    decl->converts_to_anything |=
        syntax_has(outline, body, end, WORD_TEMPLATE) && has_conversion(subject, body, end);
    if (syntax_has(outline, body, end, WORD_STATIC) &&
        (syntax_has(outline, body, end, WORD_INLINE) ||
         syntax_has(outline, body, end, WORD_ATTRIBUTE))) {
        anchor_classes(decl);
        decl->runs_at_start_up |= decl->is_templated;
    }
}

/* In a template, such an attribute takes effect with each instantiation. */
static void note_anchoring_attribute(const struct subject *subject) {
    struct decl *decl = subject->decl;
    anchor_classes(decl);
    follow_qualifiers(subject, &subject->shape->name);
    decl->runs_at_start_up = decl->is_templated;
    if (decl->is_templated && !decl->is_member && !decl->owner)
        add_name(subject, word_of(subject, subject->shape->name.last), 0);
}

/* Instantiating the class then gives a type to a function that can be called without the class. */
static bool injects_friend(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    return shape->function_body && word_is_name(word_of(subject, shape->name.last)) &&
           function_deduces_its_type(subject) &&
           !syntax_has(subject->outline, shape->parameters,
                       syntax_after_group(subject->outline, shape->parameters),
                       subject->class_name);
}

/* A namespace may declare such a function too, and a call then needs nothing of the class. */
static bool defines_outsider(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    if (!shape->function_body || subject->decl->is_templated)
        return false;
    for (uint32_t at = subject->decl->first; at < shape->function_body; at++)
        if (word_of(subject, at) == subject->class_name ||
            (at != shape->name.last && traits_at(subject->outline, at) & NAME_MEMBER_TYPE &&
             outline_member(subject->outline, subject->class_name, word_of(subject, at))))
            return false;
    return true;
}

static enum decl_kind classify_friend(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    if (defines_outsider(subject))
        decl_anchor(subject->decl);
    subject->decl->injects_friend = injects_friend(subject);
    add_name(subject, word_of(subject, shape->name.last ? shape->name.last : shape->type.last), 0);
    if (!subject->decl->names.count || !(shape->name.last || shape->type_key))
        return DECL_FIXED;
    return shape->name.last ? DECL_FRIEND : DECL_FRIEND_CLASS;
}

static enum decl_kind classify(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    if (shape->is_anchored)
        note_anchoring_attribute(subject);
    subject->decl->is_misplaced |= shape->is_unclear;
    if (shape->is_unclear || shape->is_anchored || shape->has[WORD_ASM] ||
        (shape->has[WORD_USING] && shape->has[WORD_ENUM]))
        return DECL_FIXED;
    if (shape->has[WORD_STATIC_ASSERT])
        return subject->decl->is_member ? DECL_FIXED : DECL_INERT;
    if (shape->has[WORD_FRIEND])
        return classify_friend(subject);
    if (shape->has[WORD_TYPEDEF])
        return classify_typedef(subject);
    if (!shape->name.last)
        return shape->type_key ? classify_type(subject) : DECL_FIXED;
    if (shape->type_key)
        return classify_type_with_variable(subject);
    if (shape->has[WORD_USING])
        return classify_using(subject);
    if (!follow_qualifiers(subject, &shape->name))
        return DECL_FIXED;
    return shape->parameters && !start_up_constructs_variable(subject) ? classify_function(subject)
                                                                       : classify_variable(subject);
}

/* Unnamed types and lambdas are numbered within their class, and the numbers are in symbols. */
static bool takes_a_number(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    return subject->decl->is_member &&
           ((shape->type_body && !shape->type.last) ||
            (!shape->parameters && !shape->type_body &&
             syntax_has_lambda(subject->outline, subject->decl->first, shape->end)));
}

static bool measures_parameter(const struct subject *subject, uint32_t at, uint32_t end) {
    for (; at < end; at++)
        if (word_of(subject, at) == WORD_SIZEOF && word_of(subject, at + 1) == '(' &&
            word_is_name(word_of(subject, at + 2)) && word_of(subject, at + 3) == ')' &&
            (word_of(subject, at + 5) != WORD_LITERAL ||
             tokens_spell(subject->outline->tokens, at + 5, "0")))
            return true;
    return false;
}

/* `sizeof(T)` where a failed substitution is no error, and its value is not what is asked for. */
static bool tests_completeness(const struct subject *subject) {
    const struct outline *outline = subject->outline;
    const struct decl *decl = subject->decl;
    for (uint32_t at = decl->first; at < decl_head_end(decl); at++) {
        uint32_t word = word_of(subject, at), open = at + 1;
        if (word == WORD_REQUIRES && word_of(subject, open) == '(')
            open = syntax_after_group(outline, open);
        if ((word == WORD_DECLTYPE || (word == WORD_REQUIRES && word_of(subject, open) == '{')) &&
            measures_parameter(subject, open, syntax_after_group(outline, open)))
            return true;
    }
    return measures_parameter(subject, subject->shape->header, subject->shape->header_end) ||
           (subject->shape->type_key && subject->shape->type.arguments &&
            measures_parameter(subject, subject->shape->type.arguments, subject->shape->type.end));
}

void classify_declaration(const struct subject *subject) {
    const struct shape *shape = subject->shape;
    struct decl *decl = subject->decl;
    decl->is_static = shape->has[WORD_STATIC];
    decl->is_kernel = shape->is_kernel;
    decl->is_inline = shape->has[WORD_INLINE];
    decl->is_on_device = shape->is_on_device;
    decl->declarator = shape->name.last;
    decl->header_end = shape->header_end;
    decl->is_templated = shape->is_template || (decl->is_member && decl->outer->is_templated);
    decl->member_initializers = shape->member_initializers;
    decl->kind = classify(subject);
    if (shape->type_body && !decl->body && !shape->has[WORD_ENUM])
        note_unread_body(subject);
    if (shape->parameters)
        function_describe_code(subject);
    if (shape->parameters && (shape->has[WORD_FRIEND] || (!decl->is_member && !decl->owner)))
        subject->outline->names[word_of(subject, shape->name.last)].traits |= NAME_FUNCTION;
    if (shape->parameters && shape->has[WORD_FRIEND])
        subject->outline->names[word_of(subject, shape->name.last)].traits |= NAME_FRIEND;
    if (shape->parameters && decl->is_member)
        subject->outline->names[subject->class_name].traits |= NAME_HAS_FUNCTIONS;
    decl->is_anchored |= takes_a_number(subject);
    note_passing_declarations(subject);
    if (decl->is_member)
        decl->outer->resists_sketch |=
            shape->is_unclear || (shape->has[WORD_USING] && !shape->initializer);
    class_note_destruction(subject);
    decl->holds_assertion =
        !decl->is_templated && !decl->owner &&
        syntax_has(subject->outline, decl->first, decl->end, WORD_STATIC_ASSERT);
    /* Whatever its kind, its overriders must be known as such. */
    if (shape->has[WORD_VIRTUAL])
        subject->outline->names[word_of(subject, shape->name.last)].traits |= NAME_VIRTUAL;
    if (shape->has[WORD_VIRTUAL] && decl->is_member)
        subject->outline->names[subject->class_name].traits |= NAME_POLYMORPHIC;
    decl->tests_completeness = decl->is_templated && tests_completeness(subject);
    for (size_t i = 0; i < shape->other_names.count; i++)
        add_name(subject, shape->other_names.items[i],
                 shape->has[WORD_TYPEDEF]   ? NAME_ALIAS
                 : shape->has[WORD_VIRTUAL] ? NAME_VIRTUAL
                                            : 0);
}
