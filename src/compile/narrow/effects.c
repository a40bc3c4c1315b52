#include "compile/narrow/effects.h"

#include "compile/narrow/shape.h"

#include <string.h>

/* What instantiating a template may do. It spreads to each template, class and alias that names
 * one, and ends at the plain declarations that do the instantiating. */
enum effect {
    EFFECT_DEFINES = 1, /* start-up code or a friend */
    EFFECT_KERNEL = 2,
    EFFECT_EMITS = EFFECT_DEFINES | EFFECT_KERNEL,
    EFFECT_REMEMBERS = 4,
    EFFECT_LAUNCHES = 8,
    APART = 4, /* the shift for effects of names that no library can mean */
};

struct spread {
    struct outline *outline;
    unsigned char *effects;   /* by word */
    bool *is_librarys;        /* by word: whether a library spells it */
    uint32_t libraries_end;   /* past their last token */
    uint32_t begin, end, get; /* words that loops and structured bindings call unspelled */
    bool has_grown;
};

/* Whether a library could name it, or find it by its arguments. Else its `Tensor` would be taken
 * for torch's. */
static bool is_within_reach(const struct spread *spread, const struct decl *decl) {
    const struct scope *scopes = spread->outline->scopes.items, *top = &scopes[decl->scope];
    while (top->parent != GLOBAL_SCOPE)
        top = &scopes[top->parent];
    return !decl->is_own || decl->scope == GLOBAL_SCOPE ||
           (decl->kind == DECL_FUNCTION && !decl->is_member && !decl->owner &&
            decl->first < spread->libraries_end) ||
           spread->is_librarys[top->name] ||
           scope_set_has(&scopes[GLOBAL_SCOPE].exports, decl->scope);
}

static void note_library_words(struct spread *spread, const struct decl *decl) {
    if (!decl->is_own && !decl->is_standard && !decl->has_c_linkage)
        spread->libraries_end = decl->end;
    for (uint32_t at = decl->first; !decl->is_own && at < decl_head_end(decl); at++)
        spread->is_librarys[word_at(spread->outline, at)] = true;
}

static void add_effects(struct spread *spread, uint32_t word, unsigned effects) {
    if (!word_is_name(word))
        return;
    spread->has_grown |= (effects & ~spread->effects[word]) != 0;
    spread->effects[word] |= effects;
}

/* A member is reached through its class, whose name is the rarer one. False if it has no name. */
static bool pass_on(struct spread *spread, const struct decl *decl, unsigned effects) {
    if (decl->is_member)
        return pass_on(spread, decl->outer, effects);
    add_effects(spread, decl->owner, effects);
    for (size_t i = 0; !decl->owner && i < decl->names.count; i++)
        add_effects(spread, decl->names.items[i], effects);
    for (size_t i = 0; decl->symbol && i < decl->prerequisites.count; i++)
        add_effects(spread, decl->prerequisites.items[i].outermost, effects);
    return decl->owner || decl->names.count || decl->prerequisites.count;
}

/* Own text launches its kernels itself. */
static bool pass_on_within_reach(struct spread *spread, const struct decl *decl, unsigned effects) {
    if (decl->is_own)
        effects &= ~(unsigned)EFFECT_KERNEL;
    if (effects && !is_within_reach(spread, decl)) {
        pass_on(spread, decl, effects << APART);
        return true;
    }
    return pass_on(spread, decl, effects) || !(effects & EFFECT_EMITS);
}

static unsigned effects_unspelled(const struct spread *spread, uint32_t at, uint32_t end) {
    enum { DEFINES = EFFECT_DEFINES | EFFECT_DEFINES << APART };
    unsigned of_loop = (spread->effects[spread->begin] | spread->effects[spread->end]) & DEFINES,
             of_binding = spread->effects[spread->get] & DEFINES;
    return (of_loop && syntax_spells(spread->outline, at, end, "for") ? of_loop : 0) |
           (of_binding && syntax_has_binding(spread->outline, at, end) ? of_binding : 0);
}

