/* The dynamic section and the tables that it points to. */
#include "binary/bytes.h"
#include "binary/elf_tables.h"

enum { FLAG_TEXT_RELOCATIONS = 4, FLAG_1_PIE = 0x08000000 };
enum { VERSION_IS_BASE = 1, VERSION_IS_WEAK = 2, VERSION_INDEX_MASK = 0x7fff };
enum { MAX_INTERPRETER_SIZE = 4096 };

struct indexed_version {
    unsigned index;
    const char *name, *library;
};

struct reader {
    struct arena *a;
    const struct elf *elf;
    const unsigned char *rows;
    size_t row_count;
    struct string_table strings;
    VEC(struct indexed_version) versions;
    struct elf_dynamic *out;
};

/* 0 if absent. The last row of a kind wins, as it does in the loader. */
static uint64_t tag_value(const struct reader *r, enum dynamic_tag tag) {
    uint64_t value = 0;
    for (size_t i = 0; i < r->row_count; i++)
        if (le64(r->rows + i * ROW_SIZE) == (uint64_t)tag)
            value = le64(r->rows + i * ROW_SIZE + 8);
    return value;
}

static struct error *file_offset(const struct reader *r, uint64_t address, uint64_t *out) {
    for (size_t i = 0; i < r->elf->segments.count; i++) {
        const struct elf_segment *segment = &r->elf->segments.items[i];
        if (segment->type == SEGMENT_LOAD && address >= segment->address &&
            address - segment->address < segment->file_size) {
            *out = segment->offset + (address - segment->address);
            return NULL;
        }
    }
    return error_new(r->a, "one of its dynamic tables lies in no loaded segment");
}

static struct error *read_at(const struct reader *r, uint64_t address, void *buffer, size_t size) {
    uint64_t offset = 0;
    TRY(file_offset(r, address, &offset));
    return source_read(r->a, r->elf->source, offset, buffer, size);
}

static struct error *load_at(const struct reader *r, uint64_t address, uint64_t size,
                             const unsigned char **out) {
    uint64_t offset = 0;
    TRY(file_offset(r, address, &offset));
    return source_load(r->a, r->elf->source, offset, size, out);
}

static struct error *name_at(const struct reader *r, uint64_t index, const char **out) {
    *out = string_table_at(&r->strings, index);
    return *out ? NULL : error_new(r->a, "a name lies outside its table of strings");
}

static struct error *read_rows(struct reader *r) {
    for (size_t i = 0; i < r->row_count; i++) {
        uint64_t tag = le64(r->rows + i * ROW_SIZE), value = le64(r->rows + i * ROW_SIZE + 8);
        if (tag == TAG_NEEDED) {
            const char *name = NULL;
            TRY(name_at(r, value, &name));
            strlist_add(r->a, &r->out->needed, name);
        } else if (tag == TAG_SONAME) {
            TRY(name_at(r, value, &r->out->soname));
        } else if (tag == TAG_RPATH) {
            TRY(name_at(r, value, &r->out->rpath));
        } else if (tag == TAG_RUNPATH) {
            TRY(name_at(r, value, &r->out->runpath));
        } else if (tag == TAG_TEXT_RELOCATIONS ||
                   (tag == TAG_FLAGS && value & FLAG_TEXT_RELOCATIONS)) {
            r->out->has_text_relocations = true;
        }
    }
    r->out->is_pie = (tag_value(r, TAG_FLAGS_1) & FLAG_1_PIE) != 0;
    return NULL;
}

static struct error *add_version(struct reader *r, unsigned index, const char *name,
                                 const char *library) {
    if (r->versions.count > VERSION_INDEX_MASK)
        return error_new(r->a, "its list of symbol versions does not end");
    *VEC_ADD(r->a, &r->versions) =
        (struct indexed_version){index & VERSION_INDEX_MASK, name, library};
    return NULL;
}

/* Each record of these lists gives the distance to the next; 0 ends the list. */
static uint64_t follow(uint64_t address, const unsigned char *link) {
    return le32(link) ? address + le32(link) : 0;
}

static struct error *read_version_needs(struct reader *r) {
    unsigned char file[16], need[16];
    for (uint64_t at = tag_value(r, TAG_VERSION_NEEDS); at; at = follow(at, file + 12)) {
        const char *library = NULL, *name = NULL;
        TRY(read_at(r, at, file, sizeof file));
        TRY(name_at(r, le32(file + 4), &library));
        for (uint64_t next = follow(at, file + 8); next; next = follow(next, need + 12)) {
            TRY(read_at(r, next, need, sizeof need));
            TRY(name_at(r, le32(need + 8), &name));
            TRY(add_version(r, le16(need + 6), name, library));
            *VEC_ADD(r->a, &r->out->version_needs) =
                (struct version_need){library, name, (le16(need + 4) & VERSION_IS_WEAK) != 0};
        }
    }
    return NULL;
}

static struct error *read_version_definitions(struct reader *r) {
    unsigned char row[20], first_name[4];
    for (uint64_t at = tag_value(r, TAG_VERSION_DEFINITIONS); at; at = follow(at, row + 16)) {
        const char *name = NULL;
        TRY(read_at(r, at, row, sizeof row));
        if (le16(row + 2) & VERSION_IS_BASE)
            continue;
        TRY(read_at(r, at + le32(row + 12), first_name, sizeof first_name));
        TRY(name_at(r, le32(first_name), &name));
        TRY(add_version(r, le16(row + 4), name, NULL));
        strlist_add(r->a, &r->out->version_definitions, name);
    }
    return NULL;
}

