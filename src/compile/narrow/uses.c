#include "compile/narrow/reach.h"

#include "base/str.h"
#include "compile/narrow/outline.h"
#include "compile/narrow/shape.h"

#include <string.h>

/* The places where a library names a class and a forward declaration is enough. */

/* The `C` of a parameter `C &c` or `C *c` that the function itself never uses. A caller that has an
 * object to pass keeps the class itself. */
static bool is_untouched_parameter(const struct outline *outline, const struct decl *decl,
                                   uint32_t at) {
    uint32_t mark = word_at(outline, at + 1), name = word_at(outline, at + 2);
    if (!decl->parameters || decl->is_passed_on || (mark != '*' && mark != '&'))
        return false;
    uint32_t end = at + 2 + word_is_name(name), start = syntax_name_start(outline, at);
    uint32_t close = outline->tokens->items[decl->parameters].partner;
    start -= mark == '*' && word_at(outline, start - 1) == WORD_CONST;
    return start > decl->parameters && end <= close &&
           (end == close || word_at(outline, end) == ',') &&
           (start == decl->parameters + 1 || word_at(outline, start - 1) == ',') &&
           !(word_is_name(name) && syntax_has(outline, end, decl_head_end(decl), name));
}

/* The `C` of a `shared_ptr<C>` that comes before the definition of `C`. That template is made to
 * work without the class. It comes after all if later code can get at the pointer. */
static bool is_shared_pointee(const struct outline *outline, uint32_t at,
                              const struct scope_set *among) {
    if (word_at(outline, at + 1) != '>')
        return false;
    uint32_t start = syntax_name_start(outline, at);
    return word_at(outline, start - 1) == '<' &&
           (tokens_spell(outline->tokens, start - 2, "shared_ptr") ||
            tokens_spell(outline->tokens, start - 2, "weak_ptr")) &&
           outline_is_defined_only_later(outline, at, among);
}

/* For the name at `at` in `decl`, which is looked up in `among`. */
static bool forward_declaration_suffices(const struct outline *outline, const struct decl *decl,
                                         uint32_t at, const struct scope_set *among) {
    return decl->need == NEED_FORWARD ||
           (!decl->is_own &&
            (is_untouched_parameter(outline, decl, at) || is_shared_pointee(outline, at, among)));
}

/* Recording the uses in a declaration. */

enum { ANY_COUNT = UINT16_MAX };

/* Names that the compiler looks up by itself: for `typeid`, `new`, braces, range loops, structured
 * bindings, comparisons and coroutines. */
static const char implicit_in_std[] =
    "type_info initializer_list align_val_t nothrow_t destroying_delete_t bad_alloc byte terminate "
    "tuple_size tuple_element strong_ordering weak_ordering partial_ordering source_location "
    "coroutine_traits coroutine_handle";
static const char implicit_members[] =
    "value type less equal equivalent greater unordered __impl promise_type from_address address "
    "get_return_object get_return_object_on_allocation_failure initial_suspend final_suspend "
    "unhandled_exception return_void return_value yield_value await_transform await_ready "
    "await_suspend await_resume";
/* The C library's functions that an optimiser turns other calls into. */
static const char substitutes[] =
    "memcpy memmove memset memcmp mempcpy stpcpy strcpy strlen strchr "
    "puts putchar fputs fputc fwrite malloc calloc free";

/* Where one declaration's names are looked up, as its tokens go by. */
struct visit {
    struct arena *arena;
    const struct outline *outline;
    struct name_uses *names;
    const struct decl *decl;
    const struct watcher *watcher;
    struct scope_set visible, qualified;
    uint32_t horizon;      /* its calls can find only the functions that start before this */
    uint32_t qualified_at; /* the `::` that `qualified` holds for */
    uint32_t addressed;    /* the last name of `&a::b` or `using a::b` */
    uint32_t initialized;  /* the next name in a constructor's `: a(1), b(2)` */
    uint32_t enumerator;   /* the next one that an enumeration declares */
    bool sees_members, holds_list, is_using;
};

static const struct scope_set *global_scopes(const struct outline *outline) {
    return &outline->scopes.items[GLOBAL_SCOPE].exports;
}

