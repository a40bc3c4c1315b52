#include "compile/preprocess/headers.h"

#include "base/fs.h"
#include "base/path.h"
#include "compile/preprocess/macros.h"

enum { WORK_FOR_A_BYTE = 16, DEEPEST_INCLUDE = 190 };

static struct pp_header *header_named(struct preprocessor *p, const char *path,
                                      const struct os_stat *stat) {
    struct map_entry *entry = map_insert(p->arena, &p->headers, path, strlen(path));
    if (!entry->value) {
        struct pp_header header = {path, path_map_escape(p->arena, path), stat};
        entry->value = arena_copy(p->arena, &header, sizeof header);
    }
    return entry->value;
}

/* Most headers are no links themselves, and share their folder with many. */
static const char *real_path(struct preprocessor *p, const char *path) {
    struct arena *a = p->search.arena;
    size_t size = (size_t)(path_base(path) - path);
    if (!size || os_stat_link(path).kind == OS_LINK)
        return os_real_path(a, path);
    struct map_entry *folder = map_insert(p->arena, &p->real_folders, path, size);
    if (!folder->value)
        folder->value = os_real_path(p->arena, str_slice(p->arena, path, size));
    return folder->value ? path_join(a, folder->value, path + size) : NULL;
}

/* gcc names a system header by where its links lead, if that is shorter. They then count
 * too, as they decide what lies beside it. */
static struct pp_header *look_in(struct preprocessor *p, const struct pp_folder *folder,
                                 const char *name) {
    const char *path;
    const struct os_stat *stat = header_search_probe(&p->search, folder->path, name, &path);
    if (stat->kind == OS_ABSENT || stat->kind == OS_DIR)
        return NULL;
    const char *real = folder->system ? real_path(p, path) : NULL;
    if (stat->kind != OS_FILE)
        pp_give_up(p, "a header that is no plain file");
    bool is_renamed = real && strlen(real) < strlen(path);
    if (is_renamed)
        memo_watch_links(p->search.arena, p->search.inputs, &p->search.links, path);
    struct pp_header *header = header_named(p, is_renamed ? real : path, stat);
    struct watch *watch = memo_watch(p->search.arena, p->search.inputs, WATCH_FILE, path);
    header->is_verbatim |= p->search.is_verbatim;
    watch->is_verbatim |= p->search.is_verbatim;
    return header;
}

/* `names` has what earlier searches found in that folder. */
static struct pp_header *recall_or_look(struct preprocessor *p, const struct pp_folder *folder,
                                        struct map *names, const char *name) {
    size_t known = names->count;
    struct map_entry *entry = map_insert(p->arena, names, name, strlen(name));
    if (names->count > known)
        entry->value = look_in(p, folder, name);
    return entry->value;
}

struct folder_beside {
    struct pp_folder folder;
    struct map names;
};

/* Whether the folder is a system's is decided by the first file that asks. */
static struct pp_found find_beside(struct preprocessor *p, const char *path, const char *name) {
    size_t size = (size_t)(path_base(path) - path);
    struct map_entry *entry = map_insert(p->arena, &p->folders_beside, path, size);
    if (!entry->value) {
        struct folder_beside fresh = {{str_slice(p->arena, path, size), p->file->lexer.system}};
        entry->value = arena_copy(p->arena, &fresh, sizeof fresh);
    }
    struct folder_beside *beside = entry->value;
    return (struct pp_found){recall_or_look(p, &beside->folder, &beside->names, name),
                             PP_FOUND_BESIDE, beside->folder.system};
}

struct pp_found pp_header_at(struct preprocessor *p, const char *path) {
    return (struct pp_found){look_in(p, &(struct pp_folder){""}, path), PP_FOUND_BY_PATH};
}

