/* zlib streams but is slow. libdeflate is twice as fast but needs a whole member in memory, and
 * GPU libraries run to gigabytes. Neither can resume cheaply from a saved place, so warpwheel
 * has an inflater of its own. */
#include "format/inflate.h"

#include "format/bytes.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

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
    /* The low byte of each entry in the root of `literals`. A literal must wait for the length of
     * the one before it, and an index that needs no scaling loads that a cycle sooner. */
    unsigned char root_bits[1 << LITERAL_ROOT];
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

/* The blocks of a deflate stream (RFC 1951): their headers, and tables to decode their codes. */

enum { MAX_CODE_BITS = 15, END_OF_BLOCK = 256, USED_LITERALS = 286, USED_DISTANCES = 30 };
enum { HEADER_CODES = 19, HEADER_ROOT = 7 };
enum block_type { STORED, FIXED_CODES, OWN_CODES };

/* What a symbol stands for: a table entry, less the length of its code. */
typedef uint32_t meaning_fn(unsigned symbol);

static uint32_t header_meaning(unsigned symbol) {
    return symbol << 16;
}

/* After the first two groups, each group of symbols has one more extra bit than the one before. */
static uint32_t range_meaning(unsigned index, unsigned group, unsigned lowest) {
    unsigned extra = index < group ? 0 : index / group - 1;
    unsigned base = index < group ? index : (group + index % group) << extra;
    return (lowest + base) << 16 | extra;
}

static uint32_t literal_meaning(unsigned symbol) {
    if (symbol < END_OF_BLOCK)
        return symbol << 16 | ENTRY_LITERAL;
    if (symbol == END_OF_BLOCK)
        return ENTRY_END;
    if (symbol == USED_LITERALS - 1)
        return 258U << 16;
    return symbol < USED_LITERALS ? range_meaning(symbol - END_OF_BLOCK - 1, 4, 3) : ENTRY_INVALID;
}

static uint32_t distance_meaning(unsigned symbol) {
    return symbol < USED_DISTANCES ? range_meaning(symbol, 2, 1) : ENTRY_INVALID;
}

static unsigned reversed(unsigned code, unsigned length) {
    code = (code & 0x5555) << 1 | (code >> 1 & 0x5555);
    code = (code & 0x3333) << 2 | (code >> 2 & 0x3333);
    code = (code & 0x0F0F) << 4 | (code >> 4 & 0x0F0F);
    code = (code & 0x00FF) << 8 | code >> 8;
    return code >> (16 - length);
}

/* A block's symbols in the order of their codes: by length, then by value. */
struct code_order {
    uint16_t symbols[LITERAL_CODES];
    unsigned ends[MAX_CODE_BITS + 1]; /* of those with each length; the first have no code */
};

/* As for zlib, the codes must use up all bit patterns, unless there is no code or a single one of
 * one bit. */
static bool order_codes(const unsigned char *lengths, unsigned count, struct code_order *order) {
    unsigned counts[MAX_CODE_BITS + 1] = {0}, patterns = 0;
    for (unsigned i = 0; i < count; i++)
        counts[lengths[i]]++;
    order->ends[0] = 0;
    for (unsigned length = 1; length <= MAX_CODE_BITS; length++) {
        order->ends[length] = order->ends[length - 1] + counts[length - 1];
        patterns = (patterns << 1) + counts[length];
    }
    for (unsigned i = 0; i < count; i++)
        order->symbols[order->ends[lengths[i]]++] = (uint16_t)i;
    return patterns == 1U << MAX_CODE_BITS || (counts[1] <= 1 && counts[0] + counts[1] == count);
}

/* `used` counts the entries of the root and of the subtables so far. */
static void add_long_code(uint32_t *table, unsigned root, unsigned *used, unsigned code,
                          unsigned length, uint32_t entry) {
    uint32_t *link = &table[code & ((1U << root) - 1)];
    if (!(*link & ENTRY_SUBTABLE)) {
        *link = *used << 16 | ENTRY_SUBTABLE;
        *used += 1U << (MAX_CODE_BITS - root);
    }
    for (unsigned at = code >> root; at < 1U << (MAX_CODE_BITS - root); at += 1U << (length - root))
        table[(*link >> 16) + at] = entry;
}

