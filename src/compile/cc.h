/* `warpwheel cc`: one compile, with the same result as the compiler's and in less time. */
#ifndef WARPWHEEL_COMPILE_CC_H
#define WARPWHEEL_COMPILE_CC_H

#include "compile/command_line.h"
#include "compile/journal.h"
#include "compile/manifest.h"

/* Names a file that the depfile of each compile for a GPU gains. `run` renews it when it is given
 * other architectures, of which the user's build system knows nothing. */
#define ARCH_STAMP_VARIABLE "WARPWHEEL_ARCH_STAMP"

struct cc_result {
    int status;                  /* the compiler's */
    struct strbuf out, err;      /* what it wrote to its two streams */
    struct journal_entry record; /* has no source if the command compiled none */
};

/* An error is a fault of ours or of the machine; one in the source shows in `status`. */
struct error *cc_run(struct arena *a, const struct session *session, const struct strlist *argv,
                     struct cc_result *result);

struct cc_command {
    struct strlist argv;
    const char *output;
    bool is_fresh;
};

struct cc_commands {
    VEC_FIELDS(struct cc_command);
    bool skips_journal; /* the caller adds the lines of the fresh ones */
};

/* Marks the compiles that `cc --in-graph` would leave alone, if they ran in `dir`. That takes far
 * less time than starting each. No other thread may run meanwhile. */
struct error *cc_judge(struct arena *a, const struct session *session, const char *dir,
                       struct cc_commands *commands);

/* For a command that is not fully understood, and so runs as it is. */
struct error *cc_run_unchanged(struct arena *a, const struct session *session,
                               const struct command_line *line, const char *obstacle,
                               struct cc_result *result);
struct manifest cc_unchanged_manifest(struct arena *a, const struct session *session,
                                      const struct command_line *line);

#endif
