/* What is known of nvcc's cicc: which of its runs may stand for each other, and what one emitted.
 */
#ifndef WARPWHEEL_COMPILE_CICC_H
#define WARPWHEEL_COMPILE_CICC_H

#include "compile/job.h"

/* Among a step's inputs or outputs. NULL if none has that ending. */
const char *cicc_file(const struct strlist *files, const char *ending);
/* "90" or "90a"; NULL unless the step is a run of a measured cicc that makes plain PTX alone. */
const char *cicc_architecture(const struct job *job, size_t index);
/* The architectures for which one program gives the step's PTX. NULL if there are no others. */
const char *cicc_class(const struct job *job, size_t index);

/* cicc also writes the device's part of the source as C, in a `.gpu` file that no tool reads. This
 * gives the lines that it covers, or nothing if it calls a function that varies within a class. */
const char *cicc_emitted_lines(struct arena *a, const struct job *job, const char *device_source);
/* After a run, leaves only that in the file, which may have had a hundred megabytes. */
struct error *cicc_reduce_device_source(const struct job *job, size_t index);

#endif
