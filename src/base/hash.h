/* SHA-256, and the ways that digests are spelled. */
#ifndef WARPWHEEL_BASE_HASH_H
#define WARPWHEEL_BASE_HASH_H

#include "base/error.h"

struct digest {
    unsigned char bytes[32];
};

/* On Windows it is a handle that finishing closes: never copy one, and finish each just once. */
struct hasher {
    uint64_t state[16];
};

void hasher_start(struct hasher *hasher);
void hasher_add(struct hasher *hasher, const void *data, size_t size);
/* Adds the NUL too, so that neighbouring fields cannot run together. */
void hasher_add_field(struct hasher *hasher, const char *text);
struct digest hasher_finish(struct hasher *hasher);

struct digest hash_bytes(const void *data, size_t size);
struct error *hash_file(struct arena *a, const char *path, struct digest *out);
/* Whether two files both exist, with the same bytes. */
bool files_are_equal(struct arena *a, const char *left, const char *right);

bool digest_eq(const struct digest *left, const struct digest *right);
char *digest_hex(struct arena *a, const struct digest *digest);
char *digest_base64url(struct arena *a, const struct digest *digest); /* no padding */

#endif
