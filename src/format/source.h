/* Bytes that can be read at any offset: memory, part of a file, or a deflated zip member.
 * A source holds a few megabytes at most, whatever its size, and belongs to one thread. */
#ifndef WARPWHEEL_FORMAT_SOURCE_H
#define WARPWHEEL_FORMAT_SOURCE_H

#include "base/os/file.h"

struct source {
    uint64_t size;
    bool prefers_forward; /* going back means inflating a stretch again */
    /* Called only with a range that lies inside. */
    struct error *(*read)(struct arena *a, struct source *self, uint64_t offset, void *buffer,
                          size_t size);
    void (*close)(struct source *self); /* may be NULL */
};

struct source *source_from_memory(struct arena *a, const void *data, size_t size);
struct error *source_open(struct arena *a, const char *path, struct source **out);
/* For these two, `file` stays the caller's and must outlive the source. */
struct source *source_from_range(struct arena *a, const struct os_file *file, uint64_t offset,
                                 uint64_t size);

/* Sees each inflated byte once and in order, however the source is read. */
typedef void source_tap(void *context, const void *data, size_t size);

struct deflated_range {
    uint64_t offset, compressed_size; /* of a raw deflate stream */
    uint64_t size;                    /* once inflated */
    source_tap *tap;                  /* may be NULL; read the last byte to let it see all */
    void *tap_context;
};
struct source *source_from_deflated(struct arena *a, const struct os_file *file,
                                    const struct deflated_range *range);
/* NULL is fine. */
void source_close(struct source *source);

bool source_holds(const struct source *source, uint64_t offset, uint64_t size);
/* Exactly `size` bytes, or an error. */
struct error *source_read(struct arena *a, struct source *source, uint64_t offset, void *buffer,
                          size_t size);
#define SOURCE_MAX_LOAD ((uint64_t)1 << 30)
/* The same into new memory, with a NUL after the bytes. The range is checked first. */
struct error *source_load(struct arena *a, struct source *source, uint64_t offset, uint64_t size,
                          const unsigned char **out);

#endif
