/* What file names tell: which wheels belong together, and what the merged one is called. */
#include "project/requirement.h"
#include "wheel/merge/job.h"
#include "wheel/policy.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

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

/* A wheel with several tags installs wherever the oldest does. */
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
    return err ? error_wrap(a, err, "no other wheel goes with `%s`", path)
               : error_usage(a, "merging needs at least two wheels");
}

static struct error *name_output(struct arena *a, struct merge_job *job) {
    const struct wheel_name *first = &job->inputs.items[0]->name, *strictest = first;
    for (size_t i = 1; i < job->inputs.count; i++) {
        const struct wheel_name *name = &job->inputs.items[i]->name;
        unsigned long age = system_of(a, name).age, most = system_of(a, strictest).age;
        if (age > most || (age == most && strcmp(name->platform, strictest->platform) < 0))
            strictest = name;
    }
    const char *local = job->options->local_version;
    local = local ? local + (*local == '+') : local_without_cuda(a, first);
    job->name = *strictest;
    job->name.distribution = name_for_file(a, first->distribution);
    job->name.version = version_normalize(
        a, str_printf(a, "%s%s%s", version_public(a, first->version), *local ? "+" : "", local));
    return job->name.version ? NULL : error_usage(a, "`%s` is not a valid local version", local);
}

struct error *merge_names(struct arena *a, struct merge_job *job) {
    for (size_t i = 0; i < job->inputs.count; i++) {
        struct merge_input *input = job->inputs.items[i];
        TRY(parse_name(a, input->path, &input->name));
        TRY(compare_names(a, job->inputs.items[0], input));
    }
    return name_output(a, job);
}
