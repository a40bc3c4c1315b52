/* Where git keeps the repository that a project is in, and what it says of the files. Each
 * repository is asked once, when it is first met. */
#ifndef WARPWHEEL_PROJECT_CHECKOUT_H
#define WARPWHEEL_PROJECT_CHECKOUT_H

#include "base/arena.h"
#include "base/error.h"
#include "base/map.h"
#include "base/str.h"

/* Whether the folder has a `.git`, sound or not. */
bool repository_starts_at(struct arena *a, const char *dir);
/* The nearest such folder, from the absolute `dir` up as far as git would look; or NULL. */
const char *repository_top(struct arena *a, const char *dir);

/* The two differ in a linked work tree, which shares `common` with the main one. */
struct git_dirs {
    const char *own, *common;
};
/* Follows a `.git`, which is a folder or a file that names one. False if it leads nowhere. */
bool repository_git_dirs(struct arena *a, const char *dot_git, struct git_dirs *out);

/* In an sdist, this names the tracked files that their names would keep out of a wheel. */
#define SDIST_TRACKED_LIST "warpwheel-tracked.txt"

/* A folder stands as the highest of the files in it. */
enum standing { FILE_IGNORED, FILE_UNTRACKED, FILE_TRACKED };

struct checkout {
    struct arena *arena;
    const char *dir;     /* the project's real path */
    struct map listings; /* by folder */
    struct error *error; /* once git has failed, after which no answer holds */
};

struct checkout checkout_open(struct arena *a, const char *project_dir);
/* `path` is absolute or relative to the project. A link that it ends in is not followed. Where no
 * repository answers, the `.gitignore` files do, except in an unpacked sdist. */
enum standing checkout_standing(struct checkout *checkout, const char *path);
/* False in a download, and in a folder that the repository around it ignores. */
bool checkout_is_in_repository(struct checkout *checkout);
/* The tracked files and submodules of the repository that has its top at `top`. */
struct strlist checkout_tracked(struct checkout *checkout, const char *top);

#endif
