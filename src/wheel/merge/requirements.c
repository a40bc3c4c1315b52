/* What all inputs require stays a requirement. The rest goes to an extra for each major. */
#include "base/report.h"
#include "project/requirement.h"
#include "wheel/merge/job.h"

#include <string.h>

#define REQUIRES "Requires-Dist"
#define EXTRA_IS "extra == \""

/* From each requirement's canonical text to the text as written. */
static struct map requirements_of(struct arena *a, const struct merge_input *input) {
    struct strlist texts = headers_get_all(a, &input->metadata, REQUIRES);
    struct map set = {0};
    for (size_t i = 0; i < texts.count; i++) {
        struct requirement parsed;
        const char *key = texts.items[i];
        if (!requirement_parse(a, key, &parsed)) {
            parsed.name = name_normalize(a, parsed.name);
            key = requirement_text(a, &parsed);
        }
        map_put(a, &set, key, (void *)texts.items[i]);
    }
    return set;
}

static struct map *all_requirements(struct arena *a, const struct merge_job *job) {
    struct map *sets = arena_array(a, job->inputs.count, sizeof *sets);
    for (size_t i = 0; i < job->inputs.count; i++)
        sets[i] = requirements_of(a, job->inputs.items[i]);
    return sets;
}

static bool is_common(const struct merge_job *job, const struct map *sets, const char *key) {
    for (size_t i = 0; i < job->inputs.count; i++)
        if (!map_has(&sets[i], key))
            return false;
    return true;
}

bool requirements_agree(struct arena *a, const struct merge_job *job) {
    const struct map *sets = all_requirements(a, job);
    for (size_t i = 0; i < job->inputs.count; i++)
        for (size_t k = 0; k < sets[i].count; k++)
            if (!is_common(job, sets, sets[i].items[k].key))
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
            !requirement_parse(a, texts.items[i], &parsed) && scope_of(a, &parsed) == scope)
            return true;
    }
    return false;
}

static void add_extra(struct arena *a, struct merge_job *job, const char *extra) {
    headers_add_unique(a, &job->metadata, "Provides-Extra", extra);
    strlist_add_unique(a, &job->result->extras, extra);
}

/* Installers test a marker against one extra at a time, so what the extra `all` needs under one
 * major goes to `all-cu12`, which brings `all` and `cu12` along. */
static const char *narrow_extras(struct arena *a, struct merge_job *job, const char *text,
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
        if (!strlist_has(&job->result->extras, narrow))
            report_note(
                "the extra `%s` differs by major; for all of it under CUDA %s, install `%s`", extra,
                own + strlen("cu"), narrow);
        add_extra(a, job, narrow);
        headers_add_unique(a, &job->metadata, REQUIRES,
                           str_printf(a, "%s[%s,%s]; " EXTRA_IS "%s\"",
                                      headers_get(&job->metadata, "Name"), extra, own, narrow));
    }
    strbuf_add(a, &result, text);
    return result.data;
}

static struct error *add_for_major(struct arena *a, struct merge_job *job, const char *text,
                                   const struct merge_input *input) {
    struct requirement requirement;
    struct error *err = requirement_parse(a, text, &requirement);
    if (err)
        return error_new(a, "`%s` has an invalid requirement: %s", input->path, error_text(a, err));
    const char *own = str_printf(a, "cu%u", input->major);
    if (requirement.marker && strstr(marker_text(a, requirement.marker), EXTRA_IS)) {
        text = narrow_extras(a, job, requirement_text(a, &requirement), own);
    } else {
        if (requirement_names(a, text, "torch"))
            report_warning("only the build for CUDA %u requires `%s`, so that holds only with the "
                           "extra `%s`",
                           input->major, text, own);
        requirement.marker = marker_with_extra(a, requirement.marker, own);
        text = requirement_text(a, &requirement);
    }
    headers_add_unique(a, &job->metadata, REQUIRES, text);
    return NULL;
}

struct error *merge_requirements(struct arena *a, struct merge_job *job) {
    if (requirements_agree(a, job))
        return NULL;
    const struct map *sets = all_requirements(a, job), *newest = &sets[job->inputs.count - 1];
    headers_remove(&job->metadata, REQUIRES);
    for (size_t k = 0; k < newest->count; k++)
        if (is_common(job, sets, newest->items[k].key))
            headers_add(a, &job->metadata, REQUIRES, newest->items[k].value);
    for (size_t i = 0; i < job->inputs.count; i++)
        add_extra(a, job, str_printf(a, "cu%u", job->inputs.items[i]->major));
    for (size_t i = 0; i < job->inputs.count; i++)
        for (size_t k = 0; k < sets[i].count; k++)
            if (!is_common(job, sets, sets[i].items[k].key))
                TRY(add_for_major(a, job, sets[i].items[k].value, job->inputs.items[i]));
    return NULL;
}