static unsigned effects_named(const struct spread *spread, const struct decl *decl, uint32_t end) {
    unsigned effects = effects_unspelled(spread, decl->first, end);
    for (uint32_t at = decl->first; at < end; at++)
        effects |= spread->effects[word_at(spread->outline, at)];
    return (decl->is_own ? effects | effects >> APART : effects) &
           (EFFECT_EMITS | EFFECT_REMEMBERS);
}

/* Whether a template that remembers gets a class that is still incomplete, or a pointer to one. */
static bool asks_too_early(const struct spread *spread, const struct decl *decl) {
    const struct outline *outline = spread->outline;
    struct scope_set everywhere;
    uint32_t arguments_end = 0;
    memset(&everywhere, 0xff, sizeof everywhere);
    for (uint32_t at = decl->first; at < decl_head_end(decl); at++) {
        if (at < arguments_end && outline_is_defined_only_later(outline, at, &everywhere))
            return true;
        if (at >= arguments_end && spread->effects[word_at(outline, at)] & EFFECT_REMEMBERS) {
            arguments_end = syntax_skip(outline, at);
            if (word_at(outline, arguments_end) == '(' && at != decl->name_at)
                arguments_end = syntax_after_group(outline, arguments_end);
        }
    }
    return false;
}

/* A class instantiates the declarations of its members, though not their bodies. */
static bool instantiates(const struct spread *spread, const struct decl *decl, unsigned effects) {
    if (decl->is_member && decl->kind == DECL_NAMED && decl->outer->names.count &&
        spread->effects[decl->outer->names.items[0]] & EFFECT_EMITS)
        return true;
    if (decl->is_templated)
        return false;
    /* A member function calls its fellows, and those of its bases, without the class's name. */
    uint32_t class_name = decl->is_member ? decl->outer->names.items[0] : decl->owner;
    if (decl->signature_end && word_at(spread->outline, decl->end - 1) == '}' &&
        spread->effects[class_name] & EFFECT_DEFINES)
        return true;
    return effects & EFFECT_EMITS || (effects & EFFECT_REMEMBERS && asks_too_early(spread, decl));
}

/* The standard library's templates leave no such traces. Own text is all kept, but a library may
 * instantiate its templates. */
static bool is_followed(const struct decl *decl) {
    return decl->kind != DECL_NAMESPACE && !decl->is_standard;
}

static unsigned own_effects(const struct decl *decl) {
    if (!decl->is_templated)
        return 0;
    return (decl->runs_at_start_up || decl->injects_friend ? EFFECT_DEFINES : 0) |
           (decl->is_kernel ? EFFECT_KERNEL : 0) |
           (decl->tests_completeness ? EFFECT_REMEMBERS : 0);
}

/* Whoever names a plain function, alias or variable gets at its types without naming them. */
static void pass_on_types(struct spread *spread, const struct decl *decl) {
    uint32_t end = decl->signature_end ? decl->interface_end : decl_head_end(decl);
    if (!(effects_named(spread, decl, end) & EFFECT_DEFINES))
        return;
    unsigned effects = is_within_reach(spread, decl) ? EFFECT_DEFINES : EFFECT_DEFINES << APART;
    for (size_t i = 0; i < decl->names.count; i++)
        add_effects(spread, decl->names.items[i], effects);
    if (decl->is_member && !decl->signature_end)
        pass_on(spread, decl, effects);
}

/* False if it has an effect, but no name by which to follow that. */
static bool follow(struct spread *spread, struct decl *decl) {
    unsigned effects = effects_named(spread, decl, decl_head_end(decl));
    if (instantiates(spread, decl, effects))
        decl_anchor(decl);
    /* What a member function asks about is no trait of its class. */
    if (!decl->is_templated || decl->owner || (decl->is_member && decl->kind != DECL_NAMED))
        effects &= EFFECT_EMITS;
    if (!decl->is_templated)
        pass_on_types(spread, decl);
    if (!effects || (!decl->is_templated && (decl->parameters || decl->is_own)))
        return true;
    return pass_on_within_reach(spread, decl, effects) || !decl->is_templated;
}

