/* Whether the file name, the `.dist-info` folder, METADATA, WHEEL and the binaries agree. */
#include "base/path.h"
#include "wheel/check/checker.h"
#include "wheel/policy.h"

#include <string.h>

static bool same_version(struct arena *a, const char *left, const char *right) {
    struct version parsed_left, parsed_right;
    return str_eq(left, right) ||
           (version_parse(a, left, &parsed_left) && version_parse(a, right, &parsed_right) &&
            !version_compare(&parsed_left, &parsed_right));
}

static void check_identity(struct checker *c, const char *place, const char *name,
                           const char *version) {
    struct arena *a = c->a;
    const struct wheel_name *file = &c->wheel->name;
    if (name && !str_eq(name_normalize(a, name), name_normalize(a, file->distribution)))
        found(c, CODE_NAME_MISMATCH, place, "give the file its first name again",
              "it names the project `%s`, but the file name says `%s`", name, file->distribution);
    if (!version || same_version(a, version, file->version))
        return;
    const char *local = strchr(file->version, '+');
    found(c, CODE_VERSION_MISMATCH, place,
          str_printf(a,
                     "`warpwheel retag --local-version %s` changes the file name, the folder and "
                     "METADATA together",
                     local ? local + 1 : "LABEL"),
          "it has the version `%s`, but the file name says `%s`", version, file->version);
}

static void check_names(struct checker *c) {
    const char *folder = c->wheel->dist_info;
    char *stem = str_slice(c->a, folder, strlen(folder) - strlen(".dist-info"));
    char *dash = strrchr(stem, '-');
    if (dash)
        *dash = '\0';
    check_identity(c, folder, stem, dash ? dash + 1 : "");
    check_identity(c, c->metadata_path, headers_get(&c->metadata, "Name"),
                   headers_get(&c->metadata, "Version"));
}

static const char *sorted_tags(struct arena *a, const struct strlist *tags) {
    struct strlist expanded = {0};
    for (size_t i = 0; i < tags->count; i++) {
        struct strlist parts = str_split(a, tags->items[i], "-"), each = {0};
        if (parts.count == 3) /* some tools leave the dotted sets unexpanded */
            each = wheel_name_tags(a, &(struct wheel_name){.python = parts.items[0],
                                                           .abi = parts.items[1],
                                                           .platform = parts.items[2]});
        else
            strlist_add(a, &each, tags->items[i]);
        for (size_t k = 0; k < each.count; k++)
            strlist_add_unique(a, &expanded, each.items[k]);
    }
    strlist_sort(&expanded);
    return expanded.count ? quote_some(a, &expanded, expanded.count) : "no tag";
}

static void check_wheel_file(struct checker *c) {
    static const char retag[] = "`warpwheel retag` changes the file name and WHEEL together";
    const struct wheel *wheel = c->wheel;
    const char *path = path_join(c->a, wheel->dist_info, "WHEEL");
    const char *version = wheel->info.wheel_version;
    if (!version || !str_starts(version, "1."))
        found(c, CODE_WHEEL_VERSION, path, "build the wheel again",
              "its `Wheel-Version` is `%s`, and installers take only 1.x", version ? version : "");
    struct strlist tags = wheel_name_tags(c->a, &wheel->name);
    const char *named = sorted_tags(c->a, &tags), *listed = sorted_tags(c->a, &wheel->info.tags);
    if (!str_eq(named, listed))
        found(c, CODE_TAG_MISMATCH, path, retag, "it lists %s, but the file name says %s", listed,
              named);
    if (!str_eq(wheel->info.build, wheel->name.build))
        found(
            c, CODE_TAG_MISMATCH, path, retag, "its build tag is `%s`, but the file name's is `%s`",
            wheel->info.build ? wheel->info.build : "", wheel->name.build ? wheel->name.build : "");
}

