/* SHA-256 itself is in the OS layer. */
#include "base/hash.h"

#include "base/os/file.h"

#include <string.h>

void hasher_add_field(struct hasher *hasher, const char *text) {
    hasher_add(hasher, text, strlen(text) + 1);
}

struct digest hash_bytes(const void *data, size_t size) {
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, data, size);
    return hasher_finish(&hasher);
}

struct error *hash_file(struct arena *a, const char *path, struct digest *out) {
    struct os_file file;
    struct hasher hasher;
    struct error *err = NULL;
    char chunk[64 * 1024];
    TRY(os_open(a, path, OS_READ, &file));
    hasher_start(&hasher);
    for (size_t got = sizeof chunk; !err && got == sizeof chunk;) {
        err = os_read(a, &file, chunk, sizeof chunk, &got);
        hasher_add(&hasher, chunk, got);
    }
    os_close(&file);
    *out = hasher_finish(&hasher);
    return err;
}

bool digest_eq(const struct digest *left, const struct digest *right) {
    return memcmp(left->bytes, right->bytes, sizeof left->bytes) == 0;
}

/* Spells the digest with one character for each group of `width` bits. */
static char *spell(struct arena *a, const struct digest *digest, const char *alphabet,
                   unsigned width) {
    char *text = arena_alloc(a, sizeof digest->bytes * 8 / width + 2), *out = text;
    unsigned bits = 0, count = 0, mask = (1u << width) - 1;
    for (size_t i = 0; i < sizeof digest->bytes; i++) {
        bits = bits << 8 | digest->bytes[i];
        for (count += 8; count >= width; count -= width)
            *out++ = alphabet[bits >> (count - width) & mask];
    }
    if (count)
        *out = alphabet[bits << (width - count) & mask];
    return text;
}

char *digest_hex(struct arena *a, const struct digest *digest) {
    return spell(a, digest, "0123456789abcdef", 4);
}

char *digest_base64url(struct arena *a, const struct digest *digest) {
    return spell(a, digest, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_", 6);
}

bool files_are_equal(struct arena *a, const char *left, const char *right) {
    struct digest left_digest, right_digest;
    return os_stat(left).size == os_stat(right).size &&
           succeeded(hash_file(a, left, &left_digest)) &&
           succeeded(hash_file(a, right, &right_digest)) && digest_eq(&left_digest, &right_digest);
}
