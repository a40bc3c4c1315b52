#include "engine/cache.h"

#include "base/dirs.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#define MAGIC "wwcache1"
#define MAGIC_SIZE (sizeof MAGIC - 1)
#define HEADER_SIZE (MAGIC_SIZE + sizeof(struct digest))
#define SIZE_FIELD 8
#define COMPRESSION_LEVEL 1
/* Starting zstd costs more than a smaller entry's bytes do. Such a one is stored as it is. */
#define LEAST_PACKED_SIZE (16 << 10)
#define PLAIN_MAGIC "wwplain1"
#define MAX_UNPACKED_SIZE ((uint64_t)4 << 30)

/* Holds `XX/KEY` for each entry. Versions of the format share it, and so share the cap. */
static char *cache_entries_dir(struct arena *a) {
    return path_join(a, dirs_cache(a), "objects");
}

static char *folders_dir(struct arena *a) {
    return path_join(a, dirs_cache(a), "folders");
}

static char *locks_dir(struct arena *a) {
    return path_join(a, dirs_cache(a), "object-locks");
}

static char *entry_path(struct arena *a, const struct digest *key) {
    const char *hex = digest_hex(a, key);
    return str_printf(a, "%s/%.2s/%s", cache_entries_dir(a), hex, hex);
}

void cache_entry_add(struct arena *a, struct cache_entry *entry, const char *name, const void *data,
                     size_t size) {
    *VEC_ADD(a, entry) = (struct cache_part){name, data, size};
}

const struct cache_part *cache_entry_find(const struct cache_entry *entry, const char *name) {
    for (size_t i = 0; i < entry->count; i++)
        if (str_eq(entry->items[i].name, name))
            return &entry->items[i];
    return NULL;
}

/* The key is part of the sum, so that a sound file under another's name is refused too. */
static struct digest checksum(const struct digest *key, const void *frame, size_t size) {
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, key->bytes, sizeof key->bytes);
    hasher_add(&hasher, frame, size);
    return hasher_finish(&hasher);
}

static char *join_parts(struct arena *a, const struct cache_entry *entry, size_t *size) {
    *size = 0;
    for (size_t i = 0; i < entry->count; i++)
        *size += strlen(entry->items[i].name) + 1 + SIZE_FIELD + entry->items[i].size + 1;
    char *joined = arena_alloc(a, *size + 1), *at = joined;
    for (size_t i = 0; i < entry->count; i++) {
        const struct cache_part *part = &entry->items[i];
        size_t name_size = strlen(part->name) + 1;
        memcpy(at, part->name, name_size);
        at += name_size;
        for (unsigned byte = 0; byte < SIZE_FIELD; byte++)
            *at++ = (char)((uint64_t)part->size >> (8 * byte));
        if (part->size)
            memcpy(at, part->data, part->size);
        at += part->size + 1;
    }
    return joined;
}

static bool split_parts(struct arena *a, const char *at, const char *end, struct cache_entry *out) {
    while (at < end) {
        const char *name = at, *name_end = memchr(at, 0, (size_t)(end - at));
        if (!name_end || end - name_end <= SIZE_FIELD)
            return false;
        at = name_end + 1;
        uint64_t size = 0;
        for (unsigned byte = 0; byte < SIZE_FIELD; byte++)
            size |= (uint64_t)(unsigned char)*at++ << (8 * byte);
        if (size >= (uint64_t)(end - at) || at[size])
            return false;
        cache_entry_add(a, out, name, at, (size_t)size);
        at += size + 1;
    }
    return true;
}

char *cache_entry_encode(struct arena *a, const struct digest *key, const struct cache_entry *entry,
                         size_t *size) {
    size_t joined_size;
    const char *joined = join_parts(a, entry, &joined_size);
    if (joined_size > MAX_UNPACKED_SIZE)
        return NULL;
    bool is_packed = joined_size >= LEAST_PACKED_SIZE;
    size_t frame_size = is_packed ? ZSTD_compressBound(joined_size) : joined_size;
    char *file = arena_alloc(a, HEADER_SIZE + frame_size), *frame = file + HEADER_SIZE;
    if (is_packed)
        frame_size = ZSTD_compress(frame, frame_size, joined, joined_size, COMPRESSION_LEVEL);
    else
        memcpy(frame, joined, joined_size);
    if (ZSTD_isError(frame_size))
        return NULL;
    struct digest sum = checksum(key, frame, frame_size);
    memcpy(file, is_packed ? MAGIC : PLAIN_MAGIC, MAGIC_SIZE);
    memcpy(file + MAGIC_SIZE, sum.bytes, sizeof sum.bytes);
    *size = HEADER_SIZE + frame_size;
    return file;
}