/* The root doubles with each length, which repeats the shorter codes by copying. */
static bool build_table(uint32_t *table, unsigned root, const unsigned char *lengths,
                        unsigned count, meaning_fn *meaning) {
    struct code_order order;
    if (!order_codes(lengths, count, &order))
        return false;
    unsigned used = 1, next_code = 0;
    table[0] = ENTRY_INVALID;
    for (unsigned length = 1; length <= MAX_CODE_BITS; length++, next_code <<= 1) {
        if (length <= root) {
            memcpy(table + used, table, used * sizeof *table);
            used *= 2;
        }
        for (unsigned i = order.ends[length - 1]; i < order.ends[length]; i++) {
            unsigned code = reversed(next_code++, length);
            uint32_t entry = meaning(order.symbols[i]) + length + (length << 8);
            if (length <= root)
                table[code] = entry;
            else
                add_long_code(table, root, &used, code, length, entry);
        }
    }
    return true;
}

static bool deflate_build_tables(const struct deflate_block *block, struct deflate_tables *tables) {
    const unsigned char *lengths = block->code_lengths;
    if (!lengths[END_OF_BLOCK] ||
        !build_table(tables->literals, LITERAL_ROOT, lengths, LITERAL_CODES, literal_meaning))
        return false;
    for (unsigned i = 0; i < 1U << LITERAL_ROOT; i++)
        tables->root_bits[i] = (unsigned char)tables->literals[i];
    return build_table(tables->distances, DISTANCE_ROOT, lengths + LITERAL_CODES, DISTANCE_CODES,
                       distance_meaning);
}

static void set_fixed_lengths(unsigned char *lengths) {
    memset(lengths, 8, LITERAL_CODES);
    memset(lengths + 144, 9, 256 - 144);
    memset(lengths + 256, 7, 280 - 256);
    memset(lengths + LITERAL_CODES, 5, DISTANCE_CODES);
}

static bool read_header_table(struct bit_reader *in, unsigned count, uint32_t *table) {
    static const unsigned char order[HEADER_CODES] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                      11, 4,  12, 3, 13, 2, 14, 1, 15};
    unsigned char lengths[HEADER_CODES] = {0};
    for (unsigned i = 0; i < count; i++) {
        bits_refill(in);
        lengths[order[i]] = (unsigned char)bits_take(in, 3);
    }
    return build_table(table, HEADER_ROOT, lengths, HEADER_CODES, header_meaning);
}

static bool read_length_runs(struct bit_reader *in, const uint32_t *table, unsigned char *lengths,
                             unsigned count) {
    enum { REPEAT_LAST = 16, FEW_ZEROS = 17 };
    for (unsigned at = 0; at < count;) {
        bits_refill(in);
        uint32_t entry = table_peek(table, HEADER_ROOT, in->bits);
        unsigned symbol = entry_take(in, entry);
        if (entry & ENTRY_INVALID || (symbol == REPEAT_LAST && at == 0))
            return false;
        if (symbol < REPEAT_LAST) {
            lengths[at++] = (unsigned char)symbol;
            continue;
        }
        unsigned run = symbol == REPEAT_LAST ? 3 + bits_take(in, 2)
                       : symbol == FEW_ZEROS ? 3 + bits_take(in, 3)
                                             : 11 + bits_take(in, 7);
        if (run > count - at)
            return false;
        memset(lengths + at, symbol == REPEAT_LAST ? lengths[at - 1] : 0, run);
        at += run;
    }
    return true;
}

static bool read_own_lengths(struct bit_reader *in, unsigned char *code_lengths) {
    unsigned literals = 257 + bits_take(in, 5);
    unsigned distances = 1 + bits_take(in, 5);
    unsigned header_codes = 4 + bits_take(in, 4);
    uint32_t table[1 << HEADER_ROOT];
    unsigned char lengths[USED_LITERALS + USED_DISTANCES];
    if (literals > USED_LITERALS || distances > USED_DISTANCES ||
        !read_header_table(in, header_codes, table) ||
        !read_length_runs(in, table, lengths, literals + distances))
        return false;
    memset(code_lengths, 0, LITERAL_CODES + DISTANCE_CODES);
    memcpy(code_lengths, lengths, literals);
    memcpy(code_lengths + LITERAL_CODES, lengths + literals, distances);
    return true;
}

static bool read_stored_size(struct bit_reader *in, struct deflate_block *block) {
    const unsigned char *at = in->next - in->count / 8;
    *in = (struct bit_reader){at + 4};
    block->stored_size = le16(at);
    return (le16(at) ^ le16(at + 2)) == 0xFFFF;
}