static void use_in_every_way(struct arena *a, const struct outline *outline,
                             struct name_uses *names, const struct strlist *spellings,
                             const struct scope_set *among, bool is_open) {
    for (size_t i = 0; i < spellings->count; i++) {
        const char *spelling = spellings->items[i];
        struct name_uses *name = &names[tokens_word(outline->tokens, spelling, strlen(spelling))];
        name->how |= USE_ANYHOW | USE_MEMBER | USE_METHOD;
        name->last_open_call = is_open ? UINT32_MAX : name->last_open_call;
        name->most_arguments = name->most_method_arguments = ANY_COUNT;
        scope_set_extend(a, &name->searched, among);
        scope_set_extend(a, &name->called, among);
    }
}

/* What follows `#pragma omp`, `#pragma unroll` or `#pragma weak` may hold names. */
static struct strlist names_in_pragmas(struct arena *a, const struct tokens *tokens) {
    struct strlist names = {0};
    for (size_t i = 0; i < tokens->pragmas.count; i++) {
        const char *text = tokens->pragmas.items[i].text, *clauses = strchr(text, '(');
        if (str_starts(text, "#pragma unroll") || str_starts(text, "#pragma GCC unroll"))
            clauses = strstr(text, "unroll") + strlen("unroll");
        else if (str_starts(text, "#pragma weak"))
            clauses = text + strlen("#pragma weak");
        else if (!str_starts(text, "#pragma omp") || !clauses)
            continue;
        struct strlist words = str_split(a, clauses, " \t()[],:;+-*/<>=!&|.");
        strlist_extend(a, &names, &words);
    }
    return names;
}

void uses_add_implicit(struct arena *a, const struct outline *outline, struct name_uses *names,
                       const char *spellings, const struct scope_set *among) {
    struct strlist words = str_split(a, spellings, " ");
    use_in_every_way(a, outline, names, &words, among, true);
}

static void use_substitutes(struct arena *a, const struct outline *outline,
                            struct name_uses *names) {
    struct strlist words = str_split(a, substitutes, " ");
    for (size_t i = 0; i < words.count; i++) {
        uint32_t word = tokens_word(outline->tokens, words.items[i], strlen(words.items[i]));
        scope_set_extend(a, &names[word].called, global_scopes(outline));
    }
}

struct name_uses *uses_start(struct arena *a, const struct outline *outline) {
    struct name_uses *names = arena_array(a, outline->tokens->word_count, sizeof *names);
    struct strlist in_pragmas = names_in_pragmas(a, outline->tokens);
    struct scope_set among;
    names[WORD_OPERATOR].last_lookups = arena_array(a, outline->scopes.count, sizeof(uint32_t));
    struct strlist in_std = str_split(a, implicit_in_std, " "),
                   members = str_split(a, implicit_members, " ");
    scopes_qualify(&outline->scopes, global_scopes(outline), tokens_word(outline->tokens, "std", 3),
                   &among);
    scope_set_merge(&among, global_scopes(outline));
    use_in_every_way(a, outline, names, &in_std, &among, false);
    use_in_every_way(a, outline, names, &members, &(struct scope_set){0}, false);
    uses_add_implicit(a, outline, names, "begin end", &among);
    use_substitutes(a, outline, names);
    memset(&among, 0xff, sizeof among);
    use_in_every_way(a, outline, names, &in_pragmas, &among, true);
    return names;
}

/* `__builtin_memcpy` is `memcpy`, with whatever its declaration says. */
static void use_builtin(const struct visit *visit, const struct token *token) {
    const struct tokens *tokens = visit->outline->tokens;
    const char *plain = str_after(tokens->text + token->offset, "__builtin_");
    if (!plain)
        return;
    uint32_t word = tokens_word(tokens, plain, token->size - strlen("__builtin_"));
    scope_set_extend(visit->arena, &visit->names[word].called, global_scopes(visit->outline));
}

/* Commas between template arguments count too, which errs on the safe side. */
static uint32_t count_arguments(const struct outline *outline, uint32_t open, unsigned *how) {
    const struct token *items = outline->tokens->items;
    uint32_t count = items[open].partner > open + 1;
    for (uint32_t at = open + 1; at < items[open].partner; at = syntax_after_group(outline, at)) {
        if (items[at].word == '{' && (at == open + 1 || items[at - 1].word == ','))
            *how |= USE_BRACED;
        count = items[at].word == WORD_ELLIPSIS ? ANY_COUNT : count + (items[at].word == ',');
    }
    return count;
}

