/* Patching a large member without deflating all of it again. */
#ifndef WARPWHEEL_WHEEL_ZIP_SPLICE_H
#define WARPWHEEL_WHEEL_ZIP_SPLICE_H

#include "binary/elf_edit.h"
#include "binary/zip.h"

struct spliced {
    struct zip_entry entry; /* as if the file that was written were an archive */
    struct digest digest;
};

/* Appends the edited member to `file`, which has `offset` bytes so far, as a deflate stream.
 * Stretches that the edit cannot affect keep their compressed bytes. It takes about 12 MiB of
 * memory, and leaves verifying the original to the caller. */
struct error *zip_splice(struct arena *a, const struct zip *zip, const struct zip_entry *entry,
                         const struct file_edit *edit, struct os_file *file, uint64_t offset,
                         struct spliced *out);

#endif