/* False if the stream is damaged. Fills `tables` for a coded block. */
static bool deflate_read_header(struct bit_reader *in, struct deflate_block *block,
                                struct deflate_tables *tables) {
    bits_refill(in);
    block->is_last = bits_take(in, 1);
    unsigned type = bits_take(in, 2);
    block->is_stored = type == STORED;
    if (type == STORED)
        return read_stored_size(in, block);
    if (type == FIXED_CODES)
        set_fixed_lengths(block->code_lengths);
    else if (type != OWN_CODES || !read_own_lengths(in, block->code_lengths))
        return false;
    return deflate_build_tables(block, tables);
}

/* Passes over a block's symbols without producing their bytes. */
WITH_FAST_SHIFTS
static bool skip_symbols(struct bit_reader *reader, const unsigned char *limit,
                         const struct deflate_tables *tables) {
    struct bit_reader in = *reader;
    while (in.next <= limit) {
        bits_refill(&in);
        uint32_t entry = table_peek(tables->literals, LITERAL_ROOT, in.bits);
        bits_drop(&in, entry & 63);
        if (entry & ENTRY_LITERAL) {
            entry = table_peek(tables->literals, LITERAL_ROOT, in.bits);
            bits_drop(&in, entry & 63);
            if (entry & ENTRY_LITERAL)
                continue;
            bits_refill(&in);
        }
        if (entry & (ENTRY_END | ENTRY_INVALID)) {
            *reader = in;
            return entry & ENTRY_END;
        }
        bits_drop(&in, table_peek(tables->distances, DISTANCE_ROOT, in.bits) & 63);
    }
    return false;
}

bool deflate_find_last_block(const unsigned char *stream, size_t size, uint64_t *start,
                             uint64_t *end) {
    struct bit_reader in = {stream};
    struct deflate_block block = {0};
    struct deflate_tables tables;
    *end = 0;
    while (!block.is_last && *end < (uint64_t)size * 8) {
        *start = *end;
        if (!deflate_read_header(&in, &block, &tables))
            return false;
        if (block.is_stored)
            in.next += block.stored_size;
        else if (!skip_symbols(&in, stream + size + sizeof in.bits, &tables))
            return false;
        *end = bits_offset(&in, stream);
    }
    return block.is_last && *end <= (uint64_t)size * 8;
}

/* Decoding a stream piece by piece. */

enum {
    WINDOW = 32 << 10,
    INPUT_SIZE = 128 << 10,
    STRIDE = 16,
    /* How far one round of decoding can write past the end of a piece. */
    OVERSHOOT = 3 + 258 + 2 * STRIDE,
};

enum phase { AT_HEADER, IN_BLOCK, AT_END };

/* With the latest output, this is all that decoding needs in order to go on. */
struct progress {
    enum phase phase;
    struct deflate_block block;
    uint64_t bit_offset; /* in the stream */
    size_t history;      /* bytes in front of the next piece that a match may refer to */
    size_t surplus;      /* bytes of the next piece that are there already */
};

struct inflate_mark {
    struct progress progress;
    unsigned char tail[WINDOW + OVERSHOOT];
};

struct inflater {
    struct os_file file;
    uint64_t offset, compressed_size;
    struct progress progress;
    struct deflate_tables tables;
    struct inflate_seam seam;

    uint64_t input_offset; /* in the stream */
    size_t input_size;
    unsigned char input[INPUT_SIZE + DEFLATE_LOOKAHEAD + STRIDE];
    /* The window, then the piece. Between calls, the next window lies at the piece's end. */
    unsigned char output[WINDOW + INFLATE_PIECE + OVERSHOOT];
};

/* One call's hot state, which the compiler can keep in registers. */
struct decoding {
    struct bit_reader in;
    const unsigned char *in_limit; /* decoding stops once the reader is past this */
    unsigned char *out;
    const unsigned char *out_floor, *out_limit;
};

struct inflater *inflater_new(const struct os_file *file, uint64_t offset,
                              uint64_t compressed_size) {
    struct inflater *inflater = malloc(sizeof *inflater);
    if (!inflater)
        return NULL;
    inflater->file = *file;
    inflater->offset = offset;
    inflater->compressed_size = compressed_size;
    inflater->progress = (struct progress){AT_HEADER};
    inflater->input_offset = inflater->input_size = 0;
    return inflater;
}

void inflater_free(struct inflater *inflater) {
    free(inflater);
}