static void raise_to(uint32_t *most, uint32_t count) {
    *most = count > *most ? count : *most;
}

static bool ends_type_or_operand(uint32_t word) {
    return word_is_name(word) || word == WORD_BUILTIN_TYPE || word == WORD_CONST || word == '>';
}

/* No function can stand in `int index,` or `a * index;`, nor where a library's function goes on
 * to use that variable. */
static bool is_variable(const struct visit *visit, uint32_t at) {
    const struct outline *outline = visit->outline;
    struct name_uses *name = &visit->names[word_at(outline, at)];
    uint32_t before = word_at(outline, at - 1), next = word_at(outline, at + 1);
    if (visit->decl->is_own || next == '(' || next == '<' || word_is_name(next) ||
        before == WORD_SCOPE || (next == '{' && traits_at(outline, at) & NAME_CLASS))
        return false;
    bool is_operator = before == '*' || before == '&' || before == WORD_AND;
    if (ends_type_or_operand(word_at(outline, at - 1 - is_operator)))
        name->variable_in = visit->decl;
    return name->variable_in == visit->decl || next == '.' || next == '[';
}

/* Whether the name could be a member of another class than the one that it stands in. */
static bool may_be_foreign_member(const struct visit *visit, uint32_t at) {
    const struct decl *decl = visit->decl;
    uint32_t before = word_at(visit->outline, at - 1);
    if (before == '.' || before == WORD_ARROW || before == WORD_TEMPLATE)
        return true;
    if (before == WORD_SCOPE)
        return visit->qualified_at != at - 1;
    if (!decl->is_member)
        return visit->sees_members;
    return decl->outer->bases && word_at(visit->outline, at) != decl->outer->names.items[0];
}

static void note_place(const struct visit *visit, uint32_t at) {
    const struct decl *decl = visit->decl;
    struct name_uses *name = &visit->names[word_at(visit->outline, at)];
    uint32_t place = decl->is_own || decl->is_templated ? UINT32_MAX : at;
    if (decl->need != NEED_WHOLE || decl->is_standard || at == decl->name_at)
        return;
    raise_to(&name->last_use, place);
    raise_to(&name->last_member_use, may_be_foreign_member(visit, at) ? place : 0);
}

static void note_call(const struct visit *visit, uint32_t at, bool may_be_member) {
    const struct outline *outline = visit->outline;
    struct name_uses *name = &visit->names[word_at(outline, at)];
    uint32_t open = syntax_skip(outline, at), next = word_at(outline, at + 1);
    bool is_call = word_at(outline, open) == '(';
    uint32_t count = is_call ? count_arguments(outline, open, &name->how) : ANY_COUNT;
    bool has_arguments = open > at + 1 || (next == '<' && traits_at(outline, at) & NAME_TEMPLATE &&
                                           name->variable_in != visit->decl);
    uint32_t past_parentheses = at + 1;
    while (word_at(outline, past_parentheses) == ')')
        past_parentheses++;
    bool is_called_in_parentheses = word_at(outline, past_parentheses) == '(';
    raise_to(&name->most_arguments, is_variable(visit, at) ? 0 : count);
    name->how |= (has_arguments ? USE_EXPLICIT : 0) | (may_be_member ? USE_MEMBER : 0);
    /* Also in `using A::f, B::f;`. */
    bool is_addressed =
        at == visit->addressed || (visit->decl->is_own && word_at(outline, at - 1) == WORD_SCOPE);
    if (at == visit->addressed && !is_call && !visit->is_using)
        name->how |= USE_ADDRESSED;
    if (may_be_member && (is_call || has_arguments || is_called_in_parentheses || is_addressed)) {
        name->how |= USE_METHOD;
        raise_to(&name->most_method_arguments, count);
    }
}

/* `->` also starts a trailing return type, but never straight after an identifier or `this`. */
static bool is_only_member_access(const struct outline *outline, uint32_t at) {
    uint32_t word = word_at(outline, at), before = word_at(outline, at - 1);
    return word == '.' ||
           (word == WORD_ARROW && (word_is_name(before) || before == WORD_OTHER_KEYWORD));
}

/* Whether a library's member calls a function that its own class declares. The lookup ends there,
 * and searches no namespace, not even those of the arguments. Else the `load()` in `std::atomic`
 * would bring `torch::load`, and with it all of TorchScript. */
