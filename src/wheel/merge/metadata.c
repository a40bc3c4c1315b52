/* The name, the requirements and the metadata of the merged wheel. */
#include "base/report.h"
#include "project/requirement.h"
#include "wheel/merge/internal.h"
#include "wheel/policy.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* What file names tell: which wheels belong together, and what the merged one is called. */

#define DIGITS "0123456789"
#define SEPARATORS "._-"

unsigned cuda_label_in(struct arena *a, const char *text, const char **rest) {
    if (rest)
        *rest = text;
    for (const char *at = text; (at = strstr(at, "cu")); at++) {
        const char *number = str_starts(at, "cuda") ? at + strlen("cuda") : at + strlen("cu");
        size_t digits = strspn(number, DIGITS);
        if ((at > text && isalpha((unsigned char)at[-1])) || digits < 2 || digits > 3)
            continue;
        const char *end = number + digits;
        if (digits == 2 && *end == '.' && strspn(end + 1, DIGITS) == 1) /* `cu12.9` */
            end += 2;
        end += strspn(end, SEPARATORS);
        size_t before = (size_t)(at - text);
        while (!*end && before && strchr(SEPARATORS, text[before - 1]))
            before--;
        if (rest)
            *rest = str_printf(a, "%.*s%s", (int)before, text, end);
        return (unsigned)strtoul(str_slice(a, number, 2), NULL, 10);
    }
    return 0;
}

/* `NAME.cu12.whl` reads as a wheel with one more platform tag. */
static struct error *parse_name(struct arena *a, const char *path, struct wheel_name *name) {
    TRY(wheel_name_parse(a, path, name));
    struct strlist parts = str_split(a, name->platform, "."), tags = {0};
    for (size_t i = 0; i < parts.count; i++)
        if (!str_starts(parts.items[i], "cu") && !(i && isdigit((unsigned char)*parts.items[i])))
            strlist_add(a, &tags, parts.items[i]);
    if (!tags.count)
        return error_new(a, "`%s` has no platform tag", path);
    name->platform = strlist_join(a, &tags, ".");
    const char *version = version_normalize(a, name->version);
    if (!version)
        return error_new(a, "`%s` in `%s` is not a valid version", name->version, path);
    name->version = version;
    return NULL;
}

/* The systems of one family differ only in their age. */
struct system {
    const char *family;
    unsigned long age; /* the higher, the fewer machines will do */
};

static struct system system_of_tag(struct arena *a, const char *tag) {
    unsigned policy;
    const char *arch;
    if (policy_parse_tag(tag, &policy, &arch))
        return (struct system){str_printf(a, "linux_%s", arch), policy ? policy : ULONG_MAX};
    if (!str_starts(tag, "musllinux_") && !str_starts(tag, "macosx_"))
        return (struct system){tag};
    int word = (int)strcspn(tag, "_");
    char *rest = NULL;
    unsigned long age = 1000 * strtoul(tag + word + 1, &rest, 10);
    age += *rest ? strtoul(rest + 1, &rest, 10) : 0;
    return (struct system){str_printf(a, "%.*s%s", word, tag, rest), age};
}

/* Returns the system of a wheel's tags. With several tags, the oldest counts, as the wheel installs
 * there. */
static struct system system_of(struct arena *a, const struct wheel_name *name) {
    struct strlist tags = str_split(a, name->platform, "."), families = {0};
    unsigned long age = ULONG_MAX;
    for (size_t i = 0; i < tags.count; i++) {
        struct system system = system_of_tag(a, tags.items[i]);
        strlist_add_unique(a, &families, system.family);
        age = system.age < age ? system.age : age;
    }
    strlist_sort(&families);
    return (struct system){strlist_join(a, &families, "."), age};
}

static const char *local_part(const struct wheel_name *name) {
    const char *plus = strchr(name->version, '+');
    return plus ? plus + 1 : "";
}

static const char *local_without_cuda(struct arena *a, const struct wheel_name *name) {
    const char *rest = NULL;
    cuda_label_in(a, local_part(name), &rest);
    return rest;
}