static struct pp_found find(struct preprocessor *p, const char *name, enum pp_search search,
                            bool is_next) {
    const struct pp_dialect *dialect = p->dialect;
    struct pp_found found = {0};
    size_t at = 0;
    /* What a file names by its absolute path, or finds beside such a one, stays where it is in
     * another checkout. */
    p->search.is_verbatim =
        search != PP_SEARCH_FORCED && (path_is_absolute(name) || p->file->header->is_verbatim);
    if (path_is_absolute(name))
        found = pp_header_at(p, name);
    else if (is_next && p->file->folder != PP_FOUND_BY_PATH)
        at = p->file->folder == PP_FOUND_BESIDE ? 0 : (size_t)p->file->folder + 1;
    else if (search == PP_SEARCH_ANGLED)
        at = dialect->first_angled;
    else
        found = find_beside(p, search == PP_SEARCH_FORCED ? "./" : p->file->header->path, name);
    p->search.is_verbatim = false;
    if (path_is_absolute(name))
        return found;
    if (!found.header && at == dialect->folders.count)
        pp_give_up(p, "a search without any folder");
    for (; !found.header && at < dialect->folders.count; at++) {
        const struct pp_folder *folder = &dialect->folders.items[at];
        found = (struct pp_found){recall_or_look(p, folder, &p->names_in_folders[at], name),
                                  (int)at, folder->system};
    }
    return found;
}

size_t pp_header_number(struct preprocessor *p, struct pp_header *header) {
    if (!p->log)
        return 0;
    struct map *headers = &p->log->headers;
    struct map_entry *entry =
        map_insert(p->log->arena, headers, header->path, strlen(header->path));
    entry->value = header;
    return (size_t)(entry - headers->items);
}

struct pp_found pp_header_find(struct preprocessor *p, const char *name, enum pp_search search,
                               bool is_next) {
    struct pp_found found = find(p, name, search, is_next);
    pp_log_number(p->log, PP_FINDS);
    pp_log_number(p->log, p->file->lexer.system);
    pp_log_number(p->log, search);
    pp_log_number(p->log, is_next);
    pp_log_text(p->log, name, strlen(name));
    pp_log_number(p->log, found.header ? pp_header_number(p, found.header) + 1 : 0);
    pp_log_number(p->log, found.header ? found.system : PP_USER);
    return found;
}

static struct map_entry *once_only_like(struct preprocessor *p, const struct pp_header *header) {
    return map_insert(p->arena, &p->once_only_digests, (const char *)&header->content.digest,
                      sizeof header->content.digest);
}

void pp_header_mark_once_only(struct preprocessor *p, struct pp_header *header) {
    pp_log_number(p->log, PP_MARKS_ONCE);
    if (header->is_once_only)
        return;
    struct map_entry *latest = once_only_like(p, header);
    header->is_once_only = true;
    header->earlier_once_only = latest->value;
    latest->value = header;
}

void pp_header_unmark_once_only(struct preprocessor *p, struct pp_header *header) {
    if (header->is_once_only)
        once_only_like(p, header)->value = header->earlier_once_only;
    header->is_once_only = false;
}

/* For `#pragma once`, files are the same if they have the same second, and the same bytes after any
 * byte order mark. */
static bool is_copy_of_once_only(struct preprocessor *p, const struct pp_header *header) {
    const int64_t second = 1000000000;
    for (const struct pp_header *other = once_only_like(p, header)->value; other;
         other = other->earlier_once_only)
        if (other->stat->modified_ns / second == header->stat->modified_ns / second)
            return true;
    return false;
}

static void log_guard(struct preprocessor *p, const struct pp_header *header) {
    pp_log_text(p->log, header->guard.text, header->guard.size);
}

void pp_header_set_guard(struct preprocessor *p, struct pp_header *header,
                         const struct pp_token *guard) {
    header->guard = guard->kind == PP_NAME ? *guard : (struct pp_token){""};
    pp_log_number(p->log, PP_GUARDS);
    log_guard(p, header);
}

/* `whole` is the digest of the file with any byte order mark. */
static void note_content(struct preprocessor *p, struct pp_header *header,
                         const struct pp_content *content, const struct digest *whole) {
    struct arena *a = p->search.arena;
    memo_set_digest(a, memo_watch(a, p->search.inputs, WATCH_FILE, header->path), header->stat,
                    whole);
    header->content = *content;
    header->has_content = true;
    p->work_left += WORK_FOR_A_BYTE * header->stat->size;
}

void pp_header_recognize(struct preprocessor *p, struct pp_header *header,
                         const struct pp_content *content) {
    if (!header->has_content && content->signature &&
        content->signature == stat_signature(header->stat))
        note_content(p, header, content, &content->digest);
}

