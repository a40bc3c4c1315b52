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

/* All that a summary is made from, so that another machine can make the same. */
struct cicc_files {
    const char *source;            /* NULL if the step writes no C */
    const char *input;             /* NULL if the summary is to be empty */
    const char *cwd;               /* where their relative paths start */
    const struct path_map *places; /* NULL without line information */
};

struct cicc_files cicc_files_of(struct arena *a, const struct job *job, size_t index);
/* Puts the summary in place of the C source, which no tool reads. `source` is its text, or NULL for
 * an empty summary. */
struct error *cicc_write_summary(struct arena *a, const struct cicc_files *files,
                                 const char *source);
/* Does that after a run, unless a cluster's node has. */
struct error *cicc_summarize(const struct attempt *attempt);
struct cicc_summary cicc_read_summary(struct arena *a, const struct job *job,
                                      const struct plan_step *step);

#endif
