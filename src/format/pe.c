#include "format/pe.h"

#include "format/bytes.h"
#include "format/limits.h"

#include <string.h>

enum { FILE_HEADER_SIZE = 24, SECTION_SIZE = 40, IMPORT_SIZE = 20, EXPORT_HEADER_SIZE = 40 };
enum { OPTIONAL_PE32 = 0x10b, OPTIONAL_PE32_PLUS = 0x20b, IS_DLL = 0x2000 };
enum { DIRECTORY_EXPORTS, DIRECTORY_IMPORTS };
/* Ordinals have 16 bits, which bounds what one library can export. */
enum { MAX_NAME_SIZE = 8192, MAX_LIBRARIES = 4096, MAX_EXPORTS = 0x10000, MAX_IMPORTS = 1 << 20 };
enum { PAGE_SIZE = 16384, PAGE_COUNT = 64 };

/* The tables point back and forth between a few places, which a deflated source does badly. */
struct page {
    uint64_t start;
    size_t size;
    unsigned char *data;
};

struct reader {
    struct arena *a;
    struct source *source;
    size_t pointer_size;
    uint64_t name_allowance;
    struct page pages[PAGE_COUNT];
    struct pe *out;
};

static struct error *byte_at(struct reader *r, uint64_t offset, unsigned char *out) {
    if (offset >= r->source->size)
        return error_new(r->a, "one of its tables runs past the end of the file");
    uint64_t start = offset - offset % PAGE_SIZE, left = r->source->size - start;
    struct page *page = &r->pages[offset / PAGE_SIZE % PAGE_COUNT];
    if (!page->size || page->start != start) {
        if (!page->data)
            page->data = arena_alloc(r->a, PAGE_SIZE);
        page->start = start;
        page->size = left < PAGE_SIZE ? (size_t)left : PAGE_SIZE;
        TRY(source_read(r->a, r->source, start, page->data, page->size));
    }
    *out = page->data[offset - start];
    return NULL;
}

static struct error *file_offset(const struct reader *r, uint64_t address, uint64_t *out) {
    for (size_t i = 0; i < r->out->sections.count; i++) {
        const struct section *section = &r->out->sections.items[i];
        if (address >= section->address && address - section->address < section->size) {
            *out = section->offset + (address - section->address);
            return NULL;
        }
    }
    return error_new(r->a, "one of its tables lies in no section");
}

static struct error *read_at(struct reader *r, uint64_t address, unsigned char *out, size_t size) {
    uint64_t offset = 0;
    TRY(file_offset(r, address, &offset));
    for (size_t i = 0; i < size; i++)
        TRY(byte_at(r, offset + i, &out[i]));
    return NULL;
}

static struct error *name_at(struct reader *r, uint64_t address, const char **out) {
    unsigned char name[MAX_NAME_SIZE];
    uint64_t offset = 0;
    TRY(file_offset(r, address, &offset));
    for (size_t i = 0; i < sizeof name; i++) {
        TRY(byte_at(r, offset + i, &name[i]));
        if (!name[i]) {
            *out = str_dup(r->a, (const char *)name);
            return limit_spend_name(r->a, *out, &r->name_allowance);
        }
    }
    return error_new(r->a, "one of its names does not end");
}

static struct error *read_imported_names(struct reader *r, const char *library, uint64_t address) {
    for (; r->out->symbols.count < MAX_IMPORTS; address += r->pointer_size) {
        unsigned char slot[8] = {0};
        TRY(read_at(r, address, slot, r->pointer_size));
        if (!le64(slot))
            return NULL;
        const char *name = NULL;
        if (slot[r->pointer_size - 1] & 0x80)
            name = str_printf(r->a, "#%u", le16(slot));
        else
            TRY(name_at(r, (uint64_t)le32(slot) + 2, &name));
        *VEC_ADD(r->a, &r->out->symbols) = (struct symbol){.name = name, .library = library};
    }
    return error_new(r->a, "its list of imports does not end");
}

static struct error *read_imports(struct reader *r, uint64_t address) {
    for (size_t i = 0; i < MAX_LIBRARIES; i++, address += IMPORT_SIZE) {
        unsigned char row[IMPORT_SIZE] = {0};
        TRY(read_at(r, address, row, sizeof row));
        if (!le32(row + 12))
            return NULL;
        const char *library = NULL;
        TRY(name_at(r, le32(row + 12), &library));
        strlist_add_unique(r->a, &r->out->needed, library);
        TRY(read_imported_names(r, library, le32(row) ? le32(row) : le32(row + 16)));
    }
    return error_new(r->a, "its list of libraries does not end");
}

