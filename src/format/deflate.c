#include "format/deflate.h"

#include "format/bytes.h"
#include "format/inflate.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>

enum {
    LEVEL = 6, /* the lowest whose output is as small as zlib's default, on code and on text */
    SEGMENT_SIZE = 64 << 10,
    SAMPLE_SIZE = 8 << 10,
    MAX_STORED_BLOCK = 0xFFFF,
};

struct deflater {
    struct libdeflate_compressor *compressor;
};

struct deflater *deflater_new(void) {
    struct deflater *deflater = malloc(sizeof *deflater);
    if (deflater && (deflater->compressor = libdeflate_alloc_compressor(LEVEL)))
        return deflater;
    free(deflater);
    return NULL;
}

void deflater_free(struct deflater *deflater) {
    if (deflater)
        libdeflate_free_compressor(deflater->compressor);
    free(deflater);
}

/* Pearson's chi-squared against an even spread of byte values; about 255 for random bytes. */
static uint64_t unevenness(const unsigned char *sample) {
    uint16_t counts[4][256] = {{0}};
    for (size_t i = 0; i < SAMPLE_SIZE; i += 4) {
        counts[0][sample[i]]++;
        counts[1][sample[i + 1]]++;
        counts[2][sample[i + 2]]++;
        counts[3][sample[i + 3]]++;
    }
    uint64_t squares = 0;
    for (size_t value = 0; value < 256; value++) {
        uint64_t count =
            (uint64_t)counts[0][value] + counts[1][value] + counts[2][value] + counts[3][value];
        squares += count * count;
    }
    return squares * 256 / SAMPLE_SIZE - SAMPLE_SIZE;
}

/* A Huffman code saves about one byte for each 11 (16 ln 2) of chi-squared above chance. */
static bool has_skewed_bytes(const unsigned char *segment) {
    enum { WORTH_SAVING = SEGMENT_SIZE / 200 };
    const uint64_t limit = 255 * (SEGMENT_SIZE / SAMPLE_SIZE) + 11 * WORTH_SAVING;
    uint64_t total = 0;
    for (size_t at = 0; at < SEGMENT_SIZE && total <= limit; at += SAMPLE_SIZE)
        total += unevenness(segment + at);
    return total > limit;
}

/* Looks only at what follows one byte value, which picks the same spots in each copy. */
static bool has_repeats(const unsigned char *segment) {
    enum { ANCHOR = 0xA7, TABLE_BITS = 10, ENOUGH = 2 };
    uint64_t seen[1 << TABLE_BITS] = {0};
    const unsigned char *end = segment + SEGMENT_SIZE - sizeof(uint64_t);
    unsigned repeats = 0;
    for (const unsigned char *at = segment; (at = memchr(at, ANCHOR, (size_t)(end - at))); at++) {
        uint64_t word = le64(at);
        uint64_t *slot = &seen[word * 0x9E3779B97F4A7C15U >> (64 - TABLE_BITS)];
        repeats += *slot == word;
        *slot = word;
    }
    return repeats >= ENOUGH;
}

/* Much of a CUDA library is compressed already, and deflate is at its slowest on such bytes.
 * This finds them some twenty times faster. */
static bool is_worth_deflating(const unsigned char *data, size_t left) {
    return left < SEGMENT_SIZE || has_skewed_bytes(data) || has_repeats(data);
}

static size_t store(const unsigned char *in, size_t size, bool is_last, unsigned char *out) {
    unsigned char *next = out;
    while (size) {
        size_t length = size < MAX_STORED_BLOCK ? size : MAX_STORED_BLOCK;
        size -= length;
        *next++ = is_last && !size;
        *next++ = (unsigned char)length;
        *next++ = (unsigned char)(length >> 8);
        *next++ = (unsigned char)~length;
        *next++ = (unsigned char)(~length >> 8);
        memcpy(next, in, length);
        next += length;
        in += length;
    }
    return (size_t)(next - out);
}

/* libdeflate writes only whole streams. To let more follow, take back the last block's "final"
 * bit, and reach a byte boundary through an empty stored block. */
static size_t leave_open(unsigned char *stream, size_t size) {
    uint64_t start, end;
    if (!deflate_find_last_block(stream, size, &start, &end))
        return 0;
    stream[start / 8] &= (unsigned char)~(1U << start % 8);
    stream[end / 8] &= (unsigned char)((1U << end % 8) - 1);
    stream[end / 8 + 1] = 0;
    size_t lengths_at = (end + 3 + 7) / 8;
    static const unsigned char empty_lengths[] = {0, 0, 0xFF, 0xFF};
    memcpy(stream + lengths_at, empty_lengths, sizeof empty_lengths);
    return lengths_at + sizeof empty_lengths;
}

static size_t squeeze(struct deflater *deflater, const unsigned char *in, size_t size, bool is_last,
                      unsigned char *out) {
    size_t made = libdeflate_deflate_compress(deflater->compressor, in, size, out, size);
    if (!made)
        return store(in, size, is_last, out);
    return is_last ? made : leave_open(out, made);
}

size_t deflate_chunk(struct deflater *deflater, const unsigned char *in, size_t size, bool is_last,
                     unsigned char *out) {
    size_t total = 0;
    for (size_t start = 0, end = 0; start < size; start = end) {
        bool worth = is_worth_deflating(in + start, size - start);
        do
            end = size - end < SEGMENT_SIZE ? size : end + SEGMENT_SIZE;
        while (end < size && is_worth_deflating(in + end, size - end) == worth);

        bool ends = is_last && end == size;
        size_t made = worth ? squeeze(deflater, in + start, end - start, ends, out + total)
                            : store(in + start, end - start, ends, out + total);
        if (!made)
            return 0;
        total += made;
    }
    return total;
}
