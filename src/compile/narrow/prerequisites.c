#include "compile/narrow/prerequisites.h"

struct alias {
    uint32_t scope;
    struct prerequisite target;
    const struct alias *next;
};

static const struct prerequisite anything = {0};

/* Whether a template parameter is, by itself, one of the type's arguments. A pack before the last
 * argument keeps them all from being deduced. */
static bool is_deduced(const struct subject *subject, const struct qualified_name *type) {
    const struct outline *outline = subject->outline;
    bool is_found = false;
    for (uint32_t at = type->arguments; at && at + 1 < type->end;
         at = syntax_item_end(outline, at + 1)) {
        uint32_t next = word_at(outline, at + 2);
        if (word_at(outline, at - 1) == WORD_ELLIPSIS)
            return false;
        is_found |= (next == ',' || next == '>' || next == WORD_ELLIPSIS) &&
                    subject_has_parameter(subject, word_at(outline, at + 1));
    }
    return is_found;
}

/* The class that `word` names in these namespaces, if all that it could mean agree. */
static struct prerequisite resolve(const struct outline *outline, uint32_t word,
                                   const struct scope_set *among) {
    const struct name *name = &outline->names[word];
    struct prerequisite found = anything;
    bool is_found = false;
    for (uint32_t scope = 0; name->class_scopes && scope < outline->scopes.count; scope++)
        if (scope_set_has(name->class_scopes, scope) && scope_set_has(among, scope)) {
            found = (struct prerequisite){word, word, is_found ? ANY_SCOPE : scope};
            is_found = true;
        }
    for (const struct alias *alias = name->aliases; alias; alias = alias->next) {
        if (!scope_set_has(among, alias->scope))
            continue;
        if (is_found && alias->target.outermost != found.outermost)
            return anything;
        bool is_in_several = is_found && found.scope != alias->target.scope;
        bool was_aliased = found.is_aliased;
        found = alias->target;
        found.is_aliased |= was_aliased;
        found.scope = is_in_several ? ANY_SCOPE : found.scope;
        is_found = true;
    }
    return found;
}

/* The word of the class that is the type's first template argument, or 0. */
static uint32_t first_class_argument(const struct subject *subject,
                                     const struct qualified_name *type) {
    struct qualified_name argument;
    if (!type->arguments || subject->decl->is_templated)
        return 0;
    syntax_read_type(subject->outline, type->arguments + 1, &argument);
    unsigned traits = traits_at(subject->outline, argument.last);
    return traits & NAME_CLASS ? word_at(subject->outline, argument.last) : 0;
}

/* `T::type`, a template parameter and their like give `anything`. */
static struct prerequisite class_named(const struct subject *subject,
                                       const struct qualified_name *type) {
    const struct outline *outline = subject->outline;
    const struct decl *decl = subject->decl;
    uint32_t at = type->first + (word_at(outline, type->first) == WORD_SCOPE);
    uint32_t last = word_at(outline, type->last);
    if (!word_is_name(last) || decl_sees_parameter(outline, decl, word_at(outline, at)) ||
        ((decl->is_member || decl->owner) && traits_at(outline, at) & NAME_MEMBER_TYPE))
        return anything;
    struct scope_set among = scopes_visible(&outline->scopes, decl->scope), inner;
    for (;
         at < type->last && scopes_qualify(&outline->scopes, &among, word_at(outline, at), &inner);
         at += 2)
        among = inner;
    struct prerequisite found = resolve(outline, word_at(outline, at), &among);
    if (at == type->last && (syntax_is_smart_pointer(outline, at) || decl->symbol))
        found.pointee = first_class_argument(subject, type);
    if (at == type->last)
        return found;
    const struct member *member = outline_member(outline, found.name, last);
    /* Another specialisation of a template may have an alias of that name. */
    bool is_nested = at == type->qualifier && member && found.name == found.outermost &&
                     found.scope != ANY_SCOPE && scope_set_has(member->class_scopes, found.scope) &&
                     !(outline->names[found.name].traits & NAME_TEMPLATE &&
                       traits_at(outline, type->last) & NAME_ALIAS);
    return is_nested ? (struct prerequisite){found.outermost, last, found.scope} : anything;
}

