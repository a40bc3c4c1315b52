/* The files that a cell's `before` commands write, as found by looking before and after. */
#ifndef WARPWHEEL_DRIVER_WRITTEN_H
#define WARPWHEEL_DRIVER_WRITTEN_H

#include "base/error.h"
#include "base/map.h"
#include "base/str.h"

/* For each file below `dirs`, a text that changes when it is written to. Logs, caches, build trees
 * and the folders in `ignored` are left out. */
struct map written_survey(struct arena *a, const struct strlist *dirs,
                          const struct strlist *ignored);

/* A map from paths to digests of their contents, for the files that differ between two surveys.
 * Those of `earlier` stay in it, since a command may leave alone a file that is right already. */
struct map written_between(struct arena *a, const struct map *before, const struct map *after,
                           const struct map *earlier);
/* Empty if there is no sound record. */
struct map written_load(struct arena *a, const char *record);
struct error *written_save(struct arena *a, const char *record, const struct map *files);

/* The first file whose content is no longer as noted; or NULL. */
const char *written_find_changed(struct arena *a, const struct map *files);
/* The first file that both have, with different contents; or NULL. */
const char *written_find_clash(const struct map *ours, const struct map *theirs);
/* Changes when any of the files is written to, even with the same content. */
const char *written_stamp(struct arena *a, const struct map *files);

#endif
