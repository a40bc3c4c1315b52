#include "unit.h"

#include "format/facts.h"

#include <libdeflate.h>
#include <zstd.h>

static uint32_t next_random(uint32_t *seed) {
    *seed = *seed * 1664525U + 1013904223U;
    return *seed >> 8;
}

static void put(struct arena *a, struct strbuf *out, uint64_t value, size_t size) {
    for (size_t i = 0; i < size; i++)
        strbuf_add_char(a, out, (char)(i < 8 ? value >> (8 * i) : 0));
}

struct tapped {
    const unsigned char *expected;
    size_t size;
};

static void compare_tapped(void *context, const void *data, size_t size) {
    struct tapped *tapped = context;
    assert_true(memcmp(data, tapped->expected + tapped->size, size) == 0);
    tapped->size += size;
}

static void a_deflated_source_reads_in_any_order(void **state) {
    enum { SIZE = 9 << 20, PIECE = 300000 };
    struct arena *a = unit_arena(state);
    unsigned char *plain = arena_alloc(a, SIZE), *packed = arena_alloc(a, SIZE);
    uint32_t seed = 1;
    for (size_t i = 0; i < SIZE; i++)
        plain[i] = i > 30000 && i % 97 < 60 ? plain[i - 30000] : next_random(&seed) % 50;
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(1);
    size_t packed_size = libdeflate_deflate_compress(compressor, plain, SIZE, packed, SIZE);
    libdeflate_free_compressor(compressor);
    struct os_file file = {0};
    assert_ok(fs_write(a, unit_path(state, "packed"), packed, packed_size));
    assert_ok(os_open(a, unit_path(state, "packed"), OS_READ, &file));

    struct tapped tapped = {plain};
    struct deflated_range range = {0, packed_size, SIZE, compare_tapped, &tapped};
    struct source *source = source_from_deflated(a, &file, &range);
    unsigned char *piece = arena_alloc(a, PIECE);
    for (int i = 0; i <= 40; i++) {
        size_t offset = i == 20 ? SIZE - PIECE : next_random(&seed) % (SIZE - PIECE);
        assert_ok(source_read(a, source, offset, piece, PIECE));
        assert_true(memcmp(piece, plain + offset, PIECE) == 0);
    }
    assert_int_equal(tapped.size, SIZE);
    assert_error(source_read(a, source, SIZE - 1, piece, 2), "cut short");
    source_close(source);

    source = source_from_deflated(a, &file, &(struct deflated_range){0, packed_size / 2, SIZE});
    assert_non_null(source_read(a, source, SIZE - 1, piece, 1));
    assert_ok(source_read(a, source, 5, piece, 1));
    assert_int_equal(*piece, plain[5]);
    source_close(source);
    os_close(&file);
}

/* A fatbin of one PTX entry for compute_90a, LZ4-compressed: ".entry" and "ab" six times. */
static struct strbuf lz4_fatbin(struct arena *a) {
    static const char payload[24] = "\x86.entryab\x02\x00\x10;";
    const uint64_t fields[][2] = {
        {0xBA55ED50, 4}, {1, 2},     {16, 2},       {64 + sizeof payload, 8},
        {1, 2},          {0x101, 2}, {64, 4},       {sizeof payload, 8},
        {13, 4},         {0, 4},     {8, 2},        {8, 2},
        {90, 4},         {0, 8},     {0x102011, 8}, {0, 8},
        {19, 8}};
    struct strbuf bytes = {0};
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        put(a, &bytes, fields[i][0], (size_t)fields[i][1]);
    strbuf_add_bytes(a, &bytes, payload, sizeof payload);
    return bytes;
}

static void loads_a_compressed_image(void **state) {
    struct arena *a = unit_arena(state);
    struct strbuf bytes = lz4_fatbin(a);
    struct source *source = source_from_memory(a, bytes.data, bytes.size);
    struct binary_facts facts;
    assert_ok(binary_read(a, source, 0, &facts));
    assert_int_equal(facts.containers.count, 1);
    assert_false(facts.containers.items[0].is_empty);
    assert_int_equal(facts.cuda_version, 129);
    const struct gpu_image *image = facts.containers.items[0].images;
    assert_string_equal(gpu_target_name(a, &image->target), "compute_90a");
    const unsigned char *text = NULL;
    size_t size = 0;
    assert_ok(gpu_image_load(a, source, image, &text, &size));
    assert_string_equal((const char *)text, ".entryabababababab;");
}

