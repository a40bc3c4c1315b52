/* Edits of ELF files. */
#ifndef WARPWHEEL_FORMAT_ELF_EDIT_H
#define WARPWHEEL_FORMAT_ELF_EDIT_H

#include "base/error.h"
#include "base/map.h"
#include "format/source.h"

/* A new search path for an ELF file, as a few patches and a tail. Nothing in the file moves, so
 * the change can be made to a stream, in little memory and on any system. */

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

/* Edits, in place, of what a linker may take from a library. */

/* Of a shared ELF library: withdraws each symbol whose version is refused, as its makers would an
 * obsolete one. The names that a link can still bind to are added to `offered`. */
struct error *library_withdraw_versions(struct arena *a, unsigned char *library, size_t size,
                                        bool (*allows)(const void *context, const char *version),
                                        const void *context, struct map *offered);

/* Of a static library of ELF objects: the definitions of the names in `offered` become references,
 * and all others hidden. Its index must then be made again. */
struct error *archive_defer_to(struct arena *a, unsigned char *archive, size_t size,
                               const struct map *offered);

#endif
