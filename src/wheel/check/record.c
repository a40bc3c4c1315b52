/* RECORD against the members. */
#include "base/path.h"
#include "wheel/check/checker.h"
#include "wheel/verify.h"

#include <inttypes.h>

static const char rewrite[] = "`warpwheel repair` writes a clean RECORD";
static const char repack[] =
    "if the change was meant, `warpwheel unpack` and `warpwheel pack` write a new RECORD";
/* `unpack` refuses a member whose hash differs. */
static const char rehash[] =
    "if the change was meant, extract the wheel with `unzip`, and run `warpwheel pack` on that";

static void check_hash(struct checker *c, const struct record_row *row,
                       const struct digest *digest) {
    struct arena *a = c->a;
    if (str_eq(str_after(row->hash, "sha256="), digest_base64url(a, digest)))
        return;
    switch (record_compare(a, row, digest)) {
    case RECORD_MATCHES:
        found(c, CODE_RECORD_ENCODING, row->path, rewrite,
              "its hash in RECORD is right, but %s, where URL-safe base64 without padding is due",
              str_ends(row->hash, "=") ? "padded" : "spelled another way");
        break;
    case RECORD_DIFFERS:
        found(c, CODE_RECORD_HASH, row->path, rehash, "its bytes do not match its hash in RECORD");
        break;
    case RECORD_NO_HASH:
        found(c, CODE_RECORD_HASH, row->path, rewrite, "RECORD gives no hash for it");
        break;
    case RECORD_OTHER_ALGORITHM:
        if (str_starts(row->hash, "md5=") || str_starts(row->hash, "sha1="))
            found(c, CODE_RECORD_HASH, row->path, rewrite,
                  "its hash in RECORD is MD5 or SHA-1, which wheels may not use");
        else
            found(c, CODE_NOT_JUDGED, row->path, rewrite,
                  "its hash was not verified, as it is not SHA-256");
        break;
    }
}

static void check_row(struct checker *c, const char *record_path, const struct record_row *row) {
    const struct zip *zip = &c->wheel->zip;
    const struct zip_entry *entry = zip_find(zip, row->path);
    if (row->field_count != 3)
        found(c, CODE_RECORD_MALFORMED, record_path, rewrite, "line %zu has %zu field%s, not 3",
              row->line, row->field_count, str_plural(row->field_count));
    if (record_find(&c->wheel->record, row->path)->line != row->line)
        found(c, CODE_RECORD_REPEATED, row->path, rewrite, "RECORD lists it again on line %zu",
              row->line);
    if (str_ends(row->path, "/") || (!entry && zip_find(zip, str_printf(c->a, "%s/", row->path)))) {
        found(c, CODE_RECORD_DIRECTORY, row->path, rewrite,
              "RECORD lists this folder on line %zu, but may list only files", row->line);
        return;
    }
    if (!entry) {
        found(c, CODE_RECORD_ABSENT, row->path, repack, "RECORD lists it, but the wheel lacks it");
        return;
    }
    const struct surveyed_member *member = &c->survey.members[entry - zip->entries];
    if (wheel_is_record(c->wheel->dist_info, row->path) || member->damage)
        return;
    size_t before = c->result->findings.count;
    check_hash(c, row, &member->digest);
    uint64_t size = 0;
    if (*row->size && before == c->result->findings.count &&
        (!str_to_u64(row->size, &size) || size != entry->size))
        found(c, CODE_RECORD_SIZE, row->path, rewrite,
              "it has %" PRIu64 " bytes, but RECORD says `%s`", entry->size, row->size);
}

void check_record(struct checker *c) {
    const struct wheel *wheel = c->wheel;
    if (!wheel->record_text)
        return;
    const char *record_path = path_join(c->a, wheel->dist_info, "RECORD");
    for (size_t i = 0; i < wheel->record.count; i++)
        check_row(c, record_path, &wheel->record.items[i]);
    for (size_t i = 0; i < wheel->zip.count; i++) {
        const struct zip_entry *entry = &wheel->zip.entries[i];
        if (!entry->is_dir && !wheel_is_record(wheel->dist_info, entry->name) &&
            !record_find(&wheel->record, entry->name))
            found(c, CODE_RECORD_UNLISTED, entry->name, repack, "RECORD does not list it");
    }
}