/* May write up to two strides more than `length`. */
static inline void copy_match(unsigned char *out, size_t distance, size_t length) {
    const unsigned char *from = out - distance, *end = out + length;
    if (distance >= STRIDE) {
        memcpy(out, from, STRIDE);
        do {
            out += STRIDE;
            from += STRIDE;
            memcpy(out, from, STRIDE);
        } while (out + STRIDE < end);
    } else if (distance == 1) {
        for (unsigned char value = *from; out < end; out += STRIDE)
            memset(out, value, STRIDE);
    } else {
        /* Only `distance` bytes of each copy are right; the next one overwrites the rest. */
        unsigned char pattern[STRIDE];
        memcpy(pattern, from, STRIDE);
        for (; out < end; out += distance)
            memcpy(out, pattern, STRIDE);
    }
}

static inline uint32_t peek_literal(const struct decoding *d, const struct deflate_tables *tables) {
    return table_peek(tables->literals, LITERAL_ROOT, d->in.bits);
}

static inline bool put_root_literal(struct decoding *d, const struct deflate_tables *tables) {
    size_t at = d->in.bits & ((1U << LITERAL_ROOT) - 1);
    uint32_t entry = tables->literals[at];
    if (!(entry & ENTRY_LITERAL))
        return false;
    bits_drop(&d->in, tables->root_bits[at]);
    *d->out++ = (unsigned char)(entry >> 16);
    return true;
}

/* Puts `entry` and up to three more, and says whether it was all four. They take at most 48 of the
 * 64 bits that a refill leaves, so the next code can still be looked up. */
static inline bool put_literals(struct decoding *d, const struct deflate_tables *tables,
                                uint32_t entry) {
    *d->out++ = (unsigned char)(entry >> 16);
    bits_drop(&d->in, entry & 63);
    if (!put_root_literal(d, tables))
        return false;
    if (!put_root_literal(d, tables))
        return false;
    return put_root_literal(d, tables);
}

enum outcome { PAUSED, BLOCK_ENDED, DAMAGED };

/* The next entry is looked up before a match is copied, so that the two overlap in the CPU. */
WITH_FAST_SHIFTS
static enum outcome decode_symbols(struct decoding *state, const struct deflate_tables *tables) {
    struct decoding d = *state;
    enum outcome outcome = PAUSED;
    bits_refill(&d.in);
    uint32_t entry = peek_literal(&d, tables);
    while (d.in.next <= d.in_limit && d.out < d.out_limit) {
        if (entry & ENTRY_LITERAL) {
            /* A run has its own copy of these steps, which is measurably faster. */
            if (put_literals(&d, tables, entry)) {
                entry = peek_literal(&d, tables);
                bits_refill(&d.in);
                continue;
            }
            entry = peek_literal(&d, tables);
            bits_refill(&d.in);
            if (entry & ENTRY_LITERAL)
                continue;
        }
        size_t length = entry_take(&d.in, entry);
        if (entry & (ENTRY_END | ENTRY_INVALID)) {
            outcome = entry & ENTRY_END ? BLOCK_ENDED : DAMAGED;
            break;
        }
        entry = table_peek(tables->distances, DISTANCE_ROOT, d.in.bits);
        size_t distance = entry_take(&d.in, entry);
        if (entry & ENTRY_INVALID || distance > (size_t)(d.out - d.out_floor)) {
            outcome = DAMAGED;
            break;
        }
        bits_refill(&d.in);
        entry = peek_literal(&d, tables);
        copy_match(d.out, distance, length);
        d.out += length;
    }
    *state = d;
    return outcome;
}

static size_t least(size_t left, size_t right) {
    return left < right ? left : right;
}

static enum outcome copy_stored(struct decoding *d, struct deflate_block *block,
                                const unsigned char *in_end) {
    size_t size = least(block->stored_size, (size_t)(d->out_limit - d->out));
    size = least(size, (size_t)(in_end - d->in.next));
    if (!size && block->stored_size)
        return DAMAGED;
    memcpy(d->out, d->in.next, size);
    d->out += size;
    d->in.next += size;
    block->stored_size -= (unsigned)size;
    return block->stored_size ? PAUSED : BLOCK_ENDED;
}

static bool input_is_final(const struct inflater *inflater) {
    return inflater->input_offset + inflater->input_size == inflater->compressed_size;
}

/* Points the reader at the current place, with the lookahead that it needs: real bytes, or zeros
 * beyond the end of the stream. */
