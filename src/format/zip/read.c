/* A member's bytes, inflated and verified. */
#include "format/zip.h"

#include "format/inflate.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>

struct reading {
    const struct zip *zip;
    const struct zip_entry *entry;
    zip_sink *sink;
    void *context;
    struct hasher *hasher; /* or NULL */
    uint64_t size;
    uint32_t crc;
    bool stopped;
};

static struct error *damaged(struct arena *a, const struct reading *r, const char *why) {
    return error_new(a, "the member `%s` of `%s` is damaged: %s", r->entry->name, r->zip->path,
                     why);
}

static struct error *deliver(struct arena *a, struct reading *r, const unsigned char *data,
                             size_t size) {
    if (size > r->entry->size - r->size)
        return damaged(a, r, "it is larger than the directory says");
    r->size += size;
    r->crc = libdeflate_crc32(r->crc, data, size);
    if (r->hasher)
        hasher_add(r->hasher, data, size);
    return r->sink && size ? r->sink(a, r->context, data, size, &r->stopped) : NULL;
}

static struct error *read_stored(struct arena *a, struct reading *r) {
    unsigned char *buffer = malloc(INFLATE_PIECE);
    struct error *err = buffer ? NULL : error_new(a, "out of memory");
    while (!err && r->size < r->entry->size && !r->stopped) {
        uint64_t left = r->entry->size - r->size;
        size_t size = left < INFLATE_PIECE ? (size_t)left : INFLATE_PIECE;
        err = os_read_at(a, &r->zip->file, r->entry->data_offset + r->size, buffer, size);
        if (!err)
            err = deliver(a, r, buffer, size);
    }
    free(buffer);
    return err;
}

static struct error *read_deflated(struct arena *a, struct reading *r) {
    struct inflater *inflater =
        inflater_new(&r->zip->file, r->entry->data_offset, r->entry->compressed_size);
    struct error *err = inflater ? NULL : error_new(a, "out of memory");
    for (size_t size = INFLATE_PIECE; !err && size == INFLATE_PIECE && !r->stopped;) {
        const unsigned char *data = NULL;
        err = error_wrap(a, inflater_next(a, inflater, &data, &size), "cannot read `%s` in `%s`",
                         r->entry->name, r->zip->path);
        if (!err)
            err = deliver(a, r, data, size);
    }
    inflater_free(inflater);
    return err;
}

struct error *zip_stream(struct arena *a, const struct zip *zip, const struct zip_entry *entry,
                         zip_sink *sink, void *context, struct digest *digest) {
    if (entry->oddities & ZIP_ODD_METHOD)
        return error_new(a, "the member `%s` of `%s` %s", entry->name, zip->path,
                         zip_oddity_text(ZIP_ODD_METHOD));
    struct hasher hasher;
    hasher_start(&hasher);
    struct reading r = {zip, entry, sink, context, digest ? &hasher : NULL};
    struct error *err = entry->method == ZIP_STORED ? read_stored(a, &r) : read_deflated(a, &r);
    if (err || r.stopped)
        return err;
    if (r.size != entry->size)
        return damaged(a, &r, "it is smaller than the directory says");
    if (r.crc != entry->crc)
        return damaged(a, &r, "its CRC is wrong");
    if (digest)
        *digest = hasher_finish(&hasher);
    return NULL;
}

static struct error *to_memory(struct arena *a, void *context, const unsigned char *data,
                               size_t size, bool *stop) {
    (void)a;
    char **next = context;
    memcpy(*next, data, size);
    *next += size;
    *stop = false;
    return NULL;
}

struct error *zip_read(struct arena *a, const struct zip *zip, const struct zip_entry *entry,
                       char **data, size_t *size) {
    if (entry->size > ZIP_MAX_READ_SIZE)
        return error_new(a, "the member `%s` of `%s` is over the limit of %s", entry->name,
                         zip->path, str_from_size(a, ZIP_MAX_READ_SIZE));
    char *next = *data = arena_alloc(a, entry->size + 1);
    if (size)
        *size = entry->size;
    return zip_stream(a, zip, entry, to_memory, (void *)&next, NULL);
}

static struct error *to_file(struct arena *a, void *context, const unsigned char *data, size_t size,
                             bool *stop) {
    *stop = false;
    return os_write(a, context, data, size);
}

struct error *zip_extract(struct arena *a, const struct zip *zip, const struct zip_entry *entry,
                          const char *path, struct digest *digest) {
    struct os_file file = {0};
    TRY(os_open(a, path, OS_CREATE_NEW, &file));
    struct error *err = zip_stream(a, zip, entry, to_file, &file, digest);
    if (!err)
        err = os_close_checked(a, &file);
    os_close(&file);
    if (!err && entry->executable)
        err = os_make_executable(a, path);
    if (err)
        os_remove(path);
    return err;
}