static bool calls_fellow_member(const struct visit *visit, uint32_t at) {
    const struct outline *outline = visit->outline;
    const struct decl *decl = visit->decl;
    uint32_t lead = at - 1;
    while (word_at(outline, lead) == '(') /* as in `int (load(int));` */
        lead--;
    uint32_t before = word_at(outline, lead);
    bool may_be_declared_here = ends_type_or_operand(before) || before == '*' || before == '&' ||
                                before == WORD_AND || before == ',' || before == ')' ||
                                before == ']' || before == WORD_VOLATILE ||
                                word_is_type_key(before);
    if (decl->is_own || !decl->is_member || may_be_declared_here || at == decl->declarator ||
        word_at(outline, syntax_skip(outline, at)) != '(')
        return false;
    const struct member *member =
        outline_member(outline, decl->outer->names.items[0], word_at(outline, at));
    /* Only a function's body sees the members that come later. */
    bool sees_all = decl->interface_end && at > decl->interface_end;
    const struct decl *found = member ? member->last_function : NULL;
    while (found && !(found->outer == decl->outer && (sees_all || found->end <= at)))
        found = found->earlier_namesake;
    return found && !syntax_has(outline, decl->first, at, WORD_USING);
}

/* Whether the name may be that of a call with arguments. What looks like the end of its template
 * arguments may lie past the true one, or be part of `operator>` or `<=>`. */
static bool may_get_arguments(const struct visit *visit, uint32_t at) {
    const struct outline *outline = visit->outline;
    uint32_t after = syntax_skip(outline, at), next = word_at(outline, after);
    if (at == visit->decl->declarator && visit->decl->kind == DECL_FRIEND)
        return false;
    for (uint32_t inner = at + 1; inner + 1 < after; inner++) {
        uint32_t word = word_at(outline, inner);
        if (word == WORD_OPERATOR || word == WORD_AT_MOST ||
            (word == '>' && word_at(outline, inner + 1) == '('))
            return true;
    }
    return next == '(' ? word_at(outline, after + 1) != ')' : next == '<';
}

/* Notes how the name at `at` is used, and gives the namespaces in which it is looked up. */
static const struct scope_set *note_use(const struct visit *visit, uint32_t at) {
    const struct outline *outline = visit->outline;
    uint32_t lead = at - 1 - (word_at(outline, at - 1) == WORD_TEMPLATE);
    uint32_t before = word_at(outline, lead), next = word_at(outline, at + 1);
    if (before == WORD_SCOPE) {
        bool is_namespace = visit->qualified_at == lead;
        /* A template's parameter may be spelled like a namespace. */
        note_call(visit, at,
                  !is_namespace || visit->decl->is_own ||
                      traits_at(outline, lead - 1) & (NAME_CLASS | NAME_ALIAS) ||
                      decl_sees_parameter(outline, visit->decl, word_at(outline, lead - 1)));
        return is_namespace ? &visit->qualified : global_scopes(outline);
    }
    note_call(visit, at, visit->sees_members || before == '.' || before == WORD_ARROW);
    if (next != WORD_SCOPE && is_only_member_access(outline, lead))
        return NULL;
    if (visit->sees_members && calls_fellow_member(visit, at))
        return NULL;
    if (!word_is_type_key(before) && may_get_arguments(visit, at))
        raise_to(&visit->names[word_at(outline, at)].last_open_call, visit->horizon);
    return &visit->visible;
}

/* A function's own name calls nothing. It only ties the function to its other declarations,
 * which for a member `struct member` does. */
static void visit_own_name(const struct visit *visit, uint32_t at) {
    const struct decl *decl = visit->decl;
    if (decl->member)
        return;
    note_call(visit, at, false);
    scope_set_extend(visit->arena, &visit->names[word_at(visit->outline, at)].called,
                     scopes_associated(&visit->outline->scopes, decl->scope));
}

/* In a constructor's `: a(1), b(2)`, each is a base or a data member. */
static void visit_initialized(struct visit *visit, uint32_t at) {
    struct name_uses *name = &visit->names[word_at(visit->outline, at)];
    uint32_t after = syntax_after_group(visit->outline, syntax_skip(visit->outline, at));
    name->how |= USE_MEMBER;
    scope_set_extend(visit->arena, &name->searched, &visit->visible);
    visit->initialized = word_at(visit->outline, after) == ',' ? after + 1 : 0;
}