static struct error *position_reader(struct arena *a, struct inflater *inflater,
                                     struct decoding *d) {
    uint64_t at = inflater->progress.bit_offset / 8;
    uint64_t wanted = input_is_final(inflater) ? 0 : 2 * DEFLATE_LOOKAHEAD;
    if (!inflater->input_size || at < inflater->input_offset ||
        !range_fits(at - inflater->input_offset, wanted, inflater->input_size)) {
        uint64_t left = inflater->compressed_size - at;
        size_t size = left < INPUT_SIZE ? (size_t)left : INPUT_SIZE;
        inflater->input_size = 0;
        TRY(os_read_at(a, &inflater->file, inflater->offset + at, inflater->input, size));
        memset(inflater->input + size, 0, DEFLATE_LOOKAHEAD + STRIDE);
        inflater->input_offset = at;
        inflater->input_size = size;
    }
    const unsigned char *end = inflater->input + inflater->input_size;
    d->in_limit = input_is_final(inflater) ? end + sizeof d->in.bits : end - DEFLATE_LOOKAHEAD;
    d->in = (struct bit_reader){inflater->input + (at - inflater->input_offset)};
    if (inflater->progress.bit_offset % 8) {
        bits_refill(&d->in);
        bits_drop(&d->in, inflater->progress.bit_offset % 8);
    }
    return NULL;
}

/* Reads a header, or as much of a block as the buffers allow. False if the stream is damaged. */
static bool advance(struct inflater *inflater, struct decoding *d) {
    struct progress *p = &inflater->progress;
    enum outcome outcome = PAUSED;
    if (p->phase == AT_HEADER) {
        if (!deflate_read_header(&d->in, &p->block, &inflater->tables))
            return false;
        p->phase = IN_BLOCK;
    } else if (p->block.is_stored) {
        outcome = copy_stored(d, &p->block, inflater->input + inflater->input_size);
    } else {
        outcome = decode_symbols(d, &inflater->tables);
    }
    if (outcome == BLOCK_ENDED)
        p->phase = p->block.is_last ? AT_END : AT_HEADER;
    uint64_t reached = inflater->input_offset * 8 + bits_offset(&d->in, inflater->input);
    if (outcome == DAMAGED || reached > inflater->compressed_size * 8)
        return false;
    p->bit_offset = reached;
    return true;
}

struct error *inflater_next(struct arena *a, struct inflater *inflater, const unsigned char **data,
                            size_t *size) {
    struct progress *p = &inflater->progress;
    unsigned char *piece = inflater->output + WINDOW;
    memcpy(piece - p->history, piece + INFLATE_PIECE - p->history, p->history + p->surplus);
    struct decoding d = {.out = piece + p->surplus,
                         .out_floor = piece - p->history,
                         .out_limit = piece + INFLATE_PIECE};
    inflater->seam.exists = false;
    while (p->phase != AT_END && d.out < d.out_limit) {
        if (p->phase == AT_HEADER && p->bit_offset % 8 == 0)
            inflater->seam =
                (struct inflate_seam){true, p->bit_offset / 8, (size_t)(d.out - piece)};
        TRY(position_reader(a, inflater, &d));
        if (!advance(inflater, &d))
            return error_new(a, "its compressed data is damaged");
    }
    *data = piece;
    *size = least((size_t)(d.out - piece), INFLATE_PIECE);
    p->surplus = (size_t)(d.out - piece) - *size;
    p->history = *size == INFLATE_PIECE ? WINDOW : 0;
    return NULL;
}

struct inflate_seam inflater_seam(const struct inflater *inflater) {
    return inflater->seam;
}

const struct inflate_mark *inflater_mark(struct arena *a, const struct inflater *inflater) {
    struct inflate_mark *mark = ARENA_NEW(a, struct inflate_mark);
    const struct progress *p = &inflater->progress;
    mark->progress = *p;
    memcpy(mark->tail, inflater->output + WINDOW + INFLATE_PIECE - p->history,
           p->history + p->surplus);
    return mark;
}

void inflater_rewind(struct inflater *inflater, const struct inflate_mark *mark) {
    const struct progress *p = &mark->progress;
    inflater->progress = *p;
    memcpy(inflater->output + WINDOW + INFLATE_PIECE - p->history, mark->tail,
           p->history + p->surplus);
    if (p->phase == IN_BLOCK && !p->block.is_stored)
        deflate_build_tables(&p->block, &inflater->tables);
}
