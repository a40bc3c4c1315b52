/* A launcher hashes what it is given, so this machine's folders are replaced by made-up ones that
 * are the same in every checkout, and put back in what it returns. */
#ifndef WARPWHEEL_COMPILE_LAUNCHER_DISGUISE_H
#define WARPWHEEL_COMPILE_LAUNCHER_DISGUISE_H

#include "compile/job.h"

#define DISGUISE_DIR "/warpwheel-root"

const char *disguise_paths(struct arena *a, const struct job *job, const char *text);
/* Preprocessed text, with its line markers disguised; with `anchors`, relative ones are made
 * absolute first. */
struct strbuf disguise_markers(struct arena *a, const struct job *job, const char *text,
                               size_t size, bool anchors);
/* Preprocessed text, with the marker that tells gcc its working folder, unless it has that. */
struct strbuf disguise_name_working_folder(struct arena *a, const struct strbuf *text);
/* The prefix maps that give the disguised folders in `text` the names that the real ones get. */
void disguise_add_flags(struct arena *a, const struct job *job, const char *text,
                        struct strlist *flags);
/* The way back, for messages; with `in_literals`, for C or PTX that has paths in quotes. */
const char *disguise_undo(struct arena *a, const struct job *job, const char *text,
                          bool in_literals);

#endif
