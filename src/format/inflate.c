#include "format/inflate.h"

#include "format/deflate_block.h"

#include <stdlib.h>
#include <string.h>

enum {
    WINDOW = 32 << 10,
    INPUT_SIZE = 128 << 10,
    STRIDE = 16,
    /* How far one round of decoding can write past the end of a piece. */
    OVERSHOOT = 2 + 258 + 2 * STRIDE,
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

static inline void put_literal(struct decoding *d, uint32_t entry) {
    *d->out++ = (unsigned char)(entry >> 16);
    bits_drop(&d->in, entry & 63);
}

static inline uint32_t peek_literal(const struct decoding *d, const struct deflate_tables *tables) {
    return table_peek(tables->literals, LITERAL_ROOT, d->in.bits);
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
            put_literal(&d, entry);
            entry = peek_literal(&d, tables);
            if (entry & ENTRY_LITERAL) {
                put_literal(&d, entry);
                entry = peek_literal(&d, tables);
                bits_refill(&d.in);
                continue;
            }
            bits_refill(&d.in);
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
