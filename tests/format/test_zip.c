#include "unit.h"

#include "format/deflate.h"
#include "format/zip_write.h"

#include <zlib.h>

/* Stretches of noise, of text and of zeros, so that chunks mix stored and deflated blocks. */
static unsigned char *mixed_bytes(struct arena *a, size_t size, uint64_t seed) {
    unsigned char *bytes = arena_alloc(a, size + 1);
    for (size_t i = 0; i < size; i++) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        unsigned kind = i / 150001 % 3;
        bytes[i] = kind == 0 ? (unsigned char)(seed >> 56) : kind == 1 ? "warp "[seed >> 62] : 0;
    }
    return bytes;
}

static struct error *write_zip(struct arena *a, const char *path, unsigned threads,
                               struct zip_members *members) {
    struct zip_writer *writer = NULL;
    struct error *err = zip_writer_begin(a, path, threads, &writer);
    if (!err)
        err = zip_writer_add(a, writer, members->items, members->count);
    if (!err)
        err = zip_writer_commit(a, writer);
    zip_writer_discard(writer);
    return err;
}

static void assert_holds(struct arena *a, const struct zip *zip, const char *name,
                         const void *expected, size_t expected_size) {
    char *data;
    size_t size;
    assert_non_null(zip_find(zip, name));
    assert_ok(zip_read(a, zip, zip_find(zip, name), &data, &size));
    assert_int_equal(size, expected_size);
    assert_true(memcmp(data, expected, size) == 0);
}

static void members_of_any_size_come_back_whatever_the_threads(void **state) {
    struct arena *a = unit_arena(state);
    const size_t sizes[] = {0, 1, 65535, 65536, CHUNK_SIZE, CHUNK_SIZE + 1, 3 * CHUNK_SIZE + 777};
    struct zip_members members = {0};
    for (size_t i = 0; i < ARRAY_LEN(sizes); i++)
        zip_add_bytes(a, &members, str_printf(a, "d/%zu", i), mixed_bytes(a, sizes[i], i),
                      sizes[i]);
    struct digest digests[2];
    for (unsigned i = 0; i < 2; i++) {
        assert_ok(write_zip(a, unit_path(state, "a.zip"), i ? 7 : 1, &members));
        assert_ok(hash_file(a, unit_path(state, "a.zip"), &digests[i]));
    }
    assert_true(digest_eq(&digests[0], &digests[1]));

    struct zip zip;
    assert_ok(zip_open(a, unit_path(state, "a.zip"), &zip));
    assert_int_equal(zip.oddities, 0);
    for (size_t i = 0; i < members.count; i++) {
        struct digest expected = hash_bytes(members.items[i].data, sizes[i]);
        assert_true(digest_eq(&members.items[i].digest, &expected));
        assert_holds(a, &zip, members.items[i].name, members.items[i].data, sizes[i]);
        assert_int_equal(zip.entries[i].oddities, 0);
    }
    zip_close(&zip);
}

static void joined_chunks_end_at_every_bit_and_zlib_reads_them(void **state) {
    struct arena *a = unit_arena(state);
    enum { CHUNKS = 200, TOTAL = 200 * 1000 };
    const unsigned char *text = mixed_bytes(a, 400000, 1) + 150001;
    unsigned char *stream = arena_alloc(a, TOTAL + DEFLATED_CHUNK_ROOM);
    struct deflater *deflater = deflater_new();
    size_t size = 0, consumed = 0;
    for (size_t i = 1; i <= CHUNKS; i++) {
        size += deflate_chunk(deflater, text + consumed, 7 * i, i == CHUNKS, stream + size);
        consumed += 7 * i;
    }
    deflater_free(deflater);

    unsigned char *back = arena_alloc(a, TOTAL);
    z_stream z = {.next_in = stream, .avail_in = (uInt)size, .next_out = back, .avail_out = TOTAL};
    assert_int_equal(inflateInit2(&z, -MAX_WBITS), Z_OK);
    assert_int_equal(inflate(&z, Z_FINISH), Z_STREAM_END);
    assert_int_equal(z.total_out, consumed);
    assert_int_equal(z.avail_in, 0);
    inflateEnd(&z);
    assert_memory_equal(back, text, consumed);
}

