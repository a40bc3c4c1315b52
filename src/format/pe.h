/* Windows programs and libraries (PE32 and PE32+). Most callers want format/facts.h instead. */
#ifndef WARPWHEEL_FORMAT_PE_H
#define WARPWHEEL_FORMAT_PE_H

#include "format/source.h"
#include "format/symbol.h"

enum { PE_I386 = 0x14c, PE_AMD64 = 0x8664, PE_ARM64 = 0xaa64 };

struct pe {
    unsigned machine;
    bool is_dll;
    const char *name;             /* that it gives itself, or NULL */
    struct section_list sections; /* names are cut to 8 bytes */
    struct strlist needed;        /* at load time; delay-loaded libraries are not listed */
    struct symbol_list symbols;   /* an import by number is named `#12` */
};

/* Whether the PE signature is there: many a file starts with `MZ`. */
bool pe_recognize(struct arena *a, struct source *source);
struct error *pe_read(struct arena *a, struct source *source, struct pe *out);

#endif
