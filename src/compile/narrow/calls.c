#include "compile/narrow/calls.h"

#include "compile/narrow/reach.h"
#include "compile/narrow/shape.h"

#include <string.h>

/* What the standard library's templates call by name on their arguments. */
static const char standard_protocol[] =
    "swap get cbegin cend rbegin rend size data push_back insert lock unlock try_lock lock_shared "
    "unlock_shared allocate deallocate construct destroy max_size now";

enum { MAX_BASE_DEPTH = 12 };

enum lookup { NOT_FOUND, FOUND, UNKNOWN };

/* How a name has been met. */
struct mention {
    struct scope_set *in[MADE + 1]; /* by presence: the namespaces in which it was looked up */
    enum presence as_member;        /* of a class that could not be told */
    uint32_t last_lookup;           /* that searched the bases of a class of this name */
    bool is_base;                   /* of a class that is held */
};

struct guess {
    const struct outline *outline;
    /* These differ in their classes: the first has those that are at least HELD. */
    struct reach held, carried;
    struct mention *mentions;
    uint32_t lookups;        /* of members, so far */
    const struct decl *decl; /* being read */
    uint32_t unread_end;     /* past the last token that was read or passed over */
};

static enum presence at_most(enum presence limit, enum presence presence) {
    return presence < limit ? presence : limit;
}

static void raise_to(enum presence *most, enum presence presence) {
    *most = presence > *most ? presence : *most;
}

/* What the place of a name says about its class. */

/* The smart pointer's name if the name at `at` is its argument, or 0. */
static uint32_t pointer_around(const struct outline *outline, uint32_t at) {
    uint32_t open = syntax_name_start(outline, at) - 1;
    open -= word_at(outline, open) == WORD_CONST;
    if (word_at(outline, open) == ',' && word_is_name(word_at(outline, open - 1)))
        open = syntax_name_start(outline, open - 1) - 1; /* the class of a null pointer */
    bool is_pointee = word_at(outline, open) == '<' && syntax_is_smart_pointer(outline, open - 1) &&
                      !tokens_spell(outline->tokens, syntax_skip(outline, open - 1) + 1, "make");
    return is_pointee ? open - 1 : 0;
}

/* Where a pointer deletes an object, a compiler may inline the destructor on a guess. It then emits
 * the table of virtual functions, unless that has its place elsewhere. */
static bool may_emit_table(const struct outline *outline, uint32_t pointer, uint32_t at) {
    return (traits_at(outline, at) & (NAME_POLYMORPHIC | NAME_KEYED)) == NAME_POLYMORPHIC &&
           (tokens_spell(outline->tokens, pointer, "unique_ptr") ||
            tokens_spell(outline->tokens, pointer, "intrusive_ptr"));
}

/* A function's code makes what it names, and what it returns may be made from braces. */
static enum presence limit_at(const struct decl *decl, uint32_t at) {
    if (decl->signature_end && (at >= decl->signature_end || at < decl->declarator))
        return decl->is_signature_only ? HELD : MADE;
    return decl->presence;
}

/* `next` is the `*` or `&` after the name. */
static bool is_idle_pointer(const struct guess *guess, uint32_t next) {
    const struct decl *decl = guess->decl;
    uint32_t after = word_at(guess->outline, next + 1);
    bool is_unnamed = after == ',' || after == ')';
    if (!decl->signature_end)
        return decl->presence == CARRIED || (is_unnamed && decl->kind == DECL_NAMED);
    return is_unnamed && decl->code && next < decl->signature_end;
}

/* torch's `IListRef` can view a `List`, whose code leads to nearly all of torch. Operators such as
 * `cat` take one, but a `List` that they get is named elsewhere, and only libtorch reads it. */
