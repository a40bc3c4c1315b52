#include "compile/own_errors.h"

#include "compile/complaints.h"
#include "compile/markers.h"
#include "compile/narrow/outline.h"
#include "compile/narrow/shape.h"
#include "compile/narrow/warnings.h"
#include "compile/preprocess/lexer.h"

/* What the three front ends say. A missing name stands between `before` and `after`, and an error
 * of syntax has no `after`. */
static const struct wording {
    const char *before, *after;
} wordings[] = {
    {"identifier '", "' is undefined"},
    {"'", "' was not declared in this scope"},
    {"'", "' does not name a type"},
    {"there are no arguments to '", "' that depend"},
    {"use of undeclared identifier '", "'"},
    {"unknown type name '", "'"},
    {" has no member '", "'"},
    {"no member named '", "'"},
    {"'", "' is not a member of"},
    {"'", "' in namespace '"},
    {"no type named '", "'"},
    {"expected a ';'"},
    {"expected a ')'"},
    {"expected a '('"},
    {"expected a ']'"},
    {"expected an expression"},
    {"expected ';'"},
    {"expected ',' or ';'"},
    {"expected initializer before"},
    {"expected ')'"},
    {"expected '('"},
    {"expected expression"},
    {"expected primary-expression before ';'"},
    {"expected primary-expression before ')'"},
};

struct cut_text {
    struct tokens tokens;
    struct outline outline;
};

struct evidence {
    struct cut_text whole, narrowed;
};

static bool cut(struct arena *a, const char *path, struct cut_text *out) {
    char *text;
    size_t size;
    return succeeded(fs_read(a, path, &text, &size)) && tokens_read(a, text, size, &out->tokens) &&
           outline_read(a, &out->tokens, &out->outline);
}

/* The tokens of one line. */
struct place {
    uint32_t first, end;
    const struct decl *decl; /* the innermost around the first */
};

static struct place find_place(const struct cut_text *text, const struct complaint *complaint) {
    const struct tokens *tokens = &text->tokens;
    struct place place = {0};
    for (size_t i = 0; i < tokens->spans.count; i++) {
        const struct span *span = &tokens->spans.items[i];
        uint32_t end = i + 1 < tokens->spans.count ? span[1].first : tokens->end;
        if (!str_eq(span->file->path, complaint->file))
            continue;
        for (uint32_t at = span->first; at < end; at++)
            if (tokens->items[at].line == complaint->line && (!place.end || place.end == at))
                place = (struct place){place.end ? place.first : at, at + 1};
    }
    for (size_t i = 0; i < text->outline.decls.count; i++) {
        const struct decl *decl = text->outline.decls.items[i];
        place.decl = decl->first <= place.first && place.first < decl->end ? decl : place.decl;
    }
    return place;
}

static bool has_type_key(const struct outline *outline, uint32_t at, uint32_t end) {
    while (at < end && !word_is_type_key(word_at(outline, at)))
        at++;
    return at < end;
}

/* Whether nothing in the brackets at `at` can be found from outside the function. Parameters may
 * really be a declarator, and `struct name` declares a class even among them. */
static bool is_private_group(const struct outline *outline, const struct decl *decl, uint32_t at) {
    if (decl->kind != DECL_FUNCTION || (at != decl->parameters && word_at(outline, at) != '{'))
        return false;
    uint32_t end = syntax_after_group(outline, at), next = word_at(outline, end);
    return (at == decl->parameters ? next != '(' && next != '[' && end > at + 3
                                   : end == decl->end) &&
           !has_type_key(outline, at, end);
}

static bool is_member_access(const struct outline *outline, uint32_t at) {
    return word_at(outline, at - 1) == '.' || word_at(outline, at - 1) == WORD_ARROW;
}

/* Whether any lookup could find the word. This does not trust the outline to know what each
 * declaration declares, or where it can be seen, as that may be the very fault. */