/* The last symbol is the one that ends the chain of the highest bucket. */
static struct error *count_by_gnu_hash(const struct reader *r, uint64_t table, uint64_t *count) {
    unsigned char header[16], link[4] = {0};
    TRY(read_at(r, table, header, sizeof header));
    uint64_t bucket_count = le32(header), first_hashed = le32(header + 4), last = 0;
    uint64_t buckets_at = table + sizeof header + (uint64_t)le32(header + 8) * 8;
    const unsigned char *buckets = NULL;
    TRY(load_at(r, buckets_at, bucket_count * 4, &buckets));
    for (uint64_t i = 0; i < bucket_count; i++)
        if (le32(buckets + i * 4) > last)
            last = le32(buckets + i * 4);
    *count = first_hashed;
    if (last < first_hashed)
        return NULL;
    for (; !(link[0] & 1); last++)
        TRY(read_at(r, buckets_at + (bucket_count + last - first_hashed) * 4, link, sizeof link));
    *count = last;
    return NULL;
}

static struct error *count_symbols(const struct reader *r, uint64_t *count) {
    *count = 0;
    for (size_t i = 0; i < r->elf->sections.count; i++) {
        const struct section *section = &r->elf->sections.items[i];
        if (section->type == SECTION_DYNAMIC_SYMBOLS) {
            *count = section->size / SYMBOL_SIZE;
            return NULL;
        }
    }
    if (tag_value(r, TAG_HASH)) {
        unsigned char header[8];
        TRY(read_at(r, tag_value(r, TAG_HASH), header, sizeof header));
        *count = le32(header + 4);
        return NULL;
    }
    uint64_t table = tag_value(r, TAG_GNU_HASH);
    if (table)
        TRY(count_by_gnu_hash(r, table, count));
    /* GNU ld's table says 1 for a file that exports nothing. It puts the names next. */
    uint64_t symbols = tag_value(r, TAG_SYMBOLS), names = tag_value(r, TAG_STRINGS);
    if (*count == 1 && names > symbols)
        *count = (names - symbols) / SYMBOL_SIZE;
    return NULL;
}

static void set_version(const struct reader *r, unsigned index, struct symbol *symbol) {
    for (size_t i = 0; i < r->versions.count; i++)
        if (r->versions.items[i].index == (index & VERSION_INDEX_MASK)) {
            symbol->version = r->versions.items[i].name;
            symbol->library = r->versions.items[i].library;
            return;
        }
}

static struct error *read_symbols(struct reader *r) {
    uint64_t count = 0;
    TRY(count_symbols(r, &count));
    if (!count || !tag_value(r, TAG_SYMBOLS))
        return NULL;
    const unsigned char *rows = NULL, *versions = NULL;
    TRY(load_at(r, tag_value(r, TAG_SYMBOLS), count * SYMBOL_SIZE, &rows));
    if (tag_value(r, TAG_SYMBOL_VERSIONS))
        TRY(load_at(r, tag_value(r, TAG_SYMBOL_VERSIONS), count * 2, &versions));
    struct symbol_list *symbols = &r->out->symbols;
    symbols->items = arena_array(r->a, (size_t)count, sizeof *symbols->items);
    symbols->capacity = (size_t)count;
    for (uint64_t i = 0; i < count; i++) {
        struct symbol *symbol = &symbols->items[symbols->count];
        if (!elf_parse_symbol(rows + i * SYMBOL_SIZE, &r->strings, symbol))
            continue;
        if (versions)
            set_version(r, le16(versions + i * 2), symbol);
        symbols->count++;
    }
    return NULL;
}

static struct error *read_tables(struct reader *r, const struct elf_segment *dynamic) {
    TRY(load_at(r, dynamic->address, dynamic->file_size, &r->rows));
    while (r->row_count < dynamic->file_size / ROW_SIZE && le64(r->rows + r->row_count * ROW_SIZE))
        r->row_count++;
    if (!tag_value(r, TAG_STRINGS))
        return NULL;
    uint64_t offset = 0;
    TRY(file_offset(r, tag_value(r, TAG_STRINGS), &offset));
    TRY(string_table_load(r->a, r->elf->source, offset, tag_value(r, TAG_STRINGS_SIZE),
                          &r->strings));
    TRY(read_rows(r));
    TRY(read_version_definitions(r));
    TRY(read_version_needs(r));
    return read_symbols(r);
}

struct error *elf_read_dynamic(struct arena *a, const struct elf *elf, struct elf_dynamic *out) {
    *out = (struct elf_dynamic){0};
    const struct elf_segment *dynamic = NULL;
    for (size_t i = 0; i < elf->segments.count; i++) {
        const struct elf_segment *segment = &elf->segments.items[i];
        if (!segment->file_size) /* as in a file of detached debug information */
            continue;
        if (segment->type == SEGMENT_DYNAMIC)
            dynamic = segment;
        if (segment->type == SEGMENT_INTERPRETER && !out->interpreter &&
            segment->file_size <= MAX_INTERPRETER_SIZE) {
            const unsigned char *text = NULL;
            TRY(source_load(a, elf->source, segment->offset, segment->file_size, &text));
            out->interpreter = (const char *)text;
        }
    }
    struct reader reader = {.a = a, .elf = elf, .out = out};
    return dynamic ? read_tables(&reader, dynamic) : NULL;
}
