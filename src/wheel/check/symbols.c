/* Every needed library and undefined symbol, against the environment of `--python` or of a build.
 */
#include "base/path.h"
#include "wheel/check/resolver.h"
#include "wheel/patterns.h"

enum { SYMBOLS_SHOWN = 8 };

static void report_unfound(struct resolver *r, const struct surveyed_binary *root,
                           const struct unfound *unfound) {
    struct checker *c = r->c;
    struct arena *a = c->a;
    const struct loaded *needer = unfound->needed_by;
    if (!map_add(a, &r->unfound, unfound->name))
        return;
    struct provider provider = provider_of(a, unfound->name, r->loader.survey->cuda_major);
    const char *fix = provider.package ? str_printf(a, "install `%s` there", provider.package)
                      : provider.kind != PROVIDER_NONE ? str_printf(a, "install %s", provider.label)
                                                       : "`warpwheel repair` bundles it";
    if (provider.kind == PROVIDER_TORCH && python_package_version(a, c->python, "torch"))
        fix = "install the kind of torch (CUDA, ROCm or CPU) that it was built against";
    found(c, CODE_LIBRARY_NOT_FOUND, needer->in_wheel ? needer->path : root->name, fix,
          "it needs `%s`%s, which is not in the wheel, the environment or the system",
          unfound->name, needer->in_wheel ? "" : str_printf(a, " (through `%s`)", needer->path));
}

/* A sanitizer's runtime is preloaded. */
static bool is_sanitizers(const char *name) {
    return path_matches("__*san_*", name) || str_starts(name, "__sanitizer_");
}

/* A build is judged for what went wrong in it, and not for what this machine happens to lack. */
static bool build_may_leave(struct resolver *r, const struct load_scope *scope,
                            const struct symbol *symbol) {
    const char *name = symbol->name;
    if (symbol->version) /* the linker took the version from a definition */
        return true;
    if (symbol_is_pythons(name)) /* the interpreter's own file may only be a launcher */
        return !load_scope_defines(&r->loader, scope, "Py_IncRef");
    return (scope->needs_driver && symbol_is_drivers(name)) || is_sanitizers(name);
}

static bool is_missing(struct resolver *r, const struct load_scope *scope,
                       const struct surveyed_binary *binary, const struct symbol *symbol) {
    const struct check_options *options = r->c->options;
    const char *name = symbol->name;
    /* Of a library that was not found, the list would be all that it defines. */
    if (symbol->weak || (scope->unfound.count && !symbol_is_device_links(name)) ||
        (scope->lacks_driver && symbol_is_drivers(name)) ||
        (options->build && build_may_leave(r, scope, symbol)) ||
        load_scope_defines(&r->loader, scope, name))
        return false;
    if (options->repair && patterns_match_symbol(r->c->a, &options->repair->allow_undefined, name))
        return false;
    return !is_defined_at_run_time(r, binary, name);
}

static void report_missing(struct resolver *r, const struct load_scope *scope,
                           const struct surveyed_binary *binary, const struct strlist *missing) {
    struct checker *c = r->c;
    struct diagnosis diagnosis = diagnose_symbols(r, scope, binary, missing);
    if (c->options->build)
        diagnosis.fix = str_printf(c->a,
                                   "%s; what is there at run time goes under `allow-undefined` "
                                   "in `[tool.warpwheel.repair]`",
                                   diagnosis.fix);
    struct strbuf list = {0};
    for (size_t i = 0; i < missing->count && i < SYMBOLS_SHOWN; i++)
        strbuf_addf(c->a, &list, "\n    %s", symbol_demangle(c->a, missing->items[i]));
    if (missing->count > SYMBOLS_SHOWN)
        strbuf_addf(c->a, &list, "\n    and %zu more", missing->count - SYMBOLS_SHOWN);
    found(c, CODE_SYMBOL_MISSING, binary->name, diagnosis.fix, "%zu undefined symbol%s; %s:%s",
          missing->count, str_plural(missing->count), diagnosis.cause, strbuf_text(&list));
}

static void check_imports(struct resolver *r, const struct load_scope *scope,
                          const struct surveyed_binary *binary) {
    struct checker *c = r->c;
    struct strlist missing = {0};
    bool opens_torch = !c->options->build && !scope->unfound.count &&
                       binary->facts.torch_abi == TORCH_ABI_STABLE &&
                       !map_has(&scope->by_name, "libtorch_cpu.so");
    if (opens_torch)
        found(c, CODE_TORCH_UNLINKED, binary->name,
              "link `torch_cpu`, unless the package opens it that way",
              "it calls torch's C functions without linking torch, so it loads only after torch "
              "was opened with `RTLD_GLOBAL`");
    for (size_t i = 0; i < binary->facts.imports.count; i++) {
        const struct symbol *symbol = &binary->facts.imports.items[i];
        if (!(opens_torch && symbol_is_torch_c(symbol->name)) &&
            is_missing(r, scope, binary, symbol))
            strlist_add(c->a, &missing, symbol->name);
    }
    if (missing.count)
        report_missing(r, scope, binary, &missing);
}

static void check_versions(struct resolver *r, const struct load_scope *scope,
                           const struct surveyed_binary *binary) {
    for (size_t i = 0; i < binary->facts.needed.count; i++) {
        const char *name = binary->facts.needed.items[i];
        const struct loaded *library = map_get(&scope->by_name, name);
        if (library && !library->in_wheel)
            check_version_needs(r->c, binary, name, library->facts, library->path);
    }
}