/* The program may deduce a type from such a declaration, and then ask anything about it. */
static bool is_named_by_program(const struct visit *visit) {
    const struct decl *decl = visit->decl;
    return decl->need == NEED_WHOLE && decl->names.count &&
           visit->names[decl->names.items[0]].how & USE_OWN;
}

/* As in `g(f)`, where what `f` means may depend on all of its overloads. */
static bool is_passed(const struct visit *visit, uint32_t at) {
    const struct outline *outline = visit->outline;
    uint32_t start = syntax_name_start(outline, at), before = word_at(outline, start - 1);
    uint32_t next = word_at(outline, syntax_skip(outline, at));
    return (tokens_spell(outline->tokens, start - 1, "return") || before == '(' || before == ',' ||
            before == '{' || before == '<' || before == '&' || before == '=' ||
            (word_at(outline, at - 1) == WORD_SCOPE &&
             (at != visit->addressed || !visit->is_using))) &&
           (next == ')' || next == ',' || next == '}' || next == '>' || next == ';');
}

static void note_passed(const struct visit *visit, uint32_t at, const struct scope_set *among) {
    struct name_uses *name = &visit->names[word_at(visit->outline, at)];
    bool is_qualified = word_at(visit->outline, at - 1) == WORD_SCOPE;
    scope_set_extend(visit->arena, &name->passed, among);
    if (is_qualified ? visit->qualified_at != at - 1 : visit->sees_members)
        name->how |= USE_PASSED_MEMBER;
}

static void visit_use(struct visit *visit, uint32_t at) {
    const struct outline *outline = visit->outline;
    uint32_t word = word_at(outline, at);
    struct name_uses *name = &visit->names[word];
    const struct scope_set *among = note_use(visit, at);
    if (!among)
        return;
    if (visit->watcher)
        visit->watcher->notes(visit->watcher->context, at, among);
    bool is_qualifier = word_at(outline, syntax_skip(outline, at)) == WORD_SCOPE;
    bool is_forward = !is_qualifier && !is_named_by_program(visit) &&
                      forward_declaration_suffices(outline, visit->decl, at, among);
    scope_set_extend(visit->arena, is_forward ? &name->forward : &name->searched, among);
    if (is_forward && is_shared_pointee(outline, at, among))
        name->how |= USE_SHARED;
    if (!is_qualifier && !word_is_type_key(word_at(outline, at - 1)) && !is_variable(visit, at)) {
        scope_set_extend(visit->arena, &name->called, among);
        if (is_passed(visit, at))
            note_passed(visit, at, among);
    }
    if (is_qualifier && traits_at(outline, at) & NAME_NAMESPACE &&
        scopes_qualify(&outline->scopes, among, word, &visit->qualified) != GLOBAL_SCOPE)
        visit->qualified_at = at + 1;
}

static bool is_initialized_member(const struct visit *visit, uint32_t at) {
    uint32_t next = visit->decl->member_initializers;
    while (next && next + 1 < at && word_at(visit->outline, next) != '{')
        next = syntax_after_group(visit->outline, next);
    return next && next + 1 == at &&
           (next == visit->decl->member_initializers || word_at(visit->outline, next) == ',');
}

static void visit_name(struct visit *visit, uint32_t at) {
    const struct outline *outline = visit->outline;
    const struct decl *decl = visit->decl;
    struct name_uses *name = &visit->names[word_at(outline, at)];
    uint32_t next = word_at(outline, at + 1);
    if (at == visit->enumerator && !decl->is_own) {
        uint32_t end = syntax_item_end(outline, at);
        visit->enumerator = word_at(outline, end) == ',' ? end + 1 : at;
        return;
    }
    if (!name->how)
        use_builtin(visit, &outline->tokens->items[at]);
    name->how |= USE_ANYHOW | (decl->is_own ? USE_OWN : 0);
    if ((decl->is_own && !decl->has_c_linkage) || at >= outline->python_start)
        name->how |= USE_WITH_PYTHON;
    note_place(visit, at);
    if (visit->holds_list)
        name->how |= USE_BESIDE_LIST;
    if (visit->watcher && visit->watcher->claims(visit->watcher->context, at)) {
        unsigned as_member = name->how & (USE_MEMBER | USE_METHOD);
        if (!is_initialized_member(visit, at))
            note_call(visit, at, true);
        name->how = (name->how & ~(unsigned)(USE_MEMBER | USE_METHOD)) | as_member;
    } else if (at == decl->name_at && !(decl->member && decl->is_own))
        visit_own_name(visit, at);
    else if (at == visit->initialized && next != WORD_SCOPE)
        visit_initialized(visit, at);
    else
        visit_use(visit, at);
}

