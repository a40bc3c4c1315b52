/* SHA-256 by the system, which uses the processor's instructions for it. */
#include "base/os/win32.h"

#include "base/hash.h"

#include <bcrypt.h>
#include <stdio.h>
#include <stdlib.h>

#define LARGEST_PIECE ((size_t)1 << 30)

/* A failure to hash ends the program, because a wrong digest would be a wrong cache hit. */
static void require(NTSTATUS status) {
    if (BCRYPT_SUCCESS(status))
        return;
    fprintf(stderr, "error: Windows cannot compute SHA-256 (status %#lx)\n", (unsigned long)status);
    _Exit(1);
}

static BCRYPT_ALG_HANDLE algorithm;

static BOOL CALLBACK open_algorithm(INIT_ONCE *once, void *parameter, void **context) {
    (void)once, (void)parameter, (void)context;
    require(BCryptOpenAlgorithmProvider(&algorithm, BCRYPT_SHA256_ALGORITHM, NULL, 0));
    return TRUE;
}

static BCRYPT_HASH_HANDLE handle_of(const struct hasher *hasher) {
    return (BCRYPT_HASH_HANDLE)(uintptr_t)hasher->state[0];
}

void hasher_start(struct hasher *hasher) {
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    BCRYPT_HASH_HANDLE handle = NULL;
    InitOnceExecuteOnce(&once, open_algorithm, NULL, NULL);
    require(BCryptCreateHash(algorithm, &handle, NULL, 0, NULL, 0, 0));
    hasher->state[0] = (uintptr_t)handle;
}

void hasher_add(struct hasher *hasher, const void *data, size_t size) {
    for (size_t done = 0; done < size; done += LARGEST_PIECE) {
        size_t piece = size - done < LARGEST_PIECE ? size - done : LARGEST_PIECE;
        require(BCryptHashData(handle_of(hasher), (unsigned char *)data + done, (ULONG)piece, 0));
    }
}

struct digest hasher_finish(struct hasher *hasher) {
    struct digest digest;
    require(BCryptFinishHash(handle_of(hasher), digest.bytes, sizeof digest.bytes, 0));
    BCryptDestroyHash(handle_of(hasher));
    return digest;
}
