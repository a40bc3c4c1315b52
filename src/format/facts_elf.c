#include "format/bytes.h"
#include "format/containers.h"
#include "format/elf_tables.h"
#include "format/facts_parts.h"

#include <string.h>

enum { SMALLEST_PAGE = 4096, OS_ABI_NONE = 0, OS_ABI_GNU = 3, OS_ABI_CUDA_8 = 0x41 };

const char *binary_elf_machine(const unsigned char *header) {
    static const struct {
        unsigned machine;
        bool wide, little;
        const char *name;
    } machines[] = {
        {ELF_X86_64, true, true, "x86_64"}, {ELF_AARCH64, true, true, "aarch64"},
        {3, false, true, "i686"},           {40, false, true, "armv7l"},
        {21, true, true, "ppc64le"},        {21, true, false, "ppc64"},
        {22, true, false, "s390x"},         {243, true, true, "riscv64"},
        {258, true, true, "loongarch64"},
    };
    bool wide = header[4] == 2, little = header[5] == 1;
    unsigned machine = little ? le16(header + 18) : (unsigned)(header[18] << 8 | header[19]);
    for (size_t i = 0; i < ARRAY_LEN(machines); i++)
        if (machines[i].machine == machine && machines[i].wide == wide &&
            machines[i].little == little)
            return machines[i].name;
    return NULL;
}

static const char *segment_fault(const struct elf *elf, const struct elf_segment *segment) {
    if (segment->file_size && !source_holds(elf->source, segment->offset, segment->file_size))
        return "a loaded segment lies beyond the end of the file";
    if ((segment->address - segment->offset) % SMALLEST_PAGE)
        return "a segment's address and file offset are not aligned alike";
    if (segment->file_size > segment->memory_size)
        return "a segment is larger in the file than in memory";
    return NULL;
}

static void judge_segments(const struct elf *elf, struct binary_facts *out) {
    /* On x86-64, a file that says nothing about its stack asks for an executable one. */
    out->executable_stack = elf->machine == ELF_X86_64;
    for (size_t i = 0; i < elf->segments.count; i++) {
        const struct elf_segment *segment = &elf->segments.items[i];
        if (segment->type == SEGMENT_STACK)
            out->executable_stack = (segment->flags & SEGMENT_EXECUTABLE) != 0;
        if (segment->type != SEGMENT_LOAD)
            continue;
        if (!out->load_fault)
            out->load_fault = segment_fault(elf, segment);
        /* The page size that it can be mapped with, whatever it declares. */
        uint64_t skew = segment->address - segment->offset, align = segment->align;
        while (align > 1 && skew % align)
            align /= 2;
        if (!out->load_align || align < out->load_align)
            out->load_align = align;
    }
    if (elf->os_abi != OS_ABI_NONE && elf->os_abi != OS_ABI_GNU)
        out->load_fault = "its header names another operating system than Linux";
}

static unsigned x86_level(const struct elf_note_list *notes) {
    static const uint32_t gnu_properties = 5, isa_needed = 0xc0008002;
    unsigned level = 0;
    for (size_t i = 0; i < notes->count; i++) {
        const struct elf_note *note = &notes->items[i];
        if (note->type != gnu_properties || !str_eq(note->owner, "GNU"))
            continue;
        for (uint64_t at = 0; range_fits(at, 12, note->size);
             at += 8 + ((uint64_t)le32(note->data + at + 4) + 7) / 8 * 8)
            for (unsigned bit = 0; le32(note->data + at) == isa_needed && bit < 4; bit++)
                if (le32(note->data + at + 8) >> bit & 1)
                    level = bit + 1;
    }
    return level;
}

static uint64_t debug_size(const struct elf *elf) {
    uint64_t total = 0;
    for (size_t i = 0; i < elf->sections.count; i++) {
        const struct section *section = &elf->sections.items[i];
        if ((str_starts(section->name, ".debug_") || str_starts(section->name, ".zdebug_") ||
             str_eq(section->name, ".symtab") || str_eq(section->name, ".strtab")) &&
            source_holds(elf->source, section->offset, section->size))
            total += section->size;
    }
    return total;
}