/* The token after the type and its `const`. */
static uint32_t word_after(const struct outline *outline, const struct qualified_name *type) {
    return word_at(outline, type->end + (word_at(outline, type->end) == WORD_CONST));
}

/* The first argument of `std::NAME<...>`, if just that is the template argument at `at`; else 0. */
static uint32_t first_argument_of(const struct outline *outline, uint32_t at, const char *name) {
    struct qualified_name read;
    syntax_read_name(outline, at, &read);
    uint32_t next = word_at(outline, read.end);
    bool is_it = read.arguments && read.qualifier && (next == ',' || next == '>') &&
                 tokens_spell(outline->tokens, read.qualifier, "std") &&
                 tokens_spell(outline->tokens, read.last, name);
    return is_it ? read.arguments + 1 : 0;
}

/* `std::enable_if_t<std::is_base_of_v<C, T>>` needs `C` as much as the argument `C` would. That is
 * how torch ties `intrusive_ptr` to autograd's `Node`, which brings the dispatcher and the JIT. */
static uint32_t required_type_at(const struct outline *outline, uint32_t at) {
    uint32_t condition = first_argument_of(outline, at, "enable_if_t");
    uint32_t base = condition ? first_argument_of(outline, condition, "is_base_of_v") : 0;
    return base ? base : at;
}

void prerequisites_from_arguments(const struct subject *subject, uint32_t open) {
    const struct outline *outline = subject->outline;
    for (uint32_t at = open; open && (at == open || word_at(outline, at) == ',');
         at = syntax_item_end(outline, at + 1)) {
        struct qualified_name type;
        syntax_read_type(outline, required_type_at(outline, at + 1), &type);
        /* A constant may hide a class of its name. */
        struct prerequisite needed =
            traits_at(outline, type.last) & NAME_VALUE ? anything : class_named(subject, &type);
        uint32_t next = word_after(outline, &type);
        if (needed.pointee)
            subject->decl->pointee = needed.pointee;
        if (needed.outermost && (next == ',' || next == '>' || next == '*' || next == '&'))
            *VEC_ADD(subject->arena, &subject->decl->prerequisites) = needed;
    }
}

/* The class that an argument for the parameter at `at` must have, or be converted to. */
static struct prerequisite parameter_class(const struct subject *subject, uint32_t at) {
    struct qualified_name type;
    bool is_const = syntax_read_type(subject->outline, at, &type);
    uint32_t next = word_after(subject->outline, &type);
    /* A pointer needs no class, as it may be null. */
    if (next == '*' || next == '(' || next == '[' || next == WORD_SCOPE)
        return anything;
    struct prerequisite needed = class_named(subject, &type);
    if (shape_is_specialisation(subject->shape))
        return needed;
    needed.takes_temporary = next != '&' || is_const;
    needed.is_deduced = !needed.is_aliased && is_deduced(subject, &type);
    return needed;
}

/* `tuple<T...> t` is one parameter, while `T (&...t)[2]` may be none. */
static bool is_pack(const struct outline *outline, uint32_t at, uint32_t end) {
    while (at < end && word_at(outline, at) != WORD_ELLIPSIS)
        at = word_is_name(word_at(outline, at)) ? syntax_skip(outline, at) : at + 1;
    return at < end;
}

