/* Inflating a raw deflate stream from a file, piece by piece, in under 1 MiB of memory. */
#ifndef WARPWHEEL_FORMAT_INFLATE_H
#define WARPWHEEL_FORMAT_INFLATE_H

#include "base/os/file.h"

enum { INFLATE_PIECE = 256 << 10 };

/* Belongs to one thread. `file` must outlive it. NULL if memory ran out. */
struct inflater *inflater_new(const struct os_file *file, uint64_t offset,
                              uint64_t compressed_size);
void inflater_free(struct inflater *inflater); /* NULL is fine */

/* Gives the next INFLATE_PIECE bytes; fewer, perhaps none, only at the end of the stream. They
 * hold until the next call. After an error, the inflater can only be rewound or freed. */
struct error *inflater_next(struct arena *a, struct inflater *inflater, const unsigned char **data,
                            size_t *size);

/* A block that starts on a byte boundary, where the stream can be cut and joined to another. */
struct inflate_seam {
    bool exists;
    uint64_t compressed_offset; /* in the stream */
    size_t offset;              /* of the block's first byte, in the piece */
};
/* The last one in the latest piece. */
struct inflate_seam inflater_seam(const struct inflater *inflater);

/* The place between two pieces, saved in about 33 KiB. */
const struct inflate_mark *inflater_mark(struct arena *a, const struct inflater *inflater);
/* Goes back, or forward, to a mark of the same stream. */
void inflater_rewind(struct inflater *inflater, const struct inflate_mark *mark);

/* The decoder does not check for the end of the input. Instead, this many bytes must be
 * readable before a header or one length-and-distance pair is read, and the caller then looks at
 * how far the reader went. */
enum { DEFLATE_LOOKAHEAD = 1024 };
/* Gives the bit offsets at which the last block of a whole stream starts and ends.
 * DEFLATE_LOOKAHEAD bytes after the stream must be readable. */
bool deflate_find_last_block(const unsigned char *stream, size_t size, uint64_t *start,
                             uint64_t *end);

#endif
