#include "format/source.h"

#include "format/bytes.h"
#include "format/inflate.h"

#include <inttypes.h>
#include <string.h>

struct memory_source {
    struct source base;
    const unsigned char *data;
};

static struct error *memory_read(struct arena *a, struct source *self, uint64_t offset,
                                 void *buffer, size_t size) {
    (void)a;
    memcpy(buffer, ((struct memory_source *)self)->data + offset, size);
    return NULL;
}

struct source *source_from_memory(struct arena *a, const void *data, size_t size) {
    struct memory_source *source = ARENA_NEW(a, struct memory_source);
    *source = (struct memory_source){{.size = size, .read = memory_read}, data};
    return &source->base;
}

struct range_source {
    struct source base;
    struct os_file file;
    uint64_t start;
};

static struct error *range_read(struct arena *a, struct source *self, uint64_t offset, void *buffer,
                                size_t size) {
    struct range_source *source = (struct range_source *)self;
    return os_read_at(a, &source->file, source->start + offset, buffer, size);
}

static void range_close(struct source *self) {
    os_close(&((struct range_source *)self)->file);
}

struct source *source_from_range(struct arena *a, const struct os_file *file, uint64_t offset,
                                 uint64_t size) {
    struct range_source *source = ARENA_NEW(a, struct range_source);
    *source = (struct range_source){{.size = size, .read = range_read}, *file, offset};
    return &source->base;
}

struct error *source_open(struct arena *a, const char *path, struct source **out) {
    struct os_file file = {0};
    TRY(os_open(a, path, OS_READ, &file));
    *out = source_from_range(a, &file, 0, os_file_size(&file));
    (*out)->close = range_close;
    return NULL;
}

void source_close(struct source *source) {
    if (source && source->close)
        source->close(source);
}

bool source_holds(const struct source *source, uint64_t offset, uint64_t size) {
    return range_fits(offset, size, source->size);
}

static struct error *check_range(struct arena *a, const struct source *source, uint64_t offset,
                                 uint64_t size) {
    if (source_holds(source, offset, size))
        return NULL;
    return error_new(a,
                     "it is cut short or damaged: %" PRIu64 " bytes at offset %" PRIu64
                     " lie beyond its %" PRIu64,
                     size, offset, source->size);
}

struct error *source_read(struct arena *a, struct source *source, uint64_t offset, void *buffer,
                          size_t size) {
    TRY(check_range(a, source, offset, size));
    return size ? source->read(a, source, offset, buffer, size) : NULL;
}

struct error *source_load(struct arena *a, struct source *source, uint64_t offset, uint64_t size,
                          const unsigned char **out) {
    TRY(check_range(a, source, offset, size));
    if (size > SOURCE_MAX_LOAD)
        return error_new(a, "it declares a table of %s, which no real binary has",
                         str_from_size(a, size));
    unsigned char *data = arena_alloc(a, (size_t)size + 1);
    *out = data;
    return source_read(a, source, offset, data, (size_t)size);
}

/* Random access to a deflate stream. The stream is inflated piece by piece, and the inflater's
 * state is saved at intervals, so going back costs a fraction of one pass. */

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
