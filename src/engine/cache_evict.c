/* Keeps the store under its cap. A put only adjusts a running total; the entries are listed when
 * that passes the cap, and enough are evicted then that many more puts fit. */
#include "engine/cache_layout.h"

#include "base/dirs.h"
#include "base/fs.h"
#include "base/outcome.h"
#include "base/path.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_CAP ((uint64_t)10 << 30)
#define KEY_DIGITS (2 * sizeof(struct digest))
#define TOTAL_DIGITS 20
/* No writer takes this long, so an older temporary file belongs to a build that was killed. */
#define ABANDONED_AFTER_NS ((int64_t)3600 * 1000000000)

struct stored_file {
    const char *path;
    uint64_t size;
    int64_t used_ns;
};

struct listing {
    VEC(struct stored_file) entries;
    struct strlist abandoned;
    uint64_t bytes;
};

struct error *cache_size_cap(struct arena *a, uint64_t *cap) {
    const char *text = os_env(CACHE_SIZE_VARIABLE);
    if (text && str_to_size(text, cap))
        return NULL;
    *cap = DEFAULT_CAP;
    if (!text)
        return NULL;
    return error_hint(a, error_usage(a, "`" CACHE_SIZE_VARIABLE "` is `%s`, not a size", text),
                      "write it like `500M` or `20G`");
}

static bool is_hex(const char *name, size_t digits) {
    return strlen(name) == digits && strspn(name, "0123456789abcdef") == digits;
}

static struct error *list_shard(struct arena *a, const char *dir, struct listing *listing) {
    struct strlist names = {0};
    TRY(os_list_dir(a, dir, &names));
    int64_t now = os_now_ns();
    for (size_t i = 0; i < names.count; i++) {
        const char *path = path_join(a, dir, names.items[i]);
        struct os_stat info = os_stat_link(path);
        if (info.kind != OS_FILE)
            continue;
        if (is_hex(names.items[i], KEY_DIGITS)) {
            *VEC_ADD(a, &listing->entries) =
                (struct stored_file){path, info.size, info.modified_ns};
            listing->bytes += info.size;
        } else if (str_ends(path, ".partial") && info.modified_ns < now - ABANDONED_AFTER_NS) {
            strlist_add(a, &listing->abandoned, path);
        }
    }
    return NULL;
}

static struct error *list_entries(struct arena *a, struct listing *listing) {
    const char *root = cache_entries_dir(a);
    if (!fs_exists(root))
        return NULL;
    struct strlist shards = {0};
    TRY(os_list_dir(a, root, &shards));
    for (size_t i = 0; i < shards.count; i++) {
        const char *dir = path_join(a, root, shards.items[i]);
        if (is_hex(shards.items[i], 2) && os_stat_link(dir).kind == OS_DIR)
            TRY(list_shard(a, dir, listing));
    }
    return NULL;
}

struct error *cache_measure(struct arena *a, struct cache_usage *usage) {
    struct listing listing = {0};
    TRY(list_entries(a, &listing));
    *usage = (struct cache_usage){listing.entries.count, listing.bytes};
    return NULL;
}

static int least_recent_first(const void *left, const void *right) {
    const struct stored_file *first = left, *second = right;
    return (first->used_ns > second->used_ns) - (first->used_ns < second->used_ns);
}

static struct error *evict(struct arena *a, uint64_t keep_bytes, struct cache_usage *removed,
                           struct cache_usage *kept) {
    struct listing listing = {0};
    TRY(list_entries(a, &listing));
    if (listing.entries.count)
        qsort(listing.entries.items, listing.entries.count, sizeof *listing.entries.items,
              least_recent_first);
    *removed = (struct cache_usage){0};
    *kept = (struct cache_usage){listing.entries.count, listing.bytes};
    const char *stuck = NULL;
    for (size_t i = 0; i < listing.entries.count && (kept->bytes > keep_bytes || !keep_bytes);
         i++) {
        const struct stored_file *file = &listing.entries.items[i];
        if (!os_remove(file->path) && fs_exists(file->path)) {
            stuck = file->path;
            continue;
        }
        *removed = (struct cache_usage){removed->entries + 1, removed->bytes + file->size};
        *kept = (struct cache_usage){kept->entries - 1, kept->bytes - file->size};
    }
    for (size_t i = 0; i < listing.abandoned.count; i++)
        os_remove(listing.abandoned.items[i]);
    cache_sweep_locks(a);
    if (stuck && kept->bytes > keep_bytes)
        return error_hint(a, error_new(a, "cannot remove the cache entry `%s`", stuck),
                          "check that you may write to the cache's folder");
    return NULL;
}

/* Its lock also lets only one process evict at a time. */
static struct error *open_total(struct arena *a, struct os_file *file) {
    TRY(os_open(a, path_join(a, cache_entries_dir(a), "total-v1"), OS_UPDATE, file));
    /* Without locks the total drifts, which the next eviction corrects. */
    (void)os_lock(a, file);
    return NULL;
}

static bool read_total(struct arena *a, const struct os_file *file, uint64_t *total) {
    char digits[TOTAL_DIGITS + 1] = {0};
    return succeeded(os_read_at(a, file, 0, digits, TOTAL_DIGITS)) && str_to_u64(digits, total);
}

static void write_total(struct arena *a, const struct os_file *file, uint64_t total) {
    (void)os_write_at(a, file, 0, str_printf(a, "%0*" PRIu64, TOTAL_DIGITS, total), TOTAL_DIGITS);
}

void cache_account(struct arena *a, int64_t change, uint64_t cap) {
    struct os_file file = {0};
    if (failed(open_total(a, &file)))
        return;
    uint64_t total = 0;
    bool known = read_total(a, &file, &total);
    total += (uint64_t)change; /* below zero wraps, and so leads to a recount */
    if (!known || total > cap) {
        struct cache_usage removed, kept = {0};
        (void)evict(a, cap - cap / 10, &removed, &kept);
        total = kept.bytes;
    }
    write_total(a, &file, total);
    os_close(&file);
}

struct error *cache_prune(struct arena *a, uint64_t keep_bytes, struct cache_usage *removed,
                          struct cache_usage *kept) {
    *removed = *kept = (struct cache_usage){0};
    if (!fs_exists(cache_entries_dir(a)))
        return NULL;
    struct os_file file = {0};
    struct error *err = open_total(a, &file);
    if (!err)
        err = evict(a, keep_bytes, removed, kept);
    if (!err)
        write_total(a, &file, kept->bytes);
    os_close(&file);
    return error_wrap(a, err, "cannot prune the cache in `%s`", dirs_cache(a));
}
