#include "wheel/verify.h"

#include "base/report.h"
#include "project/requirement.h"

bool wheel_is_record(const char *dist_info, const char *member) {
    static const char *const files[] = {"/RECORD", "/RECORD.jws", "/RECORD.p7s", NULL};
    const char *file = str_after(member, dist_info);
    return file && str_in(file, files);
}

/* A tool that appends to RECORD leaves a stale row beside the right one, so any row may match. */
static enum record_match best_match(struct arena *a, const struct record *record, const char *name,
                                    const struct digest *digest) {
    const struct record_row *first = record_find(record, name);
    enum record_match match = first ? record_compare(a, first, digest) : RECORD_NO_HASH;
    if (match != RECORD_DIFFERS)
        return match;
    for (const struct record_row *row = first + 1; row < record->items + record->count; row++)
        if (str_eq(row->path, name) && record_compare(a, row, digest) == RECORD_MATCHES)
            return RECORD_MATCHES;
    return RECORD_DIFFERS;
}

struct error *wheel_compare_record(struct arena *a, const struct wheel *wheel,
                                   const struct digest *digests) {
    struct strlist unverified = {0};
    for (size_t i = 0; i < wheel->zip.count; i++) {
        const struct zip_entry *entry = &wheel->zip.entries[i];
        if (entry->is_dir || wheel_is_record(wheel->dist_info, entry->name))
            continue;
        enum record_match match = best_match(a, &wheel->record, entry->name, &digests[i]);
        if (match == RECORD_DIFFERS)
            return error_hint(
                a,
                error_new(a, "`%s` in `%s` does not match its hash in RECORD", entry->name,
                          wheel->zip.path),
                "if it was changed on purpose, extract the wheel with `unzip` and run "
                "`warpwheel pack` on the folder");
        if (match != RECORD_MATCHES)
            strlist_add(a, &unverified, entry->name);
    }
    if (unverified.count)
        report_warning("RECORD has no SHA-256 hash for %zu member%s, such as `%s`",
                       unverified.count, str_plural(unverified.count), unverified.items[0]);
    return NULL;
}

struct error *wheel_read_headers(struct arena *a, const struct wheel *wheel,
                                 struct headers *metadata, struct headers *info) {
    const char *path = wheel->zip.path;
    if (!wheel->metadata_text || !wheel->info_text)
        return error_new(a, "`%s` has no `%s/%s`", path, wheel->dist_info,
                         wheel->metadata_text ? "WHEEL" : "METADATA");
    *metadata = headers_parse(a, wheel->metadata_text);
    *info = headers_parse(a, wheel->info_text);
    const char *project = headers_get(metadata, "Name");
    if (!project || str_eq(name_for_file(a, project), name_for_file(a, wheel->name.distribution)))
        return NULL;
    return error_hint(a, error_new(a, "`%s` holds the project `%s`", path, project),
                      "give the file back a name that starts with `%s-`",
                      name_for_file(a, project));
}
