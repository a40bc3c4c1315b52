/* Runs a plan: builds the cells together, each in a process of its own, then merges and tests. */
#ifndef WARPWHEEL_RELEASE_MATRIX_RUN_H
#define WARPWHEEL_RELEASE_MATRIX_RUN_H

#include "release/matrix/plan.h"

/* Copying to the output folder has a result only for a wheel that another member's holds back. */
enum task_kind { TASK_BUILD, TASK_MERGE, TASK_TEST, TASK_OUTPUT };

enum task_outcome {
    TASK_PENDING,
    TASK_MADE,    /* built, merged or passed */
    TASK_FRESH,   /* as an earlier run left it */
    TASK_SHARED,  /* another cell's wheel serves */
    TASK_FETCHED, /* from `cells_from` */
    TASK_FAILED,
    TASK_SKIPPED, /* something that it needs has failed */
};

/* One row of the closing table. What does not apply is NULL. */
struct task_result {
    enum task_kind kind;
    const char *name; /* of the cell; for a merge, without its CUDA part */
    enum task_outcome outcome;
    const char *wheel;
    bool is_output; /* the wheel is in the output folder */
    uint64_t size;
    double seconds;
    const char *log;
    const char *reason; /* why it failed or was skipped, or whose wheel serves */
    struct strlist artifacts;
};

struct matrix_results {
    VEC_FIELDS(struct task_result);
    struct strlist wheels; /* all that are in the output folder, each once */
    size_t failures;       /* tasks that failed or were skipped */
};

/* A task that fails is a result. An error means that nothing could be started. */
struct error *matrix_run(struct arena *a, const struct matrix_request *request,
                         const struct matrix_plan *plan, struct matrix_results *out);

const char *task_kind_text(const struct task_result *result); /* "build", "test" and so on */
/* "built", "up to date", "passed" and so on. */
const char *task_outcome_text(const struct task_result *result);

#endif
