/* What one build shares with all the `warpwheel cc` processes below it: its settings on the way
 * down, and a journal of what each compile did on the way back. */
#ifndef WARPWHEEL_COMPILE_SESSION_H
#define WARPWHEEL_COMPILE_SESSION_H

#include "base/error.h"
#include "engine/memo.h"
#include "engine/runner.h"

/* Names the session's folder to `warpwheel cc`. */
#define SESSION_VARIABLE "WARPWHEEL_SESSION"

/* The switches that `build` and `cc` both take. A row makes the field in `struct session` and in
 * `struct build_request`, the flag, the `--config-settings` key and the variable of `build`. */
#define COMPILE_SWITCHES(X)                                                            \
    X(no_cache, "no-cache", "WARPWHEEL_NO_CACHE", "Compile afresh, and store nothing") \
    X(no_narrow, "no-narrow", "WARPWHEEL_NO_NARROW", "Do not narrow the headers")      \
    X(no_share, "no-share", "WARPWHEEL_NO_SHARE",                                      \
      "Never reuse PTX for another architecture or build")                             \
    X(verify, "verify", "WARPWHEEL_VERIFY",                                            \
      "Also compile the plain way, and fail on any difference")
#define SWITCH_FIELD(field, ...) bool field;

/* The two settings that name a cluster, as rows of `BUILD_SETTINGS` in driver/request.h. */
// clang-format off
#define REMOTE_SETTINGS(X) \
    X(remote, "remote", 0, TEXT, "slurm|sccache|none", "Compile on a cluster", \
      "WARPWHEEL_REMOTE") \
    X(remote_jobs, "remote-jobs", 0, COUNT, "N", \
      "Steps on the cluster at once (default: its cores)", "WARPWHEEL_REMOTE_JOBS")
// clang-format on

/* Any field may be zero. */
struct remote_request {
    const char *name;
    unsigned jobs;
    const struct slurm_settings *slurm;
    const char *python_dir; /* searched first for sccache */
};

struct session {
    const char *dir; /* NULL for a `cc` that runs on its own */
    COMPILE_SWITCHES(SWITCH_FIELD)
    bool verbose;
    struct budget budget;
    /* `cc` gives the compiler the prefix maps for each root, so callers pass none. */
    struct path_map paths;
    /* The GPUs that the user named, for `arch_filter_command`. NULL if none were. */
    const char *named_archs;
    /* See compile/launcher/launcher.h. NULL for none. */
    const char *launcher;
    const struct launcher_counters *launcher_start;
    struct remote_request remote_request;
    struct remote *remote; /* see compile/remote/remote.h; NULL for none */
    /* Of one `cc` only: its caller runs it every time, and leaves it to judge what is fresh. */
    bool owns_graph;
    struct snapshot *snapshot; /* while many compiles are only being judged; else NULL */
};

/* Writes the settings to `dir`, empties its journal, reaches the cluster if one is asked for, and
 * adds the variable to `env`. The caller then starts `remote_slots` more compiles at once. */
struct error *session_begin(struct arena *a, struct session *session, const char *dir,
                            struct strlist *env);
/* For commands that are no build of ours, and may go on for days: writes only the settings, into a
 * folder of their own below `parent`. A `cc` that loads them keeps no state, as if it ran on its
 * own. With `follows_variables`, `named_archs` holds only while the variables that name
 * architectures stay as they are. */
struct error *session_stand(struct arena *a, const struct session *session, const char *parent,
                            bool follows_variables, struct strlist *env);
/* The session that the environment names, or the defaults. */
struct error *session_load(struct arena *a, struct session *session);

/* Where compiles keep their passing files. A killed build leaves some, which the next removes.
 * NULL outside a build. */
const char *session_scratch(struct arena *a, const struct session *session);

/* Reports what was compiled, narrowed, reused and slowest, and what blocked narrowing. */
void session_report_summary(struct arena *a, const struct session *session);
/* How long a source is likely to compile, for starting the longest first. */
double session_predict_seconds(struct arena *a, const struct session *session, const char *source);
/* The same if an earlier build tells; else it leaves `seconds` alone. */
void session_recall_seconds(struct arena *a, const struct session *session, const char *source,
                            double *seconds);
void session_remember_seconds(struct arena *a, const struct session *session, const char *source,
                              double seconds);
/* For one program of a source's compile; `label` tells it from the others. */
struct run_request session_run_request(struct arena *a, const struct session *session,
                                       const char *source, const char *label, uint64_t first_guess);
/* What a compiler's driver says of itself, on both streams. Within one build it is asked once. */
struct error *session_ask(struct arena *a, const struct session *session,
                          const struct os_command *command, const char **answer);
/* Replaces that answer, for a caller that has added to it. */
void session_keep_answer(struct arena *a, const struct session *session,
                         const struct os_command *command, const char *answer);

#endif
