#include "compile/narrow/narrow.h"

#include "base/path.h"
#include "base/str.h"
#include "compile/narrow/calls.h"
#include "compile/narrow/effects.h"
#include "compile/narrow/reach.h"
#include "compile/narrow/shape.h"

#include <string.h>

/* Telling the headers that may be narrowed (torch's, Python's, the toolkit's and the standard
 * library's) from a program's own text, which is everything else. */

#define PYTHON_LANDMARK "/pyport.h"

/* A library is found by a header that it always reads, or by a folder where gcc may spell the paths
 * of its headers in two ways. Its include folder may hold other libraries too, as conda's does, so
 * only the listed parts of it count. */
static const struct library {
    const char *landmark;
    const char *parts[6];
    /* libcu++ declares its constants `__device__` for the GPU's passes only. The host's pass must
     * keep them too, as it registers them. */
    bool has_device_constants;
    bool is_costly; /* its plain functions instantiate many templates */
} libraries[] = {
    {TORCH_LANDMARK, {"/ATen/", "/c10/", "/torch/", "/caffe2/", "/fmt/"}, .is_costly = true},
    {"/pybind11/detail/common.h", {"/pybind11/"}, .is_costly = true},
    {PYTHON_LANDMARK, {"/"}},
    {"/xmmintrin.h", {"/"}},
    {"/cuda/std/__cccl/version.h", {"/cuda/", "/thrust/", "/cub/", "/nv/"}, true},
    {"/cuda_runtime_api.h", {"/cuda_", "/cuda.h", "/cublas", "/cusparse", "/cusolver"}},
    {"/cooperative_groups/details/", {"/cooperative_groups/", "/cooperative_groups.h"}},
    {"/nvtx3/", {"/nvtx3/"}},
};

struct part {
    const char *prefix;
    const struct library *library;
};

struct parts {
    VEC_FIELDS(struct part);
    const char *thrust; /* its folder, as a program's own may have that name too */
};

static void add_parts(struct arena *a, struct parts *parts, const char *path) {
    if (str_ends(path, "/thrust/version.h"))
        parts->thrust = str_slice(a, path, strlen(path) - strlen("version.h"));
    for (const struct library *library = libraries; library < libraries + ARRAY_LEN(libraries);
         library++) {
        const char *found = str_ends(library->landmark, "/") ? strstr(path, library->landmark)
                            : str_ends(path, library->landmark)
                                ? path + strlen(path) - strlen(library->landmark)
                                : NULL;
        if (!found)
            continue;
        int root_size = (int)(found - path);
        for (const char *const *part = library->parts; *part; part++)
            *VEC_ADD(a, parts) =
                (struct part){str_printf(a, "%.*s%s", root_size, path, *part), library};
    }
}

static const struct library standard_library = {0};

static const struct library *library_of(const struct parts *parts, const struct span *span) {
    for (size_t i = 0; i < parts->count; i++)
        if (str_starts(span->file->path, parts->items[i].prefix))
            return parts->items[i].library;
    return span->is_system && strstr(span->file->path, "/c++/") ? &standard_library : NULL;
}

/* A kernel is compiled as soon as any function launches it, even one that nothing calls. So where
 * a library brings kernels, its `.cuh` files stay. CUB's are nearly all templates, and `effects.c`
 * finds the few plain functions among them that launch one. */
static bool may_launch_kernels(const char *path) {
    return str_ends(path, ".cuh") && !strstr(path, "/cub/");
}

/* An optimiser turns a call of one mathematical function into calls of others, as `pow` into `exp`,
 * and their declarations say whether they have vector forms or go by another symbol. */
static bool steers_optimiser(const struct outline *outline, const struct span *span,
                             const struct decl *decl) {
    if (!decl->has_c_linkage || decl->kind != DECL_FUNCTION)
        return false;
    bool is_mathematical = strstr(path_base(span->file->path), "math") != NULL;
    for (uint32_t at = decl->first; at < decl->end; at++)
        if (word_at(outline, at) == WORD_ASM ? is_mathematical
                                             : tokens_spell(outline->tokens, at, "simd"))
            return true;
    return false;
}

