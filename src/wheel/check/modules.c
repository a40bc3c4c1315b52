/* Whether the Pythons that the tags name can import the extension modules. */
#include "base/path.h"
#include "wheel/check/checker.h"

#include <stdlib.h>
#include <string.h>

const char *abi_of_module(struct arena *a, const char *file) {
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

bool module_gives_way(struct arena *a, const struct surveyed_binary *module,
                      const struct surveyed_binary *other, const char *abi) {
    if (!module->facts.python_modules.count ||
        !strlist_has(&other->facts.python_modules, module->facts.python_modules.items[0]))
        return false;
    const char *own = abi_of_module(a, path_base(module->name));
    const char *others = abi_of_module(a, path_base(other->name));
    return own && !str_eq(own, abi) && (!others || str_eq(others, abi)) &&
           str_eq(module_key(a, module, NULL), module_key(a, other, NULL));
}

/* One wheel may hold a module once for each of several Pythons. */
static bool has_sibling_for(struct checker *c, const struct map *modules,
                            const struct surveyed_binary *binary, const char *abi) {
    return map_has(modules, module_key(c->a, binary, abi)) ||
           map_has(modules, module_key(c->a, binary, NULL));
}

static bool allows_python(struct checker *c, unsigned minor) {
    const char *range = headers_get(&c->metadata, "Requires-Python");
    struct specifiers set;
    return !range || specifiers_parse(c->a, range, &set) ||
           specifiers_allow(c->a, &set, str_printf(c->a, "3.%u.99", minor));
}

/* No tag names a range of Pythons, so a wheel with a module for each is tagged `py3`, and so may
 * one be whose `Requires-Python` leaves only the module's own. */
static bool serves_a_range(struct checker *c, const struct map *modules,
                           const struct surveyed_binary *binary, const char *own) {
    unsigned minor = (unsigned)strtoul(str_starts(own, "cp3") ? own + strlen("cp3") : "", NULL, 10);
    return has_sibling_for(c, modules, binary, str_printf(c->a, "cp3%u", minor - 1)) ||
           has_sibling_for(c, modules, binary, str_printf(c->a, "cp3%u", minor + 1)) ||
           (!allows_python(c, minor - 1) && !allows_python(c, minor + 1));
}

static void check_module_abi(struct checker *c, const struct map *modules,
                             const struct surveyed_binary *binary) {
    const struct wheel_name *name = &c->wheel->name;
    const char *own = abi_of_module(c->a, path_base(binary->name));
    bool by_python = str_eq(name->abi, "none");
    struct strlist promised = str_split(c->a, by_python ? name->python : name->abi, ".");
    for (size_t i = 0; own && i < promised.count; i++) {
        if (has_sibling_for(c, modules, binary, promised.items[i]) ||
            (str_starts(promised.items[i], "py") && serves_a_range(c, modules, binary, own)))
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
}

void check_modules(struct checker *c) {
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
