#include "engine/memo.h"

#include "base/fs.h"
#include "base/path.h"
#include "base/report.h"
#include "base/variables.h"
#include "base/version.h"
#include "engine/cache.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT "warpwheel memo 1 "
#define HEADING FORMAT WARPWHEEL_VERSION "\n"
#define ABSENT "absent"
#define UNREADABLE "unreadable"
/* A file this young could be written again without its times changing. */
#define SETTLING_NS INT64_C(2000000000)

enum { LARGE_FILE = 256 << 10 };

uint64_t stat_signature(const struct os_stat *stat) {
    const uint64_t fields[] = {stat->size, stat->device, stat->inode, (uint64_t)stat->modified_ns,
                               (uint64_t)stat->changed_ns};
    if (stat->kind != OS_FILE || stat->changed_ns > os_now_ns() - SETTLING_NS)
        return 0;
    uint64_t signature;
    memcpy(&signature, hash_bytes(fields, sizeof fields).bytes, sizeof signature);
    return signature;
}

uint64_t file_signature(const char *path) {
    struct os_stat stat = os_stat(path);
    return stat_signature(&stat);
}

static bool recall_digest(struct arena *a, const struct digest *key, struct digest *out) {
    struct cache_entry entry = {0};
    if (!cache_get(a, key, &entry) || entry.count != 1 || entry.items[0].size != sizeof *out)
        return false;
    memcpy(out, entry.items[0].data, sizeof *out);
    return true;
}

bool file_digest(const char *path, struct digest *out) {
    struct arena scratch = {0};
    struct os_stat stat = os_stat(path);
    uint64_t signature = stat.size >= LARGE_FILE ? stat_signature(&stat) : 0;
    const char *name = str_printf(&scratch, "file digest 1 %" PRIx64 " %s", signature, path);
    struct digest key = hash_bytes(name, strlen(name));
    bool is_known = signature && recall_digest(&scratch, &key, out);
    if (!is_known && (is_known = succeeded(hash_file(&scratch, path, out))) && signature) {
        struct cache_entry entry = {0};
        cache_entry_add(&scratch, &entry, "digest", out, sizeof *out);
        cache_put(&key, &entry);
    }
    arena_free(&scratch);
    return is_known;
}

struct memo memo_begin(void) {
    return (struct memo){.started_ns = os_now_ns()};
}

/* The positions of the watches that have one name. */
struct namesake {
    size_t index;
    const struct namesake *next;
};

struct watch *memo_find(const struct memo *memo, enum watch_kind kind, const char *name) {
    for (const struct namesake *at = map_get(&memo->names, name); at; at = at->next)
        if (memo->items[at->index].kind == kind)
            return &memo->items[at->index];
    return NULL;
}

static void index_watch(struct arena *a, struct memo *memo, size_t index) {
    const char *name = memo->items[index].name;
    struct map_entry *entry = map_insert(a, &memo->names, name, strlen(name));
    entry->value = arena_copy(a, &(struct namesake){index, entry->value}, sizeof(struct namesake));
}

/* A decoded memo is indexed only if it is searched, which most never are. */
static void index_all(struct arena *a, struct memo *memo) {
    if (memo->names.count)
        return;
    for (size_t i = 0; i < memo->count; i++)
        index_watch(a, memo, i);
}

struct watch *memo_watch(struct arena *a, struct memo *memo, enum watch_kind kind,
                         const char *name) {
    index_all(a, memo);
    struct watch *known = memo_find(memo, kind, name);
    if (known)
        return known;
    if (strpbrk(name, "\n\r\x01"))
        memo->doubt = "a file has a control character in its name";
    *VEC_ADD(a, memo) = (struct watch){kind, name, .is_late = true};
    index_watch(a, memo, memo->count - 1);
    return &memo->items[memo->count - 1];
}

void memo_watch_all(struct arena *a, struct memo *memo, enum watch_kind kind,
                    const char *const *names) {
    for (; names && *names; names++)
        memo_watch(a, memo, kind, *names);
}

void memo_note_bytes(struct arena *a, struct memo *memo, const char *subject, const void *bytes,
                     size_t size) {
    struct watch *watch = memo_watch(a, memo, WATCH_FACT, subject);
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add_field(&hasher, watch->state ? watch->state : "");
    hasher_add(&hasher, bytes ? bytes : "", size);
    struct digest digest = hasher_finish(&hasher);
    watch->state = digest_hex(a, &digest);
}