static bool may_be_declared(const struct outline *outline, struct place place, uint32_t word) {
    for (size_t i = 0; i < outline->decls.count; i++) {
        const struct decl *decl = outline->decls.items[i];
        for (uint32_t at = decl->first; at < decl->end; at++) {
            if (at == decl->body || is_private_group(outline, decl, at))
                at = outline->tokens->items[at].partner;
            else if (word_at(outline, at) == word && !is_member_access(outline, at) &&
                     (at < place.first || at >= place.end))
                return true;
        }
    }
    return false;
}

static bool is_name_missing(const struct outline *whole, struct place place, uint32_t word) {
    return word_is_name(word) && syntax_has(whole, place.first, place.end, word) &&
           !may_be_declared(whole, place, word);
}

/* How many declarations of one spelling an unqualified lookup could find. */
struct namesakes {
    uint32_t types, others;
};

static void count_declared(const struct outline *outline, const struct decl *decl,
                           struct namesakes *all) {
    uint32_t end = decl_head_end(decl);
    bool is_class = decl->kind == DECL_TYPE || decl->kind == DECL_FRIEND_CLASS;
    bool is_alias =
        decl->kind != DECL_FUNCTION && (syntax_has(outline, decl->first, end, WORD_USING) ||
                                        syntax_has(outline, decl->first, end, WORD_TYPEDEF));
    for (size_t i = 0; i < decl->names.count; i++) {
        struct namesakes *namesakes = &all[decl->names.items[i]];
        ++*(is_alias || (is_class && !i) ? &namesakes->types : &namesakes->others);
    }
}

static void count_classes_in_passing(const struct outline *outline, const struct decl *decl,
                                     struct namesakes *all) {
    for (uint32_t at = decl->first; decl->kind != DECL_TYPE && at < decl_head_end(decl); at++) {
        if (!word_is_type_key(word_at(outline, at)))
            continue;
        uint32_t name = syntax_skip_attributes(outline, at + 1);
        all[word_at(outline, name)].types += word_at(outline, name + 1) != WORD_SCOPE;
    }
}

/* By word, as seen from inside `from`. Only of a plain function is it clear what it cannot see. */
static struct namesakes *count_namesakes(struct arena *a, const struct outline *outline,
                                         const struct decl *from) {
    struct namesakes *all = arena_array(a, outline->tokens->word_count, sizeof *all);
    struct scope_set visible = scopes_visible(&outline->scopes, from->scope);
    bool sees_all = !from->signature_end || from->is_member ||
                    word_at(outline, from->declarator - 1) == WORD_SCOPE ||
                    syntax_has(outline, from->signature_end, from->end, WORD_NAMESPACE) ||
                    has_type_key(outline, from->signature_end, from->end);
    for (size_t i = 0; i < outline->decls.count; i++) {
        const struct decl *decl = outline->decls.items[i];
        if (!sees_all && !scope_set_has(&visible, decl->scope))
            continue;
        if (sees_all || !decl->is_member)
            count_declared(outline, decl, all);
        count_classes_in_passing(outline, decl, all);
    }
    return all;
}

static bool is_in_braces(const struct outline *outline, const struct decl *decl, uint32_t token) {
    uint32_t at = decl->first;
    while (syntax_after_group(outline, at) <= token)
        at = syntax_after_group(outline, at);
    return word_at(outline, at) == '{';
}

/* The line before counts too, as an error shows only at the token after it. */
static uint32_t start_of_context(const struct token *tokens, struct place place) {
    uint32_t at = place.first;
    while (at > place.decl->first && tokens[at - 1].line == tokens[place.first - 1].line)
        at--;
    return at;
}

/* C++ is parsed by which names are types and templates. In place of a type that was left out, a
 * lookup may find a variable or a function further out. If it finds nothing, the compiler says so
 * in a statement, but may call it an error of syntax elsewhere. */
