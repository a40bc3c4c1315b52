/* Edits of an ELF object that has yet to be linked. */
#ifndef WARPWHEEL_FORMAT_ELF_OBJECT_H
#define WARPWHEEL_FORMAT_ELF_OBJECT_H

#include "base/error.h"
#include "base/str.h"

/* A copy in which one section has other bytes. Each section follows the one before at its
 * alignment, as GNU's assembler has it. */
struct error *elf_object_with_section(struct arena *a, const struct strbuf *object,
                                      const char *name, const struct strbuf *bytes,
                                      struct strbuf *out);

/* In place, in the names of symbols and sections. The two texts have one length. */
struct error *elf_object_rename(struct arena *a, struct strbuf *object, const char *from,
                                const char *to);

#endif