/* `at` is the `&` or the `using` before what may be a qualified name. */
static void note_addressed(struct visit *visit, uint32_t at) {
    const struct outline *outline = visit->outline;
    struct qualified_name name;
    bool has_decltype = word_at(outline, at + 1) == WORD_DECLTYPE;
    syntax_read_name(outline, has_decltype ? syntax_after_group(outline, at + 2) : at + 1, &name);
    if ((name.qualifier || has_decltype) && name.last > visit->addressed) {
        visit->addressed = name.last;
        visit->is_using = word_at(outline, at) == WORD_USING;
    }
}

/* Whether the `{` at `at` follows a compound assignment, whose operator may be no member. */
static bool is_braced_operand(const struct outline *outline, uint32_t at) {
    const struct token *last = &outline->tokens->items[at - 1], *first = last - 1;
    return (last->word == '=' || last->word == WORD_AT_LEAST) &&
           first->offset + first->size == last->offset &&
           (first->word == WORD_SHIFT ||
            (first->word < WORD_LITERAL && strchr("+-*/%^&|>", (int)first->word)));
}

static void note_operator_call(const struct visit *visit, uint32_t at) {
    const struct outline *outline = visit->outline;
    unsigned *how = &visit->names[WORD_OPERATOR].how;
    struct qualified_name name;
    uint32_t before = word_at(outline, at - 1 - (word_at(outline, at - 1) == WORD_TEMPLATE));
    uint32_t symbol = word_at(outline, at + 1);
    syntax_read_name(outline, at, &name);
    if (before == '.' || before == WORD_ARROW)
        return;
    if (word_at(outline, name.end) == '(')
        count_arguments(outline, name.end, how);
    /* Only a class has `operator()` or a conversion. A symbol has up to two tokens. */
    if (at != visit->decl->declarator && symbol != '(' && symbol < WORD_CLASS &&
        syntax_has(outline, at + 2, at + 4 < name.end ? at + 4 : name.end, '<'))
        *how |= USE_EXPLICIT_OPERATOR;
}

static void visit_tokens(struct visit *visit, uint32_t at, uint32_t end) {
    const struct outline *outline = visit->outline;
    for (; at < end; at++) {
        uint32_t word = word_at(outline, at), before = word_at(outline, at - 1);
        if (word_is_name(word) || word == WORD_OPERATOR) {
            visit_name(visit, at);
            if (word == WORD_OPERATOR)
                note_operator_call(visit, at);
        } else if (word == '&' || word == WORD_USING) {
            note_addressed(visit, at);
        } else if (word == '{') {
            visit->names[WORD_OPERATOR].how |= is_braced_operand(outline, at) ? USE_BRACED : 0;
            if (visit->decl->is_enum && !visit->enumerator)
                visit->enumerator = at + 1;
        } else if (word == WORD_NAMESPACE && before == WORD_USING) {
            struct scope_set named = outline_namespace_at(outline, at + 1, &visit->visible);
            scope_set_merge(&visit->visible, &named);
        } else if (word_is_type_key(word) && before != '<' && before != ',' && !visit->decl->body) {
            visit->sees_members = true; /* a local class sees the members of its bases */
        }
    }
}

/* Marks the called names between two brackets. */
static void note_probe(const struct visit *visit, uint32_t open) {
    const struct outline *outline = visit->outline;
    for (uint32_t at = open + 1; at < outline->tokens->items[open].partner;) {
        uint32_t word = word_at(outline, at);
        uint32_t next = word_is_name(word) || word == WORD_CAST ? syntax_skip(outline, at) : at + 1;
        if (word_at(outline, next) == '(')
            visit->names[word].how |= USE_PROBED;
        at = next;
    }
}

/* An overload that a probe misses gives no error, only another answer. A probe is a `requires`
 * expression, or an unevaluated operand where a failed substitution is no error: in a template's
 * signature, or in the return type of a generic lambda. */
