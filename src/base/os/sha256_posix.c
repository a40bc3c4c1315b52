/* SHA-256 by libcrypto. Its low-level calls link a few kilobytes; its EVP interface links
 * megabytes and reads configuration files at start-up. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "base/hash.h"

#include <openssl/sha.h>

_Static_assert(sizeof(SHA256_CTX) <= sizeof(struct hasher), "struct hasher holds a SHA256_CTX");

void hasher_start(struct hasher *hasher) {
    SHA256_Init((SHA256_CTX *)hasher);
}

void hasher_add(struct hasher *hasher, const void *data, size_t size) {
    SHA256_Update((SHA256_CTX *)hasher, data, size);
}

struct digest hasher_finish(struct hasher *hasher) {
    struct digest digest;
    SHA256_Final(digest.bytes, (SHA256_CTX *)hasher);
    return digest;
}
