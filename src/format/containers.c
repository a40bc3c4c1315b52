#include "format/containers.h"

#include "format/bytes.h"

#include <inttypes.h>
#include <string.h>

enum { ALIGNMENT = 8, FIRST_LOOK = 64, CHUNK_SIZE = 16 << 10 };

typedef struct error *container_reader(struct arena *a, struct source *source, uint64_t offset,
                                       uint64_t end, struct gpu_container *out);

static const struct {
    const char *name;
    bool relocatable;
} device_sections[] = {
    {".nv_fatbin", false}, {".nv_fatb", false},    {"__nv_relfatbin", true},
    {"__nv_rel", true},    {".hip_fatbin", false}, {".hip_fat", false},
};

/* Judges by ALIGNMENT bytes. */
static container_reader *reader_for(const unsigned char *at) {
    uint32_t word = le32(at);
    if (word == FATBIN_MAGIC)
        return fatbin_read;
    if (word == le32((const unsigned char *)COMPRESSED_BUNDLE_MAGIC))
        return compressed_bundle_read;
    if (word == le32((const unsigned char *)BUNDLE_MAGIC) && !memcmp(at, BUNDLE_MAGIC, ALIGNMENT))
        return bundle_read;
    return NULL;
}

/* Moves `offset` to the next magic number. `reader` is NULL if there is none before `end`. */
static struct error *find_next(struct arena *a, struct source *source, uint64_t *offset,
                               uint64_t end, container_reader **reader) {
    unsigned char chunk[CHUNK_SIZE];
    *reader = NULL;
    for (size_t want = FIRST_LOOK; range_fits(*offset, ALIGNMENT, end); want = sizeof chunk) {
        /* Chunks end on round offsets, so the step back to a find stays in the source's buffer. */
        size_t size = want - (size_t)(*offset % want) / ALIGNMENT * ALIGNMENT;
        if (size > end - *offset)
            size = (size_t)(end - *offset) / ALIGNMENT * ALIGNMENT;
        TRY(source_read(a, source, *offset, chunk, size));
        for (size_t at = 0; at < size; at += ALIGNMENT) {
            container_reader *found = reader_for(chunk + at);
            if (found) {
                *reader = found;
                *offset += at;
                return NULL;
            }
        }
        *offset += size;
    }
    return NULL;
}

static uint64_t offset_after(const struct gpu_container *container) {
    return container->offset + (container->size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

struct error *containers_scan(struct arena *a, struct source *source, struct container_scan *out) {
    enum { MAX_FAILURES = 4096 };
    for (uint64_t offset = 0; out->failures.count < MAX_FAILURES;) {
        container_reader *read = NULL;
        TRY(find_next(a, source, &offset, source->size, &read));
        if (!read) {
            out->done = true;
            break;
        }
        struct gpu_container container;
        if (read(a, source, offset, source->size, &container)) {
            *VEC_ADD(a, &out->failures) = offset;
            offset += ALIGNMENT;
        } else {
            *VEC_ADD(a, &out->found) = container;
            offset = offset_after(&container);
        }
    }
    return NULL;
}

/* Whether the scan saw exactly what a walk over this range would see. */
static bool scan_covers(const struct container_scan *scan, uint64_t start, uint64_t end) {
    if (!scan->done || start % ALIGNMENT)
        return false;
    for (size_t i = 0; i < scan->failures.count; i++)
        if (scan->failures.items[i] >= start && scan->failures.items[i] < end)
            return false;
    for (size_t i = 0; i < scan->found.count; i++) {
        uint64_t from = scan->found.items[i].offset, to = from + scan->found.items[i].size;
        if ((from < start && to > start) || (from < end && to > end))
            return false;
    }
    return true;
}

struct error *containers_read(struct arena *a, struct source *source,
                              const struct container_scan *scan, uint64_t offset, uint64_t size,
                              struct gpu_container_list *out) {
    if (!source_holds(source, offset, size))
        return error_new(a, "its device code lies beyond the end of the file");
    uint64_t end = offset + size;
    if (scan_covers(scan, offset, end)) {
        for (size_t i = 0; i < scan->found.count; i++)
            if (scan->found.items[i].offset >= offset && scan->found.items[i].offset < end)
                *VEC_ADD(a, out) = scan->found.items[i];
        return NULL;
    }
    for (;;) {
        container_reader *read = NULL;
        TRY(find_next(a, source, &offset, end, &read));
        if (!read)
            return NULL;
        struct gpu_container container;
        TRY(error_wrap(a, read(a, source, offset, end, &container),
                       "its device code at offset %" PRIu64 " is damaged", offset));
        *VEC_ADD(a, out) = container;
        offset = offset_after(&container);
    }
}

struct error *containers_read_sections(struct arena *a, struct source *source,
                                       const struct container_scan *scan,
                                       const struct section_list *sections,
                                       struct gpu_container_list *out) {
    uint64_t total = 0;
    for (size_t i = 0; i < sections->count; i++) {
        const struct section *section = &sections->items[i];
        for (size_t k = 0; k < ARRAY_LEN(device_sections); k++) {
            if (!section->size || !str_eq(section->name, device_sections[k].name))
                continue;
            size_t first = out->count;
            TRY(containers_read(a, source, scan, section->offset, section->size, out));
            for (size_t c = first; c < out->count; c++)
                out->items[c].relocatable = device_sections[k].relocatable;
            total += section->size;
            if (total > source->size)
                return error_new(a, "its sections of device code overlap");
        }
    }
    return NULL;
}
