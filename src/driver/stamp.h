/* A digest of all that a step depends on, kept in a file so that the step can be skipped. */
#ifndef WARPWHEEL_DRIVER_STAMP_H
#define WARPWHEEL_DRIVER_STAMP_H

#include "base/hash.h"
#include "driver/request.h"

void stamp_start(struct hasher *stamp);
void stamp_add_words(struct hasher *stamp, const struct strlist *words);
/* By its size, times and identity, not its bytes. An absent file counts too. */
void stamp_add_file(struct hasher *stamp, const char *path);
/* The same, but by its bytes if it lies in `stage`, where CMake touches every file it installs. */
void stamp_add_input(struct arena *a, struct hasher *stamp, const char *stage, const char *path);
/* `names` ends with NULL. */
void stamp_add_variables(struct hasher *stamp, const char *const *names);
/* All variables, but for those that tell only of the terminal, the shell or the job limits. */
void stamp_add_environment(struct arena *a, struct hasher *stamp);
/* A file or all that a folder holds, by name and content. */
void stamp_add_contents(struct arena *a, struct hasher *stamp, const char *path);
/* The same for sources: less wheels, caches, build trees and the `outputs` folders. */
void stamp_add_sources(struct arena *a, struct hasher *stamp, const char *dir,
                       const struct strlist *outputs);
/* The names of those sources, relative to `dir`. */
struct strlist stamp_list_sources(struct arena *a, const char *dir, const struct strlist *outputs);
/* The commit and the tags of the repository that `dir` is in, which a version may come from. */
void stamp_add_history(struct arena *a, struct hasher *stamp, const char *dir);
/* A C or C++ compiler, with the programs, flags and libraries that it would use for a library. */
void stamp_add_compiler(struct arena *a, struct hasher *stamp, const char *compiler);
/* The request's fresh wheels, and what the folders among its `find_links` hold. */
void stamp_add_offered_wheels(struct arena *a, struct hasher *stamp,
                              const struct build_request *request);
const char *stamp_finish(struct arena *a, struct hasher *stamp);
/* A stamp of that one and of a file, such as an output that might be damaged later. */
const char *stamp_with_file(struct arena *a, const char *earlier, const char *path);
/* Whether the file at `path` holds exactly this text. */
bool stamp_matches(struct arena *a, const char *path, const char *text);

#endif