static bool is_only_viewed(const struct guess *guess, uint32_t at) {
    static const char *const views[] = {"IListRef", "ITensorListRef", "IOptTensorListRef"};
    const struct tokens *tokens = guess->outline->tokens;
    const struct decl *decl = guess->decl;
    if (!decl->is_member || !tokens_spell(tokens, at, "List") ||
        !syntax_spells(guess->outline, decl->outer->first, decl->outer->body,
                       "IListRefTagImplBase"))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(views); i++)
        if (guess->held.names[tokens_word(tokens, views[i], strlen(views[i]))].how & USE_OWN)
            return false;
    return true;
}

static enum presence presence_at(const struct guess *guess, uint32_t at) {
    const struct outline *outline = guess->outline;
    const struct decl *decl = guess->decl;
    enum presence limit = is_only_viewed(guess, at) ? ABSENT : limit_at(decl, at);
    uint32_t next = syntax_skip(outline, at);
    next += word_at(outline, next) == WORD_CONST;
    uint32_t word = word_at(outline, next);
    if (word == WORD_SCOPE)
        return at_most(limit, traits_at(outline, at) & NAME_ALIAS ? HELD : CARRIED);
    if (word == '*' || word == '&' || word == WORD_AND)
        return is_idle_pointer(guess, next) && !decl->is_own ? ABSENT : at_most(limit, HELD);
    uint32_t pointer = pointer_around(outline, at);
    if (pointer)
        return may_emit_table(outline, pointer, at) ? MADE : at_most(limit, HELD);
    if (decl->kind == DECL_TYPE || decl->kind == DECL_NAMED || decl->kind == DECL_USING)
        return limit;
    bool is_polymorphic = traits_at(outline, at) & NAME_POLYMORPHIC;
    return word == '(' || word == '{' || (is_polymorphic && !decl->signature_end) ? MADE : limit;
}

/* Which class's member a name is. */

static enum lookup use_member(const struct guess *guess, uint32_t class_name, uint32_t at,
                              unsigned depth);

static enum lookup use_inherited(const struct guess *guess, const struct decl *heir, uint32_t at,
                                 unsigned depth) {
    const struct outline *outline = guess->outline;
    enum lookup result = NOT_FOUND;
    for (uint32_t base = heir->bases; base && base < heir->body;
         base = syntax_skip(outline, base)) {
        if (!word_is_name(word_at(outline, base)) ||
            word_at(outline, syntax_skip(outline, base)) == WORD_SCOPE)
            continue;
        enum lookup found = use_member(guess, word_at(outline, base), at, depth + 1);
        result = found > result ? found : result;
    }
    return result;
}

/* Classes of one name count as one, and a member hides none of a base's. */
static enum lookup use_member(const struct guess *guess, uint32_t class_name, uint32_t at,
                              unsigned depth) {
    const struct outline *outline = guess->outline;
    const struct name *class = &outline->names[class_name];
    if (!class->last_definition || depth == MAX_BASE_DEPTH)
        return UNKNOWN;
    struct member *member = outline_member(outline, class_name, word_at(outline, at));
    /* A virtual function may be any heir's. */
    enum lookup result = !member ? NOT_FOUND : member->is_virtual ? UNKNOWN : FOUND;
    if (member)
        raise_to(&member->used, presence_at(guess, at));
    if (guess->mentions[class_name].last_lookup == guess->lookups)
        return result;
    guess->mentions[class_name].last_lookup = guess->lookups;
    for (const struct decl *decl = class->last_definition; decl; decl = decl->earlier_namesake) {
        enum lookup found = use_inherited(guess, decl, at, depth);
        result = found > result ? found : result;
    }
    return result;
}

static enum lookup use_own_member(const struct guess *guess, uint32_t at) {
    enum lookup result = NOT_FOUND;
    for (const struct decl *decl = guess->decl; decl && !result; decl = decl->outer) {
        if (decl->owner)
            result = use_member(guess, decl->owner, at, 0);
        else if (decl->is_member)
            result = use_member(guess, decl->outer->names.items[0], at, 0);
    }
    return result;
}

