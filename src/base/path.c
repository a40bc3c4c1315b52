#include "base/path.h"

#include "base/str.h"

#include <ctype.h>
#include <string.h>

static bool has_drive(const char *path) {
    return isalpha((unsigned char)path[0]) && path[1] == ':';
}

bool path_is_absolute(const char *path) {
    return path[0] == '/' || (has_drive(path) && path[2] == '/');
}

char *path_join(struct arena *a, const char *dir, const char *name) {
    size_t dir_length = strlen(dir), name_length = strlen(name);
    if (!dir_length || path_is_absolute(name))
        return str_dup(a, name);
    char *path = arena_alloc(a, dir_length + name_length + 2);
    memcpy(path, dir, dir_length + 1);
    if (name_length && dir[dir_length - 1] != '/')
        path[dir_length++] = '/';
    memcpy(path + dir_length, name, name_length + 1);
    return path;
}

char *path_dir(struct arena *a, const char *path) {
    const char *slash = strrchr(path, '/');
    if (!slash)
        return str_dup(a, ".");
    return str_slice(a, path, slash == path ? 1 : (size_t)(slash - path));
}

const char *path_base(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_extension(const char *path) {
    const char *base = path_base(path), *dot = strrchr(base, '.');
    return dot && dot != base ? dot : base + strlen(base);
}

char *path_stem(struct arena *a, const char *path) {
    const char *base = path_base(path);
    return str_slice(a, base, (size_t)(path_extension(base) - base));
}

char *path_normalize(struct arena *a, const char *path) {
    char *out = arena_alloc(a, strlen(path) + 2);
    size_t root = path[0] == '/', size = root, kept = root; /* `..` cannot remove `kept` bytes */
    out[0] = '/';
    for (size_t length; *(path += strspn(path, "/")); path += length) {
        length = strcspn(path, "/");
        bool is_up = length == 2 && path[0] == '.' && path[1] == '.';
        if (is_up && size > kept) {
            while (size > kept && out[size - 1] != '/')
                size--;
            size -= size > kept;
        } else if (!(length == 1 && path[0] == '.') && !(is_up && root)) {
            if (size > root)
                out[size++] = '/';
            memcpy(out + size, path, length);
            size += length;
            kept = is_up ? size : kept;
        }
    }
    if (!size)
        out[size++] = '.';
    out[size] = '\0';
    return out;
}

static struct strlist components(struct arena *a, const char *path) {
    const char *normal = path_normalize(a, path);
    return str_split(a, str_eq(normal, ".") ? "" : normal, "/");
}

char *path_relative(struct arena *a, const char *from_dir, const char *to) {
    struct strlist from = components(a, from_dir), target = components(a, to), way = {0};
    size_t shared = 0;
    while (shared < from.count && shared < target.count &&
           str_eq(from.items[shared], target.items[shared]))
        shared++;
    for (size_t i = shared; i < from.count; i++)
        strlist_add(a, &way, "..");
    for (size_t i = shared; i < target.count; i++)
        strlist_add(a, &way, target.items[i]);
    return way.count ? strlist_join(a, &way, "/") : str_dup(a, ".");
}

const char *path_below(const char *path, const char *dir) {
    const char *rest = str_after(path, dir);
    if (!rest || !*rest || str_ends(dir, "/"))
        return rest;
    return *rest == '/' ? rest + 1 : NULL;
}

bool path_stays_inside(const char *path) {
    if (!*path || *path == '/' || has_drive(path) || strchr(path, '\\'))
        return false;
    return !str_eq(path, "..") && !str_starts(path, "../") && !str_ends(path, "/..") &&
           !strstr(path, "/../");
}

bool path_is_pattern(const char *text) {
    return strpbrk(text, "*?[") != NULL;
}

static bool ends_component(char c) {
    return c == '\0' || c == '/';
}

/* Matches one character against `?`, a set or a literal; gives the rest of the pattern or NULL. */
static const char *match_character(const char *pattern, unsigned char c) {
    if (*pattern != '[')
        return *pattern == '?' || (unsigned char)*pattern == c ? pattern + 1 : NULL;
    bool negated = pattern[1] == '!' || pattern[1] == '^', found = false;
    const unsigned char *at = (const unsigned char *)pattern + 1 + negated;
    const char *close = *at ? strchr((const char *)at + 1, ']') : NULL;
    if (!close)
        return c == '[' ? pattern + 1 : NULL;
    for (const unsigned char *end = (const unsigned char *)close; at < end;) {
        bool is_range = at + 2 < end && at[1] == '-';
        found |= c >= at[0] && c <= at[is_range ? 2 : 0];
        at += is_range ? 3 : 1;
    }
    return found != negated ? close + 1 : NULL;
}

static bool match_component(const char *pattern, const char *name) {
    const char *after_star = NULL, *resume = NULL;
    while (!ends_component(*name)) {
        if (*pattern == '*') {
            after_star = ++pattern;
            resume = name;
            continue;
        }
        const char *rest =
            ends_component(*pattern) ? NULL : match_character(pattern, (unsigned char)*name);
        if (!rest && !after_star)
            return false;
        pattern = rest ? rest : after_star;
        name = rest ? name + 1 : ++resume;
    }
    return ends_component(pattern[strspn(pattern, "*")]);
}

bool path_matches(const char *pattern, const char *path) {
    const char *pattern_rest = strchr(pattern, '/'), *path_rest = strchr(path, '/');
    if (str_starts(pattern, "**") && ends_component(pattern[2]))
        return !pattern_rest || path_matches(pattern_rest + 1, path) ||
               (path_rest && path_matches(pattern, path_rest + 1));
    if (!match_component(pattern, path))
        return false;
    if (!pattern_rest || !path_rest)
        return !pattern_rest && !path_rest;
    return path_matches(pattern_rest + 1, path_rest + 1);
}