static const char *amd_processor(struct arena *a, unsigned number) {
    static const struct {
        unsigned number;
        const char *name;
    } processors[] = {
        {0x2c, "gfx900"},  {0x2f, "gfx906"},  {0x30, "gfx908"},        {0x3f, "gfx90a"},
        {0x4c, "gfx942"},  {0x4f, "gfx950"},  {0x36, "gfx1030"},       {0x41, "gfx1100"},
        {0x46, "gfx1101"}, {0x47, "gfx1102"}, {0x43, "gfx1150"},       {0x4a, "gfx1151"},
        {0x48, "gfx1200"}, {0x4e, "gfx1201"}, {0x54, "gfx11-generic"},
    };
    for (size_t i = 0; i < ARRAY_LEN(processors); i++)
        if (processors[i].number == number)
            return processors[i].name;
    return str_printf(a, "amdgcn-0x%02x", number);
}

/* A bare cubin or AMD code object stands as a container of one image. */
static void describe_device_file(struct arena *a, const struct elf *elf, struct binary_facts *out) {
    struct gpu_image *image = ARENA_NEW(a, struct gpu_image);
    image->size = image->unpacked_size = out->size;
    if (elf->machine == ELF_AMDGPU)
        image->target = (struct gpu_target){GPU_HIP, .hip_id = amd_processor(a, elf->flags & 0xff)};
    else
        image->target.arch = (elf->os_abi == OS_ABI_CUDA_8 ? elf->flags >> 8 : elf->flags) & 0xff;
    out->format = BINARY_DEVICE;
    out->role = BINARY_OBJECT;
    *VEC_ADD(a, &out->containers) = (struct gpu_container){
        .size = out->size, .is_hip = elf->machine == ELF_AMDGPU, .images = image, .image_count = 1};
}

static struct error *read_linking(struct arena *a, const struct elf *elf, struct binary_facts *out,
                                  struct symbol_list *symbols) {
    struct elf_dynamic dynamic;
    struct elf_note_list notes = {0};
    judge_segments(elf, out);
    if (elf->machine == ELF_X86_64)
        TRY(elf_read_notes(a, elf, &notes));
    TRY(elf_read_dynamic(a, elf, &dynamic));
    bool is_program =
        elf->type == ELF_EXECUTABLE || dynamic.is_pie || (dynamic.interpreter && !dynamic.soname);
    out->role = is_program ? BINARY_PROGRAM : BINARY_LIBRARY;
    out->x86_level = x86_level(&notes);
    out->soname = dynamic.soname;
    out->interpreter = dynamic.interpreter;
    out->rpath = dynamic.rpath;
    out->runpath = dynamic.runpath;
    out->needed = dynamic.needed;
    out->version_needs = dynamic.version_needs;
    out->version_definitions = dynamic.version_definitions;
    out->text_relocations = dynamic.has_text_relocations;
    *symbols = dynamic.symbols;
    return NULL;
}

struct error *facts_from_elf(struct arena *a, struct source *source, unsigned flags,
                             struct binary_facts *out, struct symbol_list *symbols) {
    unsigned char header[20];
    TRY(source_read(a, source, 0, header, sizeof header));
    out->format = BINARY_ELF;
    out->machine = binary_elf_machine(header);
    if (header[4] != 2 || header[5] != 1)
        return NULL;

    bool with_gpu_code = !(flags & BINARY_WITHOUT_GPU_CODE);
    struct container_scan scan = {0};
    if (with_gpu_code && source->prefers_forward)
        TRY(containers_scan(a, source, &scan));
    struct elf elf;
    TRY(elf_open(a, source, &elf));
    if (elf.machine == ELF_CUDA || elf.machine == ELF_AMDGPU) {
        describe_device_file(a, &elf, out);
        return NULL;
    }
    out->sections = elf.sections;
    out->debug_size = debug_size(&elf);
    out->external_gpu_code = section_find(&elf.sections, ".rocm_kpack_ref") != NULL;
    out->has_native_code = section_find(&elf.sections, NATIVE_CODE_SECTION) != NULL;
    if (elf.type == ELF_EXECUTABLE || elf.type == ELF_SHARED) {
        TRY(read_linking(a, &elf, out, symbols));
    } else {
        out->role = BINARY_OBJECT;
        TRY(elf_read_static_symbols(a, &elf, symbols));
    }
    if (!with_gpu_code)
        return NULL;
    if (elf.sections.count)
        return containers_read_sections(a, source, &scan, &elf.sections, &out->containers);
    /* With the table of sections stripped, only their magic numbers show the containers. */
    if (!source->prefers_forward)
        TRY(containers_scan(a, source, &scan));
    out->containers = scan.found;
    return NULL;
}
