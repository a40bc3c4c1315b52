#include "format/elf_edit.h"

#include "format/bytes.h"
#include "format/elf_tables.h"

#include <string.h>

/* To change the search path, the table of strings is copied to the end of the file with the new
 * path after it, and one more segment loads it from there. */

enum { SECTION_STRINGS = 3, SMALLEST_PAGE = 4 << 10, LARGEST_PAGE = 64 << 10 };
enum { AT_SEGMENTS = 32, AT_SECTIONS = 40, AT_SEGMENT_COUNT = 56, MOST_SEGMENTS = 0xfffe };
enum { IN_SECTION_ADDRESS = 16, IN_SECTION_OFFSET = 24, IN_SECTION_SIZE = 32 };
#define HIGHEST_ADDRESS ((uint64_t)1 << 48)

/* A row of the dynamic section. */
struct dynamic_value {
    uint64_t place, value; /* `place` is the value's offset in the file, or 0 if it is absent */
};

struct elf_layout {
    uint64_t file_size, segments_offset;
    uint64_t memory_end, page_size;
    struct elf_segment *segments;
    size_t segment_count;
    struct dynamic_value strings_address, strings_size, rpath, runpath;
    const unsigned char *strings;
    uint64_t strings_section; /* the offset of its header, or 0 */
};

static struct error *read_dynamic_values(struct arena *a, struct source *source,
                                         const struct elf_segment *dynamic,
                                         struct elf_layout *layout) {
    const unsigned char *rows = NULL;
    TRY(source_load(a, source, dynamic->offset, dynamic->file_size, &rows));
    for (uint64_t at = 0; at + ROW_SIZE <= dynamic->file_size && le64(rows + at); at += ROW_SIZE) {
        uint64_t tag = le64(rows + at);
        struct dynamic_value *wanted = tag == TAG_STRINGS        ? &layout->strings_address
                                       : tag == TAG_STRINGS_SIZE ? &layout->strings_size
                                       : tag == TAG_RPATH        ? &layout->rpath
                                       : tag == TAG_RUNPATH      ? &layout->runpath
                                                                 : NULL;
        if (wanted)
            *wanted = (struct dynamic_value){dynamic->offset + at + 8, le64(rows + at + 8)};
    }
    return NULL;
}

static struct error *read_load(struct arena *a, struct source *source,
                               const struct elf_segment *segment, struct elf_layout *layout) {
    if (!range_fits(segment->address, segment->memory_size, HIGHEST_ADDRESS))
        return error_new(a, "a segment lies beyond all memory");
    if (segment->address + segment->memory_size > layout->memory_end)
        layout->memory_end = segment->address + segment->memory_size;
    while (layout->page_size < segment->align && layout->page_size < LARGEST_PAGE)
        layout->page_size *= 2;
    uint64_t address = layout->strings_address.value;
    if (address < segment->address || address - segment->address >= segment->file_size)
        return NULL;
    return source_load(a, source, segment->offset + (address - segment->address),
                       layout->strings_size.value, &layout->strings);
}

struct error *elf_layout_read(struct arena *a, struct source *source, struct elf_layout **out) {
    struct elf elf;
    unsigned char header[HEADER_SIZE];
    TRY(source_read(a, source, 0, header, sizeof header));
    TRY(elf_open(a, source, &elf));
    struct elf_layout layout = {.file_size = source->size,
                                .segments_offset = le64(header + AT_SEGMENTS),
                                .page_size = SMALLEST_PAGE,
                                .segments = elf.segments.items,
                                .segment_count = elf.segments.count};
    for (size_t i = 0; i < elf.segments.count; i++)
        if (elf.segments.items[i].type == SEGMENT_DYNAMIC)
            TRY(read_dynamic_values(a, source, &elf.segments.items[i], &layout));
    for (size_t i = 0; i < elf.segments.count; i++)
        if (elf.segments.items[i].type == SEGMENT_LOAD)
            TRY(read_load(a, source, &elf.segments.items[i], &layout));
    if (!layout.strings || !layout.strings_address.place || !layout.strings_size.place ||
        !(layout.rpath.place || layout.runpath.place) || layout.segment_count >= MOST_SEGMENTS)
        return error_new(a, "its dynamic section is damaged");
    for (size_t i = 0; i < elf.sections.count; i++)
        if (elf.sections.items[i].type == SECTION_STRINGS &&
            elf.sections.items[i].address == layout.strings_address.value)
            layout.strings_section = le64(header + AT_SECTIONS) + i * SECTION_SIZE;
    *out = arena_copy(a, &layout, sizeof layout);
    return NULL;
}

static void add_patch(struct arena *a, struct file_edit *edit, uint64_t offset,
                      const struct strbuf *bytes) {
    *VEC_ADD(a, &edit->patches) =
        (struct patch){offset, (const unsigned char *)bytes->data, bytes->size};
}

