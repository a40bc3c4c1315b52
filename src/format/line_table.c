#include "format/line_table.h"

#include "format/bytes.h"

#include <stdlib.h>
#include <string.h>

enum { OP_EXTENDED, OP_COPY, OP_ADVANCE_PC, OP_ADVANCE_LINE, OP_SET_FILE, OP_END_PROLOGUE = 10 };
enum { END_SEQUENCE = 1, SET_ADDRESS = 2, INLINED_CALL = 0x90, SET_STATEMENT = 0x92 };
enum { LINE_BASE = -5, LINE_RANGE = 14, LAST_OPCODE = 255 };
enum { LENGTH_SIZE = 4, HEADER_LENGTH_AT = 6, PARAMETERS_AT = 10, OPCODE_BASE_AT = 14 };
static const unsigned char parameters[] = {1, 1, (unsigned char)LINE_BASE, LINE_RANGE};

struct rewriter {
    struct arena *arena;
    const unsigned char *start, *at, *end;
    const struct places *places;
    const struct place *moved;
    struct line_table *out;
    uint32_t file;
    int64_t line, written_line;
    uint64_t advance; /* of the address, for the coming row */
};

/* LEB128 of at most 35 bits, which is more than any line or address in a kernel needs. */
static bool read_number(struct rewriter *r, bool is_signed, int64_t *out) {
    *out = 0;
    for (unsigned shift = 0; shift < 35 && r->at < r->end; shift += 7) {
        unsigned byte = *r->at++;
        *out |= (int64_t)(byte & 127) << shift;
        if (byte < 128) {
            *out -= is_signed && byte >= 64 ? INT64_C(128) << shift : 0;
            return true;
        }
    }
    return false;
}

/* ptxas writes the advance of an address as if it had a sign too. */
static void write_advance_by(struct rewriter *r, int opcode, int64_t number) {
    strbuf_add_char(r->arena, &r->out->bytes, (char)opcode);
    for (bool is_last = false; !is_last;) {
        int64_t low = number & 127;
        number = (number - low) / 128;
        is_last = number == (low >= 64 ? -1 : 0);
        strbuf_add_char(r->arena, &r->out->bytes, (char)(is_last ? low : low + 128));
    }
}

static void write_advance(struct rewriter *r) {
    if (r->advance)
        write_advance_by(r, OP_ADVANCE_PC, (int64_t)r->advance);
    r->advance = 0;
}

/* ptxas takes a special opcode only for a row that has both another line and another address. */
static bool write_row(struct rewriter *r) {
    size_t index = places_find(r->places, (struct place){r->file, (uint32_t)r->line});
    if (r->line && index == SIZE_MAX)
        return false;
    int64_t line = r->line ? r->moved[index].line : 0, step = line - r->written_line;
    int64_t special =
        step - LINE_BASE + LINE_RANGE * (int64_t)r->advance + r->start[OPCODE_BASE_AT];
    r->written_line = line;
    if (step && r->advance && step >= LINE_BASE && step < LINE_BASE + LINE_RANGE &&
        special <= LAST_OPCODE) {
        strbuf_add_char(r->arena, &r->out->bytes, (char)special);
        r->advance = 0;
        return true;
    }
    if (step || !r->advance)
        write_advance_by(r, OP_ADVANCE_LINE, step);
    write_advance(r);
    strbuf_add_char(r->arena, &r->out->bytes, OP_COPY);
    return true;
}

