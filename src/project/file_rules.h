/* Judging a project's files by their names: kinds of file, and patterns as in .gitignore. */
#ifndef WARPWHEEL_PROJECT_FILE_RULES_H
#define WARPWHEEL_PROJECT_FILE_RULES_H

#include "base/error.h"
#include "base/str.h"

/* Hidden files, caches, editors' backups, environments and CMake build trees. */
bool file_is_clutter(struct arena *a, const char *root, const char *relative, bool is_dir);
/* Objects, libraries and wheels. */
bool file_is_binary(const char *path);
/* C, C++ and GPU sources and headers, and CMake's files. */
bool file_is_build_input(const char *path);

/* Whether the last of the patterns that matches `path`, or a folder above it, has no `!` in front.
 * A pattern without a `/` matches at any depth, and one that ends in `/` only folders. */
bool file_patterns_match(struct arena *a, const struct strlist *patterns, const char *path,
                         bool is_dir);
/* Adds the lines of the .gitignore in `dir`, if any, as patterns relative to `root`. */
void file_patterns_add_gitignore(struct arena *a, const char *root, const char *dir,
                                 struct strlist *patterns);

/* Adds the files that `pattern` matches, and those below the folders that it matches. */
struct error *files_matching(struct arena *a, const char *root, const char *pattern,
                             struct strlist *files);

#endif
