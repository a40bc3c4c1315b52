/* Where git keeps the repository that a project is in. */
#ifndef WARPWHEEL_PROJECT_REPOSITORY_H
#define WARPWHEEL_PROJECT_REPOSITORY_H

#include "base/arena.h"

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

#endif
