#include "compile/same_program.h"

#include "base/hash.h"
#include "base/path.h"
#include "base/run.h"
#include "compile/line_set.h"
#include "compile/narrow/outline.h"

#include <ctype.h>
#include <string.h>

/* One declaration, less its members, as far as it can matter. */
struct item {
    const struct decl *decl;
    const struct item *outer;
    struct digest digest;
    uint32_t live_end; /* where its tokens stop counting */
    bool is_emitted, is_matched;
};

struct side {
    struct tokens tokens;
    struct outline outline;
    struct item *items; /* one for each declaration */
    struct map digests;
};

struct comparison {
    struct arena *arena;
    struct line_set emitted;
    struct map mentions; /* the names in the text that counts */
    struct side sides[2];
};

/* Token by token, since a macro or an `#include` may take a declaration through several files. */
static bool was_emitted(struct comparison *c, const struct tokens *tokens,
                        const struct decl *decl) {
    for (uint32_t at = decl->first; at < decl->end; at++)
        if (line_set_has(c->arena, &c->emitted, tokens, at))
            return true;
    return false;
}

/* The `{` of a function's body, or 0. All else that has braces ends with a semicolon. */
static uint32_t function_body(const struct tokens *tokens, const struct decl *decl) {
    if (decl->body || tokens->items[decl->end - 1].word != '}')
        return 0;
    for (uint32_t at = decl->first; at < decl->end; at++)
        if (tokens->items[at].word == '{' && tokens->items[at].partner == decl->end - 1)
            return at;
    return 0;
}

/* A host function counts though it is never emitted, because it may instantiate a kernel. */
static bool acts_only_when_emitted(const struct tokens *tokens, const struct decl *decl,
                                   uint32_t body) {
    bool is_for_device = false;
    for (uint32_t at = decl->first; at < body; at++) {
        uint32_t word = tokens->items[at].word;
        bool is_attribute = tokens->items[at - 3].word == WORD_ATTRIBUTE;
        if (word == WORD_CONSTEXPR ||
            (word == WORD_BUILTIN_TYPE && tokens_spell(tokens, at, "auto")) ||
            (is_attribute && tokens_spell(tokens, at, "global")))
            return false;
        is_for_device |= is_attribute && tokens_spell(tokens, at, "device");
    }
    /* Nor may it launch one itself. */
    for (uint32_t at = body; at + 1 < decl->end; at++)
        if (tokens->items[at].word == WORD_SHIFT && tokens->items[at + 1].word == '<')
            return false;
    return is_for_device;
}

static void hash_tokens(const struct tokens *tokens, uint32_t at, uint32_t end, bool with_lines,
                        struct hasher *hasher) {
    for (; at < end; at++) {
        const struct token *token = &tokens->items[at];
        const uint32_t facts[] = {token->size, with_lines ? token->line : 0};
        hasher_add(hasher, facts, sizeof facts);
        hasher_add(hasher, tokens->text + token->offset, token->size);
    }
}

static void hash_item(const struct tokens *tokens, struct item *item) {
    const struct decl *decl = item->decl;
    struct hasher hasher;
    hasher_start(&hasher);
    if (item->outer)
        hasher_add(&hasher, &item->outer->digest, sizeof item->outer->digest);
    /* The lines of what was emitted may be in the line information. */
    if (item->is_emitted)
        hasher_add_field(&hasher, tokens_span(tokens, decl->first)->file->path);
    hash_tokens(tokens, decl->first, item->live_end, item->is_emitted, &hasher);
    if (decl->body)
        hash_tokens(tokens, tokens->items[decl->body].partner, decl->end, false, &hasher);
    item->digest = hasher_finish(&hasher);
}

static struct item make_item(struct comparison *c, const struct side *side, const struct decl *decl,
                             const struct item *previous) {
    const struct tokens *tokens = &side->tokens;
    uint32_t body = function_body(tokens, decl);
    while (previous && previous->decl != decl->outer)
        previous = previous->outer;
    struct item item = {decl, previous, .live_end = decl->body ? decl->body + 1 : decl->end,
                        .is_emitted = body && was_emitted(c, tokens, decl)};
    if (body && !item.is_emitted && acts_only_when_emitted(tokens, decl, body))
        item.live_end = body + 1;
    hash_item(tokens, &item);
    return item;
}

static bool read_side(struct comparison *c, const struct strbuf *text, struct side *side) {
    struct arena *a = c->arena;
    if (!tokens_read(a, strbuf_text(text), text->size, &side->tokens) ||
        !outline_read(a, &side->tokens, &side->outline))
        return false;
    side->items = arena_array(a, side->outline.decls.count + 1, sizeof *side->items);
    for (size_t i = 0; i < side->outline.decls.count; i++) {
        struct item *item = &side->items[i];
        *item = make_item(c, side, side->outline.decls.items[i], i ? item - 1 : NULL);
        map_insert(a, &side->digests, (const char *)&item->digest, sizeof item->digest);
    }
    return true;
}

