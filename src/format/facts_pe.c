#include "format/containers.h"
#include "format/facts_parts.h"
#include "format/pe.h"

static const char *machine_name(unsigned machine) {
    switch (machine) {
    case PE_AMD64:
        return "x86_64";
    case PE_ARM64:
        return "aarch64";
    case PE_I386:
        return "i686";
    default:
        return NULL;
    }
}

struct error *facts_from_pe(struct arena *a, struct source *source, unsigned flags,
                            struct binary_facts *out, struct symbol_list *symbols) {
    if (!pe_recognize(a, source))
        return NULL;
    struct pe pe;
    TRY(pe_read(a, source, &pe));
    out->format = BINARY_PE;
    out->role = pe.is_dll ? BINARY_LIBRARY : BINARY_PROGRAM;
    out->machine = machine_name(pe.machine);
    out->soname = pe.name;
    out->needed = pe.needed;
    out->sections = pe.sections;
    out->external_gpu_code = section_find(&pe.sections, ".kpackrf") != NULL;
    *symbols = pe.symbols;
    if (flags & BINARY_WITHOUT_GPU_CODE)
        return NULL;
    const struct container_scan none = {0}; /* the sections are known from the start */
    return containers_read_sections(a, source, &none, &pe.sections, &out->containers);
}
