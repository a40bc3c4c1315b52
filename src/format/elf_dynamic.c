/* The dynamic section and the tables that it points to. */
#include "format/bytes.h"
#include "format/elf_tables.h"
#include "format/limits.h"

#include <string.h>

enum { FLAG_TEXT_RELOCATIONS = 4, FLAG_1_PIE = 0x08000000 };
enum { VERSION_IS_BASE = 1, VERSION_IS_WEAK = 2, VERSION_INDEX_MASK = 0x7fff };
enum { MAX_INTERPRETER_SIZE = 4096, FIRST_NAME_SIZE = 128 };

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
    bool by_name;        /* symbols are looked up, so `strings` has its size and no data */
    uint64_t *allowance; /* for the names that are then copied one by one */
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

/* Reads ever more of the table, until the name ends in it. */
static struct error *load_name(const struct reader *r, uint64_t index, const char **out) {
    uint64_t left = r->strings.size - index;
    for (uint64_t size = FIRST_NAME_SIZE;; size *= 2) {
        const unsigned char *text = NULL;
        TRY(load_at(r, tag_value(r, TAG_STRINGS) + index, size < left ? size : left, &text));
        *out = (const char *)text;
        if (size >= left || strlen(*out) < size)
            return limit_spend_name(r->a, *out, r->allowance);
    }
}

static struct error *name_at(const struct reader *r, uint64_t index, const char **out) {
    if (index >= r->strings.size)
        return error_new(r->a, "a name lies outside its table of strings");
    if (r->by_name)
        return load_name(r, index, out);
    *out = string_table_at(&r->strings, index);
    return NULL;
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
    r->strings.size = tag_value(r, TAG_STRINGS_SIZE);
    if (!r->by_name)
        TRY(string_table_load(r->a, r->elf->source, offset, r->strings.size, &r->strings));
    TRY(read_rows(r));
    TRY(read_version_definitions(r));
    TRY(read_version_needs(r));
    return r->by_name ? NULL : read_symbols(r);
}

static struct error *read_dynamic(struct reader *r) {
    const struct elf *elf = r->elf;
    struct elf_dynamic *out = r->out;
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
            TRY(source_load(r->a, elf->source, segment->offset, segment->file_size, &text));
            out->interpreter = (const char *)text;
        }
    }
    return dynamic ? read_tables(r, dynamic) : NULL;
}

struct error *elf_read_dynamic(struct arena *a, const struct elf *elf, struct elf_dynamic *out) {
    return read_dynamic(&(struct reader){.a = a, .elf = elf, .out = out});
}

struct elf_exports {
    struct reader reader;
    uint64_t allowance;
};

struct error *elf_open_exports(struct arena *a, const struct elf *elf, struct elf_dynamic *out,
                               const struct elf_exports **exports) {
    struct elf_exports *opened = ARENA_NEW(a, struct elf_exports);
    opened->allowance = limit_name_bytes(elf->source->size);
    opened->reader = (struct reader){
        .a = a, .elf = elf, .by_name = true, .allowance = &opened->allowance, .out = out};
    *exports = opened;
    return read_dynamic(&opened->reader);
}

static bool read_word(const struct reader *r, uint64_t address, uint32_t *out) {
    unsigned char bytes[4] = {0};
    bool is_read = !read_at(r, address, bytes, sizeof bytes);
    *out = le32(bytes);
    return is_read;
}

static bool row_defines(const struct reader *r, uint64_t index, const char *name) {
    unsigned char row[SYMBOL_SIZE] = {0}, piece[FIRST_NAME_SIZE];
    if (read_at(r, tag_value(r, TAG_SYMBOLS) + index * SYMBOL_SIZE, row, sizeof row) ||
        !le16(row + 6) || row[4] >> 4 == BIND_LOCAL)
        return false;
    uint64_t text = tag_value(r, TAG_STRINGS) + le32(row);
    for (size_t at = 0, size = strlen(name) + 1; at < size; at += sizeof piece) {
        size_t part = size - at < sizeof piece ? size - at : sizeof piece;
        if (read_at(r, text + at, piece, part) || memcmp(piece, name + at, part) != 0)
            return false;
    }
    return true;
}

/* A bucket gives a run of symbols. Each has its hash in the chain, whose lowest bit ends the run.
 */
static bool find_by_gnu_hash(const struct reader *r, uint64_t table, const char *name) {
    uint32_t hash = 5381, index = 0, link = 0;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    unsigned char header[16] = {0};
    if (read_at(r, table, header, sizeof header) || !le32(header))
        return false;
    uint64_t bucket_count = le32(header), first_hashed = le32(header + 4);
    uint64_t buckets = table + sizeof header + (uint64_t)le32(header + 8) * 8;
    if (!read_word(r, buckets + hash % bucket_count * 4, &index) || !index || index < first_hashed)
        return false;
    for (uint64_t i = index;
         !(link & 1) && read_word(r, buckets + (bucket_count + i - first_hashed) * 4, &link); i++)
        if ((link | 1) == (hash | 1) && row_defines(r, i, name))
            return true;
    return false;
}

/* A bucket gives a first symbol, and the chain gives each one's next. */
static bool find_by_sysv_hash(const struct reader *r, uint64_t table, const char *name) {
    uint32_t hash = 0, bucket_count = 0, index = 0;
    for (const char *at = name; *at; at++) {
        hash = (hash << 4) + (unsigned char)*at;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    if (!read_word(r, table, &bucket_count) || !bucket_count)
        return false;
    uint64_t buckets = table + 8, slot = hash % bucket_count;
    /* A chain that is longer than the file has symbols goes in a circle. */
    for (uint64_t left = r->elf->source->size / SYMBOL_SIZE;
         left && read_word(r, buckets + slot * 4, &index) && index; left--) {
        if (row_defines(r, index, name))
            return true;
        slot = (uint64_t)bucket_count + index;
    }
    return false;
}

bool elf_exports_have(const struct elf_exports *exports, const char *name) {
    const struct reader *r = &exports->reader;
    if (tag_value(r, TAG_GNU_HASH))
        return find_by_gnu_hash(r, tag_value(r, TAG_GNU_HASH), name);
    return tag_value(r, TAG_HASH) && find_by_sysv_hash(r, tag_value(r, TAG_HASH), name);
}
