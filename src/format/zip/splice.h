/* Patching a large member without deflating all of it again. */
#ifndef WARPWHEEL_FORMAT_ZIP_SPLICE_H
#define WARPWHEEL_FORMAT_ZIP_SPLICE_H

#include "format/elf_edit.h"
#include "format/zip_write.h"

/* Takes the bytes that are deflated anew. Belongs to one thread at a time. */
struct splice_scratch {
    struct os_file file;
    uint64_t size;
};

/* For a `struct zip_member`. */
struct spliced {
    struct zip_entry entry;
    struct file_ranges ranges; /* of the archive and the scratch file, which must stay open */
    struct digest digest;
};

/* Stretches that the edit cannot affect keep their compressed bytes, and stay where they are. It
 * takes about 12 MiB of memory, and leaves verifying the original to the caller. */
struct error *zip_splice(struct arena *a, const struct zip *zip, const struct zip_entry *entry,
                         const struct file_edit *edit, struct splice_scratch *scratch,
                         struct spliced *out);

#endif
