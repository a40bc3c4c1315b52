/* The readers of src/binary. */
#include "targets.h"

#include "base/fs.h"
#include "base/path.h"
#include "format/cubin.h"
#include "format/cubin_lines.h"
#include "format/elf_edit.h"
#include "format/elf_object.h"
#include "format/facts.h"
#include "format/gpu_code.h"
#include "format/inflate.h"
#include "format/line_table.h"
#include "format/macho.h"
#include "format/pe.h"
#include "format/zip.h"

#include <string.h>
#include <zlib.h>

/* Larger payloads are legal, and would only slow the search. */
enum { LARGEST_PAYLOAD = 1 << 20 };

static struct source *source_of(struct arena *a, const struct fuzz_input *input) {
    return source_from_memory(a, input->bytes, input->size);
}

static void use_container(struct arena *a, struct source *source,
                          const struct gpu_container *container) {
    PROMISE(source_holds(source, container->offset, container->size));
    for (size_t i = 0; i < container->image_count; i++) {
        const struct gpu_image *image = &container->images[i];
        struct arena scratch = {0};
        const unsigned char *data = NULL;
        size_t size = 0;
        PROMISE(*gpu_target_name(a, &image->target));
        if (image->unpacked_size <= LARGEST_PAYLOAD)
            gpu_image_load(&scratch, source, image, &data, &size);
        arena_free(&scratch);
    }
}

static void use_binary(struct arena *a, struct source *source) {
    struct binary_facts facts;
    struct gpu_target_uses uses = {0};
    if (binary_read(a, source, BINARY_WITH_EXPORTS, &facts))
        return;
    binary_search_path(a, &facts);
    binary_version_floor(&facts, "GLIBC");
    binary_add_targets(a, &facts, &uses);
    for (size_t i = 0; i < facts.containers.count; i++)
        use_container(a, source, &facts.containers.items[i]);
}

static void edit_search_path(struct arena *a, struct source *source) {
    struct elf_layout *layout = NULL;
    if (elf_layout_read(a, source, &layout))
        return;
    struct file_edit edit = elf_edit_search_path(a, layout, "$ORIGIN/..");
    for (size_t i = 0; i < edit.patches.count; i++)
        PROMISE(source_holds(source, edit.patches.items[i].offset, edit.patches.items[i].size));
}

static void look_up_symbols(struct arena *a, const struct elf *elf) {
    enum { MOST_LOOKUPS = 16 };
    struct elf_dynamic whole, links;
    const struct elf_exports *exports = NULL;
    if (elf_open_exports(a, elf, &links, &exports))
        return;
    elf_exports_have(exports, "PyInit__C");
    if (elf_read_dynamic(a, elf, &whole))
        return;
    PROMISE(links.needed.count == whole.needed.count);
    for (size_t i = 0; i < whole.symbols.count && i < MOST_LOOKUPS; i++)
        elf_exports_have(exports, whole.symbols.items[i].name);
}

static void edit_object(struct arena *a, const struct fuzz_input *input) {
    struct strbuf object = {arena_copy(a, input->bytes, input->size), input->size}, edited;
    (void)elf_object_with_section(a, &object, ".text", &(struct strbuf){"code", 4}, &edited);
    (void)elf_object_rename(a, &object, "text", "TEXT");
}

void fuzz_elf(struct arena *a, const struct fuzz_input *input) {
    struct source *source = source_of(a, input);
    struct elf elf;
    use_binary(a, source);
    source->prefers_forward = true; /* as in a wheel, where device code is found another way */
    use_binary(a, source);
    if (elf_open(a, source, &elf))
        return;
    look_up_symbols(a, &elf);
    edit_search_path(a, source);
    edit_object(a, input);
}

void fuzz_pe(struct arena *a, const struct fuzz_input *input) {
    struct pe pe;
    if (!pe_recognize(a, source_of(a, input)))
        return;
    use_binary(a, source_of(a, input));
    if (failed(pe_read(a, source_of(a, input), &pe)) || !pe.needed.count)
        return;
    struct map names = {0};
    struct strbuf image = {0};
    map_put(a, &names, str_lower(a, pe.needed.items[0]), "renamed.dll");
    strbuf_add_bytes(a, &image, input->bytes, input->size);
    if (succeeded(pe_rename_imports(a, &image, &names)))
        (void)pe_read(a, source_from_memory(a, image.data, image.size), &pe);
}

void fuzz_coff(struct arena *a, const struct fuzz_input *input) {
    struct coff_object object;
    if (!coff_read(a, (const unsigned char *)input->bytes, input->size, &object))
        return;
    for (size_t i = 0; i < object.defined.count; i++)
        PROMISE(strlen(object.defined.items[i]) < input->size);
}

