#include "compile/device_source.h"

#include "base/path.h"
#include "base/run.h"
#include "compile/landmarks.h"
#include "compile/line_set.h"
#include "compile/markers.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct c_decl {
    uint32_t first, end;
    bool is_function, is_counted;
    bool is_idle; /* a lambda that no kernel reaches */
};

/* What is known of one identifier. */
struct c_name {
    VEC(size_t) types; /* the declarations of types that it brings in */
    uint32_t number;   /* in place of a spelling that is immaterial; 0 until it is met */
    bool is_type;
    struct c_decl *lambda; /* that it names */
};

struct digestion {
    struct arena *arena;
    const struct path_map *places;
    struct tokens tokens;
    VEC(struct c_decl) decls;
    VEC(size_t) counted; /* in the order in which they are hashed */
    struct c_name *names;
    uint32_t numbers;
    struct line_set function_lines;  /* those that the C names */
    struct line_set whole_functions; /* with the lines between them */
    struct hasher hasher;
    bool has_nan; /* The C spells every NaN alike, whatever its sign and payload. */
};

static struct c_decl read_decl(const struct tokens *tokens, uint32_t first) {
    const struct token *items = tokens->items;
    uint32_t at = first;
    for (; at < tokens->end && items[at].word != ';'; at++) {
        if (items[at].word == '{' && items[at - 1].word == ')' &&
            items[items[at].partner + 1].word != ';')
            return (struct c_decl){first, items[at].partner + 1, .is_function = true};
        if (items[at].word == '{' || items[at].word == '(' || items[at].word == '[')
            at = items[at].partner;
    }
    return (struct c_decl){first, at + (at < tokens->end)};
}

static uint32_t skip_attributes(const struct token *items, uint32_t at) {
    while (items[at].word == WORD_ATTRIBUTE && items[at + 1].word == '(')
        at = items[at + 1].partner + 1;
    return at;
}

/* The name in `struct S;` or `struct S {...};`, and else 0. */
static uint32_t tag_of(const struct tokens *tokens, const struct c_decl *decl) {
    const struct token *items = tokens->items;
    uint32_t tag = skip_attributes(items, decl->first + 1), after = tag + 1;
    if (!word_is_type_key(items[decl->first].word) || !word_is_name(items[tag].word))
        return 0;
    if (items[after].word == '{')
        after = items[after].partner + 1;
    return skip_attributes(items, after) + 1 == decl->end ? tag : 0;
}

static void count(struct digestion *d, size_t index) {
    if (!d->decls.items[index].is_counted)
        *VEC_ADD(d->arena, &d->counted) = index;
    d->decls.items[index].is_counted = true;
}

/* cicc writes many types that no kernel uses, so a type counts only once one of its names does. */
static void file_decl(struct digestion *d, size_t index) {
    const struct c_decl *decl = &d->decls.items[index];
    const struct token *items = d->tokens.items;
    uint32_t tag = tag_of(&d->tokens, decl), key = items[decl->first].word;
    bool is_forward = tag && decl->end == decl->first + 3, is_filed = is_forward;
    for (uint32_t at = decl->first; at < decl->end; at = skip_attributes(items, at + 1)) {
        struct c_name *name = &d->names[items[at].word];
        bool is_declared =
            at == tag || (tag && key == WORD_ENUM) || (key == WORD_TYPEDEF && !name->is_type);
        if (!word_is_name(items[at].word) || !is_declared)
            continue;
        name->is_type = is_filed = true;
        if (!is_forward)
            *VEC_ADD(d->arena, &name->types) = index;
    }
    if (!is_filed)
        count(d, index);
}

static bool starts_with(const struct tokens *tokens, const struct c_decl *decl, const char *text) {
    return str_starts(tokens->text + tokens->items[decl->first].offset, text);
}