/* None of those that are known holds a line: an inlined call names its caller by its row. */
static bool copy_extended(struct rewriter *r) {
    const unsigned char *first = r->at - 1;
    int64_t size;
    if (!read_number(r, false, &size) || !size || size > r->end - r->at)
        return false;
    unsigned opcode = *r->at;
    if (opcode == SET_ADDRESS)
        *VEC_ADD(r->arena, &r->out->addresses) = (struct address_move){
            (uint64_t)(r->at + 1 - r->start), r->out->bytes.size + (uint64_t)(r->at + 1 - first)};
    if (opcode == END_SEQUENCE)
        r->line = r->written_line = r->file = 1;
    r->at += size;
    strbuf_add_bytes(r->arena, &r->out->bytes, first, (size_t)(r->at - first));
    return opcode == END_SEQUENCE || opcode == SET_ADDRESS || opcode == INLINED_CALL ||
           opcode == SET_STATEMENT;
}

static bool advance_line(struct rewriter *r, int64_t step) {
    r->line += step;
    return r->line >= 0 && r->line <= UINT32_MAX;
}

static bool rewrite_operation(struct rewriter *r) {
    const unsigned char *first = r->at;
    int opcode = *r->at++, special = opcode - r->start[OPCODE_BASE_AT];
    int64_t number;
    if (special >= 0) {
        r->advance = (uint64_t)(special / LINE_RANGE);
        return advance_line(r, LINE_BASE + special % LINE_RANGE) && write_row(r);
    }
    if (opcode == OP_EXTENDED)
        return copy_extended(r);
    if (opcode == OP_COPY)
        return write_row(r);
    if (opcode == OP_END_PROLOGUE) {
        strbuf_add_char(r->arena, &r->out->bytes, OP_END_PROLOGUE);
        return true;
    }
    if (!read_number(r, opcode == OP_ADVANCE_LINE, &number))
        return false;
    if (opcode == OP_ADVANCE_LINE)
        return advance_line(r, number);
    if (opcode == OP_ADVANCE_PC) {
        r->advance = (uint64_t)number;
        if (r->at == r->end || *r->at != OP_COPY)
            write_advance(r);
        return true;
    }
    r->file = (uint32_t)number;
    strbuf_add_bytes(r->arena, &r->out->bytes, first, (size_t)(r->at - first));
    return opcode == OP_SET_FILE;
}

static bool rewrite(struct rewriter r, size_t header_size) {
    *r.out =
        (struct line_table){.version = le16(r.start + LENGTH_SIZE), .header_size = header_size};
    r.at = r.start + header_size;
    r.line = r.written_line = r.file = 1;
    strbuf_add_bytes(r.arena, &r.out->bytes, r.start, header_size);
    while (r.at < r.end)
        if (!rewrite_operation(&r))
            return false;
    put_le((unsigned char *)r.out->bytes.data, r.out->bytes.size - LENGTH_SIZE, LENGTH_SIZE);
    return true;
}

bool line_table_move(struct arena *a, const unsigned char *data, size_t size,
                     const struct places *places, const struct place *moved,
                     struct line_table *out) {
    if (size <= OPCODE_BASE_AT || le16(data + LENGTH_SIZE) > 3 ||
        memcmp(data + PARAMETERS_AT, parameters, sizeof parameters) != 0 ||
        !range_fits(PARAMETERS_AT, le32(data + HEADER_LENGTH_AT), size))
        return false;
    size_t header_size = PARAMETERS_AT + (size_t)le32(data + HEADER_LENGTH_AT);
    struct rewriter r = {a, data, data, data + size, places, places->items, out};
    if (!rewrite(r, header_size) || out->bytes.size != size ||
        memcmp(out->bytes.data, data, size) != 0)
        return false;
    r.moved = moved;
    return rewrite(r, header_size);
}

static int compare_offset(const void *offset, const void *address) {
    uint64_t left = *(const uint64_t *)offset, right = ((const struct address_move *)address)->from;
    return (left > right) - (left < right);
}

bool line_table_move_offset(const struct line_table *table, uint64_t *offset) {
    const struct address_move *address =
        table->addresses.count ? bsearch(offset, table->addresses.items, table->addresses.count,
                                         sizeof *address, compare_offset)
                               : NULL;
    if (address)
        *offset = address->to;
    return address || *offset < table->header_size;
}
