/* Reading zip archives. Opening reads every header but no member, and refuses an archive that
 * could be unpacked in more than one way or outside its folder: members that overlap or repeat,
 * a name that is both a file and a folder, absolute names, `..`, backslashes, and a local header
 * that names another file than the directory. Lesser faults are kept as flags for `check`. */
#ifndef WARPWHEEL_FORMAT_ZIP_H
#define WARPWHEEL_FORMAT_ZIP_H

#include "base/hash.h"
#include "base/map.h"
#include "base/os/file.h"

/* Beside those of format/limits.h. torch's directory takes 1.3 MiB. */
#define ZIP_MAX_DIRECTORY_SIZE ((uint64_t)1 << 30)
#define ZIP_MAX_READ_SIZE ((uint64_t)1 << 30) /* of a member that `zip_read` puts in memory */

enum zip_method { ZIP_STORED = 0, ZIP_DEFLATED = 8 };

/* What installers put up with, and PyPI's upload does not. */
enum zip_oddity {
    /* Of a member: */
    ZIP_ODD_DATA_DESCRIPTOR = 1 << 0, /* the sizes follow the data (flag bit 3) */
    ZIP_ODD_LOCAL_SIZES = 1 << 1,     /* the local header's sizes differ from the directory's */
    ZIP_ODD_NAME = 1 << 2,            /* control characters, or not UTF-8 */
    ZIP_ODD_COMMENT = 1 << 3,
    ZIP_ODD_EXTRA = 1 << 4,  /* a truncated or repeated extra field, or a malformed zip64 one */
    ZIP_ODD_METHOD = 1 << 5, /* encrypted, or neither stored nor deflated: it cannot be read */
    /* Of the archive: */
    ZIP_ODD_STRAY_BYTES = 1 << 6, /* before, between or after the records */
    ZIP_ODD_END_RECORD = 1 << 7,  /* a wrong count or size in an end record */
};
/* A phrase for one flag: "has its sizes in a data descriptor". */
const char *zip_oddity_text(enum zip_oddity oddity);

struct zip_entry {
    const char *name; /* a folder's ends with `/` */
    uint64_t size, compressed_size;
    uint64_t header_offset, data_offset;
    uint32_t crc;
    uint16_t method;
    uint32_t mode; /* the Unix type and permissions, or 0 */
    bool is_dir, is_link, executable;
    unsigned oddities;
};

struct zip {
    const char *path;
    struct os_file file;
    uint64_t file_size, unpacked_size;
    struct zip_entry *entries; /* in the directory's order */
    size_t count;
    unsigned oddities; /* the archive's own, not its members' */
    struct map by_name;
};

/* Threads may share an open archive. */
struct error *zip_open(struct arena *a, const char *path, struct zip *out);
void zip_close(struct zip *zip); /* fine on a zeroed one */
const struct zip_entry *zip_find(const struct zip *zip, const char *name);

/* Takes a member's bytes piece by piece, in order. Sets `*stop` when it has seen enough. */
typedef struct error *zip_sink(struct arena *a, void *context, const unsigned char *data,
                               size_t size, bool *stop);
/* Every piece but the last has at least this many bytes, so the first shows a file's kind. */
#define ZIP_MIN_PIECE 65536
/* Streams a member through `sink` (may be NULL) in about 1 MiB of memory, which it releases.
 * Unless the sink stops it, the size and CRC are verified and `digest` (may be NULL) is set. */
struct error *zip_stream(struct arena *a, const struct zip *zip, const struct zip_entry *entry,
                         zip_sink *sink, void *context, struct digest *digest);
/* A whole member, followed by a NUL. `size` may be NULL. */
struct error *zip_read(struct arena *a, const struct zip *zip, const struct zip_entry *entry,
                       char **data, size_t *size);
/* Writes a member to a new file in a folder that exists, and removes it on failure. Keeps the
 * executable bit. `digest` may be NULL. */
struct error *zip_extract(struct arena *a, const struct zip *zip, const struct zip_entry *entry,
                          const char *path, struct digest *digest);

/* Called for `zip->entries[index]` on some thread. `a` is that thread's, and is released after
 * the call; what must last is copied to `lasting`, which is released with the caller's arena. */
typedef struct error *zip_visitor(struct arena *a, struct arena *lasting, void *context,
                                  size_t index);
/* Visits every member that is not a folder, on all cores, the largest first. Stops at an error. */
struct error *zip_visit(struct arena *a, const struct zip *zip, zip_visitor *visit, void *context);

#endif
