/* What each compile of a build did, for the closing summary. */
#ifndef WARPWHEEL_COMPILE_JOURNAL_H
#define WARPWHEEL_COMPILE_JOURNAL_H

#include "compile/session.h"

enum outcome { OUTCOME_FRESH, OUTCOME_REUSED, OUTCOME_COMPILED, OUTCOME_FAILED };

struct journal_entry {
    const char *source;
    enum outcome outcome;
    double seconds;        /* of the processor */
    unsigned kept_percent; /* of the tokens; 0 unless it was narrowed */
    bool was_verified;
    const char *why;     /* it had to be compiled; may be NULL */
    const char *blocker; /* of the tight level, or of narrowing; may be NULL */
    /* As in `struct arch_changes`, parted by spaces. */
    const char *left_out, *added;
    unsigned saved_runs; /* of cicc; see compile/share.h */
    bool is_loose;       /* the level at which it was narrowed */
};

struct journal {
    VEC_FIELDS(struct journal_entry);
};

void journal_clear(struct arena *a, const struct session *session);
/* Does nothing without a session's folder. */
void journal_add(struct arena *a, const struct session *session,
                 const struct journal_entry *record);
struct journal journal_read(struct arena *a, const struct session *session);
/* One line for `-v`. */
const char *journal_describe(struct arena *a, const struct journal_entry *record);
/* For a record with a blocker: where the file ended, and why. */
const char *journal_describe_fall(struct arena *a, const struct journal_entry *record);

#endif
