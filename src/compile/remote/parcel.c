#include "compile/remote/parcel.h"

#include "base/fs.h"
#include "compile/markers.h"

#include <inttypes.h>
#include <string.h>

static const struct digest no_key;

/* A part's name is one of these, or of the single texts, or else a file's absolute path. */
static const struct list {
    const char *name;
    size_t offset;
} lists[] = {
    {"word", offsetof(struct parcel, argv)},         {"variable", offsetof(struct parcel, env)},
    {"program", offsetof(struct parcel, programs)},  {"tool", offsetof(struct parcel, tools)},
    {"state", offsetof(struct parcel, tool_states)}, {"check", offsetof(struct parcel, check)},
    {"output", offsetof(struct parcel, outputs)}};

static void add_text(struct arena *a, struct cache_entry *entry, const char *name,
                     const char *text) {
    if (text)
        cache_entry_add(a, entry, name, text, strlen(text));
}

static const char *text_of(const struct cache_entry *entry, const char *name) {
    const struct cache_part *part = cache_entry_find(entry, name);
    return part ? part->data : NULL;
}

static void add_files(struct arena *a, struct cache_entry *to, const struct cache_entry *from) {
    for (size_t i = 0; i < from->count; i++)
        if (*from->items[i].name == '/')
            *VEC_ADD(a, to) = from->items[i];
}

static struct error *write_entry(struct arena *a, const struct cache_entry *entry,
                                 const struct digest *key, const char *path, struct digest *sum) {
    size_t size;
    const char *bytes = cache_entry_encode(a, key, entry, &size);
    if (!bytes)
        return error_new(a, "the step's files are too large to send");
    if (sum)
        *sum = hash_bytes(bytes, size);
    return fs_write_unflushed(a, path, bytes, size);
}

static struct error *read_entry(struct arena *a, const char *path, const struct digest *key,
                                struct cache_entry *entry, struct digest *sum) {
    char *bytes;
    size_t size;
    TRY(fs_read(a, path, &bytes, &size));
    if (sum)
        *sum = hash_bytes(bytes, size);
    return cache_entry_decode(a, key, bytes, size, entry)
               ? NULL
               : error_new(a, "the step's files were damaged on their way");
}

static void add_cicc_files(struct arena *a, struct cache_entry *entry,
                           const struct cicc_files *files) {
    add_text(a, entry, "C source", files->source);
    add_text(a, entry, "C input", files->input);
    add_text(a, entry, "has places", files->places ? "" : NULL);
    for (size_t i = 0; files->places && i < files->places->count; i++) {
        add_text(a, entry, "place", files->places->items[i].path);
        add_text(a, entry, "name", files->places->items[i].name);
        add_text(a, entry, "token", files->places->items[i].token);
    }
}

static struct cicc_files read_cicc_files(struct arena *a, const struct cache_entry *entry) {
    struct path_map *places = text_of(entry, "has places") ? ARENA_NEW(a, struct path_map) : NULL;
    for (size_t i = 0; places && i + 2 < entry->count; i++) {
        const struct cache_part *parts = &entry->items[i];
        if (str_eq(parts->name, "place"))
            *VEC_ADD(a, places) = (struct path_root){parts[0].data, parts[1].data, parts[2].data};
    }
    return (struct cicc_files){text_of(entry, "C source"), text_of(entry, "C input"),
                               text_of(entry, "folder"), places};
}

struct error *parcel_write(struct arena *a, const struct parcel *parcel, const char *path,
                           struct digest *seal) {
    struct cache_entry entry = {0};
    for (const struct list *list = lists; list < lists + ARRAY_LEN(lists); list++) {
        const struct strlist *words = (const void *)((const char *)parcel + list->offset);
        for (size_t i = 0; i < words->count; i++)
            add_text(a, &entry, list->name, words->items[i]);
    }
    add_text(a, &entry, "folder", parcel->cwd);
    add_text(a, &entry, "digest", parcel->check_digest);
    add_cicc_files(a, &entry, &parcel->cicc);
    add_files(a, &entry, &parcel->inputs);
    return write_entry(a, &entry, &no_key, path, seal);
}

struct error *parcel_read(struct arena *a, const char *path, struct parcel *out,
                          struct digest *seal) {
    struct cache_entry entry = {0};
    TRY(read_entry(a, path, &no_key, &entry, seal));
    *out = (struct parcel){.cwd = text_of(&entry, "folder"),
                           .check_digest = text_of(&entry, "digest"),
                           .cicc = read_cicc_files(a, &entry)};
    for (size_t i = 0; i < entry.count; i++)
        for (const struct list *list = lists; list < lists + ARRAY_LEN(lists); list++)
            if (str_eq(entry.items[i].name, list->name))
                strlist_add(a, (void *)((char *)out + list->offset), entry.items[i].data);
    add_files(a, &out->inputs, &entry);
    return out->cwd && out->argv.count && out->tools.count == out->tool_states.count
               ? NULL
               : error_new(a, "`%s` holds no step", path);
}

enum figure { STATUS, WAS_KILLED, PEAK_BYTES, CPU_MS, WALL_MS, FIGURE_COUNT };

struct error *reply_write(struct arena *a, const struct reply *reply, const struct digest *seal,
                          const char *path) {
    const struct os_result *result = &reply->result;
    struct cache_entry entry = {0};
    add_text(a, &entry, "node", reply->node);
    add_text(a, &entry, "messages", strbuf_text(&result->out));
    add_text(a, &entry, "figures",
             str_printf(a, "%d %d %" PRIu64 " %.0f %.0f", result->status, result->killed,
                        result->peak_memory, result->cpu_seconds * 1000,
                        result->wall_seconds * 1000));
    add_files(a, &entry, &reply->outputs);
    return write_entry(a, &entry, seal, path, NULL);
}

bool reply_from_entry(struct arena *a, const struct cache_entry *entry, struct reply *out) {
    const char *messages = text_of(entry, "messages"), *text = text_of(entry, "figures");
    struct strlist words = str_split(a, text ? text : "", " ");
    uint64_t figures[FIGURE_COUNT];
    *out = (struct reply){text_of(entry, "node")};
    if (!out->node || !messages || words.count != FIGURE_COUNT)
        return false;
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        if (!str_to_u64(words.items[i], &figures[i]))
            return false;
    out->result = (struct os_result){.status = figures[STATUS] > 255 ? 255 : (int)figures[STATUS],
                                     .killed = figures[WAS_KILLED],
                                     .peak_memory = figures[PEAK_BYTES],
                                     .cpu_seconds = (double)figures[CPU_MS] / 1000,
                                     .wall_seconds = (double)figures[WALL_MS] / 1000};
    strbuf_add(a, &out->result.out, messages);
    add_files(a, &out->outputs, entry);
    return true;
}

struct error *reply_read(struct arena *a, const char *path, const struct digest *seal,
                         struct reply *out) {
    struct cache_entry entry = {0};
    TRY(read_entry(a, path, seal, &entry, NULL));
    return reply_from_entry(a, &entry, out) ? NULL : error_new(a, "the step's reply is incomplete");
}

const char *text_digest(struct arena *a, const char *text) {
    char *dense = arena_alloc(a, strlen(text) + 1), *end = dense;
    struct marker marker;
    while (*(text += strspn(text, "\n"))) {
        if (marker_read(text, &marker))
            text += strcspn(text, "\n");
        for (; *text && *text != '\n'; text++)
            if (*text != ' ' && *text != '\t')
                *end++ = *text;
    }
    struct digest digest = hash_bytes(dense, (size_t)(end - dense));
    return digest_hex(a, &digest);
}
