#include "project/settings.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/run.h"
#include "project/file_rules.h"
#include "project/requirement.h"
#include "project/settings_table.h"

#include <ctype.h>
#include <string.h>

/* Config-settings, turned into TOML values so that the file's own reader judges them. */

static const struct toml_place nowhere = {"--config-settings", 0, 0};

static struct toml_value *child(struct arena *a, struct toml_value *table, const char *key) {
    struct toml_value *value = toml_get(table, key);
    if (!value) {
        value = ARENA_NEW(a, struct toml_value);
        *value = (struct toml_value){.type = TOML_TABLE, .place = nowhere, .key_place = nowhere};
        map_put(a, &table->table, key, value);
    }
    return value;
}

/* A key that is given again adds to a list, and replaces anything else. */
static void put(struct arena *a, struct toml_value *table, const char *key, const char *text,
                const struct setting *row) {
    struct toml_value *value = child(a, table, key);
    enum setting_kind kind = row ? row->kind : SETTING_TEXT;
    if (kind == SETTING_PATHS || kind == SETTING_INCLUDES) {
        value->type = TOML_ARRAY;
        struct toml_value *item = ARENA_NEW(a, struct toml_value);
        *item = (struct toml_value){TOML_STRING, nowhere, nowhere, text, strlen(text)};
        *VEC_ADD(a, &value->array) = item;
        return;
    }
    if (value->text && (kind == SETTING_NAMES || kind == SETTING_FLAGS || kind == SETTING_MACROS))
        text = str_printf(a, "%s %s", value->text, text);
    *value = (struct toml_value){TOML_STRING, nowhere, nowhere, text, strlen(text)};
}

static bool holds_value(const struct setting *row) {
    return row && row->kind != SETTING_STRUCTURE && row->kind != SETTING_WHEN &&
           row->kind != SETTING_FILES && !str_eq(row->key, "name");
}

static struct error *unknown_setting(struct arena *a, const char *key,
                                     const struct toml_value *options) {
    struct strlist valid = {0};
    for (const struct setting *row = top_settings; row->key; row++)
        if (holds_value(row))
            strlist_add(a, &valid, row->key);
    for (size_t i = 0; options && i < options->table.count; i++)
        strlist_add(a, &valid, options->table.items[i].key);
    const char *listed = quoted_list(a, &valid);
    for (const struct setting *row = extension_settings; row->key; row++)
        if (holds_value(row))
            strlist_addf(a, &valid, "defaults.%s", row->key);
    const char *nearest = holds_value(setting_find(extension_settings, key))
                              ? str_printf(a, "defaults.%s", key)
                              : str_nearest(key, &valid);
    struct error *err = error_usage(a, "unknown config setting `%s`", key);
    if (nearest)
        return error_hint(a, err, "did you mean `%s`?", nearest);
    return error_hint(a, err, "this project takes %s, `defaults.KEY` and `cmake.define.VAR`",
                      listed);
}

static struct error *sort_in(struct arena *a, struct toml_value *root, const char *key,
                             const char *text, const struct toml_value *options) {
    const char *option = str_starts(key, "options.") ? str_after(key, "options.") : key;
    const char *variable = str_after(key, "cmake.define."), *shared = str_after(key, "defaults.");
    const struct setting *top_row = setting_find(top_settings, key);
    const struct setting *shared_row = setting_find(extension_settings, shared);
    if (holds_value(top_row))
        put(a, child(a, root, "top"), key, text, top_row);
    else if (toml_get(options, option))
        put(a, child(a, root, "options"), option, text, NULL);
    else if (holds_value(shared_row))
        put(a, child(a, root, "defaults"), shared, text, shared_row);
    else if (variable)
        put(a, child(a, child(a, root, "cmake"), "define"), variable, text, NULL);
    else
        return unknown_setting(a, key, options);
    return NULL;
}