/* The name before the `::` at `at`, less its template arguments; 0 if there is none. */
static uint32_t qualifier_before(const struct outline *outline, uint32_t at) {
    uint32_t name = at - 1;
    if (word_at(outline, name) == '>')
        while (word_at(outline, name) != ';' && name > FIRST_TOKEN &&
               (syntax_skip(outline, name) != at || word_at(outline, name + 1) != '<'))
            name--;
    return word_is_name(word_at(outline, name)) ? name : 0;
}

static enum lookup use_qualified(const struct guess *guess, uint32_t scope_at, uint32_t at) {
    const struct outline *outline = guess->outline;
    uint32_t qualifier = qualifier_before(outline, scope_at);
    unsigned traits = traits_at(outline, qualifier);
    if ((traits & (NAME_NAMESPACE | NAME_CLASS | NAME_ALIAS)) == NAME_NAMESPACE ||
        (!qualifier && word_at(outline, scope_at - 1) != ')'))
        return NOT_FOUND;
    enum lookup found = use_member(guess, word_at(outline, qualifier), at, 0);
    return found == FOUND && !(traits & (NAME_ALIAS | NAME_NAMESPACE)) ? FOUND : UNKNOWN;
}

/* An assertion runs nothing, and the arguments of a specialisation are what it waits for. */
static bool is_unread(struct guess *guess, uint32_t at) {
    const struct outline *outline = guess->outline;
    const struct decl *decl = guess->decl;
    if (decl->kind == DECL_TYPE && word_at(outline, at) == decl->names.items[0] &&
        (!decl->bases || at < decl->bases))
        guess->unread_end = syntax_skip(outline, at) + 1;
    for (; guess->unread_end <= at; guess->unread_end++)
        if (word_at(outline, guess->unread_end) == WORD_STATIC_ASSERT)
            return (guess->unread_end = syntax_after_group(outline, guess->unread_end + 1)) > at;
    return at + 1 < guess->unread_end ||
           ((decl->special || decl->is_member) && !decl->is_own &&
            at == decl->declarator + (word_at(outline, decl->declarator) == '~'));
}

/* For `T::f`, which needs an object unless it is called from an heir of `T`. */
static bool may_name_method(const struct guess *guess, uint32_t at) {
    const struct decl *decl = guess->decl;
    return decl->is_own || word_at(guess->outline, syntax_skip(guess->outline, at)) != '(' ||
           decl->owner || (decl->is_member && decl->outer->bases && !decl->is_static);
}

static bool claim_member(void *context, uint32_t at) {
    struct guess *guess = context;
    const struct outline *outline = guess->outline;
    uint32_t word = word_at(outline, at);
    uint32_t lead = at - 1 - (word_at(outline, at - 1) == WORD_TEMPLATE);
    uint32_t before = word_at(outline, lead);
    if (word == WORD_OPERATOR || is_unread(guess, at))
        return true;
    guess->lookups++;
    bool is_on_object = before == '.' || before == WORD_ARROW;
    bool is_on_other = is_on_object && !tokens_spell(outline->tokens, lead - 1, "this");
    enum lookup found = is_on_other            ? UNKNOWN
                        : before == WORD_SCOPE ? use_qualified(guess, lead, at)
                                               : use_own_member(guess, at);
    if (found == FOUND || (!found && !is_on_object))
        return found == FOUND;
    struct name_uses *name = &guess->held.names[word];
    if (!is_on_object || guess->decl->is_own)
        raise_to(&guess->mentions[word].as_member, presence_at(guess, at));
    if (!is_on_object && before != WORD_SCOPE &&
        word_at(outline, syntax_skip(outline, at)) == '(') {
        name->how |= USE_METHOD;
        name->most_method_arguments = UINT16_MAX;
    }
    return before == WORD_SCOPE && !(traits_at(outline, lead - 1) & NAME_NAMESPACE) &&
           !(traits_at(outline, at) & NAME_VIRTUAL) && !may_name_method(guess, at);
}

