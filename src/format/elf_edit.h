/* A new search path for an ELF file, as a few patches and a tail. Nothing in the file moves, so
 * the change can be made to a stream, in little memory and on any system. */
#ifndef WARPWHEEL_FORMAT_ELF_EDIT_H
#define WARPWHEEL_FORMAT_ELF_EDIT_H

#include "format/source.h"

struct patch {
    uint64_t offset;
    const unsigned char *data;
    size_t size;
};

struct file_edit {
    VEC(struct patch) patches;
    struct strbuf tail; /* appended; never empty */
};

/* The tables that an edit needs, which do not refer to the source. */
struct elf_layout;
struct error *elf_layout_read(struct arena *a, struct source *source, struct elf_layout **out);

/* Replaces the RUNPATH, or without one the RPATH. The file must have one of them. */
struct file_edit elf_edit_search_path(struct arena *a, const struct elf_layout *layout,
                                      const char *search_path);

#endif
