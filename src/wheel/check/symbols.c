/* `--python`: every needed library and undefined symbol, against that environment. */
#include "base/path.h"
#include "wheel/check/checker.h"
#include "wheel/check/load_scope.h"

#include <ctype.h>
#include <string.h>

enum { SYMBOLS_SHOWN = 8 };

struct resolver {
    struct checker *c;
    struct loader loader;
    struct map judged;  /* members */
    struct map unfound; /* libraries that were reported */
};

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

static bool is_driver_symbol(const char *name) {
    return (str_starts(name, "cu") && isupper((unsigned char)name[2])) ||
           str_starts(name, "nvml") || str_starts(name, "cuvid") || str_starts(name, "NvEncode");
}

struct diagnosis {
    const char *cause, *fix;
};

static struct diagnosis diagnose_torch(struct checker *c, const struct load_scope *scope,
                                       const struct binary_facts *facts, bool strings_involved) {
    struct arena *a = c->a;
    const char *version = python_package_version(a, c->python, "torch");
    const struct loaded *c10 = map_get(&scope->by_name, "libc10.so");
    const char *torch = version ? str_printf(a, "torch %s", version) : "this torch";
    if (!c10)
        return (struct diagnosis){"it uses torch without linking its libraries",
                                  "link `c10`, `torch` and `torch_cpu`"};
    enum string_abi theirs = c10->facts->string_abi;
    if (strings_involved && theirs && facts->string_abi != theirs)
        return (struct diagnosis){
            str_printf(a, "it was built with the %s string ABI, and %s with the %s one",
                       theirs == STRING_ABI_OLD ? "C++11" : "old", torch,
                       theirs == STRING_ABI_OLD ? "old" : "C++11"),
            str_printf(a, "compile it with `-D_GLIBCXX_USE_CXX11_ABI=%d`",
                       theirs == STRING_ABI_CXX11)};
    if (facts->torch_abi == TORCH_ABI_STABLE)
        return (struct diagnosis){str_printf(a, "it was built for a later torch than %s", torch),
                                  "install a later torch, or lower `TORCH_TARGET_VERSION`"};
    return (struct diagnosis){
        str_printf(a,
                   "it was built for another torch than %s, or does not link the library of "
                   "torch that has them",
                   torch),
        "build it against this torch, or install the one that it was built for"};
}

static struct diagnosis diagnose(struct checker *c, const struct load_scope *scope,
                                 const struct binary_facts *facts, const struct strlist *missing) {
    bool torch = false, strings = false, python = false, device_link = false;
    for (size_t i = 0; i < missing->count; i++) {
        const char *name = missing->items[i], *plain = symbol_demangle(c->a, name);
        torch |= symbol_is_torch_cxx(name) || symbol_is_torch_c(name);
        strings |= strstr(plain, "std::string") || strstr(plain, "cxx11");
        python |= str_starts(name, "Py") || str_starts(name, "_Py");
        device_link |= str_starts(name, "__cudaRegisterLinkedBinary");
    }
    if (torch)
        return diagnose_torch(c, scope, facts, strings);
    if (device_link)
        return (struct diagnosis){"its relocatable device code was never linked",
                                  "add the device link (`nvcc -dlink`; `rdc = true` does it)"};
    if (python)
        return (struct diagnosis){"it was built for another Python", "build it for this one"};
    return (struct diagnosis){"nothing that it loads defines them",
                              "add the source file or the library that does"};
}

static void check_imports(struct resolver *r, const struct load_scope *scope,
                          const struct surveyed_binary *binary) {
    struct checker *c = r->c;
    struct strlist missing = {0};
    bool opens_torch =
        binary->facts.torch_abi == TORCH_ABI_STABLE && !map_has(&scope->by_name, "libtorch_cpu.so");
    if (opens_torch)
        found(c, CODE_TORCH_UNLINKED, binary->name,
              "link `torch_cpu`, unless the package opens it that way",
              "it calls torch's C functions without linking torch, so it loads only after torch "
              "was opened with `RTLD_GLOBAL`");
    for (size_t i = 0; i < binary->facts.imports.count; i++) {
        const struct symbol *symbol = &binary->facts.imports.items[i];
        if (!symbol->weak && !(opens_torch && symbol_is_torch_c(symbol->name)) &&
            !(scope->lacks_driver && is_driver_symbol(symbol->name)) &&
            !load_scope_defines(&r->loader, scope, symbol->name))
            strlist_add(c->a, &missing, symbol->name);
    }
    if (!missing.count)
        return;
    struct diagnosis diagnosis = diagnose(c, scope, &binary->facts, &missing);
    struct strbuf list = {0};
    for (size_t i = 0; i < missing.count && i < SYMBOLS_SHOWN; i++)
        strbuf_addf(c->a, &list, "\n    %s", symbol_demangle(c->a, missing.items[i]));
    if (missing.count > SYMBOLS_SHOWN)
        strbuf_addf(c->a, &list, "\n    and %zu more", missing.count - SYMBOLS_SHOWN);
    found(c, CODE_SYMBOL_MISSING, binary->name, diagnosis.fix, "%zu undefined symbol%s; %s:%s",
          missing.count, str_plural(missing.count), diagnosis.cause, strbuf_text(&list));
}

static void check_root(struct resolver *r, const struct surveyed_binary *root) {
    struct load_scope scope = load_scope_of(&r->loader, root);
    for (size_t i = 0; i < scope.unfound.count; i++)
        report_unfound(r, root, &scope.unfound.items[i]);
    for (size_t i = 0; i < scope.libraries.count; i++) {
        const struct surveyed_binary *binary = scope.libraries.items[i]->in_wheel;
        if (!binary || !map_add(r->c->a, &r->judged, binary->name))
            continue;
        for (size_t k = 0; k < binary->facts.needed.count; k++) {
            const char *name = binary->facts.needed.items[k];
            const struct loaded *library = map_get(&scope.by_name, name);
            if (library && !library->in_wheel)
                check_version_needs(r->c, binary, name, library->facts, library->path);
        }
        if (!scope.unfound.count) /* or else the list would be all that the library defines */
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
    if (!c->python)
        return;
    struct platform platform = platform_of_tag(c->python->platform_tag);
    if (platform.format != BINARY_ELF) {
        found(c, CODE_NOT_JUDGED, NULL, "import the package there",
              "libraries and symbols are resolved only on Linux");
        return;
    }
    struct resolver r = {c, loader_new(c->a, &c->survey, c->python, platform.machine)};
    if (c->survey.variants.count)
        check_variants(&r, &platform);
    else
        check_binaries(&r, &platform);
}
