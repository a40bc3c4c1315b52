#include "format/deflate_block.h"

#include <string.h>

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

static void fill(uint32_t *table, unsigned table_bits, unsigned code, unsigned length,
                 uint32_t entry) {
    for (unsigned at = code; at < 1U << table_bits; at += 1U << length)
        table[at] = entry;
}

/* Sets the first code of each length. As for zlib, the codes must use up all bit patterns, unless
 * there is no code or a single one of one bit. */
static bool assign_codes(const unsigned char *lengths, unsigned count, unsigned *first_codes) {
    unsigned counts[MAX_CODE_BITS + 1] = {0}, code = 0;
    for (unsigned i = 0; i < count; i++)
        counts[lengths[i]]++;
    for (unsigned length = 1; length <= MAX_CODE_BITS; length++) {
        first_codes[length] = code << 1;
        code = (code << 1) + counts[length];
    }
    return code == 1U << MAX_CODE_BITS || (counts[1] <= 1 && counts[0] + counts[1] == count);
}

static bool build_table(uint32_t *table, unsigned root, const unsigned char *lengths,
                        unsigned count, meaning_fn *meaning) {
    unsigned next_codes[MAX_CODE_BITS + 1], used = 1U << root;
    if (!assign_codes(lengths, count, next_codes))
        return false;
    fill(table, root, 0, 0, ENTRY_INVALID);
    for (unsigned symbol = 0; symbol < count; symbol++) {
        unsigned length = lengths[symbol];
        if (!length)
            continue;
        unsigned code = reversed(next_codes[length]++, length);
        uint32_t entry = meaning(symbol) + length + (length << 8);
        if (length <= root) {
            fill(table, root, code, length, entry);
            continue;
        }
        uint32_t *link = &table[code & ((1U << root) - 1)];
        if (!(*link & ENTRY_SUBTABLE)) {
            *link = used << 16 | ENTRY_SUBTABLE;
            used += 1U << (MAX_CODE_BITS - root);
        }
        fill(table + (*link >> 16), MAX_CODE_BITS - root, code >> root, length - root, entry);
    }
    return true;
}

bool deflate_build_tables(const struct deflate_block *block, struct deflate_tables *tables) {
    const unsigned char *lengths = block->code_lengths;
    return lengths[END_OF_BLOCK] &&
           build_table(tables->literals, LITERAL_ROOT, lengths, LITERAL_CODES, literal_meaning) &&
           build_table(tables->distances, DISTANCE_ROOT, lengths + LITERAL_CODES, DISTANCE_CODES,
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

bool deflate_read_header(struct bit_reader *in, struct deflate_block *block,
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
