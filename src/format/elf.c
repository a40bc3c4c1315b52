#include "format/elf.h"

#include "format/bytes.h"
#include "format/elf_tables.h"

#include <string.h>

enum { NOTE_HEADER_SIZE = 12 };
enum { INDEX_IN_FIRST_SECTION = 0xffff, MAX_NOTES_SIZE = 1 << 20 };

static struct error *read_segments(struct arena *a, const unsigned char *header, struct elf *elf) {
    size_t count = le16(header + 56);
    if (!count)
        return NULL;
    if (le16(header + 54) != SEGMENT_SIZE)
        return error_new(a, "its program headers have the wrong size");
    const unsigned char *row = NULL;
    TRY(source_load(a, elf->source, le64(header + 32), count * SEGMENT_SIZE, &row));
    for (size_t i = 0; i < count; i++, row += SEGMENT_SIZE)
        *VEC_ADD(a, &elf->segments) = (struct elf_segment){
            .type = le32(row),
            .flags = le32(row + 4),
            .offset = le64(row + 8),
            .address = le64(row + 16),
            .file_size = le64(row + 32),
            .memory_size = le64(row + 40),
            .align = le64(row + 48),
        };
    return NULL;
}

static struct error *read_sections(struct arena *a, const unsigned char *header, struct elf *elf) {
    uint64_t offset = le64(header + 40), count = le16(header + 60), names_index = le16(header + 62);
    if (!offset)
        return NULL;
    if (le16(header + 58) != SECTION_SIZE)
        return error_new(a, "its section headers have the wrong size");
    /* Numbers too large for the header's fields are kept in the first section. */
    unsigned char first[SECTION_SIZE];
    TRY(source_read(a, elf->source, offset, first, sizeof first));
    if (!count)
        count = le64(first + 32);
    if (names_index == INDEX_IN_FIRST_SECTION)
        names_index = le32(first + 40);
    if (count > elf->source->size / SECTION_SIZE || names_index >= count)
        return error_new(a, "its table of sections is damaged");

    const unsigned char *table = NULL;
    TRY(source_load(a, elf->source, offset, count * SECTION_SIZE, &table));
    struct string_table names = {0};
    const unsigned char *names_row = table + names_index * SECTION_SIZE;
    if (names_index && !le32(names_row + 4))
        return error_new(a, "its table of sections is blank, as if its end was never written");
    if (names_index)
        TRY(string_table_load(a, elf->source, le64(names_row + 24), le64(names_row + 32), &names));
    for (const unsigned char *row = table; count--; row += SECTION_SIZE) {
        uint32_t type = le32(row + 4);
        const char *name = string_table_at(&names, le32(row));
        *VEC_ADD(a, &elf->sections) = (struct section){
            .name = name ? name : "",
            .offset = le64(row + 24),
            .size = type == SECTION_NO_BITS || !type ? 0 : le64(row + 32),
            .address = le64(row + 16),
            .flags = le64(row + 8),
            .type = type,
            .link = le32(row + 40),
        };
    }
    return NULL;
}

struct error *elf_open(struct arena *a, struct source *source, struct elf *out) {
    unsigned char header[HEADER_SIZE];
    *out = (struct elf){.source = source};
    TRY(source_read(a, source, 0, header, sizeof header));
    if (memcmp(header, "\177ELF", 4) != 0)
        return error_new(a, "it is not an ELF file");
    if (header[4] != 2 || header[5] != 1)
        return error_new(a, "it is not a 64-bit little-endian ELF file");
    out->os_abi = header[7];
    out->type = le16(header + 16);
    out->machine = le16(header + 18);
    out->version = le32(header + 20);
    out->flags = le32(header + 48);
    TRY(read_segments(a, header, out));
    return read_sections(a, header, out);
}

struct error *string_table_load(struct arena *a, struct source *source, uint64_t offset,
                                uint64_t size, struct string_table *out) {
    const unsigned char *data = NULL;
    TRY(source_load(a, source, offset, size, &data));
    *out = (struct string_table){(const char *)data, size};
    return NULL;
}