/* Sorts `KEY=VALUE` into the tables `top`, `options`, `defaults` and `cmake` of a document. */
static struct error *overrides_parse(struct arena *a, const struct strlist *overrides,
                                     const struct toml_value *options,
                                     const struct toml_value **out) {
    struct toml_value *root = ARENA_NEW(a, struct toml_value);
    root->type = TOML_TABLE;
    for (size_t i = 0; overrides && i < overrides->count; i++) {
        const char *item = overrides->items[i], *equals = strchr(item, '=');
        if (!equals)
            return error_usage(a, "the config setting `%s` needs a value: `%s=VALUE`", item, item);
        TRY(sort_in(a, root, str_slice(a, item, (size_t)(equals - item)), equals + 1, options));
    }
    *out = root;
    return NULL;
}

/* `[tool.warpwheel.options]`: the project's own switches. */

static struct error *check_name(struct arena *a, const char *name, struct toml_place place) {
    static const char *const placeholders[] = {"project", "stage", "generated", NULL};
    struct strlist builtin = condition_builtin_names(a);
    if (strlist_has(&builtin, name) || str_in(name, placeholders) ||
        setting_find(top_settings, name))
        return toml_error(a, place, "an option cannot be named `%s`, which is a reserved name",
                          name);
    if (!isalpha((unsigned char)*name) || !name_is_valid(name) || strchr(name, '.'))
        return toml_error(a, place, "`%s` cannot name an option: use letters, digits, `-` and `_`",
                          name);
    return NULL;
}

static void set_switch(struct project_option *option, bool on) {
    option->on = on;
    option->value = on ? "ON" : "OFF";
}

/* `source` names where the text came from. */
static struct error *set_value(struct arena *a, struct project_option *option, const char *text,
                               const char *source) {
    bool on = false;
    if (!option->is_switch) {
        option->value = text;
        option->on = str_is_on(text);
    } else if (str_to_bool(text, &on)) {
        set_switch(option, on);
    } else {
        return error_hint(a,
                          error_usage(a, "%s is `%s`, which is neither on nor off", source, text),
                          "use `1`, `true`, `on` or `yes`, or `0`, `false`, `off` or `no`");
    }
    return NULL;
}

static struct error *set_default(struct arena *a, struct project_option *option,
                                 const struct toml_value *value) {
    option->is_switch = !value || value->type == TOML_BOOLEAN;
    const char *text = value && value->boolean ? "on" : "off";
    if (!option->is_switch)
        TRY(toml_as_text(a, "default", value, &text));
    return set_value(a, option, text, "`default`");
}

/* If an option's files are missing, it goes off if it was on by default, and is an error if the
 * user asked for it. */
static struct error *check_files(struct arena *a, const char *project_dir,
                                 const struct strlist *files, const char *asked_by,
                                 struct project_option *option) {
    for (size_t i = 0; option->on && i < files->count; i++) {
        if (fs_glob(a, project_dir, files->items[i]).count)
            continue;
        if (asked_by)
            return error_usage(a,
                               "%s turns the option `%s` on, but it needs `%s`, which is missing",
                               asked_by, option->name, files->items[i]);
        report_note("the option `%s` is off, since `%s` is missing", option->name, files->items[i]);
        option->on = false;
        option->value = option->is_switch ? "OFF" : "";
    }
    return NULL;
}

static struct error *read_option(struct arena *a, const char *project_dir,
                                 const struct toml_value *value, const struct toml_value *given,
                                 struct project_option *option) {
    struct option_declaration declared = {0};
    TRY(check_name(a, option->name, value->key_place));
    if (value->type == TOML_TABLE) {
        struct scope scope = {.project_dir = project_dir};
        struct settings_reader reader = {a, &scope, option_settings,
                                         str_printf(a, "tool.warpwheel.options.%s", option->name)};
        TRY(settings_read(&reader, value, &declared));
        value = toml_get(value, "default");
    }
    option->env = declared.env;
    option->vendor = declared.vendor;
    TRY(set_default(a, option, value));

    const char *source = NULL, *from_env = option->env ? os_env(option->env) : NULL;
    if (given) {
        source = str_printf(a, "the config setting `%s`", option->name);
        TRY(set_value(a, option, given->text, source));
    } else if (from_env) {
        const char *before = option->value;
        source = str_printf(a, "`%s`", option->env);
        TRY(set_value(a, option, from_env, source));
        if (!str_eq(before, option->value))
            report_note("%s sets the option `%s` to %s", source, option->name, option->value);
    }
    return check_files(a, project_dir, &declared.needs_files, source, option);
}

