#include "format/link_edit.h"

#include "format/bytes.h"
#include "format/elf_tables.h"

#include <string.h>

enum { SECTION_VERSIONS = 0x6fffffff, VERSION_SIZE = 2, NOT_DEFAULT = 0x80 /* in its high byte */ };
enum { SYMBOL_INFO = 4, SYMBOL_VISIBILITY = 5, TYPE_MASK = 15, GLOBAL = 1 << 4, HIDDEN = 2 };
enum { MEMBER_HEADER_SIZE = 60, MEMBER_SIZE_AT = 48, MEMBER_SIZE_WIDTH = 10 };
#define ARCHIVE_MAGIC "!<arch>\n"

/* NULL if there is none that lies inside the file. */
static const struct section *section_of_type(const struct elf *elf, uint32_t type) {
    for (size_t i = 0; i < elf->sections.count; i++) {
        const struct section *section = &elf->sections.items[i];
        if (section->type == type && source_holds(elf->source, section->offset, section->size))
            return section;
    }
    return NULL;
}

struct error *library_withdraw_versions(struct arena *a, unsigned char *library, size_t size,
                                        bool (*allows)(const void *context, const char *version),
                                        const void *context, struct map *offered) {
    struct elf elf;
    struct elf_dynamic dynamic;
    struct string_table names;
    TRY(elf_open(a, source_from_memory(a, library, size), &elf));
    TRY(elf_read_dynamic(a, &elf, &dynamic));
    const struct section *table = section_of_type(&elf, SECTION_DYNAMIC_SYMBOLS),
                         *versions = section_of_type(&elf, SECTION_VERSIONS);
    if (!table || !versions || versions->size / VERSION_SIZE < table->size / SYMBOL_SIZE)
        return error_new(a, "its symbols have no versions");
    TRY(elf_load_symbol_names(a, &elf, table, &names));
    size_t listed = 0;
    for (size_t i = 0; i < table->size / SYMBOL_SIZE; i++) {
        struct symbol symbol;
        if (!elf_parse_symbol(library + table->offset + i * SYMBOL_SIZE, &names, &symbol))
            continue;
        if (listed == dynamic.symbols.count)
            return error_new(a, "its two lists of symbols disagree");
        const char *version = dynamic.symbols.items[listed++].version;
        unsigned char *high_byte = library + versions->offset + i * VERSION_SIZE + 1;
        if (!symbol.defined || symbol.local || *high_byte & NOT_DEFAULT)
            continue;
        if (!version || allows(context, version))
            map_add(a, offered, symbol.name);
        else
            *high_byte |= NOT_DEFAULT;
    }
    return NULL;
}

static struct error *defer_object(struct arena *a, unsigned char *object, size_t size,
                                  const struct map *offered) {
    struct elf elf;
    struct string_table names;
    TRY(elf_open(a, source_from_memory(a, object, size), &elf));
    const struct section *table = section_of_type(&elf, SECTION_SYMBOLS);
    if (!table)
        return NULL;
    TRY(elf_load_symbol_names(a, &elf, table, &names));
    for (size_t i = 0; i < table->size / SYMBOL_SIZE; i++) {
        unsigned char *row = object + table->offset + i * SYMBOL_SIZE;
        struct symbol symbol;
        if (!elf_parse_symbol(row, &names, &symbol) || !symbol.defined || symbol.local)
            continue;
        if (map_has(offered, symbol.name)) {
            row[SYMBOL_INFO] = GLOBAL | (row[SYMBOL_INFO] & TYPE_MASK);
            memset(row + SYMBOL_VISIBILITY, 0, SYMBOL_SIZE - SYMBOL_VISIBILITY);
        } else {
            row[SYMBOL_VISIBILITY] = HIDDEN;
        }
    }
    return NULL;
}

struct error *archive_defer_to(struct arena *a, unsigned char *archive, size_t size,
                               const struct map *offered) {
    size_t at = strlen(ARCHIVE_MAGIC);
    if (size < at || memcmp(archive, ARCHIVE_MAGIC, at) != 0)
        return error_new(a, "it is not a static library");
    while (range_fits(at, MEMBER_HEADER_SIZE, size)) {
        const char *field = (const char *)archive + at + MEMBER_SIZE_AT;
        uint64_t member_size;
        at += MEMBER_HEADER_SIZE;
        if (!str_to_u64(str_trim(a, str_slice(a, field, MEMBER_SIZE_WIDTH)), &member_size) ||
            !range_fits(at, member_size, size))
            return error_new(a, "one of its members is cut short");
        if (member_size >= 4 && memcmp(archive + at, "\177ELF", 4) == 0)
            TRY(defer_object(a, archive + at, (size_t)member_size, offered));
        at += (size_t)(member_size + member_size % 2);
    }
    return NULL;
}
