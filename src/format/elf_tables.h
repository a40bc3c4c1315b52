/* What the parts of the ELF reader and editor share. */
#ifndef WARPWHEEL_FORMAT_ELF_TABLES_H
#define WARPWHEEL_FORMAT_ELF_TABLES_H

#include "format/elf.h"

enum { SECTION_SYMBOLS = 2, SECTION_NOTE = 7, SECTION_NO_BITS = 8, SECTION_DYNAMIC_SYMBOLS = 11 };
enum { BIND_LOCAL = 0, BIND_WEAK = 2 };
enum { HEADER_SIZE = 64, SEGMENT_SIZE = 56, SECTION_SIZE = 64, SYMBOL_SIZE = 24, ROW_SIZE = 16 };

enum dynamic_tag {
    TAG_NEEDED = 1,
    TAG_HASH = 4,
    TAG_STRINGS = 5,
    TAG_SYMBOLS = 6,
    TAG_STRINGS_SIZE = 10,
    TAG_SONAME = 14,
    TAG_RPATH = 15,
    TAG_TEXT_RELOCATIONS = 22,
    TAG_RUNPATH = 29,
    TAG_FLAGS = 30,
    TAG_GNU_HASH = 0x6ffffef5,
    TAG_SYMBOL_VERSIONS = 0x6ffffff0,
    TAG_FLAGS_1 = 0x6ffffffb,
    TAG_VERSION_DEFINITIONS = 0x6ffffffc,
    TAG_VERSION_NEEDS = 0x6ffffffe,
};

struct string_table {
    const char *data; /* a NUL follows the last byte */
    uint64_t size;
};

/* The names that a table of symbols links to. */
struct error *elf_load_symbol_names(struct arena *a, const struct elf *elf,
                                    const struct section *table, struct string_table *out);

/* False for a row that names no function or variable. */
bool elf_parse_symbol(const unsigned char *row, const struct string_table *names,
                      struct symbol *out);

#endif
