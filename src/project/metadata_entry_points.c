#include "project/metadata_read.h"

#include "project/requirement.h"

#include <string.h>

static const struct {
    const char *key, *group;
} script_groups[] = {{"scripts", "console_scripts"}, {"gui-scripts", "gui_scripts"}};

/* `module`, or `module:object`; either may be followed by `[extras]`. */
static bool is_reference(struct arena *a, const char *text, bool needs_object) {
    size_t size = strcspn(text, "["), module_size = strcspn(text, ":[");
    if (strpbrk(text, "\r\n") || (text[size] && !str_ends(text, "]")) ||
        !name_is_dotted_identifier(str_trim(a, str_slice(a, text, module_size))))
        return false;
    if (module_size == size)
        return !needs_object;
    return name_is_dotted_identifier(
        str_trim(a, str_slice(a, text + module_size + 1, size - module_size - 1)));
}

static bool is_entry_name(struct arena *a, const char *name, bool is_script) {
    return *name && !strchr("[#;", *name) && str_eq(name, str_trim(a, name)) &&
           !strpbrk(name, is_script ? "=\r\n/\\" : "=\r\n");
}

static struct error *add_group(struct arena *a, const char *group, const struct toml_value *table,
                               bool is_script, struct strbuf *text) {
    if (!table || !table->table.count)
        return NULL;
    strbuf_addf(a, text, "%s[%s]\n", text->size ? "\n" : "", group);
    for (size_t i = 0; i < table->table.count; i++) {
        const char *name = table->table.items[i].key, *reference = NULL;
        const struct toml_value *value = table->table.items[i].value;
        if (value->type == TOML_TABLE)
            return toml_error(a, value->key_place, "a name with a dot needs quotes: `\"%s.%s\"`",
                              is_script ? name : group, is_script ? "..." : name);
        TRY(toml_as_text(a, name, value, &reference));
        if (!is_entry_name(a, name, is_script))
            return toml_error(a, value->key_place, "`%s` cannot name an entry point", name);
        if (!is_reference(a, reference, is_script))
            return toml_error(a, value->place, "`%s` is not of the form `module:function`",
                              reference);
        strbuf_addf(a, text, "%s = %s\n", name, reference);
    }
    return NULL;
}

static struct error *check_group(struct arena *a, const char *group,
                                 const struct toml_value *table) {
    for (size_t i = 0; i < ARRAY_LEN(script_groups); i++)
        if (str_eq(group, script_groups[i].group))
            return toml_error(a, table->key_place, "`%s` belong in `[project.%s]`", group,
                              script_groups[i].key);
    if (!name_is_valid(str_printf(a, "a%sa", group)) || !*group)
        return toml_error(a, table->key_place, "`%s` cannot name a group of entry points", group);
    return toml_expect_table(a, group, table);
}

struct error *metadata_read_entry_points(const struct metadata_reader *r) {
    struct strbuf text = {0};
    for (size_t i = 0; i < ARRAY_LEN(script_groups); i++) {
        const struct toml_value *table = toml_get(r->project, script_groups[i].key);
        TRY(toml_expect_table(r->a, script_groups[i].key, table));
        TRY(add_group(r->a, script_groups[i].group, table, true, &text));
    }
    const struct toml_value *groups = toml_get(r->project, "entry-points");
    TRY(toml_expect_table(r->a, "entry-points", groups));
    for (size_t i = 0; groups && i < groups->table.count; i++) {
        const struct map_entry *group = &groups->table.items[i];
        TRY(check_group(r->a, group->key, group->value));
        TRY(add_group(r->a, group->key, group->value, false, &text));
    }
    r->out->entry_points = text.data;
    return NULL;
}
