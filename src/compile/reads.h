/* The files that a session's compiles and links depended on, for a build that wants to know
 * later whether it has to run at all. Nothing is noted unless the build asked. */
#ifndef WARPWHEEL_COMPILE_READS_H
#define WARPWHEEL_COMPILE_READS_H

#include "compile/inputs.h"
#include "compile/session.h"

/* It exists only while reads are noted, and has an absolute path on each line. */
const char *reads_path(struct arena *a, const struct session *session);
struct error *reads_begin(struct arena *a, const struct session *session);
/* Ends the noting, and adds each absolute path once. False if some command's are not known. */
bool reads_end(struct arena *a, const struct session *session, struct strlist *paths);

void reads_note_compile(struct arena *a, const struct session *session, const struct memo *inputs,
                        bool reads_more);
void reads_note_link(struct arena *a, const struct session *session, const struct strlist *argv);
/* A command that runs as it is. If it has a source, nothing tells what that includes. */
void reads_note_uncached(struct arena *a, const struct session *session,
                         const struct strlist *argv);
void reads_note_unknown(struct arena *a, const struct session *session);

#endif