bool cache_entry_decode(struct arena *a, const struct digest *key, const char *file, size_t size,
                        struct cache_entry *out) {
    if (size < HEADER_SIZE || (!str_starts(file, MAGIC) && !str_starts(file, PLAIN_MAGIC)))
        return false;
    const char *frame = file + HEADER_SIZE;
    size_t frame_size = size - HEADER_SIZE;
    struct digest sum = checksum(key, frame, frame_size);
    if (memcmp(file + MAGIC_SIZE, sum.bytes, sizeof sum.bytes) != 0)
        return false;
    if (str_starts(file, PLAIN_MAGIC)) {
        const char *parts = arena_copy(a, frame, frame_size);
        return split_parts(a, parts, parts + frame_size, out);
    }
    /* zstd's "unknown" and "error" sizes are over the limit as well. */
    uint64_t joined_size = ZSTD_getFrameContentSize(frame, frame_size);
    if (joined_size > MAX_UNPACKED_SIZE)
        return false;
    char *joined = arena_alloc(a, (size_t)joined_size + 1);
    return ZSTD_decompress(joined, (size_t)joined_size, frame, frame_size) == joined_size &&
           split_parts(a, joined, joined + joined_size, out);
}

bool cache_get(struct arena *a, const struct digest *key, struct cache_entry *out) {
    struct arena scratch = {0};
    struct cache_entry entry = {0};
    const char *path = entry_path(&scratch, key);
    char *file;
    size_t size;
    bool present = succeeded(fs_read(&scratch, path, &file, &size));
    bool sound = present && cache_entry_decode(a, key, file, size, &entry);
    if (sound)
        os_set_modified(path, os_now_ns());
    else if (present)
        report_detail("ignoring the damaged cache entry `%s`", path);
    arena_free(&scratch);
    *out = sound ? entry : (struct cache_entry){0};
    return sound;
}

/* A lock file is empty while it has its name. Its last holder removes it and then gives it a size,
 * which tells those who were waiting on it to start over with a new file. */
static bool is_retired(const struct os_file *file) {
    return os_file_size(file) != 0;
}

void cache_lock(struct arena *a, const struct digest *key, struct cache_lock *lock) {
    *lock = (struct cache_lock){0};
    const char *dir = locks_dir(a), *path = path_join(a, dir, digest_hex(a, key));
    if (failed(fs_make_dirs(a, dir)))
        return;
    while (succeeded(os_open(a, path, OS_UPDATE, &lock->file))) {
        bool locked = succeeded(os_lock(a, &lock->file));
        /* A file that has both a size and its name is not of our making: no retry would end. */
        if (locked && (!is_retired(&lock->file) || os_stat(path).size != 0))
            return;
        os_close(&lock->file);
        if (!locked)
            return;
    }
}

void cache_unlock(struct cache_lock *lock) {
    if (!lock->file.is_open)
        return;
    struct arena scratch = {0};
    if (os_remove(lock->file.path))
        (void)os_truncate(&scratch, &lock->file, 1);
    os_close(&lock->file);
    arena_free(&scratch);
}

/* Removes the lock files whose holders were killed. */
static void cache_sweep_locks(struct arena *a) {
    const char *dir = locks_dir(a);
    struct strlist names = {0};
    if (failed(os_list_dir(a, dir, &names)))
        return;
    for (size_t i = 0; i < names.count; i++) {
        struct cache_lock lock = {0};
        if (failed(os_open(a, path_join(a, dir, names.items[i]), OS_UPDATE, &lock.file)))
            continue;
        if (os_try_lock(&lock.file) && !is_retired(&lock.file))
            cache_unlock(&lock);
        os_close(&lock.file);
    }
}

/* Adding entries, and keeping the cache under its size cap. */

#define DEFAULT_CAP ((uint64_t)10 << 30)
#define KEY_DIGITS (2 * sizeof(struct digest))
#define TOTAL_DIGITS 20
#define FOLDER_DIGITS 16
#define FOLDER_RECORD "size"
/* No writer takes this long, so an older temporary file belongs to a build that was killed. */
#define ABANDONED_AFTER_NS ((int64_t)3600 * 1000000000)

