#include "compile/narrow/reach.h"

#include "compile/narrow/shape.h"

struct reach {
    struct arena *arena;
    struct outline *outline;
    bool is_tight;
    struct name_uses *names;
    struct scope_set **kept_classes; /* by word: the namespaces in which such a class is kept */
    struct scope_set associated;     /* namespaces that a call's arguments may bring in */
};

static bool declares_type(const struct outline *outline, const struct decl *decl) {
    if (decl->kind == DECL_FUNCTION || decl->kind == DECL_FRIEND_CLASS)
        return false;
    for (uint32_t at = decl->first; at < decl->end; at = syntax_skip(outline, at))
        if (word_is_type_key(word_at(outline, at)))
            return true;
    return false;
}

static void keep(struct reach *reach, struct decl *decl, enum need need) {
    const struct outline *outline = reach->outline;
    decl->need = need;
    uses_add(reach->arena, outline, decl, reach->names);
    if (decl->member && decl->is_member && decl->member->need < need)
        decl->member->need = need;
    if (need == NEED_FORWARD || !declares_type(outline, decl))
        return;
    struct scope_set home = scope_set_of(decl->scope);
    scope_set_merge(&reach->associated, scopes_associated(&outline->scopes, decl->scope));
    if (decl->names.count)
        scope_set_extend(reach->arena, &reach->kept_classes[decl->names.items[0]], &home);
}

static bool is_found_in_namespace(const struct reach *reach, const struct decl *decl,
                                  uint32_t word) {
    const struct name_uses *name = &reach->names[word];
    bool is_function = decl->kind == DECL_FUNCTION || decl->kind == DECL_OPERATOR;
    if (scope_set_has(is_function ? name->called : name->searched, decl->scope))
        return true;
    return (is_function || decl->kind == DECL_USING) &&
           (word == WORD_OPERATOR || name->how & USE_CALLED) &&
           scope_set_has(&reach->associated, decl->scope);
}

static bool is_found_as_member(const struct reach *reach, const struct decl *decl, uint32_t word) {
    bool is_method = decl->kind == DECL_FUNCTION && !decl->is_static && !decl->owner;
    return reach->names[word].how & (decl->kind == DECL_FRIEND ? USE_ANYHOW
                                     : is_method               ? USE_METHOD
                                                               : USE_MEMBER);
}

static bool is_named(const struct reach *reach, const struct decl *decl) {
    for (size_t i = 0; i < decl->names.count; i++)
        if (decl->is_member || decl->owner
                ? is_found_as_member(reach, decl, decl->names.items[i])
                : is_found_in_namespace(reach, decl, decl->names.items[i]))
            return true;
    return false;
}

static bool is_present(const struct reach *reach, const struct prerequisite *needed) {
    const struct scope_set *kept = reach->kept_classes[needed->outermost];
    return needed->scope == ANY_SCOPE ? kept != NULL : scope_set_has(kept, needed->scope);
}

static bool has_converting_constructor(const struct reach *reach, const struct prerequisite *made) {
    for (const struct conversion *conversion = reach->outline->names[made->name].conversions;
         conversion; conversion = conversion->next)
        if ((made->scope == ANY_SCOPE || made->scope == conversion->scope) &&
            (!conversion->from.outermost || is_present(reach, &conversion->from)))
            return true;
    return false;
}

/* An operator is kept for a converted operand only if another operand's class is kept: else every
 * class that a string converts to would come in with its `==` and `<<`. */
static bool has_present_operand(const struct reach *reach, const struct decl *decl) {
    for (size_t i = 0; i < decl->prerequisites.count; i++) {
        const struct prerequisite *operand = &decl->prerequisites.items[i];
        if (operand->binding != BINDS_EXACTLY && is_present(reach, operand))
            return true;
    }
    return false;
}

static bool may_be_converted(const struct reach *reach, const struct decl *decl,
                             const struct prerequisite *needed) {
    unsigned how = decl->names.count ? reach->names[decl->names.items[0]].how : 0;
    if (needed->binding == BINDS_EXACTLY ||
        (needed->binding == BINDS_DEDUCED && !(how & (USE_EXPLICIT | USE_BRACED))))
        return false;
    if (reach->is_tight && decl->kind == DECL_OPERATOR && !has_present_operand(reach, decl))
        return false;
    return how & USE_BRACED ||
           (needed->name == needed->outermost && has_converting_constructor(reach, needed));
}

