#include "format/cubin_lines.h"

#include "base/map.h"
#include "format/bytes.h"
#include "format/elf_tables.h"
#include "format/line_table.h"

#include <string.h>

/* Where the fields are in the file's header, a section's header and a segment's. */
enum { SEGMENTS_AT = 32, SECTIONS_AT = 40 };
enum { OFFSET_AT = 24, SIZE_AT = 32, INFO_AT = 44, ALIGNMENT_AT = 48, ENTRY_SIZE_AT = 56 };
enum { SEGMENT_OFFSET_AT = 8, FILE_SIZE_AT = 32, MEMORY_SIZE_AT = 40 };
enum { IS_ALLOCATED = 2, LARGEST_ALIGNMENT = 1 << 16 };
/* From sm_100 on, the code is there a second time, in a form called Mercury. */
enum { RELOCATIONS_WITH_ADDENDS = 4, RELOCATIONS = 9, MERCURY_RELOCATIONS = 0x70000082 };
/* Relocatable code and Mercury have types of their own for memory that starts empty. */
enum {
    CUDA_GLOBAL = 0x70000007,
    CUDA_LOCAL = 0x70000009,
    CUDA_SHARED = 0x7000000a,
    CUDA_RESERVED_SHARED = 0x70000015
};

/* A section, as it was and as it will be. */
struct part {
    const struct section *old;
    const unsigned char *header, *data;
    uint64_t old_size, offset, size; /* in the file */
    const struct line_table *table;
};

struct cubin {
    struct arena *arena;
    const unsigned char *data;
    size_t size;
    struct elf elf;
    struct part *parts;
    uint64_t old_sections_at, sections_at;
};

static bool takes_room(const struct section *section) {
    return section->type != CUDA_GLOBAL && section->type != CUDA_LOCAL &&
           section->type != CUDA_SHARED && section->type != CUDA_RESERVED_SHARED;
}

static bool read_parts(struct cubin *c) {
    c->old_sections_at = le64(c->data + SECTIONS_AT);
    c->parts = arena_array(c->arena, c->elf.sections.count, sizeof *c->parts);
    for (size_t i = 0; i < c->elf.sections.count; i++) {
        const struct section *section = &c->elf.sections.items[i];
        uint64_t size = takes_room(section) ? section->size : 0;
        if (!range_fits(section->offset, size, c->old_sections_at))
            return false;
        c->parts[i] = (struct part){section,
                                    c->data + c->old_sections_at + i * SECTION_SIZE,
                                    c->data + section->offset,
                                    size,
                                    section->offset,
                                    size};
    }
    return true;
}

static struct part *part_named(const struct cubin *c, const char *name) {
    const struct section *section = section_find(&c->elf.sections, name);
    return section ? &c->parts[section - c->elf.sections.items] : NULL;
}

static bool move_table(struct cubin *c, struct part *part, const struct places *places,
                       const struct place *moved) {
    struct line_table *table = ARENA_NEW(c->arena, struct line_table);
    if (!line_table_move(c->arena, part->data, part->size, places, moved, table))
        return false;
    part->table = table;
    part->data = (const unsigned char *)table->bytes.data;
    part->size = table->bytes.size;
    return true;
}

static const struct line_table *table_relocated_by(const struct cubin *c, const struct part *part) {
    uint32_t type = part->old->type, target = le32(part->header + INFO_AT);
    bool relocates =
        type == RELOCATIONS || type == RELOCATIONS_WITH_ADDENDS || type == MERCURY_RELOCATIONS;
    return relocates && target < c->elf.sections.count ? c->parts[target].table : NULL;
}

/* In the copy at `rows`. Each row starts with its offset. */
static bool move_relocations(const struct cubin *c, const struct part *part, unsigned char *rows) {
    const struct line_table *table = table_relocated_by(c, part);
    uint64_t row_size = le64(part->header + ENTRY_SIZE_AT);
    if (table && (row_size < sizeof(uint64_t) || part->size % row_size))
        return false;
    for (uint64_t at = 0; table && at < part->size; at += row_size) {
        uint64_t offset = le64(rows + at);
        if (!line_table_move_offset(table, &offset))
            return false;
        put_le(rows + at, offset, sizeof offset);
    }
    return true;
}

static uint64_t aligned(uint64_t offset, uint64_t alignment) {
    return alignment > 1 ? (offset + alignment - 1) / alignment * alignment : offset;
}

/* From the first table of lines on, each section follows the one before at its alignment, unless it
 * is Mercury's name for an earlier one. The headers of the sections come next. */
