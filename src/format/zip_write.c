#include "format/zip_write.h"

#include "base/fs.h"
#include "base/source_date.h"
#include "format/deflate.h"
#include "format/zip.h"
#include "format/zip_records.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>

struct zip_output {
    struct arena memory;
    struct outfile file;
    uint16_t dos_time, dos_date;
    uint64_t flushed;      /* bytes in the file */
    uint64_t sent;         /* of those, the ones that are on their way to the disk */
    struct strbuf pending; /* bytes that follow them */
    struct strbuf directory;
    uint64_t count;
    struct zip_entry entry; /* the member being written */
};

/* Laying out an archive's records around its members' compressed bytes, by one thread at a time. */

enum { BUFFER_SIZE = 256 << 10, SEND_SIZE = 4 << 20 };
enum { LOCAL_EXTRA_SIZE = 20, VERSION_PLAIN = 20, VERSION_ZIP64 = 45 };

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

static struct error *zip_output_begin(struct arena *a, struct zip_output *out, const char *path) {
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

static struct error *zip_output_data(struct arena *a, struct zip_output *out, const void *data,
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

/* Takes `name`, `size`, `method` and `executable`; for a copy, `compressed_size` too. */
static void zip_output_start_member(struct zip_output *out, const struct zip_entry *entry) {
    out->entry = *entry;
    out->entry.header_offset = position(out);
    put_local_header(out, &out->pending, has_wide_sizes(entry));
    out->entry.data_offset = position(out);
    if (entry->compressed_size > CHUNK_SIZE)
        os_reserve(&out->file.file, position(out), entry->compressed_size);
}

static struct error *zip_output_end_member(struct arena *a, struct zip_output *out, uint32_t crc) {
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

/* The bytes that should now be sent to the disk, so that the commit need not wait for all of them.
 * Most calls give none. */
static struct file_range zip_output_take_unsent(struct zip_output *out) {
    uint64_t size = (out->flushed - out->sent) / SEND_SIZE * SEND_SIZE;
    out->sent += size;
    return (struct file_range){&out->file.file, out->sent - size, size};
}

static struct error *zip_output_commit(struct arena *a, struct zip_output *out) {
    uint64_t offset = position(out);
    TRY(zip_output_data(a, out, out->directory.data, out->directory.size));
    put_end_records(out, offset, out->directory.size);
    TRY(flush(a, out));
    return outfile_commit(a, &out->file);
}

/* Releases everything, and removes the file unless it was committed. */
static void zip_output_discard(struct zip_output *out) {
    outfile_discard(&out->file);
    arena_free(&out->memory);
    *out = (struct zip_output){0};
}

/* Members are cut into chunks, which pass through a ring of slots: any thread fills the next free
 * slot, and whichever is idle writes the filled ones out in order. The ring bounds the memory. */

enum { MAX_THREADS = 16, MAX_SLOTS = 2 * MAX_THREADS + 4, MAX_NAME_SIZE = 0xFFFF };

struct zip_writer {
    struct zip_output output;
    struct zip_names names;
    unsigned threads;
};

struct slot {
    struct zip_member *member;
    uint64_t offset; /* in the member's content; for a copy, in its compressed bytes */
    size_t size;
    bool is_last, is_filled;

    unsigned char *buffer; /* CHUNK_SIZE for input, then DEFLATED_CHUNK_ROOM for output */
    const unsigned char *in, *out;
    size_t out_size;
};

struct pipeline {
    struct zip_output *output;
    /* Of the member being written out: */
    struct hasher hasher;
    uint32_t crc;

    struct os_monitor *monitor; /* guards the rest */
    struct zip_member *next_member, *members_end;
    uint64_t next_offset;
    struct slot slots[MAX_SLOTS];
    size_t slot_count, taken, written;
    bool is_writing;
    struct arena *error_arena;
    struct error *error;
};

static struct zip_member *add_member(struct arena *a, struct zip_members *list,
                                     struct zip_member member) {
    struct zip_member *added = VEC_ADD(a, list);
    *added = member;
    return added;
}

struct zip_member *zip_add_file(struct arena *a, struct zip_members *list, const char *name,
                                const char *path) {
    return add_member(a, list, (struct zip_member){.name = name, .path = path});
}

struct zip_member *zip_add_bytes(struct arena *a, struct zip_members *list, const char *name,
                                 const void *data, size_t size) {
    return add_member(a, list, (struct zip_member){.name = name, .data = data, .size = size});
}

struct zip_member *zip_add_text(struct arena *a, struct zip_members *list, const char *name,
                                const char *text) {
    return zip_add_bytes(a, list, name, text, strlen(text));
}

struct zip_member *zip_add_copy(struct arena *a, struct zip_members *list, const char *name,
                                const struct zip *zip, const struct zip_entry *entry) {
    return add_member(a, list, (struct zip_member){.name = name, .zip = zip, .entry = entry});
}

static bool is_copy(const struct zip_member *member) {
    return !member->path && member->entry;
}

static uint64_t input_size(const struct zip_member *member) {
    return is_copy(member) ? member->entry->compressed_size : member->size;
}

static struct error *read_ranges(struct arena *a, const struct file_ranges *ranges, uint64_t skip,
                                 unsigned char *to, size_t size) {
    for (size_t i = 0; size && i < ranges->count; i++) {
        const struct file_range *range = &ranges->items[i];
        if (skip >= range->size) {
            skip -= range->size;
            continue;
        }
        size_t part = range->size - skip < size ? (size_t)(range->size - skip) : size;
        TRY(os_read_at(a, range->file, range->offset + skip, to, part));
        to += part;
        size -= part;
        skip = 0;
    }
    return size ? error_new(a, "an edited member is shorter than it should be") : NULL;
}

static struct error *read_chunk(struct arena *a, struct slot *slot) {
    struct zip_member *member = slot->member;
    slot->in = slot->buffer;
    if (member->ranges.count)
        return read_ranges(a, &member->ranges, slot->offset, slot->buffer, slot->size);
    if (is_copy(member)) {
        if (slot->offset == 0 && !member->has_digest)
            TRY(zip_stream(a, member->zip, member->entry, NULL, NULL, &member->digest));
        return os_read_at(a, &member->zip->file, member->entry->data_offset + slot->offset,
                          slot->buffer, slot->size);
    }
    if (!member->path) {
        if (slot->size)
            slot->in = (const unsigned char *)member->data + slot->offset;
        return NULL;
    }
    struct os_file file = {0};
    TRY(os_open(a, member->path, OS_READ, &file));
    struct error *err = os_file_size(&file) == member->size
                            ? os_read_at(a, &file, slot->offset, slot->buffer, slot->size)
                            : error_new(a, "`%s` changed while it was packed", member->path);
    os_close(&file);
    return err;
}

static struct error *fill_slot(struct arena *a, struct slot *slot, struct deflater **deflater) {
    if (!slot->buffer && !(slot->buffer = malloc(CHUNK_SIZE + DEFLATED_CHUNK_ROOM)))
        return error_new(a, "out of memory");
    TRY(read_chunk(a, slot));
    slot->out = slot->in;
    slot->out_size = slot->size;
    if (is_copy(slot->member) || !slot->size)
        return NULL;

    if (!*deflater && !(*deflater = deflater_new()))
        return error_new(a, "out of memory");
    unsigned char *deflated = slot->buffer + CHUNK_SIZE;
    size_t size = deflate_chunk(*deflater, slot->in, slot->size, slot->is_last, deflated);
    if (!size)
        return error_new(a, "cannot deflate `%s`", slot->member->name);
    bool is_whole = slot->offset == 0 && slot->is_last;
    if (!is_whole || size < slot->size) {
        slot->out = deflated;
        slot->out_size = size;
    }
    return NULL;
}

static void start_member(struct pipeline *p, const struct slot *slot) {
    const struct zip_member *member = slot->member;
    struct zip_entry entry = {.name = member->name,
                              .size = member->size,
                              .executable = member->executable,
                              .method = slot->out == slot->in ? ZIP_STORED : ZIP_DEFLATED};
    if (is_copy(member)) {
        entry.method = member->entry->method;
        entry.compressed_size = member->entry->compressed_size;
    }
    zip_output_start_member(p->output, &entry);
    hasher_start(&p->hasher);
    p->crc = is_copy(member) ? member->entry->crc : 0;
}

static struct error *write_slot(struct arena *a, struct pipeline *p, const struct slot *slot) {
    struct zip_member *member = slot->member;
    if (slot->offset == 0)
        start_member(p, slot);
    if (!is_copy(member)) {
        hasher_add(&p->hasher, slot->in, slot->size);
        p->crc = libdeflate_crc32(p->crc, slot->in, slot->size);
    }
    TRY(zip_output_data(a, p->output, slot->out, slot->out_size));
    if (!slot->is_last)
        return NULL;
    if (!is_copy(member))
        member->digest = hasher_finish(&p->hasher);
    member->has_digest = true;
    return zip_output_end_member(a, p->output, p->crc);
}

/* This function and the next three are entered and left with the monitor held. */

static struct slot *take_slot(struct pipeline *p) {
    struct slot *slot = &p->slots[p->taken++ % p->slot_count];
    uint64_t left = input_size(p->next_member) - p->next_offset;
    slot->member = p->next_member;
    slot->offset = p->next_offset;
    slot->is_last = left <= CHUNK_SIZE;
    slot->size = slot->is_last ? (size_t)left : CHUNK_SIZE;
    p->next_offset = slot->is_last ? 0 : p->next_offset + CHUNK_SIZE;
    p->next_member += slot->is_last;
    return slot;
}

static struct error *fill_next(struct arena *a, struct pipeline *p, struct deflater **deflater) {
    struct slot *slot = take_slot(p);
    os_monitor_leave(p->monitor);
    struct error *err = fill_slot(a, slot, deflater);
    os_monitor_enter(p->monitor);
    slot->is_filled = true;
    return err;
}

/* Another thread goes on writing meanwhile. */
static void send_to_disk(struct pipeline *p, struct file_range range) {
    os_monitor_wake_all(p->monitor);
    os_monitor_leave(p->monitor);
    os_start_flush(range.file, range.offset, range.size);
    os_monitor_enter(p->monitor);
}

static struct error *write_next(struct arena *a, struct pipeline *p, struct slot *slot) {
    p->is_writing = true;
    os_monitor_leave(p->monitor);
    struct error *err = write_slot(a, p, slot);
    os_monitor_enter(p->monitor);
    p->is_writing = slot->is_filled = false;
    p->written++;
    struct file_range unsent = zip_output_take_unsent(p->output);
    if (!err && unsent.size)
        send_to_disk(p, unsent);
    return err;
}

static void work(void *context, unsigned thread) {
    (void)thread;
    struct pipeline *p = context;
    struct arena scratch = {0};
    struct deflater *deflater = NULL;
    os_monitor_enter(p->monitor);
    while (!p->error && (p->next_member < p->members_end || p->written < p->taken)) {
        struct slot *oldest = &p->slots[p->written % p->slot_count];
        struct error *err = NULL;
        if (oldest->is_filled && !p->is_writing) {
            err = write_next(&scratch, p, oldest);
        } else if (p->next_member < p->members_end && p->taken - p->written < p->slot_count) {
            err = fill_next(&scratch, p, &deflater);
        } else {
            os_monitor_wait(p->monitor);
            continue;
        }
        if (err && !p->error)
            p->error = error_copy(p->error_arena, err);
        os_monitor_wake_all(p->monitor);
    }
    os_monitor_leave(p->monitor);
    deflater_free(deflater);
    arena_free(&scratch);
}

static struct error *prepare_member(struct arena *a, struct zip_writer *writer,
                                    struct zip_member *member) {
    const char *name = member->name;
    if (!zip_name_is_plain(name) || strlen(name) > MAX_NAME_SIZE || str_ends(name, "/"))
        return error_hint(a, error_new(a, "a wheel cannot hold a file named `%s`", name),
                          "names must be UTF-8 without control characters");
    TRY(zip_names_claim(a, &writer->names, name));
    if (member->path) {
        struct os_stat stat = os_stat(member->path);
        if (stat.kind != OS_FILE)
            return error_new(a, "`%s` is %s", member->path,
                             stat.kind == OS_ABSENT ? "missing" : "not a regular file");
        member->size = stat.size;
        member->executable |= fs_is_executable(member->path, stat);
    } else if (member->entry) {
        if (member->entry->oddities & ZIP_ODD_METHOD)
            return error_new(a, "the member `%s` %s", name, zip_oddity_text(ZIP_ODD_METHOD));
        member->size = member->entry->size;
        member->executable |= member->entry->executable;
    }
    return NULL;
}

static struct error *write_members(struct arena *a, struct zip_writer *writer,
                                   struct zip_member *members, size_t count) {
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        TRY(prepare_member(a, writer, &members[i]));
        total += input_size(&members[i]);
    }
    uint64_t useful = 1 + total / (CHUNK_SIZE / 4);
    unsigned threads = useful < writer->threads ? (unsigned)useful : writer->threads;
    struct pipeline p = {.output = &writer->output,
                         .monitor = os_monitor_new(a),
                         .next_member = members,
                         .members_end = members + count,
                         .slot_count = threads == 1 ? 1 : 2 * threads + 4,
                         .error_arena = a};
    os_run_threads(threads, work, &p);
    for (size_t i = 0; i < p.slot_count; i++)
        free(p.slots[i].buffer);
    return p.error;
}

struct error *zip_writer_add(struct arena *a, struct zip_writer *writer, struct zip_member *members,
                             size_t count) {
    for (size_t first = 0, end; first < count; first = end) {
        if (members[first].await)
            TRY(members[first].await(a, &members[first]));
        for (end = first + 1; end < count && !members[end].await;)
            end++;
        TRY(write_members(a, writer, members + first, end - first));
    }
    return NULL;
}

struct error *zip_writer_begin(struct arena *a, const char *path, unsigned threads,
                               struct zip_writer **out) {
    struct zip_writer *writer = *out = ARENA_NEW(a, struct zip_writer);
    writer->threads = threads ? threads : os_cpu_count();
    if (writer->threads > MAX_THREADS)
        writer->threads = MAX_THREADS;
    return zip_output_begin(a, &writer->output, path);
}

struct error *zip_writer_commit(struct arena *a, struct zip_writer *writer) {
    return zip_output_commit(a, &writer->output);
}

void zip_writer_discard(struct zip_writer *writer) {
    if (writer)
        zip_output_discard(&writer->output);
}
