#include "format/limits.h"

#include "base/str.h"

#include <string.h>

enum { MAX_MEMBERS = 4000000, MAX_NAME_SIZE = 4096, MAX_DEPTH = 128, MAX_RATIO = 100 };
#define MAX_UNPACKED_SIZE ((uint64_t)1 << 40)
/* Up to this size any ratio will do: a file of zeros shrinks a thousandfold. */
#define ANY_RATIO_SIZE ((uint64_t)16 << 30)

struct error *limit_member_count(struct arena *a, uint64_t count) {
    if (count <= MAX_MEMBERS)
        return NULL;
    return error_new(a, "it is over the limit of %d members", MAX_MEMBERS);
}

struct error *limit_member_name(struct arena *a, const char *name) {
    size_t size = 0, depth = 0;
    for (; name[size]; size++)
        depth += name[size] == '/';
    if (size > MAX_NAME_SIZE)
        return error_new(a, "the name `%.60s...` is over the limit of %d bytes", name,
                         MAX_NAME_SIZE);
    if (depth > MAX_DEPTH)
        return error_new(a, "the member `%.60s...` is nested over the limit of %d folders", name,
                         MAX_DEPTH);
    return NULL;
}

struct error *limit_add_size(struct arena *a, uint64_t archive_size, uint64_t size,
                             uint64_t *total) {
    if (size > MAX_UNPACKED_SIZE - *total)
        return error_new(a, "its unpacked size is over the limit of %s",
                         str_from_size(a, MAX_UNPACKED_SIZE));
    *total += size;
    if (*total <= ANY_RATIO_SIZE || *total / MAX_RATIO <= archive_size)
        return NULL;
    return error_new(a, "it unpacks from %s to %s or more, over the limit of %d times its size",
                     str_from_size(a, archive_size), str_from_size(a, *total), MAX_RATIO);
}

uint64_t limit_name_bytes(uint64_t file_size) {
    const uint64_t least = 1 << 20, most = 1 << 30, times = 8;
    return file_size < most / times ? least + times * file_size : least + most;
}

struct error *limit_spend_name(struct arena *a, const char *name, uint64_t *allowance) {
    size_t size = name ? strlen(name) + 1 : 0;
    if (size > *allowance)
        return error_new(
            a,
            "its tables repeat so many names that they are over the limit for a file of its size");
    *allowance -= size;
    return NULL;
}
