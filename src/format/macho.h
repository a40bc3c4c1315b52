/* What a Mach-O file asks of the Mac that loads it. */
#ifndef WARPWHEEL_FORMAT_MACHO_H
#define WARPWHEEL_FORMAT_MACHO_H

#include "format/source.h"

enum macho_machine { MACHO_X86_64, MACHO_ARM64, MACHO_MACHINE_COUNT };

/* A universal file has code for both machines. */
struct macho_target {
    bool has_code[MACHO_MACHINE_COUNT];
    uint32_t oldest_macos[MACHO_MACHINE_COUNT]; /* as `MACOS_VERSION`; 0 if the file does not say */
};

#define MACOS_VERSION(major, minor) ((uint32_t)(major) << 16 | (uint32_t)(minor) << 8)

struct error *macho_read_target(struct arena *a, struct source *source, struct macho_target *out);

#endif
