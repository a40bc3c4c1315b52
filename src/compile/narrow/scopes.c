/* What names are looked up in: namespaces, and the members of classes. */
#include "compile/narrow/outline.h"

struct scope_set scope_set_of(uint32_t scope) {
    struct scope_set set = {0};
    set.bits[scope / 64] = (uint64_t)1 << scope % 64;
    return set;
}

void scope_set_merge(struct scope_set *set, const struct scope_set *more) {
    for (size_t i = 0; i < ARRAY_LEN(set->bits); i++)
        set->bits[i] |= more->bits[i];
}

void scope_set_extend(struct arena *a, struct scope_set **set, const struct scope_set *more) {
    if (!*set)
        *set = ARENA_NEW(a, struct scope_set);
    scope_set_merge(*set, more);
}

bool scope_sets_meet(const struct scope_set *left, const struct scope_set *right) {
    for (size_t i = 0; left && right && i < ARRAY_LEN(left->bits); i++)
        if (left->bits[i] & right->bits[i])
            return true;
    return false;
}

static uint32_t add_scope(struct arena *a, struct scopes *scopes, uint32_t parent, uint32_t name) {
    uint32_t index = (uint32_t)scopes->count;
    uint16_t *last = &scopes->last_alike[name % MAX_SCOPES];
    *VEC_ADD(a, scopes) = (struct scope){name, parent, *last, .exports = scope_set_of(index)};
    *last = (uint16_t)index;
    return index;
}

void scopes_start(struct arena *a, struct scopes *scopes) {
    *scopes = (struct scopes){0};
    add_scope(a, scopes, GLOBAL_SCOPE, 0);
}

uint32_t scopes_enter(struct arena *a, struct scopes *scopes, uint32_t parent, uint32_t name) {
    for (uint32_t i = scopes->last_alike[name % MAX_SCOPES]; i; i = scopes->items[i].earlier_alike)
        if (scopes->items[i].name == name && scopes->items[i].parent == parent)
            return i;
    scopes->overflowed |= scopes->count == MAX_SCOPES;
    return scopes->overflowed ? parent : add_scope(a, scopes, parent, name);
}

void scopes_nominate(struct scopes *scopes, uint32_t scope, const struct scope_set *more) {
    struct scope_set added = *more; /* `more` may be one of the sets that change */
    for (size_t i = 0; i < scopes->count; i++)
        if (scope_set_has(&scopes->items[i].exports, scope))
            scope_set_merge(&scopes->items[i].exports, &added);
}

struct scope_set scopes_visible(const struct scopes *scopes, uint32_t scope) {
    struct scope_set visible = scopes->items[GLOBAL_SCOPE].exports;
    for (; scope != GLOBAL_SCOPE; scope = scopes->items[scope].parent)
        scope_set_merge(&visible, &scopes->items[scope].exports);
    return visible;
}

const struct scope_set *scopes_associated(const struct scopes *scopes, uint32_t scope) {
    while (scopes->items[scope].is_inline)
        scope = scopes->items[scope].parent;
    return &scopes->items[scope].exports;
}

uint32_t scopes_qualify(const struct scopes *scopes, const struct scope_set *among, uint32_t name,
                        struct scope_set *out) {
    struct scope_set searched = {0};
    uint32_t found = GLOBAL_SCOPE;
    for (uint32_t i = scopes->last_alike[name % MAX_SCOPES]; i; i = scopes->items[i].earlier_alike)
        if (scopes->items[i].name == name && scope_set_has(among, scopes->items[i].parent)) {
            scope_set_merge(&searched, &scopes->items[i].exports);
            found = found ? found : i;
        }
    *out = searched;
    return found;
}

struct member *outline_member(const struct outline *outline, uint32_t owner, uint32_t name) {
    const uint32_t key[] = {owner, name};
    const struct map_entry *entry = map_find(&outline->members, (const char *)key, sizeof key);
    return entry ? entry->value : NULL;
}

struct member *outline_add_member(struct arena *a, struct outline *outline, uint32_t owner,
                                  uint32_t name) {
    struct member *member = arena_copy(a, &(struct member){{owner, name}}, sizeof *member);
    struct map_entry *entry =
        map_insert(a, &outline->members, (const char *)member->key, sizeof member->key);
    if (!entry->value)
        entry->value = member;
    return entry->value;
}

struct scope_set outline_namespace_at(const struct outline *outline, uint32_t at,
                                      const struct scope_set *visible) {
    struct scope_set found = *visible;
    for (uint32_t word; (word = word_at(outline, at)) == WORD_SCOPE || word_is_name(word); at++)
        if (word != WORD_SCOPE)
            scopes_qualify(&outline->scopes, &found, word, &found);
    return found;
}

bool outline_is_defined_only_later(const struct outline *outline, uint32_t at,
                                   const struct scope_set *among) {
    const struct decl *last = outline->names[word_at(outline, at)].last_definition;
    for (const struct decl *decl = last; decl; decl = decl->earlier_namesake)
        if (decl->first < at && (decl->is_member || scope_set_has(among, decl->scope)))
            return false;
    return last != NULL;
}
