#include "format/pe.h"

#include "base/windows_words.h"
#include "format/bytes.h"
#include "format/limits.h"

#include <string.h>

/* Programs and libraries. */

enum { FILE_HEADER_SIZE = 24, SECTION_SIZE = 40, IMPORT_SIZE = 20, EXPORT_HEADER_SIZE = 40 };
enum { OPTIONAL_PE32 = 0x10b, OPTIONAL_PE32_PLUS = 0x20b, IS_DLL = 0x2000 };
enum { DIRECTORY_EXPORTS, DIRECTORY_IMPORTS, DIRECTORY_SIGNATURE = 4, DIRECTORY_BOUND = 11 };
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
    /* Where the headers and the table of imports are. Only the last is an address. */
    uint64_t optional_at, directories_at, sections_at, imports;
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

static struct error *read_image(struct reader *r) {
    struct arena *a = r->a;
    unsigned char header[FILE_HEADER_SIZE] = {0};
    uint64_t offset = 0;
    TRY(read_file_header(a, r->source, &offset, header));
    *r->out = (struct pe){.machine = le16(header + 4), .is_dll = (le16(header + 22) & IS_DLL) != 0};

    size_t optional_size = le16(header + 20);
    const unsigned char *optional = NULL;
    r->optional_at = offset + sizeof header;
    TRY(source_load(a, r->source, r->optional_at, optional_size, &optional));
    unsigned magic = optional_size >= 4 ? le16(optional) : 0;
    if (magic != OPTIONAL_PE32 && magic != OPTIONAL_PE32_PLUS)
        return error_new(a, "its optional header is damaged");
    size_t count_at = magic == OPTIONAL_PE32_PLUS ? 108 : 92;
    r->out->linker = optional[2] * 100U + optional[3];
    r->pointer_size = magic == OPTIONAL_PE32_PLUS ? 8 : 4;
    r->name_allowance = limit_name_bytes(r->source->size);
    r->directories_at = r->optional_at + count_at + 4;
    r->sections_at = r->optional_at + optional_size;
    TRY(read_sections(r, r->sections_at, le16(header + 6)));

    uint64_t exports = directory(optional, optional_size, count_at, DIRECTORY_EXPORTS);
    r->imports = directory(optional, optional_size, count_at, DIRECTORY_IMPORTS);
    if (exports)
        TRY(read_exports(r, exports));
    return r->imports ? read_imports(r, r->imports) : NULL;
}

struct error *pe_read(struct arena *a, struct source *source, struct pe *out) {
    return read_image(&(struct reader){.a = a, .source = source, .out = out});
}

/* Renaming imports. The new names are appended to the last section, so nothing that is loaded
 * moves, and the headers need no room for another section. */

enum { AT_SECTION_ALIGNMENT = 32, AT_FILE_ALIGNMENT = 36, AT_IMAGE_SIZE = 56, AT_CHECKSUM = 64 };
enum {
    AT_VIRTUAL_SIZE = 8,
    AT_RAW_SIZE = 16,
    AT_RAW_OFFSET = 20,
    AT_FLAGS = 36,
    AT_IMPORT_NAME = 12
};
enum { SYMBOLS_BEFORE_OPTIONAL = 12, MAX_ALIGNMENT = 1 << 21, MAX_ZEROS = 1 << 26 };
enum { HOLDS_DATA = 0x40, HOLDS_ZEROS = 0x80, DISCARDABLE = 0x02000000, READABLE = 0x40000000 };

static uint64_t get32(const struct strbuf *image, uint64_t offset) {
    return le32((const unsigned char *)image->data + offset);
}

static void put32(struct strbuf *image, uint64_t offset, uint64_t value) {
    put_le((unsigned char *)image->data + offset, value, 4);
}

static uint64_t round_up(uint64_t value, uint64_t alignment) {
    return (value + alignment - 1) / alignment * alignment;
}

static void add_zeros_up_to(struct arena *a, struct strbuf *bytes, uint64_t size) {
    if (size > bytes->size)
        strbuf_add_bytes(a, bytes, arena_alloc(a, size - bytes->size), size - bytes->size);
}

/* The last section, and the bytes that it will hold. */
struct growth {
    struct section section;
    uint64_t row; /* the offset of its header */
    struct strbuf bytes;
};

