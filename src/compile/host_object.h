/* An edit inside a kernel leaves the host's code as it was. So the cache keeps the object of nvcc's
 * last step without its GPU code, by all else that this step reads, and takes in the new GPU code.
 * That gives the bytes that the compiler would. */
#ifndef WARPWHEEL_COMPILE_HOST_OBJECT_H
#define WARPWHEEL_COMPILE_HOST_OBJECT_H

#include "compile/job.h"

/* False for a step whose object is not kept in this way. Else it sets the task's `host_text` and
 * gives the key. The step's inputs must be there. */
bool host_object_key(const struct job *job, size_t index, struct digest *key);
/* Writes the object, and sets the task's messages. False on a miss. */
bool host_object_restore(struct arena *a, const struct job *job, size_t index,
                         const struct digest *key);
void host_object_keep(struct arena *a, const struct job *job, size_t index,
                      const struct digest *key);

/* As assembly, the GPU code is most of what the step reads and writes, and it need not travel to a
 * cluster and back. For a step that has a key, the first of these takes nearly all of it out of the
 * input, if it can. The second follows the step's run. It restores the input and completes the
 * object; unless that `is_done`, the step must run again. */
bool host_object_leave_out_gpu_code(const struct job *job, size_t index);
struct error *host_object_put_in_gpu_code(const struct job *job, size_t index, bool *is_done);

#endif