static void match(struct side *side, const struct side *other) {
    for (struct item *item = side->items; item->decl; item++)
        item->is_matched =
            map_find(&other->digests, (const char *)&item->digest, sizeof item->digest);
}

static const struct item *next_matched(const struct item *item) {
    while (item->decl && (!item->is_matched || item->decl->kind == DECL_NAMESPACE ||
                          item->decl->kind == DECL_INERT))
        item++;
    return item;
}

static void note_mentions(struct comparison *c, const struct tokens *tokens,
                          const struct item *item) {
    const struct decl *decl = item->decl;
    /* To define a class is not to use it. */
    uint32_t defined =
        decl->kind == DECL_TYPE && decl->body && decl->names.count == 1 ? decl->names.items[0] : 0;
    for (uint32_t at = decl->first; at < item->live_end; at++) {
        const struct token *token = &tokens->items[at];
        if (defined && token->word == defined)
            defined = 0;
        else if (word_is_name(token->word) && at != decl->name_at)
            map_insert(c->arena, &c->mentions, tokens->text + token->offset, token->size);
    }
}

static const char *place_of(struct arena *a, const struct tokens *tokens, uint32_t at) {
    return str_printf(a, "`%s` differs at line %u", tokens_span(tokens, at)->file->path,
                      (unsigned)tokens->items[at].line);
}

/* What both have must come in the same order. */
static const char *compare_order(struct comparison *c) {
    const struct item *left = next_matched(c->sides[0].items),
                      *right = next_matched(c->sides[1].items);
    for (; left->decl && right->decl;
         left = next_matched(left + 1), right = next_matched(right + 1)) {
        if (!digest_eq(&left->digest, &right->digest))
            return place_of(c->arena, &c->sides[1].tokens, right->decl->first);
        note_mentions(c, &c->sides[0].tokens, left);
    }
    return left->decl || right->decl ? "one text repeats a declaration" : NULL;
}

/* `#pragma unroll` takes a constant by its name. */
static void note_pragma_mentions(struct comparison *c, const char *text) {
    for (size_t size; *text; text += size ? size : 1) {
        for (size = 0; isalnum((unsigned char)text[size]) || text[size] == '_' ||
                       text[size] == '$' || (unsigned char)text[size] > 127;)
            size++;
        map_insert(c->arena, &c->mentions, text, size);
    }
}

static bool is_about_messages(const char *pragma) {
    const char *rest = str_after(pragma, "#pragma ");
    for (const char *const *start = ARGV("nv_exec_check_disable", "hd_warning_disable", "nv_diag",
                                         "diag", "GCC diagnostic", "clang diagnostic");
         rest && *start; start++)
        if (str_starts(rest, *start))
            return true;
    return false;
}

/* Each pragma that counts, with the declaration that it is in or before and its place there. */
static struct digest digest_pragmas(struct comparison *c, const struct side *side) {
    const struct item *item = side->items;
    struct hasher hasher;
    hasher_start(&hasher);
    for (size_t i = 0; i < side->tokens.pragmas.count; i++) {
        const struct pragma *pragma = &side->tokens.pragmas.items[i];
        while (item->decl &&
               (item->decl->body ? item->live_end : item->decl->end) <= pragma->before)
            item++;
        bool is_inside = item->decl && pragma->before > item->decl->first;
        if (is_about_messages(pragma->text) ||
            (is_inside && (!item->is_matched || pragma->before >= item->live_end)))
            continue;
        const struct item *owner = is_inside ? item : next_matched(item);
        uint32_t place = is_inside ? pragma->before - item->decl->first : 0;
        note_pragma_mentions(c, pragma->text);
        hasher_add_field(&hasher, pragma->text);
        hasher_add(&hasher, &owner->digest, sizeof owner->digest);
        hasher_add(&hasher, &place, sizeof place);
    }
    return hasher_finish(&hasher);
}

static const struct token *token_of_name(const struct side *side, const struct decl *decl,
                                         uint32_t word) {
    for (uint32_t at = decl->first; at < decl->end; at++)
        if (side->tokens.items[at].word == word)
            return &side->tokens.items[at];
    return NULL;
}

static bool is_in_file(const struct side *side, const struct decl *decl, const char *pattern) {
    return path_matches(pattern, path_base(tokens_span(&side->tokens, decl->first)->file->path));
}