/* False too if it is no longer the file that a recording knew. */
static bool read_text(struct preprocessor *p, struct pp_header *header) {
    struct pp_content content = {.signature = stat_signature(header->stat)};
    char *bytes;
    size_t size;
    if (failed(fs_read(p->arena, header->path, &bytes, &size)))
        return false;
    struct digest whole = content.digest = hash_bytes(bytes, size);
    size_t mark = (size_t)(str_after_bom(bytes) - bytes);
    if (mark)
        content = (struct pp_content){hash_bytes(bytes + mark, size - mark)};
    if (!header->has_content)
        note_content(p, header, &content, &whole);
    return digest_eq(&content.digest, &header->content.digest) &&
           pp_text_clean(p->arena, bytes, size, &header->text);
}

static void read_header(struct preprocessor *p, struct pp_header *header) {
    if (!read_text(p, header))
        pp_give_up(p, str_printf(p->arena, "unusual bytes in `%s`", header->path));
}

static enum pp_system system_of(const struct preprocessor *p, struct pp_found found) {
    return found.system > p->file->lexer.system ? found.system : p->file->lexer.system;
}

static bool is_worth_entering(struct preprocessor *p, struct pp_header *header) {
    if (!header->has_content)
        read_header(p, header);
    /* gcc may compile from a precompiled header, though it does not preprocess from one. */
    if (p->file->depth <= 1 && fs_exists(str_printf(p->arena, "%s.gch", header->path)))
        pp_give_up(p, "a precompiled header");
    pp_log_text(p->log, (const char *)&header->content.digest, sizeof header->content.digest);
    return !p->doubt && !is_copy_of_once_only(p, header);
}

bool pp_header_admit(struct preprocessor *p, struct pp_found found, bool is_guarded) {
    struct pp_header *header = found.header;
    if (!header || p->file->depth > DEEPEST_INCLUDE)
        pp_give_up(p, "a header that is missing or too deep");
    if (!header || p->doubt)
        return false;
    pp_log_number(p->log, PP_OPENS);
    pp_log_number(p->log, is_guarded);
    log_guard(p, header);
    pp_log_number(p->log, header->is_once_only);
    bool enters = !header->is_once_only && !is_guarded && is_worth_entering(p, header);
    pp_log_number(p->log, enters);
    if (enters)
        inputs_add(p->search.arena, p->search.inputs,
                   system_of(p, found) ? INPUT_SYSTEM : INPUT_OWN, header->path);
    return enters;
}

bool pp_header_open(struct preprocessor *p, struct pp_found found) {
    struct pp_header *header = found.header;
    bool is_guarded = header && header->guard.size && pp_macro_find(p, &header->guard);
    if (!pp_header_admit(p, found, is_guarded))
        return false;
    if (!header->text.start)
        read_header(p, header);
    return !p->doubt;
}

void pp_file_push(struct preprocessor *p, struct pp_found found) {
    struct pp_file file = {found.header,
                           {.system = system_of(p, found)},
                           p->file,
                           found.folder,
                           p->file->depth + 1,
                           p->conditions.count};
    p->file = arena_copy(p->arena, &file, sizeof file);
}

void pp_file_pop(struct preprocessor *p) {
    pp_log_number(p->log, PP_LEAVES);
    p->file = p->file->includer;
}

static const char *mapped_path(struct preprocessor *p, const char *path) {
    const struct strlist *maps = &p->dialect->prefix_maps;
    for (size_t i = maps->count; i--;) {
        const char *map = maps->items[i], *equals = strrchr(map, '=');
        if (equals && strncmp(path, map, (size_t)(equals - map)) == 0)
            return str_printf(p->arena, "%s%s", equals + 1, path + (equals - map));
    }
    return path;
}

const char *pp_file_literal(struct preprocessor *p) {
    struct pp_file *file = p->file;
    if (file->file_literal)
        return file->file_literal;
    file->file_literal = str_printf(p->arena, "\"%s\"",
                                    path_map_escape(p->arena, mapped_path(p, file->header->path)));
    pp_log_number(p->log, PP_NAMES_FILE);
    pp_log_text(p->log, file->file_literal, strlen(file->file_literal));
    return file->file_literal;
}
