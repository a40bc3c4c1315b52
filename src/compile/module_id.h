/* nvcc names a file's anonymous namespaces and private symbols after an id. It takes that from the
 * file's first function, or from the clock if there is none.
 *
 * On the GPU each file is a module of its own, so there an id may follow from the source's name
 * alone. Kernels then keep their names when host code is edited, and cicc need not wait for
 * cudafe++. On the host, the linker joins what two objects define in namespaces of one name, so
 * there the name also tells what was compiled. If the object may serve other kernels too, the
 * compiler gets a name that tells only of the host's code, and the symbols are renamed afterwards.
 */
#ifndef WARPWHEEL_COMPILE_MODULE_ID_H
#define WARPWHEEL_COMPILE_MODULE_ID_H

#include "compile/job.h"

/* Writes the plan's id, if it has one of ours, where the steps read it. */
struct error *module_id_write(struct arena *a, const struct job *job);
/* For the host's compile of what cudafe++ wrote. */
void module_id_rename_on_host(struct arena *a, const struct job *job, const struct plan_step *step,
                              struct strlist *words);
/* After that compile, for a task that has a `host_text`. */
struct error *module_id_rename_symbols(struct arena *a, const struct job *job, size_t index);

#endif
