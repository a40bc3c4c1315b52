/* Clang's offload bundles, which carry HIP code: plain, and compressed as a whole ("CCOB"). */
#include "format/bytes.h"
#include "format/containers.h"

#include <string.h>
#include <zlib.h>
#include <zstd.h>

enum { MAGIC_SIZE = sizeof BUNDLE_MAGIC - 1, ENTRY_SIZE = 24, MAX_ENTRIES = 1024 };
enum { MAX_ID_SIZE = 256, METHOD_ZLIB = 0, METHOD_ZSTD = 1 };
/* The list of entries comes first, so only that much of a compressed bundle is unpacked. zstd
 * gives nothing before it has a whole block, of up to 128 KiB. */
enum { LIST_SIZE = 64 << 10, PACKED_LIST_SIZE = 256 << 10 };

/* `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+` gives `gfx90a:xnack+`; the host's entry gives NULL. */
static const char *target_id(const char *entry_id) {
    if (!str_starts(entry_id, "hip"))
        return NULL;
    const char *id = strstr(entry_id, "-gfx");
    if (!id)
        id = strstr(entry_id, "-amdgcnspirv");
    return id ? id + 1 : NULL;
}

/* `room` is how far the entries may reach, from the bundle's start. */
static struct error *read_list(struct arena *a, struct source *source, uint64_t offset,
                               uint64_t room, struct gpu_container *out) {
    unsigned char header[MAGIC_SIZE + 8];
    TRY(source_read(a, source, offset, header, sizeof header));
    uint64_t count = le64(header + MAGIC_SIZE), at = offset + sizeof header;
    if (memcmp(header, BUNDLE_MAGIC, MAGIC_SIZE) != 0 || count > MAX_ENTRIES)
        return error_new(a, "the bundle's header is not sound");
    *out = (struct gpu_container){.offset = offset, .is_hip = true};
    out->images = arena_array(a, (size_t)count, sizeof *out->images);
    while (count--) {
        unsigned char entry[ENTRY_SIZE];
        TRY(source_read(a, source, at, entry, sizeof entry));
        uint64_t start = le64(entry), size = le64(entry + 8), id_size = le64(entry + 16);
        if (id_size > MAX_ID_SIZE || !range_fits(start, size, room))
            return error_new(a, "an entry does not fit in its bundle");
        const unsigned char *id = NULL;
        TRY(source_load(a, source, at + sizeof entry, id_size, &id));
        at += sizeof entry + id_size;
        if (start + size > out->size)
            out->size = start + size;
        struct gpu_target target = {.kind = GPU_HIP, .hip_id = target_id((const char *)id)};
        if (target.hip_id && size)
            out->images[out->image_count++] = (struct gpu_image){
                .target = target, .offset = offset + start, .size = size, .unpacked_size = size};
    }
    if (at - offset > out->size)
        out->size = at - offset;
    return out->size <= room ? NULL : error_new(a, "the bundle does not fit in its section");
}

struct error *bundle_read(struct arena *a, struct source *source, uint64_t offset, uint64_t end,
                          struct gpu_container *out) {
    return read_list(a, source, offset, end - offset, out);
}

/* These two give the number of bytes unpacked: at most LIST_SIZE. */
static size_t unpack_zstd(const unsigned char *packed, size_t size, unsigned char *list) {
    ZSTD_DCtx *context = ZSTD_createDCtx();
    if (!context)
        return 0;
    ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, 30);
    ZSTD_inBuffer in = {packed, size, 0};
    ZSTD_outBuffer out = {list, LIST_SIZE, 0};
    size_t status = ZSTD_decompressStream(context, &out, &in);
    ZSTD_freeDCtx(context);
    return ZSTD_isError(status) ? 0 : out.pos;
}

static size_t unpack_zlib(const unsigned char *packed, size_t size, unsigned char *list) {
    z_stream stream = {.next_in = (unsigned char *)packed,
                       .avail_in = (uInt)size,
                       .next_out = list,
                       .avail_out = LIST_SIZE};
    if (inflateInit(&stream) != Z_OK)
        return 0;
    int status = inflate(&stream, Z_NO_FLUSH);
    inflateEnd(&stream);
    return status == Z_OK || status == Z_STREAM_END ? LIST_SIZE - stream.avail_out : 0;
}

struct compressed_header {
    unsigned method;
    uint64_t header_size, unpacked_size;
    uint64_t total_size; /* 0 in version 1, which does not record it */
};

static bool parse_header(const unsigned char *bytes, struct compressed_header *out) {
    unsigned version = le16(bytes + 4), method = le16(bytes + 6);
    if (version == 1)
        *out = (struct compressed_header){method, 20, le32(bytes + 8), 0};
    else if (version == 2)
        *out = (struct compressed_header){method, 24, le32(bytes + 12), le32(bytes + 8)};
    else if (version == 3)
        *out = (struct compressed_header){method, 32, le64(bytes + 16), le64(bytes + 8)};
    else
        return false;
    return method <= METHOD_ZSTD && (version == 1 || out->total_size > out->header_size);
}

static struct error *unpack_list(struct arena *a, struct source *source, uint64_t offset,
                                 uint64_t size, const struct compressed_header *header,
                                 struct gpu_container *out) {
    struct arena scratch = {0};
    size_t packed_size = size < PACKED_LIST_SIZE ? (size_t)size : PACKED_LIST_SIZE;
    unsigned char *packed = arena_alloc(&scratch, packed_size);
    unsigned char *list = arena_alloc(&scratch, LIST_SIZE);
    struct error *err = source_read(a, source, offset, packed, packed_size);
    if (!err) {
        size_t got = header->method == METHOD_ZSTD ? unpack_zstd(packed, packed_size, list)
                                                   : unpack_zlib(packed, packed_size, list);
        err = got ? read_list(a, source_from_memory(&scratch, list, got), 0, header->unpacked_size,
                              out)
                  : error_new(a, "the bundle cannot be decompressed");
    }
    arena_free(&scratch);
    return err;
}

struct error *compressed_bundle_read(struct arena *a, struct source *source, uint64_t offset,
                                     uint64_t end, struct gpu_container *out) {
    unsigned char bytes[32];
    struct compressed_header header;
    TRY(source_read(a, source, offset, bytes, sizeof bytes));
    if (!parse_header(bytes, &header) || end - offset < sizeof bytes ||
        header.total_size > end - offset)
        return error_new(a, "the compressed bundle's header is not sound");
    uint64_t reach = header.total_size ? header.total_size : end - offset;
    TRY(unpack_list(a, source, offset + header.header_size, reach - header.header_size, &header,
                    out));
    out->offset = offset;
    out->size = header.total_size ? header.total_size : header.header_size;
    for (size_t i = 0; i < out->image_count; i++) {
        struct gpu_image *image = &out->images[i];
        double share = (double)image->unpacked_size / (double)header.unpacked_size;
        image->codec = header.method == METHOD_ZSTD ? GPU_ZSTD : GPU_ZLIB;
        image->offset = offset;
        image->size = (uint64_t)(share * (double)out->size);
    }
    return NULL;
}
