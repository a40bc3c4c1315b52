#include "wheel/wheel.h"

#include "base/path.h"
#include "base/version.h"

#include <stdlib.h>
#include <string.h>

#define DIST_INFO ".dist-info"

/* Once parsed, these files take many times their size. METADATA holds the README. */
enum { MAX_METADATA_SIZE = 16 << 20, MAX_WHEEL_SIZE = 64 << 10 };

struct wheel_info wheel_info_parse(struct arena *a, const char *text) {
    struct headers headers = headers_parse(a, text);
    const char *purelib = headers_get(&headers, "Root-Is-Purelib");
    return (struct wheel_info){.wheel_version = headers_get(&headers, "Wheel-Version"),
                               .generator = headers_get(&headers, "Generator"),
                               .build = headers_get(&headers, "Build"),
                               .root_is_purelib = purelib && str_eq_nocase(purelib, "true"),
                               .tags = headers_get_all(a, &headers, "Tag")};
}

void wheel_info_follow(struct arena *a, struct headers *info, const struct wheel_name *name) {
    headers_remove(info, "Build");
    headers_remove(info, "Tag");
    if (name->build)
        headers_add(a, info, "Build", name->build);
    struct strlist tags = wheel_name_tags(a, name);
    for (size_t i = 0; i < tags.count; i++)
        headers_add(a, info, "Tag", tags.items[i]);
}

char *wheel_info_text(struct arena *a, const struct wheel_name *name, bool root_is_purelib) {
    struct headers info = {0};
    headers_add(a, &info, "Wheel-Version", "1.0");
    headers_add(a, &info, "Generator", "warpwheel " WARPWHEEL_VERSION);
    headers_add(a, &info, "Root-Is-Purelib", root_is_purelib ? "true" : "false");
    wheel_info_follow(a, &info, name);
    return headers_text(a, &info);
}

/* The length of a name's first component if that is a `.dist-info` folder, or 0. */
static size_t dist_info_length(const char *member) {
    size_t length = strcspn(member, "/"), ending = strlen(DIST_INFO);
    bool matches = member[length] && length > ending &&
                   memcmp(member + length - ending, DIST_INFO, ending) == 0;
    return matches ? length : 0;
}

static struct error *find_dist_info(struct arena *a, struct wheel *wheel) {
    for (size_t i = 0; i < wheel->zip.count; i++) {
        const struct zip_entry *entry = &wheel->zip.entries[i];
        size_t length = dist_info_length(entry->name);
        if (!length || entry->is_dir)
            continue;
        const char *folder = str_slice(a, entry->name, length);
        if (wheel->dist_info && !str_eq(folder, wheel->dist_info))
            return error_new(a, "it has both `%s` and `%s`", wheel->dist_info, folder);
        wheel->dist_info = folder;
    }
    if (!wheel->dist_info)
        return error_new(a, "it has no `" DIST_INFO "` folder");
    int stem = (int)(strlen(wheel->dist_info) - strlen(DIST_INFO));
    wheel->data_dir = str_printf(a, "%.*s.data", stem, wheel->dist_info);
    return NULL;
}

/* Room for each member's row, with its name quoted and any hash, and for some stale rows. */
static uint64_t max_record_size(const struct zip *zip) {
    enum { FOR_HASH_AND_SIZE = 200, FOR_STALE_ROWS = 4 << 20 };
    uint64_t size = FOR_STALE_ROWS;
    for (size_t i = 0; i < zip->count; i++)
        size += 2 * strlen(zip->entries[i].name) + FOR_HASH_AND_SIZE;
    return size;
}

static struct error *read_info_file(struct arena *a, const struct wheel *wheel, const char *file,
                                    uint64_t max_size, const char **text) {
    const struct zip_entry *entry = zip_find(&wheel->zip, path_join(a, wheel->dist_info, file));
    char *data = NULL;
    size_t size = 0;
    if (entry && entry->size > max_size)
        return error_new(a, "`%s` is over the limit of %s", entry->name,
                         str_from_size(a, max_size));
    if (entry)
        TRY(zip_read(a, &wheel->zip, entry, &data, &size));
    if (data && strlen(data) != size)
        return error_new(a, "`%s` holds a NUL, so it is not text", entry->name);
    *text = data;
    return NULL;
}