void memo_note(struct arena *a, struct memo *memo, const char *subject, const char *text) {
    memo_note_bytes(a, memo, subject, text, text ? strlen(text) + 1 : 0);
}

void memo_note_words(struct arena *a, struct memo *memo, const char *subject,
                     const struct strlist *words) {
    struct strbuf joined = {0};
    for (size_t i = 0; i < words->count; i++)
        strbuf_add_bytes(a, &joined, words->items[i], strlen(words->items[i]) + 1);
    memo_note_bytes(a, memo, subject, joined.data, joined.size);
}

static const char *text_state(struct arena *a, const char *text) {
    struct digest digest = hash_bytes(text, strlen(text));
    return digest_hex(a, &digest);
}

void memo_watch_links(struct arena *a, struct memo *memo, struct map *seen, const char *path) {
    if (os_stat(path).kind == OS_ABSENT) /* as are links that go round in a circle */
        return;
    for (size_t size = strlen(path); size; size--) {
        if (path[size] && path[size] != '/')
            continue;
        const char *name = str_slice(a, path, size);
        if (!map_add(a, seen, name))
            return;
        const char *target = os_read_link(a, name);
        if (!target)
            continue;
        memo_watch(a, memo, WATCH_LINK, name)->state = text_state(a, target);
        memo_watch_links(a, memo, seen, path_join(a, path_dir(a, name), target));
    }
}

static const char *digest_state(struct arena *a, const struct digest *digest, bool is_executable) {
    return is_executable ? str_printf(a, "%sx", digest_hex(a, digest)) : digest_hex(a, digest);
}

void memo_set_file(struct arena *a, struct watch *watch, const struct os_stat *stat,
                   const void *bytes, size_t size) {
    struct digest digest = hash_bytes(bytes, size);
    memo_set_digest(a, watch, stat, &digest);
}

void memo_set_digest(struct arena *a, struct watch *watch, const struct os_stat *stat,
                     const struct digest *digest) {
    watch->state = digest_state(a, digest, stat->executable);
    watch->signature = stat_signature(stat);
}

static const char *type_state(enum os_kind kind) {
    return kind == OS_ABSENT ? ABSENT : kind == OS_FILE ? "file" : "other";
}

void memo_set_type(struct watch *watch, enum os_kind kind) {
    watch->state = type_state(kind);
}

static const char *identity_state(struct arena *a, const char *path) {
    struct os_stat stat = os_stat(path);
    if (stat.kind == OS_ABSENT)
        return ABSENT;
    return str_printf(a, "%" PRIx64 "-%" PRIx64 "-%" PRIx64 "-%" PRIx64, stat.inode, stat.size,
                      (uint64_t)stat.modified_ns, (uint64_t)stat.changed_ns);
}

static const char *listing_state(struct arena *a, const char *dir) {
    struct strlist names = {0};
    struct strbuf kept = {0};
    if (failed(os_list_dir(a, dir, &names)))
        return ABSENT;
    for (size_t i = 0; i < names.count; i++)
        if (!str_in(names.items[i], (const char *const[]){"build", "dist", "__pycache__", NULL}))
            strbuf_addf(a, &kept, "%s/", names.items[i]);
    return text_state(a, strbuf_text(&kept));
}

/* The watch as it is now. `earlier` saves reading a file that has kept its signature. */
static struct watch observe_file(struct arena *a, const struct watch *earlier) {
    struct watch now = *earlier;
    struct os_stat stat = os_stat(now.name);
    struct digest digest;
    now.signature = stat_signature(&stat);
    if (stat.kind != OS_FILE)
        now.state = type_state(stat.kind);
    else if (!now.state || !now.signature || now.signature != earlier->signature)
        now.state =
            file_digest(now.name, &digest) ? digest_state(a, &digest, stat.executable) : UNREADABLE;
    return now;
}

static struct watch observe(struct arena *a, const struct watch *earlier) {
    struct watch now = *earlier;
    if (now.kind == WATCH_FILE || now.kind == WATCH_OUTPUT)
        return observe_file(a, earlier);
    if (now.kind == WATCH_TYPE) {
        now.state = type_state(os_stat(now.name).kind);
    } else if (now.kind == WATCH_IDENTITY || now.kind == WATCH_OUTPUT_IDENTITY) {
        now.state = identity_state(a, now.name);
    } else if (now.kind == WATCH_VARIABLE) {
        now.state = os_env(now.name) ? text_state(a, os_env(now.name)) : ABSENT;
    } else if (now.kind == WATCH_LINK) {
        const char *target = os_read_link(a, now.name);
        now.state = target ? text_state(a, target) : ABSENT;
    } else if (now.kind == WATCH_MATCHES) {
        struct strlist matches = fs_glob(a, "", now.name);
        now.state = text_state(a, strlist_join(a, &matches, "\n"));
    } else if (now.kind == WATCH_LISTING) {
        now.state = listing_state(a, now.name);
    }
    return now;
}