/* The name of a private function that is local to another, as a lambda's is; else 0. */
static uint32_t lambda_name(const struct tokens *tokens, const struct c_decl *decl) {
    const struct token *items = tokens->items;
    uint32_t at = decl->first;
    if (!decl->is_function || !starts_with(tokens, decl, "___device__(static "))
        return 0;
    for (; items[at].word != '{'; at++) {
        if (tokens_spell(tokens, at, "used") || tokens_spell(tokens, at, "var_used"))
            return 0;
        if (items[at + 1].word == '(' && items[items[at + 1].partner + 1].word == '{')
            return str_starts(tokens->text + items[at].offset, "_ZZ") ? items[at].word : 0;
    }
    return 0;
}

static bool is_prototype(const struct tokens *tokens, const struct c_decl *decl) {
    for (uint32_t at = decl->first; at < decl->end; at++)
        if (tokens->items[at].word == '=' || tokens->items[at].word == '{')
            return false;
    return starts_with(tokens, decl, "___device__(");
}

/* The C also has the lambdas of host code, as around a launch. No PTX is made of them. */
static void find_idle_lambdas(struct digestion *d) {
    VEC(const struct c_decl *) reached = {0};
    for (size_t i = 0; i < d->decls.count; i++) {
        struct c_decl *decl = &d->decls.items[i];
        uint32_t name = lambda_name(&d->tokens, decl);
        decl->is_idle = name && !d->names[name].lambda;
        if (decl->is_idle)
            d->names[name].lambda = decl;
        else if (!is_prototype(&d->tokens, decl))
            *VEC_ADD(d->arena, &reached) = decl;
    }
    for (size_t i = 0; i < reached.count; i++)
        for (uint32_t at = reached.items[i]->first; at < reached.items[i]->end; at++) {
            struct c_decl *lambda = d->names[d->tokens.items[at].word].lambda;
            if (lambda && lambda->is_idle) {
                lambda->is_idle = false;
                *VEC_ADD(d->arena, &reached) = lambda;
            }
        }
}

/* The numbers in the names that cicc makes up count all that it has read before, host code too. The
 * names of classes reach no PTX, and CCCL's follow the language standard. */
static bool is_immaterial(const char *spelling, const struct c_name *name) {
    bool is_numbered = (str_starts(spelling, "__T") || str_starts(spelling, "__C")) &&
                       isdigit((unsigned char)spelling[3]);
    return is_numbered || str_starts(spelling, "__cuda_local_var_") ||
           (name->is_type && str_starts(spelling, "_ZN"));
}

static void hash_spelling(struct hasher *hasher, const struct tokens *tokens, uint32_t at) {
    const struct token *token = &tokens->items[at];
    hasher_add(hasher, &token->size, sizeof token->size);
    hasher_add(hasher, tokens->text + token->offset, token->size);
}

static void hash_token(struct digestion *d, uint32_t at) {
    const struct token *token = &d->tokens.items[at];
    struct c_name *name = &d->names[token->word];
    d->has_nan |= str_starts(d->tokens.text + token->offset, "__builtin_nan");
    for (; name->types.count; name->types.count--)
        count(d, name->types.items[name->types.count - 1]);
    if (!word_is_name(token->word) || !is_immaterial(d->tokens.text + token->offset, name)) {
        hash_spelling(&d->hasher, &d->tokens, at);
        return;
    }
    name->number = name->number ? name->number : ++d->numbers;
    hasher_add(&d->hasher, (const uint32_t[]){0, name->number}, 2 * sizeof name->number);
}

static void mark_function_line(struct digestion *d, const struct c_decl *decl, uint32_t at) {
    struct arena *a = d->arena;
    const struct lines *before = at > decl->first ? d->whole_functions.lines : NULL;
    struct lines *lines = line_set_file_at(a, &d->whole_functions, &d->tokens, at);
    uint32_t line = d->tokens.items[at].line,
             previous = lines == before ? d->tokens.items[at - 1].line : line;
    lines_mark(a, lines, previous < line ? previous : line, line);
    lines_mark(a, line_set_file_at(a, &d->function_lines, &d->tokens, at), line, line);
}

/* An idle lambda's strings and names may number those of the PTX. Its lines do not matter, nor do
 * its numbers, such as the `__LINE__` of a check. */
