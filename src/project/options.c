/* `[tool.warpwheel.options]`: the project's own switches. */
#include "project/settings_table.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "project/requirement.h"

#include <ctype.h>
#include <string.h>

static struct error *check_name(struct arena *a, const char *name, struct toml_place place) {
    static const char *const placeholders[] = {"project", "stage", NULL};
    struct strlist builtin = condition_builtin_names(a);
    if (strlist_has(&builtin, name) || str_in(name, placeholders) ||
        setting_find(top_settings, name))
        return toml_error(a, place, "an option cannot be named `%s`, which has a meaning", name);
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

/* Without its files an option that was merely on by default goes off; one asked for fails. */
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
    option->backend = declared.backend;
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

struct error *options_read(struct arena *a, const char *project_dir, const struct toml_value *table,
                           const struct toml_value *given, struct project_options *out) {
    TRY(toml_expect_table(a, "tool.warpwheel.options", table));
    for (size_t i = 0; table && i < table->table.count; i++) {
        const struct map_entry *entry = &table->table.items[i];
        struct project_option *option = VEC_ADD(a, out);
        option->name = entry->key;
        TRY(read_option(a, project_dir, entry->value, toml_get(given, entry->key), option));
    }
    return NULL;
}
