/* Deflating a stream in chunks that are made independently and then simply joined. */
#ifndef WARPWHEEL_FORMAT_DEFLATE_H
#define WARPWHEEL_FORMAT_DEFLATE_H

#include "base/arena.h"

enum { CHUNK_SIZE = 1 << 20, DEFLATED_CHUNK_ROOM = CHUNK_SIZE + CHUNK_SIZE / 64 };

/* Belongs to one thread. NULL if memory ran out. */
struct deflater *deflater_new(void);
void deflater_free(struct deflater *deflater); /* NULL is fine */

/* Turns 1 to CHUNK_SIZE bytes into whole bytes of a raw deflate stream, which ends there if
 * `is_last`. `out` has DEFLATED_CHUNK_ROOM bytes. Gives their number, or 0 on failure. */
size_t deflate_chunk(struct deflater *deflater, const unsigned char *in, size_t size, bool is_last,
                     unsigned char *out);

#endif
