#include "compile/narrow/reach.h"

#include "compile/narrow/shape.h"

#include <string.h>

static bool declares_type(const struct outline *outline, const struct decl *decl) {
    if (decl->kind == DECL_FUNCTION || decl->kind == DECL_FRIEND_CLASS)
        return false;
    for (uint32_t at = decl->first; at < decl->end; at = syntax_skip(outline, at))
        if (word_is_type_key(word_at(outline, at)))
            return true;
    return false;
}

/* A lambda, a local class or one that a signature declares belongs to the namespace around it, as
 * any class does. */
static bool has_local_type(const struct outline *outline, const struct decl *decl) {
    for (uint32_t at = decl_after_header(decl); decl->parameters && at < decl_head_end(decl); at++)
        if (word_is_type_key(word_at(outline, at)))
            return true;
    return syntax_has_lambda(outline, decl->first, decl_head_end(decl));
}

void reach_note_types(struct reach *reach, const struct decl *decl) {
    const struct outline *outline = reach->outline;
    reach->converts_to_anything |= decl->converts_to_anything;
    reach->tests_completeness |= decl->tests_completeness && !decl->is_standard;
    if (decl->need == NEED_FORWARD)
        return;
    if (!decl->is_standard && syntax_has_binding(outline, decl->first, decl_head_end(decl))) {
        uint32_t place = decl->is_own || decl->is_templated ? UINT32_MAX : decl->first;
        reach->last_binding = place > reach->last_binding ? place : reach->last_binding;
    }
    bool gives_value = decl->is_own || decl->kind == DECL_NAMED || decl->is_variable;
    reach->passes_lists |=
        !decl->is_standard &&
        syntax_has_list(outline, decl->first, gives_value ? decl_head_end(decl) : decl->name_at);
    struct scope_set home = scope_set_of(decl->scope);
    bool is_type = declares_type(outline, decl);
    if (reach->stage == STAGE_PROGRAM && (is_type || has_local_type(outline, decl)))
        scope_set_merge(&reach->associated, scopes_associated(&outline->scopes, decl->scope));
    if (is_type && decl->names.count)
        scope_set_extend(reach->arena, &reach->kept_classes[decl->names.items[0]], &home);
}

static void keep(struct reach *reach, struct decl *decl, enum need need) {
    decl->need = need;
    decl->is_out_of_reach = reach->stage == STAGE_CONSTANTS;
    uses_add(reach->arena, reach->outline, decl, reach->names, NULL);
    if (decl->member && decl->is_member && decl->member->need < need)
        decl->member->need = need;
    reach_note_types(reach, decl);
}

static bool is_found_in_namespace(const struct reach *reach, const struct decl *decl,
                                  uint32_t word) {
    const struct name_uses *name = &reach->names[word];
    bool is_function = decl->kind == DECL_FUNCTION || decl->kind == DECL_OPERATOR;
    if (scope_set_has(is_function ? name->called : name->searched, decl->scope))
        return true;
    bool brings_function =
        decl->kind == DECL_USING && reach->outline->names[word].traits & NAME_FUNCTION;
    /* A friend, or an `extern "C"` in another namespace, may have declared it before. */
    bool may_be_known = !decl->is_overload || reach->outline->names[word].traits & NAME_FRIEND;
    return (is_function || brings_function) &&
           (word == WORD_OPERATOR || name->last_open_call > (may_be_known ? 0 : decl->first)) &&
           scope_set_has(&reach->associated, decl->scope);
}

static bool is_found_as_member(const struct reach *reach, const struct decl *decl, uint32_t word) {
    bool is_method = decl->kind == DECL_FUNCTION && !decl->is_static && !decl->owner;
    return reach->names[word].how & (decl->kind == DECL_FRIEND ? USE_ANYHOW
                                     : is_method               ? USE_METHOD
                                                               : USE_MEMBER);
}

bool reach_is_named(const struct reach *reach, const struct decl *decl) {
    for (size_t i = 0; i < decl->names.count; i++)
        if (decl->is_member || decl->owner
                ? is_found_as_member(reach, decl, decl->names.items[i])
                : is_found_in_namespace(reach, decl, decl->names.items[i]))
            return true;
    return false;
}

