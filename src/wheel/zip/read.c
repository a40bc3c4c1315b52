/* A member's bytes, inflated and verified. */
#include "wheel/zip.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { PIECE_SIZE = 256 << 10 };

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

static size_t piece_of(uint64_t left) {
    return left < PIECE_SIZE ? (size_t)left : PIECE_SIZE;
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

static struct error *read_stored(struct arena *a, struct reading *r, unsigned char *buffer) {
    while (r->size < r->entry->size && !r->stopped) {
        size_t size = piece_of(r->entry->size - r->size);
        TRY(os_read_at(a, &r->zip->file, r->entry->data_offset + r->size, buffer, size));
        TRY(deliver(a, r, buffer, size));
    }
    return NULL;
}

static struct error *inflate_pieces(struct arena *a, struct reading *r, z_stream *stream,
                                    unsigned char *in, unsigned char *out) {
    uint64_t taken = 0;
    int status = Z_OK;
    while (status != Z_STREAM_END && !r->stopped) {
        stream->next_out = out;
        stream->avail_out = PIECE_SIZE;
        while (stream->avail_out && status != Z_STREAM_END) {
            if (!stream->avail_in) {
                stream->next_in = in;
                stream->avail_in = (uInt)piece_of(r->entry->compressed_size - taken);
                TRY(os_read_at(a, &r->zip->file, r->entry->data_offset + taken, in,
                               stream->avail_in));
                taken += stream->avail_in;
            }
            status = inflate(stream, Z_NO_FLUSH);
            if (status != Z_OK && status != Z_STREAM_END)
                return damaged(a, r, "it does not inflate");
        }
        TRY(deliver(a, r, out, PIECE_SIZE - stream->avail_out));
    }
    return NULL;
}

static struct error *read_deflated(struct arena *a, struct reading *r, unsigned char *buffer) {
    z_stream stream = {0};
    if (inflateInit2(&stream, -MAX_WBITS) != Z_OK)
        return error_new(a, "out of memory");
    struct error *err = inflate_pieces(a, r, &stream, buffer, buffer + PIECE_SIZE);
    inflateEnd(&stream);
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
    unsigned char *buffer = malloc((size_t)2 * PIECE_SIZE);
    if (!buffer)
        return error_new(a, "out of memory");
    struct error *err =
        entry->method == ZIP_STORED ? read_stored(a, &r, buffer) : read_deflated(a, &r, buffer);
    free(buffer);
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