/* `given` holds what config-settings said, by option name. */
static struct error *options_read(struct arena *a, const char *project_dir,
                                  const struct toml_value *table, const struct toml_value *given,
                                  struct project_options *out) {
    TRY(toml_expect_table(a, "tool.warpwheel.options", table));
    for (size_t i = 0; table && i < table->table.count; i++) {
        const struct map_entry *entry = &table->table.items[i];
        struct project_option *option = VEC_ADD(a, out);
        option->name = entry->key;
        TRY(read_option(a, project_dir, entry->value, toml_get(given, entry->key), option));
    }
    return NULL;
}

/* Loading and resolving the whole table. */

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
        .possible_inputs = loaded->possible_inputs,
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

/* Cells of a matrix share the project's folder, so no command may write its results there. */
static struct error *check_generator(struct arena *a, const struct generator *generator) {
    if (!generator->command.count || !generator->outputs.count)
        return toml_error(a, generator->place, "this generator needs %s",
                          generator->command.count ? "`outputs`" : "a `command`");
    for (const char *const *word = ARGV(">", ">>", "<", "|", "&&"); *word; word++)
        if (strlist_has(&generator->command, *word))
            return error_hint(
                a,
                toml_error(a, generator->place, "`command` has `%s`, but no shell runs it", *word),
                "write `command = [\"sh\", \"-c\", \"...\"]`");
    for (size_t i = 0; i < generator->outputs.count; i++) {
        const char *output = generator->outputs.items[i];
        const char *below = str_after(output, "{generated}/");
        if (!below || !path_stays_inside(below))
            return error_hint(
                a,
                toml_error(a, generator->place, "the output `%s` is not in `{generated}`", output),
                "give the command `{generated}` as the folder to write to, and declare "
                "`{generated}/%s`",
                path_base(output));
    }
    return NULL;
}

static struct error *add_generator(const struct pass *pass, const struct toml_value *table,
                                   struct settings *out) {
    bool wanted = true;
    TRY(test_if(pass, table, &wanted));
    if (!wanted)
        return NULL;
    struct generator generator = {.place = table->place};
    TRY(read_rows(pass, generate_settings, "tool.warpwheel.generate", table, &generator));
    if (pass->when == WHEN_ALL)
        TRY(check_generator(pass->a, &generator));
    if (generator.command.count && generator.outputs.count)
        *VEC_ADD(pass->a, &out->generators) = generator;
    return NULL;
}

static struct error *read_all(const struct pass *pass, struct settings *out) {
    const struct toml_value *extensions = toml_get(pass->loaded->table, "extension");
    const struct toml_value *steps = toml_get(pass->loaded->table, "cmake");
    const struct toml_value *generators = toml_get(pass->loaded->table, "generate");
    struct settings all;
    TRY(read_top(pass, &all));
    for (size_t i = 0; i < toml_item_count(generators); i++)
        TRY(add_generator(pass, toml_item(generators, i), &all));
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

struct strlist generator_inputs(struct arena *a, const char *project_dir,
                                const struct generator *generator) {
    struct strlist inputs = {0};
    strlist_extend(a, &inputs, &generator->inputs);
    for (size_t i = 0; i < generator->command.count; i++) {
        const char *word = generator->command.items[i], *equals = strchr(word, '=');
        const char *path = project_relative(a, project_dir, equals ? equals + 1 : word);
        if (path_stays_inside(path) && fs_is_file(path_join(a, project_dir, path)))
            strlist_add_unique(a, &inputs, path);
    }
    return inputs;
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
        for (size_t j = 0; j < extension->files.count; j++)
            strlist_extend_unique(a, &out->possible_include_dirs,
                                  &extension->files.items[j].include_dirs);
    }
    for (size_t i = 0; i < all->generators.count; i++) {
        struct strlist inputs = generator_inputs(a, out->project_dir, &all->generators.items[i]);
        strlist_extend_unique(a, &out->possible_inputs, &inputs);
        strlist_extend_unique(a, &out->possible_sources, &all->generators.items[i].outputs);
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