enum { PROJECT, TAGS, PLATFORM, LOCAL, GROUPED_BY, VERSION = GROUPED_BY, BUILD, TRAIT_COUNT };

/* What must be equal, and how it is shown. */
struct trait {
    const char *what, *key, *shown, *hint;
};
struct traits {
    struct trait items[TRAIT_COUNT];
};

static struct traits traits_of(struct arena *a, const struct wheel_name *name) {
    const char *tags = str_printf(a, "%s-%s", name->python, name->abi);
    const char *version = version_public(a, name->version);
    return (struct traits){{
        [PROJECT] = {"the project", name_for_file(a, name->distribution), name->distribution},
        [TAGS] = {"the Python", tags, tags, "merge the wheels of each Python by themselves"},
        [PLATFORM] = {"the platform", system_of(a, name).family, name->platform},
        [LOCAL] = {"apart from CUDA, the local version", local_without_cuda(a, name), name->version,
                   "if they do belong together, give them one with `warpwheel retag`"},
        [VERSION] = {"the version", version, version, "build them from the same source"},
        [BUILD] = {"the build tag", name->build, name->build, "`warpwheel retag --build` sets it"},
    }};
}

struct error *merge_group_wheels(struct arena *a, const struct strlist *paths,
                                 struct merge_groups *out) {
    struct map by_key = {0};
    for (size_t i = 0; i < paths->count; i++) {
        struct wheel_name name;
        TRY(parse_name(a, paths->items[i], &name));
        struct traits traits = traits_of(a, &name);
        struct strbuf key = {0};
        for (size_t k = 0; k < GROUPED_BY; k++)
            strbuf_addf(a, &key, "%s ", traits.items[k].key);
        if (!map_has(&by_key, key.data))
            map_put(a, &by_key, key.data, ARENA_NEW(a, struct strlist));
        strlist_add(a, map_get(&by_key, key.data), paths->items[i]);
    }
    *out = (struct merge_groups){0};
    for (size_t i = 0; i < by_key.count; i++)
        VEC_ADD(a, out)->paths = *(struct strlist *)by_key.items[i].value;
    return NULL;
}

static struct error *compare_names(struct arena *a, const struct merge_input *left,
                                   const struct merge_input *right) {
    struct traits x = traits_of(a, &left->name), y = traits_of(a, &right->name);
    for (size_t k = 0; k < TRAIT_COUNT; k++) {
        const struct trait *trait = &x.items[k];
        if (str_eq(trait->key, y.items[k].key))
            continue;
        struct error *err =
            difference_in(a, trait->what, left, trait->shown, right, y.items[k].shown);
        return trait->hint ? error_hint(a, err, "%s", trait->hint) : err;
    }
    return NULL;
}

struct error *merge_explain_lone(struct arena *a, const char *path, const struct strlist *paths) {
    struct merge_input lone = {path}, nearest = {0};
    TRY(parse_name(a, path, &lone.name));
    struct traits own = traits_of(a, &lone.name);
    unsigned best = 0;
    for (size_t i = 0; i < paths->count; i++) {
        struct merge_input other = {paths->items[i]};
        TRY(parse_name(a, other.path, &other.name));
        struct traits theirs = traits_of(a, &other.name);
        unsigned likeness = 1;
        for (size_t k = 0; k < GROUPED_BY; k++)
            likeness = 2 * likeness + str_eq(own.items[k].key, theirs.items[k].key);
        if (other.path != path && likeness > best) {
            best = likeness;
            nearest = other;
        }
    }
    struct error *err = best ? compare_names(a, &lone, &nearest) : NULL;
    return err ? error_wrap(a, err, "no other wheel can be merged with `%s`", path)
               : error_usage(a, "merging needs at least two wheels");
}

