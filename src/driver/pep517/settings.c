/* What `[tool.warpwheel]` means to a project whose own backend chooses its files and flags. */
#include "driver/pep517/job.h"
#include "driver/pep517/pep517.h"

#include "base/path.h"
#include "driver/table/configure.h"
#include "toolchain/usage.h"

#include <string.h>

static const char *const native_keys[] = {"packages",      "include",    "exclude", "sdist-include",
                                          "sdist-exclude", "build-type", "version", "extension",
                                          "cmake",         NULL};

static struct error *refuse(struct arena *a, const struct project *project, struct toml_place place,
                            const char *what) {
    return error_hint(
        a,
        toml_error(a, place, "`%s` has no effect on a project that `%s` builds", what,
                   project->build_system.backend),
        "say it in that backend's own settings, or set `build-backend = \"warpwheel\"`");
}

/* `table` holds the keys of `[tool.warpwheel]`, or with `is_defaults` those of its `defaults`. */
static struct error *check_keys(struct arena *a, const struct project *project,
                                const struct toml_value *table, bool is_defaults) {
    for (size_t i = 0; table && i < table->table.count; i++) {
        const char *key = table->table.items[i].key;
        const struct toml_value *value = table->table.items[i].value;
        if (str_eq(key, "when")) {
            for (size_t k = 0; k < value->table.count; k++)
                TRY(check_keys(a, project, value->table.items[k].value, is_defaults));
        } else if (is_defaults ? !str_eq(key, "uses") : str_in(key, native_keys)) {
            return refuse(a, project, value->key_place,
                          is_defaults ? str_printf(a, "defaults.%s", key) : key);
        } else if (str_in(key, (const char *const[]){"defaults", "top", NULL})) {
            TRY(check_keys(a, project, value, str_eq(key, "defaults")));
        }
    }
    return NULL;
}

/* Without facts, it gives the entries under every condition. */
static struct error *read_uses(struct arena *a, const struct settings *settings,
                               const struct facts *facts, struct strlist *uses) {
    struct scope scope = {facts, &settings->options, settings->project_dir};
    struct extension defaults = {0};
    const struct toml_value *const tables[] = {settings->table, settings->overrides};
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        TRY(extension_apply(a, &scope, "tool.warpwheel.defaults", toml_get(tables[i], "defaults"),
                            NULL, &defaults));
    *uses = defaults.uses;
    return NULL;
}

struct error *foreign_check_settings(struct arena *a, const struct project *project) {
    const struct settings *settings = &project->settings;
    struct strlist uses = {0};
    TRY(check_keys(a, project, settings->table, false));
    TRY(check_keys(a, project, settings->overrides, false));
    TRY(read_uses(a, settings, NULL, &uses));
    /* These two give only flags and link inputs, which the backend chooses itself. */
    for (const char *const *kind = (const char *const[]){"openmp", "step", NULL}; *kind; kind++)
        if (uses_has_kind(a, &uses, *kind))
            return refuse(a, project, (struct toml_place){0},
                          str_printf(a, "uses = \"%s\"", *kind));
    return NULL;
}

struct error *foreign_likely_uses(struct arena *a, const struct cell *cell, struct strlist *uses) {
    struct facts supposed = {.backends = backends_among(a, &cell->backends)};
    return read_uses(a, &cell->project->settings, &supposed, uses);
}

static void put_first(struct arena *a, const char *variable, const struct strlist *dirs) {
    struct strlist all = {0}, present = path_list_split(a, os_env(variable));
    if (!dirs->count)
        return;
    strlist_extend(a, &all, dirs);
    strlist_extend_unique(a, &all, &present);
    os_set_env(variable, path_list_join(a, &all));
}

/* Compilers and CMake read these variables, whichever backend runs them. */
static void export_usage(struct arena *a, const struct usage *usage) {
    if (os_is_windows()) {
        put_first(a, "INCLUDE", &usage->include_dirs);
        put_first(a, "LIB", &usage->library_dirs);
    } else {
        put_first(a, "C_INCLUDE_PATH", &usage->include_dirs);
        put_first(a, "CPLUS_INCLUDE_PATH", &usage->include_dirs);
        put_first(a, "LIBRARY_PATH", &usage->library_dirs);
    }
    put_first(a, "CMAKE_INCLUDE_PATH", &usage->include_dirs);
    put_first(a, "CMAKE_LIBRARY_PATH", &usage->library_dirs);
    for (size_t i = 0; i < usage->cmake_defines.count; i++) {
        const char *define = usage->cmake_defines.items[i];
        size_t size = strcspn(define, "=");
        os_set_env(str_slice(a, define, size), define + size + 1);
    }
}

struct error *foreign_provide_uses(struct arena *a, struct cell *cell) {
    struct facts facts = cell_facts(cell);
    struct strlist uses = {0};
    struct usage usage = {0};
    TRY(read_uses(a, &cell->project->settings, &facts, &uses));
    TRY(usage_resolve(&cell->sdk, &uses, &usage));
    if (cell->cuda) /* where two folders have a library, the toolkit's counts */
        strlist_extend(a, &cell->library_dirs, &cell->cuda->library_dirs);
    strlist_extend_unique(a, &cell->library_dirs, &usage.local_runtime_dirs);
    export_usage(a, &usage);
    return NULL;
}
