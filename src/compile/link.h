/* What a link reads; and one link of a build of ours, which is skipped while it is fresh, and else
 * taken from the cache or run. */
#ifndef WARPWHEEL_COMPILE_LINK_H
#define WARPWHEEL_COMPILE_LINK_H

#include "compile/journal.h"
#include "compile/manifest.h"

/* The files that the words name, and each place where a library of theirs could be, whether or not
 * one is there now. `compiler`, which may be NULL, is asked where else it would look. The paths are
 * joined to `cwd`; `..` stays, as it may follow a link. */
struct strlist link_inputs(struct arena *a, const struct session *session, const char *compiler,
                           const char *cwd, const struct strlist *argv);
/* The folders of its `-L` flags. */
struct strlist link_library_dirs(struct arena *a, const char *cwd, const struct strlist *argv);
/* The programs, start files and libraries that gcc or clang brings to a link by itself, also from
 * behind a wrapper. */
void link_watch_driver(struct arena *a, const struct session *session, struct memo *memo,
                       const char *compiler);

struct link {
    struct manifest manifest; /* with all that the link reads noted or watched */
    const char *subject;      /* for people */
    struct os_command command;
    bool writes_more; /* than its output, so that the cache cannot stand in for it */
};

/* Sets the record's outcome and its reason. `result` stays zeroed unless the linker ran. */
struct error *link_run(struct arena *a, struct link *link, struct journal_entry *record,
                       struct os_result *result);

#endif