static void keep_vector_forms(struct outline *outline) {
    const struct tokens *tokens = outline->tokens;
    size_t next = 0;
    for (size_t i = 0; i < tokens->pragmas.count; i++) {
        const struct pragma *pragma = &tokens->pragmas.items[i];
        if (!str_starts(pragma->text, "#pragma omp declare simd"))
            continue;
        while (next < outline->decls.count && outline->decls.items[next]->first < pragma->before)
            next++;
        if (next < outline->decls.count && outline->decls.items[next]->has_c_linkage)
            outline->decls.items[next]->is_own = true;
    }
}

static bool is_own(const struct library *library, const struct span *span, const struct decl *decl,
                   bool has_library_kernels) {
    /* nvcc's tools name what its preamble declares, but nothing of the C++ library's. */
    if ((span->is_preamble && library != &standard_library) ||
        (has_library_kernels && may_launch_kernels(span->file->path)))
        return true;
    return !library && !(span->is_system && span->is_c && decl->has_c_linkage);
}

/* The host's pass cannot tell which constants the GPU's have. None is a trait or a number such as
 * `weekday Sunday{0}`, and if one were, the code that registers it would not compile. */
static bool may_be_device_constant(const struct outline *outline, const struct decl *decl) {
    if (!decl->is_variable || !syntax_has(outline, decl->first, decl->declarator, WORD_CONSTEXPR))
        return false;
    bool is_trait = decl->header_end && tokens_spell(outline->tokens, decl->declarator - 1, "bool");
    bool is_number = word_at(outline, decl->declarator + 1) == '{' &&
                     word_at(outline, decl->declarator + 2) == WORD_LITERAL;
    return decl->is_on_device || !(is_trait || is_number);
}

static bool is_in_python(const struct parts *parts, const struct span *span) {
    const struct library *library = library_of(parts, span);
    return library && str_eq(library->landmark, PYTHON_LANDMARK);
}

/* Marks the declarations of Python's headers. Which of the C library's headers those read differs
 * between versions of Python too. */
static void mark_pythons(const struct parts *parts, struct outline *outline) {
    const struct tokens *tokens = outline->tokens;
    uint32_t start = 0, last = 0;
    for (size_t i = 0; i < tokens->spans.count; i++)
        if (is_in_python(parts, &tokens->spans.items[i])) {
            last = tokens->spans.items[i].first;
            start = start ? start : last;
        }
    outline->python_start = start;
    for (size_t i = 0; start && i < outline->decls.count; i++) {
        struct decl *decl = outline->decls.items[i];
        if (decl->first < start || decl->is_member)
            continue;
        const struct span *span = tokens_span(tokens, decl->first);
        decl->is_pythons =
            span->first <= last && (is_in_python(parts, span) ||
                                    (span->is_c && decl->kind == DECL_TYPE && decl->has_c_linkage));
    }
}

/* What holds for all declarations of a span. */
struct origin {
    uint32_t end;
    const struct span *span;
    const struct library *library;
    bool is_standard, is_thrusts;
};

static struct origin origin_of(const struct parts *parts, const struct tokens *tokens,
                               uint32_t at) {
    const struct span *span = tokens_span(tokens, at);
    const char *path = span->file->path;
    bool is_thrusts = parts->thrust && str_starts(path, parts->thrust);
    return (struct origin){
        span + 1 < tokens->spans.items + tokens->spans.count ? span[1].first : tokens->end, span,
        library_of(parts, span),
        (span->is_system && strstr(path, "/c++/")) || strstr(path, "/cuda/std/") || is_thrusts,
        is_thrusts};
}

void libraries_mark_own(struct arena *a, struct outline *outline) {
    const struct tokens *tokens = outline->tokens;
    struct parts parts = {0};
    bool has_library_kernels = false;
    for (size_t i = 0; i < tokens->files.count; i++)
        add_parts(a, &parts, ((const struct source_file *)tokens->files.items[i].value)->path);
    for (size_t i = 0; i < outline->decls.count; i++) {
        const struct decl *decl = outline->decls.items[i];
        const struct span *span = decl->is_kernel ? tokens_span(tokens, decl->first) : NULL;
        has_library_kernels |=
            span && (library_of(&parts, span) || strstr(span->file->path, "/cub/"));
    }
    struct origin origin = {0};
    for (size_t i = 0; i < outline->decls.count; i++) {
        struct decl *decl = outline->decls.items[i];
        origin = decl->first < origin.end ? origin : origin_of(&parts, tokens, decl->first);
        const struct span *span = origin.span;
        const struct library *library = origin.library;
        decl->is_standard = origin.is_standard;
        decl->is_thrusts = origin.is_thrusts && has_library_kernels;
        decl->is_own = span->file == tokens->files.items[0].value ||
                       (decl->is_member && decl->outer->is_own) ||
                       is_own(library, span, decl, has_library_kernels) ||
                       steers_optimiser(outline, span, decl);
        decl->is_kept_last =
            library && library->has_device_constants && may_be_device_constant(outline, decl);
        decl->is_forced_library = span->is_preamble && library;
        decl->is_costly = library && library->is_costly;
    }
    keep_vector_forms(outline);
    mark_pythons(&parts, outline);
}