static bool parses_alike(const struct evidence *evidence, struct place place,
                         const struct decl *kept_decl, bool is_syntax_error) {
    const struct outline *whole = &evidence->whole.outline, *narrowed = &evidence->narrowed.outline;
    const struct token *tokens = whole->tokens->items;
    struct arena scratch = {0};
    const struct namesakes *all = count_namesakes(&scratch, whole, place.decl),
                           *kept = count_namesakes(&scratch, narrowed, kept_decl);
    bool is_alike = true;
    for (uint32_t at = start_of_context(tokens, place); is_alike && at < place.end; at++) {
        uint32_t word =
            tokens_word(narrowed->tokens, whole->tokens->text + tokens[at].offset, tokens[at].size);
        uint32_t next = tokens[at + 1].word;
        bool is_plain = tokens[at - 1].word != WORD_SCOPE && !is_member_access(whole, at);
        bool is_lost = kept[word].types < all[tokens[at].word].types;
        if (!word_is_name(tokens[at].word))
            continue;
        if (next == '<' && traits_at(whole, at) & NAME_TEMPLATE & ~narrowed->names[word].traits)
            is_alike = false;
        else if (is_syntax_error && !is_in_braces(whole, place.decl, at))
            is_alike = is_plain && !is_lost;
        else
            is_alike = !is_plain || next == WORD_SCOPE || !is_lost || !kept[word].others;
    }
    arena_free(&scratch);
    return is_alike;
}

/* Whether the line lies inside a declaration that has lost no token. On a declaration's first line,
 * the fault may be the end of the one before. */
static bool is_in_intact_declaration(struct place place, const struct decl *kept) {
    const struct decl *decl = place.decl;
    return decl->first < place.first && kept->end - kept->first == decl->end - decl->first;
}

/* NULL for an error of any other kind. */
static const struct wording *wording_of(const char *error, const char **name, size_t *size) {
    for (const struct wording *wording = wordings; wording < wordings + ARRAY_LEN(wordings);
         wording++) {
        const char *start = strstr(error, wording->before);
        *name = start ? start + strlen(wording->before) : "";
        *size = strcspn(*name, "'");
        if (start && (wording->after ? str_starts(*name + *size, wording->after) : start == error))
            return wording;
    }
    return NULL;
}

/* A library's template may have been chosen only for want of one that was left out. */
static bool is_programs_own(const struct decl *decl) {
    return decl && decl->is_own && !decl->is_standard && !decl->is_forced_library;
}

static bool is_certain(const struct evidence *evidence, const struct complaint *complaint) {
    const char *name;
    size_t size;
    const struct wording *wording = wording_of(complaint->error, &name, &size);
    const struct cut_text *whole = &evidence->whole;
    if (!wording || complaint->is_indirect)
        return false;
    struct place place = find_place(whole, complaint);
    const struct decl *kept = find_place(&evidence->narrowed, complaint).decl;
    if (!is_programs_own(place.decl) || place.end > place.decl->end || !kept ||
        !parses_alike(evidence, place, kept, !wording->after))
        return false;
    return wording->after
               ? is_name_missing(&whole->outline, place, tokens_word(&whole->tokens, name, size))
               : is_in_intact_declaration(place, kept);
}

/* Of the first step that failed. The host's compiler follows from the host's pass, the first. */
static const char *text_that_failed(const struct job *job) {
    const struct plan *plan = &job->plan;
    size_t step = 0;
    while (step < plan->steps.count && !job->tasks[step].status)
        step++;
    for (size_t pass = 0; step < plan->steps.count && pass < step; pass++)
        if (plan->steps.items[pass].kind == STEP_PREPROCESS &&
            strlist_has(&plan->steps.items[step].inputs, plan->steps.items[pass].output))
            return plan->steps.items[pass].output;
    return NULL;
}

static const struct complaint *next_error(const struct complaints *all,
                                          const struct complaint *at) {
    while (at < all->items + all->count && !at->error)
        at++;
    return at < all->items + all->count ? at : NULL;
}

