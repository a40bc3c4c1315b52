#include "format/gpu_code.h"

#include "format/bytes.h"

#include <inttypes.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

/* Targets. */

const char *gpu_target_name(struct arena *a, const struct gpu_target *target) {
    static const char *const prefixes[] = {
        [GPU_SASS] = "sm", [GPU_PTX] = "compute", [GPU_LTO] = "lto"};
    if (target->kind == GPU_HIP)
        return target->hip_id;
    if (target->kind == GPU_UNKNOWN)
        return str_printf(a, "kind_0x%x", target->arch);
    char suffix[] = {target->suffix, 0};
    return str_printf(a, "%s_%u%s", prefixes[target->kind], target->arch, suffix);
}

int gpu_target_compare(const struct gpu_target *left, const struct gpu_target *right) {
    if (left->kind != right->kind)
        return left->kind < right->kind ? -1 : 1;
    if (left->kind == GPU_HIP) {
        /* gfx942 comes before gfx1030. */
        size_t left_size = strcspn(left->hip_id, ":"), right_size = strcspn(right->hip_id, ":");
        if (left_size != right_size)
            return left_size < right_size ? -1 : 1;
        return strcmp(left->hip_id, right->hip_id);
    }
    if (left->arch != right->arch)
        return left->arch < right->arch ? -1 : 1;
    return left->suffix - right->suffix;
}

bool gpu_target_eq(const struct gpu_target *left, const struct gpu_target *right) {
    return gpu_target_compare(left, right) == 0;
}

bool gpu_container_is_loaded(const struct gpu_container *container) {
    return container->image_count && !container->relocatable && !container->is_empty;
}

bool gpu_container_has(const struct gpu_container *container, const struct gpu_target *target) {
    for (size_t i = 0; i < container->image_count; i++)
        if (gpu_target_eq(&container->images[i].target, target))
            return true;
    return false;
}

/* NVIDIA's fatbin. The format has no public description; the tests compare us with cuobjdump. */

enum { CONTAINER_HEADER_SIZE = 16, ENTRY_HEADER_SIZE = 64, OLD_ENTRY_HEADER_SIZE = 48 };
enum { KIND_PTX = 1, KIND_CUBIN = 2, KIND_LTO = 8, KIND_CONCAT = 0x100 };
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

struct image_list {
    VEC_FIELDS(struct gpu_image);
};

static enum gpu_code_kind kind_of(unsigned number) {
    switch (number) {
    case KIND_PTX:
        return GPU_PTX;
    case KIND_CUBIN:
        return GPU_SASS;
    case KIND_LTO:
        return GPU_LTO;
    default:
        return GPU_UNKNOWN;
    }
}

static struct gpu_image parse_entry(const unsigned char *header, uint64_t offset) {
    uint64_t flags = le64(header + 40), padded = le64(header + 8), packed = le32(header + 16);
    struct gpu_image image = {
        .target = {kind_of(le16(header)), le32(header + 28)},
        .codec = codec_of(flags),
        .debug = (flags & FLAG_DEBUG) != 0,
        .offset = offset + le32(header + 4),
        .size = packed && packed <= padded ? packed : padded,
    };
    if (image.target.kind == GPU_UNKNOWN)
        image.target.arch = le16(header);
    else if (flags & (FLAG_ARCH_SPECIFIC | FLAG_FAMILY_SPECIFIC))
        image.target.suffix = flags & FLAG_ARCH_SPECIFIC ? 'a' : 'f';
    if (image.target.kind == GPU_PTX)
        image.ptx_version = le16(header + 26) * 10U + le16(header + 24);
    image.unpacked_size = image.codec == GPU_STORED ? image.size : le64(header + 56);
    return image;
}

/* The headers within a concatenated entry do not give their own size. Each ends with its source's
 * name or its options, a NUL and padding. Gives 0 if it does not fit in `room`. */
static uint64_t inner_header_size(const unsigned char *header, uint64_t room) {
    if (room < ENTRY_HEADER_SIZE)
        return 0;
    uint64_t options = le32(header + 20), name = le32(header + 32), end = ENTRY_HEADER_SIZE;
    if (options && !range_fits(options, 8, room))
        return 0;
    if (options)
        end = (uint64_t)le32(header + options) + le32(header + options + 4) + 1;
    else if (name)
        end = name + le32(header + 36) + 1;
    end = (end + 7) / 8 * 8;
    return end >= ENTRY_HEADER_SIZE && end <= room ? end : 0;
}

/* `list` holds a count, its own size, and the header of each image that lies in the payload of
 * `whole`. False if it is laid out in another way. */
static bool parse_concatenated(struct arena *a, const unsigned char *list, uint64_t size,
                               const struct gpu_image *whole, struct image_list *images) {
    uint64_t at = 8;
    if (size < at || !le32(list) || le32(list + 4) != size || !whole->size || !whole->unpacked_size)
        return false;
    for (uint32_t left = le32(list); left; left--) {
        uint64_t header_size = inner_header_size(list + at, size - at);
        if (!header_size)
            return false;
        struct gpu_image image = parse_entry(list + at, 0);
        if (image.codec != GPU_STORED ||
            !range_fits(image.offset, image.size, whole->unpacked_size))
            return false;
        double share = (double)image.size / (double)whole->unpacked_size;
        image.shared.start = image.offset;
        image.shared.size = whole->size;
        image.shared.unpacked_size = whole->unpacked_size;
        image.codec = whole->codec;
        image.offset = whole->offset;
        image.size = (uint64_t)(share * (double)whole->size);
        *VEC_ADD(a, images) = image;
        at += header_size;
    }
    return at == size;
}

