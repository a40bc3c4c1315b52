/* One pass over a wheel, or over a single binary, that gathers what `inspect` and `check` use. */
#ifndef WARPWHEEL_WHEEL_INSPECT_SURVEY_H
#define WARPWHEEL_WHEEL_INSPECT_SURVEY_H

#include "format/elf_edit.h"
#include "format/facts.h"
#include "wheel/wheel.h"

struct surveyed_binary {
    const char *name;      /* in the wheel */
    const char *installed; /* relative to site-packages */
    size_t member;         /* its index in the zip */
    struct binary_facts facts;
    unsigned variant;   /* in a merged wheel, the CUDA major under which alone it is loaded; or 0 */
    const char *family; /* what it shares with its alternatives; NULL if it has none */
};

struct surveyed_member {
    struct digest digest;      /* only with SURVEY_HASHES */
    const char *damage;        /* why it cannot be unpacked, or NULL */
    const char *binary_damage; /* why it cannot be read as the binary that it claims to be */
    const char *source_path;   /* with SURVEY_PATHS: a binary's first path of its build, or NULL */
    bool starts_as_text;
    struct binary_facts *facts;
    struct elf_layout *layout; /* with SURVEY_LAYOUTS: of an ELF file with a search path, or NULL */
};

struct survey {
    const char *path;
    bool is_wheel;
    struct wheel wheel;              /* zeroed for a single binary */
    struct surveyed_member *members; /* one for each of `wheel.zip.entries` */
    VEC(struct surveyed_binary) binaries;
    struct map by_installed_path; /* these two give a `struct surveyed_binary` */
    struct map by_library_name;   /* file names and sonames; a DLL's in lower case */
    unsigned cuda_major;          /* if the binaries agree on one, else 0 */
    /* Of a merged wheel, ascending: for each CUDA major, the survey of what is loaded under it. */
    VEC(struct survey) variants;
};

enum survey_flags {
    SURVEY_HASHES = 1, /* reads every member to its end, and verifies its CRC */
    SURVEY_EXPORTS = 2,
    SURVEY_PATHS = 4, /* only beside SURVEY_HASHES */
    SURVEY_LAYOUTS = 8,
};

/* Only the first step: gives one item for each of `zip->entries`. */
struct error *survey_members(struct arena *a, const struct zip *zip, unsigned flags,
                             struct surveyed_member **out);
struct error *survey_wheel(struct arena *a, const char *path, unsigned flags, struct survey *out);
/* A wheel or a binary, whichever the file is. */
struct error *survey_file(struct arena *a, const char *path, struct survey *out);
/* The binaries among files that a wheel will hold under `names`. Their GPU code is not read. */
struct error *survey_files(struct arena *a, const struct strlist *paths,
                           const struct strlist *names, struct survey *out);
void survey_close(struct survey *survey); /* fine on a zeroed one */

/* Whether the system's loader ever sees it: a library or a program. */
bool binary_is_loadable(const struct binary_facts *facts);

#endif