static struct error *name_output(struct arena *a, struct merge *merge) {
    const struct wheel_name *first = &merge->inputs.items[0]->name, *strictest = first;
    for (size_t i = 1; i < merge->inputs.count; i++) {
        const struct wheel_name *name = &merge->inputs.items[i]->name;
        unsigned long age = system_of(a, name).age, most = system_of(a, strictest).age;
        if (age > most || (age == most && strcmp(name->platform, strictest->platform) < 0))
            strictest = name;
    }
    const char *local = merge->options->local_version;
    local = local ? local + (*local == '+') : local_without_cuda(a, first);
    merge->name = *strictest;
    merge->name.distribution = name_for_file(a, first->distribution);
    merge->name.version = version_normalize(
        a, str_printf(a, "%s%s%s", version_public(a, first->version), *local ? "+" : "", local));
    return merge->name.version ? NULL : error_usage(a, "`%s` is not a valid local version", local);
}

struct error *merge_names(struct arena *a, struct merge *merge) {
    for (size_t i = 0; i < merge->inputs.count; i++) {
        struct merge_input *input = merge->inputs.items[i];
        TRY(parse_name(a, input->path, &input->name));
        TRY(compare_names(a, merge->inputs.items[0], input));
    }
    return name_output(a, merge);
}

/* What all inputs require stays a requirement. The rest goes to an extra for each major. */

#define REQUIRES "Requires-Dist"
#define EXTRA_IS "extra == \""

/* Maps the canonical text of each of the input's requirements to its text as written. */
static struct map requirements_of(struct arena *a, const struct merge_input *input) {
    struct strlist texts = headers_get_all(a, &input->metadata, REQUIRES);
    struct map set = {0};
    for (size_t i = 0; i < texts.count; i++) {
        struct requirement parsed;
        const char *key = texts.items[i];
        if (succeeded(requirement_parse(a, key, &parsed))) {
            parsed.name = name_normalize(a, parsed.name);
            key = requirement_text(a, &parsed);
        }
        map_put(a, &set, key, (void *)texts.items[i]);
    }
    return set;
}

static struct map *all_requirements(struct arena *a, const struct merge *merge) {
    struct map *sets = arena_array(a, merge->inputs.count, sizeof *sets);
    for (size_t i = 0; i < merge->inputs.count; i++)
        sets[i] = requirements_of(a, merge->inputs.items[i]);
    return sets;
}

static bool is_common(const struct merge *merge, const struct map *sets, const char *key) {
    for (size_t i = 0; i < merge->inputs.count; i++)
        if (!map_has(&sets[i], key))
            return false;
    return true;
}

bool requirements_agree(struct arena *a, const struct merge *merge) {
    const struct map *sets = all_requirements(a, merge);
    for (size_t i = 0; i < merge->inputs.count; i++)
        for (size_t k = 0; k < sets[i].count; k++)
            if (!is_common(merge, sets, sets[i].items[k].key))
                return false;
    return true;
}

static enum requirement_scope scope_of(struct arena *a, const struct requirement *requirement) {
    const char *marker = requirement->marker ? marker_text(a, requirement->marker) : "";
    for (const char *at = marker; (at = strstr(at, EXTRA_IS));) {
        const char *rest = NULL;
        at += strlen(EXTRA_IS);
        if (cuda_label_in(a, str_slice(a, at, strcspn(at, "\"")), &rest) && !*rest)
            return REQUIRED_FOR_MAJOR;
    }
    return strstr(marker, "extra") ? REQUIRED_ON_REQUEST : REQUIRED_ALWAYS;
}

bool metadata_requires(struct arena *a, const struct headers *metadata, const char *package,
                       enum requirement_scope scope) {
    struct strlist texts = headers_get_all(a, metadata, REQUIRES);
    for (size_t i = 0; i < texts.count; i++) {
        struct requirement parsed;
        if (requirement_names(a, texts.items[i], package) &&
            succeeded(requirement_parse(a, texts.items[i], &parsed)) &&
            scope_of(a, &parsed) == scope)
            return true;
    }
    return false;
}

static void add_extra(struct arena *a, struct merge *merge, const char *extra) {
    headers_add_unique(a, &merge->metadata, "Provides-Extra", extra);
    strlist_add_unique(a, &merge->result->extras, extra);
}