static void note_lookup(void *context, uint32_t at, const struct scope_set *among) {
    struct guess *guess = context;
    struct mention *mention = &guess->mentions[word_at(guess->outline, at)];
    scope_set_extend(guess->held.arena, &mention->in[presence_at(guess, at)], among);
    mention->is_base |=
        guess->decl->bases && at > guess->decl->bases && guess->decl->presence >= HELD;
}

/* What the names that were met so far say about a declaration. */

static bool could_run(const struct guess *guess, const struct decl *decl) {
    const struct reach *reach = decl->kind == DECL_TYPE ? &guess->carried : &guess->held;
    unsigned how = reach->names[word_at(guess->outline, decl->declarator)].how;
    return (!decl->needs_arguments || how & USE_EXPLICIT) &&
           (!decl->pointee || reach->kept_classes[decl->pointee]) &&
           (!decl->required_base || guess->mentions[decl->required_base].is_base) &&
           reach_could_apply(reach, decl);
}

/* Arguments in braces, or that convert to anything, may go to any constructor of the parameters'
 * classes. */
static enum presence as_called(const struct guess *guess, const struct decl *decl) {
    unsigned how = guess->held.names[word_at(guess->outline, decl->declarator)].how;
    return how & USE_BRACED || guess->held.converts_to_anything ? MADE : HELD;
}

/* A compiler may guess which destructor a virtual call gets, and inline it. */
static bool special_runs(const struct guess *guess, const struct decl *decl, uint32_t class_name,
                         enum presence class) {
    bool is_polymorphic = guess->outline->names[class_name].traits & NAME_POLYMORPHIC;
    bool is_programs = guess->held.names[class_name].how & USE_OWN;
    switch (decl->special) {
    case SPECIAL_CONSTRUCTOR:
        return class == MADE;
    case SPECIAL_CONVERTING:
        return class >= (is_polymorphic ? MADE : HELD);
    case SPECIAL_COPYING:
        return class >= (is_polymorphic ? MADE : CARRIED);
    case SPECIAL_CALL:
        return class >= (is_polymorphic && !is_programs ? MADE : HELD);
    case SPECIAL_OPERATOR:
        return class >= HELD;
    default:
        return class >= CARRIED;
    }
}

static enum presence special_presence(const struct guess *guess, const struct decl *decl,
                                      uint32_t class_name, enum presence class) {
    if (!special_runs(guess, decl, class_name, class) || !could_run(guess, decl))
        return ABSENT;
    return decl->special == SPECIAL_CONSTRUCTOR ? MADE : as_called(guess, decl);
}

/* Only templates are likely to call a static function that way. */
static bool is_reached_through_object(const struct decl *decl) {
    if (decl->kind == DECL_FUNCTION)
        return !decl->is_static || decl->outer->is_templated;
    return decl->kind == DECL_FIXED || decl->is_static;
}

static enum presence named_member_presence(const struct guess *guess, const struct decl *decl) {
    bool is_function = decl->kind == DECL_FUNCTION;
    const struct decl *class = decl->outer;
    enum presence presence = ABSENT;
    for (size_t i = 0; i < decl->names.count; i++) {
        uint32_t word = decl->names.items[i];
        const struct mention *mention = &guess->mentions[word];
        const struct member *member = outline_member(guess->outline, class->names.items[0], word);
        unsigned how = guess->held.names[word].how;
        raise_to(&presence, member ? member->used : ABSENT);
        if (class->presence < HELD)
            continue;
        if (is_reached_through_object(decl) && how & (is_function ? USE_METHOD : USE_MEMBER))
            presence = MADE;
        if (!is_function || decl->is_static)
            raise_to(&presence, mention->as_member);
    }
    return presence;
}