/* Writing the kept declarations as preprocessed text. Each token stays at its file, line and
 * column, and nothing is said of files that give no token. */

struct writer {
    struct arena *arena;
    const struct tokens *tokens;
    struct strbuf *out;
    struct strlist pragmas; /* met since the last token that was written */
    struct span span;
    uint32_t line, previous, placeholders;
    struct map hidden; /* the operators that have a placeholder, with their namespaces */
};

static bool *kept_tokens(struct arena *a, const struct outline *outline) {
    const struct tokens *tokens = outline->tokens;
    bool *kept = arena_array(a, tokens->end + 1, sizeof *kept);
    for (size_t i = 0; i < outline->decls.count; i++) {
        const struct decl *decl = outline->decls.items[i];
        if (!decl->need)
            continue;
        uint32_t tail = decl->body ? tokens->items[decl->body].partner : decl->end;
        memset(kept + decl->first, true, decl_head_end(decl) - decl->first);
        kept[decl->body] |= decl->body != 0;
        memset(kept + tail, true, decl->end - tail);
    }
    return kept;
}

/* Whether the pragma applies to the statement or declaration that follows, and so is kept or left
 * out with it. */
static bool binds_to_next(const char *pragma) {
    static const char *const words[] = {"nv_exec_check_disable",
                                        "hd_warning_disable",
                                        "unroll",
                                        "nounroll",
                                        "omp ",
                                        "GCC unroll",
                                        "GCC ivdep",
                                        "clang loop"};
    static const char *const standing_alone[] = {"omp threadprivate",  "omp declare reduction",
                                                 "omp declare target", "omp declare mapper",
                                                 "omp begin",          "omp end",
                                                 "omp requires"};
    const char *rest = str_after(pragma, "#pragma ");
    for (size_t i = 0; rest && i < ARRAY_LEN(standing_alone); i++)
        if (str_starts(rest, standing_alone[i]))
            return false;
    for (size_t i = 0; rest && i < ARRAY_LEN(words); i++)
        if (str_starts(rest, words[i]))
            return true;
    return false;
}

/* Whether the pragma's effect ends with the block that it stands in. */
static bool ends_with_block(const char *pragma) {
    return str_starts(pragma, "#pragma clang fp") || str_starts(pragma, "#pragma STDC") ||
           str_starts(pragma, "#pragma float_control");
}

/* `last` is the latest declaration that starts before the pragma. */
static bool is_pragma_kept(const struct pragma *pragma, const struct decl *last, const bool *kept) {
    bool is_inside = last && pragma->before < (last->body ? last->body : last->end);
    return kept[pragma->before] ||
           !(binds_to_next(pragma->text) || (is_inside && ends_with_block(pragma->text)));
}

/* A `push` and `pop` of warning settings around no kept text are dropped, so that the text is the
 * same for different versions of Python. */
static void queue_pragma(struct writer *writer, const char *text) {
    struct strlist *queued = &writer->pragmas;
    size_t count = queued->count;
    while (count && str_starts(queued->items[count - 1], "#pragma GCC diagnostic ignored"))
        count--;
    if (count && str_eq(text, "#pragma GCC diagnostic pop") &&
        str_eq(queued->items[count - 1], "#pragma GCC diagnostic push"))
        queued->count = count - 1;
    else
        strlist_add(writer->arena, queued, text);
}

static void write_marker(struct writer *writer, const struct span *span, uint32_t line) {
    strbuf_addf(writer->arena, writer->out, "%s# %u %s%s%s\n", writer->out->size ? "\n" : "", line,
                span->file->spelling, span->is_system ? " 3" : "", span->is_c ? " 4" : "");
    writer->span = *span;
    writer->line = line;
}

