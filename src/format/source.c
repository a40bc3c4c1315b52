#include "format/source.h"

#include "format/bytes.h"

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
