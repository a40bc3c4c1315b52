#include "base/path.h"

#include "base/os/system.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool has_drive(const char *path) {
    return isalpha((unsigned char)path[0]) && path[1] == ':';
}

static const char *separators(void) {
    return os_is_windows() ? "/\\" : "/";
}

static bool is_separator(char c) {
    return c == '/' || (os_is_windows() && c == '\\');
}

size_t path_root_size(const char *path) {
    if (!os_is_windows())
        return path[0] == '/';
    if (has_drive(path))
        return is_separator(path[2]) ? 3 : 0;
    if (!is_separator(path[0]) || !is_separator(path[1]) || !path[2] || is_separator(path[2]))
        return is_separator(path[0]);
    size_t size = 2;
    for (int part = 0; part < 2; part++) {
        size += strcspn(path + size, separators());
        size += path[size] != '\0';
    }
    return size;
}

static char *use_slashes(char *path) {
    for (char *c = path; os_is_windows() && (c = strchr(c, '\\'));)
        *c = '/';
    return path;
}

char *path_from_native(struct arena *a, const char *path) {
    char *copy = path ? use_slashes(str_dup(a, path)) : NULL;
    /* Windows marks a long path with `\\?\`. */
    if (!os_is_windows() || !copy || !str_starts(copy, "//?/"))
        return copy;
    if (str_starts(copy, "//?/UNC/"))
        return str_printf(a, "//%s", str_after(copy, "//?/UNC/"));
    return has_drive(copy + 4) ? copy + 4 : copy;
}

char *path_to_native(struct arena *a, const char *path) {
    return os_is_windows() ? str_replace(a, path, "/", "\\") : str_dup(a, path);
}

/* What follows `prefix` in `path`, or NULL. */
static const char *after_alike(const char *path, const char *prefix) {
    if (!os_is_windows())
        return str_after(path, prefix);
    for (; *prefix; path++, prefix++)
        if (tolower((unsigned char)*path) != tolower((unsigned char)*prefix) &&
            !(is_separator(*path) && is_separator(*prefix)))
            return NULL;
    return path;
}

bool path_eq(const char *left, const char *right) {
    return left && right ? str_eq(after_alike(left, right), "") : left == right;
}

struct strlist path_list_split(struct arena *a, const char *list) {
    if (!os_is_windows())
        return str_split(a, list ? list : "", ":");
    /* Quotes protect a semicolon in a folder's name. */
    struct strlist dirs = {0};
    for (const char *c = list; c && *c; c += *c != '\0') {
        struct strbuf dir = {0};
        for (bool is_quoted = false; *c && (is_quoted || *c != ';'); c++)
            if (*c == '"')
                is_quoted = !is_quoted;
            else
                strbuf_add_char(a, &dir, *c);
        if (dir.size)
            strlist_add(a, &dirs, path_from_native(a, dir.data));
    }
    return dirs;
}

char *path_list_join(struct arena *a, const struct strlist *dirs) {
    return path_to_native(a, strlist_join(a, dirs, (const char[]){os_path_list_separator(), 0}));
}

bool path_is_absolute(const char *path) {
    return is_separator(path[0]) || (has_drive(path) && is_separator(path[2]));
}

char *path_join(struct arena *a, const char *dir, const char *name) {
    size_t dir_length = strlen(dir), name_length = strlen(name);
    if (!dir_length || path_is_absolute(name))
        return path_from_native(a, name);
    char *path = arena_alloc(a, dir_length + name_length + 2);
    memcpy(path, dir, dir_length + 1);
    if (name_length && !is_separator(dir[dir_length - 1]))
        path[dir_length++] = '/';
    memcpy(path + dir_length, name, name_length + 1);
    return use_slashes(path);
}

char *path_dir(struct arena *a, const char *path) {
    size_t size = (size_t)(path_base(path) - path), root = path_root_size(path);
    if (!size)
        return str_dup(a, ".");
    return use_slashes(str_slice(a, path, size > root ? size - 1 : root));
}

const char *path_base(const char *path) {
    const char *slash = strrchr(path, '/'), *base = slash ? slash + 1 : path;
    const char *backslash = os_is_windows() ? strrchr(base, '\\') : NULL;
    return backslash ? backslash + 1 : base;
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
    if (os_is_windows())
        path = path_from_native(a, path);
    char *out = arena_alloc(a, strlen(path) + 2);
    size_t root = path_root_size(path), size = root;
    size_t kept = root; /* `..` cannot remove these bytes */
    memcpy(out, path, root);
    if (root && has_drive(path))
        out[0] = (char)toupper((unsigned char)path[0]);
    path += root;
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
           path_eq(from.items[shared], target.items[shared]))
        shared++;
    if (os_is_windows() && shared < str_split(a, str_slice(a, to, path_root_size(to)), "/\\").count)
        return path_normalize(a, to);
    for (size_t i = shared; i < from.count; i++)
        strlist_add(a, &way, "..");
    for (size_t i = shared; i < target.count; i++)
        strlist_add(a, &way, target.items[i]);
    return way.count ? strlist_join(a, &way, "/") : str_dup(a, ".");
}

const char *path_below(const char *path, const char *dir) {
    const char *rest = after_alike(path, dir);
    if (!rest || !*rest || (*dir && is_separator(dir[strlen(dir) - 1])))
        return rest;
    return is_separator(*rest) ? rest + 1 : NULL;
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

bool path_matches_any(const char *const *patterns, const char *path) {
    while (*patterns && !path_matches(*patterns, path))
        patterns++;
    return *patterns != NULL;
}

const char *file_url(struct arena *a, const char *path) {
    struct strbuf url = {0};
    strbuf_add(a, &url, *path == '/' ? "file://" : "file:///");
    for (const unsigned char *c = (const unsigned char *)path; *c; c++)
        strbuf_addf(a, &url, *c < 0x80 && (isalnum(*c) || strchr("/._-:", *c)) ? "%c" : "%%%02X",
                    *c);
    return url.data;
}

const char *file_url_path(struct arena *a, const char *url) {
    const char *at = str_after(url, "file://localhost");
    at = at ? at : str_after(url, "file://");
    if (!at || *at != '/')
        return NULL;
    struct strbuf path = {0};
    for (at += os_is_windows(); *at && *at != '#'; at++) {
        bool is_escape =
            *at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
        strbuf_add_char(a, &path,
                        (char)(is_escape ? strtol(str_slice(a, at + 1, 2), NULL, 16) : *at));
        at += is_escape ? 2 : 0;
    }
    return strbuf_text(&path);
}