static void hash_c_decl(struct digestion *d, const struct c_decl *decl) {
    for (uint32_t at = decl->first; at < decl->end; at++) {
        char first = d->tokens.text[d->tokens.items[at].offset];
        if (decl->is_idle && first >= '1' && first <= '9')
            hasher_add_field(&d->hasher, "number");
        else
            hash_token(d, at);
        if (decl->is_function && !decl->is_idle)
            mark_function_line(d, decl, at);
    }
}

/* Each with its place among the tokens that count. */
static void hash_pragmas(struct digestion *d) {
    if (!d->decls.count)
        return;
    const struct c_decl *decl = d->decls.items, *end = decl + d->decls.count;
    uint32_t counted_before = 0;
    for (size_t i = 0; i < d->tokens.pragmas.count; i++) {
        const struct pragma *pragma = &d->tokens.pragmas.items[i];
        for (; decl < end && decl->end <= pragma->before; decl++)
            counted_before += decl->is_counted ? decl->end - decl->first : 0;
        uint32_t place =
            counted_before + (decl < end && decl->is_counted ? pragma->before - decl->first : 0);
        if (!str_starts(pragma->text, "#pragma"))
            continue;
        hasher_add_field(&d->hasher, pragma->text);
        hasher_add(&d->hasher, &place, sizeof place);
    }
}

/* The C names the first line of each statement, and `[[likely]]` may stand on another. */
static void mark_attribute_lines(struct digestion *d, const struct tokens *text) {
    const struct token *items = text->items;
    for (uint32_t at = FIRST_TOKEN; at < text->end; at++)
        if (((items[at].word == '[' && items[at + 1].word == '[') ||
             (items[at].word == WORD_ATTRIBUTE && items[at + 1].word == '(')) &&
            line_set_has(d->arena, &d->whole_functions, text, at))
            for (uint32_t in = at; in < items[at + 1].partner; in++)
                lines_mark(d->arena, line_set_file_at(d->arena, &d->function_lines, text, in),
                           items[in].line, items[in].line);
}

/* It stays the same when lines move, as long as they keep their order. */
static uint32_t rank_of(struct digestion *d, const struct tokens *tokens, uint32_t at) {
    const struct lines *lines = line_set_file_at(d->arena, &d->function_lines, tokens, at);
    return lines->is_whole ? tokens->items[at].line : lines->ranks[tokens->items[at].line];
}

static void hash_c_places(struct digestion *d, const struct c_decl *decl) {
    const struct source_file *file = NULL;
    for (uint32_t at = decl->first; decl->is_function && !decl->is_idle && at < decl->end; at++) {
        uint32_t rank = rank_of(d, &d->tokens, at);
        bool is_same_file = file == d->function_lines.span->file;
        file = d->function_lines.span->file;
        if (!is_same_file)
            hasher_add_field(&d->hasher, path_map_hide(d->arena, d->places, file->path));
        if (!is_same_file || d->tokens.items[at].line != d->tokens.items[at - 1].line)
            hasher_add(&d->hasher, (const uint32_t[]){at - decl->first, rank}, 2 * sizeof rank);
    }
}

static void hash_lines(struct digestion *d, const struct tokens *text) {
    for (uint32_t at = FIRST_TOKEN; at < text->end; at++) {
        const struct token *token = &text->items[at];
        if (!line_set_has(d->arena, &d->function_lines, text, at))
            continue;
        hash_spelling(&d->hasher, text, at);
        uint32_t blanks = 0;
        while (blanks < token->offset && strchr(" \t", text->text[token->offset - blanks - 1]))
            blanks++;
        if (d->places)
            hasher_add(&d->hasher, (const uint32_t[]){rank_of(d, text, at), blanks},
                       2 * sizeof blanks);
    }
}

