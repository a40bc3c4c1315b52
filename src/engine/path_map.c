#include "engine/path_map.h"

#include "base/fs.h"
#include "base/path.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* No path holds it, so a token cannot be mistaken for a folder's name. */
#define TOKEN_MARK '\x01'

/* Longest first, so that the innermost root is met first. */
static void insert_root(struct arena *a, struct path_map *map, struct path_root root) {
    for (size_t i = 0; i < map->count; i++)
        if (str_eq(map->items[i].path, root.path))
            return;
    size_t at = map->count;
    *VEC_ADD(a, map) = root;
    for (struct path_root *roots = map->items; at && strlen(roots[at - 1].path) < strlen(root.path);
         at--) {
        roots[at] = roots[at - 1];
        roots[at - 1] = root;
    }
}

void path_map_add(struct arena *a, struct path_map *map, const char *path, const char *name) {
    size_t namesakes = 0;
    for (size_t i = 0; i < map->count; i++)
        namesakes += str_eq(map->items[i].name, name) && !map->items[i].is_alias;
    struct path_root root = {fs_absolute(a, path), name,
                             str_printf(a, "%c%s%zu%c", TOKEN_MARK, name, namesakes, TOKEN_MARK)};
    if (str_eq(root.path, "/"))
        return;
    insert_root(a, map, root);
    /* Compilers resolve some links, and the working folder has none. */
    root.path = os_real_path(a, root.path);
    root.is_alias = true;
    if (root.path)
        insert_root(a, map, root);
}

static bool continues_name(char c) {
    return isalnum((unsigned char)c) || (unsigned char)c >= 128 || c == '_' || c == '-' || c == '.';
}

static const struct path_root *root_at(const struct path_map *map, const char *text) {
    for (size_t i = 0; i < map->count; i++) {
        const char *rest = str_after(text, map->items[i].path);
        if (rest && !continues_name(*rest))
            return &map->items[i];
    }
    return NULL;
}

/* At the start of a word, after a flag such as `-I`, or after a colour code: with the root `/src`,
 * `lib/src/a.h` is not below it. */
static bool starts_path(const char *text, const char *slash) {
    const char *word = slash;
    while (word > text && continues_name(word[-1]))
        word--;
    if (word == text)
        return word == slash || *word == '-';
    return word[-1] != '/' && (word == slash || *word == '-' || strchr("[;", word[-1]));
}

const char *path_map_hide(struct arena *a, const struct path_map *map, const char *text) {
    struct strbuf out = {0};
    const char *start = text;
    for (const char *at = strchr(text, '/'); at; at = strchr(at, '/')) {
        const struct path_root *root = starts_path(start, at) ? root_at(map, at) : NULL;
        if (!root) {
            at++;
            continue;
        }
        strbuf_add_bytes(a, &out, text, (size_t)(at - text));
        strbuf_add(a, &out, root->token);
        text = at += strlen(root->path);
    }
    if (!out.size)
        return text;
    strbuf_add(a, &out, text);
    return out.data;
}

const char *path_map_reveal(struct arena *a, const struct path_map *map, const char *text) {
    for (size_t i = 0; i < map->count && strchr(text, TOKEN_MARK); i++) {
        const struct path_root *root = &map->items[i];
        if (!root->is_alias && strstr(text, root->token))
            text = str_replace(a, text, root->token, root->path);
    }
    return text;
}

/* What stands for the root in front of a path below it. */
static const char *name_prefix(struct arena *a, const struct path_root *root) {
    return str_eq(root->name, ".") ? "" : str_printf(a, "%s/", root->name);
}

const char *path_map_name(struct arena *a, const struct path_map *map, const char *path) {
    path = fs_absolute(a, path);
    const struct path_root *root = root_at(map, path);
    const char *rest = root ? path_below(path, root->path) : NULL;
    return rest ? str_printf(a, "%s%s", name_prefix(a, root), rest) : path;
}

void path_map_add_flags(struct arena *a, const struct path_map *map, struct strlist *flags) {
    for (size_t i = map->count; i--;) { /* the last flag that matches wins */
        const struct path_root *root = &map->items[i];
        strlist_addf(a, flags, "-fdebug-prefix-map=%s=%s", root->path, root->name);
        strlist_addf(a, flags, "-ffile-prefix-map=%s/=%s", root->path, name_prefix(a, root));
    }
}

bool path_map_occurs(const struct path_map *map, const void *bytes, size_t size) {
    for (size_t i = 0; i < map->count; i++)
        if (bytes_find(bytes, size, map->items[i].path))
            return true;
    return false;
}

/* The final `~` keeps one folder's name from being the start of another's. */
static const char *virtual_dir(struct arena *a, const struct path_root *root) {
    return str_printf(a, VIRTUAL_ROOT "/%.*s~", (int)strlen(root->token) - 2, root->token + 1);
}

const char *path_map_virtualize(struct arena *a, const struct path_map *map, const char *text) {
    text = path_map_hide(a, map, text);
    for (size_t i = 0; i < map->count; i++)
        text = str_replace(a, text, map->items[i].token, virtual_dir(a, &map->items[i]));
    return text;
}

const char *path_map_escape(struct arena *a, const char *path) {
    path = str_replace(a, str_replace(a, path, "\\", "\\\\"), "\"", "\\\"");
    return str_replace(a, path, "\n", "\\n");
}

const char *path_map_devirtualize(struct arena *a, const struct path_map *map, const char *text,
                                  bool in_literals) {
    for (size_t i = 0; i < map->count; i++) {
        const struct path_root *root = &map->items[i];
        const char *dir = virtual_dir(a, root);
        if (!root->is_alias && strstr(text, dir))
            text = str_replace(a, text, dir,
                               in_literals ? path_map_escape(a, root->path) : root->path);
    }
    return text;
}

static int by_path(const void *left, const void *right) {
    return strcmp(((const struct path_root *)left)->path, ((const struct path_root *)right)->path);
}

/* The flags are sorted, because the map's own order depends on the real folders. */
void path_map_add_virtual_flags(struct arena *a, const struct path_map *map, const char *text,
                                struct strlist *flags) {
    struct path_map used = {0};
    for (size_t i = 0; i < map->count; i++) {
        const char *dir = virtual_dir(a, &map->items[i]);
        if (!map->items[i].is_alias && strstr(text, dir))
            *VEC_ADD(a, &used) = (struct path_root){dir, map->items[i].name};
    }
    if (used.count)
        qsort(used.items, used.count, sizeof *used.items, by_path);
    path_map_add_flags(a, &used, flags);
}
