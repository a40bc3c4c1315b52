/* Keeps this machine's folders out of objects and cache entries. */
#ifndef WARPWHEEL_ENGINE_PATH_MAP_H
#define WARPWHEEL_ENGINE_PATH_MAP_H

#include "base/str.h"

/* A folder of this machine, and the name that stands for it in objects and in cache keys. */
struct path_root {
    const char *path, *name;
    const char *token; /* for cache entries; unlike a name, it can be turned back */
    bool is_alias;     /* the same folder as another root, with links resolved */
};

/* Empty when zeroed. */
struct path_map {
    VEC_FIELDS(struct path_root);
};

/* The innermost root wins. Builds use "." for the project, "build", "cuda", "python" for Python's
 * headers, "site-packages" and "prefix". */
void path_map_add(struct arena *a, struct path_map *map, const char *path, const char *name);
/* Puts a token for each root in place of its path, wherever that stands in the text. */
const char *path_map_hide(struct arena *a, const struct path_map *map, const char *text);
/* The way back, to this map's folders. */
const char *path_map_reveal(struct arena *a, const struct path_map *map, const char *text);
/* A path as objects and people see it: `csrc/k.cu`, `site-packages/torch/...`. */
const char *path_map_name(struct arena *a, const struct path_map *map, const char *path);
/* The flags that make gcc and clang write such names. */
void path_map_add_flags(struct arena *a, const struct path_map *map, struct strlist *flags);
/* Whether any root's path occurs in the bytes. */
bool path_map_occurs(const struct path_map *map, const void *bytes, size_t size);

/* Another cache, such as sccache, hashes the paths that it is given, and a compiler must accept
 * them. So for such a cache each root gets a virtual folder below this one, which is the same in
 * every checkout. */
#define VIRTUAL_ROOT "/warpwheel-root"
const char *path_map_virtualize(struct arena *a, const struct path_map *map, const char *text);
/* Puts the real folders back. `in_literals` is for text that has its paths in C's quotes. */
const char *path_map_devirtualize(struct arena *a, const struct path_map *map, const char *text,
                                  bool in_literals);
/* As `path_map_add_flags`, for the virtual folders that occur in `text`. */
void path_map_add_virtual_flags(struct arena *a, const struct path_map *map, const char *text,
                                struct strlist *flags);
/* A path as it is written between the quotes of a C string or a line marker. */
const char *path_map_escape(struct arena *a, const char *path);

#endif