/* The C places only the first line of a statement, and `#if` may choose among its later ones. */
static struct digest later_lines(struct digestion *d, const struct tokens *text) {
    struct hasher hasher;
    bool is_in_statement = false;
    hasher_start(&hasher);
    for (uint32_t at = FIRST_TOKEN; d->places && at < text->end; at++) {
        const struct token *token = &text->items[at];
        bool is_placed = line_set_has(d->arena, &d->function_lines, text, at);
        if (is_in_statement && !is_placed)
            hasher_add(&hasher, &token->line, sizeof token->line);
        is_in_statement = (is_in_statement || is_placed) && token->word != ';' &&
                          token->word != '{' && token->word != '}';
    }
    return hasher_finish(&hasher);
}

/* Two lines may read alike, and it matters to the line tables which of them was emitted. */
static void hash_landmarks(struct digestion *d, const struct tokens *text, struct hasher *hasher) {
    struct arena *a = d->arena;
    struct map by_name = {0}, by_path = {0};
    for (size_t i = 0; i < text->spans.count; i++) {
        const char *path = text->spans.items[i].file->path;
        if (map_has(&by_path, path) || !line_set_file(a, &d->function_lines, path)->count)
            continue;
        const char *name = path_map_name(a, d->places, path);
        if (!map_has(&by_name, name))
            map_put(a, &by_name, name, ARENA_NEW(a, struct file_marks));
        map_put(a, &by_path, path, map_get(&by_name, name));
    }
    landmarks_survey(a, text, d->places, &by_name);
    for (uint32_t at = FIRST_TOKEN; at < text->end; at++) {
        if (!line_set_has(a, &d->function_lines, text, at))
            continue;
        const struct file_marks *file = map_get(&by_path, d->function_lines.span->file->path);
        if (file && text->items[at].line < file->count)
            hasher_add(hasher, &file->items[text->items[at].line], sizeof *file->items);
    }
}

/* The C does not place members' initialisers, so only its name tells which class they are of. */
static void hash_class_names(const struct digestion *d, struct hasher *hasher) {
    for (size_t i = 0; i < d->counted.count; i++) {
        uint32_t tag = tag_of(&d->tokens, &d->decls.items[d->counted.items[i]]);
        const struct token *token = &d->tokens.items[tag];
        const char *name =
            tag ? str_slice(d->arena, d->tokens.text + token->offset, token->size) : "";
        if (str_starts(name, "_ZN") &&
            !path_matches_any(ARGV("*4cuda*", "*3cub*", "*6thrust*"), name))
            hasher_add_field(hasher, name);
    }
}

/* Of the tokens from `*at` to the end of their line, which it moves past. It serves only to save a
 * run that would be in vain, so it may collide. */
static uint32_t hash_line(const struct tokens *text, uint32_t *at) {
    uint32_t hash = 0;
    for (uint32_t line = text->items[*at].line; *at < text->end && text->items[*at].line == line;
         ++*at)
        for (uint32_t i = 0; i < text->items[*at].size; i++)
            hash = hash * 31 + (unsigned char)text->text[text->items[*at].offset + i];
    return hash;
}

static void list_function_lines(struct digestion *d, const struct tokens *text,
                                struct strbuf *out) {
    for (uint32_t at = FIRST_TOKEN; at < text->end;) {
        bool is_listed = line_set_has(d->arena, &d->function_lines, text, at);
        uint32_t hash = hash_line(text, &at);
        if (is_listed)
            strbuf_addf(d->arena, out, "%" PRIx32 " ", hash);
    }
}

bool device_lines_remain(struct arena *a, const char *line_hashes, const struct strbuf *text) {
    struct tokens *tokens = ARENA_NEW(a, struct tokens);
    struct map wanted = {0};
    size_t found = 0;
    for (char *end; *line_hashes; line_hashes = end + (*end != '\0')) {
        uint32_t hash = (uint32_t)strtoul(line_hashes, &end, 16);
        map_insert(a, &wanted, arena_copy(a, &hash, sizeof hash), sizeof hash);
    }
    if (!tokens_read(a, strbuf_text(text), text->size, tokens))
        return false;
    for (uint32_t at = FIRST_TOKEN; at < tokens->end;) {
        uint32_t hash = hash_line(tokens, &at);
        struct map_entry *entry = map_find(&wanted, (const char *)&hash, sizeof hash);
        if (entry && !entry->value) {
            entry->value = entry;
            found++;
        }
    }
    return found == wanted.count;
}