static enum presence member_presence(const struct guess *guess, const struct decl *decl) {
    const struct outline *outline = guess->outline;
    uint32_t class_name = decl->outer->names.items[0];
    enum presence class = decl->outer->presence;
    if (outline->names[class_name].traits & NAME_INSTANTIATED)
        return MADE;
    if (decl->special)
        return special_presence(guess, decl, class_name, class);
    if (decl->kind == DECL_FRIEND)
        return decl->code && reach_is_named(&guess->held, decl) ? MADE : ABSENT;
    if (decl->kind == DECL_FRIEND_CLASS ||
        (decl->kind == DECL_FIXED && word_at(outline, decl->first) == WORD_USING))
        return ABSENT;
    enum presence named = named_member_presence(guess, decl);
    if (decl->kind == DECL_FIXED)
        return named || class == MADE ? MADE : decl->names.count ? CARRIED : class;
    if (class == MADE && decl->kind == DECL_FUNCTION && reach_may_be_virtual(&guess->held, decl))
        return as_called(guess, decl);
    if (!named || !could_run(guess, decl))
        return ABSENT;
    return decl->kind == DECL_FUNCTION ? as_called(guess, decl) : decl->is_static ? MADE : named;
}

/* For what a class declares, and the text defines later. */
static enum presence definition_presence(const struct guess *guess, const struct decl *decl) {
    const struct outline *outline = guess->outline;
    enum presence class = ABSENT;
    for (const struct decl *owner = outline->names[decl->owner].last_definition; owner;
         owner = owner->earlier_namesake)
        if (scope_set_has(&outline->scopes.items[decl->scope].exports, owner->scope))
            raise_to(&class, owner->presence);
    if (decl->special || !class)
        return class ? special_presence(guess, decl, decl->owner, class) : ABSENT;
    const struct member *member =
        decl->names.count ? outline_member(outline, decl->owner, decl->names.items[0]) : NULL;
    return !could_run(guess, decl) ? ABSENT : member ? member->found : class;
}

/* An operator is unlikely to be called if it would make all of its library's operands by
 * conversion, unless the other is a number. */
static bool has_operand(const struct guess *guess, const struct decl *decl) {
    bool has_class = false;
    for (size_t i = 0; i < decl->prerequisites.count; i++) {
        const struct prerequisite *operand = &decl->prerequisites.items[i];
        const struct decl *class = guess->outline->names[operand->outermost].last_definition;
        if (class && class->is_standard)
            continue;
        if (reach_has_class(&guess->held, operand))
            return true;
        has_class = true;
    }
    return !has_class || decl->prerequisites.count == 1;
}

static enum presence looked_up(const struct guess *guess, const struct decl *decl) {
    for (enum presence presence = MADE; presence; presence--)
        for (size_t i = 0; i < decl->names.count; i++)
            if (scope_set_has(guess->mentions[decl->names.items[i]].in[presence], decl->scope))
                return presence;
    return ABSENT;
}

static enum presence presence_for(const struct guess *guess, const struct decl *decl) {
    if (decl->is_own)
        return MADE;
    if (decl->is_member && !decl->outer->presence)
        return ABSENT;
    if (decl->is_anchored || (decl->kind == DECL_FIXED && !decl->is_member))
        return MADE;
    if (decl->is_member)
        return member_presence(guess, decl);
    if (decl->owner)
        return definition_presence(guess, decl);
    if (decl->kind == DECL_OPERATOR)
        return decl->signature_end && reach_finds_operator(&guess->held, decl) &&
                       has_operand(guess, decl) && could_run(guess, decl)
                   ? HELD
                   : ABSENT;
    if (decl->kind == DECL_FUNCTION)
        return reach_is_named(&guess->held, decl) && could_run(guess, decl) ? as_called(guess, decl)
                                                                            : ABSENT;
    enum presence presence = looked_up(guess, decl);
    if (decl->kind == DECL_USING && !presence && reach_is_named(&guess->held, decl))
        return traits_at(guess->outline, decl->declarator) & NAME_FUNCTION ? CARRIED : ABSENT;
    if (!presence || !could_run(guess, decl))
        return ABSENT;
    return decl->is_variable || decl->is_enum ? MADE : presence;
}

