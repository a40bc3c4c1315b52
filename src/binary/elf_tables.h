/* What the two halves of the ELF reader share. */
#ifndef WARPWHEEL_BINARY_ELF_TABLES_H
#define WARPWHEEL_BINARY_ELF_TABLES_H

#include "binary/elf.h"

enum { SECTION_SYMBOLS = 2, SECTION_NOTE = 7, SECTION_NO_BITS = 8, SECTION_DYNAMIC_SYMBOLS = 11 };
enum { SYMBOL_SIZE = 24 };

struct string_table {
    const char *data; /* a NUL follows the last byte */
    uint64_t size;
};

struct error *string_table_load(struct arena *a, struct source *source, uint64_t offset,
                                uint64_t size, struct string_table *out);
const char *string_table_at(const struct string_table *table, uint64_t index); /* NULL if outside */

/* False for a row that names no function or variable. */
bool elf_parse_symbol(const unsigned char *row, const struct string_table *names,
                      struct symbol *out);

#endif
