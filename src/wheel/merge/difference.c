/* Showing why wheels do not belong together. */
#include "wheel/merge/job.h"

#include <string.h>

enum { LONGEST_SHOWN = 100, CONTEXT = 30, LARGEST_TEXT = 4 << 20, OTHERS_SHOWN = 5 };

static const char *side(struct arena *a, const struct merge_input *input, const char *value) {
    return str_printf(a, "\n    %s\n      %s", input->path, value ? value : "(none)");
}

struct error *difference_in(struct arena *a, const char *what, const struct merge_input *left,
                            const char *left_value, const struct merge_input *right,
                            const char *right_value) {
    return error_new(a, "%s differs:%s%s", what, side(a, left, left_value),
                     side(a, right, right_value));
}

static const char *excerpt(struct arena *a, const char *line, size_t skip) {
    if (!*line)
        return "(the end)";
    size_t length = strcspn(line + skip, "\n");
    return str_printf(a, "%s%.*s%s", skip ? "..." : "",
                      (int)(length < LONGEST_SHOWN ? length : LONGEST_SHOWN), line + skip,
                      length > LONGEST_SHOWN ? "..." : "");
}

struct error *difference_in_text(struct arena *a, const char *what, const struct merge_input *left,
                                 const char *left_text, const struct merge_input *right,
                                 const char *right_text) {
    size_t line = 1, start = 0, at = 0;
    for (; left_text[at] && left_text[at] == right_text[at]; at++)
        if (left_text[at] == '\n') {
            line++;
            start = at + 1;
        }
    size_t skip = at - start > LONGEST_SHOWN - CONTEXT ? at - start - CONTEXT : 0;
    return difference_in(a, str_printf(a, "line %zu of %s", line, what), left,
                         excerpt(a, left_text + start, skip), right,
                         excerpt(a, right_text + start, skip));
}

/* NULL for anything else. */
static const char *plain_text(struct arena *a, const struct copy *copy) {
    const char *text = NULL;
    if (!copy || copy->entry->size > LARGEST_TEXT || copy_text(a, copy, &text))
        return NULL;
    bool is_whole = copy->text || strlen(text) == copy->entry->size;
    return is_whole && str_is_utf8(text, strlen(text)) ? text : NULL;
}

static const char *summary(struct arena *a, const struct copy *copy) {
    return copy ? str_printf(a, "%s, SHA-256 %.16s", str_from_size(a, copy->entry->size),
                             digest_hex(a, &copy->digest))
                : NULL;
}

struct error *difference_in_file(struct arena *a, const struct merge_job *job,
                                 const struct merge_file *file, const struct strlist *others) {
    const struct copy *newest = file->newest;
    size_t odd = 0;
    for (size_t i = 0; i < job->inputs.count; i++)
        if (file->copies[i] ? !digest_eq(&file->copies[i]->digest, &newest->digest)
                            : !file->conflicts)
            odd = i;
    const struct merge_input *input = job->inputs.items[odd];
    const char *what = str_printf(a, "`%s`", file->member);
    const char *odd_text = plain_text(a, file->copies[odd]), *text = plain_text(a, newest);
    struct error *err = odd_text && text
                            ? difference_in_text(a, what, input, odd_text, newest->input, text)
                            : difference_in(a, what, input, summary(a, file->copies[odd]),
                                            newest->input, summary(a, newest));
    if (!others || !others->count)
        return err;
    struct strlist shown = *others;
    shown.count = others->count < OTHERS_SHOWN ? others->count : OTHERS_SHOWN;
    return error_new(a, "%s\n    also: `%s`%s", err->message, strlist_join(a, &shown, "`, `"),
                     others->count > shown.count
                         ? str_printf(a, " and %zu more", others->count - shown.count)
                         : "");
}
