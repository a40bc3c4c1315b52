#include "wheel/inspect/needs.h"

#include "base/path.h"
#include "wheel/inspect/variants.h"
#include "wheel/policy.h"

const char *after_origin(const char *entry) {
    const char *rest = str_after(entry, "$ORIGIN");
    return rest ? rest : str_after(entry, "${ORIGIN}");
}

struct strlist origin_dirs(struct arena *a, const struct surveyed_binary *binary) {
    struct strlist entries = binary_search_path(a, &binary->facts), dirs = {0};
    const char *origin = path_dir(a, binary->installed);
    for (size_t i = 0; i < entries.count; i++) {
        const char *rest = after_origin(entries.items[i]);
        if (rest)
            strlist_add(a, &dirs, path_normalize(a, str_printf(a, "%s%s", origin, rest)));
    }
    return dirs;
}

static const struct surveyed_binary *on_search_path(struct arena *a, const struct survey *survey,
                                                    const struct surveyed_binary *binary,
                                                    const char *name) {
    const char *rest = after_origin(name);
    if (rest) {
        const char *path = str_printf(a, "%s%s", path_dir(a, binary->installed), rest);
        return map_get(&survey->by_installed_path, path_normalize(a, path));
    }
    struct strlist dirs = origin_dirs(a, binary);
    const struct surveyed_binary *found = NULL;
    for (size_t i = 0; !found && i < dirs.count; i++)
        found = map_get(&survey->by_installed_path,
                        path_normalize(a, path_join(a, dirs.items[i], name)));
    return found;
}

struct library_need need_resolve(struct arena *a, const struct survey *survey,
                                 const struct surveyed_binary *binary, const char *name) {
    survey = survey_around(survey, binary);
    unsigned major = binary->facts.cuda_major ? binary->facts.cuda_major : survey->cuda_major;
    struct library_need need = {.provider = provider_beside(a, name, major, &binary->facts.needed)};
    if (binary->facts.format == BINARY_PE) {
        /* Windows has no search paths: the package names its folders when it is imported. */
        need.in_wheel = map_get(&survey->by_library_name, str_lower(a, name));
        need.on_search_path = need.in_wheel != NULL;
        return need;
    }
    need.in_wheel = on_search_path(a, survey, binary, name);
    need.on_search_path = need.in_wheel != NULL;
    enum provider_kind kind = need.provider.kind;
    if (need.in_wheel || kind == PROVIDER_SYSTEM || kind == PROVIDER_DRIVER)
        return need;
    /* A copy under another file name serves only once it is loaded, so a package comes first. */
    const struct surveyed_binary *copy = map_get(&survey->by_library_name, name);
    if (copy && (kind == PROVIDER_NONE || str_eq(path_base(copy->name), name)))
        need.in_wheel = copy;
    return need;
}

const char *need_label(const struct survey *survey, const struct library_need *need) {
    if (need->in_wheel)
        return "this wheel";
    if (need->provider.kind != PROVIDER_NONE)
        return need->provider.label;
    return survey->is_wheel ? "nothing" : "not known";
}

enum c_library binary_c_library(const struct binary_facts *facts) {
    for (size_t i = 0; i < facts->needed.count; i++) {
        const char *name = facts->needed.items[i];
        if (str_eq(name, "libc.so.6"))
            return C_LIBRARY_GLIBC;
        if (str_starts(name, "libc.musl-") || str_starts(name, "ld-musl-"))
            return C_LIBRARY_MUSL;
    }
    return C_LIBRARY_NONE;
}

const char *version_need_text(struct arena *a, const struct binary_facts *facts,
                              const char *version) {
    for (size_t i = 0; i < facts->imports.count; i++)
        if (str_eq(facts->imports.items[i].version, version))
            return str_printf(a, "%s (for `%s`)", version,
                              symbol_demangle(a, facts->imports.items[i].name));
    return version;
}

/* Every policy promises all the processors of its architecture. */
static const char *processor_need(struct arena *a, const struct binary_facts *facts) {
    if (facts->has_native_code)
        return "the processor that it was built on (for `-march=native` or `-mcpu=native`)";
    return facts->x86_level > 1 ? str_printf(a, "x86-64-v%u", facts->x86_level) : NULL;
}

bool policy_raise(struct arena *a, const struct binary_facts *facts,
                  const struct strlist *from_system, struct policy_need *need) {
    unsigned before = need->policy;
    const char *processor = processor_need(a, facts);
    if (processor && before != POLICY_NONE)
        *need = (struct policy_need){POLICY_NONE, NULL, processor, true};
    for (size_t i = 0; i < from_system->count; i++) {
        const char *library = from_system->items[i];
        unsigned policy = policy_for_library(library);
        if (policy != POLICY_NONE && policy_is_above(policy, need->policy))
            *need = (struct policy_need){policy, NULL, str_printf(a, "`%s`", library)};
    }
    for (size_t i = 0; i < facts->version_needs.count; i++) {
        const struct version_need *version = &facts->version_needs.items[i];
        unsigned policy = policy_for_version(facts->machine, version->name);
        if (policy_is_above(policy, need->policy) && strlist_has(from_system, version->library))
            *need = (struct policy_need){policy, NULL, version_need_text(a, facts, version->name)};
    }
    for (size_t i = 0; i < facts->imports.count; i++) {
        const struct symbol *symbol = &facts->imports.items[i];
        unsigned policy = symbol->weak ? need->policy : policy_for_symbol(symbol->name);
        if (policy_is_above(policy, need->policy))
            *need = (struct policy_need){policy, NULL, str_printf(a, "`%s`", symbol->name)};
    }
    return need->policy != before;
}

static void raise_policy(struct arena *a, const struct survey *survey,
                         const struct surveyed_binary *binary, struct policy_need *need) {
    struct strlist from_system = {0};
    for (size_t i = 0; i < binary->facts.needed.count; i++) {
        const char *library = binary->facts.needed.items[i];
        if (policy_for_library(library) != POLICY_NONE &&
            !on_search_path(a, survey, binary, library))
            strlist_add(a, &from_system, library);
    }
    if (policy_raise(a, &binary->facts, &from_system, need))
        need->binary = binary;
}

struct policy_need policy_needed(struct arena *a, const struct survey *survey,
                                 const char *machine) {
    const struct platform platform = {BINARY_ELF, machine, POLICY_NONE};
    struct policy_need need = {.policy = policy_lowest(machine)};
    for (size_t i = 0; i < survey->binaries.count; i++)
        if (binary_is_for(&survey->binaries.items[i].facts, &platform))
            raise_policy(a, survey, &survey->binaries.items[i], &need);
    return need;
}