/* Installers test a marker against one extra at a time, so what the extra `all` needs under one
 * major goes to `all-cu12`, which brings `all` and `cu12` along. */
static const char *narrow_extras(struct arena *a, struct merge *merge, const char *text,
                                 const char *own) {
    struct strbuf result = {0};
    for (const char *at; (at = strstr(text, EXTRA_IS));) {
        at += strlen(EXTRA_IS);
        strbuf_add_bytes(a, &result, text, (size_t)(at - text));
        text = at + strcspn(at, "\"");
        const char *extra = str_slice(a, at, (size_t)(text - at));
        if (cuda_label_in(a, extra, NULL)) {
            strbuf_add(a, &result, extra);
            continue;
        }
        const char *narrow = name_normalize(a, str_printf(a, "%s-%s", extra, own));
        strbuf_add(a, &result, narrow);
        if (!strlist_has(&merge->result->extras, narrow))
            report_note(
                "the extra `%s` differs by major; for all of it under CUDA %s, install `%s`", extra,
                own + strlen("cu"), narrow);
        add_extra(a, merge, narrow);
        headers_add_unique(a, &merge->metadata, REQUIRES,
                           str_printf(a, "%s[%s,%s]; " EXTRA_IS "%s\"",
                                      headers_get(&merge->metadata, "Name"), extra, own, narrow));
    }
    strbuf_add(a, &result, text);
    return result.data;
}

static struct error *add_for_major(struct arena *a, struct merge *merge, const char *text,
                                   const struct merge_input *input) {
    struct requirement requirement;
    struct error *err = requirement_parse(a, text, &requirement);
    if (err)
        return error_new(a, "`%s` has an invalid requirement: %s", input->path, error_text(a, err));
    const char *own = str_printf(a, "cu%u", input->major);
    if (requirement.marker && strstr(marker_text(a, requirement.marker), EXTRA_IS)) {
        text = narrow_extras(a, merge, requirement_text(a, &requirement), own);
    } else {
        if (requirement_names(a, text, "torch"))
            report_warning("only the build for CUDA %u requires `%s`, so that holds only with the "
                           "extra `%s`",
                           input->major, text, own);
        requirement.marker = marker_with_extra(a, requirement.marker, own);
        text = requirement_text(a, &requirement);
    }
    headers_add_unique(a, &merge->metadata, REQUIRES, text);
    return NULL;
}

/* Replaces `Requires-Dist` in `merge->metadata`, and adds the extras. */
static struct error *merge_requirements(struct arena *a, struct merge *merge) {
    if (requirements_agree(a, merge))
        return NULL;
    const struct map *sets = all_requirements(a, merge), *newest = &sets[merge->inputs.count - 1];
    headers_remove(&merge->metadata, REQUIRES);
    for (size_t k = 0; k < newest->count; k++)
        if (is_common(merge, sets, newest->items[k].key))
            headers_add(a, &merge->metadata, REQUIRES, newest->items[k].value);
    for (size_t i = 0; i < merge->inputs.count; i++)
        add_extra(a, merge, str_printf(a, "cu%u", merge->inputs.items[i]->major));
    for (size_t i = 0; i < merge->inputs.count; i++)
        for (size_t k = 0; k < sets[i].count; k++)
            if (!is_common(merge, sets, sets[i].items[k].key))
                TRY(add_for_major(a, merge, sets[i].items[k].value, merge->inputs.items[i]));
    return NULL;
}

/* METADATA and WHEEL of the merged wheel. They start as the newest major's. */

/* In lower case. A build may add values to the first; the others are merged by their own rules. */
static const char *const united[] = {"classifier", "dynamic",        "license-file",
                                     "platform",   "provides-extra", "requires-external",
                                     NULL};
static const char *const handled[] = {"metadata-version", "name", "version", "requires-dist", NULL};

static const char *values_of(struct arena *a, const struct merge_input *input, const char *field) {
    struct strlist values = headers_get_all(a, &input->metadata, field);
    strlist_sort(&values);
    return values.count ? strlist_join(a, &values, "\n") : NULL;
}

