/* `[dependency-groups]` (PEP 735). Only the groups that are asked for are judged. */
#include "project/requirement.h"
#include "project/test_settings.h"

enum { MAX_DEPTH = 64 };

struct walk {
    struct arena *a;
    const struct toml_value *groups;
    struct strlist open; /* the groups that are being read, outermost first */
    struct map done;
    struct strlist *out;
};

static struct error *find_group(struct arena *a, const struct toml_value *groups, const char *name,
                                const struct toml_value **out) {
    struct strlist names = {0};
    *out = NULL;
    TRY(toml_expect_table(a, "dependency-groups", groups));
    for (size_t i = 0; groups && i < groups->table.count; i++) {
        const struct map_entry *entry = &groups->table.items[i];
        const struct toml_value *group = entry->value;
        strlist_add(a, &names, entry->key);
        if (!str_eq(name_normalize(a, entry->key), name_normalize(a, name)))
            continue;
        if (*out)
            return toml_error(a, group->key_place, "two dependency groups are named `%s`", name);
        *out = group;
    }
    if (*out)
        return NULL;
    struct error *err = error_usage(a, "there is no dependency group `%s`", name);
    return names.count ? error_hint(a, err, "the groups are %s", quoted_list(a, &names))
                       : error_hint(a, err, "add it to `[dependency-groups]` in pyproject.toml");
}

static struct error *read_group(struct walk *walk, const char *name, const struct toml_value *from);

static struct error *read_item(struct walk *walk, const struct toml_value *item) {
    struct arena *a = walk->a;
    if (item->type == TOML_STRING) {
        TRY(toml_locate(a, item->place,
                        requirement_parse(a, item->text, &(struct requirement){0})));
        strlist_add_unique(a, walk->out, item->text);
        return NULL;
    }
    const struct toml_value *included = toml_get(item, "include-group");
    if (!included || included->type != TOML_STRING || item->table.count != 1)
        return toml_error(a, item->place,
                          "a group holds requirements and `{ include-group = \"NAME\" }`");
    return read_group(walk, included->text, included);
}

/* `from` is the value that includes it, or NULL. */
static struct error *read_group(struct walk *walk, const char *name,
                                const struct toml_value *from) {
    struct arena *a = walk->a;
    const struct toml_value *group = NULL;
    name = name_normalize(a, name);
    if (from && strlist_has(&walk->open, name))
        return toml_error(a, from->place, "dependency groups include each other: %s -> %s",
                          strlist_join(a, &walk->open, " -> "), name);
    if (from && walk->open.count >= MAX_DEPTH)
        return toml_error(a, from->place, "dependency groups are nested more than %d levels deep",
                          MAX_DEPTH);
    if (!map_add(a, &walk->done, name))
        return NULL;
    struct error *err = find_group(a, walk->groups, name, &group);
    if (err)
        return from ? toml_locate(a, from->place, err) : err;
    if (group->type != TOML_ARRAY)
        return toml_error(a, group->place, "the group `%s` must be a list", name);
    strlist_add(a, &walk->open, name);
    for (size_t i = 0; i < group->array.count; i++)
        TRY(read_item(walk, group->array.items[i]));
    walk->open.count--;
    return NULL;
}

struct error *dependency_group_read(struct arena *a, const struct toml_value *document,
                                    const char *name, struct strlist *out) {
    struct walk walk = {a, toml_get(document, "dependency-groups"), .out = out};
    return read_group(&walk, name, NULL);
}

bool dependency_group_exists(struct arena *a, const struct toml_value *document, const char *name) {
    const struct toml_value *group = NULL;
    return !find_group(a, toml_get(document, "dependency-groups"), name, &group);
}