static bool could_apply(const struct reach *reach, const struct decl *decl) {
    if (decl->is_overload &&
        (!reach->is_tight || reach->names[decl->names.items[0]].how & (USE_ADDRESSED | USE_PROBED)))
        return true;
    if (decl->kind == DECL_OPERATOR &&
        reach->names[word_at(reach->outline, decl->symbol)].how & USE_PROBED)
        return true;
    for (size_t i = 0; i < decl->prerequisites.count; i++) {
        const struct prerequisite *needed = &decl->prerequisites.items[i];
        if (!is_present(reach, needed) && !may_be_converted(reach, decl, needed))
            return false;
    }
    if (!decl->is_overload)
        return true;
    const struct name_uses *name = &reach->names[decl->names.items[0]];
    return decl->required_arguments <= (decl->is_member && !decl->is_static
                                            ? name->most_method_arguments
                                            : name->most_arguments);
}

/* For `operator""ms` and `operator"" _a`: whether any literal has that suffix. */
static bool is_suffix_used(const struct tokens *tokens, uint32_t symbol) {
    const struct token *token = &tokens->items[symbol];
    uint32_t quotes = token->size > 2 ? 2 : 0;
    token += !quotes;
    return map_find(&tokens->suffixes, tokens->text + token->offset + quotes, token->size - quotes);
}

static bool is_operator_needed(const struct reach *reach, const struct decl *decl) {
    if (word_at(reach->outline, decl->symbol) == WORD_LITERAL &&
        !is_suffix_used(reach->outline->tokens, decl->symbol))
        return false;
    return is_found_in_namespace(reach, decl, WORD_OPERATOR) && could_apply(reach, decl);
}

static bool is_wholly_compiled(const struct reach *reach, const struct decl *decl) {
    for (; decl->is_member; decl = decl->outer)
        if (reach->outline->names[decl->outer->names.items[0]].traits & NAME_INSTANTIATED)
            return true;
    return false;
}

/* A template's base may be defined after it, so its virtual functions are known only now. */
static bool may_be_virtual(const struct reach *reach, const struct decl *decl) {
    return decl->is_virtual ||
           (decl->has_later_base && traits_at(reach->outline, decl->name_at) & NAME_VIRTUAL);
}

static enum need member_need(const struct reach *reach, const struct decl *decl) {
    if (decl->kind == DECL_FRIEND_CLASS)
        return reach->kept_classes[decl->names.items[0]] ? NEED_FORWARD : NEED_NOTHING;
    if (is_wholly_compiled(reach, decl) || (is_named(reach, decl) && could_apply(reach, decl)))
        return NEED_WHOLE;
    if (!decl->member || (!may_be_virtual(reach, decl) && !decl->member->need))
        return NEED_NOTHING;
    /* A virtual function that nobody calls only has to hold its place in the table. */
    return decl->member->need == NEED_WHOLE || !decl->is_signature_only ? NEED_WHOLE : NEED_FORWARD;
}

/* For what a class declares, and the text defines later. */
static bool is_definition_needed(const struct reach *reach, const struct decl *decl) {
    const struct outline *outline = reach->outline;
    unsigned traits = outline->names[decl->owner].traits;
    bool has_owner = traits & NAME_CLASS
                         ? scope_sets_meet(reach->kept_classes[decl->owner],
                                           &outline->scopes.items[decl->scope].exports)
                         : reach->names[decl->owner].how != 0;
    if (!has_owner || !could_apply(reach, decl))
        return false;
    if (decl->member && decl->member->is_declared)
        return decl->member->need != NEED_NOTHING;
    return !decl->names.count || is_named(reach, decl) || traits & NAME_INSTANTIATED;
}

static enum need forward_need(const struct reach *reach, const struct decl *decl) {
    if (decl->kind == DECL_FUNCTION || (decl->was_declared && reach->is_tight))
        return NEED_NOTHING;
    for (size_t i = 0; i < decl->names.count; i++)
        if (scope_set_has(reach->names[decl->names.items[i]].forward, decl->scope) &&
            could_apply(reach, decl))
            return decl->is_signature_only && reach->is_tight ? NEED_FORWARD : NEED_WHOLE;
    return NEED_NOTHING;
}