bool reach_has_class(const struct reach *reach, const struct prerequisite *needed) {
    const struct scope_set *kept = reach->kept_classes[needed->outermost];
    return needed->scope == ANY_SCOPE ? kept != NULL : scope_set_has(kept, needed->scope);
}

static bool has_converting_constructor(const struct reach *reach, const struct prerequisite *made,
                                       bool may_get_list) {
    for (const struct conversion *conversion = reach->outline->names[made->name].conversions;
         conversion; conversion = conversion->next)
        if ((made->scope == ANY_SCOPE || made->scope == conversion->scope) &&
            (may_get_list || !conversion->is_from_list) &&
            (!conversion->from.outermost || reach_has_class(reach, &conversion->from)))
            return true;
    return false;
}

static bool may_be_converted(const struct reach *reach, const struct decl *decl,
                             const struct prerequisite *needed) {
    unsigned how = decl->names.count ? reach->names[decl->names.items[0]].how
                   : decl->symbol
                       ? reach->names[WORD_OPERATOR].how & (USE_BRACED | USE_EXPLICIT_OPERATOR)
                       : 0;
    if (needed->is_deduced && !(how & (USE_EXPLICIT | USE_EXPLICIT_OPERATOR | USE_BRACED)))
        return false;
    if (reach->converts_to_anything && reach->stage != STAGE_CONSTANTS &&
        (decl->is_overload || decl->kind == DECL_OPERATOR))
        return true;
    if (!needed->takes_temporary)
        return false;
    return how & USE_BRACED ||
           has_converting_constructor(reach, needed, reach->passes_lists || how & USE_BESIDE_LIST);
}

/* The one definition of the class, if a sketch of it converts as it does. */
static struct decl *class_to_sketch(const struct reach *reach, const struct prerequisite *operand) {
    struct decl *found = NULL;
    for (struct decl *class = reach->outline->names[operand->name].last_definition; class;
         class = class->earlier_namesake) {
        if (class->is_member || class->scope != operand->scope)
            continue;
        if (found || class->owner || class->is_templated || class->resists_sketch ||
            reach->outline->names[operand->name].traits & (NAME_POLYMORPHIC | NAME_UNDYING))
            return NULL;
        found = class;
    }
    return operand->name == operand->outermost ? found : NULL;
}

/* Else every class that a string converts to would come in with its `==` and `<<`. A call is
 * unlikely to choose those if both operands need a conversion, or the first is the usual stream. */
static bool sketch_suffices(const struct reach *reach, const struct decl *decl) {
    const struct outline *outline = reach->outline;
    if (!reach->may_sketch || !decl->sketch_end || decl->is_standard ||
        decl->prerequisites.count != 2 || reach->converts_to_anything)
        return false;
    const struct prerequisite *left = decl->prerequisites.items, *right = left + 1;
    return !reach_has_class(reach, right) && class_to_sketch(reach, right) &&
           (reach_has_class(reach, left)
                ? left->name ==
                      tokens_word(outline->tokens, "basic_ostream", strlen("basic_ostream"))
                : class_to_sketch(reach, left) != NULL);
}

static enum need operator_need(const struct reach *reach, const struct decl *decl) {
    if (!reach_finds_operator(reach, decl) || !reach_could_apply(reach, decl))
        return NEED_NOTHING;
    if (!sketch_suffices(reach, decl))
        return NEED_WHOLE;
    for (size_t i = 0; i < decl->prerequisites.count; i++) {
        struct decl *class = class_to_sketch(reach, &decl->prerequisites.items[i]);
        if (class)
            class->is_sketched = true;
    }
    return NEED_FORWARD;
}

static bool is_used_uncalled(const struct reach *reach, const struct decl *decl) {
    const struct name_uses *name = &reach->names[decl->names.items[0]];
    return name->how & USE_ADDRESSED ||
           (decl->is_member ? decl->is_static && name->how & USE_PASSED_MEMBER
                            : scope_set_has(name->passed, decl->scope));
}

