/* Random access to a deflate stream. The stream is inflated piece by piece, and the inflater's
 * state is saved at intervals, so going back costs a fraction of one pass. */
#include "format/inflate.h"
#include "format/source.h"

#include <string.h>

enum { MAX_MARKS = 96 };

struct deflated_source {
    struct source base;
    struct os_file file;
    struct deflated_range range;

    struct inflater *inflater;
    uint64_t produced; /* where the inflater stands; UINT64_MAX after an error */
    const unsigned char *piece;
    uint64_t piece_start, piece_size, tapped;

    struct arena mark_memory;
    const struct inflate_mark *marks[MAX_MARKS];
    uint64_t mark_spacing;
    size_t mark_count;
};

static struct error *inflate_piece(struct arena *a, struct deflated_source *source) {
    uint64_t start = source->produced, left = source->range.size - start;
    if (start == source->mark_count * source->mark_spacing)
        source->marks[source->mark_count++] = inflater_mark(&source->mark_memory, source->inflater);
    source->produced = UINT64_MAX;
    source->piece_size = 0;
    size_t size = 0;
    TRY(inflater_next(a, source->inflater, &source->piece, &size));
    if (size != (left < INFLATE_PIECE ? left : INFLATE_PIECE))
        return error_new(a, "its compressed data is damaged");
    source->piece_start = start;
    source->piece_size = size;
    source->produced = start + size;

    if (start == source->tapped) {
        source->tapped += size;
        if (source->range.tap)
            source->range.tap(source->range.tap_context, source->piece, size);
    }
    return NULL;
}

static struct error *load_piece(struct arena *a, struct deflated_source *source, uint64_t offset) {
    if (!source->inflater)
        source->inflater =
            inflater_new(&source->file, source->range.offset, source->range.compressed_size);
    if (!source->inflater)
        return error_new(a, "out of memory");
    if (source->mark_count) {
        uint64_t wanted = offset / source->mark_spacing;
        size_t mark = wanted < source->mark_count ? (size_t)wanted : source->mark_count - 1;
        if (source->produced > offset || source->produced < mark * source->mark_spacing) {
            inflater_rewind(source->inflater, source->marks[mark]);
            source->produced = mark * source->mark_spacing;
        }
    }
    while (source->produced <= offset)
        TRY(inflate_piece(a, source));
    return NULL;
}

static struct error *deflated_read(struct arena *a, struct source *self, uint64_t offset,
                                   void *buffer, size_t size) {
    struct deflated_source *source = (struct deflated_source *)self;
    unsigned char *to = buffer;
    while (size) {
        if (offset < source->piece_start || offset - source->piece_start >= source->piece_size)
            TRY(load_piece(a, source, offset));
        size_t skip = (size_t)(offset - source->piece_start);
        size_t part = (size_t)source->piece_size - skip;
        if (part > size)
            part = size;
        memcpy(to, source->piece + skip, part);
        to += part;
        offset += part;
        size -= part;
    }
    return NULL;
}

static void deflated_close(struct source *self) {
    struct deflated_source *source = (struct deflated_source *)self;
    inflater_free(source->inflater);
    arena_free(&source->mark_memory);
    source->inflater = NULL;
    source->produced = source->piece_size = source->mark_count = 0;
}

struct source *source_from_deflated(struct arena *a, const struct os_file *file,
                                    const struct deflated_range *range) {
    struct deflated_source *source = ARENA_NEW(a, struct deflated_source);
    source->base = (struct source){range->size, true, deflated_read, deflated_close};
    source->file = *file;
    source->range = *range;
    source->mark_spacing = (range->size / MAX_MARKS / INFLATE_PIECE + 1) * INFLATE_PIECE;
    return &source->base;
}
