/* Random access to a deflate stream. The stream is inflated block by block, and the inflater's
 * state is saved at intervals, so going back costs a fraction of one pass. */
#include "binary/source.h"

#include <libdeflate.h>
#include <string.h>
#include <zlib.h>

enum {
    BLOCK_SIZE = 256 << 10,
    INPUT_SIZE = 128 << 10,
    MAX_MARKS = 96,             /* each holds about 40 KiB */
    WHOLE_MEMBER_SIZE = 4 << 20 /* up to here the faster one-shot inflater is affordable */
};

/* An inflater that stands at the start of a block. */
struct cursor {
    z_stream stream;
    bool live;
    uint64_t consumed, produced;
};

struct deflated_source {
    struct source base;
    struct os_file file;
    struct deflated_range range;
    struct arena buffers;
    unsigned char *input, *block;
    uint64_t block_start, block_size, tapped, mark_spacing;
    struct cursor cursor;
    struct cursor *marks;
    size_t mark_count;
};

static struct error *damaged(struct arena *a) {
    return error_new(a, "its compressed data is damaged");
}

static void cursor_end(struct cursor *cursor) {
    if (cursor->live)
        inflateEnd(&cursor->stream);
    cursor->live = false;
}

/* Input that was read ahead is not copied, but read again. */
static bool cursor_copy(struct cursor *to, struct cursor *from) {
    cursor_end(to);
    to->live = inflateCopy(&to->stream, &from->stream) == Z_OK;
    to->consumed = from->consumed - from->stream.avail_in;
    to->produced = from->produced;
    to->stream.avail_in = 0;
    return to->live;
}

static void tap_block(struct deflated_source *source) {
    if (source->block_start != source->tapped)
        return;
    source->tapped += source->block_size;
    if (source->range.tap)
        source->range.tap(source->range.tap_context, source->block, (size_t)source->block_size);
}

static struct error *inflate_whole(struct arena *a, struct deflated_source *source) {
    size_t packed = (size_t)source->range.compressed_size, size = (size_t)source->range.size;
    unsigned char *input = arena_alloc(&source->buffers, packed);
    source->block = arena_alloc(&source->buffers, size);
    TRY(os_read_at(a, &source->file, source->range.offset, input, packed));
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater)
        return error_new(a, "out of memory");
    enum libdeflate_result result =
        libdeflate_deflate_decompress(inflater, input, packed, source->block, size, NULL);
    libdeflate_free_decompressor(inflater);
    if (result != LIBDEFLATE_SUCCESS)
        return damaged(a);
    source->block_size = size;
    tap_block(source);
    return NULL;
}

static struct error *refill(struct arena *a, struct deflated_source *source) {
    struct cursor *cursor = &source->cursor;
    uint64_t left = source->range.compressed_size - cursor->consumed;
    size_t size = left < INPUT_SIZE ? (size_t)left : INPUT_SIZE;
    TRY(os_read_at(a, &source->file, source->range.offset + cursor->consumed, source->input, size));
    cursor->consumed += size;
    cursor->stream.next_in = source->input;
    cursor->stream.avail_in = (uInt)size;
    return NULL;
}

static struct error *inflate_block(struct arena *a, struct deflated_source *source) {
    struct cursor *cursor = &source->cursor;
    if (cursor->produced == source->mark_count * source->mark_spacing) {
        if (!cursor_copy(&source->marks[source->mark_count], cursor))
            return error_new(a, "out of memory");
        source->mark_count++;
    }
    uint64_t left = source->range.size - cursor->produced;
    size_t size = left < BLOCK_SIZE ? (size_t)left : BLOCK_SIZE;
    source->block_size = 0;
    cursor->stream.next_out = source->block;
    cursor->stream.avail_out = (uInt)size;
    while (cursor->stream.avail_out) {
        if (!cursor->stream.avail_in && cursor->consumed < source->range.compressed_size)
            TRY(refill(a, source));
        int status = inflate(&cursor->stream, Z_NO_FLUSH);
        if (status != Z_OK && (status != Z_STREAM_END || cursor->stream.avail_out))
            return damaged(a);
    }
    source->block_start = cursor->produced;
    source->block_size = size;
    cursor->produced += size;
    tap_block(source);
    return NULL;
}

static struct error *start(struct arena *a, struct deflated_source *source) {
    source->input = arena_alloc(&source->buffers, INPUT_SIZE);
    source->block = arena_alloc(&source->buffers, BLOCK_SIZE);
    source->marks = arena_array(&source->buffers, MAX_MARKS, sizeof *source->marks);
    source->mark_spacing = (source->range.size / MAX_MARKS / BLOCK_SIZE + 1) * BLOCK_SIZE;
    source->cursor.live = inflateInit2(&source->cursor.stream, -MAX_WBITS) == Z_OK;
    return source->cursor.live ? NULL : error_new(a, "out of memory");
}

static struct error *load_block(struct arena *a, struct deflated_source *source, uint64_t offset) {
    if (source->range.size <= WHOLE_MEMBER_SIZE &&
        source->range.compressed_size <= 2 * (uint64_t)WHOLE_MEMBER_SIZE)
        return inflate_whole(a, source);
    if (!source->marks)
        TRY(start(a, source));
    struct cursor *cursor = &source->cursor;
    if (source->mark_count) {
        uint64_t wanted = offset / source->mark_spacing;
        struct cursor *mark =
            &source->marks[wanted < source->mark_count ? wanted : source->mark_count - 1];
        if (!cursor->live || cursor->produced > offset || cursor->produced < mark->produced)
            cursor_copy(cursor, mark);
    }
    if (!cursor->live)
        return error_new(a, "out of memory");
    while (cursor->produced <= offset) {
        struct error *err = inflate_block(a, source);
        if (err) {
            cursor_end(cursor); /* it stands in the middle of a block */
            return err;
        }
    }
    return NULL;
}

static struct error *deflated_read(struct arena *a, struct source *self, uint64_t offset,
                                   void *buffer, size_t size) {
    struct deflated_source *source = (struct deflated_source *)self;
    unsigned char *to = buffer;
    while (size) {
        if (offset < source->block_start || offset - source->block_start >= source->block_size)
            TRY(load_block(a, source, offset));
        size_t skip = (size_t)(offset - source->block_start);
        size_t piece = (size_t)source->block_size - skip;
        if (piece > size)
            piece = size;
        memcpy(to, source->block + skip, piece);
        to += piece;
        offset += piece;
        size -= piece;
    }
    return NULL;
}

static void deflated_close(struct source *self) {
    struct deflated_source *source = (struct deflated_source *)self;
    cursor_end(&source->cursor);
    for (size_t i = 0; i < source->mark_count; i++)
        cursor_end(&source->marks[i]);
    source->mark_count = 0;
    arena_free(&source->buffers);
}

struct source *source_from_deflated(struct arena *a, const struct os_file *file,
                                    const struct deflated_range *range) {
    struct deflated_source *source = ARENA_NEW(a, struct deflated_source);
    source->base = (struct source){range->size, true, deflated_read, deflated_close};
    source->file = *file;
    source->range = *range;
    return &source->base;
}
