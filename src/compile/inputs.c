#include "compile/inputs.h"

#include "base/fs.h"
#include "compile/roots.h"
#include "compile/store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A file this young could be written again without its times changing. */
#define SETTLING_NS INT64_C(2000000000)

static bool has_digest(const struct input *input) {
    return input->kind == INPUT_OWN || input->kind == INPUT_SYSTEM || input->kind == INPUT_TWIN;
}

uint64_t inputs_signature(const char *path) {
    struct os_stat stat = os_stat(path);
    const uint64_t fields[] = {stat.size, stat.device, stat.inode, (uint64_t)stat.modified_ns,
                               (uint64_t)stat.changed_ns};
    if (stat.kind != OS_FILE || stat.changed_ns > os_now_ns() - SETTLING_NS)
        return 0;
    uint64_t signature;
    memcpy(&signature, hash_bytes(fields, sizeof fields).bytes, sizeof signature);
    return signature;
}

bool inputs_hash_remembering(struct arena *a, const char *path, struct digest *out) {
    uint64_t signature = inputs_signature(path);
    const char *name = str_printf(a, "file digest 1 %" PRIx64 " %s", signature, path);
    struct digest key = hash_bytes(name, strlen(name));
    struct store_entry entry = {0};
    const struct store_part *part =
        signature && store_get(a, &key, &entry) ? store_entry_find(&entry, "digest") : NULL;
    if (part && part->size == sizeof *out) {
        memcpy(out, part->data, sizeof *out);
        return true;
    }
    if (hash_file(a, path, out))
        return false;
    entry = (struct store_entry){0};
    store_entry_add(a, &entry, "digest", out, sizeof *out);
    if (signature)
        store_put(&key, &entry);
    return true;
}

void inputs_add(struct arena *a, struct inputs *inputs, enum input_kind kind, const char *path) {
    if (!map_add(a, &inputs->known, path))
        return;
    *VEC_ADD(a, inputs) = (struct input){kind, path};
    if (strpbrk(path, "\n\r\x01"))
        inputs->volatility = "a header has a control character in its name";
}

bool inputs_touched_since(const struct inputs *inputs, int64_t time_ns) {
    for (size_t i = 0; i < inputs->count; i++) {
        struct os_stat stat = os_stat(inputs->items[i].path);
        if (inputs->items[i].kind == INPUT_ABSENT
                ? stat.kind != OS_ABSENT
                : stat.kind == OS_FILE && stat.changed_ns >= time_ns)
            return true;
    }
    return false;
}

static const char *change_of(struct arena *a, struct inputs *inputs, struct input *input) {
    if (input->kind == INPUT_ABSENT)
        return fs_exists(input->path) ? "is new, and could hide a header" : NULL;
    if (input->kind == INPUT_FOLDER)
        return fs_is_file(input->path) ? "is new, and could hide a header" : NULL;
    if (input->kind == INPUT_PRESENT)
        return fs_is_file(input->path) ? NULL : "is gone";
    uint64_t signature = inputs_signature(input->path);
    struct digest digest;
    if (signature && signature == input->signature)
        return NULL;
    if (hash_file(a, input->path, &digest))
        return "is gone";
    inputs->has_new_signatures |= signature != input->signature;
    input->signature = signature;
    return str_eq(digest_hex(a, &digest), input->digest) ? NULL : "changed";
}

const char *inputs_find_change(struct arena *a, const struct session *session,
                               struct inputs *inputs) {
    for (size_t i = 0; i < inputs->count; i++) {
        const char *change = change_of(a, inputs, &inputs->items[i]);
        if (change)
            return str_printf(a, "`%s` %s", roots_name(a, session, inputs->items[i].path), change);
    }
    return NULL;
}

struct strlist inputs_files(struct arena *a, const struct inputs *inputs, bool skip_system) {
    struct strlist files = {0};
    for (size_t i = 0; i < inputs->count; i++)
        if (inputs->items[i].kind == INPUT_OWN ||
            (inputs->items[i].kind == INPUT_SYSTEM && !skip_system))
            strlist_add(a, &files, inputs->items[i].path);
    return files;
}

/* A line is `KIND PATH`, or for a file that was read `KIND DIGEST SIGNATURE PATH`. */
enum { DIGEST_SIZE = 64, SIGNATURE_SIZE = 16 };

void inputs_write(struct arena *a, const struct session *session, const struct inputs *inputs,
                  struct strbuf *out) {
    for (size_t i = 0; i < inputs->count; i++) {
        const struct input *input = &inputs->items[i];
        const char *path = map_has(&inputs->spelled_out, input->path)
                               ? input->path
                               : roots_hide(a, session, input->path);
        if (has_digest(input))
            strbuf_addf(a, out, "%c %s %016" PRIx64 " %s\n", input->kind, input->digest,
                        input->signature, path);
        else
            strbuf_addf(a, out, "%c %s\n", input->kind, path);
    }
    strbuf_add(a, out, ".\n");
}

bool inputs_parse(struct arena *a, const struct session *session, char *text, struct inputs *out) {
    *out = (struct inputs){0};
    for (char *end; !str_eq(text, ".\n"); text = end + 1) {
        struct input input = {(enum input_kind)text[0]};
        size_t path_at = has_digest(&input) ? 2 + DIGEST_SIZE + 1 + SIGNATURE_SIZE + 1 : 2;
        end = strchr(text, '\n');
        if (!end || (size_t)(end - text) <= path_at || !strchr("FSTAPD", text[0]))
            return false;
        *end = text[path_at - 1] = '\0';
        if (has_digest(&input)) {
            text[2 + DIGEST_SIZE] = '\0';
            input.digest = text + 2;
            input.signature = strtoull(text + 2 + DIGEST_SIZE + 1, NULL, 16);
        }
        input.path = roots_reveal(a, session, text + path_at);
        *VEC_ADD(a, out) = input;
    }
    return true;
}
