/* What is known of nvcc's cicc: which of its runs may stand for each other, and what one emitted.
 */
#ifndef WARPWHEEL_COMPILE_CICC_H
#define WARPWHEEL_COMPILE_CICC_H

#include "compile/job.h"

/* Among a step's inputs or outputs. NULL if none has that ending. */
const char *cicc_file(const struct strlist *files, const char *ending);
/* Whether the job's nvcc is of a release that was measured. */
bool cicc_is_measured(const struct job *job);
/* "90" or "90a"; NULL unless the step is a run of a measured cicc that makes plain PTX alone. */
const char *cicc_architecture(const struct job *job, size_t index);
/* The architectures for which one program gives the step's PTX. NULL if there are no others. */
const char *cicc_class(const struct job *job, size_t index);

/* What a run's C source says; see compile/device_source.h. */
struct cicc_summary {
    const char *fingerprint;   /* the digest of its program; NULL if it is not known */
    const char *positions;     /* as in `struct device_program` */
    const char *line_hashes;   /* likewise */
    const char *emitted_lines; /* NULL if it calls a function that varies within its class */
};

/* After a run, puts the summary in place of the C source, which no tool reads. */
struct error *cicc_summarize(const struct job *job, size_t index);
struct cicc_summary cicc_read_summary(struct arena *a, const struct job *job,
                                      const struct plan_step *step);

#endif
