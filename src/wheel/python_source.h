/* Adding code of ours to a user's Python file, whose encoding is not known. */
#ifndef WARPWHEEL_WHEEL_PYTHON_SOURCE_H
#define WARPWHEEL_WHEEL_PYTHON_SOURCE_H

#include "base/str.h"

/* `source` with whole `lines` as its first code after any docstring and `__future__` imports. */
const char *python_insert_first(struct arena *a, const char *source, const char *lines);

/* A path as `b"..."`, which is ASCII whatever the path holds. */
const char *python_bytes_literal(struct arena *a, const char *path);

/* Windows has no search paths, so a wheel's Python code names the folders of its DLLs at import.
 * Folders are relative to site-packages, and may have a `*` for one component. The hook looks for
 * them beside the top package and along `sys.path`, so its text is the same wherever it stands and
 * for every CUDA major. It leaves no name behind, and does nothing on other systems. */

/* Adds the folders in which torch's and NVIDIA's packages keep any of the `needed` DLLs. */
void dll_hook_add_providers(struct arena *a, const struct strlist *needed, struct strlist *dirs);

/* `source` with a hook for `dirs` after its docstring and `__future__` imports. A hook that it had
 * is replaced, and its folders are kept. `source` may be "". */
const char *dll_hook_insert(struct arena *a, const char *source, const struct strlist *dirs);
/* The source as it was before its hook, whose folders are added to `dirs`; NULL if it has none. */
const char *dll_hook_remove(struct arena *a, const char *source, struct strlist *dirs);

#endif
