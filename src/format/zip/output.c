#include "format/zip/output.h"

#include "base/source_date.h"
#include "format/zip/format.h"

#include <string.h>

enum { BUFFER_SIZE = 256 << 10, LOCAL_EXTRA_SIZE = 20, VERSION_PLAIN = 20, VERSION_ZIP64 = 45 };

/* A local header is placed before the compressed size is known, so members that deflate might
 * push over 4 GiB get zip64 sizes as well. */
#define WIDE_FROM 0xF0000000U

/* The format's dates run from 1980 to 2107; others are moved to the nearest. */
#define FIRST_TIME 315532800U
#define LAST_TIME 4354819199U

static uint64_t at_most(uint64_t value, uint64_t limit) {
    return value < limit ? value : limit;
}

static unsigned days_in_month(unsigned year, unsigned month) {
    static const unsigned char days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    bool is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    return days[month - 1] + (month == 2 && is_leap ? 1U : 0U);
}

static void set_time(struct zip_output *out, uint64_t since_1970) {
    uint64_t seconds = since_1970 < FIRST_TIME ? 0 : since_1970 - FIRST_TIME;
    unsigned day = (unsigned)(seconds / 86400), time = (unsigned)(seconds % 86400);
    unsigned year = 1980, month = 1;
    while (day >= days_in_month(year, month)) {
        day -= days_in_month(year, month);
        year += month / 12;
        month = month % 12 + 1;
    }
    out->dos_date = (uint16_t)((year - 1980) << 9 | month << 5 | (day + 1));
    out->dos_time = (uint16_t)(time / 3600 << 11 | time / 60 % 60 << 5 | time % 60 / 2);
}

struct error *zip_output_begin(struct arena *a, struct zip_output *out, const char *path) {
    *out = (struct zip_output){0};
    uint64_t seconds = FIRST_TIME;
    TRY(source_date_read(a, LAST_TIME, &seconds));
    set_time(out, seconds);
    return outfile_begin(a, &out->file, path);
}

static uint64_t position(const struct zip_output *out) {
    return out->flushed + out->pending.size;
}

static struct error *write_through(struct arena *a, struct zip_output *out, const void *data,
                                   size_t size) {
    out->flushed += size;
    return size ? os_write_at(a, &out->file.file, out->flushed - size, data, size) : NULL;
}

static struct error *flush(struct arena *a, struct zip_output *out) {
    size_t size = out->pending.size;
    out->pending.size = 0;
    return write_through(a, out, out->pending.data, size);
}

struct error *zip_output_data(struct arena *a, struct zip_output *out, const void *data,
                              size_t size) {
    if (out->pending.size + size > BUFFER_SIZE)
        TRY(flush(a, out));
    if (size > BUFFER_SIZE)
        return write_through(a, out, data, size);
    if (size)
        strbuf_add_bytes(&out->memory, &out->pending, data, size);
    return NULL;
}

/* The fields from "version needed" to "name length", which both kinds of header have. */
static void put_shared_fields(struct zip_output *out, struct strbuf *buf, bool wide_sizes,
                              bool uses_zip64) {
    struct arena *a = &out->memory;
    const struct zip_entry *entry = &out->entry;
    strbuf_add_number(a, buf, uses_zip64 ? VERSION_ZIP64 : VERSION_PLAIN, 2);
    strbuf_add_number(a, buf, FLAG_UTF8, 2);
    strbuf_add_number(a, buf, entry->method, 2);
    strbuf_add_number(a, buf, out->dos_time, 2);
    strbuf_add_number(a, buf, out->dos_date, 2);
    strbuf_add_number(a, buf, entry->crc, 4);
    strbuf_add_number(a, buf, wide_sizes ? IN_ZIP64_32 : entry->compressed_size, 4);
    strbuf_add_number(a, buf, wide_sizes ? IN_ZIP64_32 : entry->size, 4);
    strbuf_add_number(a, buf, strlen(entry->name), 2);
}

static void put_local_header(struct zip_output *out, struct strbuf *buf, bool wide) {
    struct arena *a = &out->memory;
    strbuf_add_number(a, buf, LOCAL_SIGNATURE, 4);
    put_shared_fields(out, buf, wide, wide);
    strbuf_add_number(a, buf, wide ? LOCAL_EXTRA_SIZE : 0, 2);
    strbuf_add(a, buf, out->entry.name);
    if (!wide)
        return;
    strbuf_add_number(a, buf, EXTRA_ZIP64, 2);
    strbuf_add_number(a, buf, LOCAL_EXTRA_SIZE - 4, 2);
    strbuf_add_number(a, buf, out->entry.size, 8);
    strbuf_add_number(a, buf, out->entry.compressed_size, 8);
}