/* `version` 0 leaves the bundle plain. Each is padded as a linker would. */
static void add_bundle(struct arena *a, struct strbuf *out, const char *target, unsigned version) {
    const char *ids[] = {"host-x86_64-unknown-linux-gnu-",
                         str_printf(a, "hipv4-amdgcn-amd-amdhsa--%s", target)};
    struct strbuf plain = {0};
    strbuf_add(a, &plain, "__CLANG_OFFLOAD_BUNDLE__");
    put(a, &plain, ARRAY_LEN(ids), 8);
    for (size_t i = 0; i < ARRAY_LEN(ids); i++) {
        put(a, &plain, 256, 8);
        put(a, &plain, i * 100, 8);
        put(a, &plain, strlen(ids[i]), 8);
        strbuf_add(a, &plain, ids[i]);
    }
    put(a, &plain, 0, 356 - plain.size);
    if (version) {
        char packed[512];
        size_t size = ZSTD_compress(packed, sizeof packed, plain.data, plain.size, 1);
        size_t width = version == 3 ? 8 : 4;
        strbuf_add(a, out, "CCOB");
        put(a, out, version, 2);
        put(a, out, 1, 2);
        if (version > 1)
            put(a, out, 16 + 2 * width + size, width);
        put(a, out, plain.size, width);
        put(a, out, 0, 8);
        strbuf_add_bytes(a, out, packed, size);
    } else {
        strbuf_add_bytes(a, out, plain.data, plain.size);
    }
    put(a, out, 0, 4096 - out->size % 4096);
}

static const char *const hip_targets[] = {"gfx906", "gfx90a:xnack+", "gfx942", "gfx11-generic"};

static struct strbuf mixed_bundles(struct arena *a) {
    struct strbuf bytes = {0};
    for (unsigned version = 0; version < ARRAY_LEN(hip_targets); version++)
        add_bundle(a, &bytes, hip_targets[version], version);
    return bytes;
}

static void reads_every_kind_of_bundle(void **state) {
    struct arena *a = unit_arena(state);
    struct strbuf bytes = mixed_bundles(a);
    struct binary_facts facts;
    assert_ok(binary_read(a, source_from_memory(a, bytes.data, bytes.size), 0, &facts));
    assert_int_equal(facts.containers.count, ARRAY_LEN(hip_targets));
    for (size_t i = 0; i < ARRAY_LEN(hip_targets); i++) {
        assert_int_equal(facts.containers.items[i].image_count, 1);
        assert_string_equal(facts.containers.items[i].images->target.hip_id, hip_targets[i]);
    }
}

static struct strbuf own_bytes(struct arena *a) {
    struct strbuf bytes = {0};
    assert_ok(fs_read(a, os_own_path(a), &bytes.data, &bytes.size));
    return bytes;
}

static void finds_imports_without_a_section_table(void **state) {
    SKIP_ON_WINDOWS();
    struct arena *a = unit_arena(state);
    struct strbuf bytes = own_bytes(a);
    struct source *source = source_from_memory(a, bytes.data, bytes.size);
    struct binary_facts whole, stripped;
    assert_ok(binary_read(a, source, BINARY_WITHOUT_GPU_CODE, &whole));
    memset(bytes.data + 40, 0, 8);
    assert_ok(binary_read(a, source, BINARY_WITHOUT_GPU_CODE, &stripped));
    assert_int_equal(whole.role, BINARY_PROGRAM);
    assert_true(strlist_has(&stripped.needed, "libc.so.6"));
    assert_non_null(binary_version_floor(&stripped, "GLIBC"));
    assert_true(whole.imports.count > 10);
    assert_int_equal(stripped.imports.count, whole.imports.count);
}

/* Changes bytes near the start, and counts how often the reader notices. With sanitizers on,
 * this is also the test that it never reads out of bounds. */
static size_t count_refusals(struct strbuf bytes, size_t reach, unsigned flags) {
    uint32_t seed = 7;
    size_t refusals = 0;
    for (int round = 0; round < 600; round++) {
        struct arena scratch = {0};
        struct binary_facts facts;
        size_t at = next_random(&seed) % reach;
        char saved = bytes.data[at];
        bytes.data[at] = (char)next_random(&seed);
        size_t size = round % 5 ? bytes.size : next_random(&seed) % bytes.size;
        struct source *source = source_from_memory(&scratch, bytes.data, size);
        refusals += binary_read(&scratch, source, flags, &facts) != NULL;
        bytes.data[at] = saved;
        arena_free(&scratch);
    }
    return refusals;
}

static void damage_gives_errors(void **state) {
    struct arena *a = unit_arena(state);
    struct strbuf fatbin = lz4_fatbin(a);
    assert_true(count_refusals(fatbin, fatbin.size, 0) > 100);
    assert_true(count_refusals(mixed_bundles(a), 160, 0) > 50);
    assert_true(count_refusals(own_bytes(a), 8192, BINARY_WITHOUT_GPU_CODE) > 100);
}

static void demangles(void **state) {
    struct arena *a = unit_arena(state);
    assert_string_equal(symbol_demangle(a, "_ZN3c104failERKSs"), "c10::fail(std::string const&)");
    assert_string_equal(
        symbol_demangle(a, "_Z1fNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"),
        "f(std::__cxx11::string)");
    assert_string_equal(symbol_demangle(a, "i"), "i");
    assert_string_equal(symbol_demangle(a, "_Z9"), "_Z9");
}

UNIT_MAIN(UNIT(a_deflated_source_reads_in_any_order), UNIT(loads_a_compressed_image),
          UNIT(reads_every_kind_of_bundle), UNIT(finds_imports_without_a_section_table),
          UNIT(damage_gives_errors), UNIT(demangles))