struct error *elf_load_symbol_names(struct arena *a, const struct elf *elf,
                                    const struct section *table, struct string_table *out) {
    if (table->link >= elf->sections.count)
        return error_new(a, "its symbol table has no names");
    const struct section *strings = &elf->sections.items[table->link];
    return string_table_load(a, elf->source, strings->offset, strings->size, out);
}

const char *string_table_at(const struct string_table *table, uint64_t index) {
    return index < table->size ? table->data + index : NULL;
}

bool elf_parse_symbol(const unsigned char *row, const struct string_table *names,
                      struct symbol *out) {
    enum { TYPE_FUNCTION = 2, TYPE_SECTION = 3, TYPE_FILE = 4 };
    const char *name = string_table_at(names, le32(row));
    unsigned binding = row[4] >> 4, type = row[4] & 15U;
    if (!name || !*name || type == TYPE_SECTION || type == TYPE_FILE)
        return false;
    *out = (struct symbol){
        .name = name,
        .defined = le16(row + 6) != 0,
        .weak = binding == BIND_WEAK,
        .local = binding == BIND_LOCAL,
        .is_function = type == TYPE_FUNCTION,
    };
    return true;
}

struct error *elf_read_static_symbols(struct arena *a, const struct elf *elf,
                                      struct symbol_list *out) {
    for (size_t i = 0; i < elf->sections.count; i++) {
        const struct section *table = &elf->sections.items[i];
        if (table->type != SECTION_SYMBOLS)
            continue;
        const unsigned char *rows = NULL;
        struct string_table names;
        TRY(source_load(a, elf->source, table->offset, table->size, &rows));
        TRY(elf_load_symbol_names(a, elf, table, &names));
        for (uint64_t at = 0; at + SYMBOL_SIZE <= table->size; at += SYMBOL_SIZE) {
            struct symbol symbol;
            if (elf_parse_symbol(rows + at, &names, &symbol))
                *VEC_ADD(a, out) = symbol;
        }
        break; /* a file has one such table */
    }
    return NULL;
}

static uint64_t round_up(uint64_t value, uint64_t align) {
    return (value + align - 1) / align * align;
}

/* Loaders pass over notes that make no sense, and so do we. `room` is what may still be read. */
static struct error *add_notes(struct arena *a, struct source *source, uint64_t offset,
                               uint64_t size, uint64_t align, uint64_t *room,
                               struct elf_note_list *out) {
    if (size > *room || !source_holds(source, offset, size))
        return NULL;
    *room -= size;
    const unsigned char *data = NULL;
    TRY(source_load(a, source, offset, size, &data));
    for (uint64_t at = 0; range_fits(at, NOTE_HEADER_SIZE, size);) {
        uint64_t owner_size = le32(data + at), data_size = le32(data + at + 4);
        uint64_t data_at = round_up(at + NOTE_HEADER_SIZE + owner_size, align);
        if (!range_fits(data_at, data_size, size))
            break;
        *VEC_ADD(a, out) = (struct elf_note){
            str_slice(a, (const char *)data + at + NOTE_HEADER_SIZE, (size_t)owner_size),
            le32(data + at + 8), data + data_at, (size_t)data_size};
        at = round_up(data_at + data_size, align);
    }
    return NULL;
}

struct error *elf_read_notes(struct arena *a, const struct elf *elf, struct elf_note_list *out) {
    bool in_segments = false;
    uint64_t room = MAX_NOTES_SIZE;
    for (size_t i = 0; i < elf->segments.count; i++) {
        const struct elf_segment *segment = &elf->segments.items[i];
        if (segment->type != SEGMENT_NOTE && segment->type != SEGMENT_PROPERTIES)
            continue;
        in_segments = true;
        TRY(add_notes(a, elf->source, segment->offset, segment->file_size,
                      segment->align == 8 ? 8 : 4, &room, out));
    }
    for (size_t i = 0; !in_segments && i < elf->sections.count; i++) {
        const struct section *section = &elf->sections.items[i];
        if (section->type == SECTION_NOTE)
            TRY(add_notes(a, elf->source, section->offset, section->size,
                          str_eq(section->name, ".note.gnu.property") ? 8 : 4, &room, out));
    }
    return NULL;
}
