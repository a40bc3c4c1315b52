/* METADATA and WHEEL of the merged wheel. They start as the newest major's. */
#include "project/requirement.h"
#include "wheel/merge/job.h"

#include <string.h>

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

static void merge_info(struct arena *a, struct merge_job *job, const struct merge_input *newest) {
    bool is_pure = true;
    for (size_t i = 0; i < job->inputs.count; i++)
        is_pure &= job->inputs.items[i]->survey.wheel.info.root_is_purelib;
    for (size_t i = 0; i < job->files.count; i++) {
        const struct merge_file *file = file_at(job, i);
        is_pure &= !strstr(file->newest->entry->name, ".data/platlib/");
    }
    job->info = headers_copy(a, &newest->info);
    headers_set(a, &job->info, "Root-Is-Purelib", is_pure ? "true" : "false");
    wheel_info_follow(a, &job->info, &job->name);
}

struct error *merge_metadata(struct arena *a, struct merge_job *job) {
    const struct merge_input *newest = job->inputs.items[job->inputs.count - 1];
    job->metadata = headers_copy(a, &newest->metadata);
    for (size_t i = 0; i < job->inputs.count; i++) {
        const struct merge_input *input = job->inputs.items[i];
        TRY(expect_version(a, input));
        TRY(error_hint(a, compare(a, input, newest), "build them from the same source"));
        unite(a, &job->metadata, &input->metadata);
        raise_format(a, &job->metadata, headers_get(&input->metadata, "Metadata-Version"));
    }
    headers_set(a, &job->metadata, "Version", job->name.version);
    TRY(merge_requirements(a, job));
    if (job->result->extras.count)
        raise_format(a, &job->metadata, "2.1");
    merge_info(a, job, newest);
    return NULL;
}