static void write_pragmas(struct writer *writer) {
    for (size_t i = 0; i < writer->pragmas.count; i++)
        strbuf_addf(writer->arena, writer->out, "\n%s", writer->pragmas.items[i]);
    writer->pragmas.count = 0;
}

static bool is_same_origin(const struct span *left, const struct span *right) {
    return left->file == right->file && left->is_system == right->is_system &&
           left->is_c == right->is_c;
}

/* A macro can put thousands of declarations on one line; past this, columns are not kept. */
enum { MAX_INDENT = 200, MAX_BLANK_LINES = 8 };

static void move_to(struct writer *writer, const struct span *span, const struct token *token) {
    const char *text = writer->tokens->text, *start = text + token->offset;
    bool is_near = is_same_origin(span, &writer->span) && !writer->pragmas.count &&
                   token->line > writer->line && token->line - writer->line < MAX_BLANK_LINES;
    if (writer->pragmas.count && !is_same_origin(span, &writer->span))
        write_marker(writer, span, token->line);
    write_pragmas(writer);
    if (!is_near)
        write_marker(writer, span, token->line);
    for (; writer->line < token->line; writer->line++)
        strbuf_add_char(writer->arena, writer->out, '\n');
    for (const char *at = start; at > text && at[-1] != '\n' && start - at < MAX_INDENT; at--)
        strbuf_add_char(writer->arena, writer->out, ' ');
}

/* NVIDIA's front end takes 64 MiB for each `if (__builtin_constant_p(x) && ...` in a `constexpr`
 * function, and the standard library has three. With another operand in front it takes none. */
static bool starts_costly_condition(const struct tokens *tokens, uint32_t at) {
    const struct token *token = &tokens->items[at];
    return token->word == '(' && token[2].word == '(' && tokens_spell(tokens, at - 1, "if") &&
           tokens_spell(tokens, at + 1, "__builtin_constant_p") &&
           tokens->items[token[2].partner + 1].word == WORD_AND;
}

static void write_token(struct writer *writer, const struct span *span, uint32_t at) {
    const struct token *token = &writer->tokens->items[at], *before = token - 1;
    const char *text = writer->tokens->text;
    uint32_t from = before->offset + before->size;
    if (writer->previous != at - 1 || span->is_system != writer->span.is_system ||
        memchr(text + from, '\n', token->offset - from)) {
        move_to(writer, span, token);
        from = token->offset;
    }
    strbuf_add_bytes(writer->arena, writer->out, text + from, token->offset + token->size - from);
    for (uint32_t i = 0; token->word == WORD_LITERAL && i < token->size; i++)
        writer->line += text[token->offset + i] == '\n';
    if (span->is_system && starts_costly_condition(writer->tokens, at))
        strbuf_add(writer->arena, writer->out, "true && ");
    writer->previous = at;
}

static const char *operator_name(const struct writer *writer, const struct decl *decl) {
    const struct token *token = &writer->tokens->items[decl->symbol];
    struct strbuf name = {0};
    strbuf_add(writer->arena, &name, "operator");
    for (; token->word != '(' && token->word != WORD_END; token++)
        strbuf_add_bytes(writer->arena, &name, writer->tokens->text + token->offset, token->size);
    return name.data;
}

/* No call can choose this function, but it ends a lookup just as the one left out did. */
static void write_placeholder(struct writer *writer, const struct span *span,
                              const struct decl *decl) {
    struct arena *a = writer->arena;
    const struct token *token = &writer->tokens->items[decl->symbol ? decl->symbol : decl->name_at];
    const char *name = decl->symbol
                           ? operator_name(writer, decl)
                           : str_slice(a, writer->tokens->text + token->offset, token->size);
    if (decl->symbol && !map_add(a, &writer->hidden, str_printf(a, "%u %s", decl->scope, name)))
        return;
    write_pragmas(writer);
    write_marker(writer, span, token->line);
    strbuf_addf(a, writer->out, "template <class __T> void %s(typename __T::__left_out_%u%s);",
                name, ++writer->placeholders,
                decl->symbol && decl->required_arguments > 1 ? ", int" : "");
}

