/* What the finders of a target's parts share: what has been found, and where to look. */
#ifndef WARPWHEEL_TOOLCHAIN_SEARCH_H
#define WARPWHEEL_TOOLCHAIN_SEARCH_H

#include "base/str.h"
#include "format/version.h"
#include "toolchain/target.h"

/* What a search has found so far, and what its finders ask of each other. */

struct target_found {
    const struct python *python;
    struct error *python_error;
    const struct torch *torch;
    const struct cuda *cuda;
    const struct rocm *rocm;
    const struct metal *metal;
    const struct ascend *ascend;
    const struct compiler *c_compiler, *cxx_compiler, *cuda_host_compiler, *msvc;
    const struct toolkit *manylinux;
    const struct arch_list *cuda_archs;
    const struct strlist *hip_archs;
    bool has_named_hip_archs;
    bool expected[VENDOR_COUNT];             /* named by some `uses` */
    const struct error *torch_headers_error; /* a build only warns of it */
    struct strlist warned;
    bool silent; /* the caller presents the choices and `warned` itself */
};

struct target_found *target_found(struct target *target);
/* Tells the user of a choice that was made for them. */
void target_note(struct target *target, const char *format, ...) PRINTF_LIKE(2, 3);
/* Several extensions may run into the same thing; the user hears of it once. */
void target_warn_once(struct target *target, const char *text);
/* Narrows the versions of a vendor that will do. */
void target_add_range(struct target *target, enum vendor vendor, const char *range);

/* Looking through the folders and files in which SDKs are installed. */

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

/* The folders, of those that exist, where the DLLs behind the import libraries in `library_dirs`
 * may be: each folder itself, and the `bin` beside it. */
struct strlist dll_dirs_near(struct arena *a, const struct strlist *library_dirs);

#endif
