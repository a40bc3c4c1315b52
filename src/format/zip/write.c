/* Members are cut into chunks, which pass through a ring of slots: any thread fills the next free
 * slot, and whichever is idle writes the filled ones out in order. The ring bounds the memory. */
#include "format/zip/deflate.h"
#include "format/zip/format.h"
#include "format/zip/output.h"
#include "format/zip_write.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>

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

/* These three are entered and left with the monitor held. */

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

static struct error *write_next(struct arena *a, struct pipeline *p, struct slot *slot) {
    p->is_writing = true;
    os_monitor_leave(p->monitor);
    struct error *err = write_slot(a, p, slot);
    os_monitor_enter(p->monitor);
    p->is_writing = slot->is_filled = false;
    p->written++;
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