static void admit(struct guess *guess, struct decl *decl, enum presence presence) {
    struct outline *outline = guess->held.outline;
    decl->presence = presence;
    guess->decl = decl;
    guess->unread_end = decl->first;
    uses_add(guess->held.arena, outline, decl, guess->held.names,
             &(struct watcher){claim_member, note_lookup, guess});
    for (size_t i = 0; decl->is_member && i < decl->names.count; i++) {
        struct member *member =
            outline_member(outline, decl->outer->names.items[0], decl->names.items[i]);
        if (member)
            raise_to(&member->found, presence);
    }
    reach_note_types(&guess->carried, decl);
    if (presence >= HELD)
        reach_note_types(&guess->held, decl);
}

/* Any of them may come out of the standard library's functions, and go to a specialisation. */
static void admit_standard_class(struct guess *guess, const struct decl *decl) {
    struct arena *a = guess->held.arena;
    struct scope_set home = scope_set_of(decl->scope);
    uint32_t word = decl->names.items[0];
    scope_set_extend(a, &guess->held.kept_classes[word], &home);
    scope_set_extend(a, &guess->carried.kept_classes[word], &home);
    scope_set_extend(a, &guess->mentions[word].in[MADE], &home);
}

/* Whether the class or one of its bases may declare a virtual function of that name. */
static bool has_virtual(const struct outline *outline, uint32_t class_name, uint32_t name,
                        unsigned depth) {
    const struct member *member = outline_member(outline, class_name, name);
    const struct decl *class = outline->names[class_name].last_definition;
    if ((member && member->is_virtual) || !class || class->is_standard || depth == MAX_BASE_DEPTH)
        return true;
    for (; class; class = class->earlier_namesake)
        for (uint32_t at = class->bases; at && at < class->body; at = syntax_skip(outline, at))
            if (word_is_name(word_at(outline, at)) && word_at(outline, at) != class_name &&
                word_at(outline, syntax_skip(outline, at)) != WORD_SCOPE &&
                has_virtual(outline, word_at(outline, at), name, depth + 1))
                return true;
    return false;
}

/* A compiler emits a class's table of virtual functions wherever the first of those that the class
 * only declares is defined, even if that is inline. */
static void admit_tables(struct guess *guess, const struct decl *decl) {
    const struct outline *outline = guess->outline;
    struct scope_set home = scope_set_of(decl->scope);
    uint32_t name = word_at(outline, decl->declarator);
    if (!decl->owner || decl->is_templated ||
        !(outline->names[decl->owner].traits & NAME_POLYMORPHIC))
        return;
    if (name == '~' ||
        (outline->names[name].traits & NAME_VIRTUAL && has_virtual(outline, decl->owner, name, 0)))
        scope_set_extend(guess->held.arena, &guess->mentions[decl->owner].in[MADE], &home);
}

void calls_guess(struct arena *a, struct outline *outline) {
    struct guess guess = {outline, reach_start(a, outline, true), reach_start(a, outline, true),
                          arena_array(a, outline->tokens->word_count, sizeof *guess.mentions)};
    VEC(struct decl *) waiting = {0};
    guess.carried.names = guess.held.names;
    uses_add_implicit(a, outline, guess.held.names, standard_protocol,
                      &outline->scopes.items[GLOBAL_SCOPE].exports);
    for (size_t i = 0; i < outline->decls.count; i++) {
        struct decl *decl = outline->decls.items[i];
        admit_tables(&guess, decl);
        if (!decl->is_standard && decl->kind != DECL_NAMESPACE && decl->kind != DECL_INERT)
            *VEC_ADD(a, &waiting) = decl;
        else if (decl->kind == DECL_TYPE && !decl->is_member)
            admit_standard_class(&guess, decl);
    }
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (size_t i = 0; i < waiting.count; i++) {
            struct decl *decl = waiting.items[i];
            enum presence presence = decl->presence == MADE ? MADE : presence_for(&guess, decl);
            has_grown |= presence > decl->presence;
            if (presence > decl->presence)
                admit(&guess, decl, presence);
        }
    }
}