/* A constructor would still build the members, so it loses its definition. Its address cannot be
 * taken, and the compiler refuses each call that it emits. Other functions need one, to stay
 * inline and to leave the table of virtual functions where it was. The assembler refuses that. */
static void end_stub(struct writer *writer, const struct decl *decl) {
    const struct token *name = &writer->tokens->items[decl->declarator];
    const char *complaint = str_printf(writer->arena, "the body of `%.*s` was left out",
                                       (int)name->size, writer->tokens->text + name->offset);
    if (decl_is_sketch(decl) && decl->is_member)
        strbuf_add_char(writer->arena, writer->out, ')');
    if (decl->loses_definition || decl_is_sketch(decl))
        strbuf_addf(writer->arena, writer->out, " __attribute__((__error__(\"%s\")));", complaint);
    else
        strbuf_addf(writer->arena, writer->out,
                    "{ __asm__(\".error \\\"error: %s\\\"\"); __builtin_unreachable(); }",
                    complaint);
}

/* It stands in a system header, where its unused parameters get no warning. Without optimisation,
 * gcc emits each static function that is not inline. */
static void write_stub_token(struct writer *writer, const struct span *span,
                             const struct decl *decl, uint32_t at) {
    struct span system = *span;
    system.is_system = true;
    write_token(writer, &system, at);
    if (writer->tokens->items[at].word == WORD_STATIC && !decl->is_member && !decl->is_inline)
        strbuf_add(writer->arena, writer->out, " inline");
    if (at + 1 == decl_head_end(decl))
        end_stub(writer, decl);
}

/* The next token that is kept, or before which that pragma or that declaration stands. */
static uint32_t next_stop(const struct outline *outline, const bool *kept, uint32_t at,
                          size_t pragma, size_t decl) {
    const struct tokens *tokens = outline->tokens;
    if (at++ == tokens->end || kept[at])
        return at;
    uint32_t stop = decl < outline->decls.count ? outline->decls.items[decl]->first : tokens->end;
    if (pragma < tokens->pragmas.count && tokens->pragmas.items[pragma].before < stop)
        stop = tokens->pragmas.items[pragma].before;
    const bool *next = stop > at ? memchr(kept + at, true, stop - at) : kept + at;
    return next ? (uint32_t)(next - kept) : stop;
}

/* Gives the number of tokens written. */
static size_t emit_kept(struct arena *a, const struct outline *outline, struct strbuf *out) {
    const struct tokens *tokens = outline->tokens;
    const bool *kept = kept_tokens(a, outline);
    const struct span *span = tokens->spans.items, *last_span = span + tokens->spans.count - 1;
    struct writer writer = {a, tokens, out};
    size_t pragma = 0, decl = 0, written = 0;
    /* Pages that are never touched take no memory, and the text then seldom has to move. */
    out->capacity = tokens->items[tokens->end - 1].offset + (size_t)1;
    out->data = arena_alloc(a, out->capacity);
    write_marker(&writer, span, 1); /* the first one names the source */
    for (uint32_t at = FIRST_TOKEN; at <= tokens->end;
         at = next_stop(outline, kept, at, pragma, decl)) {
        for (; pragma < tokens->pragmas.count && tokens->pragmas.items[pragma].before == at;
             pragma++)
            if (is_pragma_kept(&tokens->pragmas.items[pragma],
                               decl ? outline->decls.items[decl - 1] : NULL, kept))
                queue_pragma(&writer, tokens->pragmas.items[pragma].text);
        while (span < last_span && span[1].first <= at)
            span++;
        for (; decl < outline->decls.count && outline->decls.items[decl]->first == at; decl++)
            if (outline->decls.items[decl]->hides_name)
                write_placeholder(&writer, span, outline->decls.items[decl]);
        const struct decl *last = decl ? outline->decls.items[decl - 1] : NULL;
        if (kept[at] && last && (last->is_stub || decl_is_sketch(last)) && !last->body &&
            at < last->end)
            write_stub_token(&writer, span, last, at);
        else if (kept[at])
            write_token(&writer, span, at);
        written += kept[at];
    }
    write_pragmas(&writer);
    strbuf_add_char(a, out, '\n');
    return written;
}