static bool is_output(const struct watch *watch) {
    return watch->kind == WATCH_OUTPUT || watch->kind == WATCH_OUTPUT_IDENTITY;
}

static struct watch observe_once(struct arena *a, struct snapshot *snapshot,
                                 const struct watch *earlier) {
    if (!snapshot || is_output(earlier))
        return observe(a, earlier);
    const struct watch *seen = map_get(&snapshot->states, earlier->name);
    if (seen && seen->kind == earlier->kind)
        return *seen;
    struct watch now = observe(a, earlier);
    struct watch *kept = arena_copy(&snapshot->arena, &now, sizeof now);
    kept->name = str_dup(&snapshot->arena, now.name);
    kept->state = str_dup(&snapshot->arena, now.state);
    map_put(&snapshot->arena, &snapshot->states, kept->name, kept);
    return now;
}

const char *watch_state(struct arena *a, enum watch_kind kind, const char *name) {
    return observe(a, &(struct watch){kind, name}).state;
}

void memo_note_file(struct arena *a, struct memo *memo, const char *name, const char *path) {
    const char *state = watch_state(a, WATCH_FILE, path);
    memo_note(a, memo, str_printf(a, "`%s`", name), state);
}

void memo_note_environment(struct arena *a, struct memo *memo) {
    struct strlist all = os_environment(a);
    strlist_sort(&all);
    for (size_t i = 0; i < all.count; i++) {
        const char *pair = all.items[i];
        if (!variable_has_role(pair, VAR_TRANSIENT))
            memo_note(a, memo, str_printf(a, "the variable `%.*s`", (int)strcspn(pair, "="), pair),
                      pair);
    }
}

const char *file_state(struct arena *a, struct snapshot *snapshot, const char *path) {
    const char *state = observe_once(a, snapshot, &(struct watch){WATCH_FILE, path}).state;
    return strlen(state) >= 2 * sizeof(struct digest) ? state : NULL;
}

static const char *describe(struct arena *a, const struct memo *memo, const struct watch *watch,
                            const char *change) {
    if (watch->kind == WATCH_FACT)
        return str_printf(a, "%s changed", watch->name);
    if (watch->kind == WATCH_MATCHES)
        return str_printf(a, "other files match `%s`", watch->name);
    bool is_path = watch->kind != WATCH_VARIABLE && memo->paths;
    return str_printf(a, "`%s` %s",
                      is_path ? path_map_name(a, memo->paths, watch->name) : watch->name, change);
}

static const char *find_change(struct arena *a, const struct memo *now, struct memo *last) {
    for (size_t i = 0; i < last->count; i++) {
        struct watch *then = &last->items[i];
        const struct watch *fact =
            then->kind == WATCH_FACT ? memo_find(now, WATCH_FACT, then->name) : NULL;
        if (then->kind == WATCH_FACT) {
            if (!fact || !str_eq(fact->state, then->state))
                return describe(a, now, then, NULL);
            continue;
        }
        struct watch seen = observe_once(a, now->snapshot, then);
        if (!str_eq(seen.state, then->state) || str_eq(seen.state, UNREADABLE))
            return describe(a, now, then,
                            str_eq(seen.state, ABSENT)    ? "is gone"
                            : str_eq(then->state, ABSENT) ? "is new"
                                                          : "changed");
        last->has_new_signatures |= seen.signature != then->signature;
        then->signature = seen.signature;
    }
    return NULL;
}

static bool is_same_watch(const struct watch *left, const struct watch *right) {
    return left->kind == right->kind && str_eq(left->name, right->name);
}

const char *memo_compare(struct arena *a, struct memo *now, struct memo *last) {
    const char *change = now->doubt    ? now->doubt
                         : last->doubt ? last->doubt
                                       : find_change(a, now, last);
    for (size_t i = 0; !change && i < now->count; i++) {
        const struct watch *watch = &now->items[i];
        if (i < last->count && is_same_watch(watch, &last->items[i]))
            continue;
        index_all(a, last);
        if (!memo_find(last, watch->kind, watch->name))
            change = describe(a, now, watch, "is a new input");
    }
    if (change)
        return change;
    last->started_ns = now->started_ns;
    last->snapshot = now->snapshot;
    *now = *last;
    return NULL;
}

