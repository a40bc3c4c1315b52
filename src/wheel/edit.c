#include "wheel/edit.h"

#include "base/path.h"
#include "base/report.h"
#include "format/version.h"
#include "wheel/wheel.h"

#include <string.h>

struct error *wheel_edit_open(struct arena *a, const char *path, struct wheel_edit *edit) {
    *edit = (struct wheel_edit){0};
    struct wheel *wheel = &edit->wheel;
    TRY(wheel_open(a, path, wheel));
    TRY(wheel_read_headers(a, wheel, &edit->metadata, &edit->info));
    edit->name = wheel->name;
    edit->members = arena_array(a, wheel->zip.count, sizeof *edit->members);
    for (size_t i = 0; i < wheel->zip.count; i++)
        edit->members[i].content = &wheel->zip.entries[i];
    return NULL;
}

struct error *wheel_edit_compare(struct arena *a, const struct wheel_edit *edit) {
    struct digest *digests = arena_array(a, edit->wheel.zip.count, sizeof *digests);
    for (size_t i = 0; i < edit->wheel.zip.count; i++)
        digests[i] = edit->members[i].digest;
    return wheel_compare_record(a, &edit->wheel, digests);
}

static struct error *hash_member(struct arena *a, struct arena *lasting, void *context,
                                 size_t index) {
    (void)lasting;
    struct wheel_edit *edit = context;
    struct edited_member *member = &edit->members[index];
    return zip_stream(a, &edit->wheel.zip, member->content, NULL, NULL, &member->digest);
}

struct error *wheel_edit_verify(struct arena *a, struct wheel_edit *edit) {
    TRY(zip_visit(a, &edit->wheel.zip, hash_member, edit));
    return wheel_edit_compare(a, edit);
}

struct error *wheel_edit_local_version(struct arena *a, struct wheel_edit *edit,
                                       const char *local) {
    const char *old = edit->name.version;
    const char *public = version_public(a, old);
    if (!version_normalize(a, public))
        return error_new(a, "`%s` is not a valid version", old);
    local += *local == '+';
    const char *version =
        version_normalize(a, *local ? str_printf(a, "%s+%s", public, local) : public);
    if (!version)
        return error_hint(a, error_usage(a, "`%s` is not a valid local version", local),
                          "use letters and digits, with dots between: `cu130.torch2.11`");
    edit->name.version = version;
    return NULL;
}

/* Returns the original text of the headers, byte for byte, unless one of them has changed. */
static const char *text_of(struct arena *a, const struct headers *headers, const char *original) {
    struct headers before = headers_parse(a, original);
    const char *text = headers_text(a, headers);
    return str_eq(text, headers_text(a, &before)) ? original : text;
}

static const char *metadata_text(struct arena *a, struct wheel_edit *edit) {
    const char *stated = headers_get(&edit->metadata, "Version");
    const char *wanted = version_normalize(a, edit->name.version);
    if (wanted && !(stated && str_eq(version_normalize(a, stated), wanted))) {
        if (str_eq(edit->name.version, edit->wheel.name.version))
            report_note("METADATA now has the file name's version `%s`, not `%s`", wanted,
                        stated ? stated : "");
        headers_set(a, &edit->metadata, "Version", wanted);
    }
    return text_of(a, &edit->metadata, edit->wheel.metadata_text);
}

static const char *name_in_output(struct arena *a, const struct wheel_edit *edit,
                                  const char *member) {
    const char *rest = str_after(member, edit->wheel.dist_info);
    if (rest && *rest == '/')
        return path_join(a, wheel_dist_info(a, &edit->name), rest + 1);
    rest = str_after(member, edit->wheel.data_dir);
    if (rest && *rest == '/')
        return path_join(a, wheel_data_dir(a, &edit->name), rest + 1);
    return member;
}

static void add_member(struct arena *a, struct wheel_edit *edit, size_t index,
                       struct zip_members *list) {
    const struct zip_entry *entry = &edit->wheel.zip.entries[index];
    const struct edited_member *member = &edit->members[index];
    if (entry->is_dir || member->dropped || wheel_is_record(edit->wheel.dist_info, entry->name))
        return;
    const char *name = name_in_output(a, edit, entry->name);
    const char *info_file = str_after(entry->name, edit->wheel.dist_info);
    if (str_eq(info_file, "/METADATA")) {
        zip_add_text(a, list, name, metadata_text(a, edit));
    } else if (str_eq(info_file, "/WHEEL")) {
        wheel_info_follow(a, &edit->info, &edit->name);
        zip_add_text(a, list, name, text_of(a, &edit->info, edit->wheel.info_text));
    } else if (member->replacement) {
        zip_add_file(a, list, name, member->replacement);
    } else {
        struct zip_member *copy = zip_add_copy(a, list, name, &edit->wheel.zip, member->content);
        copy->digest = member->digest;
        copy->has_digest = true;
    }
}

struct error *wheel_edit_write(struct arena *a, struct wheel_edit *edit, const char *out_dir,
                               const char **path) {
    struct zip_members list = {0};
    for (size_t i = 0; i < edit->wheel.zip.count; i++)
        add_member(a, edit, i, &list);
    for (size_t i = 0; i < edit->added.count; i++)
        *VEC_ADD(a, &list) = edit->added.items[i];
    if (!out_dir)
        out_dir = path_dir(a, edit->wheel.zip.path);
    return wheel_write(a, &edit->name, &list, out_dir, path);
}
