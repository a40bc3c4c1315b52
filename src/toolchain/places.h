/* Looking through the folders and files in which SDKs are installed. */
#ifndef WARPWHEEL_TOOLCHAIN_PLACES_H
#define WARPWHEEL_TOOLCHAIN_PLACES_H

#include "base/str.h"
#include "format/version.h"

/* A standard place such as `/opt/rocm`, moved below `WARPWHEEL_SYSTEM_ROOT` if that is set. */
const char *system_path(struct arena *a, const char *path);
/* The same for the two `Program Files` folders of Windows. */
const char *program_files(struct arena *a, bool of_32_bits);
/* The paths below `dir` that match, with higher numbers in their names first. */
struct strlist newest_first(struct arena *a, const char *dir, const char *pattern);
/* `dir/name`, with `.exe` on Windows. */
const char *program_in(struct arena *a, const char *dir, const char *name);
/* Every program of that name on `PATH`, in order. */
struct strlist programs_on_path(struct arena *a, const char *name);
/* The first `dir/name` that exists, or NULL. `names` ends with NULL. */
const char *first_existing(struct arena *a, const char *dir, const char *const *names);
/* Whether compilers and loaders search this folder unasked. Naming one reorders their search. */
bool is_system_dir(const char *dir);
/* How to link the shared library `name` from `dir`, as an item of `usage.libraries`, or NULL. */
const char *shared_library_in(struct arena *a, const char *dir, const char *name);
/* The rest of the first line that starts with `prefix`, trimmed; NULL if none, or for NULL text. */
const char *line_after(struct arena *a, const char *text, const char *prefix);
/* The release whose parts a header (may be NULL) defines under `names`, which ends with NULL. */
bool release_from_macros(struct arena *a, const char *header, const char *const *names,
                         struct release *out);

#endif