/* Lets files that have not changed since the last memo go unread. */
static void observe_early(struct arena *a, struct memo *memo, struct memo *last) {
    index_all(a, last);
    for (size_t i = 0; i < memo->count; i++) {
        struct watch *watch = &memo->items[i];
        const struct watch *earlier = memo_find(last, watch->kind, watch->name);
        if (watch->state || is_output(watch))
            continue;
        struct watch seen = observe_once(a, memo->snapshot, earlier ? earlier : watch);
        watch->state = seen.state;
        watch->signature = seen.signature;
        watch->is_late = false;
    }
}

void memo_observe(struct arena *a, struct memo *memo) {
    observe_early(a, memo, &(struct memo){0});
}

static void write_memo(struct arena *a, const struct memo *memo, const char *path) {
    struct strbuf text = memo_encode(a, memo);
    (void)fs_write_unflushed(a, path, text.data, text.size);
}

bool memo_load(struct arena *a, const char *path, struct memo *out) {
    char *text;
    size_t size;
    bool is_read = succeeded(fs_read(a, path, &text, &size)) && memo_decode(a, text, size, out);
    if (!is_read)
        *out = (struct memo){.paths = out->paths};
    index_all(a, out);
    return is_read;
}

const char *memo_recall(struct arena *a, struct memo *memo, const char *path) {
    struct memo last = {.paths = memo->paths};
    const char *why = memo->is_forced             ? "the cache is turned off"
                      : memo_load(a, path, &last) ? memo_compare(a, memo, &last)
                                                  : "it was not made before";
    if (!why && memo->has_new_signatures)
        write_memo(a, memo, path);
    if (!why)
        return NULL;
    /* Work that fails or is killed may leave anything in its outputs' place. */
    os_remove(path);
    observe_early(a, memo, &last);
    return why;
}

bool memo_is_fresh(struct arena *a, struct memo *memo, const char *path, const char *work) {
    const char *why = memo_recall(a, memo, path);
    if (why)
        report_detail("%s, because %s", work, why);
    return !why;
}

/* Whether a link on the way to the file was made, or a folder on it renamed, since that time. A
 * folder that only gained or lost an entry has both its times alike. */
static bool was_redirected(struct arena *a, struct map *seen, const char *path, int64_t time_ns) {
    for (size_t size = strlen(path); size; size--) {
        if (path[size] && path[size] != '/')
            continue;
        struct map_entry *entry = map_insert(a, seen, path, size);
        if (entry->value)
            return false;
        entry->value = seen;
        struct os_stat stat = os_stat_link(str_slice(a, path, size));
        if (stat.changed_ns >= time_ns &&
            (stat.kind == OS_LINK || (stat.kind == OS_DIR && stat.modified_ns != stat.changed_ns)))
            return true;
    }
    return false;
}

static enum race race_of(struct arena *a, const struct memo *memo, const struct watch *watch,
                         struct map *seen) {
    bool is_read = watch->kind == WATCH_FILE || watch->kind == WATCH_IDENTITY;
    /* A second look could tell nothing of the time of the work. */
    if (memo->is_after_work && watch->is_late && str_eq(watch->state, ABSENT))
        return RACE_NONE;
    struct os_stat stat =
        is_read || watch->kind == WATCH_TYPE ? os_stat(watch->name) : (struct os_stat){0};
    bool is_same = watch->kind == WATCH_TYPE
                       ? str_eq(type_state(stat.kind), watch->state)
                       : watch->kind == WATCH_IDENTITY ||
                             (watch->signature && watch->signature == stat_signature(&stat)) ||
                             str_eq(observe(a, watch).state, watch->state);
    if (!is_same)
        return RACE_CERTAIN;
    if (stat.kind == OS_ABSENT || (!is_read && stat.kind != OS_FILE))
        return RACE_NONE;
    bool is_touched = stat.changed_ns >= memo->started_ns;
    if ((is_touched && stat.modified_ns >= memo->started_ns) ||
        (watch->is_late && is_read && was_redirected(a, seen, watch->name, memo->started_ns)))
        return RACE_CERTAIN;
    return is_touched && watch->is_late ? RACE_POSSIBLE : RACE_NONE;
}

