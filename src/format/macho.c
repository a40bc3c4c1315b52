#include "format/macho.h"

#include "format/bytes.h"

#define THIN_MAGIC 0xfeedfacfu
#define UNIVERSAL_MAGIC 0xcafebabeu
enum { CPU_X86_64 = 0x01000007, CPU_ARM64 = 0x0100000c };
enum { LC_VERSION_MIN_MACOSX = 0x24, LC_BUILD_VERSION = 0x32, PLATFORM_MACOS = 1 };
enum { HEADER_SIZE = 32, SLICE_ENTRY_SIZE = 20, SHORTEST_VERSION_COMMAND = 16, MOST_SLICES = 44 };

static uint32_t be32(const unsigned char *p) {
    return (uint32_t)p[0] << 24 | (uint32_t)p[1] << 16 | (uint32_t)p[2] << 8 | p[3];
}

static struct error *read_slice(struct arena *a, struct source *source, uint64_t start,
                                struct macho_target *out) {
    unsigned char header[HEADER_SIZE];
    TRY(source_read(a, source, start, header, sizeof header));
    uint32_t cpu = le32(header + 4), size = le32(header + 20);
    if (le32(header) != THIN_MAGIC || (cpu != CPU_X86_64 && cpu != CPU_ARM64))
        return NULL;
    enum macho_machine machine = cpu == CPU_ARM64 ? MACHO_ARM64 : MACHO_X86_64;
    out->has_code[machine] = true;

    const unsigned char *commands = NULL;
    TRY(source_load(a, source, start + sizeof header, size, &commands));
    for (uint32_t at = 0, length; range_fits(at, SHORTEST_VERSION_COMMAND, size); at += length) {
        const unsigned char *command = commands + at;
        length = le32(command + 4);
        if (length < 8 || !range_fits(at, length, size))
            return error_new(a, "a load command has an impossible size");
        if (le32(command) == LC_VERSION_MIN_MACOSX)
            out->oldest_macos[machine] = le32(command + 8);
        else if (le32(command) == LC_BUILD_VERSION && le32(command + 8) == PLATFORM_MACOS)
            out->oldest_macos[machine] = le32(command + 12);
    }
    return NULL;
}

struct error *macho_read_target(struct arena *a, struct source *source, struct macho_target *out) {
    unsigned char start[8], entry[SLICE_ENTRY_SIZE];
    *out = (struct macho_target){0};
    TRY(source_read(a, source, 0, start, sizeof start));
    if (be32(start) != UNIVERSAL_MAGIC)
        return le32(start) == THIN_MAGIC ? read_slice(a, source, 0, out) : NULL;
    /* A Java class has the magic number of a universal binary, and a larger number after it. */
    uint32_t count = be32(start + 4);
    for (uint32_t i = 0; count <= MOST_SLICES && i < count; i++) {
        TRY(source_read(a, source, sizeof start + i * sizeof entry, entry, sizeof entry));
        TRY(read_slice(a, source, be32(entry + 8), out));
    }
    return NULL;
}
