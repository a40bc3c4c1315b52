/* Paths as text, with `/` as the separator. Nothing here looks at the disk.
 * On Windows these functions also take `\`, and the paths that they make have only `/`. */
#ifndef WARPWHEEL_BASE_PATH_H
#define WARPWHEEL_BASE_PATH_H

#include "base/str.h"

/* The length of `/` or, on Windows, of `C:/` or `//server/share/` at the start; else 0. */
size_t path_root_size(const char *path);
/* For a path from a variable or another program: on Windows `\` becomes `/`. */
char *path_from_native(struct arena *a, const char *path);
/* The reverse, for the Windows programs that take `/` for the start of an option. */
char *path_to_native(struct arena *a, const char *path);
/* Whether they are spelled alike; Windows ignores case and the kind of separator. */
bool path_eq(const char *left, const char *right);
/* The folders of a list such as `PATH`, which may be NULL; and such a list of folders. */
struct strlist path_list_split(struct arena *a, const char *list);
char *path_list_join(struct arena *a, const struct strlist *dirs);

bool path_is_absolute(const char *path);
/* `name` itself when it is absolute or `dir` is empty. */
char *path_join(struct arena *a, const char *dir, const char *name);
char *path_dir(struct arena *a, const char *path); /* "." when there is none */
const char *path_base(const char *path);
const char *path_extension(const char *path); /* with its dot, or "" */
char *path_stem(struct arena *a, const char *path);
/* Folds `.`, `..` and repeated separators. */
char *path_normalize(struct arena *a, const char *path);
/* The way from a folder to a path; both are absolute, or relative to the same folder. To another
 * drive there is none, and it is the path itself. */
char *path_relative(struct arena *a, const char *from_dir, const char *to);
/* The part of `path` below `dir` ("" for `dir` itself), or NULL. Both must be normalized. */
const char *path_below(const char *path, const char *dir);
/* Relative, not empty, and without `..`, backslashes or a drive: safe to join to a folder. */
bool path_stays_inside(const char *path);
/* `*`, `?` and `[a-z]` match within one component; a component `**` matches any number of them. */
bool path_matches(const char *pattern, const char *path);
/* `patterns` ends with NULL. */
bool path_matches_any(const char *const *patterns, const char *path);
bool path_is_pattern(const char *text);

/* For an absolute path. */
const char *file_url(struct arena *a, const char *path);
/* The reverse; NULL unless it names an absolute path on this machine. */
const char *file_url_path(struct arena *a, const char *url);

#endif
