#include "build/stamp.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/version.h"

void stamp_start(struct hasher *stamp) {
    hasher_start(stamp);
    hasher_add_field(stamp, "warpwheel stamp " WARPWHEEL_VERSION);
}

void stamp_add_words(struct hasher *stamp, const struct strlist *words) {
    hasher_add(stamp, &words->count, sizeof words->count);
    for (size_t i = 0; i < words->count; i++)
        hasher_add_field(stamp, words->items[i]);
}

void stamp_add_file(struct hasher *stamp, const char *path) {
    struct os_stat file = os_stat(path);
    const uint64_t facts[] = {file.kind, file.size, file.inode, (uint64_t)file.modified_ns,
                              (uint64_t)file.changed_ns};
    hasher_add_field(stamp, path);
    hasher_add(stamp, facts, sizeof facts);
}

void stamp_add_input(struct arena *a, struct hasher *stamp, const char *stage, const char *path) {
    struct digest digest;
    if (!path_below(path_normalize(a, path), stage) || hash_file(a, path, &digest)) {
        stamp_add_file(stamp, path);
        return;
    }
    hasher_add_field(stamp, os_stat(path).executable ? "executable" : "plain");
    hasher_add(stamp, &digest, sizeof digest);
}

void stamp_add_variables(struct hasher *stamp, const char *const *names) {
    for (; *names; names++)
        hasher_add_field(stamp, os_env(*names) ? os_env(*names) : "");
}

const char *stamp_finish(struct arena *a, struct hasher *stamp) {
    struct digest digest = hasher_finish(stamp);
    return digest_hex(a, &digest);
}

bool stamp_matches(struct arena *a, const char *path, const char *text) {
    return str_eq(fs_try_read(a, path), text);
}