static struct error *compare_field(struct arena *a, const struct merge_input *left,
                                   const struct merge_input *right, const char *field) {
    const char *x = values_of(a, left, field), *y = values_of(a, right, field);
    const char *what = str_printf(a, "`%s` in METADATA", field);
    if (str_eq(x, y))
        return NULL;
    bool is_long = (x && strchr(x, '\n')) || (y && strchr(y, '\n'));
    return is_long ? difference_in_text(a, what, left, x ? x : "", right, y ? y : "")
                   : difference_in(a, what, left, x, right, y);
}

static const char *body_of(struct arena *a, const struct merge_input *input) {
    return input->metadata.body ? str_replace(a, input->metadata.body, "\r\n", "\n") : "";
}

static struct error *compare(struct arena *a, const struct merge_input *left,
                             const struct merge_input *right) {
    const struct headers *both[] = {&left->metadata, &right->metadata};
    struct map seen = {0};
    for (size_t side = 0; side < ARRAY_LEN(both); side++)
        for (size_t i = 0; i < both[side]->count; i++) {
            const char *field = both[side]->items[i].name, *lower = str_lower(a, field);
            if (!str_in(lower, united) && !str_in(lower, handled) && map_add(a, &seen, lower))
                TRY(compare_field(a, left, right, field));
        }
    const char *x = body_of(a, left), *y = body_of(a, right);
    return str_eq(x, y) ? NULL : difference_in_text(a, "the description", left, x, right, y);
}

static struct error *expect_version(struct arena *a, const struct merge_input *input) {
    const char *stated = headers_get(&input->metadata, "Version");
    struct version inside, outside;
    if (stated && version_parse(a, stated, &inside) &&
        version_parse(a, input->name.version, &outside)) {
        inside.local = outside.local = NULL;
        if (!version_compare(&inside, &outside))
            return NULL;
    }
    return error_new(a, "METADATA in `%s` has the version `%s`", input->path, stated ? stated : "");
}

static void unite(struct arena *a, struct headers *merged, const struct headers *other) {
    for (size_t i = 0; i < other->count; i++) {
        const struct header *header = &other->items[i];
        if (str_in(str_lower(a, header->name), united))
            headers_add_unique(a, merged, header->name, header->value);
    }
}

static void raise_format(struct arena *a, struct headers *merged, const char *version) {
    const char *present = headers_get(merged, "Metadata-Version");
    if (version && (!present || version_compare_numbers(version, present) > 0))
        headers_set(a, merged, "Metadata-Version", version);
}

static void merge_info(struct arena *a, struct merge *merge, const struct merge_input *newest) {
    bool is_pure = true;
    for (size_t i = 0; i < merge->inputs.count; i++)
        is_pure &= merge->inputs.items[i]->contents.wheel.info.root_is_purelib;
    for (size_t i = 0; i < merge->files.count; i++) {
        const struct merge_file *file = file_at(merge, i);
        is_pure &= !strstr(file->newest->entry->name, ".data/platlib/");
    }
    merge->info = headers_copy(a, &newest->info);
    headers_set(a, &merge->info, "Root-Is-Purelib", is_pure ? "true" : "false");
    wheel_info_follow(a, &merge->info, &merge->name);
}

struct error *merge_metadata(struct arena *a, struct merge *merge) {
    const struct merge_input *newest = merge->inputs.items[merge->inputs.count - 1];
    merge->metadata = headers_copy(a, &newest->metadata);
    for (size_t i = 0; i < merge->inputs.count; i++) {
        const struct merge_input *input = merge->inputs.items[i];
        TRY(expect_version(a, input));
        TRY(error_hint(a, compare(a, input, newest), "build them from the same source"));
        unite(a, &merge->metadata, &input->metadata);
        raise_format(a, &merge->metadata, headers_get(&input->metadata, "Metadata-Version"));
    }
    headers_set(a, &merge->metadata, "Version", merge->name.version);
    TRY(merge_requirements(a, merge));
    if (merge->result->extras.count)
        raise_format(a, &merge->metadata, "2.1");
    merge_info(a, merge, newest);
    return NULL;
}