static void note_probes(const struct visit *visit, uint32_t at, uint32_t end) {
    const struct outline *outline = visit->outline;
    for (bool in_signature = visit->decl->is_templated; at < end; at++) {
        uint32_t word = word_at(outline, at), open = at + 1;
        if (word == '{' && visit->decl->parameters && outline->tokens->items[at].partner == end - 1)
            in_signature = false;
        if (word == WORD_REQUIRES && word_at(outline, open) == '(')
            open = syntax_after_group(outline, open);
        bool is_operand = (word == WORD_DECLTYPE || word == WORD_SIZEOF || word == WORD_NOEXCEPT) &&
                          (in_signature || word_at(outline, at - 1) == WORD_ARROW);
        if (word_at(outline, open) == (word == WORD_REQUIRES ? '{' : '(') &&
            (is_operand || word == WORD_REQUIRES))
            note_probe(visit, open);
    }
}

/* The body of `void C::f()` also sees the namespace of `C`, wherever it is written. */
static void see_owner_namespaces(struct visit *visit) {
    const struct scopes *scopes = &visit->outline->scopes;
    for (const struct decl *decl = visit->decl; decl; decl = decl->outer) {
        const struct scope_set *homes = visit->outline->names[decl->owner].class_scopes;
        if (!decl->is_own && decl->kind != DECL_FIXED)
            continue;
        for (uint32_t scope = 0; homes && scope < scopes->count; scope++)
            if (scope_set_has(homes, scope)) {
                struct scope_set visible = scopes_visible(scopes, scope);
                scope_set_merge(&visit->visible, &visible);
            }
    }
}

/* Only argument-dependent lookup finds an operator that is declared later, except from a template
 * before gcc 12. The definition of one that is kept may come anywhere. */
static void note_operators(const struct visit *visit) {
    const struct decl *decl = visit->decl;
    struct name_uses *name = &visit->names[WORD_OPERATOR];
    bool declares_one =
        word_at(visit->outline, decl->declarator) == WORD_OPERATOR && !decl->special;
    uint32_t place = declares_one || decl->is_templated || decl->is_own ? UINT32_MAX : decl->first;
    for (uint32_t scope = 0; scope < visit->outline->scopes.count; scope++)
        if (scope_set_has(&visit->visible, scope))
            raise_to(&name->last_lookups[scope], place);
}

/* The calls of a template, a generic lambda or a member function may be resolved later. */
static uint32_t horizon_of(const struct outline *outline, const struct decl *decl) {
    if (decl->kind != DECL_FUNCTION || decl->is_templated || decl->is_member)
        return UINT32_MAX;
    for (uint32_t at = decl->first; at < decl->end; at++)
        if (tokens_spell(outline->tokens, at, "auto") ||
            (word_at(outline, at) == ']' && word_at(outline, at + 1) == '<'))
            return UINT32_MAX;
    return decl->end;
}

void uses_add(struct arena *a, const struct outline *outline, const struct decl *decl,
              struct name_uses *names, const struct watcher *watcher) {
    struct visit visit = {a,
                          outline,
                          names,
                          decl,
                          watcher,
                          scopes_visible(&outline->scopes, decl->scope),
                          .horizon = horizon_of(outline, decl),
                          .initialized =
                              decl->member_initializers ? decl->member_initializers + 1 : 0,
                          .sees_members = !watcher && (decl->is_member || decl->owner),
                          .holds_list = !decl->is_standard &&
                                        syntax_has_list(outline, decl->first, decl_head_end(decl))};
    see_owner_namespaces(&visit);
    if (decl->is_misplaced && decl->is_own) {
        memset(&visit.visible, 0xff, sizeof visit.visible);
        visit.sees_members = true;
    }
    visit_tokens(&visit, decl->first, decl_head_end(decl));
    if (syntax_has_binding(outline, decl->first, decl_head_end(decl)))
        uses_add_implicit(a, outline, names, "get", global_scopes(outline));
    if (decl->is_own && !decl->is_forced_library)
        note_probes(&visit, decl->first, decl_head_end(decl));
    if (decl->body)
        visit_tokens(&visit, outline->tokens->items[decl->body].partner, decl->end);
    /* Any expression may use an operator, but a `using namespace` holds none. */
    if (word_at(outline, decl->first + 1) != WORD_NAMESPACE)
        note_operators(&visit);
}