static struct error *add_entry(struct arena *a, struct source *source, const unsigned char *header,
                               uint64_t offset, struct image_list *images) {
    enum { LARGEST_LIST = 1 << 20 };
    struct gpu_image image = parse_entry(header, offset);
    uint64_t header_size = le32(header + 4);
    size_t before = images->count;
    if (le16(header) == KIND_CONCAT && header_size > ENTRY_HEADER_SIZE &&
        header_size < LARGEST_LIST) {
        const unsigned char *list = NULL;
        TRY(source_load(a, source, offset + ENTRY_HEADER_SIZE, header_size - ENTRY_HEADER_SIZE,
                        &list));
        if (parse_concatenated(a, list, header_size - ENTRY_HEADER_SIZE, &image, images))
            return NULL;
    }
    images->count = before;
    *VEC_ADD(a, images) = image;
    return NULL;
}

/* The sizes of the payload that has to be read for an image. */
static uint64_t payload_size(const struct gpu_image *image) {
    return image->shared.size ? image->shared.size : image->size;
}

static uint64_t unpacked_payload_size(const struct gpu_image *image) {
    return image->shared.size ? image->shared.unpacked_size : image->unpacked_size;
}

/* An image with no kernel and no variable is tiny, so a large image need not be read. */
static bool image_is_empty(struct source *source, const struct gpu_image *image) {
    enum { LARGEST_EMPTY_IMAGE = 4096, LARGEST_EMPTY_PAYLOAD = 32 * LARGEST_EMPTY_IMAGE };
    static const char *const in_cubin[] = {".text.", ".nv.global", NULL};
    static const char *const in_ptx[] = {".entry", ".func", ".global", ".const", NULL};
    if (image->codec == GPU_OTHER_CODEC || image->target.kind == GPU_LTO ||
        image->target.kind == GPU_UNKNOWN || image->size > LARGEST_EMPTY_IMAGE ||
        image->unpacked_size > LARGEST_EMPTY_IMAGE ||
        unpacked_payload_size(image) > LARGEST_EMPTY_PAYLOAD)
        return false;
    struct arena scratch = {0};
    const unsigned char *data = NULL;
    size_t size = 0;
    bool empty = succeeded(gpu_image_load(&scratch, source, image, &data, &size));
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
        return error_new(a, "the fatbin's header is damaged");
    end = at + size;
    struct image_list images = {0};
    bool is_empty = true;
    while (at < end) {
        unsigned char header[ENTRY_HEADER_SIZE] = {0};
        TRY(source_read(a, source, at, header,
                        end - at < sizeof header ? (size_t)(end - at) : sizeof header));
        uint64_t header_size = le32(header + 4), padded_size = le64(header + 8);
        if (header_size < OLD_ENTRY_HEADER_SIZE || !range_fits(at + header_size, padded_size, end))
            return error_new(a, "an entry does not fit in its fatbin");
        size_t first = images.count;
        TRY(add_entry(a, source, header, at, &images));
        for (size_t i = first; is_empty && i < images.count; i++)
            is_empty = image_is_empty(source, &images.items[i]);
        at += header_size + padded_size;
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

static struct error *load_payload(struct arena *a, struct source *source,
                                  const struct gpu_image *image, const unsigned char **data,
                                  size_t *size) {
    TRY(source_load(a, source, image->offset, payload_size(image), data));
    *size = (size_t)payload_size(image);
    if (image->codec != GPU_LZ4 && image->codec != GPU_ZSTD)
        return NULL;
    if (unpacked_payload_size(image) > SOURCE_MAX_LOAD)
        return error_new(a, "an image declares an impossible size");
    size_t unpacked_size = (size_t)unpacked_payload_size(image);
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

struct error *gpu_image_load(struct arena *a, struct source *source, const struct gpu_image *image,
                             const unsigned char **data, size_t *size) {
    if (image->target.kind == GPU_HIP && image->codec != GPU_STORED)
        return error_new(a, "a compressed HIP bundle cannot be read image by image");
    TRY(load_payload(a, source, image, data, size));
    if (!image->shared.size)
        return NULL;
    if (!range_fits(image->shared.start, image->unpacked_size, *size))
        return error_new(a, "an image does not fit in its concatenated entry");
    *data += image->shared.start;
    *size = (size_t)image->unpacked_size;
    return NULL;
}

/* Clang's offload bundles, which carry HIP code: plain, and compressed as a whole ("CCOB"). */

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
        return error_new(a, "the bundle's header is damaged");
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

static struct error *bundle_read(struct arena *a, struct source *source, uint64_t offset,
                                 uint64_t end, struct gpu_container *out) {
    return read_list(a, source, offset, end - offset, out);
}

/* `unpack_zstd` and `unpack_zlib` give the number of bytes unpacked: at most LIST_SIZE. */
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

static struct error *compressed_bundle_read(struct arena *a, struct source *source, uint64_t offset,
                                            uint64_t end, struct gpu_container *out) {
    unsigned char bytes[32];
    struct compressed_header header;
    TRY(source_read(a, source, offset, bytes, sizeof bytes));
    if (!parse_header(bytes, &header) || end - offset < sizeof bytes ||
        header.total_size > end - offset)
        return error_new(a, "the compressed bundle's header is damaged");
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

/* Finding the containers in a host binary. */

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

/* The reader for the magic number in the first ALIGNMENT bytes, or NULL. */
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
        /* Chunks end on round offsets, so going back to a magic number stays in the source's
         * buffer. */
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
