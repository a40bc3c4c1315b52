/* Edits, in place, of what a linker may take from a library. */
#ifndef WARPWHEEL_FORMAT_LINK_EDIT_H
#define WARPWHEEL_FORMAT_LINK_EDIT_H

#include "base/error.h"
#include "base/map.h"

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