static void patch_number(struct arena *a, struct file_edit *edit, uint64_t offset, uint64_t value,
                         size_t width) {
    struct strbuf bytes = {0};
    strbuf_add_number(a, &bytes, value, width);
    add_patch(a, edit, offset, &bytes);
}

static void add_segment(struct arena *a, struct strbuf *table, const struct elf_segment *segment) {
    const uint64_t fields[] = {segment->offset,    segment->address,     segment->address,
                               segment->file_size, segment->memory_size, segment->align};
    strbuf_add_number(a, table, segment->type, 4);
    strbuf_add_number(a, table, segment->flags, 4);
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        strbuf_add_number(a, table, fields[i], 8);
}

/* A row of notes, which the loader does not need; if possible, one that another row repeats.
 * Reusing it keeps the table where `strip` and old kernels expect it. NULL if there is none. */
static const struct elf_segment *spare_row(const struct elf_layout *layout) {
    const struct elf_segment *spare = NULL, *end = layout->segments + layout->segment_count;
    for (const struct elf_segment *note = layout->segments; note < end; note++) {
        if (note->type != SEGMENT_NOTE)
            continue;
        spare = note;
        for (const struct elf_segment *other = layout->segments; other < end; other++)
            if (other->type == SEGMENT_PROPERTIES && other->offset == note->offset &&
                other->file_size == note->file_size)
                return note;
    }
    return spare;
}

/* Loaded segments must be listed by address, so `added` follows the last of them. Without a spare
 * row, the table itself is the first thing in `added`. */
static struct strbuf segment_table(struct arena *a, const struct elf_layout *layout,
                                   const struct elf_segment *spare,
                                   const struct elf_segment *added) {
    size_t last_load = 0;
    for (size_t i = 0; i < layout->segment_count; i++)
        if (layout->segments[i].type == SEGMENT_LOAD)
            last_load = i;
    struct strbuf table = {0};
    for (size_t i = 0; i < layout->segment_count; i++) {
        struct elf_segment row = layout->segments[i];
        if (row.type == SEGMENT_HEADERS && !spare) {
            row.offset = added->offset;
            row.address = added->address;
            row.file_size = row.memory_size = (layout->segment_count + 1) * SEGMENT_SIZE;
        }
        if (&layout->segments[i] != spare)
            add_segment(a, &table, &row);
        if (i == last_load)
            add_segment(a, &table, added);
    }
    return table;
}

static void point_at_strings(struct arena *a, const struct elf_layout *layout,
                             const struct elf_segment *added, uint64_t skip,
                             struct file_edit *edit) {
    uint64_t address = added->address + skip, size = added->file_size - skip;
    const struct dynamic_value *path = layout->runpath.place ? &layout->runpath : &layout->rpath;
    patch_number(a, edit, layout->strings_address.place, address, 8);
    patch_number(a, edit, layout->strings_size.place, size, 8);
    patch_number(a, edit, path->place, layout->strings_size.value, 8);
    if (!layout->strings_section)
        return;
    patch_number(a, edit, layout->strings_section + IN_SECTION_ADDRESS, address, 8);
    patch_number(a, edit, layout->strings_section + IN_SECTION_OFFSET, added->offset + skip, 8);
    patch_number(a, edit, layout->strings_section + IN_SECTION_SIZE, size, 8);
}

struct file_edit elf_edit_search_path(struct arena *a, const struct elf_layout *layout,
                                      const char *search_path) {
    const struct elf_segment *spare = spare_row(layout);
    uint64_t page = layout->page_size, offset = (layout->file_size + 7) / 8 * 8;
    uint64_t table_size = spare ? 0 : (layout->segment_count + 1) * SEGMENT_SIZE;
    uint64_t size = table_size + layout->strings_size.value + strlen(search_path) + 1;
    uint64_t address = (layout->memory_end + page - 1) / page * page + offset % page;
    struct elf_segment added = {SEGMENT_LOAD, SEGMENT_READABLE, offset, address, size, size, page};
    struct strbuf table = segment_table(a, layout, spare, &added);

    struct file_edit edit = {0};
    strbuf_add_number(a, &edit.tail, 0, (size_t)(offset - layout->file_size));
    if (spare) {
        add_patch(a, &edit, layout->segments_offset, &table);
    } else {
        strbuf_add_bytes(a, &edit.tail, table.data, table.size);
        patch_number(a, &edit, AT_SEGMENTS, offset, 8);
        patch_number(a, &edit, AT_SEGMENT_COUNT, layout->segment_count + 1, 2);
    }
    strbuf_add_bytes(a, &edit.tail, layout->strings, (size_t)layout->strings_size.value);
    strbuf_add_bytes(a, &edit.tail, search_path, strlen(search_path) + 1);
    point_at_strings(a, layout, &added, table_size, &edit);
    return edit;
}

/* Edits, in place, of what a linker may take from a library. */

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