const char *own_errors_of_compile(struct arena *a, const struct job *job, const char *messages) {
    struct complaints all = complaints_read(a, messages);
    const struct complaint *first = all.count ? next_error(&all, all.items) : NULL,
                           *doubted = first;
    const char *output = text_that_failed(job), *name;
    size_t size;
    if (!first || first->is_indirect || !output || !wording_of(first->error, &name, &size) ||
        missing_definition_is_reported(str_slice(a, messages, first->offset)))
        return NULL;
    struct arena scratch = {0};
    struct evidence evidence;
    const char *path = job_path(a, job, output);
    if (cut(&scratch, pass_whole_text_path(a, path), &evidence.whole) &&
        cut(&scratch, path, &evidence.narrowed)) {
        libraries_mark_own(&scratch, &evidence.whole.outline);
        while (doubted && is_certain(&evidence, doubted))
            doubted = next_error(&all, doubted + 1);
    }
    arena_free(&scratch);
    if (doubted == first)
        return NULL;
    return doubted ? str_printf(a, "%.*swarpwheel: more errors may show once that is mended\n",
                                (int)doubted->offset, messages)
                   : messages;
}

/* Brackets. */

struct bracket {
    struct marker file;
    uint32_t line;
    char mark;
};

static const char *describe(struct arena *a, const struct bracket *bracket, const char *words) {
    return str_printf(a, "%s:%u: %s\n", marker_path(a, &bracket->file), (unsigned)bracket->line,
                      words);
}

static const char *describe_mismatch(struct arena *a, const struct bracket *open,
                                     const struct bracket *close) {
    if (!open)
        return describe(a, close, str_printf(a, "error: this `%c` closes nothing", close->mark));
    const char *error =
        describe(a, open, str_printf(a, "error: this `%c` is never closed", open->mark));
    if (!close)
        return error;
    return str_printf(a, "%s%s", error,
                      describe(a, close, str_printf(a, "note: a `%c` comes first", close->mark)));
}

/* The text must be our own preprocessor's, which writes no digraph and no stray character. */
static const char *find_mismatch(struct arena *a, const char *text) {
    VEC(struct bracket) open = {0};
    struct pp_lexer lexer = pp_lexer_start(text, NULL, false);
    struct marker file = {0};
    struct pp_token token;
    lexer.is_in_directive = false;
    lexer.is_at_line_start = true;
    for (pp_lex(&lexer, &token); token.kind != PP_END; pp_lex(&lexer, &token)) {
        struct bracket here = {file, token.line, token.kind == PP_PUNCTUATOR ? *token.text : ' '};
        const struct bracket *last = open.count ? &open.items[open.count - 1] : NULL;
        if (token.kind == PP_STRAY || token.kind == PP_INVALID)
            return NULL;
        if (here.mark == '#' && token.flags & PP_STARTS_LINE) {
            lexer.line = marker_read(token.text, &file) ? file.line - 1 : lexer.line;
            lexer.at += strcspn(lexer.at, "\n");
        } else if (strchr("([{", here.mark)) {
            *VEC_ADD(a, &open) = here;
        } else if (strchr(")]}", here.mark)) {
            if (!last || last->mark != (here.mark == ')' ? '(' : here.mark == ']' ? '[' : '{'))
                return describe_mismatch(a, last, &here);
            open.count--;
        }
    }
    return open.count ? describe_mismatch(a, &open.items[open.count - 1], NULL) : NULL;
}

const char *own_errors_of_brackets(struct arena *a, const struct job *job) {
    const char *error = NULL;
    for (size_t i = 0; !error && i < job->plan.steps.count; i++) {
        const struct pass *pass = &job->tasks[i].pass;
        if (!pass->has_exact_files || !pass->is_worth_narrowing || pass->level != LEVEL_UNTOUCHED ||
            pass->blocker)
            continue;
        struct arena scratch = {0};
        const char *text = fs_try_read(&scratch, job_path(a, job, job->plan.steps.items[i].output));
        error = text ? find_mismatch(&scratch, text) : NULL;
        error = error ? str_dup(a, error) : NULL;
        arena_free(&scratch);
    }
    return error;
}
