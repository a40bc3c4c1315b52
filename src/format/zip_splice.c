/* Patching a large member without deflating all of it again. A deflate block depends only on the
 * 32 KiB of content before it, however those were coded. So between two blocks that start on a
 * byte boundary, as one in eight does, the old bytes can be copied unless a patch lies within
 * them or in that window. All else is deflated anew. */
#include "format/deflate.h"
#include "format/inflate.h"
#include "format/zip_write.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>

enum { WINDOW = 32 << 10, LONGEST_STRETCH = 8 << 20 };

struct splicer {
    const struct zip *zip;
    const struct zip_entry *entry;
    const struct file_edit *edit;
    struct splice_scratch *scratch;
    struct spliced *out;
    struct hasher hasher;

    struct inflater *inflater; /* NULL for a stored member */
    struct deflater *deflater;
    unsigned char *buffer; /* DEFLATED_CHUNK_ROOM bytes */

    /* The edited content that is not written yet: */
    unsigned char *stretch;
    size_t size;
    uint64_t start;
    bool starts_at_seam;
    uint64_t compressed_start; /* if so */
};

static void add_range(struct arena *a, struct splicer *s, struct file_range range) {
    struct file_ranges *ranges = &s->out->ranges;
    struct file_range *last = ranges->count ? &ranges->items[ranges->count - 1] : NULL;
    if (last && last->file == range.file && last->offset + last->size == range.offset)
        last->size += range.size;
    else
        *VEC_ADD(a, ranges) = range;
    s->out->entry.compressed_size += range.size;
}

static struct error *deflate_anew(struct arena *a, struct splicer *s, const unsigned char *data,
                                  size_t size, bool ends_stream) {
    for (size_t part; size; data += part, size -= part) {
        part = size < CHUNK_SIZE ? size : CHUNK_SIZE;
        size_t made =
            deflate_chunk(s->deflater, data, part, ends_stream && part == size, s->buffer);
        if (!made)
            return error_new(a, "cannot deflate it");
        TRY(os_write_at(a, &s->scratch->file, s->scratch->size, s->buffer, made));
        add_range(a, s, (struct file_range){&s->scratch->file, s->scratch->size, made});
        s->scratch->size += made;
    }
    return NULL;
}

static void keep_compressed(struct arena *a, struct splicer *s, uint64_t end) {
    add_range(a, s,
              (struct file_range){&s->zip->file, s->entry->data_offset + s->compressed_start,
                                  end - s->compressed_start});
}

static bool is_affected(const struct splicer *s, size_t size) {
    for (size_t i = 0; i < s->edit->patches.count; i++) {
        const struct patch *patch = &s->edit->patches.items[i];
        if (patch->offset < s->start + size && patch->offset + patch->size + WINDOW > s->start)
            return true;
    }
    return false;
}

/* Writes the first `size` bytes of the stretch, which end at `seam` if that exists. */
static struct error *write_stretch(struct arena *a, struct splicer *s, size_t size,
                                   struct inflate_seam seam) {
    if (s->starts_at_seam && seam.exists && !is_affected(s, size))
        keep_compressed(a, s, seam.compressed_offset);
    else
        TRY(deflate_anew(a, s, s->stretch, size, false));
    memmove(s->stretch, s->stretch + size, s->size - size);
    s->size -= size;
    s->start += size;
    s->starts_at_seam = seam.exists;
    s->compressed_start = seam.compressed_offset;
    return NULL;
}

static void add_to_sums(struct splicer *s, const void *data, size_t size) {
    hasher_add(&s->hasher, data, size);
    s->out->entry.crc = libdeflate_crc32(s->out->entry.crc, data, size);
    s->out->entry.size += size;
}

static void apply_patches(const struct file_edit *edit, uint64_t start, unsigned char *data,
                          size_t size) {
    for (size_t i = 0; i < edit->patches.count; i++) {
        const struct patch *patch = &edit->patches.items[i];
        uint64_t from = patch->offset > start ? patch->offset : start;
        uint64_t to = patch->offset + patch->size;
        if (to > start + size)
            to = start + size;
        if (from < to)
            memcpy(data + (from - start), patch->data + (from - patch->offset),
                   (size_t)(to - from));
    }
}

static struct error *take_piece(struct arena *a, struct splicer *s) {
    uint64_t at = s->start + s->size, left = s->entry->size - at;
    size_t before = s->size, size = left < INFLATE_PIECE ? (size_t)left : INFLATE_PIECE;
    unsigned char *place = s->stretch + before;
    struct inflate_seam seam = {0};
    if (s->inflater) {
        const unsigned char *piece = NULL;
        size_t got = 0;
        TRY(inflater_next(a, s->inflater, &piece, &got));
        if (got != size)
            return error_new(a, "its compressed data is damaged");
        memcpy(place, piece, size);
        seam = inflater_seam(s->inflater);
    } else {
        TRY(os_read_at(a, &s->zip->file, s->entry->data_offset + at, place, size));
    }
    apply_patches(s->edit, at, place, size);
    add_to_sums(s, place, size);
    s->size += size;
    if (seam.exists)
        return write_stretch(a, s, before + seam.offset, seam);
    return s->size < LONGEST_STRETCH ? NULL : write_stretch(a, s, s->size, seam);
}

static struct error *splice(struct arena *a, struct splicer *s) {
    if (!s->stretch || !s->buffer || !s->deflater ||
        (!s->inflater && s->entry->method == ZIP_DEFLATED))
        return error_new(a, "out of memory");
    while (s->start + s->size < s->entry->size)
        TRY(take_piece(a, s));
    TRY(deflate_anew(a, s, s->stretch, s->size, false));
    const struct strbuf *tail = &s->edit->tail;
    add_to_sums(s, tail->data, tail->size);
    return deflate_anew(a, s, (const unsigned char *)tail->data, tail->size, true);
}

struct error *zip_splice(struct arena *a, const struct zip *zip, const struct zip_entry *entry,
                         const struct file_edit *edit, struct splice_scratch *scratch,
                         struct spliced *out) {
    *out = (struct spliced){
        {.name = entry->name, .method = ZIP_DEFLATED, .executable = entry->executable}};
    struct splicer s = {zip, entry, edit, scratch, out};
    hasher_start(&s.hasher);
    if (entry->method == ZIP_DEFLATED)
        s.inflater = inflater_new(&zip->file, entry->data_offset, entry->compressed_size);
    s.deflater = deflater_new();
    s.buffer = malloc(DEFLATED_CHUNK_ROOM);
    s.stretch = malloc(LONGEST_STRETCH + INFLATE_PIECE);
    struct error *err = splice(a, &s);
    out->digest = hasher_finish(&s.hasher);
    free(s.stretch);
    free(s.buffer);
    deflater_free(s.deflater);
    inflater_free(s.inflater);
    return err;
}