static struct error *read_exports(struct reader *r, uint64_t address) {
    unsigned char header[EXPORT_HEADER_SIZE] = {0};
    TRY(read_at(r, address, header, sizeof header));
    if (le32(header + 12))
        TRY(name_at(r, le32(header + 12), &r->out->name));
    uint64_t count = le32(header + 24);
    if (count > MAX_EXPORTS)
        return error_new(r->a, "its table of exports is damaged");
    for (uint64_t i = 0; i < count; i++) {
        unsigned char slot[4] = {0};
        const char *name = NULL;
        TRY(read_at(r, le32(header + 32) + i * 4, slot, sizeof slot));
        TRY(name_at(r, le32(slot), &name));
        *VEC_ADD(r->a, &r->out->symbols) = (struct symbol){.name = name, .defined = true};
    }
    return NULL;
}

static struct error *read_sections(struct reader *r, uint64_t offset, size_t count) {
    const unsigned char *row = NULL;
    TRY(source_load(r->a, r->source, offset, count * SECTION_SIZE, &row));
    for (size_t i = 0; i < count; i++, row += SECTION_SIZE) {
        struct section section = {
            .name = str_slice(r->a, (const char *)row, 8),
            .address = le32(row + 12),
            .size = le32(row + 16),
            .offset = le32(row + 20),
            .flags = le32(row + 36),
        };
        if (section.size && !source_holds(r->source, section.offset, section.size))
            return error_new(r->a, "it is cut short: section `%s` lies beyond its end",
                             section.name);
        *VEC_ADD(r->a, &r->out->sections) = section;
    }
    return NULL;
}

static struct error *read_file_header(struct arena *a, struct source *source, uint64_t *offset,
                                      unsigned char header[FILE_HEADER_SIZE]) {
    unsigned char stub[64];
    TRY(source_read(a, source, 0, stub, sizeof stub));
    *offset = le32(stub + 60);
    TRY(source_read(a, source, *offset, header, FILE_HEADER_SIZE));
    if (memcmp(stub, "MZ", 2) != 0 || memcmp(header, "PE\0\0", 4) != 0)
        return error_new(a, "it is not a PE file");
    return NULL;
}

bool pe_recognize(struct arena *a, struct source *source) {
    unsigned char header[FILE_HEADER_SIZE];
    uint64_t offset = 0;
    return !read_file_header(a, source, &offset, header);
}

/* The address of a data directory, or 0. `count_at` is where the header says how many it has. */
static uint64_t directory(const unsigned char *optional, size_t size, size_t count_at,
                          unsigned index) {
    size_t at = count_at + 4 + (size_t)index * 8;
    return range_fits(at, 8, size) && index < le32(optional + count_at) ? le32(optional + at) : 0;
}

struct error *pe_read(struct arena *a, struct source *source, struct pe *out) {
    unsigned char header[FILE_HEADER_SIZE] = {0};
    uint64_t offset = 0;
    TRY(read_file_header(a, source, &offset, header));
    *out = (struct pe){.machine = le16(header + 4), .is_dll = (le16(header + 22) & IS_DLL) != 0};

    size_t optional_size = le16(header + 20);
    const unsigned char *optional = NULL;
    TRY(source_load(a, source, offset + sizeof header, optional_size, &optional));
    unsigned magic = optional_size >= 2 ? le16(optional) : 0;
    if (magic != OPTIONAL_PE32 && magic != OPTIONAL_PE32_PLUS)
        return error_new(a, "its optional header is damaged");
    bool wide = magic == OPTIONAL_PE32_PLUS;
    struct reader reader = {.a = a, .source = source, .pointer_size = wide ? 8 : 4, .out = out};
    reader.name_allowance = limit_name_bytes(source->size);
    TRY(read_sections(&reader, offset + sizeof header + optional_size, le16(header + 6)));

    uint64_t exports = directory(optional, optional_size, wide ? 108 : 92, DIRECTORY_EXPORTS);
    uint64_t imports = directory(optional, optional_size, wide ? 108 : 92, DIRECTORY_IMPORTS);
    if (exports)
        TRY(read_exports(&reader, exports));
    return imports ? read_imports(&reader, imports) : NULL;
}
