/* Paths as text, with `/` as the separator. Nothing here looks at the disk. */
#ifndef WARPWHEEL_BASE_PATH_H
#define WARPWHEEL_BASE_PATH_H

#include "base/arena.h"

bool path_is_absolute(const char *path);
/* `name` itself when it is absolute or `dir` is empty. */
char *path_join(struct arena *a, const char *dir, const char *name);
char *path_dir(struct arena *a, const char *path); /* "." when there is none */
const char *path_base(const char *path);
const char *path_extension(const char *path); /* with its dot, or "" */
char *path_stem(struct arena *a, const char *path);
/* Folds `.`, `..` and repeated separators. */
char *path_normalize(struct arena *a, const char *path);
/* The way from a folder to a path; both are absolute, or relative to the same folder. */
char *path_relative(struct arena *a, const char *from_dir, const char *to);
/* The part of `path` below `dir` ("" for `dir` itself), or NULL. Both must be normalized. */
const char *path_below(const char *path, const char *dir);
/* Relative, not empty, and without `..`, backslashes or a drive: safe to join to a folder. */
bool path_stays_inside(const char *path);
/* `*`, `?` and `[a-z]` match within one component; a component `**` matches any number of them. */
bool path_matches(const char *pattern, const char *path);
bool path_is_pattern(const char *text);

#endif
