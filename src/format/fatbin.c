/* NVIDIA's fatbin. The format has no public description; the tests compare us with cuobjdump. */
#include "format/bytes.h"
#include "format/containers.h"

#include <string.h>
#include <zstd.h>

enum { CONTAINER_HEADER_SIZE = 16, ENTRY_HEADER_SIZE = 64, OLD_ENTRY_HEADER_SIZE = 48 };
enum { KIND_PTX = 1, KIND_CUBIN = 2, KIND_LTO = 8 };
enum {
    FLAG_DEBUG = 0x2,
    FLAG_OLD_CODEC = 0x1000,
    FLAG_LZ4 = 0x2000,
    FLAG_ZSTD = 0x8000,
    FLAG_SCRAMBLED = 0x10000,
    FLAG_ARCH_SPECIFIC = 0x100000,
    FLAG_FAMILY_SPECIFIC = 0x200000,
};

static enum gpu_codec codec_of(uint64_t flags) {
    if (flags & (FLAG_SCRAMBLED | FLAG_OLD_CODEC))
        return GPU_OTHER_CODEC;
    if (flags & FLAG_ZSTD)
        return GPU_ZSTD;
    return flags & FLAG_LZ4 ? GPU_LZ4 : GPU_STORED;
}

/* False for a kind of entry that we do not know. */
static bool parse_entry(const unsigned char *header, uint64_t offset, struct gpu_image *out) {
    unsigned kind = le16(header);
    if (kind != KIND_PTX && kind != KIND_CUBIN && kind != KIND_LTO)
        return false;
    uint64_t flags = le64(header + 40), padded = le64(header + 8), packed = le32(header + 16);
    *out = (struct gpu_image){
        .target.kind = kind == KIND_PTX   ? GPU_PTX
                       : kind == KIND_LTO ? GPU_LTO
                                          : GPU_SASS,
        .target.arch = le32(header + 28),
        .codec = codec_of(flags),
        .debug = (flags & FLAG_DEBUG) != 0,
        .offset = offset + le32(header + 4),
        .size = packed && packed <= padded ? packed : padded,
    };
    if (flags & (FLAG_ARCH_SPECIFIC | FLAG_FAMILY_SPECIFIC))
        out->target.suffix = flags & FLAG_ARCH_SPECIFIC ? 'a' : 'f';
    if (kind == KIND_PTX)
        out->ptx_version = le16(header + 26) * 10U + le16(header + 24);
    out->unpacked_size = out->codec == GPU_STORED ? out->size : le64(header + 56);
    return true;
}

/* An image with nothing in it is tiny, so no large one is ever read for this. */
static bool image_is_empty(struct source *source, const struct gpu_image *image) {
    enum { LARGEST_EMPTY_IMAGE = 4096 };
    static const char *const in_cubin[] = {".text.", ".nv.global", NULL};
    static const char *const in_ptx[] = {".entry", ".func", ".global", ".const", NULL};
    if (image->codec == GPU_OTHER_CODEC || image->target.kind == GPU_LTO ||
        image->size > LARGEST_EMPTY_IMAGE || image->unpacked_size > LARGEST_EMPTY_IMAGE)
        return false;
    struct arena scratch = {0};
    const unsigned char *data = NULL;
    size_t size = 0;
    bool empty = !gpu_image_load(&scratch, source, image, &data, &size);
    for (const char *const *sign = image->target.kind == GPU_PTX ? in_ptx : in_cubin;
         empty && *sign; sign++)
        empty = !bytes_find(data, size, *sign);
    arena_free(&scratch);
    return empty;
}

struct error *fatbin_read(struct arena *a, struct source *source, uint64_t offset, uint64_t end,
                          struct gpu_container *out) {
    unsigned char start[CONTAINER_HEADER_SIZE];
    TRY(source_read(a, source, offset, start, sizeof start));
    uint64_t at = offset + le16(start + 6), size = le64(start + 8);
    if (le16(start + 4) != 1 || le16(start + 6) < sizeof start || !range_fits(at, size, end))
        return error_new(a, "the fatbin's header is not sound");
    end = at + size;
    VEC(struct gpu_image) images = {0};
    bool is_empty = true;
    while (at < end) {
        unsigned char header[ENTRY_HEADER_SIZE] = {0};
        TRY(source_read(a, source, at, header,
                        end - at < sizeof header ? (size_t)(end - at) : sizeof header));
        uint64_t header_size = le32(header + 4), payload_size = le64(header + 8);
        if (header_size < OLD_ENTRY_HEADER_SIZE || !range_fits(at + header_size, payload_size, end))
            return error_new(a, "an entry does not fit in its fatbin");
        struct gpu_image image;
        if (parse_entry(header, at, &image)) {
            *VEC_ADD(a, &images) = image;
            is_empty = is_empty && image_is_empty(source, &image);
        }
        at += header_size + payload_size;
    }
    *out = (struct gpu_container){.offset = offset,
                                  .size = end - offset,
                                  .is_empty = is_empty,
                                  .images = images.items,
                                  .image_count = images.count};
    return NULL;
}

/* An LZ4 length of 15 goes on in the following bytes, for as long as they are 255. */
static bool lz4_length(const unsigned char **in, const unsigned char *end, size_t *length) {
    for (bool more = *length == 15; more; (*in)++) {
        if (*in == end)
            return false;
        *length += **in;
        more = **in == 255;
    }
    return true;
}

static bool lz4_decode(const unsigned char *in, size_t in_size, unsigned char *out, size_t size) {
    const unsigned char *end = in + in_size;
    size_t done = 0;
    while (in < end) {
        size_t literals = *in >> 4, match = *in & 15U;
        in++;
        if (!lz4_length(&in, end, &literals) || literals > (size_t)(end - in) ||
            literals > size - done)
            return false;
        memcpy(out + done, in, literals);
        in += literals;
        done += literals;
        if (done == size || end - in < 2)
            break;
        size_t distance = le16(in);
        in += 2;
        if (!lz4_length(&in, end, &match) || !distance || distance > done ||
            match + 4 > size - done)
            return false;
        for (match += 4; match; match--, done++) /* may overlap what it writes */
            out[done] = out[done - distance];
    }
    return done == size;
}

struct error *gpu_image_load(struct arena *a, struct source *source, const struct gpu_image *image,
                             const unsigned char **data, size_t *size) {
    if (image->target.kind == GPU_HIP && image->codec != GPU_STORED)
        return error_new(a, "a compressed HIP bundle cannot be read image by image");
    TRY(source_load(a, source, image->offset, image->size, data));
    *size = (size_t)image->size;
    if (image->codec != GPU_LZ4 && image->codec != GPU_ZSTD)
        return NULL;
    if (image->unpacked_size > SOURCE_MAX_LOAD)
        return error_new(a, "an image declares a size that no real one has");
    size_t unpacked_size = (size_t)image->unpacked_size;
    unsigned char *unpacked = arena_alloc(a, unpacked_size + 1);
    bool whole = image->codec == GPU_LZ4
                     ? lz4_decode(*data, *size, unpacked, unpacked_size)
                     : ZSTD_decompress(unpacked, unpacked_size, *data, *size) == unpacked_size;
    if (!whole)
        return error_new(a, "the compressed image for %s is damaged",
                         gpu_target_name(a, &image->target));
    *data = unpacked;
    *size = unpacked_size;
    return NULL;
}
