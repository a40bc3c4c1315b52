/* What several drivers put into their memos alike: folders of sources, git's history, and the files
 * that a project's own commands generate. */
#ifndef WARPWHEEL_DRIVER_WATCH_H
#define WARPWHEEL_DRIVER_WATCH_H

#include "driver/request.h"
#include "engine/memo.h"

/* The files below `dir` and relative to it, less wheels, caches, build trees and the `outputs`
 * folders. A folder that cannot be listed casts doubt on the memo. */
struct strlist watch_list_sources(struct arena *a, struct memo *memo, const char *dir,
                                  const struct strlist *outputs);
/* Notes the contents of those files. */
void watch_sources(struct arena *a, struct memo *memo, const char *dir,
                   const struct strlist *outputs);
/* Notes the contents of a file, or of all files below a folder. */
void watch_contents(struct arena *a, struct memo *memo, const char *path);
/* Notes the commit and the tags of the repository around `dir`, which a version may come from. */
void watch_history(struct arena *a, struct memo *memo, const char *dir);
/* Notes the request's fresh wheels, and what the folders among its `find_links` hold. */
void watch_offered_wheels(struct arena *a, struct memo *memo, const struct build_request *request);

/* The identity of each file below `dirs`, less logs, caches, build trees and the `ignored` folders.
 */
struct memo generated_survey(struct arena *a, const struct strlist *dirs,
                             const struct strlist *ignored);
/* The contents of the files that differ between two surveys. The files of `earlier` stay in it,
 * since a command may leave alone a file that is right already. */
struct memo generated_between(struct arena *a, const struct memo *before, const struct memo *after,
                              const struct memo *earlier);
/* Unlike a memo that only saves work, this one decides what a wheel holds, so it must be written.
 */
struct error *generated_save(struct arena *a, const struct memo *generated, const char *path);

#endif