static bool lay_out(struct cubin *c, const struct part *first) {
    struct map by_offset = {0};
    uint64_t old_end = first->offset, end = old_end;
    for (struct part *part = c->parts; part < c->parts + c->elf.sections.count; part++) {
        const char *key = (const char *)&part->old->offset;
        const struct map_entry *earlier = map_find(&by_offset, key, sizeof part->old->offset);
        const struct part *same = earlier ? earlier->value : NULL;
        uint64_t alignment = le64(part->header + ALIGNMENT_AT);
        if (same) {
            if (same->table || part->table || same->size != part->size)
                return false;
            part->offset = same->offset;
            part->data = NULL;
            continue;
        }
        if (part->old_size)
            map_insert(c->arena, &by_offset, key, sizeof part->old->offset)->value = part;
        if (part < first
                ? part->table || part->offset + part->size > first->offset
                : alignment > LARGEST_ALIGNMENT || part->offset != aligned(old_end, alignment))
            return false;
        if (part < first)
            continue;
        old_end = part->offset + part->old_size;
        part->offset = aligned(end, alignment);
        end = part->offset + part->size;
    }
    /* The releases that write DWARF 3 leave the headers unaligned. */
    uint64_t alignment = first->table->version < 3 ? sizeof(uint64_t) : 1;
    c->sections_at = aligned(end, alignment);
    return c->old_sections_at == aligned(old_end, alignment) && c->sections_at / 4 <= c->size;
}

/* How far the loaded section has moved that starts at `offset`, or that ends there. */
static bool find_shift(const struct cubin *c, uint64_t offset, bool is_end, bool is_empty,
                       uint64_t *shift) {
    for (const struct part *part = c->parts; part < c->parts + c->elf.sections.count; part++)
        if (part->old->flags & IS_ALLOCATED && (part->old_size == 0) == is_empty &&
            part->old->offset + (is_end ? part->old_size : 0) == offset) {
            *shift = part->offset - part->old->offset;
            return true;
        }
    return false;
}

/* Sections that take no room are writable, and come last in their segment. */
static bool find_end_shift(const struct cubin *c, const struct elf_segment *segment,
                           uint64_t *shift) {
    uint64_t end = segment->offset + segment->file_size;
    return (segment->flags & SEGMENT_WRITABLE && find_shift(c, end, true, true, shift)) ||
           find_shift(c, end, true, false, shift);
}

/* A segment holds the headers of the segments, or sections. */
static bool write_segment(const struct cubin *c, const struct elf_segment *segment,
                          unsigned char *header) {
    uint64_t start = c->sections_at - c->old_sections_at, end = start, size = segment->file_size;
    if (segment->offset != le64(c->data + SEGMENTS_AT) &&
        !(find_shift(c, segment->offset, false, !size, &start) && find_end_shift(c, segment, &end)))
        return false;
    put_le(header + SEGMENT_OFFSET_AT, segment->offset + start, sizeof start);
    put_le(header + FILE_SIZE_AT, size + end - start, sizeof start);
    put_le(header + MEMORY_SIZE_AT, segment->memory_size + end - start, sizeof start);
    return true;
}

static bool write_sections(const struct cubin *c, const struct part *first, unsigned char *out) {
    memcpy(out, c->data, first->offset);
    for (size_t i = 0; i < c->elf.sections.count; i++) {
        const struct part *part = &c->parts[i];
        unsigned char *header = out + c->sections_at + i * SECTION_SIZE;
        memcpy(header, part->header, SECTION_SIZE);
        put_le(header + OFFSET_AT, part->offset, sizeof part->offset);
        if (part->table)
            put_le(header + SIZE_AT, part->size, sizeof part->size);
        if (!part->data)
            continue;
        memcpy(out + part->offset, part->data, part->size);
        if (!move_relocations(c, part, out + part->offset))
            return false;
    }
    return true;
}

/* The headers of the segments follow those of the sections, and end the file. */
static bool write_cubin(const struct cubin *c, const struct part *first, struct strbuf *out) {
    enum { MOST_SEGMENTS = 32 };
    size_t count = c->elf.segments.count, headers = c->elf.sections.count * SECTION_SIZE;
    uint64_t old_segments_at = c->old_sections_at + headers, segments_at = c->sections_at + headers;
    if (count > MOST_SEGMENTS || c->size != old_segments_at + count * SEGMENT_SIZE ||
        le64(c->data + SEGMENTS_AT) != (count ? old_segments_at : 0))
        return false;
    size_t size = (size_t)segments_at + count * SEGMENT_SIZE;
    unsigned char *data = arena_alloc(c->arena, size + 1);
    bool is_written = write_sections(c, first, data);
    put_le(data + SECTIONS_AT, c->sections_at, sizeof c->sections_at);
    put_le(data + SEGMENTS_AT, count ? segments_at : 0, sizeof segments_at);
    memcpy(data + segments_at, c->data + old_segments_at, count * SEGMENT_SIZE);
    for (size_t i = 0; is_written && i < count; i++)
        is_written =
            write_segment(c, &c->elf.segments.items[i], data + segments_at + i * SEGMENT_SIZE);
    *out = (struct strbuf){(char *)data, size, size + 1};
    return is_written;
}

bool cubin_move_lines(struct arena *a, const struct strbuf *cubin, const struct places *places,
                      const struct place *moved, struct strbuf *out) {
    struct cubin c = {a, (const unsigned char *)cubin->data, cubin->size};
    if (failed(elf_open(a, source_from_memory(a, c.data, c.size), &c.elf)) || !read_parts(&c))
        return false;
    struct part *first = part_named(&c, ".debug_line"),
                *mercury = part_named(&c, ".nv.merc.debug_line");
    return first && first->offset >= HEADER_SIZE && move_table(&c, first, places, moved) &&
           (!mercury || move_table(&c, mercury, places, moved)) && lay_out(&c, first) &&
           write_cubin(&c, first, out);
}
