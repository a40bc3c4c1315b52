#include "base/map.h"

#include <string.h>

size_t map_hash(const char *key, size_t size) {
    uint64_t hash = size, word;
    for (; size >= sizeof word; key += sizeof word, size -= sizeof word) {
        memcpy(&word, key, sizeof word);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
        hash ^= hash >> 32;
    }
    for (word = 0; size; size--)
        word = word << 8 | (unsigned char)key[size - 1];
    hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
    return (size_t)(hash >> 32);
}

/* The slot that holds the key's position plus one, or the empty one where it belongs. */
static uint32_t *find_slot(const struct map *map, const char *key, size_t size) {
    for (size_t i = map_hash(key, size);; i++) {
        uint32_t *slot = &map->slots[i & (map->slot_count - 1)];
        if (!*slot)
            return slot;
        const struct map_entry *entry = &map->items[*slot - 1];
        if (entry->key_size == size && memcmp(entry->key, key, size) == 0)
            return slot;
    }
}

static void grow_slots(struct arena *a, struct map *map) {
    map->slot_count = map->slot_count ? map->slot_count * 4 : 16;
    map->slots = arena_array(a, map->slot_count, sizeof *map->slots);
    for (size_t i = 0; i < map->count; i++)
        *find_slot(map, map->items[i].key, map->items[i].key_size) = (uint32_t)i + 1;
}

struct map_entry *map_find(const struct map *map, const char *key, size_t key_size) {
    uint32_t position = map->count ? *find_slot(map, key, key_size) : 0;
    return position ? &map->items[position - 1] : NULL;
}

struct map_entry *map_insert(struct arena *a, struct map *map, const char *key, size_t key_size) {
    if (map->count * 2 >= map->slot_count)
        grow_slots(a, map);
    uint32_t *slot = find_slot(map, key, key_size);
    if (!*slot) {
        *VEC_ADD(a, map) = (struct map_entry){key, key_size, NULL};
        *slot = (uint32_t)map->count;
    }
    return &map->items[*slot - 1];
}

void map_put(struct arena *a, struct map *map, const char *key, void *value) {
    map_insert(a, map, key, strlen(key))->value = value;
}

void *map_get(const struct map *map, const char *key) {
    const struct map_entry *entry = map_find(map, key, strlen(key));
    return entry ? entry->value : NULL;
}

bool map_has(const struct map *map, const char *key) {
    return map_find(map, key, strlen(key)) != NULL;
}

bool map_add(struct arena *a, struct map *map, const char *key) {
    size_t count = map->count;
    map_insert(a, map, key, strlen(key));
    return map->count > count;
}