static const char *platform_text(struct arena *a, const struct binary_facts *facts) {
    if (facts->format == BINARY_MACH_O)
        return "macOS";
    return str_printf(a, "%s %s", facts->machine ? facts->machine : "another",
                      facts->format == BINARY_PE ? "Windows" : "Linux");
}

/* Binaries for other platforms are fine as data, so long as some are for this one. */
static void check_platform(struct checker *c, const char *tag) {
    struct platform platform = platform_of_tag(tag);
    bool is_any = str_eq(tag, "any");
    const struct surveyed_binary *stranger = NULL;
    bool has_own = false, has_own_module = false;
    for (size_t i = 0; i < c->survey.binaries.count; i++) {
        const struct surveyed_binary *binary = &c->survey.binaries.items[i];
        const struct binary_facts *facts = &binary->facts;
        bool is_module = facts->python_modules.count > 0;
        if (!binary_is_loadable(facts) && facts->format != BINARY_MACH_O)
            continue;
        if (facts->format == platform.format && str_eq(facts->machine, platform.machine)) {
            has_own = true;
            has_own_module |= is_module;
        } else if (is_module || (!stranger && facts->role == BINARY_LIBRARY)) {
            stranger = binary;
        }
    }
    if (!stranger || (!is_any && platform.format == BINARY_NONE))
        return;
    if (stranger->facts.python_modules.count ? !has_own_module : !has_own)
        found(c, CODE_TAG_PLATFORM, stranger->name,
              "build it for that platform, or correct the tag with `warpwheel retag`",
              "it is for %s, but the wheel is tagged `%s`", platform_text(c->a, &stranger->facts),
              tag);
}

/* As with platforms, binaries for the other C library are fine beside some for the tag's. */
static void check_c_library(struct checker *c, const char *tag) {
    struct platform platform = platform_of_tag(tag);
    bool is_musl = str_starts(tag, "musllinux_");
    if (!is_musl && !platform.policy)
        return;
    const struct surveyed_binary *stranger = NULL;
    for (size_t i = 0; i < c->survey.binaries.count; i++) {
        const struct surveyed_binary *binary = &c->survey.binaries.items[i];
        enum c_library library = binary_c_library(&binary->facts);
        if (library == C_LIBRARY_NONE || !binary_is_for(&binary->facts, &platform))
            continue;
        if (is_musl == (library == C_LIBRARY_MUSL))
            return;
        stranger = binary;
    }
    if (stranger)
        found(c, CODE_TAG_PLATFORM, stranger->name,
              "build it for that platform, or correct the tag with `warpwheel retag`",
              "it links %s, but the wheel is tagged `%s`", is_musl ? "glibc" : "musl", tag);
}

static void check_policy(struct checker *c) {
    if (!c->platform.policy)
        return;
    struct policy_need need = policy_needed(c->a, &c->survey, c->platform.machine);
    if (!need.binary || (need.policy != POLICY_NONE && need.policy <= c->platform.policy))
        return;
    found(c, CODE_TAG_TOO_LOW, need.binary->name,
          "build on an older system, or let `warpwheel repair` give the honest tag",
          "it needs %s, which `manylinux_2_%u` does not promise; the lowest honest tag is `%s`",
          need.reason, c->platform.policy, policy_tag(c->a, need.policy, c->platform.machine));
}

/* `cp312` for `_C.cpython-312-x86_64-linux-gnu.so` and `_C.cp312-win_amd64.pyd`; or NULL. */
static const char *abi_of_module(struct arena *a, const char *file) {
    const char *suffix = strchr(file, '.');
    const char *number = suffix ? str_after(suffix, ".cpython-") : NULL;
    if (suffix && !number && str_starts(suffix, ".cp3"))
        number = suffix + strlen(".cp");
    return number ? str_printf(a, "cp%s", str_slice(a, number, strcspn(number, "-."))) : NULL;
}

