#include "project/settings.h"

#include "project/settings_table.h"

/* One reading of the whole table. */
struct pass {
    struct arena *a;
    const struct settings *loaded;
    struct scope scope;
    enum when_mode when;
};

static struct error *read_rows(const struct pass *pass, const struct setting *rows,
                               const char *table_name, const struct toml_value *table,
                               void *target) {
    struct settings_reader reader = {pass->a, &pass->scope, rows, table_name, NULL, pass->when};
    return settings_read(&reader, table, target);
}

/* Clears `wanted` if the table has an `if` that fails. */
static struct error *test_if(const struct pass *pass, const struct toml_value *table,
                             bool *wanted) {
    const struct toml_value *value = toml_get(table, "if");
    if (!value || !*wanted)
        return NULL;
    bool holds = value->boolean;
    if (value->type != TOML_BOOLEAN) {
        const char *condition = NULL;
        TRY(toml_as_text(pass->a, "if", value, &condition));
        TRY(toml_locate(pass->a, value->place,
                        condition_holds(pass->a, &pass->scope, condition, &holds)));
    }
    *wanted = holds || pass->when == WHEN_ALL;
    return NULL;
}

static struct error *read_top(const struct pass *pass, struct settings *out) {
    const struct settings *loaded = pass->loaded;
    const struct toml_value *given = toml_get(loaded->overrides, "top");
    struct settings top = {
        .build_type = "Release",
        .pin = true,
        .repair.enabled = true,
        .options = loaded->options,
        .possible_uses = loaded->possible_uses,
        .possible_modules = loaded->possible_modules,
        .possible_sources = loaded->possible_sources,
        .possible_include_dirs = loaded->possible_include_dirs,
        .possible_packages = loaded->possible_packages,
        .possible_steps = loaded->possible_steps,
        .possible_include = loaded->possible_include,
        .project_dir = loaded->project_dir,
        .table = loaded->table,
        .overrides = loaded->overrides,
    };
    struct settings_reader reader = {pass->a,          &pass->scope, top_settings,
                                     "tool.warpwheel", NULL,         pass->when};
    TRY(settings_read(&reader, loaded->table, &top));
    reader.replace_lists = true;
    TRY(settings_read(&reader, given, &top));
    TRY(read_rows(pass, repair_settings_rows, "tool.warpwheel.repair",
                  toml_get(loaded->table, "repair"), &top.repair));
    top.has_packages = toml_get(loaded->table, "packages") || toml_get(given, "packages");
    *out = top;
    return NULL;
}

static struct error *named_twice(struct arena *a, const char *what, const char *name,
                                 struct toml_place second, struct toml_place first) {
    return error_hint(
        a, toml_error(a, second, "the %s on line %u is also named `%s`", what, first.line, name),
        "give each its own `name`, or `if` conditions that exclude each other");
}

static struct error *add_extension(const struct pass *pass, const struct toml_value *table,
                                   struct settings *out) {
    static const char shared[] = "tool.warpwheel.defaults";
    const struct toml_value *defaults = toml_get(pass->loaded->table, "defaults");
    bool wanted = true;
    TRY(test_if(pass, defaults, &wanted));
    TRY(test_if(pass, table, &wanted));
    if (!wanted)
        return NULL;
    struct extension extension = {.place = table->place};
    TRY(read_rows(pass, extension_settings, shared, defaults, &extension));
    TRY(read_rows(pass, extension_settings, "tool.warpwheel.extension", table, &extension));
    TRY(read_rows(pass, extension_settings, shared, toml_get(pass->loaded->overrides, "defaults"),
                  &extension));
    if (!extension.name)
        return toml_error(pass->a, table->place, "this extension needs a `name`, such as `ops._C`");
    if (!extension.sources.count && pass->when == WHEN_ALL)
        return toml_error(pass->a, table->place, "`%s` needs `sources`", extension.name);
    for (size_t i = 0; pass->when == WHEN_DECIDED && i < out->extensions.count; i++)
        if (str_eq(out->extensions.items[i].name, extension.name))
            return named_twice(pass->a, "extension", extension.name, table->place,
                               out->extensions.items[i].place);
    *VEC_ADD(pass->a, &out->extensions) = extension;
    return NULL;
}

