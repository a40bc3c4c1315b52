/* Writing zip archives that PyPI accepts. Members are deflated on all cores in a few MiB each.
 * The bytes depend only on the members and `SOURCE_DATE_EPOCH` (1980-01-01 when it is unset). */
#ifndef WARPWHEEL_FORMAT_ZIP_WRITE_H
#define WARPWHEEL_FORMAT_ZIP_WRITE_H

#include "format/elf_edit.h"
#include "format/zip.h"

/* Parts of open files, read one after another. */
struct file_range {
    const struct os_file *file;
    uint64_t offset, size;
};
struct file_ranges {
    VEC_FIELDS(struct file_range);
};

/* The content comes from `path` if set, else from `entry` if set, else from `data`. */
struct zip_member {
    const char *name;
    bool executable; /* also taken from the file at `path`, or from `entry` */

    const char *path;
    const struct zip *zip; /* a member of another archive is copied without deflating it again */
    const struct zip_entry *entry;
    struct file_ranges ranges; /* if any, they hold `entry`'s compressed bytes; needs `digest` */
    const void *data;
    /* For a copy that another thread is still making: waits for it, and sets the other fields. */
    struct error *(*await)(struct arena *a, struct zip_member *member);
    void *awaited;

    uint64_t size; /* of `data`; for the other sources, writing sets it */
    /* Writing sets it. Set it beforehand for a copy, to spare inflating that one to hash it. */
    bool has_digest;
    struct digest digest;
};

struct zip_members {
    VEC_FIELDS(struct zip_member);
};
/* Nothing is copied or read yet. The address that is returned holds until the next addition. */
struct zip_member *zip_add_file(struct arena *a, struct zip_members *list, const char *name,
                                const char *path);
struct zip_member *zip_add_bytes(struct arena *a, struct zip_members *list, const char *name,
                                 const void *data, size_t size);
struct zip_member *zip_add_text(struct arena *a, struct zip_members *list, const char *name,
                                const char *text);
struct zip_member *zip_add_copy(struct arena *a, struct zip_members *list, const char *name,
                                const struct zip *zip, const struct zip_entry *entry);

struct zip_writer;
/* `threads` is 0 for all cores. Nothing appears at `path` before the commit. */
struct error *zip_writer_begin(struct arena *a, const char *path, unsigned threads,
                               struct zip_writer **out);
/* Writes the members in this order. Refuses the names that `zip_open` or PyPI would. */
struct error *zip_writer_add(struct arena *a, struct zip_writer *writer, struct zip_member *members,
                             size_t count);
struct error *zip_writer_commit(struct arena *a, struct zip_writer *writer);
/* Call it always; does nothing on NULL or after the commit. */
void zip_writer_discard(struct zip_writer *writer);

/* Patching a large member without deflating all of it again. */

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
