/* Whether an abi3 wheel keeps to the stable ABI of the oldest Python that its tag names. */
#include "base/path.h"
#include "wheel/check/checker.h"
#include "wheel/inspect/stable_abi.h"

#include <ctype.h>
#include <string.h>

enum { SYMBOLS_SHOWN = 6 };

struct audit {
    struct checker *c;
    struct stable_abi abi;
    const char *python; /* "3.10" */
};

static const char *oldest_python(struct arena *a, const struct wheel_name *name) {
    struct strlist tags = str_split(a, name->python, ".");
    const char *oldest = NULL;
    for (size_t i = 0; i < tags.count; i++) {
        const char *minor = str_after(tags.items[i], "cp3");
        const char *version =
            minor && isdigit((unsigned char)*minor) ? str_printf(a, "3.%s", minor) : NULL;
        if (version && (!oldest || version_compare_numbers(version, oldest) < 0))
            oldest = version;
    }
    return oldest;
}

/* `PyUnicode_AsUTF8` is surely Python's, since the table has other `PyUnicode_` names. */
static bool has_pythons_prefix(const struct stable_abi *abi, const char *name) {
    if (str_starts(name, "_Py") || str_starts(name, "PyUnstable_"))
        return true;
    size_t size = strcspn(name, "_") + 1;
    for (size_t i = 0; i < abi->since.count; i++)
        if (!strncmp(abi->since.items[i].key, name, size))
            return true;
    return false;
}

static bool comes_from_python(const struct audit *audit, const struct surveyed_binary *binary,
                              const struct symbol *import) {
    if (!symbol_is_python_c(import->name) || !stable_abi_must_supply(&audit->abi, import))
        return false;
    if (import->library)
        return provider_of(audit->c->a, import->library, 0).kind == PROVIDER_PYTHON;
    /* A library that is not known may define names that look like Python's. */
    return has_pythons_prefix(&audit->abi, import->name) || has_its_libraries(audit->c, binary);
}

static void report_unstable(const struct audit *audit, const char *file,
                            const struct strlist *symbols) {
    struct checker *c = audit->c;
    const char *names = quote_some(c->a, symbols, SYMBOLS_SHOWN);
    if (version_compare_numbers(audit->python, audit->abi.newest) > 0)
        found(c, CODE_NOT_JUDGED, file, "check it with a newer warpwheel",
              "it needs %s, and the stable ABI is known only up to Python %s", names,
              audit->abi.newest);
    else
        found(c, CODE_ABI3_SYMBOL, file,
              "compile all of it with `Py_LIMITED_API`, or build a wheel for each Python",
              "it needs %s, which Python's stable ABI does not have", names);
}

static void check_imports(const struct audit *audit, const struct surveyed_binary *binary) {
    struct checker *c = audit->c;
    struct strlist unstable = {0}, too_new = {0};
    const char *floor = audit->python;
    for (size_t i = 0; i < binary->facts.imports.count; i++) {
        const struct symbol *import = &binary->facts.imports.items[i];
        if (!comes_from_python(audit, binary, import))
            continue;
        const char *since = map_get(&audit->abi.since, import->name);
        if (!since) {
            strlist_add(c->a, &unstable, import->name);
        } else if (version_compare_numbers(since, audit->python) > 0) {
            strlist_add(c->a, &too_new, import->name);
            floor = version_compare_numbers(since, floor) > 0 ? since : floor;
        }
    }
    if (unstable.count)
        report_unstable(audit, binary->name, &unstable);
    if (too_new.count)
        found(
            c, CODE_ABI3_SYMBOL, binary->name,
            str_printf(c->a, "build it for the stable ABI of Python %s, or do without them", floor),
            "it needs %s, which the stable ABI of Python %s does not have; that of %s does",
            quote_some(c->a, &too_new, SYMBOLS_SHOWN), audit->python, floor);
}

static void check_needed(struct checker *c, const struct surveyed_binary *binary) {
    for (size_t i = 0; i < binary->facts.needed.count; i++) {
        const char *name = str_lower(c->a, binary->facts.needed.items[i]);
        const char *minor = str_after(name, "python3");
        if (str_eq(name, "libtorch_python.so") || str_eq(name, "torch_python.dll"))
            found(c, CODE_ABI3_TORCH, binary->name,
                  "register operators with `TORCH_LIBRARY`, and do not link `torch_python`",
                  "it links `torch_python`, which is not part of Python's stable ABI");
        else if (minor && isdigit((unsigned char)*minor))
            found(c, CODE_ABI3_SYMBOL, binary->name, "link it with `python3.lib`",
                  "it needs `%s`, which only one version of Python has", name);
    }
}

void check_abi3(struct checker *c) {
    struct audit audit = {c, .python = oldest_python(c->a, &c->wheel->name)};
    if (!str_starts(c->wheel->name.abi, "abi3") || !audit.python)
        return;
    audit.abi = stable_abi_load(c->a, "python");
    for (size_t i = 0; i < c->survey.binaries.count; i++)
        stable_abi_note_own(c->a, &audit.abi, &c->survey.binaries.items[i].facts);
    for (size_t i = 0; i < c->survey.binaries.count; i++) {
        const struct surveyed_binary *binary = &c->survey.binaries.items[i];
        /* A file that is named for one Python is imported by no other. */
        if (!binary_is_for(&binary->facts, &c->platform) || binary->facts.role != BINARY_LIBRARY ||
            abi_of_module(c->a, path_base(binary->name)))
            continue;
        check_imports(&audit, binary);
        check_needed(c, binary);
    }
}