static void repeated_noise_is_not_taken_for_incompressible(void **state) {
    struct arena *a = unit_arena(state);
    const unsigned char *noise = mixed_bytes(a, 20000, 2);
    unsigned char *in = arena_alloc(a, CHUNK_SIZE), *out = arena_alloc(a, DEFLATED_CHUNK_ROOM);
    for (size_t i = 0; i < CHUNK_SIZE; i++)
        in[i] = noise[i % 20000];
    struct deflater *deflater = deflater_new();
    assert_in_range(deflate_chunk(deflater, in, CHUNK_SIZE, true, out), 20000, 40000);
    deflater_free(deflater);
}

static void a_copy_keeps_its_compressed_bytes_and_gets_a_digest(void **state) {
    struct arena *a = unit_arena(state);
    size_t size = (size_t)4 * CHUNK_SIZE;
    const unsigned char *data = mixed_bytes(a, size, 3);
    struct zip_members first = {0}, second = {0};
    zip_add_bytes(a, &first, "tool", data, size)->executable = true;
    assert_ok(write_zip(a, unit_path(state, "1.zip"), 0, &first));

    struct zip from, to;
    assert_ok(zip_open(a, unit_path(state, "1.zip"), &from));
    zip_add_copy(a, &second, "moved", &from, from.entries);
    zip_add_file(a, &second, "text", unit_write(state, "text", "hello"));
    assert_ok(write_zip(a, unit_path(state, "2.zip"), 0, &second));
    assert_ok(zip_open(a, unit_path(state, "2.zip"), &to));
    assert_int_equal(to.entries[0].compressed_size, from.entries[0].compressed_size);
    assert_true(to.entries[0].executable && !to.entries[1].executable);
    assert_true(digest_eq(&first.items[0].digest, &second.items[0].digest));
    assert_holds(a, &to, "moved", data, size);
    assert_holds(a, &to, "text", "hello", 5);
    zip_close(&from);
    zip_close(&to);
}

static void bad_names_leave_no_file(void **state) {
    struct arena *a = unit_arena(state);
    const char *const cases[][3] = {
        {"a", "a", "twice"},           {"a/b", "a//b", "twice"},      {"a", "./a", "twice"},
        {"a", "a/b/c", "both a file"}, {"a/b/c", "a", "both a file"}, {"a", "../b", "outside"},
        {"a", "/b", "outside"},        {"a", "b\\c", "outside"},      {"a", "b\nc", "cannot hold"},
        {"a", "\xff", "cannot hold"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct zip_members members = {0};
        zip_add_text(a, &members, cases[i][0], "");
        zip_add_text(a, &members, cases[i][1], "");
        assert_error(write_zip(a, unit_path(state, "a.zip"), 0, &members), cases[i][2]);
    }
    struct strlist left = {0};
    assert_ok(os_list_dir(a, unit_dir(state), &left));
    assert_int_equal(left.count, 0);
}

/* Whatever byte changes, reading fails cleanly or gives the original content. */
static void damage_is_never_silent(void **state) {
    struct arena *a = unit_arena(state);
    const char *path = unit_path(state, "a.zip");
    const char *text = "a warp is 32 threads, a warp is 32 threads, a warp is 32 threads";
    struct zip_members members = {0};
    zip_add_text(a, &members, "deflated", text);
    zip_add_text(a, &members, "again", text);
    assert_ok(write_zip(a, path, 1, &members));
    char *bytes;
    size_t size, refused = 0;
    assert_ok(fs_read(a, path, &bytes, &size));
    for (size_t i = 0; i < 2 * size; i++) {
        char mask = i < size ? 0x01 : (char)0xF0;
        bytes[i % size] ^= mask;
        assert_ok(fs_write(a, path, bytes, size));
        bytes[i % size] ^= mask;
        struct zip zip;
        struct error *err = zip_open(a, path, &zip);
        for (size_t j = 0; !err && j < zip.count; j++) {
            char *data;
            if (!(err = zip_read(a, &zip, &zip.entries[j], &data, NULL)))
                assert_string_equal(data, text);
        }
        refused += err != NULL;
        zip_close(&zip);
    }
    assert_true(refused > size);
}

UNIT_MAIN(UNIT(members_of_any_size_come_back_whatever_the_threads),
          UNIT(joined_chunks_end_at_every_bit_and_zlib_reads_them),
          UNIT(repeated_noise_is_not_taken_for_incompressible),
          UNIT(a_copy_keeps_its_compressed_bytes_and_gets_a_digest), UNIT(bad_names_leave_no_file),
          UNIT(damage_is_never_silent))
