/* ELF files: 64-bit and little-endian. Most callers want format/facts.h instead. */
#ifndef WARPWHEEL_FORMAT_ELF_H
#define WARPWHEEL_FORMAT_ELF_H

#include "format/source.h"
#include "format/symbol.h"

enum { ELF_OBJECT = 1, ELF_EXECUTABLE = 2, ELF_SHARED = 3 };
enum { ELF_X86_64 = 62, ELF_AARCH64 = 183, ELF_CUDA = 190, ELF_AMDGPU = 224 };
enum {
    SEGMENT_LOAD = 1,
    SEGMENT_DYNAMIC = 2,
    SEGMENT_INTERPRETER = 3,
    SEGMENT_NOTE = 4,
    SEGMENT_HEADERS = 6,
    SEGMENT_STACK = 0x6474e551,
    SEGMENT_PROPERTIES = 0x6474e553,
};
enum { SEGMENT_EXECUTABLE = 1, SEGMENT_WRITABLE = 2, SEGMENT_READABLE = 4 };

struct elf_segment {
    uint32_t type, flags;
    uint64_t offset, address, file_size, memory_size, align;
};

struct elf {
    struct source *source;
    unsigned type, machine, os_abi;
    uint32_t version, flags;
    VEC(struct elf_segment) segments;
    struct section_list sections; /* empty if the table was stripped */
};

struct version_need {
    const char *library, *name; /* `libc.so.6`, `GLIBC_2.17` */
    bool weak;
};
struct version_need_list {
    VEC_FIELDS(struct version_need);
};

/* What the loader reads, found as the loader finds it: through the segments. */
struct elf_dynamic {
    const char *soname, *rpath, *runpath, *interpreter; /* as stored, or NULL */
    struct strlist needed;
    struct version_need_list version_needs;
    struct strlist version_definitions;
    struct symbol_list symbols;
    bool is_pie, has_text_relocations;
};

struct elf_note {
    const char *owner;
    uint32_t type;
    const unsigned char *data;
    size_t size;
};
struct elf_note_list {
    VEC_FIELDS(struct elf_note);
};

/* Reads the header, the segments and the sections. */
struct error *elf_open(struct arena *a, struct source *source, struct elf *out);
/* Leaves `out` empty for a file that is not dynamically linked. */
struct error *elf_read_dynamic(struct arena *a, const struct elf *elf, struct elf_dynamic *out);
/* The same without `symbols`, for a library of which only a few names matter. `exports` refers to
 * `elf`, and finds a name through the hash table, as the loader does. */
struct elf_exports;
struct error *elf_open_exports(struct arena *a, const struct elf *elf, struct elf_dynamic *out,
                               const struct elf_exports **exports);
bool elf_exports_have(const struct elf_exports *exports, const char *name);
/* Adds the symbols of `.symtab`, as an object file or an unstripped library has it. */
struct error *elf_read_static_symbols(struct arena *a, const struct elf *elf,
                                      struct symbol_list *out);
struct error *elf_read_notes(struct arena *a, const struct elf *elf, struct elf_note_list *out);

#endif