/* A thin file must read the same as the only slice of a universal one. */
void fuzz_macho(struct arena *a, const struct fuzz_input *input) {
    static const unsigned char one_slice[28] = {0xca, 0xfe, 0xba, 0xbe, [7] = 1, [19] = 28};
    struct macho_target alone, wrapped;
    if (macho_read_target(a, source_of(a, input), &alone) ||
        !str_starts(input->text, "\xcf\xfa\xed\xfe"))
        return;
    struct strbuf universal = {0};
    strbuf_add_bytes(a, &universal, one_slice, sizeof one_slice);
    strbuf_add_bytes(a, &universal, input->bytes, input->size);
    PROMISE(!macho_read_target(a, source_from_memory(a, universal.data, universal.size), &wrapped));
    for (int machine = 0; machine < MACHO_MACHINE_COUNT; machine++)
        PROMISE(wrapped.has_code[machine] == alone.has_code[machine] &&
                wrapped.oldest_macos[machine] == alone.oldest_macos[machine]);
}

void fuzz_fatbin(struct arena *a, const struct fuzz_input *input) {
    struct gpu_container container;
    if (!fatbin_read(a, source_of(a, input), 0, input->size, &container))
        use_binary(a, source_of(a, input));
}

void fuzz_cubin(struct arena *a, const struct fuzz_input *input) {
    struct kernels kernels = {0};
    if (failed(cubin_read_kernels(a, (const unsigned char *)input->bytes, input->size,
                                  (struct gpu_target){GPU_SASS, 90}, &kernels)))
        PROMISE(!kernels.count);
}

/* A cubin, or its table of lines alone, which must be as it was after a move there and back. */
void fuzz_cubin_lines(struct arena *a, const struct fuzz_input *input) {
    enum { FILES = 3, LINES = 64 };
    struct places near = {0}, far = {0};
    for (uint32_t i = 0; i < FILES * LINES; i++) {
        *VEC_ADD(a, &near) = (struct place){i / LINES + 1, i % LINES + 1};
        *VEC_ADD(a, &far) = (struct place){i / LINES + 1, i * i + 1};
    }
    struct strbuf cubin = {(char *)input->bytes, input->size}, moved;
    struct line_table there, back;
    struct elf elf;
    if (cubin_move_lines(a, &cubin, &near, far.items, &moved))
        PROMISE(succeeded(elf_open(a, source_from_memory(a, moved.data, moved.size), &elf)));
    if (!line_table_move(a, (const unsigned char *)input->bytes, input->size, &near, far.items,
                         &there))
        return;
    PROMISE(line_table_move(a, (const unsigned char *)there.bytes.data, there.bytes.size, &far,
                            near.items, &back));
    PROMISE(back.bytes.size == input->size &&
            memcmp(back.bytes.data, input->bytes, input->size) == 0);
}

void fuzz_hip_bundle(struct arena *a, const struct fuzz_input *input) {
    if (str_starts(input->text, "__CLANG_") || str_starts(input->text, COMPRESSED_BUNDLE_MAGIC))
        use_binary(a, source_of(a, input));
}

/* A CRC would hide a wrong inflater from the search, so zlib is the judge. */
static void compare_with_zlib(struct arena *a, const struct fuzz_input *input,
                              const struct zip *zip, const struct zip_entry *entry) {
    static unsigned char expected[INFLATE_PIECE];
    z_stream stream = {.next_in = (unsigned char *)input->bytes + entry->data_offset,
                       .avail_in = (uInt)entry->compressed_size,
                       .next_out = expected,
                       .avail_out = sizeof expected};
    PROMISE(inflateInit2(&stream, -MAX_WBITS) == Z_OK);
    bool is_sound = inflate(&stream, Z_FINISH) == Z_STREAM_END;
    inflateEnd(&stream);
    if (!is_sound)
        return;
    struct inflater *inflater =
        inflater_new(&zip->file, entry->data_offset, entry->compressed_size);
    const unsigned char *data = NULL;
    size_t size = 0;
    PROMISE(!inflater_next(a, inflater, &data, &size));
    PROMISE(size == stream.total_out && (!size || memcmp(data, expected, size) == 0));
    inflater_free(inflater);
}

static void use_member(struct arena *a, const struct fuzz_input *input, const struct zip *zip,
                       const struct zip_entry *entry) {
    PROMISE(path_below(path_normalize(a, path_join(a, "/out", entry->name)), "/out"));
    PROMISE(entry->data_offset + entry->compressed_size <= input->size);
    if (entry->size > LARGEST_PAYLOAD)
        return;
    char *data = NULL;
    zip_read(a, zip, entry, &data, NULL);
    if (entry->method != ZIP_DEFLATED)
        return;
    compare_with_zlib(a, input, zip, entry);
    struct deflated_range range = {entry->data_offset, entry->compressed_size, entry->size};
    struct source *source = source_from_deflated(a, &zip->file, &range);
    use_binary(a, source);
    source_close(source);
}

void fuzz_zip(struct arena *a, const struct fuzz_input *input) {
    const char *path = path_join(a, input->scratch, "input.zip");
    struct zip zip;
    PROMISE(!fs_write(a, path, input->bytes, input->size));
    if (!zip_open(a, path, &zip))
        for (size_t i = 0; i < zip.count; i++)
            use_member(a, input, &zip, &zip.entries[i]);
    zip_close(&zip);
    os_remove(path);
}
