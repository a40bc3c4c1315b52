#include "format/pe.h"
#include "unit.h"

#include <stdlib.h>
#include <string.h>

#define DIRECTIVES " /DEFAULTLIB:\"a b\" /EXPORT:short"
#define LONG_NAME "PyInit__long_name"

enum { EXTERNAL = 2, STATIC = 3, SECTION_SIZE = 40, SYMBOL_COUNT = 5 };

struct writer {
    struct arena *arena;
    bool is_big;
    struct strbuf out;
};

static void add(struct writer *writer, uint64_t value, size_t width) {
    strbuf_add_number(writer->arena, &writer->out, value, width);
}

static void pad_to(struct writer *writer, size_t size) {
    while (writer->out.size < size)
        add(writer, 0, 1);
}

/* A NULL name is the first in the table of strings. */
static void add_symbol(struct writer *writer, const char *name, unsigned section,
                       unsigned storage_class, unsigned extra_records) {
    size_t start = writer->out.size;
    if (name)
        strbuf_add(writer->arena, &writer->out, name);
    else
        add(writer, UINT64_C(4) << 32, 8);
    pad_to(writer, start + 12);
    add(writer, section, writer->is_big ? 4 : 2);
    add(writer, 0, 2);
    add(writer, storage_class, 1);
    add(writer, extra_records, 1);
}

static struct strbuf object(struct arena *a, bool is_big) {
    struct writer writer = {a, is_big};
    size_t header = is_big ? 56 : 20, text_at = header + SECTION_SIZE;
    add(&writer, is_big ? UINT64_C(0x86640002ffff0000) : 0x18664, 8);
    if (is_big) {
        pad_to(&writer, 12);
        add(&writer, UINT64_C(0x4ba9baeed1baa1c7), 8);
        add(&writer, UINT64_C(0xb8dca46af6fa20af), 8);
        pad_to(&writer, 44);
        add(&writer, 1, 4);
    }
    add(&writer, text_at + strlen(DIRECTIVES), 4);
    add(&writer, SYMBOL_COUNT, 4);
    pad_to(&writer, header);
    strbuf_add(a, &writer.out, ".drectve");
    pad_to(&writer, header + 16);
    add(&writer, strlen(DIRECTIVES), 4);
    add(&writer, text_at, 4);
    pad_to(&writer, text_at);
    strbuf_add(a, &writer.out, DIRECTIVES);
    add_symbol(&writer, "local", 1, STATIC, 1);
    add_symbol(&writer, "extra", 1, EXTERNAL, 0);
    add_symbol(&writer, "needed", 0, EXTERNAL, 0);
    add_symbol(&writer, "8_bytes_", 1, EXTERNAL, 0);
    add_symbol(&writer, NULL, 1, EXTERNAL, 0);
    add(&writer, 4 + sizeof LONG_NAME, 4);
    strbuf_add_bytes(a, &writer.out, LONG_NAME, sizeof LONG_NAME);
    return writer.out;
}

static void reads_both_kinds(void **state) {
    struct arena *a = unit_arena(state);
    for (int is_big = 0; is_big < 2; is_big++) {
        struct strbuf file = object(a, is_big);
        struct coff_object read;
        assert_true(coff_read(a, (const unsigned char *)file.data, file.size, &read));
        assert_string_equal(strlist_join(a, &read.defined, "|"), "8_bytes_|" LONG_NAME);
        assert_string_equal(strlist_join(a, &read.directives, "|"),
                            "/DEFAULTLIB:a b|/EXPORT:short");
    }
}

static void refuses_one_that_is_cut_short(void **state) {
    struct arena *a = unit_arena(state);
    for (int is_big = 0; is_big < 2; is_big++) {
        struct strbuf file = object(a, is_big);
        for (size_t size = 1; size <= file.size - sizeof LONG_NAME; size++) {
            unsigned char *exact = malloc(size); /* so that ASan sees a read past it */
            assert_non_null(exact);
            memcpy(exact, file.data, size);
            assert_false(coff_read(a, exact, size, &(struct coff_object){0}));
            free(exact);
        }
    }
}

UNIT_MAIN(UNIT(reads_both_kinds), UNIT(refuses_one_that_is_cut_short))
