#include "format/pe.h"

#include "base/windows_words.h"
#include "format/bytes.h"
#include "format/limits.h"

#include <string.h>

/* Programs and libraries. */

enum { FILE_HEADER_SIZE = 24, SECTION_SIZE = 40, IMPORT_SIZE = 20, EXPORT_HEADER_SIZE = 40 };
enum { OPTIONAL_PE32 = 0x10b, OPTIONAL_PE32_PLUS = 0x20b, IS_DLL = 0x2000 };
enum { DIRECTORY_EXPORTS, DIRECTORY_IMPORTS };
/* Ordinals have 16 bits, which bounds what one library can export. */
enum { MAX_NAME_SIZE = 8192, MAX_LIBRARIES = 4096, MAX_EXPORTS = 0x10000, MAX_IMPORTS = 1 << 20 };
enum { PAGE_SIZE = 16384, PAGE_COUNT = 64 };

/* The tables point back and forth between a few places, and going back in a deflated source is
 * slow. */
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
    return succeeded(read_file_header(a, source, &offset, header));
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

/* Objects. */

enum { PLAIN_HEADER = 20, BIG_HEADER = 56, PLAIN_SYMBOL = 18, BIG_SYMBOL = 20, SECTION = 40 };
enum { SHORT_NAME = 8, CLASS_EXTERNAL = 2 };

#define BIG_CLASS_ID "\xc7\xa1\xba\xd1\xee\xba\xa9\x4b\xaf\x20\xfa\xf6\x6a\xa4\xdc\xb8"

struct layout {
    const unsigned char *data;
    uint64_t size, sections_at, section_count, symbols_at, symbol_count, symbol_size;
};

static bool read_header(const unsigned char *data, size_t size, struct layout *out) {
    if (size >= BIG_HEADER && !memcmp(data + 12, BIG_CLASS_ID, strlen(BIG_CLASS_ID)))
        *out = (struct layout){.sections_at = BIG_HEADER,
                               .section_count = le32(data + 44),
                               .symbols_at = le32(data + 48),
                               .symbol_count = le32(data + 52),
                               .symbol_size = BIG_SYMBOL};
    else if (size >= PLAIN_HEADER && (le16(data) == PE_AMD64 || le16(data) == PE_ARM64))
        *out = (struct layout){.sections_at = PLAIN_HEADER + (uint64_t)le16(data + 16),
                               .section_count = le16(data + 2),
                               .symbols_at = le32(data + 8),
                               .symbol_count = le32(data + 12),
                               .symbol_size = PLAIN_SYMBOL};
    else
        return false;
    out->data = data;
    out->size = size;
    return range_fits(out->sections_at, out->section_count * SECTION, size) &&
           range_fits(out->symbols_at, out->symbol_count * out->symbol_size, size);
}

/* A string up to its NUL, or else of `most` bytes. */
static const char *text_at(struct arena *a, const unsigned char *start, size_t most) {
    const unsigned char *end = memchr(start, 0, most);
    return str_slice(a, (const char *)start, end ? (size_t)(end - start) : most);
}

static bool read_directives(struct arena *a, const struct layout *file, struct strlist *out) {
    for (uint64_t i = 0; i < file->section_count; i++) {
        const unsigned char *section = file->data + file->sections_at + i * SECTION;
        uint32_t size = le32(section + 16), offset = le32(section + 20);
        if (memcmp(section, ".drectve", SHORT_NAME) != 0)
            continue;
        if (!range_fits(offset, size, file->size))
            return false;
        *out = windows_split(a, str_after_bom(text_at(a, file->data + offset, size)));
        break;
    }
    return true;
}

/* A long name is in the table of strings, which follows the symbols. */
static const char *symbol_name(struct arena *a, const struct layout *file,
                               const unsigned char *symbol) {
    if (le32(symbol))
        return text_at(a, symbol, SHORT_NAME);
    uint64_t at = file->symbols_at + file->symbol_count * file->symbol_size + le32(symbol + 4);
    return at < file->size ? text_at(a, file->data + at, file->size - at) : NULL;
}

static bool read_defined(struct arena *a, const struct layout *file, struct strlist *out) {
    for (uint64_t i = 0; i < file->symbol_count; i++) {
        const unsigned char *symbol = file->data + file->symbols_at + i * file->symbol_size;
        uint32_t section = file->symbol_size == BIG_SYMBOL ? le32(symbol + 12) : le16(symbol + 12);
        unsigned storage_class = symbol[file->symbol_size - 2];
        unsigned extra_records = symbol[file->symbol_size - 1];
        i += extra_records;
        if (!section || storage_class != CLASS_EXTERNAL)
            continue;
        const char *name = symbol_name(a, file, symbol);
        if (!name)
            return false;
        strlist_add(a, out, name);
    }
    return true;
}

bool coff_read(struct arena *a, const unsigned char *data, size_t size, struct coff_object *out) {
    struct layout file;
    *out = (struct coff_object){0};
    return read_header(data, size, &file) && read_directives(a, &file, &out->directives) &&
           read_defined(a, &file, &out->defined);
}
