#include "wheel/name.h"

#include "base/path.h"

#include <ctype.h>
#include <string.h>

static bool is_made_of(const char *text, const char *punctuation) {
    if (!text || !*text)
        return false;
    for (; *text; text++)
        if (!isalnum((unsigned char)*text) && !strchr(punctuation, *text))
            return false;
    return true;
}

static bool is_tag_set(const char *text) {
    return is_made_of(text, "_.") && text[0] != '.' && !str_ends(text, ".") && !strstr(text, "..");
}

struct error *wheel_name_validate(struct arena *a, const struct wheel_name *name) {
    const struct {
        const char *what, *text;
        bool is_valid;
    } parts[] = {
        {"project name", name->distribution,
         is_made_of(name->distribution, "_.") && name->distribution[0] != '.'},
        {"version", name->version, is_made_of(name->version, "_.!+")},
        {"build tag (it starts with a digit, and has no `-`)", name->build,
         !name->build || (is_made_of(name->build, "_.+") && isdigit((unsigned char)*name->build))},
        {"Python tag", name->python, is_tag_set(name->python)},
        {"ABI tag", name->abi, is_tag_set(name->abi)},
        {"platform tag", name->platform, is_tag_set(name->platform)},
    };
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        if (!parts[i].is_valid)
            return error_new(a, "`%s` is not a valid %s", parts[i].text ? parts[i].text : "",
                             parts[i].what);
    return NULL;
}

static struct error *split_name(struct arena *a, const char *file, struct wheel_name *out) {
    if (!str_ends(file, ".whl"))
        return error_new(a, "it does not end in `.whl`");
    struct strlist parts = str_split(a, str_slice(a, file, strlen(file) - strlen(".whl")), "-");
    size_t dashes = 0;
    for (const char *at = file; *at; at++)
        dashes += *at == '-';
    if (parts.count != dashes + 1 || parts.count < 5 || parts.count > 6)
        return error_new(a, "it does not have five or six parts");
    *out = (struct wheel_name){.distribution = parts.items[0],
                               .version = parts.items[1],
                               .build = parts.count == 6 ? parts.items[2] : NULL,
                               .python = parts.items[parts.count - 3],
                               .abi = parts.items[parts.count - 2],
                               .platform = parts.items[parts.count - 1]};
    return wheel_name_validate(a, out);
}

struct error *wheel_name_parse(struct arena *a, const char *path, struct wheel_name *out) {
    const char *file = path_base(path);
    struct error *err = error_wrap(a, split_name(a, file, out), "`%s` is not a wheel's name", file);
    return error_hint(a, err, "a wheel is named `NAME-VERSION[-BUILD]-PYTHON-ABI-PLATFORM.whl`");
}

char *wheel_file_name(struct arena *a, const struct wheel_name *name) {
    return str_printf(a, "%s-%s%s%s-%s-%s-%s.whl", name->distribution, name->version,
                      name->build ? "-" : "", name->build ? name->build : "", name->python,
                      name->abi, name->platform);
}

char *wheel_dist_info(struct arena *a, const struct wheel_name *name) {
    return str_printf(a, "%s-%s.dist-info", name->distribution, name->version);
}

char *wheel_data_dir(struct arena *a, const struct wheel_name *name) {
    return str_printf(a, "%s-%s.data", name->distribution, name->version);
}

struct strlist wheel_name_tags(struct arena *a, const struct wheel_name *name) {
    struct strlist pythons = str_split(a, name->python, "."), abis = str_split(a, name->abi, ".");
    struct strlist platforms = str_split(a, name->platform, "."), tags = {0};
    for (size_t i = 0; i < pythons.count; i++)
        for (size_t j = 0; j < abis.count; j++)
            for (size_t k = 0; k < platforms.count; k++)
                strlist_addf(a, &tags, "%s-%s-%s", pythons.items[i], abis.items[j],
                             platforms.items[k]);
    return tags;
}

struct error *wheel_name_set_tags(struct arena *a, struct wheel_name *name,
                                  const struct strlist *tags) {
    struct strlist sets[3] = {{0}};
    for (size_t i = 0; i < tags->count; i++) {
        struct strlist parts = str_split(a, tags->items[i], "-");
        if (parts.count != ARRAY_LEN(sets))
            return error_new(a, "the tag `%s` is not `PYTHON-ABI-PLATFORM`", tags->items[i]);
        for (size_t part = 0; part < ARRAY_LEN(sets); part++) {
            struct strlist members = str_split(a, parts.items[part], ".");
            for (size_t j = 0; j < members.count; j++)
                strlist_add_unique(a, &sets[part], members.items[j]);
        }
    }
    if (!tags->count)
        return error_new(a, "there is no `Tag` line");
    for (size_t part = 0; part < ARRAY_LEN(sets); part++)
        strlist_sort(&sets[part]);
    name->python = strlist_join(a, &sets[0], ".");
    name->abi = strlist_join(a, &sets[1], ".");
    name->platform = strlist_join(a, &sets[2], ".");
    return wheel_name_validate(a, name);
}