/* A build's environment need not have what the wheel requires, and repair misses the rest. */
static void check_root(struct resolver *r, const struct surveyed_binary *root) {
    struct load_scope scope = load_scope_of(&r->loader, root);
    for (size_t i = 0; r->c->python && i < scope.unfound.count; i++)
        report_unfound(r, root, &scope.unfound.items[i]);
    for (size_t i = 0; i < scope.libraries.count; i++) {
        const struct surveyed_binary *binary = scope.libraries.items[i]->in_wheel;
        if (!binary || !map_add(r->c->a, &r->judged, binary->name))
            continue;
        if (r->c->python)
            check_versions(r, &scope, binary);
        check_imports(r, &scope, binary);
    }
}

static bool finds_its_libraries(struct resolver *r, const struct surveyed_binary *binary) {
    return !load_scope_of(&r->loader, binary).unfound.count;
}

/* Whether this environment would load another binary of the wheel in its place. */
static bool has_stand_in(struct resolver *r, const struct surveyed_binary *binary) {
    const struct survey *survey = r->loader.survey;
    for (size_t i = 0; i < survey->binaries.count; i++) {
        const struct surveyed_binary *other = &survey->binaries.items[i];
        if (module_gives_way(r->c->a, binary, other, r->c->python->abi_tag))
            return true;
        if (binary_is_alternative(binary, other) && finds_its_libraries(r, other))
            return !finds_its_libraries(r, binary);
    }
    return false;
}

static void check_binaries(struct resolver *r, const struct platform *platform) {
    const struct survey *survey = r->loader.survey;
    for (size_t i = 0; r->c->python && i < survey->binaries.count; i++)
        if (has_stand_in(r, &survey->binaries.items[i]))
            map_add(r->c->a, &r->judged, survey->binaries.items[i].name);
    struct map needed = {0};
    for (size_t i = 0; i < survey->binaries.count; i++) {
        const struct strlist *names = &survey->binaries.items[i].facts.needed;
        for (size_t k = 0; k < names->count; k++)
            map_add(r->c->a, &needed, names->items[k]);
    }
    /* A library may count on what its user has loaded, so it is judged in that user's scope. */
    for (int users_only = 1; users_only >= 0; users_only--)
        for (size_t i = 0; i < survey->binaries.count; i++) {
            const struct surveyed_binary *binary = &survey->binaries.items[i];
            if (binary_is_for(&binary->facts, platform) && !map_has(&r->judged, binary->name) &&
                !is_optional(r->c, binary) &&
                !(users_only && map_has(&needed, path_base(binary->name))))
                check_root(r, binary);
        }
}

/* One of NVIDIA's libraries that the variant needs and the environment lacks, or NULL. */
static const char *absent_runtime(struct resolver *r, const struct survey *variant,
                                  const struct platform *platform) {
    r->loader.survey = variant;
    for (size_t i = 0; i < variant->binaries.count; i++) {
        if (!binary_is_for(&variant->binaries.items[i].facts, platform))
            continue;
        struct load_scope scope = load_scope_of(&r->loader, &variant->binaries.items[i]);
        for (size_t k = 0; k < scope.unfound.count; k++)
            if (provider_of(r->c->a, scope.unfound.items[k].name, 0).kind == PROVIDER_NVIDIA)
                return scope.unfound.items[k].name;
    }
    return NULL;
}

/* An environment is set up for one major, so the others' needs are no fault, unless none is met. */
static void check_variants(struct resolver *r, const struct platform *platform) {
    struct checker *c = r->c;
    size_t count = c->survey.variants.count, passed_over = 0;
    const char **reasons = arena_array(c->a, count, sizeof *reasons);
    for (size_t i = 0; i < count; i++) {
        const struct survey *variant = &c->survey.variants.items[i];
        const char *absent = c->torch_variant ? NULL : absent_runtime(r, variant, platform);
        if (absent)
            reasons[i] = str_printf(c->a, "the environment lacks `%s`", absent);
        else if (c->torch_variant && c->torch_variant != variant->cuda_major)
            reasons[i] = str_printf(c->a, "its torch is for CUDA %u", c->torch_variant);
        passed_over += reasons[i] != NULL;
    }
    for (size_t i = 0; i < count; i++) {
        r->loader.survey = &c->survey.variants.items[i];
        if (reasons[i] && passed_over < count)
            found(c, CODE_NOT_JUDGED, NULL, "check it against an environment for that major",
                  "the variant for CUDA %u was not resolved, as %s", r->loader.survey->cuda_major,
                  reasons[i]);
        else
            check_binaries(r, platform);
    }
}

void check_symbols(struct checker *c) {
    const struct check_build *build = c->options->build;
    const struct python *python = build ? build->python : c->python;
    if (!python)
        return;
    struct platform platform = platform_of_tag(python->platform_tag);
    if (platform.format != BINARY_ELF) {
        found(c, CODE_NOT_JUDGED, NULL, "import the package there",
              "libraries and symbols are resolved only on Linux");
        return;
    }
    struct resolver r = {
        c, loader_new(c->a, python, headers_get_all(c->a, &c->metadata, "Requires-Dist"))};
    r.loader.machine = platform.machine;
    r.loader.survey = &c->survey;
    if (build)
        r.loader.library_dirs = build->library_dirs;
    if (c->survey.variants.count)
        check_variants(&r, &platform);
    else
        check_binaries(&r, &platform);
    loader_close(&r.loader);
}