/* Preprocessed text has lost the columns that follow a macro. */
static bool reads_columns(const struct outline *outline) {
    const struct tokens *tokens = outline->tokens;
    uint32_t builtin = tokens_word(tokens, "__builtin_COLUMN", strlen("__builtin_COLUMN"));
    uint32_t location = tokens_word(tokens, "source_location", strlen("source_location"));
    const struct member *column =
        outline_member(outline, location, tokens_word(tokens, "column", strlen("column")));
    for (size_t i = 0; (builtin || column) && i < outline->decls.count; i++) {
        const struct decl *decl = outline->decls.items[i];
        if (decl->need && (syntax_has(outline, decl->first, decl_head_end(decl), builtin) ||
                           (column && decl->is_own &&
                            syntax_has(outline, decl->first, decl_head_end(decl), location))))
            return true;
    }
    return column && column->need;
}

/* Only a library's plain functions: what a template's body does depends on the program. A stub
 * does not return, so a compiler may delete the whole path to one that is declared pure. */
static bool may_be_stub(const struct outline *outline, const struct decl *decl) {
    return decl->code && !(traits_at(outline, decl->declarator) & NAME_PURE) && decl->is_costly &&
           !decl->is_own && !decl->is_anchored && !decl->is_templated && !decl->holds_assertion &&
           !decl->is_on_device;
}

/* A declaration without a body may have made it a device function. */
static bool is_for_host_alone(const struct outline *outline, const struct decl *decl) {
    uint32_t name = decl->owner ? decl->owner : word_at(outline, decl_name_or_symbol(decl));
    return !decl->may_launch &&
           (decl->is_member || !(outline->names[name].traits & NAME_ON_DEVICE));
}

/* A constructor's stub then follows its member initialisers. */
static void keep_definition(const struct outline *outline, struct decl *decl) {
    decl->loses_definition = false;
    while (syntax_after_group(outline, decl->code) < decl->end)
        decl->code = syntax_after_group(outline, decl->code);
}

static void choose_stubs(struct arena *a, struct outline *outline, enum stubs stubs) {
    if (stubs == STUBS_IDLE || stubs == STUBS_IDLE_FOR_CLANG)
        calls_guess(a, outline);
    for (size_t i = 0; i < outline->decls.count; i++) {
        const struct decl *decl = outline->decls.items[i];
        if (decl->is_pure && decl->is_costly)
            outline->names[word_at(outline, decl->declarator)].traits |= NAME_PURE;
    }
    for (size_t i = 0; stubs != STUBS_NONE && i < outline->decls.count; i++) {
        struct decl *decl = outline->decls.items[i];
        decl->is_stub = may_be_stub(outline, decl) &&
                        (stubs == STUBS_HOST ? is_for_host_alone(outline, decl) : !decl->presence);
        if (decl->is_stub && stubs == STUBS_IDLE_FOR_CLANG)
            keep_definition(outline, decl);
    }
}

/* Gives each declaration its verdict, or says why none can be trusted. */
static const char *judge(struct arena *a, struct outline *outline, enum level level,
                         enum stubs stubs) {
    libraries_mark_own(a, outline);
    if (!effects_anchor(a, outline, stubs == STUBS_HOST))
        return "a library's template with no name may bring start-up code or a kernel";
    choose_stubs(a, outline, stubs);
    reach_mark(a, outline, level == LEVEL_TIGHT, stubs == STUBS_IDLE || stubs == STUBS_HOST);
    return reads_columns(outline) ? "it may read a source column, which preprocessed text has lost"
                                  : NULL;
}

bool narrow_applies(const char *text, size_t size) {
    return bytes_find(text, size, TORCH_LANDMARK "\" 1") ||
           bytes_find(text, size, "/cub/version.cuh\" 1");
}

bool narrow_text(struct arena *a, const char *text, size_t size, enum level level, enum stubs stubs,
                 struct narrowed *out) {
    struct arena scratch = {0};
    struct tokens tokens;
    struct outline outline;
    bool is_understood =
        tokens_read(&scratch, text, size, &tokens) && outline_read(&scratch, &tokens, &outline);
    *out = (struct narrowed){.blocker =
                                 is_understood ? judge(&scratch, &outline, level, stubs) : NULL};
    is_understood &= !out->blocker;
    if (is_understood) {
        out->tokens_before = tokens.end - FIRST_TOKEN;
        out->tokens_after = emit_kept(a, &outline, &out->text);
    }
    arena_free(&scratch);
    return is_understood;
}
