#include "compile/history.h"

#include "compile/store.h"

#include <inttypes.h>

static struct digest history_key(const char *key) {
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add_field(&hasher, "history 1");
    hasher_add_field(&hasher, key);
    return hasher_finish(&hasher);
}

static bool read_number(const struct store_entry *entry, const char *name, uint64_t *out) {
    const struct store_part *part = store_entry_find(entry, name);
    return part && str_to_u64(part->data, out);
}

static void add_number(struct arena *a, struct store_entry *entry, const char *name,
                       uint64_t value) {
    struct strbuf text = {0};
    strbuf_addf(a, &text, "%" PRIu64, value);
    store_entry_add(a, entry, name, text.data, text.size);
}

static bool recall(const struct digest *key, struct cost *cost) {
    struct arena scratch = {0};
    struct store_entry entry;
    uint64_t peak, milliseconds;
    bool known = store_get(&scratch, key, &entry) && read_number(&entry, "peak", &peak) &&
                 read_number(&entry, "milliseconds", &milliseconds);
    if (known)
        *cost = (struct cost){peak, (double)milliseconds / 1000};
    arena_free(&scratch);
    return known;
}

bool history_predict(const char *key, struct cost *cost) {
    struct digest digest = history_key(key);
    if (!recall(&digest, cost))
        return false;
    cost->peak_bytes += cost->peak_bytes / 10;
    return true;
}

void history_remember(const char *key, const struct cost *cost) {
    struct digest digest = history_key(key);
    struct cost before;
    uint64_t peak = cost->peak_bytes;
    if (recall(&digest, &before) && before.peak_bytes > peak)
        peak += (before.peak_bytes - peak) / 2;

    struct arena scratch = {0};
    struct store_entry entry = {0};
    add_number(&scratch, &entry, "peak", peak);
    add_number(&scratch, &entry, "milliseconds", (uint64_t)(cost->seconds * 1000));
    store_put(&digest, &entry);
    arena_free(&scratch);
}
