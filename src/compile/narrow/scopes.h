/* Namespaces, and the sets of them that a name lookup searches. Where C++ stops at the first
 * namespace that has the name, these sets go on: they may be too large, never too small. */
#ifndef WARPWHEEL_COMPILE_NARROW_SCOPES_H
#define WARPWHEEL_COMPILE_NARROW_SCOPES_H

#include "base/arena.h"

enum { GLOBAL_SCOPE = 0, MAX_SCOPES = 1024, ANY_SCOPE = MAX_SCOPES };

struct scope_set {
    uint64_t bits[MAX_SCOPES / 64];
};

struct scope {
    uint32_t name, parent;
    bool is_inline;
    struct scope_set exports; /* itself, and all that `using namespace` and `inline` put in it */
};

struct scopes {
    VEC_FIELDS(struct scope);
    bool overflowed;
};

void scopes_start(struct arena *a, struct scopes *scopes);
/* Finds or adds the namespace, or namespace alias, of that name directly in `parent`. */
uint32_t scopes_enter(struct arena *a, struct scopes *scopes, uint32_t parent, uint32_t name);
/* Lookups in `scope` now search `more` too. */
void scopes_nominate(struct scopes *scopes, uint32_t scope, const struct scope_set *more);
/* What an unqualified lookup from inside `scope` searches. */
struct scope_set scopes_visible(const struct scopes *scopes, uint32_t scope);
/* What a call searches for an argument whose class is in `scope`. */
const struct scope_set *scopes_associated(const struct scopes *scopes, uint32_t scope);
/* What `name::` searches when `name` was looked up in `among`. Gives one of the namespaces that
 * it may be, or GLOBAL_SCOPE and an empty set if it is none. */
uint32_t scopes_qualify(const struct scopes *scopes, const struct scope_set *among, uint32_t name,
                        struct scope_set *out);

/* Most names need no set, so theirs is NULL until the first call. */
void scope_set_extend(struct arena *a, struct scope_set **set, const struct scope_set *more);
void scope_set_merge(struct scope_set *set, const struct scope_set *more);
struct scope_set scope_set_of(uint32_t scope);
/* For these two, NULL is the empty set. */
bool scope_sets_meet(const struct scope_set *left, const struct scope_set *right);
static inline bool scope_set_has(const struct scope_set *set, uint32_t scope) {
    return set && set->bits[scope / 64] >> scope % 64 & 1;
}

#endif
