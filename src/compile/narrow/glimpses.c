#include "compile/narrow/glimpses.h"

#include "compile/narrow/syntax.h"

static uint32_t start_of_name(const struct outline *outline, uint32_t at) {
    while (word_at(outline, at - 1) == WORD_SCOPE)
        at -= word_is_name(word_at(outline, at - 2)) ? 2 : 1;
    return at;
}

/* The `C` of a parameter `C &c` or `C *c` that the function itself never uses. Whoever has an
 * object to pass has the class too. */
static bool is_untouched_parameter(const struct outline *outline, const struct decl *decl,
                                   uint32_t at) {
    uint32_t mark = word_at(outline, at + 1), name = word_at(outline, at + 2);
    if (!decl->parameters || (mark != '*' && mark != '&'))
        return false;
    uint32_t end = at + 2 + word_is_name(name), start = start_of_name(outline, at);
    uint32_t close = outline->tokens->items[decl->parameters].partner;
    start -= mark == '*' && word_at(outline, start - 1) == WORD_CONST;
    return start > decl->parameters && end <= close &&
           (end == close || word_at(outline, end) == ',') &&
           (start == decl->parameters + 1 || word_at(outline, start - 1) == ',') &&
           !(word_is_name(name) && syntax_has(outline, end, decl->end, name));
}

static bool is_defined_only_later(const struct outline *outline, uint32_t at,
                                  const struct scope_set *among) {
    const struct decl *last = outline->names[word_at(outline, at)].last_definition;
    for (const struct decl *decl = last; decl; decl = decl->earlier_namesake)
        if (decl->first < at && (decl->is_member || scope_set_has(among, decl->scope)))
            return false;
    return last != NULL;
}

/* The `C` of a `shared_ptr<C>` that comes before the definition of `C`. That template is made to
 * work without the class, and code that looks inside fails to compile rather than changing. */
static bool is_shared_pointee(const struct outline *outline, uint32_t at,
                              const struct scope_set *among) {
    if (word_at(outline, at + 1) != '>')
        return false;
    uint32_t start = start_of_name(outline, at);
    return word_at(outline, start - 1) == '<' &&
           (tokens_spell(outline->tokens, start - 2, "shared_ptr") ||
            tokens_spell(outline->tokens, start - 2, "weak_ptr")) &&
           is_defined_only_later(outline, at, among);
}

bool glimpse_is_enough(const struct outline *outline, const struct decl *decl, uint32_t at,
                       const struct scope_set *among) {
    return decl->need == NEED_GLIMPSE ||
           (!decl->is_own &&
            (is_untouched_parameter(outline, decl, at) || is_shared_pointee(outline, at, among)));
}