static bool starts_launch(const struct decl *decl) {
    bool is_variable = decl->is_on_device && !decl->signature_end && !decl->is_standard;
    return is_variable || (decl->is_kernel && decl->is_templated);
}

/* The standard library and range loops find a specialisation, or a function beside its parameter's
 * class, without its name. */
static void launch_from_prerequisites(struct spread *spread, const struct decl *decl) {
    while (decl->is_member)
        decl = decl->outer;
    for (size_t i = 0; i < decl->prerequisites.count; i++) {
        const struct prerequisite *class = &decl->prerequisites.items[i];
        if (decl->kind == DECL_TYPE || class->scope == decl->scope || class->scope == ANY_SCOPE)
            add_effects(spread, class->outermost, EFFECT_LAUNCHES);
    }
}

static bool names_launch(const struct spread *spread, uint32_t at, uint32_t end) {
    for (; at < end; at++)
        if (spread->effects[word_at(spread->outline, at)] & EFFECT_LAUNCHES &&
            !tokens_spell(spread->outline->tokens, at - 2, "std"))
            return true;
    return false;
}

/* This goes through the program's own templates too, which a library may find by their name. Of a
 * plain function, only the types and the default arguments lead its callers to a template. */
static void follow_launch(struct spread *spread, struct decl *decl) {
    if (decl->kind == DECL_NAMESPACE || (decl->is_standard && !decl->is_own && !decl->is_thrusts))
        return;
    bool is_plain = decl->signature_end && !decl->is_templated;
    if (!decl->may_launch)
        decl->may_launch = names_launch(spread, decl->first, decl_head_end(decl));
    if (!starts_launch(decl) &&
        !(decl->may_launch &&
          (!is_plain || names_launch(spread, decl->first, decl->interface_end))))
        return;
    if (!is_plain || !decl->names.count)
        pass_on(spread, decl, EFFECT_LAUNCHES);
    for (size_t i = 0; !decl->is_templated && (is_plain || !decl->is_own) && i < decl->names.count;
         i++)
        add_effects(spread, decl->names.items[i], EFFECT_LAUNCHES);
    if (!is_plain && !decl->is_kernel)
        launch_from_prerequisites(spread, decl);
}

static void find_launches(struct spread *spread) {
    do {
        spread->has_grown = false;
        for (size_t i = 0; i < spread->outline->decls.count; i++)
            follow_launch(spread, spread->outline->decls.items[i]);
    } while (spread->has_grown);
}

bool effects_anchor(struct arena *a, struct outline *outline, bool finds_launches) {
    struct spread spread = {outline, arena_array(a, outline->tokens->word_count, 1),
                            arena_array(a, outline->tokens->word_count, sizeof(bool))};
    spread.begin = tokens_word(outline->tokens, "begin", strlen("begin"));
    spread.end = tokens_word(outline->tokens, "end", strlen("end"));
    spread.get = tokens_word(outline->tokens, "get", strlen("get"));
    for (size_t i = 0; i < outline->decls.count; i++)
        note_library_words(&spread, outline->decls.items[i]);
    for (size_t i = 0; i < outline->decls.count; i++)
        if (is_followed(outline->decls.items[i]))
            pass_on_within_reach(&spread, outline->decls.items[i],
                                 own_effects(outline->decls.items[i]));
    while (spread.has_grown) {
        spread.has_grown = false;
        for (size_t i = 0; i < outline->decls.count; i++)
            if (is_followed(outline->decls.items[i]) && !follow(&spread, outline->decls.items[i]))
                return false;
    }
    if (finds_launches)
        find_launches(&spread);
    return true;
}
