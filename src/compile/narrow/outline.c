#include "compile/narrow/outline.h"

#include "compile/narrow/start_up.h"

enum { MAX_DEPTH = 100 };

/* The block whose declarations are being read. */
struct place {
    struct decl *outer;
    uint32_t scope, class_name, depth;
    bool has_c_linkage;
};

static bool read_block(struct arena *a, struct outline *outline, uint32_t at, uint32_t end,
                       struct place place);

static uint32_t enter_namespace(struct arena *a, struct outline *outline, uint32_t parent,
                                uint32_t name) {
    outline->names[name].traits |= NAME_NAMESPACE;
    return scopes_enter(a, &outline->scopes, parent, name);
}

static void nominate(struct outline *outline, uint32_t from, uint32_t into, uint32_t name_at) {
    struct scope_set visible = scopes_visible(&outline->scopes, from);
    struct scope_set named = outline_namespace_at(outline, name_at, &visible);
    scopes_nominate(&outline->scopes, into, &named);
}

/* An alias inside a function counts as one of the namespace around it, and may name whatever a
 * `using namespace` in that function has brought in. */
static void read_namespace_aliases(struct arena *a, struct outline *outline,
                                   const struct decl *decl) {
    struct scope_set visible = scopes_visible(&outline->scopes, decl->scope);
    for (uint32_t at = decl->first; at < decl->end; at++) {
        if (word_at(outline, at) != WORD_NAMESPACE)
            continue;
        bool is_alias = word_at(outline, at + 2) == '=' && word_is_name(word_at(outline, at + 1));
        struct scope_set named = outline_namespace_at(outline, at + (is_alias ? 3 : 1), &visible);
        if (is_alias) {
            uint32_t alias = enter_namespace(a, outline, decl->scope, word_at(outline, at + 1));
            scopes_nominate(&outline->scopes, alias, &named);
        } else {
            scope_set_merge(&visible, &named);
        }
    }
}

/* The `{` if a namespace or linkage block starts at `at`, else 0. */
static uint32_t block_opening(const struct outline *outline, uint32_t at) {
    if (word_at(outline, at) == WORD_EXTERN)
        return word_at(outline, at + 1) == WORD_LITERAL && word_at(outline, at + 2) == '{' ? at + 2
                                                                                           : 0;
    at += word_at(outline, at) == WORD_INLINE;
    if (word_at(outline, at) != WORD_NAMESPACE)
        return 0;
    uint32_t word;
    do {
        at = syntax_skip_attributes(outline, at + 1);
        word = word_at(outline, at);
    } while (word_is_name(word) || word == WORD_SCOPE || word == WORD_INLINE);
    return word == '{' ? at : 0;
}

/* An unnamed namespace counts as its parent. */
static uint32_t open_namespace(struct arena *a, struct outline *outline, struct decl *decl) {
    struct scopes *scopes = &outline->scopes;
    size_t known = scopes->count;
    uint32_t scope = decl->scope;
    bool is_inline = false;
    for (uint32_t at = decl->first; at < decl->body; at = syntax_skip_attributes(outline, at + 1)) {
        uint32_t word = word_at(outline, at), parent = scope;
        is_inline |= word == WORD_INLINE;
        if (!word_is_name(word))
            continue;
        scope = enter_namespace(a, outline, parent, word);
        if (is_inline && scope != parent) {
            scopes_nominate(scopes, parent, &scopes->items[scope].exports);
            scopes->items[scope].is_inline = true;
        }
        is_inline = false;
    }
    decl->opens_scope = scopes->count > known;
    return scope;
}

static bool read_members(struct arena *a, struct outline *outline, struct decl *decl,
                         struct place place) {
    place.outer = decl;
    return ++place.depth < MAX_DEPTH &&
           read_block(a, outline, decl->body + 1, outline->tokens->items[decl->body].partner,
                      place);
}

static bool read_namespace(struct arena *a, struct outline *outline, struct decl *decl,
                           struct place place) {
    decl->kind = DECL_NAMESPACE;
    decl->end = syntax_after_group(outline, decl->body);
    if (word_at(outline, decl->first) == WORD_EXTERN)
        place.has_c_linkage = tokens_spell(outline->tokens, decl->first + 1, "\"C\"");
    else
        place.scope = open_namespace(a, outline, decl);
    return read_members(a, outline, decl, place);
}

static bool read_declaration(struct arena *a, struct outline *outline, struct decl *decl,
                             uint32_t limit, struct place place) {
    struct shape shape;
    shape_read(a, outline, decl->first, limit, place.class_name, &shape);
    decl->end = shape.end;
    if (!shape.has[WORD_NAMESPACE])
        classify_declaration(&(struct subject){a, outline, &shape, decl, place.class_name});
    else if (shape.has[WORD_USING])
        nominate(outline, decl->scope, decl->scope, shape.name.first);
    if (!decl->body) {
        if (syntax_has(outline, decl->first, decl->end, WORD_NAMESPACE))
            read_namespace_aliases(a, outline, decl);
        return true;
    }
    place.scope = decl->scope;
    place.class_name = decl->names.items[0];
    decl->earlier_namesake = outline->names[place.class_name].last_definition;
    outline->names[place.class_name].last_definition = decl;
    return read_members(a, outline, decl, place);
}

static bool read_block(struct arena *a, struct outline *outline, uint32_t at, uint32_t end,
                       struct place place) {
    while (at < end) {
        struct decl *decl = ARENA_NEW(a, struct decl);
        *VEC_ADD(a, &outline->decls) = decl;
        *decl = (struct decl){.first = at,
                              .body = place.class_name ? 0 : block_opening(outline, at),
                              .scope = place.scope,
                              .outer = place.outer,
                              .is_member = place.class_name != 0,
                              .has_c_linkage = place.has_c_linkage};
        if (word_at(outline, at) == ';') {
            decl->kind = DECL_INERT;
            decl->end = at + 1;
        } else if (word_at(outline, at) == WORD_ACCESS && word_at(outline, at + 1) == ':') {
            decl->end = at + 2;
        } else if (decl->body ? !read_namespace(a, outline, decl, place)
                              : !read_declaration(a, outline, decl, end, place)) {
            return false;
        }
        at = decl->end;
    }
    return true;
}

bool outline_read(struct arena *a, const struct tokens *tokens, struct outline *out) {
    *out = (struct outline){.tokens = tokens,
                            .names = arena_array(a, tokens->word_count, sizeof *out->names)};
    scopes_start(a, &out->scopes);
    if (!read_block(a, out, FIRST_TOKEN, tokens->end, (struct place){0}) || out->scopes.overflowed)
        return false;
    start_up_reconsider(out);
    return true;
}