void prerequisites_from_parameters(const struct subject *subject) {
    const struct outline *outline = subject->outline;
    uint32_t first = subject->shape->parameters + 1;
    for (uint32_t at = first, end; word_at(outline, at) != ')'; at = end + 1) {
        end = syntax_item_end(outline, at);
        if (tokens_spell(outline->tokens, at, "this"))
            return; /* the object itself, which is no argument */
        /* From here on, a call may leave the arguments out. */
        if (syntax_has(outline, at, end, '=') || is_pack(outline, at, end) ||
            (end == first + 1 && tokens_spell(outline->tokens, at, "void")))
            return;
        struct prerequisite needed = parameter_class(subject, at);
        if ((!subject->decl->required_arguments++ || subject->decl->symbol) &&
            word_at(outline, end) == ')')
            subject->decl->pointee = needed.pointee;
        if (needed.outermost)
            *VEC_ADD(subject->arena, &subject->decl->prerequisites) = needed;
        if (word_at(outline, end) != ',')
            return;
    }
}

void prerequisites_from_guided_class(const struct subject *subject) {
    struct decl *decl = subject->decl;
    uint32_t name = word_of(subject, subject->shape->name.last);
    if (scope_set_has(subject->outline->names[name].class_scopes, decl->scope))
        *VEC_ADD(subject->arena, &decl->prerequisites) =
            (struct prerequisite){name, name, decl->scope};
}

static void add_alias(const struct subject *subject, uint32_t name, struct prerequisite target) {
    const struct alias **aliases = &subject->outline->names[name].aliases;
    struct alias alias = {subject->decl->scope, target, *aliases};
    *aliases = arena_copy(subject->arena, &alias, sizeof alias);
}

void prerequisites_note_unknown_alias(const struct subject *subject, uint32_t name) {
    add_alias(subject, name, anything);
}

void prerequisites_note_alias(const struct subject *subject, uint32_t name) {
    const struct shape *shape = subject->shape;
    struct prerequisite target = anything;
    struct qualified_name type = shape->has[WORD_USING] ? shape->name : shape->type;
    /* A reference to a constant binds to a temporary too. */
    bool is_const = shape->initializer
                        ? syntax_read_type(subject->outline, shape->initializer + 1, &type)
                        : shape->has[WORD_CONST];
    uint32_t after = type.end + (shape->has[WORD_TYPEDEF] && type.end == shape->name.first);
    if (type.last && !is_const && word_at(subject->outline, after) == ';')
        target = class_named(subject, &type);
    target.is_aliased |= !shape->has[WORD_USING] || shape->initializer;
    add_alias(subject, name, target);
}

unsigned prerequisites_aliased_traits(const struct outline *outline, uint32_t name) {
    unsigned traits = 0;
    for (const struct alias *alias = outline->names[name].aliases; alias; alias = alias->next)
        traits |= alias->target.name ? outline->names[alias->target.name].traits : 0;
    return traits;
}

uint32_t prerequisites_aliased_class(const struct outline *outline, uint32_t name, uint32_t scope) {
    struct prerequisite class = resolve(outline, name, &outline->scopes.items[scope].exports);
    return class.name && class.name == class.outermost && class.scope == scope ? class.name : name;
}

void prerequisites_note_conversion(const struct subject *subject) {
    uint32_t class_name = subject->decl->is_member ? subject->class_name : subject->decl->owner;
    const struct conversion **conversions = &subject->outline->names[class_name].conversions;
    uint32_t open = subject->shape->parameters;
    struct conversion conversion = {
        subject->decl->scope, open ? parameter_class(subject, open + 1) : anything, *conversions};
    conversion.is_from_list = open && syntax_has_list(subject->outline, open + 1,
                                                      syntax_item_end(subject->outline, open + 1));
    *conversions = arena_copy(subject->arena, &conversion, sizeof conversion);
}

uint32_t prerequisites_required_base(const struct subject *subject) {
    for (uint32_t at = subject->shape->header; at < subject->shape->header_end; at++) {
        struct qualified_name base;
        uint32_t type = required_type_at(subject->outline, at);
        syntax_read_type(subject->outline, type, &base);
        if (type != at &&
            !decl_sees_parameter(subject->outline, subject->decl, word_of(subject, base.first)))
            return word_of(subject, base.last);
    }
    return 0;
}