static bool may_take_vector(const struct tokens *tokens, const struct decl *decl) {
    for (uint32_t at = decl->parameters; at < tokens->items[decl->parameters].partner; at++)
        if (tokens->items[at].word == WORD_ELLIPSIS || tokens_spell(tokens, at, "void") ||
            tokens_spell(tokens, at, "float2") || tokens_spell(tokens, at, "float4"))
            return true;
    return decl->is_templated;
}

/* From 9.0 on, the toolkit has `atomicAdd` for pointers to `float2` and `float4` too. That changes
 * no call which compiled before, unless another overload could take such a pointer. */
static bool is_wider_atomic(const struct side *side, const struct decl *added) {
    if (added->kind != DECL_FUNCTION || !is_in_file(side, added, "sm_90_rt.h*") ||
        !tokens_spell(&side->tokens, added->name_at, "atomicAdd"))
        return false;
    for (const struct item *item = side->items; item->decl; item++) {
        const struct decl *decl = item->decl;
        bool is_namesake =
            decl->name_at && word_at(&side->outline, decl->name_at) == added->names.items[0];
        if (is_namesake && !is_in_file(side, decl, "sm_90_rt.h*") &&
            may_take_vector(&side->tokens, decl))
            return false;
        if (!function_body(&side->tokens, decl) && !decl->name_at && !decl->body &&
            token_of_name(side, decl, added->names.items[0]))
            return false;
    }
    return true;
}

/* Relocatable code has every function that another object could call. */
static bool may_be_emitted_unused(const struct tokens *tokens, const struct decl *decl) {
    uint32_t body = function_body(tokens, decl);
    bool is_external = body && !decl->is_member && !decl->is_templated;
    for (uint32_t at = decl->first; at < (body ? body : decl->end); at++) {
        uint32_t word = tokens->items[at].word;
        if (!decl->body && tokens_spell(tokens, at, "used"))
            return true;
        is_external &= word != WORD_INLINE && word != WORD_STATIC && word != WORD_CONSTEXPR;
    }
    return is_external;
}

/* Whether a declaration that only one text has can be reached, or acts by itself. */
static bool may_matter(const struct comparison *c, const struct side *side,
                       const struct item *item) {
    const struct decl *decl = item->decl;
    if (decl->kind == DECL_NAMESPACE)
        return false;
    /* An assertion may refuse the architecture. */
    if (decl->kind == DECL_INERT)
        return side == &c->sides[1] && decl->end > decl->first + 1;
    if ((item->is_emitted && side == &c->sides[0]) || may_be_emitted_unused(&side->tokens, decl))
        return true;
    /* The class that only this text has is judged as a whole. */
    if (decl->is_member && !item->outer->is_matched)
        return false;
    if (decl->kind == DECL_FIXED || decl->kind == DECL_OPERATOR || !decl->names.count ||
        decl->is_virtual || decl->has_later_base || decl->is_kernel ||
        (decl->is_member && decl->kind != DECL_FUNCTION))
        return true;
    for (size_t i = 0; i < decl->names.count; i++) {
        const struct token *name = token_of_name(side, decl, decl->names.items[i]);
        if (!name || map_find(&c->mentions, side->tokens.text + name->offset, name->size))
            return !is_wider_atomic(side, decl);
    }
    return false;
}

const char *same_program_doubt(struct arena *a, const struct strbuf *first,
                               const struct strbuf *second, const char *emitted_lines) {
    struct comparison *c = ARENA_NEW(a, struct comparison);
    struct side *sides = c->sides;
    c->arena = a;
    line_set_read(a, &c->emitted, emitted_lines);
    if (!read_side(c, first, &sides[0]) || !read_side(c, second, &sides[1]))
        return "a text is not understood";
    if (!line_set_is_within(a, &c->emitted, &sides[0].tokens))
        return "cicc has named a file that the text does not";
    match(&sides[0], &sides[1]);
    match(&sides[1], &sides[0]);
    /* The compiler looks these up by itself, for range loops and structured bindings. */
    for (const char *const *name =
             (const char *const[]){"begin", "end", "get", "tuple_size", "tuple_element", NULL};
         *name; name++)
        map_add(a, &c->mentions, *name);
    struct digest left = digest_pragmas(c, &sides[0]), right = digest_pragmas(c, &sides[1]);
    const char *doubt = digest_eq(&left, &right) ? compare_order(c) : "a pragma differs";
    for (const struct side *side = sides; !doubt && side < sides + 2; side++)
        for (const struct item *item = side->items; !doubt && item->decl; item++)
            if (!item->is_matched && may_matter(c, side, item))
                doubt = place_of(a, &side->tokens, item->decl->first);
    return doubt;
}
