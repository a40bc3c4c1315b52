/* RECORD: a wheel's list of its files, with their hashes and sizes. */
#ifndef WARPWHEEL_WHEEL_RECORD_H
#define WARPWHEEL_WHEEL_RECORD_H

#include "base/hash.h"
#include "base/map.h"
#include "base/str.h"

/* The fields as they were written, faults included; a missing one is "". */
struct record_row {
    const char *path, *hash, *size;
    size_t line, field_count;
};

struct record {
    VEC_FIELDS(struct record_row); /* all rows, repeated ones too */
    struct map by_path;
};

/* Fails only on text that is not CSV. */
struct error *record_parse(struct arena *a, const char *text, size_t size, struct record *out);
/* The first row for a path, or NULL. */
const struct record_row *record_find(const struct record *record, const char *path);

enum record_match {
    RECORD_MATCHES, /* whatever its spelling: padded, standard base64 or hexadecimal */
    RECORD_DIFFERS,
    RECORD_NO_HASH,
    RECORD_OTHER_ALGORITHM, /* not SHA-256 */
};
enum record_match record_compare(struct arena *a, const struct record_row *row,
                                 const struct digest *digest);

/* Appends a row. A NULL digest leaves the hash and size empty, as in RECORD's own row. */
void record_add_row(struct arena *a, struct strbuf *text, const char *path,
                    const struct digest *digest, uint64_t size);

#endif
