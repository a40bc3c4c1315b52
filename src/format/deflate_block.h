/* The blocks of a deflate stream (RFC 1951): their headers, and tables to decode their codes.
 *
 * zlib streams but is slow; libdeflate is twice as fast but needs a whole member in memory, and
 * GPU libraries run to gigabytes. Neither can resume from a saved place cheaply. Hence this. */
#ifndef WARPWHEEL_FORMAT_DEFLATE_BLOCK_H
#define WARPWHEEL_FORMAT_DEFLATE_BLOCK_H

#include "format/bytes.h"

#include <stddef.h>

/* Nothing here checks for the end of the input. Instead, this many bytes must be readable from
 * `next` before a header or one length-and-distance pair is read, and the caller then looks at
 * how far the reader went. */
enum { DEFLATE_LOOKAHEAD = 1024 };

/* Decoding is mostly shifts, and a quarter faster with BMI2's. The loader picks the variant. */
#if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__)
#define WITH_FAST_SHIFTS __attribute__((target_clones("bmi2", "default")))
#else
#define WITH_FAST_SHIFTS
#endif

struct bit_reader {
    const unsigned char *next;
    uint64_t bits;
    unsigned count;
};

/* Afterwards there are at least 56 bits: enough for a length and a distance. */
static inline void bits_refill(struct bit_reader *in) {
    in->bits |= le64(in->next) << in->count;
    in->next += (63 - in->count) >> 3;
    in->count |= 56;
}

static inline void bits_drop(struct bit_reader *in, unsigned count) {
    in->bits >>= count;
    in->count -= count;
}

static inline unsigned bits_take(struct bit_reader *in, unsigned count) {
    unsigned value = (unsigned)in->bits & ((1U << count) - 1);
    bits_drop(in, count);
    return value;
}

/* Bits consumed since `start`. */
static inline uint64_t bits_offset(const struct bit_reader *in, const unsigned char *start) {
    return (uint64_t)(in->next - start) * 8 - in->count;
}

enum { LITERAL_CODES = 288, DISTANCE_CODES = 32, LITERAL_ROOT = 11, DISTANCE_ROOT = 8 };

struct deflate_block {
    bool is_last, is_stored;
    unsigned stored_size; /* the reader then stands at these bytes, holding no bits */
    unsigned char code_lengths[LITERAL_CODES + DISTANCE_CODES];
};

/* An entry holds: in bits 0-5, the bits to consume, extra ones included; in 8-11, the length of
 * the code alone; these flags; and from 16, a literal, a base value or a subtable's index. */
enum {
    ENTRY_LITERAL = 1 << 12,
    ENTRY_SUBTABLE = 1 << 13,
    ENTRY_END = 1 << 14,
    ENTRY_INVALID = 1 << 15,
};

/* Codes longer than the root go to subtables that cover 15 bits, at least two codes to each. */
struct deflate_tables {
    uint32_t literals[(1 << LITERAL_ROOT) + (LITERAL_CODES / 2 << (15 - LITERAL_ROOT))];
    uint32_t distances[(1 << DISTANCE_ROOT) + (DISTANCE_CODES / 2 << (15 - DISTANCE_ROOT))];
};

static inline uint32_t table_peek(const uint32_t *table, unsigned root, uint64_t bits) {
    uint32_t entry = table[bits & ((1U << root) - 1)];
    if (entry & ENTRY_SUBTABLE)
        entry = table[(entry >> 16) + ((bits & 0x7FFF) >> root)];
    return entry;
}

/* Consumes a length's or a distance's code with its extra bits, and gives the value. */
static inline unsigned entry_take(struct bit_reader *in, uint32_t entry) {
    return (entry >> 16) + (bits_take(in, entry & 63) >> (entry >> 8 & 15));
}

/* These are false if the stream is damaged. The first also fills `tables` for a coded block. */
bool deflate_read_header(struct bit_reader *in, struct deflate_block *block,
                         struct deflate_tables *tables);
bool deflate_build_tables(const struct deflate_block *block, struct deflate_tables *tables);

/* Gives the bit offsets at which the last block of a whole stream starts and ends.
 * DEFLATE_LOOKAHEAD bytes after the stream must be readable. */
bool deflate_find_last_block(const unsigned char *stream, size_t size, uint64_t *start,
                             uint64_t *end);

#endif