static bool needs_all_overloads(const struct reach *reach, const struct decl *decl) {
    return !reach->is_tight || reach->names[decl->names.items[0]].how & USE_PROBED ||
           is_used_uncalled(reach, decl);
}

/* A `shared_ptr` brings its class to templates and calls, though the class is only declared. */
static bool is_behind_pointer(const struct reach *reach, const struct prerequisite *needed) {
    const struct name_uses *name = &reach->names[needed->outermost];
    return name->how & USE_SHARED &&
           (needed->scope == ANY_SCOPE || scope_set_has(name->forward, needed->scope));
}

bool reach_could_apply(const struct reach *reach, const struct decl *decl) {
    if (decl->is_overload && needs_all_overloads(reach, decl))
        return true;
    for (size_t i = 0; i < decl->prerequisites.count; i++) {
        const struct prerequisite *needed = &decl->prerequisites.items[i];
        if (!reach_has_class(reach, needed) && !may_be_converted(reach, decl, needed) &&
            !is_behind_pointer(reach, needed))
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

bool reach_finds_operator(const struct reach *reach, const struct decl *decl) {
    return (word_at(reach->outline, decl->symbol) != WORD_LITERAL ||
            is_suffix_used(reach->outline->tokens, decl->symbol)) &&
           (reach->names[WORD_OPERATOR].last_lookups[decl->scope] > decl->first ||
            is_found_in_namespace(reach, decl, WORD_OPERATOR));
}

static bool is_wholly_compiled(const struct reach *reach, const struct decl *decl) {
    for (; decl->is_member; decl = decl->outer)
        if (reach->outline->names[decl->outer->names.items[0]].traits & NAME_INSTANTIATED)
            return true;
    return false;
}

/* A template's base may be defined after it, so its virtual functions are known only now. */
bool reach_may_be_virtual(const struct reach *reach, const struct decl *decl) {
    return decl->is_virtual ||
           (decl->has_later_base && traits_at(reach->outline, decl->name_at) & NAME_VIRTUAL);
}

static enum need member_need(const struct reach *reach, const struct decl *decl) {
    if (decl->kind == DECL_FRIEND_CLASS)
        return reach->kept_classes[decl->names.items[0]] ? NEED_FORWARD : NEED_NOTHING;
    if (is_wholly_compiled(reach, decl) ||
        (reach_is_named(reach, decl) && reach_could_apply(reach, decl)))
        return NEED_WHOLE;
    if (!decl->member || (!reach_may_be_virtual(reach, decl) && !decl->member->need))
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
    if (!has_owner || (!decl->special && !reach_could_apply(reach, decl)))
        return false;
    if (decl->member && decl->member->last_function)
        return decl->member->need != NEED_NOTHING;
    return !decl->names.count || reach_is_named(reach, decl) || traits & NAME_INSTANTIATED;
}

/* An assertion about a class with functions goes where that class goes, which may bring much. One
 * in an unused wrapper of Python's C functions would tie the object to one Python. */
static bool is_assertion_needed(const struct reach *reach, const struct decl *decl) {
    uint32_t python_start = reach->outline->python_start;
    if (python_start && decl->first > python_start && decl->has_c_linkage && decl->code)
        return false;
    for (uint32_t at = decl->first; at < decl->end; at++) {
        unsigned traits = traits_at(reach->outline, at);
        if ((traits & (NAME_HAS_FUNCTIONS | NAME_TEMPLATE)) == NAME_HAS_FUNCTIONS &&
            !reach->kept_classes[word_at(reach->outline, at)])
            return false;
    }
    return true;
}

static enum need forward_need(const struct reach *reach, const struct decl *decl) {
    if (decl->is_sketched)
        return NEED_FORWARD;
    if (decl->kind == DECL_FUNCTION || (decl->was_declared && reach->is_tight))
        return NEED_NOTHING;
    for (size_t i = 0; i < decl->names.count; i++)
        if (scope_set_has(reach->names[decl->names.items[i]].forward, decl->scope) &&
            reach_could_apply(reach, decl))
            return decl->is_signature_only && reach->is_tight ? NEED_FORWARD : NEED_WHOLE;
    return NEED_NOTHING;
}

/* torch declares `PyObject` for itself, and is made to work without its definition. Keeping that
 * for the sake of text which precedes it would tie the object to one Python. */
static bool is_named_only_before_python(const struct reach *reach, const struct decl *decl) {
    if (!reach->is_tight || reach->tests_completeness || !decl->is_pythons || !decl->names.count)
        return false;
    for (size_t i = 0; i < decl->names.count; i++)
        if (reach->names[decl->names.items[i]].how & USE_WITH_PYTHON)
            return false;
    return true;
}

static bool is_part_of_sketch(const struct outline *outline, const struct decl *member) {
    return (member->sketch_end && member->special) ||
           word_at(outline, member->first) == WORD_ACCESS ||
           word_at(outline, member->declarator) == '~';
}

/* libcu++'s `swap` and `begin` are constants with such a member, which names much of the library.
 * The program has no object to call it on, and an assertion that misses it fails. */
static bool is_idle_call(const struct reach *reach, const struct decl *decl) {
    return reach->is_tight && decl->special == SPECIAL_CALL && decl->is_member &&
           decl->outer->is_out_of_reach && decl->is_standard && decl->header_end &&
           word_at(reach->outline, decl->end - 1) == '}';
}

static enum need need_for(const struct reach *reach, const struct decl *decl) {
    if (decl->is_member && !decl->outer->need)
        return NEED_NOTHING;
    if (decl->is_member && decl->outer->need == NEED_FORWARD)
        return is_part_of_sketch(reach->outline, decl) ? NEED_FORWARD : NEED_NOTHING;
    if (decl->is_own || decl->is_anchored)
        return NEED_WHOLE;
    if (decl->is_kept_last)
        return reach->stage == STAGE_CONSTANTS || reach_is_named(reach, decl) ? NEED_WHOLE
                                                                              : NEED_NOTHING;
    if (decl->kind == DECL_FIXED)
        return is_idle_call(reach, decl) ? NEED_NOTHING : NEED_WHOLE;
    if (decl->holds_assertion && reach->stage != STAGE_PROGRAM && is_assertion_needed(reach, decl))
        return NEED_WHOLE;
    if (decl->is_member)
        return member_need(reach, decl);
    if (is_named_only_before_python(reach, decl))
        return NEED_NOTHING;
    if (decl->owner)
        return is_definition_needed(reach, decl) ? NEED_WHOLE : NEED_NOTHING;
    if (decl->kind == DECL_OPERATOR)
        return operator_need(reach, decl);
    return reach_is_named(reach, decl) && reach_could_apply(reach, decl)
               ? NEED_WHOLE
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

/* An operator hides those of its kind in the namespaces around it, as any name does. */
static bool hides_operators(const struct reach *reach, const struct decl *decl) {
    return decl->symbol && word_at(reach->outline, decl->symbol - 2) != WORD_SCOPE &&
           decl->kind == DECL_OPERATOR && !decl->need && decl->scope != GLOBAL_SCOPE &&
           !decl->is_standard && decl->required_arguments &&
           word_at(reach->outline, decl->symbol) < WORD_CLASS &&
           word_at(reach->outline, decl->symbol) != WORD_LITERAL &&
           (reach->names[WORD_OPERATOR].last_lookups[decl->scope] > decl->first ||
            scope_set_has(reach->names[WORD_OPERATOR].called, decl->scope));
}

static bool is_spelled_alike(const struct tokens *tokens, const struct decl *left,
                             const struct decl *right) {
    const struct token *items = tokens->items;
    uint32_t size = items[left->end - 1].offset - items[left->first].offset;
    return size == items[right->end - 1].offset - items[right->first].offset &&
           memcmp(tokens->text + items[left->first].offset,
                  tokens->text + items[right->first].offset, size) == 0;
}

/* torch declares `PyObject` in two headers with the same text. Their times decide whether
 * `#pragma once` takes them for one, which would tie the object to an installation. */
static bool repeats_type(const struct outline *outline, size_t index) {
    const struct decl *decl = outline->decls.items[index];
    if (!decl->is_costly || decl->is_own || decl->outer || !decl->is_signature_only ||
        decl->is_templated || (decl->kind != DECL_TYPE && decl->kind != DECL_NAMED))
        return false;
    while (index--) {
        const struct decl *earlier = outline->decls.items[index];
        if (!earlier->outer && earlier->need && is_spelled_alike(outline->tokens, earlier, decl))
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
    if (decl->need && repeats_type(reach->outline, index))
        decl->need = NEED_NOTHING;
    /* A namespace's first block gives it its attributes, and lets others name it. */
    if (decl->opens_scope)
        decl->need = NEED_WHOLE;
    decl->hides_name = decl->is_overload && !decl->need &&
                       (!decl->is_member || decl->outer->need == NEED_WHOLE) &&
                       (decl->is_member ? reach->names[decl->names.items[0]].how & USE_MEMBER
                                        : reach_is_named(reach, decl));
    decl->hides_name |= hides_operators(reach, decl);
    for (struct decl *outer = decl->outer;
         (decl->need || decl->hides_name) && outer && !outer->need; outer = outer->outer)
        outer->need = NEED_WHOLE;
}

/* The part of a declaration that says what type it has. */
static uint32_t type_end(const struct outline *outline, const struct decl *decl) {
    for (uint32_t at = decl->first; decl->signature_end && at < decl->declarator; at++)
        if (tokens_spell(outline->tokens, at, "auto"))
            return decl->end;
    return decl->name_at         ? decl->name_at
           : decl->signature_end ? decl->signature_end
                                 : decl_head_end(decl);
}

/* The search for what could hand out a pointer to a class that is only declared. */
struct pointer_search {
    const struct reach *reach;
    const struct decl *definition;
    bool *yields; /* by word */
};

/* True if one of its names is used after the definition. */
static bool yield_through_names(const struct pointer_search *search, const struct decl *decl) {
    bool is_reached = false, is_by_object = decl->is_member && !decl->is_templated && !decl->body;
    for (size_t i = 0; i < decl->names.count; i++) {
        const struct name_uses *name = &search->reach->names[decl->names.items[i]];
        search->yields[decl->names.items[i]] = true;
        is_reached |=
            (is_by_object ? name->last_member_use : name->last_use) > search->definition->first;
    }
    return is_reached;
}

/* An operator, or a data member in a structured binding, is reached by naming its class. */
static bool yield_pointer(const struct pointer_search *search, const struct decl *decl) {
    const struct outline *outline = search->reach->outline;
    bool is_operator = word_at(outline, decl->declarator) == WORD_OPERATOR;
    if (decl->need != NEED_WHOLE || !(decl->names.count || is_operator) ||
        (decl->kind == DECL_TYPE && !decl->bases))
        return false;
    uint32_t at = decl->bases ? decl->bases : decl->first, end = type_end(outline, decl);
    while (at < end && !search->yields[word_at(outline, at)])
        at++;
    if (at >= end)
        return false;
    if (is_operator)
        return !decl->is_member || yield_through_names(search, decl->outer);
    bool may_be_bound = decl->is_member && decl->kind == DECL_FIXED &&
                        search->reach->last_binding > search->definition->first;
    return yield_through_names(search, decl) ||
           (may_be_bound && yield_through_names(search, decl->outer));
}

/* Whether code that follows a class's definition names a variable, function or type through which
 * it could get a pointer to the class. It could convert or cast that pointer, which compiles
 * without the definition too, but to something else. */
static bool is_pointer_reached(const struct reach *reach, const struct decl *definition) {
    const struct outline *outline = reach->outline;
    struct arena scratch = {0};
    struct pointer_search search = {
        reach, definition, arena_array(&scratch, outline->tokens->word_count, sizeof(bool))};
    bool is_reached = false;
    search.yields[definition->names.items[0]] = true;
    for (struct decl **next = outline->decls.items; *next != definition && !is_reached; next++)
        is_reached = yield_pointer(&search, *next);
    arena_free(&scratch);
    return is_reached;
}

static bool keep_reached_pointees(struct reach *reach) {
    bool has_grown = false;
    for (size_t i = 0; i < reach->outline->decls.count; i++) {
        struct decl *decl = reach->outline->decls.items[i];
        if (decl->need == NEED_WHOLE || decl->kind != DECL_TYPE || !decl->body || decl->is_member)
            continue;
        const struct name_uses *name = &reach->names[decl->names.items[0]];
        if (!(name->how & USE_SHARED) || !scope_set_has(name->forward, decl->scope))
            continue;
        /* Though the class is only declared, a pointer to it leads a call to its namespace. */
        if (reach->stage == STAGE_PROGRAM && !scope_set_has(&reach->associated, decl->scope)) {
            scope_set_merge(&reach->associated,
                            scopes_associated(&reach->outline->scopes, decl->scope));
            has_grown = true;
        }
        if (is_pointer_reached(reach, decl))
            has_grown = decl->is_anchored = true;
    }
    return has_grown;
}

/* The classes in such a function's type come whole, as its address leads others to them. */
static bool keep_parameters_of_passed(struct reach *reach) {
    bool has_grown = false;
    for (size_t i = 0; i < reach->outline->decls.count; i++) {
        struct decl *decl = reach->outline->decls.items[i];
        if (decl->need != NEED_WHOLE || !decl->parameters || decl->is_passed_on ||
            decl->is_standard || !is_used_uncalled(reach, decl))
            continue;
        has_grown = decl->is_passed_on = true;
        uses_add(reach->arena, reach->outline, decl, reach->names, NULL);
    }
    return has_grown;
}

/* Most are members of classes that are left out, which this tells without a look at each. */
struct candidate {
    struct decl *decl;
    const struct decl *class;
};

struct waiting {
    VEC_FIELDS(struct candidate);
};

static void keep_all_needed(struct reach *reach, struct waiting *waiting) {
    for (bool has_grown = true;
         has_grown || keep_parameters_of_passed(reach) || keep_reached_pointees(reach);) {
        size_t count = waiting->count;
        has_grown = false;
        waiting->count = 0;
        for (size_t i = 0; i < count; i++) {
            struct candidate candidate = waiting->items[i];
            if (candidate.class && !candidate.class->need) {
                waiting->items[waiting->count++] = candidate;
                continue;
            }
            struct decl *decl = candidate.decl;
            enum need need = need_for(reach, decl);
            has_grown |= need > decl->need;
            if (need > decl->need)
                keep(reach, decl, need);
            if (need != NEED_WHOLE)
                waiting->items[waiting->count++] = candidate;
        }
    }
}

struct reach reach_start(struct arena *a, struct outline *outline, bool is_tight) {
    return (struct reach){a, outline, is_tight, uses_start(a, outline),
                          arena_array(a, outline->tokens->word_count, sizeof(void *))};
}

void reach_mark(struct arena *a, struct outline *outline, bool is_tight, bool may_sketch) {
    struct reach reach = reach_start(a, outline, is_tight);
    reach.may_sketch = may_sketch;
    struct waiting waiting = {0};
    /* The program's own text goes first, so that USE_OWN is settled before it is asked for. */
    for (size_t i = 0; i < outline->decls.count; i++) {
        struct decl *decl = outline->decls.items[i];
        if (decl->kind == DECL_NAMESPACE)
            continue;
        if (decl->is_own && need_for(&reach, decl))
            keep(&reach, decl, NEED_WHOLE);
        else
            *VEC_ADD(a, &waiting) = (struct candidate){decl, decl->is_member ? decl->outer : NULL};
    }
    for (; reach.stage <= STAGE_CONSTANTS; reach.stage++)
        keep_all_needed(&reach, &waiting);
    for (size_t i = 0; i < outline->decls.count; i++)
        settle(&reach, i);
}
