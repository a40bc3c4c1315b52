/* zlib is the judge: of what a stream holds, and of whether it is damaged. */
#include "unit.h"

#include "format/inflate.h"

#include <zlib.h>

struct bytes {
    unsigned char *data;
    size_t size;
};

static uint32_t next_random(uint64_t *seed) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 32);
}

/* Noise, bytes so skewed that codes get long, and matches of every distance and length. */
static struct bytes sample(struct arena *a, size_t size, uint64_t seed) {
    unsigned char *data = arena_alloc(a, size + 1);
    for (size_t at = 0; at < size;) {
        uint32_t kind = next_random(&seed) % 16, run = 1 + next_random(&seed) % 400;
        size_t distance = 1 + next_random(&seed) % (1U << next_random(&seed) % 16);
        for (; run && at < size; run--, at++) {
            uint32_t random = next_random(&seed);
            if (kind == 0 && at / 50000 % 2)
                data[at] = (unsigned char)random;
            else if (kind < 4 || distance > at)
                data[at] = (unsigned char)((random & -random) % 251);
            else
                data[at] = data[at - distance];
        }
    }
    return (struct bytes){data, size};
}

static struct bytes deflated(struct arena *a, struct bytes in, int level, int strategy) {
    z_stream z = {.next_in = in.data, .avail_in = (uInt)in.size};
    assert_int_equal(deflateInit2(&z, level, Z_DEFLATED, -MAX_WBITS, 8, strategy), Z_OK);
    z.avail_out = (uInt)deflateBound(&z, in.size) + 16;
    unsigned char *out = z.next_out = arena_alloc(a, z.avail_out);
    assert_int_equal(deflate(&z, Z_FINISH), Z_STREAM_END);
    deflateEnd(&z);
    return (struct bytes){out, z.total_out};
}

static struct os_file open_scratch(void **state) {
    struct os_file file = {0};
    assert_ok(os_open(unit_arena(state), unit_path(state, "stream"), OS_UPDATE, &file));
    return file;
}

static struct error *inflate_all(struct arena *a, const struct os_file *file, struct bytes stream,
                                 struct strbuf *out) {
    TRY(os_write_at(a, file, 3, stream.data, stream.size));
    struct inflater *inflater = inflater_new(file, 3, stream.size);
    struct error *err = NULL;
    const unsigned char *data;
    for (size_t size = INFLATE_PIECE; size == INFLATE_PIECE;) {
        if ((err = inflater_next(a, inflater, &data, &size)))
            break;
        strbuf_add_bytes(a, out, data, size);
    }
    inflater_free(inflater);
    return err;
}

static void reads_every_kind_of_block(void **state) {
    struct arena *a = unit_arena(state);
    struct os_file file = open_scratch(state);
    const int ways[][2] = {{0, Z_DEFAULT_STRATEGY}, {1, Z_DEFAULT_STRATEGY},
                           {6, Z_DEFAULT_STRATEGY}, {6, Z_FIXED},
                           {6, Z_HUFFMAN_ONLY},     {6, Z_RLE}};
    const size_t sizes[] = {0, 1, INFLATE_PIECE - 1, INFLATE_PIECE, INFLATE_PIECE + 1, 1500000};
    for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
        struct bytes original = sample(a, sizes[i], i);
        for (size_t j = 0; j < ARRAY_LEN(ways); j++) {
            struct strbuf back = {0};
            assert_ok(inflate_all(a, &file, deflated(a, original, ways[j][0], ways[j][1]), &back));
            assert_int_equal(back.size, original.size);
            assert_true(memcmp(strbuf_text(&back), original.data, back.size) == 0);
        }
    }
    os_close(&file);
}

static void resumes_from_any_mark(void **state) {
    struct arena *a = unit_arena(state);
    enum { PIECES = 8 };
    struct os_file file = open_scratch(state);
    struct bytes original = sample(a, (size_t)PIECES * INFLATE_PIECE, 7);
    for (int level = 0; level < 2; level++) {
        struct bytes stream = deflated(a, original, level, Z_DEFAULT_STRATEGY);
        assert_ok(os_write_at(a, &file, 0, stream.data, stream.size));
        struct inflater *inflater = inflater_new(&file, 0, stream.size);
        const struct inflate_mark *marks[PIECES];
        for (size_t step = 0; step < (size_t)2 * PIECES; step++) {
            size_t piece = step < PIECES ? step : step * 5 % PIECES, size;
            if (step < PIECES)
                marks[piece] = inflater_mark(a, inflater);
            else
                inflater_rewind(inflater, marks[piece]);
            const unsigned char *data;
            assert_ok(inflater_next(a, inflater, &data, &size));
            assert_int_equal(size, INFLATE_PIECE);
            assert_true(memcmp(data, original.data + piece * INFLATE_PIECE, size) == 0);
        }
        inflater_free(inflater);
    }
    os_close(&file);
}

static bool zlib_accepts(struct bytes stream, struct bytes *out) {
    z_stream z = {.next_in = stream.data,
                  .avail_in = (uInt)stream.size,
                  .next_out = out->data,
                  .avail_out = (uInt)out->size};
    assert_int_equal(inflateInit2(&z, -MAX_WBITS), Z_OK);
    int status = inflate(&z, Z_FINISH);
    inflateEnd(&z);
    out->size = z.total_out;
    return status == Z_STREAM_END;
}

static void agrees_with_zlib_on_damaged_streams(void **state) {
    enum { ROOM = 8 << 20, ROUNDS = 6000 };
    struct os_file file = open_scratch(state);
    unsigned char *room = arena_alloc(unit_arena(state), ROOM);
    uint64_t seed = 1;
    size_t accepted = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        struct arena a = {0};
        struct bytes original = sample(&a, 1 + next_random(&seed) % 3000, round);
        struct bytes stream =
            deflated(&a, original, round % 9 ? 6 : 0, round % 5 ? Z_DEFAULT_STRATEGY : Z_FIXED);
        if (round % 4 == 0)
            stream.size = next_random(&seed) % stream.size;
        else
            stream.data[next_random(&seed) % stream.size] ^= 1U << next_random(&seed) % 8;

        struct bytes expected = {room, ROOM};
        struct strbuf got = {0};
        bool is_sound = zlib_accepts(stream, &expected);
        assert_int_equal(inflate_all(&a, &file, stream, &got) == NULL, is_sound);
        if (is_sound)
            assert_true(got.size == expected.size && !memcmp(strbuf_text(&got), room, got.size));
        accepted += is_sound;
        arena_free(&a);
    }
    assert_in_range(accepted, ROUNDS / 10, ROUNDS - ROUNDS / 10);
    os_close(&file);
}

UNIT_MAIN(UNIT(reads_every_kind_of_block), UNIT(resumes_from_any_mark),
          UNIT(agrees_with_zlib_on_damaged_streams))