enum race memo_finish(struct arena *a, struct memo *memo) {
    enum race worst = RACE_NONE;
    struct map seen = {0};
    for (size_t i = 0; i < memo->count; i++) {
        struct watch *watch = &memo->items[i];
        if (!watch->state || is_output(watch))
            *watch = observe(a, watch);
        bool is_input = watch->kind != WATCH_FACT && !is_output(watch);
        enum race race = is_input ? race_of(a, memo, watch, &seen) : RACE_NONE;
        memo->raced = race > worst ? watch->name : memo->raced;
        worst = race > worst ? race : worst;
    }
    return worst;
}

void memo_save(struct arena *a, struct memo *memo, const char *path) {
    if (memo_finish(a, memo) != RACE_NONE && !memo->doubt)
        memo->doubt = str_printf(a, "`%s` changed meanwhile", memo->raced);
    if (!memo->doubt)
        write_memo(a, memo, path);
}

void memo_write(struct arena *a, struct memo *memo, const char *path) {
    memo_observe(a, memo);
    for (size_t i = 0; i < memo->count; i++)
        if (is_output(&memo->items[i]))
            memo->items[i] = observe(a, &memo->items[i]);
    if (!memo->doubt)
        write_memo(a, memo, path);
}

static const char *stored_name(struct arena *a, const struct memo *memo,
                               const struct watch *watch) {
    return memo->paths && !watch->is_verbatim ? path_map_hide(a, memo->paths, watch->name)
                                              : watch->name;
}

void memo_hash(struct arena *a, const struct memo *memo, struct hasher *hasher) {
    for (size_t i = 0; i < memo->count; i++)
        if (memo->items[i].state) {
            hasher_add_field(hasher, stored_name(a, memo, &memo->items[i]));
            hasher_add_field(hasher, memo->items[i].state);
        }
}

struct digest memo_digest(struct arena *a, const struct memo *memo) {
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add_field(&hasher, HEADING);
    memo_hash(a, memo, &hasher);
    return hasher_finish(&hasher);
}

/* After the heading, a line for each watch: its kind, its role, `=` if it is verbatim, and then its
 * state, its signature and its name. The size of the answer ends the list, and the answer follows.
 */
struct strbuf memo_encode(struct arena *a, const struct memo *memo) {
    struct strbuf text = {0};
    strbuf_add(a, &text, HEADING);
    for (size_t i = 0; i < memo->count; i++) {
        const struct watch *watch = &memo->items[i];
        strbuf_addf(a, &text, "%c%c%c%s %" PRIx64 " %s\n", watch->kind,
                    watch->role ? watch->role : ' ', watch->is_verbatim ? '=' : ' ', watch->state,
                    watch->signature, stored_name(a, memo, watch));
    }
    const char *answer = memo->answer ? memo->answer : "";
    strbuf_addf(a, &text, ".%zu\n%s", strlen(answer), answer);
    return text;
}

static bool decode_watch(struct arena *a, char *line, struct memo *out) {
    enum { STATE_AT = 3 };
    if (!line[0] || !strchr("NVFOIWTLMD", line[0]) || !line[1] || !line[2])
        return false;
    char *state_end = strchr(line + STATE_AT, ' '), *name = NULL;
    uint64_t signature = state_end ? strtoull(state_end + 1, &name, 16) : 0;
    if (!name || *name != ' ')
        return false;
    *state_end = '\0';
    *VEC_ADD(a, out) =
        (struct watch){(enum watch_kind)line[0],
                       out->paths ? path_map_reveal(a, out->paths, name + 1) : name + 1,
                       line + STATE_AT,
                       signature,
                       (char)(line[1] == ' ' ? 0 : line[1]),
                       .is_verbatim = line[2] == '='};
    return true;
}

bool memo_decode(struct arena *a, char *text, size_t size, struct memo *out) {
    *out = (struct memo){.paths = out->paths};
    if (strlen(text) != size || !str_starts(text, FORMAT) || !strchr(text, '\n'))
        return false;
    if (!str_starts(text, HEADING))
        out->doubt = "another version of warpwheel made it";
    for (char *line = strchr(text, '\n') + 1, *end; (end = strchr(line, '\n')); line = end + 1) {
        uint64_t answer_size;
        *end = '\0';
        if (*line == '.') {
            out->answer = end + 1;
            return str_to_u64(line + 1, &answer_size) && answer_size == strlen(out->answer);
        }
        if (!decode_watch(a, line, out))
            break;
    }
    return false;
}
