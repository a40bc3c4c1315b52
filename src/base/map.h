/* A map from strings to pointers that remembers the order of insertion. Empty when zeroed. */
#ifndef WARPWHEEL_BASE_MAP_H
#define WARPWHEEL_BASE_MAP_H

#include "base/arena.h"

struct map_entry {
    const char *key;
    size_t key_size;
    void *value;
};

struct map {
    VEC_FIELDS(struct map_entry);
    uint32_t *slots;
    size_t slot_count;
};

/* Keys are not copied. */
void map_put(struct arena *a, struct map *map, const char *key, void *value);
void *map_get(const struct map *map, const char *key);
bool map_has(const struct map *map, const char *key);
/* For use as a set: true if the key is new. */
bool map_add(struct arena *a, struct map *map, const char *key);

/* For keys that are slices of a larger text. An entry's address holds until the next insertion. */
struct map_entry *map_find(const struct map *map, const char *key, size_t key_size);
struct map_entry *map_insert(struct arena *a, struct map *map, const char *key, size_t key_size);

/* 32 bits, which are the same in every run. */
size_t map_hash(const char *key, size_t size);

#endif
