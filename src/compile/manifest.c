#include "compile/manifest.h"

#include "base/fs.h"
#include "engine/cache.h"

#include <stdlib.h>
#include <string.h>

/* The same source and flags can meet other headers: those of each Python, or of another branch. */
enum { MOST_VARIANTS = 8 };

struct manifest manifest_begin(const struct session *session, const char *output) {
    struct manifest manifest = {memo_begin(), session, output};
    manifest.memo.paths = &session->paths;
    manifest.memo.snapshot = session->snapshot;
    return manifest;
}

static struct digest output_key(struct arena *a, const struct session *session,
                                const char *output) {
    const char *path = path_map_hide(a, &session->paths, fs_absolute(a, output));
    const char *name = str_printf(a, "manifest of %s", path);
    return hash_bytes(name, strlen(name));
}

static const char *local_path(struct arena *a, const struct session *session, const char *output) {
    struct digest key = output_key(a, session, output);
    return str_printf(a, "%s/manifests/%.32s", session->dir, digest_hex(a, &key));
}

bool manifest_exists(struct arena *a, const struct session *session, const char *output) {
    return fs_is_file(local_path(a, session, output));
}

static void write_local(struct arena *a, const struct manifest *manifest) {
    const struct session *session = manifest->session;
    struct strbuf text = memo_encode(a, &manifest->memo);
    struct digest key = output_key(a, session, manifest->output);
    struct cache_entry entry = {0};
    cache_entry_add(a, &entry, "memo", text.data, text.size);
    /* Without a build folder, the cache keeps it, so that `-v` can say what changed. */
    if (session->dir)
        (void)fs_write_unflushed(a, local_path(a, session, manifest->output), text.data, text.size);
    else if (!session->no_cache)
        cache_put(&key, &entry);
}

static bool read_local(struct arena *a, const struct manifest *manifest, struct memo *out) {
    const struct session *session = manifest->session;
    struct digest key = output_key(a, session, manifest->output);
    struct cache_entry entry = {0};
    char *text;
    size_t size;
    if (session->dir)
        return succeeded(fs_read(a, local_path(a, session, manifest->output), &text, &size)) &&
               memo_decode(a, text, size, out);
    return session->verbose && cache_get(a, &key, &entry) && entry.count &&
           memo_decode(a, (char *)entry.items[0].data, entry.items[0].size, out);
}

const char *manifest_why_stale(struct arena *a, struct manifest *manifest) {
    struct memo last = {.paths = manifest->memo.paths};
    if (manifest->session->no_cache)
        return "the cache is turned off";
    if (!read_local(a, manifest, &last))
        return "it was not made before";
    const char *why = memo_compare(a, &manifest->memo, &last);
    if (!why && manifest->memo.has_new_signatures)
        write_local(a, manifest);
    return why;
}

static bool read_key(const char *hex, struct digest *out) {
    if (strlen(hex) != 2 * sizeof out->bytes)
        return false;
    for (size_t i = 0; i < sizeof out->bytes; i++)
        out->bytes[i] = (unsigned char)strtoul((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
    return true;
}

bool manifest_find(struct arena *a, struct manifest *manifest, struct digest *result) {
    struct cache_entry entry = {0};
    memo_observe(a, &manifest->memo);
    manifest->key = memo_digest(a, &manifest->memo);
    if (manifest->session->no_cache || !cache_get(a, &manifest->key, &entry))
        return false;
    for (size_t i = 0; i < entry.count; i++) {
        struct memo found = {.paths = manifest->memo.paths};
        if (memo_decode(a, (char *)entry.items[i].data, entry.items[i].size, &found) &&
            read_key(found.answer, result) && !memo_compare(a, &manifest->memo, &found))
            return true;
    }
    return false;
}

void manifest_share(struct arena *a, struct manifest *manifest, const struct digest *result) {
    struct cache_entry entry = {0}, older = {0};
    if (manifest->session->no_cache || manifest->memo.doubt)
        return;
    manifest->memo.answer = digest_hex(a, result);
    struct strbuf text = memo_encode(a, &manifest->memo);
    cache_entry_add(a, &entry, "memo", text.data, text.size);
    if (cache_get(a, &manifest->key, &older))
        for (size_t i = 0; i < older.count && entry.count < MOST_VARIANTS; i++)
            *VEC_ADD(a, &entry) = older.items[i];
    cache_put(&manifest->key, &entry);
}

void manifest_drop(struct arena *a, const struct manifest *manifest) {
    if (manifest->session->dir)
        os_remove(local_path(a, manifest->session, manifest->output));
}

void manifest_keep(struct arena *a, struct manifest *manifest, const void *bytes, size_t size) {
    if (manifest->memo.doubt) {
        manifest_drop(a, manifest);
        return;
    }
    /* It has no signature yet, as it may have been replaced since it had these bytes. */
    struct os_stat stat = {.executable = os_stat(manifest->output).executable};
    memo_set_file(a, memo_watch(a, &manifest->memo, WATCH_OUTPUT, manifest->output), &stat, bytes,
                  size);
    write_local(a, manifest);
}
