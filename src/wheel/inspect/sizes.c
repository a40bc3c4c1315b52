#include "wheel/inspect/inspect.h"

#include <stdlib.h>
#include <string.h>

static void add_share(struct arena *a, struct size_shares *shares, const char *label, uint64_t size,
                      uint64_t packed) {
    if (size)
        *VEC_ADD(a, shares) = (struct size_share){label, size, packed};
}

static int larger_first(const void *left_share, const void *right_share) {
    const struct size_share *left = left_share, *right = right_share;
    if (left->size != right->size)
        return left->size > right->size ? -1 : 1;
    return strcmp(left->label, right->label);
}

struct size_shares sizes_by_file(struct arena *a, const struct contents *contents) {
    struct size_shares shares = {0};
    for (size_t i = 0; i < contents->wheel.zip.count; i++) {
        const struct zip_entry *entry = &contents->wheel.zip.entries[i];
        add_share(a, &shares, entry->name, entry->size, entry->compressed_size);
    }
    if (!contents->is_wheel) {
        const struct section_list *sections = &contents->binaries.items[0].facts.sections;
        for (size_t i = 0; i < sections->count; i++)
            add_share(a, &shares, sections->items[i].name, sections->items[i].size, 0);
    }
    if (shares.count)
        qsort(shares.items, shares.count, sizeof *shares.items, larger_first);
    return shares;
}

uint64_t contents_unpacked_size(const struct contents *contents) {
    return contents->is_wheel ? contents->wheel.zip.unpacked_size
                              : contents->binaries.items[0].facts.size;
}

static uint64_t less(uint64_t total, uint64_t part) {
    return total > part ? total - part : 0;
}

struct size_shares sizes_by_architecture(struct arena *a, const struct contents *contents) {
    struct gpu_target_uses uses = {0};
    uint64_t binaries = 0, debug = 0, relocatable = 0, device = 0;
    for (size_t i = 0; i < contents->binaries.count; i++) {
        const struct binary_facts *facts = &contents->binaries.items[i].facts;
        binary_add_targets(a, facts, &uses);
        binaries += facts->size;
        debug += facts->debug_size;
        for (size_t c = 0; c < facts->containers.count; c++)
            if (facts->containers.items[c].relocatable)
                relocatable += facts->containers.items[c].size;
    }
    struct size_shares shares = {0};
    for (size_t i = 0; i < uses.count; i++) {
        add_share(a, &shares, gpu_target_name(a, &uses.items[i].target), uses.items[i].size, 0);
        device += uses.items[i].size;
    }
    add_share(a, &shares, "relocatable device code", relocatable, 0);
    add_share(a, &shares, "host code and data", less(binaries, device + relocatable + debug), 0);
    add_share(a, &shares, "symbols and debug data", debug, 0);
    add_share(a, &shares, "other files", less(contents_unpacked_size(contents), binaries), 0);
    return shares;
}
