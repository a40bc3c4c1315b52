/* Finding the containers of device code; internal to this folder. */
#ifndef WARPWHEEL_FORMAT_CONTAINERS_H
#define WARPWHEEL_FORMAT_CONTAINERS_H

#include "format/gpu_code.h"
#include "format/symbol.h"

#define FATBIN_MAGIC 0xBA55ED50U
#define BUNDLE_MAGIC "__CLANG_OFFLOAD_BUNDLE__"
#define COMPRESSED_BUNDLE_MAGIC "CCOB"

/* Each reads the one container at `offset`, which must end by `end`. */
struct error *fatbin_read(struct arena *a, struct source *source, uint64_t offset, uint64_t end,
                          struct gpu_container *out);
struct error *bundle_read(struct arena *a, struct source *source, uint64_t offset, uint64_t end,
                          struct gpu_container *out);
struct error *compressed_bundle_read(struct arena *a, struct source *source, uint64_t offset,
                                     uint64_t end, struct gpu_container *out);

/* An ELF file says only at its end where its device code is. So that a deflated file need not be
 * inflated twice, all that looks like a container is read on the way there. */
struct container_scan {
    bool done;
    struct gpu_container_list found;
    VEC(uint64_t) failures; /* offsets that had a magic number and no sound container */
};
struct error *containers_scan(struct arena *a, struct source *source, struct container_scan *out);

/* Adds the containers in a range. `scan` may be zeroed. */
struct error *containers_read(struct arena *a, struct source *source,
                              const struct container_scan *scan, uint64_t offset, uint64_t size,
                              struct gpu_container_list *out);
/* The same for every section that holds device code. */
struct error *containers_read_sections(struct arena *a, struct source *source,
                                       const struct container_scan *scan,
                                       const struct section_list *sections,
                                       struct gpu_container_list *out);

#endif