static struct error *add_step(const struct pass *pass, const struct toml_value *table,
                              struct settings *out) {
    static const char name[] = "tool.warpwheel.cmake";
    bool wanted = true;
    TRY(test_if(pass, table, &wanted));
    if (!wanted)
        return NULL;
    struct cmake_step step = {
        .name = "cmake", .place = table->place, .source = ".", .install = true};
    TRY(read_rows(pass, cmake_settings, name, table, &step));
    TRY(read_rows(pass, cmake_settings, name, toml_get(pass->loaded->overrides, "cmake"), &step));
    for (size_t i = 0; pass->when == WHEN_DECIDED && i < out->steps.count; i++)
        if (str_eq(out->steps.items[i].name, step.name))
            return named_twice(pass->a, "step", step.name, table->place, out->steps.items[i].place);
    *VEC_ADD(pass->a, &out->steps) = step;
    return NULL;
}

static struct error *read_all(const struct pass *pass, struct settings *out) {
    const struct toml_value *extensions = toml_get(pass->loaded->table, "extension");
    const struct toml_value *steps = toml_get(pass->loaded->table, "cmake");
    struct settings all;
    TRY(read_top(pass, &all));
    for (size_t i = 0; i < toml_item_count(extensions); i++)
        TRY(add_extension(pass, toml_item(extensions, i), &all));
    for (size_t i = 0; i < toml_item_count(steps); i++)
        TRY(add_step(pass, toml_item(steps, i), &all));
    *out = all;
    return NULL;
}

static struct error *check_defaults(const struct pass *pass) {
    const struct toml_value *defaults = toml_get(pass->loaded->table, "defaults");
    const struct toml_value *name = toml_get(defaults, "name");
    if (name)
        return toml_error(pass->a, name->key_place, "extensions cannot share a `name`");
    return read_rows(pass, extension_settings, "tool.warpwheel.defaults", defaults,
                     &(struct extension){0});
}

static void note_possibilities(struct arena *a, const struct settings *all, struct settings *out) {
    out->possible_packages = all->packages;
    out->possible_include = all->include;
    for (size_t i = 0; i < all->extensions.count; i++) {
        const struct extension *extension = &all->extensions.items[i];
        strlist_add_unique(a, &out->possible_modules, extension->name);
        strlist_extend_unique(a, &out->possible_uses, &extension->uses);
        strlist_extend_unique(a, &out->possible_sources, &extension->sources);
        strlist_extend_unique(a, &out->possible_include_dirs, &extension->include_dirs);
    }
    for (size_t i = 0; i < all->steps.count; i++) {
        strlist_extend_unique(a, &out->possible_uses, &all->steps.items[i].uses);
        strlist_add_unique(a, &out->possible_steps, all->steps.items[i].source);
    }
}

struct error *settings_load(struct arena *a, const char *project_dir,
                            const struct toml_value *table, const struct strlist *overrides,
                            struct settings *out) {
    struct settings loaded = {.project_dir = project_dir, .table = table}, all;
    const struct toml_value *options = toml_get(table, "options");
    TRY(overrides_parse(a, overrides, options, &loaded.overrides));
    TRY(options_read(a, project_dir, options, toml_get(loaded.overrides, "options"),
                     &loaded.options));
    struct pass pass = {a, &loaded, {NULL, &loaded.options, project_dir}, WHEN_ALL};
    TRY(check_defaults(&pass));
    TRY(read_all(&pass, &all));
    note_possibilities(a, &all, &loaded);
    pass.when = WHEN_NONE;
    return read_top(&pass, out);
}

struct error *settings_resolve(struct arena *a, const struct settings *loaded,
                               const struct facts *facts, struct settings *out) {
    struct pass pass = {a, loaded, {facts, &loaded->options, loaded->project_dir}, WHEN_DECIDED};
    return read_all(&pass, out);
}

struct error *extension_apply(struct arena *a, const struct scope *scope, const char *table_name,
                              const struct toml_value *table, const char *const *other_keys,
                              struct extension *extension) {
    struct settings_reader reader = {
        a,          scope,      extension_settings,
        table_name, other_keys, scope->facts ? WHEN_DECIDED : WHEN_ALL};
    if (table && !extension->place.file)
        extension->place = table->place;
    return settings_read(&reader, table, extension);
}
