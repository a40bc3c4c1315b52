/* One compile that is fully understood, on its way through the steps of its plan. */
#ifndef WARPWHEEL_COMPILE_JOB_H
#define WARPWHEEL_COMPILE_JOB_H

#include "base/fs.h"
#include "compile/inputs.h"
#include "compile/journal.h"
#include "compile/narrow/narrow.h"
#include "compile/plan.h"

/* What one run of the preprocessor gave. */
struct pass {
    struct memo files;
    bool has_exact_files; /* with each place where a header was missing, so they need no study */
    bool is_worth_narrowing, reads_cutlass;
    bool may_need_macros; /* the compiler would expand one that the preprocessor has left */
    bool has_assembler_reads;
    bool is_partial;      /* HIP without the text of some GPU */
    enum level level;     /* at which its text now stands */
    struct digest digest; /* of that text, with this machine's folders hidden */
    size_t size;
    unsigned kept_percent;
    const char *blocker; /* as in `struct narrowed` */
};

/* The state of one step. */
struct task {
    struct arena arena;
    struct pass pass;
    const char *messages;
    struct error *err;
    int status;
    bool was_launched, was_saved;
    double cpu_seconds;
    const char *front_end_messages; /* NULL unless cicc's front end has run by itself */
    const struct plan_step *leader; /* the cicc run whose PTX it takes; NULL if it needs its own */
    bool is_forecast;               /* the leader has yet to run before that can be proven */
    const char *host_text; /* a digest of the host's code without the GPU's; see host_object.h */
};

struct job {
    const struct session *session;
    const struct command_line *line;
    struct plan plan;
    struct scratch_dir scratch;
    struct task *tasks; /* one for each step */
    enum level level;
    bool ptxas_has_failed; /* at an earlier level */
    /* For `--verify`: the host compiler writes assembly, and inlines nothing. */
    bool writes_assembly;
    struct memo *inputs;
    bool is_direct; /* see compile/direct.h */
    /* It reads more than its preprocessed text shows, so nothing can vouch for the object. */
    bool reads_more;
    unsigned rounds;     /* the graphs of steps that have begun */
    unsigned saved_runs; /* of cicc, by sharing or by a fingerprint */
    double cpu_seconds;
};

struct task_ref {
    const struct job *job;
    size_t index;
};

/* What a compile gives, and the cache keeps. */
struct product {
    int status;
    const char *messages;
    const char *object;
    size_t object_size;
};

/* One step, as it is offered to a runner. */
struct attempt {
    const struct job *job;
    size_t index; /* in the plan, whose step may differ in the name of an input */
    const struct plan_step *step;
    struct run_request request;
    struct os_command command; /* as it would run here */
    struct os_result result;
    bool has_run, is_local;
    /* Of a cluster: where it ran or NULL, how often it was sent, and what the last trip added. */
    const char *node;
    unsigned tries;
    double overhead_seconds;
};

struct error *job_begin(struct arena *a, struct job *job);
void job_end(struct job *job);
/* A word of the plan, with the real scratch folder in it. */
static inline const char *job_path(struct arena *a, const struct job *job, const char *word) {
    return str_replace(a, word, SCRATCH_PLACEHOLDER, job->scratch.path);
}
/* Whether the step runs with the warnings on that tell of a missing definition. */
static inline bool job_watches_for_missing_definition(const struct job *job,
                                                      const struct plan_step *step) {
    return step->kind == STEP_HOST && job->level != LEVEL_UNTOUCHED && !job->plan.is_for_windows;
}
/* Runs the steps of those kinds, side by side where they allow it. Sets the status and the
 * messages, and after the host's step the object. */
struct error *job_run(struct arena *a, struct job *job, enum step_kind first, enum step_kind last,
                      struct product *product);

/* Reads a pass's fresh output, and brings it to the job's level. */
struct error *pass_take(const struct job *job, size_t index);
/* The same for text that is in memory, with its exact files. */
struct error *pass_take_text(const struct job *job, size_t index, const struct memo *files,
                             const struct strbuf *text);
/* Brings it to the job's level again, after that has changed. */
struct error *pass_redo(const struct job *job, size_t index);
/* Where the whole text is, while `path` has a narrowed one. */
const char *pass_whole_text_path(struct arena *a, const char *path);
/* Joins the files of all passes, and studies them. */
void passes_study(struct arena *a, struct job *job);

/* As `path_map_virtualize`, with the scratch folder too, and the way back. */
#define VIRTUAL_SCRATCH VIRTUAL_ROOT "/scratch~"
const char *pass_virtualize(struct arena *a, const struct job *job, const char *text);
const char *pass_devirtualize(struct arena *a, const struct job *job, const char *text,
                              bool in_literals);
/* Preprocessed text, with virtual paths in its line markers. With `anchors`, relative paths are
 * made absolute first. */
struct strbuf pass_virtualize_markers(struct arena *a, const struct job *job, const char *text,
                                      size_t size, bool anchors);

struct error *job_move_to_level(struct arena *a, struct job *job, enum level level);

/* Compiles again from the untouched text; an error if that gives other code or data. */
struct error *verify_narrowing(struct arena *a, struct job *job);

/* Preprocesses, then takes the object from the cache or compiles it, at the first level that
 * works. `key` is where the cache has it, if it does. */
struct error *job_produce(struct arena *a, struct job *job, struct product *product,
                          struct digest *key, struct journal_entry *record);
bool product_load(struct arena *a, const struct session *session, const struct digest *key,
                  struct product *out);

#endif