/* The attributes of a device function that the C shows, or that change no code. */
static bool is_shown(const struct tokens *text, uint32_t at) {
    static const char *const shown[] = {
        "device",         "host",          "global",     "device_builtin",
        "cudart_builtin", "always_inline", "noinline",   "nv_pure",
        "pure",           "const",         "cold",       "nothrow",
        "noreturn",       "malloc",        "alloc_size", "used",
        "visibility",     "deprecated",    "unused",     "warn_unused_result",
        "gnu_inline",     "leaf",          "format",     "exclude_from_explicit_instantiation",
        "nodebug",        "artificial",    "abi_tag"};
    for (size_t i = 0; i < ARRAY_LEN(shown); i++)
        if (tokens_spell(text, at, shown[i]))
            return true;
    /* Of these, it has the first two. */
    unsigned commas = 0;
    for (uint32_t in = at + 1; in < text->items[at + 1].partner; in++)
        commas += text->items[in].word == ',';
    return tokens_spell(text, at, "launch_bounds") && commas < 2;
}

/* What a declaration has ahead of its `;` or its body. */
struct head {
    uint32_t first, end;
    bool is_for_device, is_emitted, has_hidden_hint, has_hidden_value;
};

static void read_attribute(const struct tokens *text, uint32_t at, struct head *head) {
    head->is_for_device |= tokens_spell(text, at, "device") || tokens_spell(text, at, "global") ||
                           tokens_spell(text, at, "nv_inline_hint");
    if (is_shown(text, at))
        return;
    head->has_hidden_hint = true;
    for (uint32_t in = at + 1; text->items[at + 1].word == '(' && in < text->items[at + 1].partner;
         in++)
        head->has_hidden_value |= word_is_name(text->items[in].word);
}

/* As in `T n = {}` and `Traits{}.size`: braces with no statement, in the midst of a list or an
 * expression. */
static bool opens_value(const struct token *items, uint32_t at) {
    uint32_t end = items[at].partner, after = items[end + 1].word;
    while (at < end && items[at].word != ';')
        at++;
    return at == end && ((after < WORD_LITERAL && !strchr(";}[~", (int)after)) ||
                         (after > WORD_SCOPE && after <= WORD_DIFFERENT));
}

static struct head read_head(struct digestion *d, const struct tokens *text, uint32_t first) {
    const struct token *items = text->items;
    struct head head = {first, first};
    for (uint32_t at; (at = head.end) < text->end && items[at].word != ';' &&
                      (items[at].word != '{' || opens_value(items, at)) && items[at].word != '}';
         head.end = (items[at].word == '{' ? items[at].partner : at) + 1) {
        head.is_emitted |= line_set_has(d->arena, &d->function_lines, text, at);
        if (items[at].word == WORD_SCOPE && tokens_spell(text, at - 1, "gnu"))
            read_attribute(text, at + 1, &head);
        if (items[at].word != WORD_ATTRIBUTE || items[at + 2].word != '(')
            continue;
        for (uint32_t in = at + 3; in < items[at + 2].partner; in++) {
            if (items[in].word == '(')
                in = items[in].partner;
            else if (items[in].word != ',')
                read_attribute(text, in, &head);
        }
    }
    return head;
}

static void hash_head(struct digestion *d, const struct tokens *text, const struct head *head) {
    for (uint32_t at = head->first; at < head->end; at++)
        hash_spelling(&d->hasher, text, at);
}

/* Hints such as `__maxnreg__` are not in the C, and may stand on an earlier line or in an earlier
 * declaration. False if one takes its value from elsewhere. */