static const char *module_key(struct arena *a, const struct surveyed_binary *binary,
                              const char *abi) {
    const char *file = path_base(binary->installed);
    return str_printf(a, "%s/%s %s", path_dir(a, binary->installed),
                      str_slice(a, file, strcspn(file, ".")), abi ? abi : "");
}

/* One wheel may hold a module once for each of several Pythons. */
static bool has_sibling_for(struct checker *c, const struct map *modules,
                            const struct surveyed_binary *binary, const char *abi) {
    return map_has(modules, module_key(c->a, binary, abi)) ||
           map_has(modules, module_key(c->a, binary, NULL));
}

static void check_module_abi(struct checker *c, const struct map *modules,
                             const struct surveyed_binary *binary) {
    const struct wheel_name *name = &c->wheel->name;
    const char *own = abi_of_module(c->a, path_base(binary->name));
    bool by_python = str_eq(name->abi, "none");
    struct strlist promised = str_split(c->a, by_python ? name->python : name->abi, ".");
    for (size_t i = 0; own && i < promised.count; i++) {
        if (has_sibling_for(c, modules, binary, promised.items[i]))
            continue;
        found(c, CODE_TAG_PYTHON, binary->name,
              str_printf(c->a,
                         "build it for the Python that the tag names, or tag the wheel "
                         "for `%s` with `warpwheel retag`",
                         own),
              "only `%s` can import it, but the wheel is tagged `%s-%s`", own, name->python,
              name->abi);
        break;
    }
    if (str_starts(name->abi, "abi3") &&
        (strlist_has(&binary->facts.needed, "libtorch_python.so") ||
         strlist_has(&binary->facts.needed, "torch_python.dll")))
        found(c, CODE_ABI3_TORCH, binary->name,
              "register operators with `TORCH_LIBRARY`, and do not link `torch_python`",
              "it links `torch_python`, which is not part of Python's stable ABI");
}

static void check_modules(struct checker *c) {
    struct map modules = {0};
    VEC(const struct surveyed_binary *) own = {0};
    for (size_t i = 0; i < c->survey.binaries.count; i++) {
        const struct surveyed_binary *binary = &c->survey.binaries.items[i];
        if (!binary->facts.python_modules.count || !binary_is_for(&binary->facts, &c->platform))
            continue;
        *VEC_ADD(c->a, &own) = binary;
        map_add(c->a, &modules,
                module_key(c->a, binary, abi_of_module(c->a, path_base(binary->name))));
    }
    for (size_t i = 0; i < own.count; i++) {
        const struct surveyed_binary *binary = own.items[i];
        const char *file = path_base(binary->name);
        const char *stem = str_slice(c->a, file, strcspn(file, "."));
        check_module_abi(c, &modules, binary);
        if (!strlist_has(&binary->facts.python_modules, stem) && !str_starts(file, "lib") &&
            !str_ends(file, ".dll") && !str_eq(stem, "__init__") &&
            binary->facts.role == BINARY_LIBRARY)
            found(c, CODE_MODULE_NAME, binary->name,
                  "give the module the same name in its source and in the build",
                  "importing it needs `PyInit_%s`, but it defines `PyInit_%s`", stem,
                  binary->facts.python_modules.items[0]);
    }
    if (own.count && c->wheel->info.root_is_purelib &&
        !path_below(own.items[0]->name, c->wheel->data_dir))
        found(c, CODE_TAG_PURELIB, own.items[0]->name, "declare it to the backend as an extension",
              "it is an extension module, but WHEEL says `Root-Is-Purelib: true`");
}

void check_tags(struct checker *c) {
    check_names(c);
    if (c->wheel->info_text)
        check_wheel_file(c);
    struct strlist tags = str_split(c->a, c->wheel->name.platform, ".");
    size_t before = c->result->findings.count;
    for (size_t i = 0; i < tags.count && before == c->result->findings.count; i++) {
        check_platform(c, tags.items[i]);
        check_c_library(c, tags.items[i]);
    }
    check_policy(c);
    check_modules(c);
}
