#include "format/coff.h"

#include "base/windows_words.h"
#include "format/bytes.h"
#include "format/pe.h"

#include <string.h>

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

/* Up to its NUL, or else `most` bytes. */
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

/* A long one is in the table of strings, which follows the symbols. */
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
