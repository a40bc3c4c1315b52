/* A `.debug_line` section as ptxas writes it: one unit of DWARF 2 or 3, with extended operations of
 * NVIDIA's. */
#ifndef WARPWHEEL_FORMAT_LINE_TABLE_H
#define WARPWHEEL_FORMAT_LINE_TABLE_H

#include "format/ptx_lines.h"

/* Where the address that starts a sequence was, and is. */
struct address_move {
    uint64_t from, to;
};

struct line_table {
    struct strbuf bytes;
    unsigned version;
    size_t header_size;
    VEC(struct address_move) addresses; /* in order */
};

/* As `cubin_move_lines`. */
bool line_table_move(struct arena *a, const unsigned char *data, size_t size,
                     const struct places *places, const struct place *moved,
                     struct line_table *out);
/* Updates the offset of a relocation. False if it is at no address, and not in the header. */
bool line_table_move_offset(const struct line_table *table, uint64_t *offset);

#endif
