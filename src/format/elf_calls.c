/* The calls in an object file, from its relocations. */
#include "format/bytes.h"
#include "format/elf_tables.h"

enum { SECTION_RELOCATIONS = 4, RELOCATION_SIZE = 24 };
enum { X86_64_CALL = 4, AARCH64_JUMP = 282, AARCH64_CALL = 283 };

struct symbol_table {
    const unsigned char *rows;
    uint64_t count;
    struct string_table names;
};

static struct error *load_symbols(struct arena *a, const struct elf *elf, uint32_t index,
                                  struct symbol_table *out) {
    if (index >= elf->sections.count)
        return error_new(a, "its relocations have no symbols");
    const struct section *table = &elf->sections.items[index];
    out->count = table->size / SYMBOL_SIZE;
    TRY(source_load(a, elf->source, table->offset, table->size, &out->rows));
    return elf_load_symbol_names(a, elf, table, &out->names);
}

static bool is_call(const struct elf *elf, uint32_t type) {
    return elf->machine == ELF_X86_64 ? type == X86_64_CALL
                                      : type == AARCH64_JUMP || type == AARCH64_CALL;
}

struct error *elf_read_calls(struct arena *a, const struct elf *elf, struct elf_call_list *out) {
    struct symbol_table symbols = {0};
    for (size_t i = 0; i < elf->sections.count; i++) {
        const struct section *section = &elf->sections.items[i];
        const unsigned char *rows = NULL;
        struct elf_call call = {str_after(section->name, ".rela")};
        if (section->type != SECTION_RELOCATIONS || !call.from)
            continue;
        if (!symbols.rows)
            TRY(load_symbols(a, elf, section->link, &symbols));
        TRY(source_load(a, elf->source, section->offset, section->size, &rows));
        for (uint64_t at = 0; at + RELOCATION_SIZE <= section->size; at += RELOCATION_SIZE) {
            uint64_t index = le32(rows + at + 12);
            if (is_call(elf, le32(rows + at + 8)) && index < symbols.count &&
                elf_parse_symbol(symbols.rows + index * SYMBOL_SIZE, &symbols.names, &call.to))
                *VEC_ADD(a, out) = call;
        }
    }
    return NULL;
}