static struct error *read_dist_info(struct arena *a, struct wheel *wheel) {
    TRY(find_dist_info(a, wheel));
    TRY(read_info_file(a, wheel, "METADATA", MAX_METADATA_SIZE, &wheel->metadata_text));
    TRY(read_info_file(a, wheel, "WHEEL", MAX_WHEEL_SIZE, &wheel->info_text));
    TRY(read_info_file(a, wheel, "RECORD", max_record_size(&wheel->zip), &wheel->record_text));
    if (wheel->info_text)
        wheel->info = wheel_info_parse(a, wheel->info_text);
    if (!wheel->record_text)
        return NULL;
    return record_parse(a, wheel->record_text, strlen(wheel->record_text), &wheel->record);
}

struct error *wheel_open(struct arena *a, const char *path, struct wheel *out) {
    *out = (struct wheel){0};
    TRY(zip_open(a, path, &out->zip));
    struct error *err = wheel_name_parse(a, path, &out->name);
    if (!err)
        err = error_wrap(a, read_dist_info(a, out), "`%s` is not a sound wheel", path);
    if (err)
        wheel_close(out);
    return err;
}

void wheel_close(struct wheel *wheel) {
    zip_close(&wheel->zip);
}

const char *wheel_installed_path(struct arena *a, const struct wheel *wheel, const char *member) {
    static const struct {
        const char *scheme, *place;
    } schemes[] = {
        {"/purelib/", ""},
        {"/platlib/", ""},
        {"/scripts/", "../../../bin/"},
        {"/data/", "../../../"},
        {"/headers/", "../../../include/"},
    };
    const char *inside = str_after(member, wheel->data_dir);
    for (size_t i = 0; inside && i < ARRAY_LEN(schemes); i++) {
        const char *rest = str_after(inside, schemes[i].scheme);
        if (rest)
            return str_printf(a, "%s%s", schemes[i].place, rest);
    }
    return member;
}

static int in_wheel_order(const void *left, const void *right) {
    const char *x = ((const struct zip_member *)left)->name;
    const char *y = ((const struct zip_member *)right)->name;
    int order = (dist_info_length(x) != 0) - (dist_info_length(y) != 0);
    return order ? order : strcmp(x, y);
}

static struct error *write_with_record(struct arena *a, struct zip_writer *writer,
                                       const char *record_name, struct zip_members *members) {
    if (members->count)
        qsort(members->items, members->count, sizeof *members->items, in_wheel_order);
    TRY(zip_writer_add(a, writer, members->items, members->count));

    struct strbuf text = {0};
    for (size_t i = 0; i < members->count; i++) {
        const struct zip_member *member = &members->items[i];
        record_add_row(a, &text, member->name, &member->digest, member->size);
    }
    record_add_row(a, &text, record_name, NULL, 0);
    struct zip_member record = {.name = record_name, .data = text.data, .size = text.size};
    TRY(zip_writer_add(a, writer, &record, 1));
    return zip_writer_commit(a, writer);
}

struct error *wheel_write(struct arena *a, const struct wheel_name *name,
                          struct zip_members *members, const char *out_dir, const char **path) {
    TRY(wheel_name_validate(a, name));
    *path = path_join(a, out_dir, wheel_file_name(a, name));
    struct zip_writer *writer = NULL;
    struct error *err = zip_writer_begin(a, *path, 0, &writer);
    if (!err)
        err =
            write_with_record(a, writer, path_join(a, wheel_dist_info(a, name), "RECORD"), members);
    zip_writer_discard(writer);
    return error_wrap(a, err, "cannot write `%s`", *path);
}