struct stored_file {
    const char *path;
    uint64_t size;
    int64_t used_ns;
    bool is_folder;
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

static uint64_t recorded_size(struct arena *a, const char *folder) {
    const char *text = fs_try_read(a, path_join(a, folder, FOLDER_RECORD));
    uint64_t size = 0;
    return text && str_to_u64(text, &size) ? size : 0;
}

static void list_folders(struct arena *a, struct listing *listing) {
    struct strlist names = fs_glob(a, folders_dir(a), "*");
    for (size_t i = 0; i < names.count; i++) {
        const char *path = path_join(a, folders_dir(a), names.items[i]);
        struct os_stat info = os_stat_link(path);
        if (info.kind != OS_DIR || !is_hex(names.items[i], FOLDER_DIGITS))
            continue;
        struct stored_file folder = {path, recorded_size(a, path), info.modified_ns, true};
        *VEC_ADD(a, &listing->entries) = folder;
        listing->bytes += folder.size;
    }
}

static struct error *list_entries(struct arena *a, struct listing *listing) {
    const char *root = cache_entries_dir(a);
    list_folders(a, listing);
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

/* The lock file lies beside the folder, so that it outlasts the folder's removal. */
static struct error *open_folder_lock(struct arena *a, const char *folder, struct os_file *lock) {
    return os_open(a, str_printf(a, "%s.lock", folder), OS_UPDATE, lock);
}

/* False if it is open. */
static bool remove_folder(struct arena *a, const char *path) {
    struct os_file lock = {0};
    bool is_gone = succeeded(open_folder_lock(a, path, &lock)) && os_try_lock(&lock) &&
                   succeeded(fs_remove_tree(a, path));
    os_close(&lock);
    return is_gone;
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
        if (file->is_folder && !remove_folder(a, file->path))
            continue;
        if (!file->is_folder && !os_remove(file->path) && fs_exists(file->path)) {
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

/* Notes that the entries grew or shrank, and evicts some if they are now over `cap`. */
static void cache_account(struct arena *a, int64_t change, uint64_t cap) {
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

static struct error *write_entry(struct arena *a, const struct digest *key,
                                 const struct cache_entry *entry) {
    uint64_t cap;
    /* The command that started the build has reported a bad value; the default serves here. */
    (void)cache_size_cap(a, &cap);
    size_t size = 0;
    const char *file = cache_entry_encode(a, key, entry, &size);
    if (!file || size > cap)
        return error_new(a, "the entry is larger than the cache's size limit");
    const char *path = entry_path(a, key);
    uint64_t replaced_size = os_stat(path).size;
    TRY(fs_write_unflushed(a, path, file, size));
    /* File systems stamp coarsely, and a server by its own clock: match what `cache_get` does. */
    os_set_modified(path, os_now_ns());
    cache_account(a, (int64_t)size - (int64_t)replaced_size, cap);
    return NULL;
}

bool cache_put(const struct digest *key, const struct cache_entry *entry) {
    struct arena scratch = {0};
    struct error *err = write_entry(&scratch, key, entry);
    bool stored = !err;
    if (err)
        report_detail("cannot add to the cache: %s", error_text(&scratch, err));
    arena_free(&scratch);
    return stored;
}

struct error *cache_folder_open(struct arena *a, const char *key, struct cache_folder *out) {
    struct digest digest = hash_bytes(key, strlen(key));
    *out = (struct cache_folder){
        str_printf(a, "%s/%.*s", folders_dir(a), FOLDER_DIGITS, digest_hex(a, &digest))};
    TRY(fs_make_dirs(a, cache_entries_dir(a))); /* for the total */
    TRY(fs_make_dirs(a, folders_dir(a)));
    TRY(open_folder_lock(a, out->path, &out->lock));
    (void)os_lock_shared(a, &out->lock); /* without locks, no folder is evicted */
    return fs_make_dirs(a, out->path);
}

void cache_folder_close(struct arena *a, struct cache_folder *folder) {
    if (!folder->lock.is_open)
        return;
    uint64_t cap, before = recorded_size(a, folder->path), size = fs_tree_size(folder->path);
    const char *text = str_printf(a, "%0*" PRIu64, TOTAL_DIGITS, size);
    (void)cache_size_cap(a, &cap);
    bool is_noted =
        size != before && succeeded(fs_write_unflushed(a, path_join(a, folder->path, FOLDER_RECORD),
                                                       text, strlen(text)));
    os_set_modified(folder->path, os_now_ns());
    os_close(&folder->lock);
    if (is_noted)
        cache_account(a, (int64_t)size - (int64_t)before, cap);
}
