/* The inputs of a merge: their files, and how those differ. */
#include "base/path.h"
#include "base/report.h"
#include "project/requirement.h"
#include "toolchain/nvidia.h"
#include "wheel/inspect/inspect.h"
#include "wheel/merge/internal.h"
#include "wheel/python_source.h"
#include "wheel/wheel.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Showing why wheels do not belong together. */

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

/* Returns the copy's text, or NULL if it is large, binary or not UTF-8. */
static const char *plain_text(struct arena *a, const struct copy *copy) {
    const char *text = NULL;
    if (!copy || copy->entry->size > LARGEST_TEXT || failed(copy_text(a, copy, &text)))
        return NULL;
    bool is_whole = copy->text || strlen(text) == copy->entry->size;
    return is_whole && str_is_utf8(text, strlen(text)) ? text : NULL;
}

static const char *summary(struct arena *a, const struct copy *copy) {
    return copy ? str_printf(a, "%s, SHA-256 %.16s", str_from_size(a, copy->entry->size),
                             digest_hex(a, &copy->digest))
                : NULL;
}

struct error *difference_in_file(struct arena *a, const struct merge *merge,
                                 const struct merge_file *file, const struct strlist *others) {
    const struct copy *newest = file->newest;
    size_t odd = 0;
    for (size_t i = 0; i < merge->inputs.count; i++)
        if (file->copies[i] ? !digest_eq(&file->copies[i]->digest, &newest->digest)
                            : !file->conflicts)
            odd = i;
    const struct merge_input *input = merge->inputs.items[odd];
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

/* Reading the inputs, and lining up their files. */

struct input_reader {
    const struct merge *merge;
    struct arena *arenas; /* these two, for each input */
    struct error **errors;
    atomic_size_t next;
};

static void read_some_inputs(void *context, unsigned thread) {
    (void)thread;
    struct input_reader *s = context;
    for (size_t i; (i = atomic_fetch_add(&s->next, 1)) < s->merge->inputs.count;) {
        struct merge_input *input = s->merge->inputs.items[i];
        s->errors[i] = contents_read_wheel(&s->arenas[i], input->path,
                                           CONTENTS_HASHES | CONTENTS_LAYOUTS, &input->contents);
    }
}

/* Reads the inputs in parallel, since one library is often most of a wheel and keeps only one core
 * busy. */
static struct error *read_all_inputs(struct arena *a, const struct merge *merge) {
    size_t count = merge->inputs.count;
    struct input_reader s = {merge, arena_array(a, count, sizeof(struct arena)),
                             arena_array(a, count, sizeof(struct error *))};
    os_run_threads(count < os_cpu_count() ? (unsigned)count : os_cpu_count(), read_some_inputs, &s);
    for (size_t i = 0; i < count; i++)
        arena_adopt(a, &s.arenas[i]);
    for (size_t i = 0; i < count; i++)
        TRY(s.errors[i]);
    return NULL;
}

static struct error *verify(struct arena *a, const struct merge_input *input) {
    const struct wheel *wheel = &input->contents.wheel;
    struct digest *digests = arena_array(a, wheel->zip.count, sizeof *digests);
    for (size_t i = 0; i < wheel->zip.count; i++) {
        const struct wheel_member *member = &input->contents.members[i];
        const char *damage = member->damage, *name = wheel->zip.entries[i].name;
        if (!damage && (strstr(path_base(name), ".so") || str_ends(name, ".pyd")))
            damage = member->binary_damage;
        if (damage)
            return error_new(a, "cannot read `%s` in `%s`: %s", name, input->path, damage);
        digests[i] = member->digest;
    }
    return wheel_compare_record(a, wheel, digests);
}

static struct error *read_headers(struct arena *a, struct merge_input *input) {
    TRY(wheel_read_headers(a, &input->contents.wheel, &input->metadata, &input->info));
    if (!headers_get(&input->metadata, "Name"))
        return error_new(a, "METADATA in `%s` has no `Name`", input->path);
    return NULL;
}

struct error *copy_text(struct arena *a, const struct copy *copy, const char **text) {
    char *data = NULL;
    if (!copy->text)
        TRY(zip_read(a, copy->zip, copy->entry, &data, NULL));
    *text = data ? data : copy->text;
    return NULL;
}

/* A hook names one build's folders, so it is no part of what is compared. */
static struct error *remove_dll_hook(struct arena *a, struct merge *merge, struct copy *copy) {
    const char *text = NULL;
    TRY(copy_text(a, copy, &text));
    copy->text = dll_hook_remove(a, text, &merge->dll_dirs);
    copy->had_dll_hook = copy->text != NULL;
    if (copy->text)
        copy->digest = hash_bytes(copy->text, strlen(copy->text));
    return NULL;
}

/* NULL for the files that are written anew. */
static const char *installed_path(struct arena *a, const struct merge *merge,
                                  const struct wheel *wheel, const char *member) {
    const char *info_file = path_below(member, wheel->dist_info);
    if (!info_file)
        return wheel_installed_path(a, wheel, member);
    bool is_rewritten = str_eq(info_file, "METADATA") || str_eq(info_file, "WHEEL") ||
                        wheel_is_record(wheel->dist_info, member);
    return is_rewritten ? NULL : path_join(a, wheel_dist_info(a, &merge->name), info_file);
}

static struct error *list_copies(struct arena *a, struct merge *merge, struct merge_input *input) {
    const struct wheel *wheel = &input->contents.wheel;
    for (size_t i = 0; i < wheel->zip.count; i++) {
        const struct zip_entry *entry = &wheel->zip.entries[i];
        const struct wheel_member *member = &input->contents.members[i];
        const char *installed = entry->is_dir ? NULL : installed_path(a, merge, wheel, entry->name);
        if (!installed)
            continue;
        if (map_has(&input->copies, installed))
            return error_new(a, "`%s` installs two files as `%s`", input->path, installed);
        struct copy *copy = ARENA_NEW(a, struct copy);
        *copy = (struct copy){input,          &wheel->zip,   entry,         NULL,
                              member->digest, member->facts, member->layout};
        map_put(a, &input->copies, installed, copy);
        if (str_starts(merge->name.platform, "win") && str_ends(installed, "/__init__.py"))
            TRY(remove_dll_hook(a, merge, copy));
    }
    return NULL;
}

struct error *merge_read_inputs(struct arena *a, struct merge *merge) {
    TRY(read_all_inputs(a, merge));
    for (size_t i = 0; i < merge->inputs.count; i++) {
        TRY(verify(a, merge->inputs.items[i]));
        TRY(read_headers(a, merge->inputs.items[i]));
        TRY(list_copies(a, merge, merge->inputs.items[i]));
    }
    return NULL;
}

/* What goes to site-packages lies at the top of the output, wherever an input had it. */
static const char *member_name(struct arena *a, const struct merge *merge, const char *installed,
                               const struct copy *copy) {
    const char *data = path_below(copy->entry->name, copy->input->contents.wheel.data_dir);
    if (!data || str_starts(data, "purelib/") || str_starts(data, "platlib/"))
        return installed;
    return path_join(a, wheel_data_dir(a, &merge->name), data);
}

static void add_copy(struct arena *a, struct merge *merge, size_t input, const char *installed,
                     struct copy *copy) {
    struct merge_file *file = map_get(&merge->files, installed);
    if (!file) {
        file = ARENA_NEW(a, struct merge_file);
        *file = (struct merge_file){installed, member_name(a, merge, installed, copy),
                                    arena_array(a, merge->inputs.count, sizeof(struct copy *))};
        map_put(a, &merge->files, installed, file);
    }
    file->conflicts |= file->newest && !digest_eq(&file->newest->digest, &copy->digest);
    file->newest = file->copies[input] = copy;
    file->is_everywhere = true;
    for (size_t i = 0; i < merge->inputs.count; i++)
        file->is_everywhere &= file->copies[i] != NULL;
}

void merge_index_files(struct arena *a, struct merge *merge) {
    for (size_t i = 0; i < merge->inputs.count; i++) {
        const struct map *copies = &merge->inputs.items[i]->copies;
        for (size_t k = 0; k < copies->count; k++)
            add_copy(a, merge, i, copies->items[k].key, copies->items[k].value);
    }
}

struct merge_file *file_at(const struct merge *merge, size_t index) {
    return merge->files.items[index].value;
}

bool file_differs(const struct merge_file *file) {
    return file->conflicts || !file->is_everywhere;
}

bool file_is_source(const struct merge_file *file) {
    return str_ends(file->installed, ".py");
}

bool file_is_init(const struct merge_file *file) {
    return str_ends(file->installed, "/__init__.py");
}

bool file_is_extension(const struct merge_file *file) {
    return file->newest->facts && file->newest->facts->python_modules.count;
}

bool file_is_loadable(const struct merge_file *file) {
    return file->newest->facts && binary_is_loadable(file->newest->facts);
}
