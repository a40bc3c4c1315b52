#include "format/elf_object.h"

#include "format/bytes.h"
#include "format/elf_tables.h"

#include <stdlib.h>
#include <string.h>

enum { SECTION_STRINGS = 3, TABLE_ALIGNMENT = 8, LARGEST_ALIGNMENT = 1 << 12 };
/* Where the fields are in the file's header, and in a section's. */
enum { SECTIONS_AT = 40, OFFSET_AT = 24, SIZE_AT = 32, ALIGNMENT_AT = 48 };

static struct error *open_object(struct arena *a, const struct strbuf *object, struct elf *elf) {
    uint64_t room = object->size;
    TRY(elf_open(a, source_from_memory(a, object->data, object->size), elf));
    for (size_t i = 0; i < elf->sections.count; i++) {
        const struct section *section = &elf->sections.items[i];
        if (!range_fits(section->offset, section->size, object->size) || section->size > room)
            return error_new(a, "its sections do not fit into it");
        room -= section->size;
    }
    return NULL;
}

/* A section that takes no room comes before the one that has its offset. */
static int by_place(const void *left, const void *right) {
    const struct section *x = *(const struct section *const *)left,
                         *y = *(const struct section *const *)right;
    if (x->offset != y->offset)
        return x->offset < y->offset ? -1 : 1;
    if (!x->size != !y->size)
        return x->size ? 1 : -1;
    return (x > y) - (x < y);
}

static void pad(struct arena *a, struct strbuf *out, uint64_t alignment) {
    while (alignment && out->size % alignment)
        strbuf_add_char(a, out, '\0');
}

struct error *elf_object_with_section(struct arena *a, const struct strbuf *object,
                                      const char *name, const struct strbuf *bytes,
                                      struct strbuf *out) {
    struct elf elf;
    TRY(open_object(a, object, &elf));
    const struct section *first = elf.sections.items, *replaced = section_find(&elf.sections, name);
    if (!replaced)
        return error_new(a, "it has no section `%s`", name);
    size_t count = elf.sections.count;
    const char *old_table = object->data + le64((const unsigned char *)object->data + SECTIONS_AT);
    unsigned char *table = arena_copy(a, old_table, count * SECTION_SIZE);
    const struct section **order = arena_array(a, count, sizeof(const struct section *));
    for (size_t i = 0; i < count; i++)
        order[i] = first + i;
    qsort(order + 1, count - 1, sizeof(const struct section *), by_place);
    *out = (struct strbuf){0};
    strbuf_add_bytes(a, out, object->data, HEADER_SIZE);
    for (const struct section **section = order + 1; section < order + count; section++) {
        unsigned char *row = table + (*section - first) * SECTION_SIZE;
        if (le64(row + ALIGNMENT_AT) > LARGEST_ALIGNMENT)
            return error_new(a, "its section `%s` is aligned beyond a page", (*section)->name);
        pad(a, out, le64(row + ALIGNMENT_AT));
        put_le(row + OFFSET_AT, out->size, sizeof(uint64_t));
        if (*section == replaced) {
            put_le(row + SIZE_AT, bytes->size, sizeof(uint64_t));
            strbuf_add_bytes(a, out, bytes->data, bytes->size);
        } else {
            strbuf_add_bytes(a, out, object->data + (*section)->offset, (size_t)(*section)->size);
        }
    }
    pad(a, out, TABLE_ALIGNMENT);
    put_le((unsigned char *)out->data + SECTIONS_AT, out->size, sizeof(uint64_t));
    strbuf_add_bytes(a, out, table, count * SECTION_SIZE);
    return NULL;
}

struct error *elf_object_rename(struct arena *a, struct strbuf *object, const char *from,
                                const char *to) {
    struct elf elf;
    size_t length = strlen(from);
    TRY(open_object(a, object, &elf));
    for (size_t i = 0; i < elf.sections.count; i++) {
        const struct section *section = &elf.sections.items[i];
        char *at = object->data + section->offset, *end = at + section->size;
        while (section->type == SECTION_STRINGS &&
               (at = (char *)bytes_find(at, (size_t)(end - at), from)))
            at = (char *)memcpy(at, to, length) + length;
    }
    return NULL;
}