static bool hash_hidden_hints(struct digestion *d, const struct tokens *text) {
    VEC(struct head) scopes = {0};
    for (struct head head = {.end = FIRST_TOKEN - 1}; head.end < text->end;) {
        if (text->items[head.end].word == '{')
            *VEC_ADD(d->arena, &scopes) = head;
        scopes.count -= text->items[head.end].word == '}';
        head = read_head(d, text, head.end + 1);
        if (!head.is_for_device || !head.has_hidden_hint ||
            (!head.is_emitted && text->items[head.end].word != ';'))
            continue;
        if (head.has_hidden_value)
            return false;
        for (size_t i = 0; !head.is_emitted && i < scopes.count; i++)
            hash_head(d, text, &scopes.items[i]);
        hash_head(d, text, &head);
    }
    return true;
}

/* With line information, cicc writes a marker for each statement. The C's further lines for that
 * statement are not the source's next lines, which may be anything once lines have moved. */
static void add_with_lines_held(struct arena *a, struct strbuf *out, const char *source) {
    const char *last_marker = NULL, *previous = NULL;
    for (const char *line = source, *end; *line; previous = line, line = end) {
        struct marker marker;
        end = line + strcspn(line, "\n");
        end += *end != '\0';
        if (marker_read(line, &marker))
            last_marker = line;
        else if (last_marker && last_marker != previous)
            strbuf_add_bytes(a, out, last_marker, strcspn(last_marker, "\n") + 1);
        strbuf_add_bytes(a, out, line, (size_t)(end - line));
    }
}

static void anchor_paths(struct arena *a, const struct tokens *tokens, const char *cwd) {
    for (size_t i = 0; i < tokens->files.count; i++) {
        struct source_file *file = tokens->files.items[i].value;
        if (!path_is_absolute(file->path))
            file->path = path_join(a, cwd, file->path);
    }
}

bool device_source_read(struct arena *a, const char *device_source, const struct strbuf *text,
                        const char *cwd, const struct path_map *places,
                        struct device_program *out) {
    struct digestion *d = ARENA_NEW(a, struct digestion);
    struct tokens *text_tokens = ARENA_NEW(a, struct tokens);
    *d = (struct digestion){a, places};
    struct strbuf source = {0};
    strbuf_add(a, &source, "# 1 \"<cicc>\"\n");
    if (places)
        add_with_lines_held(a, &source, device_source);
    else
        strbuf_add(a, &source, device_source);
    if (!tokens_read(a, source.data, source.size, &d->tokens) ||
        !tokens_read(a, strbuf_text(text), text->size, text_tokens))
        return false;
    anchor_paths(a, &d->tokens, cwd);
    anchor_paths(a, text_tokens, cwd);
    d->names = arena_array(a, d->tokens.word_count, sizeof *d->names);
    for (uint32_t at = FIRST_TOKEN; at < d->tokens.end;
         at = d->decls.items[d->decls.count - 1].end) {
        *VEC_ADD(a, &d->decls) = read_decl(&d->tokens, at);
        file_decl(d, d->decls.count - 1);
    }
    find_idle_lambdas(d);
    hasher_start(&d->hasher);
    for (size_t i = 0; i < d->counted.count; i++)
        hash_c_decl(d, &d->decls.items[d->counted.items[i]]);
    hash_pragmas(d);
    mark_attribute_lines(d, text_tokens);
    struct digest positions = places ? line_set_rank(a, &d->function_lines) : (struct digest){0};
    for (size_t i = 0; places && i < d->counted.count; i++)
        hash_c_places(d, &d->decls.items[d->counted.items[i]]);
    /* The C has no columns, and lacks some hints. */
    hash_lines(d, text_tokens);
    bool has_all = hash_hidden_hints(d, text_tokens);
    struct digest program = hasher_finish(&d->hasher);
    hasher_start(&d->hasher);
    hasher_add(&d->hasher, &program, sizeof program);
    if (places) {
        hash_landmarks(d, text_tokens, &d->hasher);
        hash_class_names(d, &d->hasher);
    }
    const struct digest placed[] = {program, positions, later_lines(d, text_tokens)};
    *out = (struct device_program){hasher_finish(&d->hasher), hash_bytes(placed, sizeof placed)};
    list_function_lines(d, text_tokens, &out->line_hashes);
    return has_all && !d->has_nan && line_set_is_within(a, &d->function_lines, text_tokens);
}