static struct error *start_growth(const struct reader *r, const struct strbuf *image,
                                  struct growth *out) {
    const struct section_list *sections = &r->out->sections;
    *out = (struct growth){sections->items[sections->count - 1],
                           r->sections_at + (sections->count - 1) * SECTION_SIZE};
    uint64_t loaded = get32(image, out->row + AT_VIRTUAL_SIZE), end = out->row + SECTION_SIZE;
    bool is_plain = loaded <= out->section.size + MAX_ZEROS;
    for (size_t i = 0; i + 1 < sections->count; i++) {
        const struct section *other = &sections->items[i];
        is_plain &= other->address + other->size <= out->section.address;
        if (other->size && other->offset + other->size > end)
            end = other->offset + other->size;
    }
    for (size_t at = AT_SECTION_ALIGNMENT; at <= AT_FILE_ALIGNMENT; at += 4)
        is_plain &= get32(image, r->optional_at + at) - 1 < MAX_ALIGNMENT;
    if (!out->section.size)
        out->section.offset = end;
    if (!is_plain || out->section.offset < end)
        return error_new(r->a, "its sections are not in the order that linkers write");
    strbuf_add_bytes(r->a, &out->bytes, image->data + out->section.offset, out->section.size);
    add_zeros_up_to(r->a, &out->bytes, loaded);
    return NULL;
}

static struct error *point_at_new_names(struct reader *r, const struct map *names,
                                        struct strbuf *image, struct growth *growth) {
    struct strbuf added = {0};
    for (uint64_t address = r->imports + AT_IMPORT_NAME;; address += IMPORT_SIZE) {
        uint64_t at = 0;
        const char *name = NULL;
        TRY(file_offset(r, address, &at));
        if (!range_fits(at, 4, image->size) || at < growth->row + SECTION_SIZE)
            return error_new(r->a, "its list of libraries is damaged");
        if (!get32(image, at))
            break;
        TRY(name_at(r, get32(image, at), &name));
        const char *renamed = map_get(names, str_lower(r->a, name));
        if (!renamed)
            continue;
        put32(image, at, growth->section.address + growth->bytes.size + added.size);
        strbuf_add_bytes(r->a, &added, renamed, strlen(renamed) + 1);
    }
    /* The table itself may lie in this section. */
    if (growth->section.size)
        memcpy(growth->bytes.data, image->data + growth->section.offset, growth->section.size);
    strbuf_add_bytes(r->a, &growth->bytes, strbuf_text(&added), added.size);
    return NULL;
}

/* Gives the size that it had, or 0. */
static uint64_t drop_directory(const struct reader *r, struct strbuf *image, unsigned index) {
    uint64_t at = r->directories_at + (uint64_t)index * 8;
    if (at + 8 > r->sections_at)
        return 0;
    uint64_t size = get32(image, at + 4);
    memset(image->data + at, 0, 8);
    return size;
}

static void finish_growth(const struct reader *r, struct strbuf *image, struct growth *growth) {
    const struct section *last = &growth->section;
    uint64_t loaded = growth->bytes.size, old_end = last->offset + last->size;
    add_zeros_up_to(r->a, &growth->bytes,
                    round_up(loaded, get32(image, r->optional_at + AT_FILE_ALIGNMENT)));
    put32(image, growth->row + AT_VIRTUAL_SIZE, loaded);
    put32(image, growth->row + AT_RAW_SIZE, growth->bytes.size);
    put32(image, growth->row + AT_RAW_OFFSET, last->offset);
    put32(image, growth->row + AT_FLAGS,
          (last->flags & ~(uint64_t)(DISCARDABLE | HOLDS_ZEROS)) | READABLE | HOLDS_DATA);
    put32(image, r->optional_at + AT_IMAGE_SIZE,
          round_up(last->address + loaded, get32(image, r->optional_at + AT_SECTION_ALIGNMENT)));
    put32(image, r->optional_at + AT_CHECKSUM, 0);
    drop_directory(r, image, DIRECTORY_BOUND);

    /* After the sections come the symbols that MinGW leaves, and last a signature. */
    uint64_t rest = image->size - old_end,
             signature = drop_directory(r, image, DIRECTORY_SIGNATURE);
    uint64_t symbols_at = r->optional_at - SYMBOLS_BEFORE_OPTIONAL;
    if (get32(image, symbols_at) >= old_end)
        put32(image, symbols_at, get32(image, symbols_at) + growth->bytes.size - last->size);
    strbuf_add_bytes(r->a, &growth->bytes, image->data + old_end,
                     rest - (signature <= rest ? signature : 0));
    image->size = last->offset;
    strbuf_add_bytes(r->a, image, growth->bytes.data, growth->bytes.size);
}

struct error *pe_rename_imports(struct arena *a, struct strbuf *image, const struct map *names) {
    struct pe pe;
    struct reader reader = {
        .a = a, .source = source_from_memory(a, image->data, image->size), .out = &pe};
    struct growth growth;
    TRY(read_image(&reader));
    if (!pe.needed.count)
        return NULL;
    TRY(start_growth(&reader, image, &growth));
    TRY(point_at_new_names(&reader, names, image, &growth));
    finish_growth(&reader, image, &growth);
    return NULL;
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