static void put_central_header(struct zip_output *out, bool wide_sizes) {
    struct arena *a = &out->memory;
    struct strbuf *buf = &out->directory;
    const struct zip_entry *entry = &out->entry;
    bool wide_offset = entry->header_offset >= IN_ZIP64_32;
    /* Some readers expect the sizes in front of a wide offset, whether they fit or not. */
    bool wide = wide_sizes || wide_offset;
    size_t zip64_size = wide_offset ? 24 : 16;

    strbuf_add_number(a, buf, CENTRAL_SIGNATURE, 4);
    strbuf_add_number(a, buf, HOST_UNIX << 8 | (wide ? VERSION_ZIP64 : VERSION_PLAIN), 2);
    put_shared_fields(out, buf, wide, wide);
    strbuf_add_number(a, buf, wide ? 4 + zip64_size : 0, 2);
    strbuf_add_number(a, buf, 0, 6); /* comment length, disk, internal attributes */
    strbuf_add_number(a, buf, (uint64_t)(MODE_FILE | (entry->executable ? 0755 : 0644)) << 16, 4);
    strbuf_add_number(a, buf, at_most(entry->header_offset, IN_ZIP64_32), 4);
    strbuf_add(a, buf, entry->name);
    if (!wide)
        return;
    strbuf_add_number(a, buf, EXTRA_ZIP64, 2);
    strbuf_add_number(a, buf, zip64_size, 2);
    strbuf_add_number(a, buf, entry->size, 8);
    strbuf_add_number(a, buf, entry->compressed_size, 8);
    if (wide_offset)
        strbuf_add_number(a, buf, entry->header_offset, 8);
}

static bool has_wide_sizes(const struct zip_entry *entry) {
    return entry->size >= WIDE_FROM || entry->compressed_size >= WIDE_FROM;
}

void zip_output_start_member(struct zip_output *out, const struct zip_entry *entry) {
    out->entry = *entry;
    out->entry.header_offset = position(out);
    put_local_header(out, &out->pending, has_wide_sizes(entry));
    out->entry.data_offset = position(out);
}

struct error *zip_output_end_member(struct arena *a, struct zip_output *out, uint32_t crc) {
    struct zip_entry *entry = &out->entry;
    bool wide = has_wide_sizes(entry);
    entry->crc = crc;
    entry->compressed_size = position(out) - entry->data_offset;
    put_central_header(out, wide);
    out->count++;

    /* PyPI refuses data descriptors, so the header is written again, now with its sizes. */
    size_t end = out->pending.size;
    put_local_header(out, &out->pending, wide);
    const char *header = out->pending.data + end;
    size_t size = out->pending.size - end;
    out->pending.size = end;
    if (entry->header_offset < out->flushed)
        return os_write_at(a, &out->file.file, entry->header_offset, header, size);
    memcpy(out->pending.data + (entry->header_offset - out->flushed), header, size);
    return NULL;
}

static void put_end_records(struct zip_output *out, uint64_t offset, uint64_t size) {
    struct arena *a = &out->memory;
    struct strbuf *buf = &out->pending;
    if (out->count >= IN_ZIP64_16 || offset >= IN_ZIP64_32 || size >= IN_ZIP64_32) {
        strbuf_add_number(a, buf, END64_SIGNATURE, 4);
        strbuf_add_number(a, buf, END64_SIZE - 12, 8);
        strbuf_add_number(a, buf, HOST_UNIX << 8 | VERSION_ZIP64, 2);
        strbuf_add_number(a, buf, VERSION_ZIP64, 2);
        strbuf_add_number(a, buf, 0, 8); /* disk numbers */
        strbuf_add_number(a, buf, out->count, 8);
        strbuf_add_number(a, buf, out->count, 8);
        strbuf_add_number(a, buf, size, 8);
        strbuf_add_number(a, buf, offset, 8);

        strbuf_add_number(a, buf, LOCATOR_SIGNATURE, 4);
        strbuf_add_number(a, buf, 0, 4);
        strbuf_add_number(a, buf, offset + size, 8);
        strbuf_add_number(a, buf, 1, 4); /* disks in all */
    }
    strbuf_add_number(a, buf, END_SIGNATURE, 4);
    strbuf_add_number(a, buf, 0, 4); /* disk numbers */
    strbuf_add_number(a, buf, at_most(out->count, IN_ZIP64_16), 2);
    strbuf_add_number(a, buf, at_most(out->count, IN_ZIP64_16), 2);
    strbuf_add_number(a, buf, at_most(size, IN_ZIP64_32), 4);
    strbuf_add_number(a, buf, at_most(offset, IN_ZIP64_32), 4);
    strbuf_add_number(a, buf, 0, 2); /* comment length */
}

struct error *zip_output_commit(struct arena *a, struct zip_output *out) {
    uint64_t offset = position(out);
    TRY(zip_output_data(a, out, out->directory.data, out->directory.size));
    put_end_records(out, offset, out->directory.size);
    TRY(flush(a, out));
    return outfile_commit(a, &out->file);
}

void zip_output_discard(struct zip_output *out) {
    outfile_discard(&out->file);
    arena_free(&out->memory);
    *out = (struct zip_output){0};
}