/* torch declares `PyObject` for itself, and is made to work without its definition. Keeping that
 * for the sake of text which precedes it would tie the object to one Python. */
static bool is_named_only_before_python(const struct reach *reach, const struct decl *decl) {
    if (!reach->is_tight || !decl->is_pythons || !decl->names.count)
        return false;
    for (size_t i = 0; i < decl->names.count; i++)
        if (reach->names[decl->names.items[i]].how & USE_WITH_PYTHON)
            return false;
    return true;
}

static enum need need_for(const struct reach *reach, const struct decl *decl) {
    if (decl->is_member && !decl->outer->need)
        return NEED_NOTHING;
    if (decl->is_own || decl->kind == DECL_FIXED)
        return NEED_WHOLE;
    if (decl->is_member)
        return member_need(reach, decl);
    if (is_named_only_before_python(reach, decl))
        return NEED_NOTHING;
    if (decl->owner)
        return is_definition_needed(reach, decl) ? NEED_WHOLE : NEED_NOTHING;
    if (decl->kind == DECL_OPERATOR)
        return is_operator_needed(reach, decl) ? NEED_WHOLE : NEED_NOTHING;
    return is_named(reach, decl) && could_apply(reach, decl) ? NEED_WHOLE
                                                             : forward_need(reach, decl);
}

static bool is_same_operator(const struct outline *outline, uint32_t named, uint32_t declared) {
    while (word_at(outline, named) != ';' &&
           word_at(outline, named) == word_at(outline, declared)) {
        named++;
        declared++;
    }
    return word_at(outline, named) == ';' &&
           (word_at(outline, declared) == '(' || word_at(outline, declared) == ';');
}

/* `using a::operator+;` is an error once no such operator is left in `a`. */
static bool names_kept_operator(const struct outline *outline, size_t index) {
    const struct decl *using = outline->decls.items[index];
    struct scope_set among = scopes_visible(&outline->scopes, using->scope);
    among = outline_namespace_at(outline, using->first + 1, &among);
    while (index--) {
        const struct decl *decl = outline->decls.items[index];
        if (decl->need && decl->symbol && scope_set_has(&among, decl->scope) &&
            is_same_operator(outline, using->symbol, decl->symbol))
            return true;
    }
    return false;
}

/* Decides on the declarations that use no further names, and so can come last. */
static void settle(const struct reach *reach, size_t index) {
    struct decl *decl = reach->outline->decls.items[index];
    if (decl->need && !decl->is_own && decl->symbol &&
        word_at(reach->outline, decl->first) == WORD_USING &&
        !names_kept_operator(reach->outline, index))
        decl->need = NEED_NOTHING;
    /* A namespace's first block gives it its attributes, and lets others name it. */
    if (decl->opens_scope)
        decl->need = NEED_WHOLE;
    decl->hides_name = decl->is_overload && !decl->need &&
                       (!decl->is_member || decl->outer->need) && is_named(reach, decl);
    for (struct decl *outer = decl->outer;
         (decl->need || decl->hides_name) && outer && !outer->need; outer = outer->outer)
        outer->need = NEED_WHOLE;
}

void reach_mark(struct arena *a, struct outline *outline, bool is_tight) {
    struct reach reach = {a, outline, is_tight, uses_start(a, outline),
                          arena_array(a, outline->tokens->word_count, sizeof(void *))};
    VEC(struct decl *) waiting = {0};
    /* The program's own text goes first, so that USE_OWN is settled before it is asked for. */
    for (size_t i = 0; i < outline->decls.count; i++) {
        struct decl *decl = outline->decls.items[i];
        if (decl->kind == DECL_NAMESPACE)
            continue;
        if (decl->is_own && need_for(&reach, decl))
            keep(&reach, decl, NEED_WHOLE);
        else
            *VEC_ADD(a, &waiting) = decl;
    }
    for (bool has_grown = true; has_grown;) {
        size_t count = waiting.count;
        has_grown = false;
        waiting.count = 0;
        for (size_t i = 0; i < count; i++) {
            struct decl *decl = waiting.items[i];
            enum need need = need_for(&reach, decl);
            has_grown |= need > decl->need;
            if (need > decl->need)
                keep(&reach, decl, need);
            if (need != NEED_WHOLE)
                waiting.items[waiting.count++] = decl;
        }
    }
    for (size_t i = 0; i < outline->decls.count; i++)
        settle(&reach, i);
}
