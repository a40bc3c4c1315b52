#include "compile/narrow/libraries.h"

#include "base/path.h"

#include <string.h>

#define PYTHON_LANDMARK "/pyport.h"

/* A library is found by a header that it always reads. Its include folder may hold other
 * libraries too, as conda's does, so only the listed parts of it count. */
static const struct library {
    const char *landmark;
    const char *parts[6];
    /* libcu++ declares its constants `__device__` for the GPU's passes only. The host's pass must
     * keep them too, as it registers them. */
    bool has_device_constants;
} libraries[] = {
    {TORCH_LANDMARK, {"/ATen/", "/c10/", "/torch/", "/caffe2/", "/fmt/"}},
    {"/pybind11/detail/common.h", {"/pybind11/"}},
    {PYTHON_LANDMARK, {"/"}},
    {"/xmmintrin.h", {"/"}},
    {"/cuda/std/__cccl/version.h", {"/cuda/", "/thrust/", "/nv/"}, true},
    {"/cuda_runtime_api.h", {"/cuda_", "/cuda.h", "/cublas", "/cusparse", "/cusolver"}},
};

struct part {
    const char *prefix;
    const struct library *library;
};

struct parts {
    VEC_FIELDS(struct part);
};

static void add_parts(struct arena *a, struct parts *parts, const char *path) {
    for (const struct library *library = libraries; library < libraries + ARRAY_LEN(libraries);
         library++) {
        if (!str_ends(path, library->landmark))
            continue;
        int root_size = (int)(strlen(path) - strlen(library->landmark));
        for (const char *const *part = library->parts; *part; part++)
            *VEC_ADD(a, parts) =
                (struct part){str_printf(a, "%.*s%s", root_size, path, *part), library};
    }
}

static const struct library *library_of(const struct parts *parts, const struct span *span) {
    static const struct library standard_library = {0};
    for (size_t i = 0; i < parts->count; i++)
        if (str_starts(span->file->path, parts->items[i].prefix))
            return parts->items[i].library;
    return span->is_system && strstr(span->file->path, "/c++/") ? &standard_library : NULL;
}

/* A kernel is compiled as soon as any function launches it, even one that nothing calls. So where
 * a library brings kernels, all that could launch them stays: the `.cuh` files and Thrust. */
static bool may_launch_kernels(const char *path) {
    return str_ends(path, ".cuh") || strstr(path, "/thrust/");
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

static bool is_own(const struct parts *parts, const struct span *span, const struct decl *decl,
                   bool has_library_kernels) {
    const struct library *library = library_of(parts, span);
    if (span->is_preamble || (has_library_kernels && may_launch_kernels(span->file->path)))
        return true;
    if (library)
        return library->has_device_constants && decl->is_variable;
    return !(span->is_system && span->is_c && decl->has_c_linkage);
}

static bool is_in_python(const struct parts *parts, const struct span *span) {
    const struct library *library = library_of(parts, span);
    return library && str_eq(library->landmark, PYTHON_LANDMARK);
}

/* Which of the C library's headers they read differs between versions too. */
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
    for (size_t i = 0; i < outline->decls.count; i++) {
        struct decl *decl = outline->decls.items[i];
        const struct span *span = tokens_span(tokens, decl->first);
        decl->is_own = span->file == tokens->files.items[0].value ||
                       (decl->is_member && decl->outer->is_own) ||
                       is_own(&parts, span, decl, has_library_kernels) ||
                       steers_optimiser(outline, span, decl);
    }
    keep_vector_forms(outline);
    mark_pythons(&parts, outline);
}
