#include "compile/receipt.h"

#include "base/fs.h"
#include "compile/roots.h"
#include "compile/store.h"

#include <string.h>

#define HEADING "warpwheel receipt 2\n"
/* The same source and flags can meet other headers: those of each Python, or of another branch. */
enum { MOST_VARIANTS = 8, DIGEST_COUNT = 4 };

static struct strbuf encode(struct arena *a, const struct session *session,
                            const struct receipt *receipt) {
    const struct digest digests[DIGEST_COUNT] = {receipt->tools, receipt->recipe, receipt->result,
                                                 receipt->object};
    struct strbuf out = {0};
    strbuf_add(a, &out, HEADING);
    strbuf_add_bytes(a, &out, digests, sizeof digests);
    inputs_write(a, session, &receipt->inputs, &out);
    return out;
}

static bool decode(struct arena *a, const struct session *session, const char *data, size_t size,
                   struct receipt *out) {
    struct digest digests[DIGEST_COUNT];
    size_t inputs_at = strlen(HEADING) + sizeof digests;
    if (size < inputs_at || !str_starts(data, HEADING))
        return false;
    memcpy(digests, data + strlen(HEADING), sizeof digests);
    *out = (struct receipt){digests[0], digests[1], digests[2], digests[3]};
    return inputs_parse(a, session, str_slice(a, data + inputs_at, size - inputs_at), &out->inputs);
}

static struct digest key_for(struct arena *a, const struct session *session, const char *purpose,
                             const char *path) {
    const char *name =
        str_printf(a, HEADING "%s %s", purpose, roots_hide(a, session, fs_absolute(a, path)));
    return hash_bytes(name, strlen(name));
}

static const char *local_path(struct arena *a, const struct session *session,
                              const struct command_line *line) {
    struct digest key = key_for(a, session, "output", line->output);
    return str_printf(a, "%s/receipts/%.32s", session->dir, digest_hex(a, &key));
}

/* The one in the build folder, else (only to say what changed) the latest in the cache. */
static bool load_last(struct arena *a, const struct session *session,
                      const struct command_line *line, struct receipt *out, bool *is_local) {
    struct digest key = key_for(a, session, "latest", line->source);
    struct store_entry entry = {0};
    char *data;
    size_t size;
    *is_local = session->dir && !fs_read(a, local_path(a, session, line), &data, &size);
    if (*is_local)
        return decode(a, session, data, size, out);
    return session->verbose && store_get(a, &key, &entry) && entry.count &&
           decode(a, session, entry.items[0].data, entry.items[0].size, out);
}

bool receipt_is_fresh(struct arena *a, const struct session *session,
                      const struct command_line *line, struct receipt *wanted, const char **why) {
    struct receipt last;
    struct digest object;
    bool is_local;
    if (!load_last(a, session, line, &last, &is_local))
        *why = "it was not compiled before";
    else if (!digest_eq(&last.tools, &wanted->tools))
        *why = "the compiler changed";
    else if (!digest_eq(&last.recipe, &wanted->recipe))
        *why = "a flag or a variable changed";
    else
        *why = inputs_find_change(a, session, &last.inputs);
    if (!*why &&
        (!is_local || hash_file(a, line->output, &object) || !digest_eq(&object, &last.object)))
        *why = "its object is gone";
    if (!*why)
        *wanted = last;
    return !*why;
}

static bool shared_key(struct arena *a, const struct command_line *line,
                       const struct receipt *receipt, struct digest *key) {
    struct digest parts[] = {
        hash_bytes(HEADING, strlen(HEADING)), receipt->tools, receipt->recipe, {{0}}};
    if (hash_file(a, line->source, &parts[ARRAY_LEN(parts) - 1]))
        return false;
    *key = hash_bytes(parts, sizeof parts);
    return true;
}

bool receipt_find(struct arena *a, const struct session *session, const struct command_line *line,
                  struct receipt *wanted) {
    struct digest key;
    struct store_entry entry = {0};
    if (!shared_key(a, line, wanted, &key) || !store_get(a, &key, &entry))
        return false;
    for (size_t i = 0; i < entry.count; i++) {
        struct receipt found;
        if (decode(a, session, entry.items[i].data, entry.items[i].size, &found) &&
            !inputs_find_change(a, session, &found.inputs)) {
            *wanted = found;
            return true;
        }
    }
    return false;
}

void receipt_keep_for_output(struct arena *a, const struct session *session,
                             const struct command_line *line, const struct receipt *receipt) {
    if (!session->dir)
        return;
    struct strbuf text = encode(a, session, receipt);
    /* If it is lost or cut off, the source is compiled again. */
    fs_write_unflushed(a, local_path(a, session, line), text.data, text.size);
}

void receipt_share(struct arena *a, const struct session *session, const struct command_line *line,
                   const struct receipt *receipt) {
    struct digest key, latest = key_for(a, session, "latest", line->source);
    struct store_entry entry = {0}, older = {0};
    struct strbuf text = encode(a, session, receipt);
    store_entry_add(a, &entry, "0", text.data, text.size);
    store_put(&latest, &entry);
    if (!shared_key(a, line, receipt, &key))
        return;
    if (store_get(a, &key, &older))
        for (size_t i = 0; i < older.count && entry.count < MOST_VARIANTS; i++)
            store_entry_add(a, &entry, str_printf(a, "%zu", entry.count), older.items[i].data,
                            older.items[i].size);
    store_put(&key, &entry);
}
